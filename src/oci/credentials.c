#include "oci/credentials.h"

#include "base/base64.h"
#include "base/glob.h"
#include "base/printable.h"
#include "data/json.h"
#include "data/scalar/image_reference.h"
#include "net/http.h"
#include "net/url.h"
#include "oci/replies.h"

#include <stdlib.h>

// No host with a port is longer, and this bounds the cost of matching wildcards.
#define MAX_HOST_PATTERN 300

// What a helper calls the user when its secret is an identity token.
#define TOKEN_USER "<token>"

// Go reads these files, and it ignores the case of a field's name.
static Value field_of(Value map, const char *name) {
    for (size_t i = value_member_count(map); i-- > 0;) {
        if (str_eq_nocase(value_str(map.members[i].key), str_from(name)))
            return map.members[i].value;
    }
    return NO_VALUE;
}

// The parser's own message is not used, because it may quote a credential.
static bool parse_object(Arena *arena, Str text, Value *out, Diag *diag) {
    Source source = {.text = str_copy(arena, text)};
    Diag unsafe_to_show = {0};
    if (json_parse(arena, &source, out, &unsafe_to_show))
        return out->kind == VALUE_MAP || diag_fail(diag, NO_SPAN, "it is not a JSON object");
    SourcePosition at = span_position(unsafe_to_show.span);
    return diag_fail(diag, NO_SPAN, "it is not valid JSON, at line %zu, column %zu", at.line,
                     at.column);
}

static bool read_text(Value map, const char *name, Str *out, Diag *diag) {
    Value value = field_of(map, name);
    *out = value_str(value);
    return !value_is_set(value) || value.kind == VALUE_STRING ||
           diag_fail(diag, NO_SPAN, "%s is not a string", name);
}

static bool read_map(Value map, const char *name, Value *out, Diag *diag) {
    *out = field_of(map, name);
    return !value_is_set(*out) || out->kind == VALUE_MAP ||
           diag_fail(diag, NO_SPAN, "%s is not a map", name);
}

// Like the kubelet, this accepts base64 without its padding.
static bool decode_auth(Arena *arena, Str auth, RegistryCredential *out, Diag *diag) {
    Buf pair = buf_in(arena);
    auth = str_trim(auth);
    if (!base64_decode(&pair, auth)) {
        buf_clear(&pair);
        if (!base64_decode(&pair, str_concat(arena, auth, str_slice(STR("=="), 0, -auth.len % 4))))
            return diag_fail(diag, NO_SPAN, "auth is not base64");
    }
    return str_cut(buf_str(&pair), ':', &out->username, &out->password) ||
           diag_fail(diag, NO_SPAN, "auth is not the base64 of USER:PASSWORD");
}

static bool read_entry(Arena *arena, Value entry, RegistryCredential *out, Diag *diag) {
    Str auth;
    if (value_is_set(entry) && entry.kind != VALUE_MAP)
        return diag_fail(diag, NO_SPAN, "it is not a map");
    if (!read_text(entry, "username", &out->username, diag) ||
        !read_text(entry, "password", &out->password, diag) ||
        !read_text(entry, "identitytoken", &out->identity_token, diag) ||
        !read_text(entry, "registrytoken", &out->registry_token, diag) ||
        !read_text(entry, "auth", &auth, diag) ||
        (auth.len && !decode_auth(arena, auth, out, diag)))
        return false;
    return out->registry_token.len == 0 || registry_is_token(out->registry_token) ||
           diag_fail(diag, NO_SPAN,
                     "registrytoken is too long, or has a character that no token has");
}

// A key as a host and a path, without a scheme, a user or the registry API's prefix.
static void split_key(Str key, Str *host, Str *path) {
    if (!str_take_prefix(&key, STR("https://")))
        str_take_prefix(&key, STR("http://"));
    str_cut(key, '/', host, path);
    *host = str_skip(*host, str_find_last_char(*host, '@') + 1);
    if (str_is_one_of(*path, "v1 v2") || str_has_prefix(*path, STR("v1/")) ||
        str_has_prefix(*path, STR("v2/")))
        *path = str_skip(*path, 3);
}

static bool fail_in_entry(Arena *arena, Str key, Diag *diag) {
    Str host, path;
    split_key(key, &host, &path);
    Str shown = str_printable(arena, host);
    return diag_fail(diag, NO_SPAN, "the entry for '%.*s': %s", STR_ARG(shown), diag->message);
}

