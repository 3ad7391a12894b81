// Calls and operators: overload resolution, and advice when no overload fits.
#include "base/suggest.h"
#include "cel/check/checker.h"
#include "cel/parser.h"

#define MOST_SIGNATURES_SHOWN 4

static bool is_declared(const CelChecker *checker, const CelOverload *row) {
    return checker->env->mutation || !(row->flags & CEL_MUTATION_ONLY);
}

static bool is_function(const CelChecker *checker, Str name) {
    CelOverloadIter it = {checker->env->libraries, name};
    return name.len > 0 && cel_next_overload(&it);
}

static bool is_operator(Str name) {
    return !char_is_alpha(name.ptr[0]);
}

// The overload's result type if the arguments fit it, else NULL.
static const CelType *try_overload(CelChecker *checker, const CelOverload *row, bool method,
                                   const CelType *const *types, size_t count) {
    if ((row->style == CEL_METHOD) != method || cel_overload_arity(row) != count)
        return NULL;
    CelUnifier *unifier = &checker->unifier;
    const CelType *variables[2] = {0}, *params[CEL_MAX_ARGS];
    for (size_t i = 0; i < count; i++)
        params[i] = unify_instantiate(unifier, row->params[i], variables);
    if (!unify_all(unifier, types, params, count))
        return NULL;
    return unify_resolve(unifier, unify_instantiate(unifier, row->result, variables), false);
}

static void advise_on_operator(CelChecker *checker, Str name, const CelType *const *types,
                               size_t count) {
    bool with_null = false, with_optional = false;
    for (size_t i = 0; i < count; i++) {
        with_null = with_null || types[i]->kind == CEL_KIND_NULL;
        with_optional = with_optional || types[i]->kind == CEL_KIND_OPTIONAL;
    }
    if (with_optional)
        diag_set_fix(checker->diag, "take the value out of an optional with .orValue(...)");
    else if (with_null)
        diag_set_fix(checker->diag, "test for a field with has(), or wrap the other side in dyn()");
    else if (str_is(name, "@in") && types[count - 1]->kind == CEL_KIND_STRING)
        diag_set_fix(checker->diag, "look inside a string with .contains(...)");
    else if (count > 1 && !cel_type_equal(types[count - 2], types[count - 1]) &&
             !str_contains(name, STR("[")))
        diag_set_fix(checker->diag, "convert one side, with int(), double(), string() or dyn()");
}

static void list_signatures(CelChecker *checker, Str name) {
    Buf text = buf_in(check_scratch(checker));
    size_t count = 0;
    for (CelOverloadIter it = {checker->env->libraries, name};
         cel_next_overload(&it) && count <= MOST_SIGNATURES_SHOWN; count++) {
        buf_add_cstr(&text, count > 0 ? "; " : "");
        if (count < MOST_SIGNATURES_SHOWN)
            cel_overload_write(&text, it.overload);
        else
            buf_add(&text, STR("..."));
    }
    diag_set_fix(checker->diag, "there is %s", buf_cstr(&text));
}

static bool no_overload(CelChecker *checker, const CelExpr *call, Str name,
                        const CelType *const *types, size_t count) {
    Buf given = buf_in(check_scratch(checker));
    size_t first = call->method;
    if (first)
        buf_printf(&given, "%.*s.", STR_ARG(check_type_text(checker, types[0])));
    buf_add_char(&given, '(');
    for (size_t i = first; i < count; i++)
        buf_printf(&given, "%s%.*s", i > first ? ", " : "",
                   STR_ARG(check_type_text(checker, types[i])));
    if (is_operator(name))
        advise_on_operator(checker, name, types, count);
    else
        list_signatures(checker, name);
    return diag_fail(checker->diag, call->span,
                     "found no matching overload for '%.*s' applied to '%s)'", STR_ARG(name),
                     buf_cstr(&given));
}

// Reports that no available overload fits. If an overload fits but needs a later release or a
// mutation, the error says that instead, because it is more useful.
static bool report_unresolved_call(CelChecker *checker, const CelExpr *call, Str name,
                                   const CelType *const *types, size_t count) {
    for (CelOverloadIter it = {checker->env->libraries, name}; cel_next_overload(&it);) {
        if (!try_overload(checker, it.overload, call->method, types, count))
            continue;
        if (is_declared(checker, it.overload))
            return check_release(checker, it.overload->since, call->span, call->name);
        diag_set_fix(checker->diag, "it exists only in the expression of a mutation itself");
        return check_undeclared(checker, call->span, name);
    }
    return no_overload(checker, call, name, types, count);
}

