#include "report/remarks.h"

#include "base/utf8.h"
#include "data/scalar/time_text.h"
#include "k8s/object.h"
#include "policy/dialect/dialect.h"
#include "policy/redact.h"
#include "report/wording.h"

typedef struct {
    Arena *arena;
    Redactor redactor;
    const PolicyDialect *denier; // the dialect that words the denial, or NULL
    MapBuilder audited;          // the keys are from audit_key, for the failures told of so far
    RemarkVec remarks;
} RemarkWriter;

const RemarkWords remark_words[REMARK_TYPE_COUNT] = {
    [REMARK_DENIED] = {"also denied: ", "error", NULL},
    [REMARK_AUDITED] = {"audit: ", "note", "with audited failures"},
    [REMARK_EXCEPTED] = {"excepted: ", "note", "with exceptions"},
    [REMARK_GENERATED] = {"would generate: ", "note", "to generate"},
    [REMARK_DELETED] = {"would be deleted: ", "warning", "to delete"},
    [REMARK_ERROR] = {"error: ", "warning", "with policy errors"},
};

Str remarks_next_run(Arena *arena, const PolicyResult *result) {
    Buf text = buf_in(arena);
    if (value_exists(result->after))
        time_text_add_rfc3339(&text, result->after.integer, 0, 0);
    return buf_str(&text);
}

// ---- Words ----

// "ClusterPolicy 'labels' (team, labels.yaml:12)". The binding is the rule or the constraint.
static Str policy_and_place(Arena *arena, const PolicyResult *result) {
    bool names_binding = result->binding.len > 0 && !str_eq(result->binding, result->policy);
    Str lead = names_binding ? str_concat(arena, result->binding, STR(", ")) : STR("");
    return str_format(arena, "%s '%.*s' (%.*s%s%.*s)", result->source.policy->type->name,
                      STR_ARG(result->policy), STR_ARG(lead),
                      result->warn_only ? "in warn mode, " : "",
                      STR_ARG(report_span_source(arena, policy_result_span(result))));
}

static Str word_generated(Arena *arena, const PolicyResult *result) {
    Str origin = value_exists(result->before)
                     ? str_concat(arena, STR(", a clone of "), object_title(arena, result->before))
                     : STR("");
    return str_format(arena, "%.*s%.*s, by %.*s", STR_ARG(object_title(arena, result->after)),
                      STR_ARG(origin), STR_ARG(policy_and_place(arena, result)));
}

static Str word_deleted(Arena *arena, const PolicyResult *result) {
    Str next = remarks_next_run(arena, result);
    return str_format(arena, "by %.*s, on the schedule '%.*s', %s%.*s",
                      STR_ARG(policy_and_place(arena, result)), STR_ARG(result->message),
                      next.len ? "next at " : "which is never due again", STR_ARG(next));
}

// The place of these results is that of the exception, so it follows the message.
static Str word_exception(Arena *arena, const PolicyResult *result) {
    return str_format(arena, "%s '%.*s': %.*s (%.*s)", result->source.policy->type->name,
                      STR_ARG(result->policy), STR_ARG(result->message),
                      STR_ARG(report_span_source(arena, policy_result_span(result))));
}

static Str word_problem(Arena *arena, const PolicyResult *result) {
    const char *verb = result->kind == POLICY_GENERATING        ? "stopped"
                       : result->kind == POLICY_DELETING        ? "keeps the object"
                       : result->outcome == POLICY_OUTCOME_FAIL ? "failed"
                       : result->actions                        ? "had an error"
                                                                : "had an error that is ignored";
    return str_format(arena, "%.*s %s: %.*s", STR_ARG(policy_and_place(arena, result)), verb,
                      STR_ARG(utf8_trim(result->message)));
}

// ---- Choosing the remarks ----

// The API server's own policies tell of such a failure in an audit annotation.
static bool is_only_audited(const PolicyResult *result) {
    return result->actions == ACTION_AUDIT && !result->source.policy->type->dialect->is_in_tree;
}

