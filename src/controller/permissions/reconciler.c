// controller/permissions/reconciler.c: tells the owner of a policy that usher lacks a right which
// it needs. The guard does so too, but only to whoever writes the ConfigMap, and that may be a
// robot.
#include "controller/replica_state.h"

#define MAX_MEMORY (256 * MIB)
#define DISCOVERY_POLL_MS 500

static void on_checked(void *data) {
    Manager *replica = data;
    Audit *audit = &replica->audit;
    audit->is_due |= audit->check.has_failed; // but not before the next round comes anyway
    audit->has_news = !audit->check.has_failed && audit->check.missing.len > 0;
    if (audit->has_news)
        round_want(replica);
}

static void forget(Audit *audit) {
    kube_cancel(audit->check.call);
    audit->check = (RightsCheck){0};
    audit->has_news = false;
    arena_free(&audit->arena);
}

static void ask(Manager *replica, const FactResolver *live, const PolicyNeeds *needs) {
    Audit *audit = &replica->audit;
    forget(audit);
    // Without it, the resource of a custom kind would be a guess.
    if (needs->watches.len > 0 && !fact_resolver_discovery(live)) {
        round_again_in(replica, DISCOVERY_POLL_MS);
        return;
    }
    audit->is_due = false;
    audit->arena = arena_make(MAX_MEMORY);
    Value rights = value_copy(&audit->arena, rights_needed(&replica->round.arena, live, needs));
    audit->check = (RightsCheck){replica->client, rights, on_checked, replica, {&audit->arena}};
    rights_check(&audit->check);
}

void audit_run(Manager *replica) {
    Audit *audit = &replica->audit;
    const FactResolver *live = replica->facts;
    const Catalog *catalog = replica->catalog->extra;
    if (audit->is_due) {
        ask(replica, live, policy_set_needs(catalog->set));
    } else if (audit->has_news) {
        Arena scratch = arena_make(MAX_MEMORY);
        SourceProblemVec problems = {0};
        rights_blame(&scratch, live, catalog, list_finish(&audit->check.missing), &problems);
        herald_tell(&audit->herald, &problems, replica->round.config_maps);
        arena_free(&scratch);
        forget(audit);
    }
}

void audit_close(Manager *replica) {
    forget(&replica->audit);
    herald_close(&replica->audit.herald);
}
