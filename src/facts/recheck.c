// facts/recheck.c: asks the API server before a policy is skipped because of what a cache holds.
// A cache may be a few seconds behind without knowing it (kube/watch_monitor.h). This file runs on
// the request's thread.
//
// If the API server cannot be asked, the cache's answer stands, so that replicas which are all cut
// off go on serving what they have.
#include "facts/internal.h"

#include "base/hash.h"
#include "data/selector.h"
#include "host/clock.h"
#include "k8s/object.h"

// A webhook that somebody else has registered may be called for every write in namespaces that no
// policy selects. So there, a Namespace that was found current is not read again for this long.
#define CONFIRMED_FOR_MS 1000

static uint64_t version_hash(Value object) {
    return hash_combine(hash_str(object_name(object)),
                        hash_str(value_text(object, "metadata.resourceVersion")));
}

static bool is_confirmed(const FactConfirmations *all, uint64_t hash) {
    size_t at = hash % COUNT_OF(all->slots);
    return all->slots[at].hash == hash && clock_monotonic_millis() < all->slots[at].until;
}

static void confirm(FactConfirmations *all, uint64_t hash) {
    size_t at = hash % COUNT_OF(all->slots);
    all->slots[at].hash = hash;
    all->slots[at].until = clock_monotonic_millis() + CONFIRMED_FOR_MS;
}

// A confirmation names the resourceVersion that was read, so it never covers an older cached one.
bool view_recheck_namespace(void *self, Arena *arena, Value *object) {
    FactView *view = self;
    FactConfirmations *confirmations =
        view->selectors == FACT_SELECTORS_UNKNOWN ? view->confirmations : NULL;
    if (confirmations && is_confirmed(confirmations, version_hash(*object)))
        return true;
    FactKey key = namespace_key(object_name(*object));
    Value fetched;
    Fact fact = view_ask_for_value(view, arena, &key, &fetched);
    if (fact.state != FACT_KNOWN)
        return view->selectors != FACT_SELECTORS_EXACT;
    if (confirmations)
        confirm(confirmations, version_hash(fetched));
    *object = fetched;
    return true;
}

// usher may list and watch params, but not get them. So even a named param is listed.
Value view_recheck_params(void *self, Arena *arena, const KindInfo *kind, Str namespace_name,
                          Str name, Value selector) {
    if (informer_set_is_impossible_namespace(namespace_name))
        return value_list(NULL, 0);
    Buf labels = buf_in(arena);
    selector_write(&labels, selector);
    FactKey key = {.type = FACT_LIST,
                   .gvk = kind->gvk,
                   .resource = kind->resource,
                   .namespace_name = namespace_name,
                   .name = name,
                   .detail = buf_str(&labels)};
    Value found = NO_VALUE;
    Fact fact = view_ask_for_value(self, arena, &key, &found);
    return fact.state == FACT_MISSING ? value_list(NULL, 0) : found;
}
