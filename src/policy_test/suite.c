#include "policy_test/suite.h"

#include "host/files.h"
#include "k8s/request.h"
#include "policy/dialect/common_schemas.h"
#include "source/objects.h"

#define API_VERSION TEST_API_GROUP "/v1"

// ---- Rules that a table cannot state ----

static bool has(Node map, const char *key) {
    return value_is_set(value_field(map.value, key));
}

static bool is_false(Node map, const char *key) {
    return has(map, key) && !value_is_true(value_field(map.value, key));
}

// The first of `keys` that `map` has, or NULL.
static const char *first_of(Node map, const char *const *keys) {
    while (*keys && !has(map, *keys))
        keys++;
    return *keys;
}

static const char *const keys_of_denial[] = {"code",         "message",  "messageContains",
                                             "messageLacks", "deniedBy", NULL};

bool suite_expects_denial(Node expect) {
    return is_false(expect, "allowed") || first_of(expect, keys_of_denial);
}

// Every text contains the empty text, and an empty list expects nothing, so a test with either
// could never fail.
static bool check_texts(Node texts, const char *key, Diag *diag) {
    if (texts.value.kind == VALUE_LIST && texts.value.len == 0)
        return diag_fail(diag, texts.span, "%s must not be empty", key);
    for (size_t i = 0; i < suite_count(texts); i++) {
        Node text = suite_item(texts, i);
        if (value_str(text.value).len)
            continue;
        if (text.value.kind != VALUE_STRING)
            diag_set_fix(diag, "put it in quotes");
        return diag_fail(diag, text.span, "%s must be some text, or a list of texts", key);
    }
    return true;
}

static bool check_consistency(Node expect, Diag *diag) {
    const char *of_denial =
        is_false(expect, "allowed") ? "allowed" : first_of(expect, keys_of_denial);
    const char *against = value_is_true(value_field(expect.value, "allowed")) ? "allowed"
                          : is_false(expect, "matched")
                              ? "matched"
                              : first_of(expect, DOC_CHOICES("fields", "object", "unchanged"));
    return !of_denial || !against ||
           diag_fail(diag, node_field(expect, against).key_span,
                     "'%s' expects the request to be allowed, and '%s' expects a denial", against,
                     of_denial);
}

static bool check_expect(Node expect, Diag *diag) {
    for (size_t i = 0; i < value_member_count(expect.value); i++) {
        Node key = node_get(expect, value_str(expect.value.members[i].key));
        if (!value_is_set(key.value))
            return diag_fail(diag, key.key_span, "this has no value, so it would check nothing");
    }
    if (value_member_count(expect.value) == 0) {
        diag_set_fix(diag, "for example `allowed: true`");
        return diag_fail(diag, expect.key_span, "the test expects nothing");
    }
    return check_texts(node_field(expect, "messageContains"), "messageContains", diag) &&
           check_texts(node_field(expect, "messageLacks"), "messageLacks", diag) &&
           check_consistency(expect, diag);
}

static bool check_not_empty(Node node, Diag *diag) {
    return node.value.len > 0 || diag_fail(diag, node.span, "this is empty, so it says nothing");
}

static bool check_time(Node time, Diag *diag) {
    return value_exists(request_parse_time(value_str(time.value))) ||
           diag_fail(diag, time.span, "expected a time such as 2025-01-31T12:00:00Z");
}

// ---- The form ----

static const DocSchema some_text = {VALUE_STRING, .check = check_not_empty};

// clang-format off
static const DocSchema user = {VALUE_MAP, DOC_FIELDS(
    {"username", &doc_string, DOC_REQUIRED},
    {"groups", DOC_LIST(&some_text)},
    {"uid", &doc_string},
    {"extra", &(const DocSchema){VALUE_MAP, .item = &doc_string_list}})};

static const DocSchema expect_form = {VALUE_MAP, DOC_FIELDS(
    {"allowed", &doc_boolean},
    {"code", &doc_integer},
    {"message", &some_text},
    {"messageContains"},
    {"messageLacks"},
    {"deniedBy", &some_text},
    {"warnings", DOC_LIST(&some_text)},
    {"violations", DOC_LIST(&some_text)},
    {"excepted", &doc_boolean},
    {"generated", DOC_LIST(&doc_any_map)},
    {"deleted", &doc_boolean},
    {"auditAnnotations", &(const DocSchema){VALUE_MAP, .item = &doc_string, .check = check_not_empty}},
    {"fields", &(const DocSchema){VALUE_MAP, .check = check_not_empty}},
    {"object"},
    {"unchanged", &doc_boolean},
    {"matched", &doc_boolean},
    {"error", &some_text}), .check = check_expect};

