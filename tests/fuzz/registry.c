// What a registry, a token service, a helper or a pull Secret may say. Each parser gets the input.
#include "base/utf8.h"
#include "data/build.h"
#include "net/http.h"
#include "net/url.h"
#include "oci/credentials.h"
#include "oci/replies.h"
#include "support/fuzz.h"

static void follow(Arena *arena, Str reference, Buf *outcome) {
    const Url base = {.scheme = STR("https"),
                      .host = STR("r.test"),
                      .port = 443,
                      .path = STR("/v2/app/referrers/x?n=1")};
    Url url, again;
    Diag diag = {0};
    if (!url_resolve(arena, &base, reference, &url, &diag)) {
        buf_add(outcome, require_described(arena, &diag));
        return;
    }
    REQUIRE(arena, str_is_one_of(url.scheme, "http https") && !url.user.len && !url.password.len,
            "a URL has another scheme, or a user");
    REQUIRE(arena,
            str_has_prefix(url.path, STR("/")) && http_is_field_value(url.path) &&
                !str_contains(url.path, STR(" ")),
            "the path would break a request");
    Str text = str_concat(arena, url_origin(arena, &url), url.path);
    // A zone is printed without its escape, so it does not read back.
    REQUIRE(arena,
            str_contains(url.host, STR("%")) ||
                (url_resolve(arena, &base, text, &again, &diag) && url_same_origin(&url, &again) &&
                 str_eq(url.path, again.path)),
            "%.*s does not read back", STR_ARG(text));
    buf_add(outcome, text);
}

static void read_replies(Arena *arena, Str input, Buf *outcome) {
    Challenge challenge = registry_parse_challenge(arena, input);
    REQUIRE(arena, (challenge.scheme == CHALLENGE_BEARER) == (challenge.realm.len > 0),
            "a realm does not go with the scheme");
    follow(arena, challenge.realm, outcome);
    follow(arena, input, outcome);
    Str text;
    if (registry_parse_next_link(arena, input, &text))
        follow(arena, text, outcome);
    uint64_t seconds = 0;
    if (registry_parse_retry_after(input, 0, &seconds))
        buf_add_uint(outcome, seconds);
    if (registry_parse_token(arena, input, &text, &seconds)) {
        REQUIRE(arena, http_is_field_value(text) && seconds > 0, "a token would break a request");
        buf_add(outcome, text);
    }
    text = registry_parse_error(arena, input, &(StrVec){0});
    REQUIRE(arena, text.len <= REGISTRY_MAX_QUOTE && utf8_valid(text) && http_is_field_value(text),
            "a quote is not safe to show");
    buf_add(outcome, text);
}

static void use_credentials(Arena *arena, const RegistryCredentialVec *all, Buf *outcome) {
    RegistryCredentialVec found = {0};
    if (!credentials_match(arena, all, STR("r.test:5000"), STR("team/app"), &found))
        return;
    for (size_t i = 0; i < found.len; i++) {
        const RegistryCredential *credential = &found.items[i];
        REQUIRE(arena, http_is_field_value(credential->registry_token), "a token has a line break");
        REQUIRE(arena, !str_contains(credential->helper, STR("/")), "a helper is a path");
        buf_add(outcome, credential->pattern);
    }
}

static void read_credentials(Arena *arena, Str input, Buf *outcome) {
    RegistryCredentialVec all = {0};
    Diag diag = {0};
    Value secret =
        MAP_OF(arena, FIELD("type", value_cstr("kubernetes.io/dockerconfigjson")),
               FIELD("stringData", MAP_OF(arena, FIELD(".dockerconfigjson", value_string(input)))));
    if (!credentials_read_secret(arena, secret, &all, &diag))
        buf_add(outcome, require_described(arena, &diag));
    for (size_t i = 0; i < all.len; i++)
        REQUIRE(arena, !all.items[i].helper.len, "a Secret would start a program");
    if (!credentials_read_config(arena, &(Source){STR("config"), input}, &all, &diag))
        buf_add(outcome, require_described(arena, &diag));
    REQUIRE(arena, !diag.span.source, "a failure would print a line of the file");
    use_credentials(arena, &all, outcome);
    RegistryCredential issued;
    if (credentials_read_helper_output(arena, input, &issued))
        buf_add(outcome, issued.password);
}

Str fuzz_one(Arena *arena, Str input) {
    Buf outcome = buf_in(arena);
    read_replies(arena, input, &outcome);
    read_credentials(arena, input, &outcome);
    return buf_str(&outcome);
}
