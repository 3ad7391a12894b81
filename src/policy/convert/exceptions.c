// Writes PolicyExceptions into the policies that they name.
//
// An exception that fails to evaluate must neither excuse a request nor deny a compliant one. An
// error in a matchCondition does one or the other, so only an exception that cannot fail becomes
// one. Any other is tested by each validation, as `EXCEPTION || VALIDATION`, which has exactly that
// behaviour. A mutation has no such form. In every case the usual error, a missing field, is first
// turned into false, so that a denial keeps its own message.
#include "policy/convert/internal.h"

// ---- One exception ----

static bool check_no_end(const Converter *converter, const PolicyException *exception,
                         ConvertedException *out) {
    if (!value_exists(exception->expires_at))
        return true;
    Span span = node_path(exception->own.document, "spec.expiresAt").span;
    out->has_expired = policy_exception_has_expired(exception, converter->options->now);
    if (out->has_expired)
        return diag_fail(&out->cause, span, "it has expired");
    return policy_unsupported(&out->cause, span,
                              "remove expiresAt, and convert again without the exception when it "
                              "is to end",
                              "the API server has no clock, so the exception would never expire");
}

static bool translate_conditions(const Converter *converter, const PolicyException *exception,
                                 ConvertedException *out) {
    Translator translator = {.arena = converter->arena,
                             .policy = &exception->own,
                             .release = converter->options->policy.release,
                             .notes = &out->notes,
                             .diag = &out->cause};
    if (!translate_variables(&translator))
        return false;
    StrVec terms = {0}, if_present = {0};
    for (size_t i = 0; i < exception->own.conditions.len; i++) {
        ConvertCondition condition;
        if (!convert_condition(&translator, &exception->own.conditions.items[i], &condition))
            return false;
        (void)VEC_PUSH(converter->arena, &terms, condition.text);
        (void)VEC_PUSH(converter->arena, &if_present,
                       convert_false_if_missing(converter->arena, condition.tree));
        out->applies.may_fail |= condition.may_fail;
        out->applies.needs_namespace |= condition.needs_namespace;
        out->applies.reads_object |= condition.reads_object;
    }
    out->applies.text = term_all(converter->arena, &terms);
    out->if_present = term_all(converter->arena, &if_present);
    return true;
}

const ConvertedException *convert_exception(Converter *converter,
                                            const PolicyException *exception) {
    Value key = value_address(exception);
    Value index = map_find(&converter->exceptions, key);
    if (value_exists(index))
        return converter->converted.items[index.integer];
    ConvertedException *converted = ARENA_NEW(converter->arena, ConvertedException, 1);
    if (!converted || !VEC_PUSH(converter->arena, &converter->converted, converted))
        return NULL;
    map_put(&converter->exceptions, key, value_int((int64_t)converter->converted.len - 1));
    converted->applies.name = str_concat(converter->arena, STR("except-"), exception->own.name);
    if (!check_no_end(converter, exception, converted) ||
        !translate_conditions(converter, exception, converted))
        converted->cause.code = DIAG_UNSUPPORTED;
    return converted;
}

// ---- The exceptions of a binding ----

// The parts of one of the lists in `exceptions`.
typedef struct {
    StrVec parts;
    Translation whole;
} AllowedList;

static void add_items(Arena *arena, AllowedList *list, Value items, ConvertCondition applies) {
    if (value_item_count(items) == 0)
        return;
    Str part = term_literal(arena, items);
    if (!str_eq(applies.text, TERM_TRUE))
        part = str_format(arena, "(%.*s ? %.*s : [])", STR_ARG(term_group(arena, applies.text)),
                          STR_ARG(part));
    (void)VEC_PUSH(arena, &list->parts, part);
    list->whole.may_fail |= applies.may_fail;
    list->whole.reads |= (applies.needs_namespace ? 1u << INPUT_NAMESPACE_OBJECT : 0) |
                         (applies.reads_object ? 1u << INPUT_OBJECT : 0);
}

static Translation finish_list(Arena *arena, AllowedList *list) {
    list->whole.text = str_join(arena, &list->parts, " + ");
    return list->whole;
}

static void note_may_fail(ConvertDraft *draft, const PolicyException *exception) {
    convert_note(draft, node_path(exception->own.document, "spec.matchConditions").key_span,
                 "an error in the conditions of the exception '%.*s' now counts as an error of "
                 "the policy, unless it comes from a missing field that is tested with has()",
                 STR_ARG(exception->own.name));
}

// Adds the exception's notes to the draft. False if the exception is left out.
static bool note_exception(ConvertDraft *draft, const PolicyException *exception,
                           const ConvertedException *converted) {
    if (converted->cause.message[0] && !converted->has_expired)
        convert_note(draft, NO_SPAN, "the exception '%.*s' cannot move, and so no longer applies",
                     STR_ARG(exception->own.name));
    if (converted->cause.message[0])
        return false;
    convert_note_general(draft,
                         "Every PolicyException that was given is written in, whatever its "
                         "namespace. Leave out those that your installation does not honour");
    for (size_t i = 0; i < converted->notes.len; i++)
        translate_add_note(draft->arena, &draft->notes, &converted->notes.items[i]);
    return true;
}

Term convert_exceptions(ConvertDraft *draft, Translator *translator) {
    Arena *arena = draft->arena;
    AllowedList images = {0}, values = {0};
    StrVec excuses = {0};
    for (size_t i = 0; i < draft->binding->exceptions.len; i++) {
        const PolicyException *exception = draft->binding->exceptions.items[i];
        const ConvertedException *converted = convert_exception(draft->converter, exception);
        if (!converted || !note_exception(draft, exception, converted))
            continue;
        ConvertCondition condition = converted->applies;
        if (condition.may_fail)
            condition.text = converted->if_present;
        if (policy_exception_has_lists(exception)) {
            add_items(arena, &images, exception->images, condition);
            add_items(arena, &values, exception->values, condition);
            if (condition.may_fail && draft->policy->reads & 1u << INPUT_EXCEPTIONS)
                note_may_fail(draft, exception);
        } else if (condition.may_fail && draft->policy->kind == POLICY_VALIDATING) {
            (void)VEC_PUSH(arena, &excuses, condition.text);
        } else {
            if (condition.may_fail)
                note_may_fail(draft, exception);
            condition.text = term_not(arena, condition.text);
            (void)VEC_PUSH(arena, &draft->conditions, condition);
        }
    }
    translator->allowed_images = finish_list(arena, &images);
    translator->allowed_values = finish_list(arena, &values);
    return term_any(arena, &excuses);
}
