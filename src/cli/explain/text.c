#include "cli/explain/output.h"

#include "base/printable.h"
#include "data/json.h"
#include "report/changes.h"

#define INDENT 15

typedef struct {
    Buf *out;
    Arena *arena;
    const Explanation *explanation;
} ExplainPrinter;

// Nothing is written for an empty text.
static void write_line(ExplainPrinter printer, int indent, const char *lead, Str text) {
    if (text.len)
        buf_printf(printer.out, "%*s%s%.*s\n", indent, "", lead,
                   STR_ARG(str_printable(printer.arena, text)));
}

static void write_lines(ExplainPrinter printer, int indent, const char *lead, const StrVec *texts) {
    for (size_t i = 0; i < texts->len; i++)
        write_line(printer, indent, lead, texts->items[i]);
}

static void write_changes(ExplainPrinter printer, int indent, Value before, Value patch) {
    Buf changes = buf_in(printer.arena);
    changes_write(&changes, printer.arena, before, patch);
    for (Str rest = buf_str(&changes), line; str_next_part(&rest, '\n', &line);)
        buf_printf(printer.out, "%*s%.*s\n", indent - 2, "", STR_ARG(line));
}

static void write_labels(ExplainPrinter printer, const char *lead, Value labels) {
    Buf text = buf_in(printer.arena);
    for (size_t i = 0; i < value_member_count(labels); i++)
        buf_printf(&text, "%s%.*s=%.*s", i ? ", " : "", STR_ARG(value_str(labels.members[i].key)),
                   STR_ARG(value_str(labels.members[i].value)));
    if (value_exists(labels))
        write_line(printer, INDENT, lead, text.len ? buf_str(&text) : STR("none"));
}

static void write_skip(ExplainPrinter printer, const ExplainSkip *skip) {
    if (value_exists(skip->rule))
        write_line(printer, INDENT, "rule: ", json_text(printer.arena, skip->rule));
    write_labels(printer, "labels: ", skip->labels);
    write_labels(printer, "old labels: ", skip->old_labels);
    for (Str rest = skip->expression, line; str_next_part(&rest, '\n', &line);)
        write_line(printer, INDENT + 2, "", line);
    if (skip->manager.len)
        write_line(
            printer, INDENT, "",
            str_format(printer.arena, "%s last written by %.*s", skip->by, STR_ARG(skip->manager)));
    write_line(printer, INDENT, "", skip->advice);
}

// The titles of usher's webhooks with this name and outcome.
static StrVec titles_of(ExplainPrinter printer, Str name, ExplainOutcome outcome) {
    StrVec titles = {0};
    for (size_t i = 0; i < printer.explanation->steps.len; i++) {
        const ExplainStep *step = printer.explanation->steps.items[i];
        if (step->is_group && step->outcome == outcome && str_eq(step->name, name))
            str_vec_add_unique(printer.arena, &titles, step->title);
    }
    return titles;
}

// A denial names the webhook, which for one of usher's is a digest. This names the policies.
static Str with_policies_named(ExplainPrinter printer, Str message) {
    Str name = symptom_denying_webhook(message);
    if (name.len == 0)
        return message;
    StrVec titles = titles_of(printer, name, EXPLAIN_DENIED);
    if (titles.len == 0)
        titles = titles_of(printer, name, EXPLAIN_CALLED);
    Str quoted = str_format(printer.arena, "admission webhook \"%.*s\"", STR_ARG(name));
    size_t at = str_find(message, quoted);
    if (titles.len == 0 || at == STR_NPOS)
        return message;
    Str title = str_join(printer.arena, &titles, " or ");
    return str_format(printer.arena, "%.*s%.*s%.*s", STR_ARG(str_slice(message, 0, at)),
                      STR_ARG(title), STR_ARG(str_skip(message, at + quoted.len)));
}

// `group` is the step of the webhook that runs this policy, or NULL.
static Str title_of(Arena *arena, const ExplainStep *step, const ExplainStep *group) {
    StrVec details = {0};
    if (step->policy_kind.len)
        (void)VEC_PUSH(arena, &details, step->policy_kind);
    if (step->holder.len)
        (void)VEC_PUSH(arena, &details,
                       explain_step_is_webhook(step)
                           ? step->holder
                           : str_concat(arena, STR("binding "), step->holder));
    if (step->is_for_templates)
        (void)VEC_PUSH(arena, &details, STR("for pod templates"));
    if (group && group->holder.len)
        (void)VEC_PUSH(arena, &details, str_concat(arena, STR("in "), group->holder));
    Buf title = buf_in(arena);
    buf_printf(&title, "%-*s%.*s", INDENT - 2, explain_outcome_name(step->outcome),
               STR_ARG(step->is_group ? step->title : step->name));
    if (details.len)
        buf_printf(&title, " (%.*s)", STR_ARG(str_join(arena, &details, ", ")));
    return buf_str(&title);
}

