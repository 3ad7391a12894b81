// `validationConfigurations.required`: some policy must have verified each selected image.
//
// In Kyverno all such policies run in one webhook, and share what they have verified. Here they may
// be in different webhooks. So a policy that has not verified an image itself runs the others
// again, which needs no registry, because the facts are cached.
#include "policy/dialect/kyverno/images/internal.h"

// What the policies together know about an image, in ascending order of weight.
typedef enum {
    PEER_UNCHECKED,
    PEER_FAILED,
    PEER_UNKNOWN,
    PEER_VERIFIED,
} PeerState;

// A tenant cannot vouch for an image before a policy of the cluster, and a policy in warn mode
// changes no verdict.
static bool may_vouch(const Evaluation *asking, const Policy *peer) {
    const MatchedBinding *own = asking->matched;
    bool is_audit = asking->context->matcher.request->purpose == REQUEST_FOR_AUDIT;
    return peer->type->dialect == &kyverno_images_dialect &&
           (peer->namespace_name.len == 0 || own->policy->namespace_name.len > 0) &&
           (!peer->bindings[0].warn_only || own->binding->warn_only) &&
           (!peer->skips_admission || is_audit || own->policy->skips_admission);
}

static PeerState state_of(const ImageRecord *record) {
    return record->is_verified       ? PEER_VERIFIED
           : record->unknown.len > 0 ? PEER_UNKNOWN
           : record->has_failed      ? PEER_FAILED
                                     : PEER_UNCHECKED;
}

static void run_peer(EvalContext *context, const MatchedBinding *matched, MapBuilder *records) {
    if (matched->error.len > 0)
        return;
    Evaluation evaluation = {context, matched, matched_binding_inputs(context, matched, 0)};
    ImageRun run;
    if (!conditions_evaluate(context, matched->policy, &evaluation.inputs).hold ||
        cel_is_error(image_run_start(&run, &evaluation)))
        return;
    images_run_validations(&run);
    for (size_t i = 0; i < run.records.len; i++) {
        const ImageRecord *record = image_run_record_at(&run, i);
        const ImageRecord *known = map_find(records, value_string(record->reference)).ptr;
        if (!known || state_of(record) > state_of(known))
            map_put(records, value_string(record->reference), cel_opaque(record));
    }
}

// A map from each reference to the weightiest record that a policy has of it.
static Value records_of_peers(const Evaluation *asking) {
    EvalContext *context = asking->context;
    const MatchedBinding *own = asking->matched;
    Str key =
        str_format(context->arena, "verified images %d %d %d", own->policy->namespace_name.len > 0,
                   own->binding->warn_only, own->policy->skips_admission);
    Value known = value_get(context->memos, key);
    if (value_exists(known) || !context->set)
        return known;
    const PolicySet *set = policy_set_whole(context->set);
    const PolicyObserver *observer = context->observer;
    context->observer = NULL;
    MatchedBindingVec peers = {0};
    PolicyCursor cursor = policy_set_find(set, POLICY_VALIDATING,
                                          context->matcher.request->request_resource.resource);
    for (const Policy *policy; (policy = policy_cursor_next(&cursor));)
        if (may_vouch(asking, policy))
            select_policy(context, policy_set_selectors(set), policy, &peers);
    MapBuilder records = {.arena = context->arena};
    for (size_t i = 0; i < peers.len && !context_is_halted(context); i++)
        run_peer(context, &peers.items[i], &records);
    context->observer = observer;
    context->policy = own->policy;
    known = map_finish(&records);
    context->memos = value_with(context->arena, context->memos, key, known);
    return known;
}

PolicyResult images_not_verified(const ImageRun *run, const ImageRecord *record) {
    Str message =
        str_format(run->records.arena, "image %.*s failed signature or attestation verification",
                   STR_ARG(record->reference));
    return (PolicyResult){.outcome = POLICY_OUTCOME_FAIL,
                          .message = images_add_findings(run, message, record)};
}

PolicyResult images_check_required(ImageRun *run) {
    PolicyResult result = {0};
    Value peers = NO_VALUE;
    for (size_t i = 0; run->policy->needs_verification && i < run->uses.len; i++) {
        const ImageRecord *own = run->uses.items[i].record, *record = own;
        if (own->is_excepted || own->is_verified)
            continue;
        peers = value_exists(peers) ? peers : records_of_peers(run->evaluation);
        const ImageRecord *other = value_get(peers, own->reference).ptr;
        if (other && state_of(other) > state_of(own))
            record = other;
        if (state_of(record) == PEER_FAILED)
            return images_not_verified(run, own);
        if (state_of(record) == PEER_UNCHECKED)
            return (PolicyResult){
                .outcome = POLICY_OUTCOME_FAIL,
                .message = str_format(run->records.arena,
                                      "image %.*s is not verified: no policy performed a signature "
                                      "or attestation check on it",
                                      STR_ARG(own->reference))};
        if (state_of(record) == PEER_UNKNOWN && !result.cause)
            result = policy_error(POLICY_ERROR_REGISTRY, POLICY_RULE_NONE, 0, record->unknown);
    }
    return result;
}
