#include "controller/permissions/check.h"

#include "kube/rbac.h"

// Well inside the guard's own timeout.
#define REVIEW_TIMEOUT_MS 2000

Value rights_needed(Arena *arena, const FactResolver *live, const PolicyNeeds *needs) {
    const KubeDiscovery *discovery = fact_resolver_discovery(live);
    KindInfoVec known = {0}, guessed = {0};
    for (size_t i = 0; discovery && i < needs->watches.len; i++) {
        const KubeResource *served = kube_discovery_kind(discovery, needs->watches.items[i].gvk);
        if (served && !VEC_PUSH(arena, &known, served->info))
            return NO_VALUE;
    }
    Value places;
    if (!kube_rules_by_namespace(arena, needs, &known, &places, &guessed))
        return NO_VALUE;
    ListBuilder rights = {.arena = arena};
    for (size_t i = 0; i < value_member_count(places); i++)
        for (size_t j = 0; j < value_item_count(places.members[i].value); j++)
            list_add(&rights, value_with(arena, places.members[i].value.items[j], STR("namespace"),
                                         places.members[i].key));
    return list_finish(&rights);
}

static Str first_of(Value right, const char *key) {
    return value_str(value_at(value_field(right, key), 0));
}

Str rights_describe(Arena *arena, Value right) {
    Value verbs = value_field(right, "verbs");
    Buf joined = buf_in(arena);
    for (size_t i = 0; i < value_item_count(verbs); i++)
        buf_printf(&joined, "%s%.*s", i ? "," : "", STR_ARG(value_str(verbs.items[i])));
    Str advice = kube_rule_advice(arena, first_of(right, "apiGroups"), first_of(right, "resources"),
                                  buf_cstr(&joined));
    Str where = value_text(right, "namespace");
    return str_format(arena, "this policy needs a permission that usher lacks: %.*s%s%.*s",
                      STR_ARG(advice), where.len ? " in the namespace " : "", STR_ARG(where));
}

static bool is_among(Value right, Value rights) {
    for (size_t i = 0; i < value_item_count(rights); i++)
        if (value_equal(right, rights.items[i]))
            return true;
    return false;
}

void rights_blame(Arena *arena, const FactResolver *live, const Catalog *catalog, Value missing,
                  SourceProblemVec *out) {
    for (size_t i = 0; value_item_count(missing) > 0 && i < catalog->bound.len; i++) {
        BoundPolicy bound = catalog->bound.items[i];
        const PolicySet *alone;
        if (!policy_set_subset(arena, catalog->set, &(BoundPolicyVec){&bound, 1, 1}, &alone))
            return;
        Value needed = rights_needed(arena, live, policy_set_needs(alone));
        for (size_t j = 0; j < value_item_count(needed); j++) {
            if (!is_among(needed.items[j], missing))
                continue;
            SourceProblem remark = {.config_map =
                                        catalog_home(arena, catalog, bound.policy->mutating, true,
                                                     bound.binding->name)};
            diag_set(&remark.diag, NO_SPAN, "%.*s",
                     STR_ARG(rights_describe(arena, needed.items[j])));
            (void)VEC_PUSH(arena, out, remark);
        }
    }
}

static void on_reviewed(void *data, const KubeReply *reply) {
    RightsCheck *check = data;
    Value right = value_at(check->rights, check->right);
    bool is_allowed = value_is_true(value_path(reply->json, "status.allowed"));
    check->call = NULL;
    check->has_failed = !reply->ok;
    if (reply->ok && !is_allowed)
        list_add(&check->missing, right);
    if (!is_allowed || ++check->verb == value_item_count(value_field(right, "verbs"))) {
        check->right++;
        check->verb = 0;
    }
    rights_check(check);
}

// Everyone may ask about their own rights.
void rights_check(RightsCheck *check) {
    Arena *arena = check->missing.arena;
    Value right = value_at(check->rights, check->right);
    if (value_exists(right) && !check->has_failed) {
        Value wanted = MAP_OF(arena, FIELD("group", value_string(first_of(right, "apiGroups"))),
                              FIELD("resource", value_string(first_of(right, "resources"))),
                              FIELD("namespace", value_field(right, "namespace")),
                              FIELD("verb", value_at(value_field(right, "verbs"), check->verb)));
        KubeRequest request = kube_create(
            arena,
            kube_target("authorization.k8s.io/v1", "selfsubjectaccessreviews", STR(""), STR("")),
            value_with_path(arena, NO_VALUE, "spec.resourceAttributes", wanted));
        request.timeout_ms = REVIEW_TIMEOUT_MS;
        request.repeatable = true;
        check->call = kube_send(check->client, &request, NULL, on_reviewed, check);
        check->has_failed = !check->call;
    }
    if (!check->call)
        check->done(check->data);
}
