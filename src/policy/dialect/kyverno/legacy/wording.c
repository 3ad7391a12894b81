// Results in the words that Kyverno has for legacy policies.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/utf8.h"
#include "data/yaml.h"
#include "k8s/object.h"
#include "policy/dialect/kyverno/internal.h"

#include <stdlib.h>

Str legacy_word_configuration_error(Arena *arena, const MatchedBinding *matched, Str cause) {
    return str_concat(arena,
                      matched->lacks_params ? STR("error in parameterized resource: ")
                                            : STR("failed to match the rule: "),
                      cause);
}

// Kyverno leaves out the namespace of a Policy.
static Str policy_name(const PolicyResult *result) {
    return object_name(result->source.policy->document.value);
}

static Str rule_name(const PolicyResult *result) {
    return ((const LegacyRule *)result->source.policy->details)->name;
}

Str legacy_word_warning(Arena *arena, const PolicyResult *result) {
    Buf text = buf_in(arena);
    buf_printf(&text, "policy %.*s.%.*s: ", STR_ARG(policy_name(result)),
               STR_ARG(rule_name(result)));
    buf_add(&text, result->message);
    return policy_finish_warning(&text);
}

// ---- The denial ----

// Go's YAML encoder sorts keys with their numbers in numeric order: rule-2 comes before rule-10.
static int compare_keys(Str a, Str b) {
    while (a.len > 0 && b.len > 0) {
        bool has_numbers = char_is_digit(a.ptr[0]) && char_is_digit(b.ptr[0]);
        Str x = has_numbers ? str_take_digits(&a, SIZE_MAX) : str_slice(a, 0, 1);
        Str y = has_numbers ? str_take_digits(&b, SIZE_MAX) : str_slice(b, 0, 1);
        int order = x.len != y.len ? ORDER(x.len, y.len) : str_compare(x, y);
        if (order)
            return order;
        a = str_skip(a, !has_numbers);
        b = str_skip(b, !has_numbers);
    }
    return ORDER(a.len, b.len);
}

static int compare_results(const void *left, const void *right) {
    const PolicyResult *a = left, *b = right;
    int order = compare_keys(policy_name(a), policy_name(b));
    return order ? order : compare_keys(rule_name(a), rule_name(b));
}

// Go's encoder uses single quotes for a printable text that YAML's syntax keeps from being plain.
// One that would be read as a number or a bool gets double quotes, as it does from yaml_write.
static bool takes_single_quotes(Str text, Str written) {
    if (text.len == 0 || !str_has_prefix(written, STR("\"")) || !utf8_valid(text))
        return false;
    for (size_t at = 0; at < text.len;)
        if (!utf8_is_printable(utf8_next(text, &at)))
            return false;
    return str_contains(text, STR(" ")) || str_has_suffix(text, STR(":")) ||
           str_find_char(STR(",[]{}#&*!|>'\"%@`"), text.ptr[0]) != STR_NPOS;
}

// The lines after the first are indented as those of a rule's message.
static void write_scalar(Buf *out, Str text) {
    Buf own = buf_in(out->arena);
    yaml_write(&own, value_string(text));
    Str written = buf_str(&own);
    if (takes_single_quotes(text, written)) {
        buf_add_char(out, '\'');
        for (size_t i = 0; i < text.len; i++)
            buf_add_repeat(out, text.ptr[i], text.ptr[i] == '\'' ? 2 : 1);
        buf_add_char(out, '\'');
        return;
    }
    for (Str line, lead = STR(""); str_next_part(&written, '\n', &line); lead = STR("\n  ")) {
        buf_add(out, line.len > 0 ? lead : STR("\n"));
        buf_add(out, line);
    }
}

static void write_failures(Buf *out, const PolicyResult *first, const Verdict *verdict) {
    PolicyResultVec all = {0};
    for (const PolicyResult *result = first; result; result = verdict_next_denial(verdict, result))
        if (!VEC_PUSH(out->arena, &all, *result))
            return;
    if (all.len > 1)
        qsort(all.items, all.len, sizeof(PolicyResult), compare_results);
    for (size_t i = 0; i < all.len; i++) {
        const PolicyResult *result = &all.items[i];
        if (i == 0 || !str_eq(policy_name(result), policy_name(result - 1))) {
            write_scalar(out, policy_name(result));
            buf_add(out, STR(":\n"));
        }
        buf_add(out, STR("  "));
        write_scalar(out, rule_name(result));
        buf_add(out, STR(": "));
        write_scalar(out, result->message);
        buf_add_char(out, '\n');
    }
}

// Kyverno gives a denied request no warnings. The verdict's warnings so far are those of its
// earlier results.
static void drop_warnings(Verdict *verdict) {
    verdict->warnings.len = 0;
    for (size_t i = 0; i < verdict->results.len; i++) {
        PolicyResult *result = &verdict->results.items[i];
        if (result->source.policy->type->dialect == &kyverno_legacy_dialect &&
            (result->actions & ACTION_WARN) && !result->would_deny) {
            result->actions = ACTION_AUDIT;
            result->warning = STR("");
        }
        if (result->warning.len > 0 && verdict->warnings.len < verdict->warnings.cap)
            verdict->warnings.items[verdict->warnings.len++] = result->warning;
    }
}

void legacy_word_denial(Arena *arena, const AdmissionRequest *request, const PolicyResult *first,
                        Verdict *verdict) {
    Buf text = buf_in(arena);
    buf_printf(&text, "\n\nresource %.*s/%.*s/%.*s was blocked due to the following policies \n\n",
               STR_ARG(request->kind.kind),
               STR_ARG(request_is_namespaced(request) ? request->namespace_name : STR("")),
               STR_ARG(request->name.len > 0 ? request->name : object_name(verdict->object)));
    write_failures(&text, first, verdict);
    drop_warnings(verdict);
    verdict->code = KYVERNO_DENIAL_CODE;
    verdict->denied_by = first->policy;
    verdict->message = buf_str(&text);
}