// A policy's copy for workloads has the same key as the policy has for the workload's pod, since
// both point at the same place in the user's file.
static Value audit_key(Arena *arena, const PolicyResult *result) {
    const PolicyBinding *binding = result->source.binding;
    Str owner = binding && binding->type->is_binding ? binding->key : STR("");
    return value_string(str_format(arena, "%.*s/%.*s/%zu", STR_ARG(result->source.policy->key),
                                   STR_ARG(owner), policy_result_span(result).start));
}

// False if the same failure has been noted before.
static bool note_audited(RemarkWriter *writer, const PolicyResult *result) {
    Value key = audit_key(writer->arena, result);
    bool is_new = !value_exists(map_find(&writer->audited, key));
    map_put(&writer->audited, key, value_null());
    return is_new;
}

static void add(RemarkWriter *writer, RemarkType type, const PolicyResult *result, Str text) {
    Value object = type == REMARK_GENERATED ? result->after : NO_VALUE;
    Remark remark = {
        .type = type,
        .policy = result->policy,
        .text =
            result->outcome == POLICY_OUTCOME_ERROR ? redact_text(&writer->redactor, text) : text,
        .object = redact_value(&writer->redactor, object, secrecy_of_kind(gvk_of(object))),
    };
    (void)VEC_PUSH(writer->arena, &writer->remarks, remark);
}

// The API server's own policies quote the expression in an error. The other engines do not, so a
// remark gives its place.
bool remarks_cover_error(const PolicyResult *result) {
    return result->outcome == POLICY_OUTCOME_ERROR &&
           (result->cause == POLICY_ERROR_EXCEPTION ||
            !result->source.policy->type->dialect->is_in_tree);
}

static void add_result(RemarkWriter *writer, const PolicyResult *result) {
    Arena *arena = writer->arena;
    const PolicyDialect *dialect = result->source.policy->type->dialect;
    if (result->actions & ACTION_DENY) {
        writer->denier = writer->denier ? writer->denier : dialect;
        if (dialect != writer->denier)
            add(writer, REMARK_DENIED, result, word_problem(arena, result));
        else if (remarks_cover_error(result))
            add(writer, REMARK_ERROR, result, word_problem(arena, result));
    } else if (is_only_audited(result)) {
        if (note_audited(writer, result))
            add(writer, REMARK_AUDITED, result, word_problem(arena, result));
    } else if (result->outcome == POLICY_OUTCOME_EXCEPTED) {
        add(writer, REMARK_EXCEPTED, result, word_exception(arena, result));
    } else if (result->outcome == POLICY_OUTCOME_GENERATED) {
        add(writer, REMARK_GENERATED, result, word_generated(arena, result));
    } else if (result->outcome == POLICY_OUTCOME_DELETED) {
        add(writer, REMARK_DELETED, result, word_deleted(arena, result));
    } else if (result->cause == POLICY_ERROR_EXCEPTION) {
        add(writer, REMARK_ERROR, result, word_exception(arena, result));
    } else if (remarks_cover_error(result)) {
        add(writer, REMARK_ERROR, result, word_problem(arena, result));
    }
}

RemarkVec remarks_of(Arena *arena, const PreviewResult *result) {
    RemarkWriter writer = {.arena = arena, .redactor.arena = arena, .audited.arena = arena};
    // A policy may copy the data of its trigger into an object that is not a Secret.
    if (gvk_is_secret(result->request.kind)) {
        redactor_add(&writer.redactor, result->verdict.object);
        redactor_add(&writer.redactor, result->request.old_object);
    }
    const PolicyResultVec *above = result->workload ? &result->workload->verdict.results : NULL;
    for (size_t i = 0; above && i < above->len; i++)
        if (is_only_audited(&above->items[i]) && above->items[i].source.policy->is_copy)
            (void)note_audited(&writer, &above->items[i]);
    for (size_t i = 0; i < result->verdict.results.len; i++)
        add_result(&writer, &result->verdict.results.items[i]);
    return writer.remarks;
}
