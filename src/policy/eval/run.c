#include "policy/eval/run.h"

size_t run_add_outcome(EvalRun *run, const MatchedBinding *application) {
    PolicySummary outcome = {application->policy->name,
                             application->binding ? application->binding->name : STR("")};
    size_t at = run->verdict->outcomes.len;
    (void)VEC_PUSH(run->context.arena, &run->verdict->outcomes, outcome);
    return at;
}

void run_record(EvalRun *run, size_t outcome, PolicyEffect effect, Str error) {
    if (outcome >= run->verdict->outcomes.len)
        return;
    PolicySummary *recorded = &run->verdict->outcomes.items[outcome];
    if (effect > recorded->effect)
        recorded->effect = effect;
    if (recorded->error.len == 0)
        recorded->error = error;
}

void run_warn(EvalRun *run, Str warning) {
    (void)VEC_PUSH(run->context.arena, &run->verdict->warnings, warning);
}

void run_deny(EvalRun *run, int code, Str reason, Str message, Value details) {
    Verdict *verdict = run->verdict;
    if (!verdict->allowed)
        return;
    verdict->allowed = false;
    verdict->code = code;
    verdict->reason = reason;
    verdict->message = message;
    verdict->details = details;
}

Str run_object_name(const EvalRun *run) {
    const Matcher *matcher = &run->context.matcher;
    const Str names[] = {matcher->request->name, value_text(matcher->object, "metadata.name"),
                         value_text(matcher->object, "metadata.generateName")};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].len > 0)
            return names[i];
    return STR("Unknown");
}

Value run_details(const EvalRun *run, const Str *causes, size_t count) {
    Arena *arena = run->context.arena;
    Gvr resource = run->context.matcher.request->request_resource;
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        list_add(&list, MAP_OF(arena, FIELD("message", value_string(causes[i]))));
    return MAP_OF(arena, FIELD("name", value_string(run_object_name(run))),
                  FIELD("group", resource.group.len ? value_string(resource.group) : NO_VALUE),
                  FIELD("kind", value_string(resource.resource)),
                  FIELD("causes", list_finish(&list)));
}
