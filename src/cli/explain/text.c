#include "cli/explain/output.h"

#include "data/json.h"
#include "doctor/text.h"
#include "report/changes.h"

#define INDENT 15

typedef struct {
    Buf *out;
    Arena *arena;
} Page;

// Nothing is written for an empty text.
static void write_line(Page page, int indent, const char *lead, Str text) {
    if (text.len)
        buf_printf(page.out, "%*s%s%.*s\n", indent, "", lead,
                   STR_ARG(text_printable(page.arena, text)));
}

static void write_lines(Page page, int indent, const char *lead, const StrVec *texts) {
    for (size_t i = 0; i < texts->len; i++)
        write_line(page, indent, lead, texts->items[i]);
}

static void write_changes(Page page, int indent, Value before, Value patch) {
    Buf changes = buf_in(page.arena);
    changes_write(&changes, page.arena, before, patch);
    for (Str rest = buf_str(&changes), line; str_next_part(&rest, '\n', &line);)
        buf_printf(page.out, "%*s%.*s\n", indent - 2, "", STR_ARG(line));
}

static void write_labels(Page page, const char *lead, Value labels) {
    Buf text = buf_in(page.arena);
    for (size_t i = 0; i < value_member_count(labels); i++)
        buf_printf(&text, "%s%.*s=%.*s", i ? ", " : "", STR_ARG(value_str(labels.members[i].key)),
                   STR_ARG(value_str(labels.members[i].value)));
    if (value_exists(labels))
        write_line(page, INDENT, lead, text.len ? buf_str(&text) : STR("none"));
}

static void write_skip(Page page, const Skip *skip) {
    if (value_exists(skip->rule))
        write_line(page, INDENT, "rule: ", json_text(page.arena, skip->rule));
    write_labels(page, "labels: ", skip->labels);
    write_labels(page, "old labels: ", skip->old_labels);
    for (Str rest = skip->expression, line; str_next_part(&rest, '\n', &line);)
        write_line(page, INDENT + 2, "", line);
    if (skip->manager.len)
        write_line(
            page, INDENT, "",
            str_format(page.arena, "%s last written by %.*s", skip->by, STR_ARG(skip->manager)));
    write_line(page, INDENT, "", skip->advice);
}

static void write_step(Page page, const Step *step) {
    Buf title = buf_in(page.arena);
    buf_printf(&title, "%-*s%.*s", INDENT - 2, step_outcome_name(step->outcome),
               STR_ARG(step->name));
    if (step->holder.len)
        buf_printf(&title, " (%s%.*s)", step_is_webhook(step) ? "" : "binding ",
                   STR_ARG(step->holder));
    write_line(page, 2, "", buf_str(&title));
    write_line(page, INDENT, "", step->reason);
    write_skip(page, &step->skip);
    write_changes(page, INDENT, step->before, step->patch);
    write_lines(page, INDENT, "warning: ", &step->warnings);
    write_line(page, INDENT, step->outcome == STEP_CALLED ? "answer unknown: " : "",
               step->unchecked);
    write_lines(page, INDENT, "note: ", &step->notes);
}

static void write_steps(Page page, const Trace *trace) {
    static const char *const titles[] = {"Mutating policies", "Mutating webhooks",
                                         "Validating policies", "Validating webhooks"};
    const Step *last = NULL;
    for (size_t i = 0; i < trace->steps.len; i++) {
        const Step *step = trace->steps.items[i];
        if (!last || step->kind != last->kind || step->reinvoked != last->reinvoked)
            buf_printf(page.out, "\n%s%s\n", titles[step->kind],
                       step->reinvoked ? ", again, since the object has changed" : "");
        write_step(page, step);
        last = step;
    }
    if (!last && trace->unchecked.len == 0)
        buf_add_cstr(page.out, "\nThere are no webhooks and no policies.\n");
}

static void write_ending(Page page, const Trace *trace) {
    static const char *const fates[] = {"No verdict: not every answer is known", "Allowed",
                                        "Denied"};
    const DryRun *dry_run = &trace->dry_run;
    bool is_proven = dry_run->had.state == HAD_YES;
    buf_printf(page.out, "\n%s%s\n", fates[trace->fate],
               is_proven ? ", in a server-side dry run" : "");
    write_line(page, 2, "", trace->refusal);
    write_lines(page, 2, "warning: ", &dry_run->warnings);
    if (value_item_count(trace->unexplained))
        buf_add_cstr(page.out, "  beyond the changes above, by built-in plugins or by those whose "
                               "answer is unknown:\n");
    write_changes(page, 2, trace->mutated, trace->unexplained);
    if (!is_proven)
        write_line(page, 2, "no dry run: ", dry_run->had.reason);
    write_lines(page, 2, "not checked: ", &trace->unchecked);
    write_lines(page, 2, "note: ", &trace->notes);
}

void explain_write_text(Buf *out, Arena *arena, Str source, const Trace *trace) {
    Page page = {out, arena};
    const Request *request = &trace->request;
    Buf title = buf_in(arena);
    buf_printf(&title, "%.*s: %.*s of %.*s ", STR_ARG(source),
               STR_ARG(operation_name(request->operation)), STR_ARG(request->kind.kind));
    if (request_is_namespaced(request))
        buf_printf(&title, "%.*s/", STR_ARG(request->namespace_name));
    buf_add(&title, request->name.len ? request->name
                                      : value_text(request->object, "metadata.generateName"));
    buf_printf(&title, ", by %.*s", STR_ARG(value_text(request->user_info, "username")));
    write_line(page, 0, "", buf_str(&title));
    write_steps(page, trace);
    write_ending(page, trace);
}
