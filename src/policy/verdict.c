#include "policy/verdict.h"

#include "base/utf8.h"
#include "data/diff.h"
#include "policy/dialect/dialect.h"

// How many changed paths a warning lists.
#define MAX_WARNED_PATHS 5

static Str word_mutation(Arena *arena, const PolicyResult *result, VerdictMutations mutations) {
    Value patch = diff_patch(arena, result->before, result->after);
    size_t count = value_item_count(patch);
    Buf text = buf_in(arena);
    bool is_applied = !result->warn_only && mutations != VERDICT_MUTATIONS_WARN_ONLY;
    buf_printf(&text, "%s '%.*s' %s ", result->source.policy->type->name, STR_ARG(result->policy),
               is_applied ? "changed" : "would have changed");
    for (size_t i = 0; i < size_min(count, MAX_WARNED_PATHS); i++) {
        buf_add_cstr(&text, i ? ", " : "");
        utf8_add_printable(&text, value_text(patch.items[i], "path"));
    }
    if (count > MAX_WARNED_PATHS)
        buf_printf(&text, " and %zu more", count - MAX_WARNED_PATHS);
    return buf_str(&text);
}

static Str word_withheld_denial(Arena *arena, const PolicyResult *result) {
    bool names_binding = result->binding.len > 0 && !str_eq(result->binding, result->policy);
    Buf text = buf_in(arena);
    buf_printf(&text, VERDICT_WOULD_DENY "%s '%.*s' (", result->source.policy->type->name,
               STR_ARG(result->policy));
    if (names_binding)
        buf_printf(&text, "%.*s, ", STR_ARG(result->binding));
    buf_add(&text, STR("in warn mode): "));
    buf_add(&text, result->message);
    return policy_finish_warning(&text);
}

void verdict_derive(Arena *arena, const AdmissionRequest *request, VerdictMutations mutations,
                    Verdict *verdict) {
    bool has_annotations = false;
    verdict->allowed = true;
    for (size_t i = 0; i < verdict->results.len; i++) {
        PolicyResult *result = &verdict->results.items[i];
        const PolicyDialect *dialect = result->source.policy->type->dialect;
        if ((result->actions & ACTION_DENY) && verdict->allowed) {
            verdict->allowed = false;
            dialect->word_denial(arena, request, result, verdict);
        }
        if (result->would_deny)
            result->warning = word_withheld_denial(arena, result);
        else if (result->actions & ACTION_WARN)
            result->warning = dialect->word_warning(arena, result);
        if (result->outcome == POLICY_OUTCOME_MUTATED &&
            (result->warn_only || mutations != VERDICT_MUTATIONS_SILENT))
            result->warning = word_mutation(arena, result, mutations);
        if (result->warning.len > 0)
            (void)VEC_PUSH(arena, &verdict->warnings, result->warning);
        has_annotations |=
            (result->actions & ACTION_AUDIT) || result->outcome == POLICY_OUTCOME_ANNOTATION;
    }
    if (!has_annotations)
        return;
    MapBuilder annotations = {.arena = arena};
    for (const PolicyDialect *const *dialect = policy_dialects; *dialect; dialect++)
        if ((*dialect)->word_audit_annotations)
            (*dialect)->word_audit_annotations(&verdict->results, &annotations);
    verdict->audit_annotations = value_unless_empty(map_finish(&annotations));
}

const PolicyResult *verdict_next_denial(const Verdict *verdict, const PolicyResult *result) {
    const PolicyDialect *dialect = result->source.policy->type->dialect;
    while (++result < verdict->results.items + verdict->results.len)
        if ((result->actions & ACTION_DENY) && result->source.policy->type->dialect == dialect)
            return result;
    return NULL;
}

// A warning has one line. A message that begins with a line break is laid out as a block, and its
// lines are joined. In any other message, a line break is part of something that it quotes.
static void add_on_one_line(Buf *out, Str message) {
    if (!str_has_prefix(message, STR("\n"))) {
        utf8_add_printable(out, message);
        return;
    }
    const char *separator = "";
    for (Str line; str_next_part(&message, '\n', &line);) {
        if (str_trim(line).len == 0)
            continue;
        buf_add_cstr(out, separator);
        utf8_add_printable(out, str_trim(line));
        separator = " ";
    }
}

void verdict_turn_denial_into_warning(Arena *arena, Verdict *verdict) {
    Buf text = buf_in(arena);
    buf_add(&text, STR(VERDICT_WOULD_DENY));
    add_on_one_line(&text, verdict->message);
    (void)VEC_PUSH(arena, &verdict->warnings, buf_str(&text));
    verdict->allowed = true;
    verdict->code = 0;
    verdict->reason = verdict->message = verdict->denied_by = STR("");
    verdict->details = NO_VALUE;
}

// warnings_filter may have cut the warning short, but it never copies the text.
Str verdict_warning_policy(const Verdict *verdict, Str warning) {
    for (size_t i = 0; i < verdict->results.len; i++)
        if (verdict->results.items[i].warning.ptr == warning.ptr)
            return verdict->results.items[i].policy;
    return STR("");
}
