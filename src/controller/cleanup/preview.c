#include "controller/cleanup/preview.h"

#include "controller/cleanup/schedule.h"
#include "data/scalar/time_text.h"
#include "host/clock.h"
#include "scan/cleanup.h"

static Str time_text(Arena *arena, int64_t seconds) {
    Buf text = buf_in(arena);
    time_text_add_rfc3339(&text, seconds, 0, 0);
    return buf_str(&text);
}

// ---- Deleting policies ----

static void find_next_run(BackgroundPreview *preview) {
    const Policy *policy = preview->policy;
    const StateStore *state = background_preview_state(preview, "a run may be overdue");
    int64_t since = preview->now, due;
    Diag diag = {0};
    if (!state)
        return;
    if (!schedule_find_since(&preview->scratch, preview->input->cluster->session, state, policy,
                             background_preview_source(preview), &since, &diag))
        background_preview_note(preview, "a run may be overdue (%s)", diag.message);
    if (!cron_next(&policy->background->deletion->schedule, since, &due)) {
        background_preview_note(preview, "its schedule is never due again");
        return;
    }
    preview->work.next_run = time_text(preview->arena, due);
    if (due < preview->now)
        background_preview_note(preview, "that has passed, so a controller runs it at once");
}

void deleting_preview(BackgroundPreview *preview) {
    const BackgroundPreviewInput *input = preview->input;
    Arena *arena = &preview->policy_arena;
    ScanPolicy scan;
    if (!scan_policy_init(arena, &input->cluster->for_scan, input->set, preview->policy,
                          !input->config->ignores_engine_exclusions,
                          request_time(clock_unix_nanos()), &scan))
        return;
    find_next_run(preview);
    Str when = preview->work.next_run.len
                   ? str_concat(arena, STR("in the run that is due at "), preview->work.next_run)
                   : STR("if it were to run");
    ServedKindVec kinds = background_preview_kinds(preview, ACCESS_TARGET);
    ObjectWalk walk = {0};
    object_walk_start(&walk, &kinds, served_selector(arena, &preview->policy->match));
    const ServedKind *served;
    for (Value object; background_preview_next(preview, &walk, &served, &object);) {
        Diag diag = {0};
        ScanDecision decision =
            cleanup_decide(&preview->scratch, &scan, &served->kind, object, &diag);
        if (background_preview_acts(preview, decision, object, &diag))
            background_preview_add(preview, (PreviewedChange){SCAN_WOULD_DELETE, object, when});
    }
}

// ---- The TTL label ----

static ServedKindVec ttl_kinds(BackgroundPreview *preview) {
    const StrVec *names = &preview->input->ttl_resources;
    ServedKindVec kinds = {0};
    for (size_t i = 0; i < names->len; i++) {
        const KubeResource *served =
            served_resource(&preview->input->cluster->discovery, names->items[i]);
        if (served) {
            (void)VEC_PUSH(&preview->policy_arena, &kinds, (ServedKind){served->info});
            continue;
        }
        Diag diag = {.fix = "name it as `kubectl api-resources -o name` does, as in jobs.batch"};
        diag_set(&diag, NO_SPAN, "the cluster does not serve %.*s", STR_ARG(names->items[i]));
        background_preview_fail(preview, &diag);
    }
    background_preview_narrow(preview, &kinds);
    return kinds;
}

void ttl_preview(BackgroundPreview *preview) {
    const BackgroundPreviewInput *input = preview->input;
    const PolicyEngine *engine = policy_engine_with_ttl();
    ServedKindVec kinds = ttl_kinds(preview);
    ObjectWalk walk = {0};
    object_walk_start(&walk, &kinds, str_from(engine->ttl_label));
    int64_t next = INT64_MAX;
    size_t later = 0;
    const ServedKind *served;
    for (Value object; background_preview_next(preview, &walk, &served, &object);) {
        CleanupExpiry expiry;
        Diag diag = {0};
        if (cleanup_ignores_label(engine, input->set, !input->config->ignores_engine_exclusions,
                                  &served->kind, object))
            continue;
        if (!cleanup_expiry(engine, object, &expiry, &diag)) {
            background_preview_acts(preview, SCAN_DECISION_ERROR, object, &diag);
        } else if (expiry.seconds > preview->now) {
            next = expiry.seconds < next ? expiry.seconds : next;
            later++;
        } else {
            Str when = str_concat(&preview->scratch, STR("it expired at "),
                                  time_text(&preview->scratch, expiry.seconds));
            background_preview_add(preview, (PreviewedChange){SCAN_WOULD_DELETE, object, when});
        }
    }
    if (later == 0)
        return;
    preview->work.next_run = time_text(preview->arena, next);
    background_preview_note(preview, "%zu object%s yet to expire", later,
                            later == 1 ? " has" : "s have");
}
