#include "cli/explain/output.h"

#include "base/printable.h"
#include "data/build.h"
#include "data/json.h"
#include "report/changes.h"

#define INDENT 15
#define MAX_SKIPS_SHOWN 5

// A skipped step that has been held back.
typedef struct {
    const ExplainStep *step, *group;
    size_t rank; // the lowest ranks are shown
} SkippedStep;

typedef struct {
    VEC(SkippedStep) skipped;
    StrVec notes; // of usher's webhooks whose policies were all held back
    size_t written;
    Str heading; // of the current phase, until a step has been written under it
} ExplainProgress;

typedef struct {
    Buf *out;
    Arena *arena;
    const Explanation *explanation;
    bool verbose;
    ExplainProgress *progress;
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

// Whether another step has the same name. With `of_other_kind`, it must also be in another phase.
static bool has_namesake(ExplainPrinter printer, const ExplainStep *step, bool of_other_kind) {
    for (size_t i = 0; i < printer.explanation->steps.len; i++) {
        const ExplainStep *other = printer.explanation->steps.items[i];
        if (str_eq(other->name, step->name) &&
            (other->kind != step->kind || (!of_other_kind && !str_eq(other->holder, step->holder))))
            return true;
    }
    return false;
}

// `group` is the step of the webhook that runs this policy, or NULL.
static Str name_of(Arena *arena, const ExplainStep *step, const ExplainStep *group,
                   bool with_phase) {
    StrVec details = {0};
    if (with_phase)
        (void)VEC_PUSH(arena, &details,
                       step->kind <= EXPLAIN_MUTATING_WEBHOOK ? STR("mutating")
                                                              : STR("validating"));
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
    buf_add(&title, step->is_group ? step->title : step->name);
    if (details.len)
        buf_printf(&title, " (%.*s)", STR_ARG(str_join(arena, &details, ", ")));
    return buf_str(&title);
}

static void write_heading(ExplainPrinter printer) {
    buf_add(printer.out, printer.progress->heading);
    printer.progress->heading = STR("");
}

static void write_step(ExplainPrinter printer, const ExplainStep *step, const ExplainStep *group,
                       bool with_phase) {
    Str name = name_of(printer.arena, step, group, with_phase);
    write_heading(printer);
    printer.progress->written++;
    write_line(printer, 2, "",
               str_format(printer.arena, "%-*s%.*s", INDENT - 2,
                          explain_outcome_name(step->outcome), STR_ARG(name)));
    write_line(printer, INDENT, "", with_policies_named(printer, step->reason));
    write_skip(printer, &step->skip);
    write_changes(printer, INDENT, step->before, step->patch);
    write_lines(printer, INDENT, "warning: ", &step->warnings);
    write_line(printer, INDENT, step->outcome == EXPLAIN_CALLED ? "answer unknown: " : "",
               step->unchecked);
    write_lines(printer, INDENT, "note: ", &step->notes);
}

// Writes the step in its phase, or holds it back if it is skipped. Returns whether it was written.
static bool offer_step(ExplainPrinter printer, const ExplainStep *step, const ExplainStep *group) {
    bool is_written = printer.verbose || step->outcome != EXPLAIN_SKIPPED;
    if (is_written)
        write_step(printer, step, group, false);
    else if (!step->reinvoked && !(group && group->reinvoked))
        (void)VEC_PUSH(printer.arena, &printer.progress->skipped, ((SkippedStep){step, group}));
    return is_written;
}

// If nothing is known of any policy, one line that names them all says as much as one for each.
static void write_group(ExplainPrinter printer, const ExplainStep *group) {
    bool knows_some = false, is_written = false;
    for (size_t i = 0; i < group->policies.len; i++)
        knows_some |= group->policies.items[i]->outcome != EXPLAIN_CALLED;
    for (size_t i = 0; knows_some && i < group->policies.len; i++)
        is_written |= offer_step(printer, group->policies.items[i], group);
    if (!group->is_told_by_policies)
        is_written = offer_step(printer, group, NULL);
    else if (is_written)
        write_lines(printer, INDENT, "note: ", &group->notes);
    else if (group->policies.len > 0)
        for (size_t i = 0; i < group->notes.len; i++)
            str_vec_add_unique(printer.arena, &printer.progress->notes, group->notes.items[i]);
    if (is_written && !knows_some && group->policies.len > 0)
        write_line(printer, INDENT, "not evaluated here: ", group->policies.items[0]->unchecked);
}

// ---- Skipped steps ----

#define RANK_NEVER SIZE_MAX

// A selector or a condition is a nearer miss than a rule. Within each of the two, the first step of
// every configuration comes before the second of any, so that no product crowds out the others.
static void rank_skipped(ExplainPrinter printer) {
    ExplainProgress *progress = printer.progress;
    MapBuilder earlier = {.arena = printer.arena};
    // If nothing was called, the user's question is about the few steps that there are.
    bool shows_all = progress->written == 0 && progress->skipped.len <= MAX_SKIPS_SHOWN;
    for (size_t i = 0; i < progress->skipped.len; i++) {
        SkippedStep *one = &progress->skipped.items[i];
        one->rank = RANK_NEVER;
        if (!one->step->skip.is_near_miss && !shows_all)
            continue;
        Value holder = value_string((one->group ? one->group : one->step)->holder);
        int64_t count = value_int_or(map_find(&earlier, holder), 0);
        map_put(&earlier, holder, value_int(count + 1));
        bool is_by_rule =
            str_is_one_of(str_from(one->step->skip.by), "rules resourceRules binding");
        one->rank = (size_t)count + (is_by_rule ? progress->skipped.len : 0);
    }
}

// Marks the steps to show in `chosen`, and returns their number.
static size_t choose_skipped(ExplainPrinter printer, bool *chosen) {
    const ExplainProgress *progress = printer.progress;
    size_t count = 0;
    for (; count < MAX_SKIPS_SHOWN; count++) {
        size_t best = 0, best_rank = RANK_NEVER;
        for (size_t i = 0; i < progress->skipped.len; i++) {
            if (!chosen[i] && progress->skipped.items[i].rank < best_rank) {
                best = i;
                best_rank = progress->skipped.items[i].rank;
            }
        }
        if (best_rank == RANK_NEVER)
            break;
        chosen[best] = true;
    }
    return count;
}

static void write_skipped(ExplainPrinter printer) {
    ExplainProgress *progress = printer.progress;
    bool *chosen = ARENA_NEW(printer.arena, bool, progress->skipped.len);
    if (!chosen || progress->skipped.len == 0)
        return;
    rank_skipped(printer);
    size_t shown = choose_skipped(printer, chosen), near = 0;
    progress->heading = str_format(printer.arena, "\nNot called: %zu\n", progress->skipped.len);
    write_heading(printer);
    for (size_t i = 0; i < progress->skipped.len; i++) {
        const SkippedStep *one = &progress->skipped.items[i];
        near += !chosen[i] && one->rank != RANK_NEVER;
        if (chosen[i])
            write_step(printer, one->step, one->group,
                       !one->group && has_namesake(printer, one->step, true));
    }
    size_t far = progress->skipped.len - shown - near;
    if (near > 0)
        buf_printf(printer.out, "  %zu more nearly match%s: --verbose says why they are skipped\n",
                   near, near == 1 ? "es" : "");
    if (far > 0)
        buf_printf(printer.out, "  %zu %s for other resources: --verbose lists all\n", far,
                   far == 1 ? "is" : "are");
    write_lines(printer, 2, "note: ", &progress->notes);
}

// ---- The whole ----

static void write_steps(ExplainPrinter printer, const Explanation *explanation) {
    static const char *const titles[] = {"Mutating policies", "Mutating webhooks",
                                         "Validating policies", "Validating webhooks"};
    const ExplainStep *last = NULL;
    for (size_t i = 0; i < explanation->steps.len; i++) {
        const ExplainStep *step = explanation->steps.items[i];
        if (!last || step->kind != last->kind || step->reinvoked != last->reinvoked)
            printer.progress->heading =
                str_format(printer.arena, "\n%s%s\n", titles[step->kind],
                           step->reinvoked ? ", again, since the object has changed" : "");
        if (step->is_group)
            write_group(printer, step);
        else
            offer_step(printer, step, NULL);
        last = step;
    }
    write_skipped(printer);
    if (!last && explanation->unchecked.len == 0)
        buf_add_cstr(printer.out, "\nThere are no webhooks and no policies.\n");
}

// The API server's message has only the webhook's name, which other webhooks may have too.
static void write_refuser(ExplainPrinter printer) {
    for (size_t i = 0; i < printer.explanation->steps.len; i++) {
        const ExplainStep *step = printer.explanation->steps.items[i];
        if (step->outcome >= EXPLAIN_FAILED && explain_step_is_webhook(step) && !step->is_group &&
            str_eq(step->reason, printer.explanation->refusal) &&
            has_namesake(printer, step, false))
            write_line(printer, 2, "that is ", name_of(printer.arena, step, NULL, true));
    }
}

static bool has_unknown_mutator(const Explanation *explanation) {
    for (size_t i = 0; i < explanation->steps.len; i++) {
        const ExplainStep *step = explanation->steps.items[i];
        if (step->kind <= EXPLAIN_MUTATING_WEBHOOK &&
            (step->outcome == EXPLAIN_CALLED || step->outcome == EXPLAIN_UNDECIDED))
            return true;
    }
    return explanation->unchecked.len > 0;
}

// Built-in plugins add the same tolerations and token volume to every pod. If only they can have
// made the changes, the paths say enough.
static void write_unexplained(ExplainPrinter printer) {
    const Explanation *explanation = printer.explanation;
    Value patch = explanation->unexplained;
    if (value_item_count(patch) == 0)
        return;
    if (printer.verbose || has_unknown_mutator(explanation)) {
        buf_add_cstr(printer.out, "  beyond the changes above, by built-in plugins or by those "
                                  "whose answer is unknown:\n");
        write_changes(printer, 2, explanation->mutated, patch);
        return;
    }
    StrVec paths = {0};
    for (size_t i = 0; i < value_item_count(patch); i++)
        (void)VEC_PUSH(printer.arena, &paths, value_text(patch.items[i], "path"));
    write_line(printer, 2, "also changed, probably by built-in plugins: ",
               str_join(printer.arena, &paths, ", "));
}

static void write_ending(ExplainPrinter printer, const Explanation *explanation) {
    static const char *const verdicts[] = {"No verdict: not every answer is known", "Allowed",
                                           "Denied"};
    const DoctorDryRun *dry_run = &explanation->dry_run;
    bool is_proven = dry_run->fetch.state == KUBE_FETCH_OK;
    buf_printf(printer.out, "\n%s%s\n", verdicts[explanation->verdict],
               is_proven ? ", in a server-side dry run" : "");
    write_line(printer, 2, "", with_policies_named(printer, explanation->refusal));
    write_refuser(printer);
    write_lines(printer, 2, "warning: ", &dry_run->warnings);
    write_unexplained(printer);
    if (!is_proven)
        write_line(printer, 2, "no dry run: ", dry_run->fetch.reason);
    write_lines(printer, 2, "not checked: ", &explanation->unchecked);
    write_lines(printer, 2, "note: ", &explanation->notes);
}

void explain_write_text(Buf *out, Arena *arena, Str source, const Explanation *explanation,
                        bool verbose) {
    ExplainPrinter printer = {out, arena, explanation, verbose, &(ExplainProgress){.written = 0}};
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