bool check_overloads(CelChecker *checker, CelExpr *call, Str name, const CelType *const *types,
                     size_t count) {
    for (CelOverloadIter it = {checker->env->libraries, name}; cel_next_overload(&it);) {
        if (!is_declared(checker, it.overload) || !check_is_released(checker, it.overload->since))
            continue;
        const CelType *result = try_overload(checker, it.overload, call->method, types, count);
        if (!result)
            continue;
        call->not_in_kubernetes |= (*it.library)->not_in_kubernetes;
        bool overrides = it.overload->flags & CEL_OVERRIDES;
        call->unambiguous = !call->overload || overrides;
        if (call->unambiguous)
            call->overload = it.overload;
        call->type = call->unambiguous || cel_type_equal(call->type, result) ? result : CEL_DYN;
        if (overrides)
            break;
    }
    return call->overload || checker->env->unchecked ||
           report_unresolved_call(checker, call, name, types, count);
}

static bool unknown_function(CelChecker *checker, const CelExpr *call, Str name) {
    Suggestion nearest = {.wrong = name};
    for (CelOverloadIter it = {checker->env->libraries}; cel_next_overload(&it);)
        if (!is_operator(str_from(it.overload->name)) && !(it.overload->flags & CEL_HIDDEN))
            suggest_offer(&nearest, str_from(it.overload->name));
    bool is_macro = str_is(name, "has");
    for (const CelMacro *macro = cel_macros; macro->name; macro++) {
        if (!cel_library_is_listed(checker->env->libraries, macro->library))
            continue;
        is_macro = is_macro || str_is(name, macro->name);
        suggest_offer(&nearest, str_from(macro->name));
    }
    if (is_macro)
        diag_set_fix(checker->diag, "this macro takes other arguments, as in list.all(x, x > 0), "
                                    "map.existsOne(key, value, value > 0) or has(x.name)");
    else
        suggest_as_fix(&nearest, checker->diag);
    return check_undeclared(checker, call->span, name);
}

// Libraries outside Kubernetes have prefixes, such as `image`, that are usual names for a loop
// variable. An unknown method of such a variable is not meant as a function of the library.
static bool starts_a_function(const CelChecker *checker, Str prefix) {
    bool is_local = check_find_local(checker, str_slice(prefix, 0, prefix.len - 1));
    for (CelOverloadIter it = {checker->env->libraries}; cel_next_overload(&it);)
        if (str_has_prefix(str_from(it.overload->name), prefix) &&
            !(is_local && (*it.library)->not_in_kubernetes))
            return true;
    return false;
}

// `sets.contains(a, b)` parses as a method call on `sets`. If a function has that dotted name, this
// rewrites the call as a call of that function. Returns the name to report if the function turns
// out to be unknown.
static Str join_dotted_name(CelChecker *checker, CelExpr *call) {
    Str receiver = call->method ? check_dotted_name(checker, call->args[0]) : STR("");
    if (receiver.len == 0)
        return call->name;
    Str prefix = str_concat(check_scratch(checker), receiver, STR("."));
    CelOverloadIter it = {checker->env->libraries,
                          str_concat(check_scratch(checker), prefix, call->name)};
    if (it.name.len == 0 || !cel_next_overload(&it))
        return !is_function(checker, call->name) && starts_a_function(checker, prefix) ? it.name
                                                                                       : call->name;
    call->name = str_from(it.overload->name);
    call->method = false;
    call->args++;
    call->arg_count--;
    return call->name;
}

static bool check_logical(CelChecker *checker, CelExpr *call) {
    for (size_t i = 0; i < call->arg_count; i++)
        if (!check_fits(checker, call->args[i], CEL_BOOL))
            return false;
    call->type = CEL_BOOL;
    return true;
}

bool check_call(CelChecker *checker, CelExpr *call) {
    Str written = join_dotted_name(checker, call);
    bool logical = str_is(call->name, "_&&_") || str_is(call->name, "_||_");
    if (!logical && !is_function(checker, call->name) && !checker->env->unchecked)
        return unknown_function(checker, call, written);
    const CelType **types = ARENA_NEW(check_scratch(checker), const CelType *, call->arg_count);
    if (!types)
        return diag_no_memory(checker->diag);
    for (size_t i = 0; i < call->arg_count; i++) {
        if (!check_expr(checker, call->args[i]))
            return false;
        types[i] = call->args[i]->type;
    }
    return logical ? check_logical(checker, call)
                   : check_overloads(checker, call, call->name, types, call->arg_count);
}
