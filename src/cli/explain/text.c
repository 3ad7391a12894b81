#include "cli/explain/output.h"

#include "base/printable.h"
#include "data/json.h"
#include "report/changes.h"

#define INDENT 15

typedef struct {
    Buf *out;
    Arena *arena;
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

static void write_step(ExplainPrinter printer, const ExplainStep *step) {
    Buf title = buf_in(printer.arena);
    buf_printf(&title, "%-*s%.*s", INDENT - 2, explain_outcome_name(step->outcome),
               STR_ARG(step->name));
    if (step->holder.len)
        buf_printf(&title, " (%s%.*s)", explain_step_is_webhook(step) ? "" : "binding ",
                   STR_ARG(step->holder));
    write_line(printer, 2, "", buf_str(&title));
    write_line(printer, INDENT, "", step->reason);
    write_skip(printer, &step->skip);
    write_changes(printer, INDENT, step->before, step->patch);
    write_lines(printer, INDENT, "warning: ", &step->warnings);
    write_line(printer, INDENT, step->outcome == EXPLAIN_CALLED ? "answer unknown: " : "",
               step->unchecked);
    write_lines(printer, INDENT, "note: ", &step->notes);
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
        write_step(printer, step);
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
    write_line(printer, 2, "", explanation->refusal);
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
    ExplainPrinter printer = {out, arena};
    const AdmissionRequest *request = &explanation->request;
    Buf title = buf_in(arena);
    buf_printf(&title, "%.*s: %.*s of %.*s ", STR_ARG(source),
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
