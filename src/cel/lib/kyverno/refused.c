// The functions of Kyverno that usher does not run. They are declared so that a policy which calls
// one is refused with the reason and the way forward, and not as if it had a typing error.
#include "cel/libraries.h"

static const CelType client_type = {CEL_KIND_OPAQUE, "http.Context"};

static bool refuse_http(Arena *arena, const CelExpr *call, Diag *diag) {
    (void)arena;
    diag_set_fix(diag, "have a job copy the data into a ConfigMap and read that with resource.Get, "
                       "or keep this policy in Kyverno");
    return diag_fail_code(diag, DIAG_UNSUPPORTED, call->span,
                          "it calls %.*s, and usher makes no HTTP requests for a policy",
                          STR_ARG(call->name));
}

static bool refuse_global_context(Arena *arena, const CelExpr *call, Diag *diag) {
    (void)arena;
    diag_set_fix(diag, "read the same objects with resource.List, which usher answers from a "
                       "cache; copy the reply of an apiCall into a ConfigMap");
    return diag_fail_code(diag, DIAG_UNSUPPORTED, call->span,
                          "it calls %.*s, and usher has no GlobalContextEntries",
                          STR_ARG(call->name));
}

// A call of http.Client is refused before the methods of its result are looked at. So the receiver
// here is some other value, whose type is not known.
static bool refuse_method(Arena *arena, const CelExpr *call, Diag *diag) {
    (void)arena;
    diag_set_fix(diag, "read a key of a map with `map[?key].orValue(default)`");
    return diag_fail(diag, call->span, "this value has no method '%.*s'", STR_ARG(call->name));
}

// No row has a `run`, since no call gets past its `check`.
// clang-format off
#define REFUSED(name, style, result, refuse, ...) \
    {name, style, {__VA_ARGS__}, result, .flags = CEL_HIDDEN, .check = refuse}

#define REFUSED_ROWS(get, post, client) \
    REFUSED("http." get, CEL_GLOBAL, CEL_DYN, refuse_http, CEL_DYN), \
    REFUSED("http." get, CEL_GLOBAL, CEL_DYN, refuse_http, CEL_DYN, CEL_DYN), \
    REFUSED("http." post, CEL_GLOBAL, CEL_DYN, refuse_http, CEL_DYN, CEL_DYN), \
    REFUSED("http." post, CEL_GLOBAL, CEL_DYN, refuse_http, CEL_DYN, CEL_DYN, CEL_DYN), \
    REFUSED("http." client, CEL_GLOBAL, &client_type, refuse_http, CEL_DYN), \
    REFUSED("globalContext." get, CEL_GLOBAL, CEL_DYN, refuse_global_context, CEL_DYN), \
    REFUSED("globalContext." get, CEL_GLOBAL, CEL_DYN, refuse_global_context, CEL_DYN, CEL_DYN), \
    REFUSED(get, CEL_METHOD, CEL_DYN, refuse_method, &client_type, CEL_DYN), \
    REFUSED(get, CEL_METHOD, CEL_DYN, refuse_method, &client_type, CEL_DYN, CEL_DYN), \
    REFUSED(post, CEL_METHOD, CEL_DYN, refuse_method, &client_type, CEL_DYN, CEL_DYN), \
    REFUSED(post, CEL_METHOD, CEL_DYN, refuse_method, &client_type, CEL_DYN, CEL_DYN, CEL_DYN)

static const CelOverload overloads[] = {
    REFUSED_ROWS("Get", "Post", "Client"),
    REFUSED_ROWS("get", "post", "client"),
};
// clang-format on

const CelLibrary cel_kyverno_refused_library = {
    .title = "Refused",
    .intro = "A policy that calls an `http.` or `globalContext.` function is refused at load: see "
             "[Lookups](lookups.md#what-is-refused).",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