// An object has several forms, and is checked when it is read.
#define REQUEST_FIELDS                                                                             \
    {"object"},                                                                                    \
    {"oldObject"},                                                                                 \
    {"operation", DOC_ENUM("CREATE", "UPDATE", "DELETE")},                             \
    {"subresource", &doc_string},                                                                 \
    {"namespace", &some_text},                                                                          \
    {"user", &user},                                                                               \
    {"now", &(const DocSchema){VALUE_STRING, .check = check_time}},                                     \
    {"cluster"},                                                                                   \
    {"settings", &doc_any_map}

static const DocSchema test_form = {VALUE_MAP, DOC_FIELDS(
    {"name", &doc_string, DOC_REQUIRED},
    REQUEST_FIELDS,
    {"set", &doc_any_map},
    {"update", &doc_any_map},
    {"expect", &expect_form, DOC_REQUIRED})};

static const DocSchema derived_form = {VALUE_MAP, DOC_FIELDS({"from"}, {"set", &doc_any_map, DOC_REQUIRED})};

static const DocSchema suite_form = {VALUE_MAP, DOC_FIELDS(
    {"apiVersion", DOC_ENUM(API_VERSION), DOC_REQUIRED},
    {"kind", DOC_ENUM(TEST_KIND), DOC_REQUIRED},
    {"metadata", &doc_any_map},
    {"policies", DOC_LIST(&some_text, .check = check_not_empty)},
    {"packs", DOC_LIST(&some_text, .check = check_not_empty)},
    {"idempotent", &doc_boolean},
    {"defaults", &(const DocSchema){VALUE_MAP, DOC_FIELDS(REQUEST_FIELDS)}},
    {"tests", DOC_LIST(&test_form, .unique = "name"), DOC_REQUIRED})};
// clang-format on

// ---- Opening ----

// A later version may have other keys, so an unknown version is reported before any unknown key.
static bool check_version(Node document, Diag *diag) {
    Node version = node_field(document, "apiVersion");
    if (!document_is_test(document.value) || str_is(value_str(version.value), API_VERSION))
        return true;
    diag_set_fix(diag, "it reads " API_VERSION);
    return diag_fail(diag, version.span, "usher " USHER_VERSION " cannot read tests of '%.*s'",
                     STR_ARG(value_str(version.value)));
}

// A key that is written twice silently drops an expectation, or a whole test whose dash is missing.
bool suite_check_form(Arena *arena, const DocSchema *form, Node node, Diag *diag) {
    DiagVec repeats = {0};
    if (!doc_schema_check(arena, form, node, 0, &repeats, diag))
        return false;
    if (repeats.len)
        *diag = repeats.items[0];
    return repeats.len == 0;
}

TestSuite suite_make(Str path, Node document) {
    return (TestSuite){document, file_display_name(path), file_folder_of(path)};
}

bool suite_check(Arena *arena, const TestSuite *suite, Diag *diag) {
    return check_version(suite->document, diag) &&
           suite_check_form(arena, &suite_form, suite->document, diag);
}

bool suite_check_derived(Arena *arena, Node derived, Diag *diag) {
    return suite_check_form(arena, &derived_form, derived, diag);
}

Node suite_field(const TestSuite *suite, Node test, const char *key) {
    Node own = node_field(test, key);
    Node shared = node_field(node_field(suite->document, "defaults"), key);
    return value_exists(own.value) || !value_exists(shared.value) ? own : shared;
}

Str suite_path(Arena *arena, const TestSuite *suite, Node written) {
    Str path = value_str(written.value);
    if (str_has_prefix(path, STR("/")))
        return path;
    // A bare "-" would be read as standard input.
    return str_concat(arena, !suite->folder.len && str_is(path, "-") ? STR("./") : suite->folder,
                      path);
}

bool suite_locate_error(Node node, Diag *diag) {
    if (!diag->span.source)
        diag->span = value_is_collection(node.value) ? node.key_span : node.span;
    return false;
}

size_t suite_count(Node one_or_many) {
    Value value = one_or_many.value;
    return value.kind == VALUE_LIST ? value.len : value_is_set(value);
}

Node suite_item(Node one_or_many, size_t index) {
    return one_or_many.value.kind == VALUE_LIST ? node_at(one_or_many, index) : one_or_many;
}