static bool read_auths(Arena *arena, Value auths, Str origin, RegistryCredentialVec *out,
                       Diag *diag) {
    for (size_t i = 0; i < value_member_count(auths); i++) {
        RegistryCredential found = {.pattern = value_str(auths.members[i].key), .origin = origin};
        if (!read_entry(arena, auths.members[i].value, &found, diag))
            return fail_in_entry(arena, found.pattern, diag);
        // Docker leaves an empty entry for each login that a helper has stored.
        bool is_empty =
            !found.username.len && !found.identity_token.len && !found.registry_token.len;
        if (found.pattern.len && !is_empty && !VEC_PUSH(arena, out, found))
            return false;
    }
    return true;
}

static bool add_helper(Arena *arena, Str pattern, Value name, RegistryCredentialVec *out,
                       Diag *diag) {
    Str helper = value_str(name);
    bool is_name = !value_is_set(name) || name.kind == VALUE_STRING;
    for (size_t i = 0; i < helper.len; i++)
        is_name &= helper.ptr[i] > ' ' && helper.ptr[i] <= '~' && helper.ptr[i] != '/';
    if (!is_name)
        return diag_fail(diag, NO_SPAN, "it is not the NAME of a program docker-credential-NAME");
    Str origin = str_concat(arena, STR("docker-credential-"), helper);
    return helper.len == 0 ||
           VEC_PUSH(arena, out,
                    (RegistryCredential){.pattern = pattern, .helper = helper, .origin = origin});
}

static bool read_config(Arena *arena, const Source *source, RegistryCredentialVec *out,
                        Diag *diag) {
    Value config, helpers, auths;
    if (str_trim(source->text).len == 0)
        return true;
    if (!parse_object(arena, source->text, &config, diag) ||
        !read_map(config, "credHelpers", &helpers, diag) ||
        !read_map(config, "auths", &auths, diag))
        return false;
    for (size_t i = 0; i < value_member_count(helpers); i++) {
        Str key = value_str(helpers.members[i].key);
        if (key.len && !add_helper(arena, key, helpers.members[i].value, out, diag))
            return fail_in_entry(arena, key, diag);
    }
    if (!add_helper(arena, STR(""), field_of(config, "credsStore"), out, diag))
        return diag_fail(diag, NO_SPAN, "credsStore: %s", diag->message);
    return read_auths(arena, auths, str_copy(arena, source->name), out, diag);
}

// On a failure, names `origin` and takes back the credentials that were appended after `count`.
static bool conclude(const Arena *arena, bool is_read, Str origin, RegistryCredentialVec *out,
                     size_t count, Diag *diag) {
    if (is_read && !arena->exhausted)
        return true;
    out->len = count;
    if (arena->exhausted)
        return diag_no_memory(diag);
    return diag_fail(diag, NO_SPAN, "%.*s: %s", STR_ARG(origin), diag->message);
}

bool credentials_read_config(Arena *arena, const Source *config, RegistryCredentialVec *out,
                             Diag *diag) {
    size_t count = out->len;
    return conclude(arena, read_config(arena, config, out, diag), config->name, out, count, diag);
}

static bool read_secret(Arena *arena, Value secret, Str origin, RegistryCredentialVec *out,
                        Diag *diag) {
    Str type = value_text(secret, "type");
    bool is_legacy = str_is(type, "kubernetes.io/dockercfg");
    if (!is_legacy && !str_is(type, "kubernetes.io/dockerconfigjson")) {
        diag_set_fix(diag, "make it with 'kubectl create secret docker-registry'");
        return diag_fail(diag, NO_SPAN, "its type is not kubernetes.io/dockerconfigjson");
    }
    const char *key = is_legacy ? ".dockercfg" : ".dockerconfigjson";
    Buf text = buf_in(arena);
    buf_add(&text, value_str(value_field(value_field(secret, "stringData"), key)));
    if (text.len == 0 &&
        !base64_decode(&text, value_str(value_field(value_field(secret, "data"), key))))
        return diag_fail(diag, NO_SPAN, "%s is not base64", key);
    if (text.len == 0)
        return diag_fail(diag, NO_SPAN, "it has no %s", key);
    Value auths;
    if (!parse_object(arena, buf_str(&text), &auths, diag) ||
        (!is_legacy && !read_map(auths, "auths", &auths, diag)))
        return diag_fail(diag, NO_SPAN, "%s: %s", key, diag->message);
    return read_auths(arena, auths, origin, out, diag);
}

