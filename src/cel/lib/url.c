// cel/lib/url.c: Kubernetes' URL library.
#include "cel/lib/opaque.h"
#include "cel/libraries.h"
#include "data/scalar/uri.h"

typedef struct {
    const CelType *type;
    Uri uri;
} UrlValue;

static const Uri *uri_of(Value value) {
    return &((const UrlValue *)value.ptr)->uri;
}

static void write_url(Buf *out, Value self) {
    uri_write(out, uri_of(self));
}

static Value equal(CelEval *eval, Value self, Value other) {
    if (!cel_opaque_as(other, cel_type_of(self)))
        return cel_no_overload();
    Buf left = buf_in(eval->arena), right = buf_in(eval->arena);
    write_url(&left, self);
    write_url(&right, other);
    return value_bool(str_eq(buf_str(&left), buf_str(&right)));
}

static const CelType url_type = {CEL_KIND_STRUCT,      "kubernetes.URL",
                                 .equal = equal,       .write = write_url,
                                 .go_name = "cel.URL", .go_wrapped = "*url.URL"};

static Value to_url(CelEval *eval, const Value *args) {
    UrlValue url = {&url_type};
    Str text = value_str(args[0]), error;
    if (!uri_check_request(eval->arena, text, &error) ||
        !uri_parse(eval->arena, text, &url.uri, &error))
        return cel_error(eval, "URL parse error during conversion from string: %.*s",
                         STR_ARG(error));
    return cel_opaque_copy(eval->arena, &url, sizeof url);
}

static Value is_url(CelEval *eval, const Value *args) {
    Str error;
    return value_bool(uri_check_request(eval->arena, value_str(args[0]), &error));
}

static Value get_scheme(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(uri_of(args[0])->scheme);
}

static Value get_host(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(uri_of(args[0])->host);
}

static Value get_hostname(CelEval *eval, const Value *args) {
    (void)eval;
    Str hostname, port;
    uri_split_host(uri_of(args[0]), &hostname, &port);
    return value_string(hostname);
}

static Value get_port(CelEval *eval, const Value *args) {
    (void)eval;
    Str hostname, port;
    uri_split_host(uri_of(args[0]), &hostname, &port);
    return value_string(port);
}

static Value get_escaped_path(CelEval *eval, const Value *args) {
    Buf path = buf_in(eval->arena);
    uri_add_escaped_path(&path, uri_of(args[0]));
    return value_string(buf_str(&path));
}

static Value get_query(CelEval *eval, const Value *args) {
    return uri_query(eval->arena, uri_of(args[0]));
}

// clang-format off
static const CelOverload overloads[] = {
    {"url", CEL_GLOBAL, {CEL_STRING}, &url_type, to_url, cel_cost_scan,
     .doc = "Parses a URL, which must have a scheme or start with `/`.",
     .example = "url('HTTPS://example.com/a') == url('https://example.com/a')"},
    {"isURL", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_url,
     .doc = "Whether the string is a URL that has a scheme or starts with `/`.",
     .example = "isURL('/healthz') && !isURL('example.com')"},
    {"getScheme", CEL_METHOD, {&url_type}, CEL_STRING, get_scheme,
     .doc = "The scheme, in lower case.",
     .example = "url('https://example.com').getScheme() == 'https'"},
    {"getHost", CEL_METHOD, {&url_type}, CEL_STRING, get_host,
     .doc = "The host with its port.",
     .example = "url('https://[::1]:8443/').getHost() == '[::1]:8443'"},
    {"getHostname", CEL_METHOD, {&url_type}, CEL_STRING, get_hostname,
     .doc = "The host without port or brackets.",
     .example = "url('https://[::1]:8443/').getHostname() == '::1'"},
    {"getPort", CEL_METHOD, {&url_type}, CEL_STRING, get_port,
     .doc = "The port, as written.",
     .example = "url('https://example.com:8443/').getPort() == '8443'"},
    {"getEscapedPath", CEL_METHOD, {&url_type}, CEL_STRING, get_escaped_path,
     .doc = "The path, percent-encoded.",
     .example = "url('/a b').getEscapedPath() == '/a%20b'"},
    {"getQuery", CEL_METHOD, {&url_type}, CEL_MAP(CEL_STRING, CEL_LIST(CEL_STRING)), get_query,
     .doc = "The decoded values of each key. A malformed pair is left out.",
     .example = "url('/?a=1&a=2').getQuery() == {'a': ['1', '2']}"},
};
// clang-format on

const CelLibrary cel_url_library = {
    .title = "URLs",
    .intro = "A method returns `''` for a part that the URL does not have.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
