// Adds to a policy's message what was found, and which step failed.
#include "policy/dialect/kyverno/images/internal.h"

#include "base/printable.h"
#include "policy/redact.h"

#define MAX_SHOWN_IMAGES 3

// How likely it is that the image is why a validation failed. One that has failed for one attestor
// may have passed for another, and that may be all that the policy asks.
static int blame_of(const ImageRecord *record) {
    if (record->findings.len == 0)
        return 0;
    return !record->is_verified ? 3 : record->has_failed ? 2 : 1;
}

Str images_add_findings(const ImageRun *run, Str message, const ImageRecord *only) {
    Arena *arena = run->records.arena;
    const Evaluation *evaluation = run->evaluation;
    int most = 0;
    for (size_t i = 0; i < run->records.len; i++) {
        const ImageRecord *record = image_run_record_at(run, i);
        if ((!only || record == only) && blame_of(record) > most)
            most = blame_of(record);
    }
    // An image or an expected identity may have been computed from a Secret.
    if (most == 0 || redact_may_see_secrets(evaluation->matched->policy, evaluation->inputs.kind))
        return message;
    Buf text = buf_in(arena);
    size_t count = 0;
    for (size_t i = 0; i < run->records.len; i++) {
        const ImageRecord *record = image_run_record_at(run, i);
        if ((only && record != only) || blame_of(record) != most || ++count > MAX_SHOWN_IMAGES)
            continue;
        buf_add_cstr(&text, count > 1 ? "; " : "");
        if (!only)
            buf_printf(&text, "%.*s: ", STR_ARG(record->reference));
        buf_add(&text, str_join(arena, &record->findings, "; "));
    }
    if (count > MAX_SHOWN_IMAGES)
        buf_printf(&text, "; and %zu more", count - MAX_SHOWN_IMAGES);
    return str_format(arena, "%.*s (%.*s)", STR_ARG(str_trim(message)),
                      STR_ARG(str_printable(arena, buf_str(&text))));
}
