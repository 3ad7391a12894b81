// Writes the mutations of a converted policy.
//
// Other engines keep the object as plain JSON from one mutation to the next. The API server decodes
// it after each, and that drops empty maps and lists. Yet a common first mutation adds an empty map
// if there is none, so that the later ones can add keys. Such a patch is repeated in front of them.
#include "policy/convert/internal.h"

#include "k8s/schema/type_union.h"

// ---- Empty values ----

// What the JSONPatch literals of one mutation do.
typedef struct {
    MapBuilder missing; // the set of fields that it tests for being missing
    StrVec emptied;     // the last step of each path to which it adds an empty value; may be ""
    bool does_more;
} PatchSummary;

static const CelExpr *field_of(const CelExpr *literal, const char *name) {
    for (size_t i = 0; i + 1 < literal->arg_count; i += 2)
        if (str_is(value_str(literal->args[i]->value), name))
            return literal->args[i + 1];
    return NULL;
}

static Str literal_text(const CelExpr *expr) {
    return expr && expr->kind == CEL_EXPR_LITERAL ? value_str(expr->value) : STR("");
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
    Str text = literal_text(path);
    size_t slash = str_find_last_char(text, '/');
    return slash == STR_NPOS ? STR("") : str_skip(text, slash + 1);
}

static void summarise(const CelExpr *expr, PatchSummary *out) {
    bool is_negated =
        cel_is_call(expr, "!_") || (cel_is_call(expr, "_?_:_") && is_empty_value(expr->args[1]));
    if (is_negated && expr->args[0]->kind == CEL_EXPR_HAS)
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

// ---- Copies for workloads ----
//
// Autogen does not rewrite the paths of a JSONPatch, so a copy adds a Pod's field to the workload's
// own spec. The API server drops that from a webhook's reply, but for a native policy it fails the
// request, even under Ignore. So the copy leaves such operations out.

static bool spec_has_field(Arena *arena, Gvk kind, Str name) {
    TypeUnion object = type_union_of_kind(arena, kind.kind, schema_builtin(kind));
    return type_union_field(arena, type_union_field(arena, object, STR("spec")), name).count > 0;
}

// Adds to the set `fields` those of a Pod's spec that some JSONPatch literal adds.
static void find_pod_fields(const CelExpr *expr, MapBuilder *fields) {
    bool is_patch = expr->kind == CEL_EXPR_STRUCT && str_is(expr->name, "JSONPatch");
    bool adds = is_patch && str_is(literal_text(field_of(expr, "op")), "add");
    Str name = adds ? literal_text(field_of(expr, "path")) : STR("");
    if (str_take_prefix(&name, STR("/spec/")) &&
        spec_has_field(fields->arena, gvk_make(STR("v1"), STR("Pod")), name))
        map_put(fields, value_string(name), value_null());
    for (size_t i = 0; i < expr->arg_count; i++)
        if (expr->args[i])
            find_pod_fields(expr->args[i], fields);
}

// The CEL test of whether a copy keeps the operation `each`.
static Term keeps_operation(ConvertDraft *draft) {
    Arena *arena = draft->arena;
    const Policy *policy = draft->policy;
    MapBuilder fields = {.arena = arena};
    for (size_t i = 0; policy->is_copy && i < policy->mutations.len; i++)
        if (policy->mutations.items[i].is_json_patch)
            find_pod_fields(cel_program_tree(policy->mutations.items[i].expression.program),
                            &fields);
    StrVec terms = {0};
    for (size_t i = 0; i < fields.len; i++) {
        Str name = value_str(fields.members[i].key);
        // No other workload shares a field with a Pod.
        bool job_has_it = spec_has_field(arena, gvk_make(STR("batch/v1"), STR("Job")), name);
        Term is_elsewhere =
            str_format(arena, "!(each.path + \"/\").startsWith(\"/spec/%.*s/\")", STR_ARG(name));
        (void)VEC_PUSH(arena, &terms,
                       term_or(arena, is_elsewhere,
                               job_has_it ? STR("request.kind.kind == \"Job\"") : TERM_FALSE));
        convert_note(draft, NO_SPAN,
                     "autogen does not point the path /spec/%.*s at the Pod template, so the "
                     "copies for workloads leave its operations out",
                     STR_ARG(name));
    }
    return term_all(arena, &terms);
}

// ---- The list ----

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
    for (size_t i = 0; draft->fails_closed && i < draft->conditions.len; i++)
        if (draft->conditions.items[i].may_fail && draft->conditions.items[i].reads_object)
            convert_note_general(draft, "The API server tests a mutating policy's matchConditions "
                                        "again on the mutated object, where an error denies too");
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
    Term is_kept = keeps_operation(draft);
    for (size_t i = 0; i < policy->mutations.len; i++) {
        const PolicyMutation *mutation = &policy->mutations.items[i];
        bool was_read = i > 0 && translator->any_variable_reads_object;
        Translation patch;
        if (!translate(translator, policy_mutation_role(mutation), &mutation->expression, &patch))
            return false;
        if (was_read && patch.variable_reads_object && policy->environment->shares_variables)
            convert_note(draft, mutation->expression.span,
                         "a variable that reads `object` is now evaluated again for each mutation, "
                         "and sees the earlier ones' changes");
        if (mutation->is_json_patch && !str_eq(is_kept, TERM_TRUE))
            patch.text = str_format(arena, "%.*s.filter(each, %.*s)",
                                    STR_ARG(term_group(arena, patch.text)), STR_ARG(is_kept));
        list_add(&list,
                 write_mutation(arena, mutation->is_json_patch, guard, &repeated, patch.text));
        if (mutation->is_json_patch && i + 1 < policy->mutations.len)
            keep_empty_values(draft, i, patch.text, &repeated);
    }
    *out = list_finish(&list);
    return true;
}