static void write_step(ExplainPrinter printer, const ExplainStep *step, const ExplainStep *group) {
    write_line(printer, 2, "", title_of(printer.arena, step, group));
    write_line(printer, INDENT, "", with_policies_named(printer, step->reason));
    write_skip(printer, &step->skip);
    write_changes(printer, INDENT, step->before, step->patch);
    write_lines(printer, INDENT, "warning: ", &step->warnings);
    write_line(printer, INDENT, step->outcome == EXPLAIN_CALLED ? "answer unknown: " : "",
               step->unchecked);
    write_lines(printer, INDENT, "note: ", &step->notes);
}

// If nothing is known of any policy, one line that names them all says as much as one for each.
static void write_group(ExplainPrinter printer, const ExplainStep *group) {
    bool knows_some = false;
    for (size_t i = 0; i < group->policies.len; i++)
        knows_some |= group->policies.items[i]->outcome != EXPLAIN_CALLED;
    for (size_t i = 0; knows_some && i < group->policies.len; i++)
        write_step(printer, group->policies.items[i], group);
    if (!group->is_told_by_policies)
        write_step(printer, group, NULL);
    else if (group->policies.len > 0)
        write_lines(printer, INDENT, "note: ", &group->notes);
    if (!knows_some && group->policies.len > 0)
        write_line(printer, INDENT, "not evaluated here: ", group->policies.items[0]->unchecked);
}

static void write_steps(ExplainPrinter printer, const Explanation *explanation) {
    static const char *const titles[] = {"Mutating policies", "Mutating webhooks",
                                         "Validating policies", "Validating webhooks"};
    const ExplainStep *last = NULL;
    for (size_t i = 0; i < explanation->steps.len; i++) {
        const ExplainStep *step = explanation->steps.items[i];
        if (!last || step->kind != last->kind || step->reinvoked != last->reinvoked)
            buf_printf(printer.out, "\n%s%s\n", titles[step->kind],
                       step->reinvoked ? ", again, since the object has changed" : "");
        if (step->is_group)
            write_group(printer, step);
        else
            write_step(printer, step, NULL);
        last = step;
    }
    if (!last && explanation->unchecked.len == 0)
        buf_add_cstr(printer.out, "\nThere are no webhooks and no policies.\n");
}

static void write_ending(ExplainPrinter printer, const Explanation *explanation) {
    static const char *const verdicts[] = {"No verdict: not every answer is known", "Allowed",
                                           "Denied"};
    const DoctorDryRun *dry_run = &explanation->dry_run;
    bool is_proven = dry_run->fetch.state == KUBE_FETCH_OK;
    buf_printf(printer.out, "\n%s%s\n", verdicts[explanation->verdict],
               is_proven ? ", in a server-side dry run" : "");
    write_line(printer, 2, "", with_policies_named(printer, explanation->refusal));
    write_lines(printer, 2, "warning: ", &dry_run->warnings);
    if (value_item_count(explanation->unexplained))
        buf_add_cstr(printer.out,
                     "  beyond the changes above, by built-in plugins or by those whose "
                     "answer is unknown:\n");
    write_changes(printer, 2, explanation->mutated, explanation->unexplained);
    if (!is_proven)
        write_line(printer, 2, "no dry run: ", dry_run->fetch.reason);
    write_lines(printer, 2, "not checked: ", &explanation->unchecked);
    write_lines(printer, 2, "note: ", &explanation->notes);
}

void explain_write_text(Buf *out, Arena *arena, Str source, const Explanation *explanation) {
    ExplainPrinter printer = {out, arena, explanation};
    const AdmissionRequest *request = &explanation->request;
    Buf title = buf_in(arena);
    buf_printf(&title, "%.*s%s: %.*s of %.*s ", STR_ARG(source),
               explanation->workload.len ? ", its next pod" : "",
               STR_ARG(operation_name(request->operation)), STR_ARG(request->kind.kind));
    if (request_is_namespaced(request))
        buf_printf(&title, "%.*s/", STR_ARG(request->namespace_name));
    buf_add(&title, request->name.len ? request->name
                                      : value_text(request->object, "metadata.generateName"));
    buf_printf(&title, ", by %.*s", STR_ARG(value_text(request->user_info, "username")));
    write_line(printer, 0, "", buf_str(&title));
    write_steps(printer, explanation);
    write_ending(printer, explanation);
}
