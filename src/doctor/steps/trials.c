// Sends the variants of doctor/trials.h.
#include "doctor/trials.h"

#include "doctor/checkpoint.h"
#include "doctor/probe.h"
#include "doctor/steps.h"

// What a run can afford to wait once more, after it has waited for a black hole.
#define MAX_REPEATED_WAIT_MS 2500

static void send_variants(Gather *gather, Hook *hook) {
    Arena *arena = gather->arena;
    Trials *trials = hook->trials;
    Response plain = trial_response(arena, hook, trials, TRIAL_PLAIN);
    if (plain.kind < RESPONSE_DENIED) {
        trials->had = had_not(plain.text);
        return;
    }
    for (TrialKind kind = TRIAL_PLAIN + 1; kind < TRIAL_COUNT; kind++) {
        Trial *trial = &trials->of[kind];
        trial_prepare(arena, gather->evidence, hook, trials, kind);
        if (trial->applies && trials->direct)
            probe_review(gather, hook, trials->of[TRIAL_PLAIN].review.endpoint,
                         probe_review_of(arena, hook, &trial->request), &trial->review, NULL, NULL);
        else if (trial->applies)
            probe_dry_run(gather, &trial->request, &trial->dry_run, NULL, NULL);
    }
}

static Trials *begin(Gather *gather, Hook *hook) {
    hook->trials = ARENA_NEW(gather->arena, Trials, 1);
    if (hook->trials)
        *hook->trials = (Trials){{HAD_YES}, .of[TRIAL_PLAIN] = {true, hook->sample.request}};
    return hook->trials;
}

void step_trials_direct(Gather *gather, Hook *hook, const DirectReview *review) {
    if (hook->kind == HOOK_CONVERSION || !begin(gather, hook))
        return;
    hook->trials->direct = true;
    Trial *plain = &hook->trials->of[TRIAL_PLAIN];
    plain->review = *review;
    // Unlike the sample's, these have their defaults.
    plain->request.object = value_path(review->sent, "request.object");
    plain->request.old_object = value_path(review->sent, "request.oldObject");
    send_variants(gather, hook);
}

// Whether the dry run seems to have sat out the timeout of a webhook that then failed open.
static bool met_a_black_hole(const Evidence *evidence, const Hook *hook) {
    uint64_t elapsed = hook->dry_run->elapsed_ms;
    for (size_t i = 0; elapsed > MAX_REPEATED_WAIT_MS && i < evidence->hooks.len; i++) {
        const Hook *other = &evidence->hooks.items[i];
        if (!other->fails_closed && (uint64_t)other->timeout_seconds * 1000 <= elapsed &&
            hook_takes(evidence, other, &hook->sample.request))
            return true;
    }
    return false;
}

static Had can_use_dry_runs(Arena *arena, const Evidence *evidence, const Hook *hook) {
    if (hook->sample.had.state != HAD_YES)
        return had_not(hook->sample.had.reason);
    if (hook->dry_run->had.state != HAD_YES)
        return had_not(hook->dry_run->had.reason);
    if (met_a_black_hole(evidence, hook))
        return had_not(str_format(arena, "a dry run (%.*s) is too slow to repeat",
                                  STR_ARG(hook->dry_run->description)));
    return (Had){HAD_YES};
}

void step_trials_by_dry_run(Gather *gather) {
    for (size_t i = 0; i < gather->evidence->hooks.len; i++) {
        Hook *hook = &gather->evidence->hooks.items[i];
        if (!hook->examined || hook->kind == HOOK_CONVERSION || hook->trials ||
            !begin(gather, hook))
            continue;
        hook->trials->had = can_use_dry_runs(gather->arena, gather->evidence, hook);
        if (hook->trials->had.state != HAD_YES)
            continue;
        hook->trials->of[TRIAL_PLAIN].dry_run = *hook->dry_run;
        send_variants(gather, hook);
    }
}
