// Writes the validations of a converted policy.
#include "policy/convert/internal.h"

#include "base/utf8.h"

// A native message is one line.
static Str on_one_line(Arena *arena, Str message) {
    Buf line = buf_in(arena);
    for (Str rest = message, part; str_next_part(&rest, '\n', &part);) {
        part = utf8_trim(part);
        buf_add_cstr(&line, line.len > 0 && part.len > 0 ? " " : "");
        for (size_t i = 0; i < part.len; i++)
            buf_add_char(&line, (char)(part.ptr[i] == '\r' ? ' ' : part.ptr[i]));
    }
    return buf_str(&line);
}

static void note_line_breaks(ConvertDraft *draft, Span span) {
    convert_note(draft, span, "the line breaks in a message become spaces");
}

static bool convert_message_expression(ConvertDraft *draft, Translator *translator,
                                       const Expression *expression, Str *out) {
    Translation message = {0};
    if (expression->program && !translate(translator, ROLE_MESSAGE, expression, &message))
        return false;
    *out = message.text;
    if (message.has_line_break && draft->keeps_line_breaks) {
        *out = str_concat(draft->arena, term_group(draft->arena, message.text),
                          STR(".replace(\"\\n\", \" \")"));
        note_line_breaks(draft, expression->span);
    }
    return true;
}

// The API server's own default is left out where it would be the same, or is only a fallback.
static Str convert_message(ConvertDraft *draft, size_t index, Str native_expression) {
    const PolicyValidation *validation = &draft->policy->validations.items[index];
    Str message = utf8_trim(validation->message);
    bool has_expression = validation->message_expression.program != NULL;
    if (message.len == 0 && draft->default_message && !has_expression)
        return draft->default_message(draft->arena, index);
    bool is_default = validation->has_default_message;
    Str quoted = utf8_trim(validation->expression.text);
    Str line = on_one_line(draft->arena, message);
    if (is_default &&
        (has_expression || (str_eq(quoted, native_expression) && str_eq(line, message))))
        return STR("");
    if (!is_default && !str_eq(line, message))
        note_line_breaks(draft, validation->expression.span);
    return line;
}

bool convert_validations(ConvertDraft *draft, Translator *translator, Term guard, Term excused,
                         Value *out) {
    Arena *arena = draft->arena;
    const Policy *policy = draft->policy;
    if (policy->validations.len == 0)
        return diag_fail(draft->diag, NO_SPAN, "it has no validations");
    if (draft->stops_at_first_failure && policy->validations.len > 1 &&
        (draft->actions & (ACTION_DENY | ACTION_WARN)) == ACTION_WARN)
        convert_note(draft, NO_SPAN,
                     "each validation that fails now gives a warning, where only the first did");
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < policy->validations.len; i++) {
        const PolicyValidation *validation = &policy->validations.items[i];
        Translation test;
        Str message_expression;
        if (!translate(translator, ROLE_VALIDATION, &validation->expression, &test) ||
            !convert_message_expression(draft, translator, &validation->message_expression,
                                        &message_expression))
            return false;
        // Unlike `||`, a conditional passes an error in the guard on.
        if (!str_eq(guard, TERM_TRUE))
            test.text =
                str_format(arena, "!%.*s ? true : %.*s", STR_ARG(guard), STR_ARG(test.text));
        Str text = term_or(arena, excused, test.text);
        list_add(&list,
                 MAP_OF(arena, FIELD("expression", value_string(text)),
                        FIELD("message", value_string_or_absent(convert_message(draft, i, text))),
                        FIELD("messageExpression", value_string_or_absent(message_expression)),
                        FIELD("reason", value_string_or_absent(draft->reason))));
    }
    *out = list_finish(&list);
    return true;
}
