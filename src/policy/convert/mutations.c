// Writes the mutations of a converted policy.
//
// Other engines keep the object as plain JSON from one mutation to the next. The API server decodes
// it after each, and that drops empty maps and lists. Yet a common first mutation adds an empty map
// if there is none, so that the later ones can add keys. Such a patch is repeated in front of them.
#include "policy/convert/internal.h"

// What the JSONPatch literals of one mutation do.
typedef struct {
    MapBuilder missing; // the set of fields that it tests with !has()
    StrVec emptied;     // the last step of each path to which it adds an empty value; may be ""
    bool does_more;
} PatchSummary;

static const CelExpr *field_of(const CelExpr *literal, const char *name) {
    for (size_t i = 0; i + 1 < literal->arg_count; i += 2)
        if (str_is(value_str(literal->args[i]->value), name))
            return literal->args[i + 1];
    return NULL;
}

static bool is_empty_value(const CelExpr *value) {
    while (value && cel_is_call(value, "dyn"))
        value = value->args[0];
    return value && value->arg_count == 0 &&
           (value->kind == CEL_EXPR_MAP || value->kind == CEL_EXPR_LIST ||
            value->kind == CEL_EXPR_STRUCT);
}

static Str last_step(const CelExpr *path) {
    while (path && cel_is_call(path, "_+_"))
        path = path->args[1];
    Str text = path && path->kind == CEL_EXPR_LITERAL ? value_str(path->value) : STR("");
    size_t slash = str_find_last_char(text, '/');
    return slash == STR_NPOS ? STR("") : str_skip(text, slash + 1);
}

static void summarise(const CelExpr *expr, PatchSummary *out) {
    if (cel_is_call(expr, "!_") && expr->args[0]->kind == CEL_EXPR_HAS)
        map_put(&out->missing, value_string(expr->args[0]->name), value_null());
    if (expr->kind == CEL_EXPR_STRUCT && str_is(expr->name, "JSONPatch")) {
        if (is_empty_value(field_of(expr, "value")))
            (void)VEC_PUSH(out->missing.arena, &out->emptied, last_step(field_of(expr, "path")));
        else
            out->does_more = true;
    }
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i])
            summarise(expr->args[i], out);
}

// Whether the patch only adds empty values where there are none, so that it can run again.
static bool is_repeatable(const PatchSummary *summary) {
    for (size_t i = 0; i < summary->emptied.len; i++)
        if (!value_exists(map_find(&summary->missing, value_string(summary->emptied.items[i]))))
            return false;
    return !summary->does_more;
}

// Adds the mutation to `repeated` if the later ones need it.
static void keep_empty_values(ConvertDraft *draft, size_t index, Str text, StrVec *repeated) {
    const Expression *expression = &draft->policy->mutations.items[index].expression;
    PatchSummary summary = {.missing.arena = draft->arena};
    summarise(cel_program_tree(expression->program), &summary);
    if (summary.emptied.len == 0)
        return;
    bool repeats = is_repeatable(&summary);
    if (repeats)
        (void)VEC_PUSH(draft->arena, repeated, term_group(draft->arena, text));
    convert_note(draft, expression->span,
                 "mutation %zu adds an empty map or list, which the API server can drop before the "
                 "next one, so %s",
                 index + 1,
                 repeats ? "its patch is repeated in front of each later patch"
                         : "a later patch that adds to it can fail");
}

static Value write_mutation(Arena *arena, bool is_patch, Term guard, const StrVec *repeated,
                            Str text) {
    if (is_patch && repeated->len > 0)
        text = str_format(arena, "%.*s +\n%.*s", STR_ARG(str_join(arena, repeated, " +\n")),
                          STR_ARG(term_group(arena, text)));
    if (!str_eq(guard, TERM_TRUE))
        text = str_format(arena, "!%.*s ? %s : %.*s", STR_ARG(guard), is_patch ? "[]" : "Object{}",
                          STR_ARG(text));
    return MAP_OF(arena,
                  FIELD("patchType", value_cstr(is_patch ? "JSONPatch" : "ApplyConfiguration")),
                  FIELD(is_patch ? "jsonPatch" : "applyConfiguration",
                        MAP_OF(arena, FIELD("expression", value_string(text)))));
}

static void note_sequence(ConvertDraft *draft) {
    const Policy *policy = draft->policy;
    convert_note_general(draft, "The API server decodes and defaults the object after each "
                                "mutation. A JSONPatch that adds a field which the kind lacks "
                                "fails the request, whatever the failurePolicy");
    if (policy->mutations.len > 1 && !draft->fails_closed &&
        policy->type->dialect->mutates_all_or_nothing)
        convert_note(draft, NO_SPAN,
                     "if one mutation fails, the others now take effect, where none did");
}

bool convert_mutations(ConvertDraft *draft, Translator *translator, Term guard, Value *out) {
    Arena *arena = draft->arena;
    const Policy *policy = draft->policy;
    if (policy->mutations.len == 0)
        return diag_fail(draft->diag, NO_SPAN, "it has no mutations");
    note_sequence(draft);
    ListBuilder list = {.arena = arena};
    StrVec repeated = {0};
    for (size_t i = 0; i < policy->mutations.len; i++) {
        const PolicyMutation *mutation = &policy->mutations.items[i];
        bool was_read = i > 0 && translator->has_read_kept_object;
        Translation patch;
        if (!translate(translator, policy_mutation_role(mutation), &mutation->expression, &patch))
            return false;
        if (was_read && patch.reads_kept_object && policy->environment->shares_variables)
            convert_note(draft, mutation->expression.span,
                         "a variable that reads `object` is now evaluated again for each mutation, "
                         "and sees the earlier ones' changes");
        list_add(&list,
                 write_mutation(arena, mutation->is_json_patch, guard, &repeated, patch.text));
        if (mutation->is_json_patch && i + 1 < policy->mutations.len)
            keep_empty_values(draft, i, patch.text, &repeated);
    }
    *out = list_finish(&list);
    return true;
}
