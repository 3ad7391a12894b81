// Sends the variants of doctor/samples/variants.h.
#include "doctor/samples/variants.h"

#include "doctor/collect/requests.h"
#include "doctor/collect/steps.h"
#include "doctor/evidence/admitter.h"

// What a run can afford to wait once more, after it has waited for a black hole.
#define MAX_REPEATED_WAIT_MS 2500

static void send_variants(DoctorCollector *gather, DoctorWebhook *hook) {
    Arena *arena = gather->arena;
    DoctorVariants *trials = hook->trials;
    DoctorResponse plain = variant_response(arena, hook, trials, VARIANT_PLAIN);
    if (plain.kind < RESPONSE_DENIED) {
        trials->fetch = kube_fetch_failed(plain.text);
        return;
    }
    for (DoctorVariantKind kind = VARIANT_PLAIN + 1; kind < VARIANT_COUNT; kind++) {
        DoctorVariant *trial = &trials->of[kind];
        variant_prepare(arena, gather->evidence, hook, trials, kind);
        if (trial->applies && trials->direct)
            doctor_send_review(gather, hook, trials->of[VARIANT_PLAIN].review.endpoint,
                               doctor_make_review(arena, hook, &trial->request), &trial->review,
                               NULL, NULL);
        else if (trial->applies)
            doctor_send_dry_run(gather, &trial->request, &trial->dry_run, NULL, NULL);
    }
}

static DoctorVariants *begin(DoctorCollector *gather, DoctorWebhook *hook) {
    hook->trials = ARENA_NEW(gather->arena, DoctorVariants, 1);
    if (hook->trials)
        *hook->trials =
            (DoctorVariants){{KUBE_FETCH_OK}, .of[VARIANT_PLAIN] = {true, hook->sample.request}};
    return hook->trials;
}

void collect_variants_by_review(DoctorCollector *gather, DoctorWebhook *hook,
                                const DoctorReview *review) {
    if (hook->kind == WEBHOOK_CONVERSION || !begin(gather, hook))
        return;
    hook->trials->direct = true;
    DoctorVariant *plain = &hook->trials->of[VARIANT_PLAIN];
    plain->review = *review;
    // Unlike the sample's, these have their defaults.
    plain->request.object = value_path(review->sent, "request.object");
    plain->request.old_object = value_path(review->sent, "request.oldObject");
    send_variants(gather, hook);
}

// Whether the dry run seems to have sat out the timeout of a webhook that then failed open.
static bool met_a_black_hole(const DoctorEvidence *evidence, const DoctorWebhook *hook) {
    uint64_t elapsed = hook->dry_run->elapsed_ms;
    for (size_t i = 0; elapsed > MAX_REPEATED_WAIT_MS && i < evidence->hooks.len; i++) {
        const DoctorWebhook *other = &evidence->hooks.items[i];
        if (!other->fails_closed && (uint64_t)other->timeout_seconds * 1000 <= elapsed &&
            doctor_would_call(evidence, other, &hook->sample.request))
            return true;
    }
    return false;
}

static KubeFetchStatus can_use_dry_runs(Arena *arena, const DoctorEvidence *evidence,
                                        const DoctorWebhook *hook) {
    if (hook->sample.fetch.state != KUBE_FETCH_OK)
        return kube_fetch_failed(hook->sample.fetch.reason);
    if (hook->dry_run->fetch.state != KUBE_FETCH_OK)
        return kube_fetch_failed(hook->dry_run->fetch.reason);
    if (met_a_black_hole(evidence, hook))
        return kube_fetch_failed(str_format(arena, "a dry run (%.*s) is too slow to repeat",
                                            STR_ARG(hook->dry_run->description)));
    return (KubeFetchStatus){KUBE_FETCH_OK};
}

void collect_variants_by_dry_run(DoctorCollector *gather) {
    for (size_t i = 0; i < gather->evidence->hooks.len; i++) {
        DoctorWebhook *hook = &gather->evidence->hooks.items[i];
        if (!hook->examined || hook->kind == WEBHOOK_CONVERSION || hook->trials ||
            !begin(gather, hook))
            continue;
        hook->trials->fetch = can_use_dry_runs(gather->arena, gather->evidence, hook);
        if (hook->trials->fetch.state != KUBE_FETCH_OK)
            continue;
        hook->trials->of[VARIANT_PLAIN].dry_run = *hook->dry_run;
        send_variants(gather, hook);
    }
}