bool credentials_read_secret(Arena *arena, Value secret, RegistryCredentialVec *out, Diag *diag) {
    Str space = value_text(secret, "metadata.namespace"),
        name = value_text(secret, "metadata.name");
    Str origin = str_printable(arena, str_format(arena, "the Secret %.*s%s%.*s", STR_ARG(space),
                                                 space.len ? "/" : "", STR_ARG(name)));
    size_t count = out->len;
    return conclude(arena, read_secret(arena, secret, origin, out, diag), origin, out, count, diag);
}

bool credentials_read_helper_output(Arena *arena, Str output, RegistryCredential *out) {
    Value reply;
    Str user, secret;
    Diag unused = {0};
    if (!parse_object(arena, output, &reply, &unused) ||
        !read_text(reply, "Username", &user, &unused) ||
        !read_text(reply, "Secret", &secret, &unused))
        return false;
    *out = str_is(user, TOKEN_USER) ? (RegistryCredential){.identity_token = secret}
                                    : (RegistryCredential){.username = user, .password = secret};
    return true;
}

RegistryCredential credential_copy(Arena *arena, const RegistryCredential *credential) {
    RegistryCredential copy = *credential;
    Str *texts[] = {&copy.pattern,        &copy.username, &copy.password, &copy.identity_token,
                    &copy.registry_token, &copy.helper,   &copy.origin};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = str_copy(arena, *texts[i]);
    return copy;
}

// Where there is no OAuth, an identity token serves as the password.
void credential_add_basic_auth(Buf *out, const RegistryCredential *credential) {
    Str user = credential->username, token = credential->identity_token;
    http_add_basic_auth(out, "Authorization", !user.len && token.len ? STR(TOKEN_USER) : user,
                        credential->password.len ? credential->password : token);
}

bool registry_is_docker_hub(Str host) {
    return str_eq_nocase(host, STR(IMAGE_DOCKER_HUB)) ||
           str_eq_nocase(host, STR(IMAGE_DOCKER_HUB_INDEX)) ||
           str_eq_nocase(host, STR(REGISTRY_DOCKER_HUB_API));
}

// `host` is in lower case.
static bool host_matches(Str pattern, Str host) {
    if (registry_is_docker_hub(pattern))
        return registry_is_docker_hub(host);
    char lower[MAX_HOST_PATTERN];
    if (pattern.len > sizeof lower)
        return false;
    for (size_t i = 0; i < pattern.len; i++)
        lower[i] = char_lower(pattern.ptr[i]);
    pattern.ptr = lower;
    if (!str_eq(url_take_port(&pattern), url_take_port(&host)))
        return false;
    for (bool has_more = true; has_more;) {
        Str wanted, label;
        has_more = str_cut(pattern, '.', &wanted, &pattern);
        if (has_more != str_cut(host, '.', &label, &host) || !glob_matches(wanted, label))
            return false;
    }
    return true;
}

typedef struct {
    size_t specificity, index;
} Match;

static int compare_matches(const void *left, const void *right) {
    const Match *a = left, *b = right;
    return a->specificity != b->specificity ? ORDER(b->specificity, a->specificity)
                                            : ORDER(a->index, b->index);
}

bool credentials_match(Arena *arena, const RegistryCredentialVec *all, Str registry, Str path,
                       RegistryCredentialVec *out) {
    VEC(Match) matches = {0};
    registry = str_lower(arena, registry);
    for (size_t i = 0; i < all->len; i++) {
        Str key = all->items[i].pattern, host, prefix;
        split_key(key, &host, &prefix);
        bool is_store = key.len == 0 && all->items[i].helper.len;
        if (!is_store && !(host_matches(host, registry) && str_has_prefix(path, prefix)))
            continue;
        // A longer path wins, and then a host without wildcards.
        Match match = {is_store ? 0 : 1 + 2 * prefix.len + !glob_has_wildcards(host), i};
        if (!VEC_PUSH(arena, &matches, match))
            return false;
    }
    if (matches.len > 1)
        qsort(matches.items, matches.len, sizeof *matches.items, compare_matches);
    for (size_t i = 0; i < matches.len; i++) {
        if (!VEC_PUSH(arena, out, all->items[matches.items[i].index]))
            return false;
    }
    return !arena->exhausted;
}
