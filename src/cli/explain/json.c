#include "cli/explain/output.h"

#include "base/printable.h"
#include "data/build.h"
#include "data/json.h"

static Value text(Arena *arena, Str untrusted) {
    return value_string_or_absent(str_printable(arena, untrusted));
}

static Value texts(Arena *arena, const StrVec *untrusted) {
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < untrusted->len; i++)
        list_add(&list, value_string(str_printable(arena, untrusted->items[i])));
    return list_finish(&list);
}

static Value skip_value(Arena *arena, const ExplainSkip *skip) {
    if (!skip->by)
        return NO_VALUE;
    return MAP_OF(
        arena, FIELD("by", value_cstr(skip->by)), FIELD("rule", skip->rule),
        FIELD("term", text(arena, skip->term)), FIELD("labels", skip->labels),
        FIELD("oldLabels", skip->old_labels), FIELD("condition", text(arena, skip->condition)),
        FIELD("expression", value_string_or_absent(skip->expression)),
        FIELD("manager", text(arena, skip->manager)), FIELD("advice", text(arena, skip->advice)));
}

static Value step_value(Arena *arena, const ExplainStep *step) {
    ListBuilder policies = {.arena = arena};
    for (size_t i = 0; i < step->policies.len; i++)
        list_add(&policies, step_value(arena, step->policies.items[i]));
    return MAP_OF(
        arena, FIELD("type", value_cstr(explain_step_kind_name(step->kind))),
        FIELD("name", text(arena, step->name)), FIELD("kind", text(arena, step->policy_kind)),
        FIELD(explain_step_is_webhook(step) ? "configuration" : "binding",
              text(arena, step->holder)),
        FIELD("template", step->is_for_templates ? value_bool(true) : NO_VALUE),
        FIELD("reinvoked", step->reinvoked ? value_bool(true) : NO_VALUE),
        FIELD("outcome", value_cstr(explain_outcome_name(step->outcome))),
        FIELD("reason", text(arena, step->reason)), FIELD("skip", skip_value(arena, &step->skip)),
        FIELD("learntFrom", text(arena, str_from(step->answer_source))),
        FIELD("unchecked", text(arena, step->unchecked)), FIELD("patch", step->patch),
        FIELD("warnings", texts(arena, &step->warnings)),
        FIELD("notes", texts(arena, &step->notes)),
        FIELD("policies", step->is_group ? list_finish(&policies) : NO_VALUE));
}

static Value dry_run_value(Arena *arena, const Explanation *explanation) {
    const DoctorDryRun *dry_run = &explanation->dry_run;
    if (dry_run->fetch.state != KUBE_FETCH_OK)
        return MAP_OF(arena, FIELD("made", value_bool(false)),
                      FIELD("reason", text(arena, dry_run->fetch.reason)));
    return MAP_OF(arena, FIELD("made", value_bool(true)), FIELD("code", value_int(dry_run->status)),
                  FIELD("warnings", texts(arena, &dry_run->warnings)),
                  FIELD("patch", explanation->unexplained));
}

Value explain_to_value(Arena *arena, Str source, const Explanation *explanation) {
    const AdmissionRequest *request = &explanation->request;
    ListBuilder steps = {.arena = arena};
    for (size_t i = 0; i < explanation->steps.len; i++)
        list_add(&steps, step_value(arena, explanation->steps.items[i]));
    return MAP_OF(
        arena, FIELD("source", value_string(source)),
        FIELD("operation", value_string(operation_name(request->operation))),
        FIELD("apiVersion", value_string(gvk_api_version(arena, request->kind))),
        FIELD("kind", value_string(request->kind.kind)),
        FIELD("namespace",
              request_is_namespaced(request) ? text(arena, request->namespace_name) : NO_VALUE),
        FIELD("name", text(arena, request->name)),
        FIELD("workload", text(arena, explanation->workload)),
        FIELD("user", text(arena, value_text(request->user_info, "username"))),
        FIELD("allowed", explanation->verdict == EXPLAIN_VERDICT_UNKNOWN
                             ? value_null()
                             : value_bool(explanation->verdict == EXPLAIN_VERDICT_ALLOWED)),
        FIELD("message", text(arena, explanation->refusal)), FIELD("steps", list_finish(&steps)),
        FIELD("dryRun", dry_run_value(arena, explanation)),
        FIELD("unchecked", texts(arena, &explanation->unchecked)),
        FIELD("notes", texts(arena, &explanation->notes)), FIELD("object", explanation->object));
}

void explain_write_json(Buf *out, Value value) {
    json_write(out, value, JSON_PRETTY);
    buf_add_char(out, '\n');
}
