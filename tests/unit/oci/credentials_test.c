#include "support/test.h"

#include "data/json.h"
#include "oci/credentials.h"

typedef struct {
    const char *input, *want;
} Case;

static Str describe(bool is_read, const RegistryCredentialVec *all, const Diag *diag) {
    Buf text = buf_in(test_arena());
    if (!is_read) {
        assert_int_equal(all->len, 0);
        assert_null(diag->span.source);
        buf_add_cstr(&text, diag->message);
    }
    for (size_t i = 0; i < all->len; i++) {
        const RegistryCredential *c = &all->items[i];
        buf_printf(&text, "[%.*s|%.*s|%.*s|%.*s|%.*s|%.*s]", STR_ARG(c->pattern),
                   STR_ARG(c->username), STR_ARG(c->password), STR_ARG(c->identity_token),
                   STR_ARG(c->registry_token), STR_ARG(c->origin));
    }
    return buf_str(&text);
}

static bool read_config(Str text, RegistryCredentialVec *out, Diag *diag) {
    return credentials_read_config(test_arena(), &(Source){STR("c"), text}, out, diag);
}

static void dockers_config_is_read(void **state) {
    (void)state;
    static const Case cases[] = {
        {"{auths: {a: {auth: dTpwOnE=, username: other}}}", "[a|u|p:q|||c]"},
        {"{auths: {a: {auth: dTpwcQ}}}", "[a|u|pq|||c]"},
        {"{auths: {a: {Username: u, password: p, email: 1}}}", "[a|u|p|||c]"},
        {"{auths: {a: {identityToken: i}, b: {registrytoken: r}}}", "[a|||i||c][b||||r|c]"},
        {"{auths: {a: {}, b: null}, credsStore: s, credHelpers: {a: h, b: ''}}",
         "[a|||||docker-credential-h][|||||docker-credential-s]"},
        {"{auths: {a: {username: u}, 'https://u:p@b/v1/': {auth: '*'}}}",
         "c: the entry for 'b': auth is not base64"},
        {"{auths: {a: {auth: dXNlcg==}}}",
         "c: the entry for 'a': auth is not the base64 of USER:PASSWORD"},
        {"{auths: {a: {password: 1234}}}", "c: the entry for 'a': password is not a string"},
        {"{auths: {a: {registrytoken: \"a\\nb\"}}}",
         "c: the entry for 'a': registrytoken is too long, or has a character that no token has"},
        {"{auths: {a: p}}", "c: the entry for 'a': it is not a map"},
        {"{auths: []}", "c: auths is not a map"},
        {"{credsStore: ../x}",
         "c: credsStore: it is not the NAME of a program docker-credential-NAME"},
        {"[]", "c: it is not a JSON object"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RegistryCredentialVec all = {0};
        Diag diag = {0};
        bool is_read = read_config(json_text(test_arena(), test_yaml(cases[i].input)), &all, &diag);
        expect_text(cases[i].input, describe(is_read, &all, &diag), cases[i].want);
    }
    RegistryCredentialVec all = {0};
    Diag diag = {0};
    assert_true(read_config(STR("\n"), &all, &diag));
    expect_text("broken", describe(read_config(STR("{\n\"a\": secret}"), &all, &diag), &all, &diag),
                "c: it is not valid JSON, at line 2, column 6");
}

static void pull_secrets_are_read(void **state) {
    (void)state;
    static const Case cases[] = {
        {"type: kubernetes.io/dockercfg, data: {.dockercfg: eyJhIjp7ImF1dGgiOiJkVHB3In19}",
         "[a|u|p|||the Secret ns/s]"},
        {"type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: '{\"credsStore\": "
         "\"x\", \"credHelpers\": {\"a\": \"x\"}, \"auths\": {\"a\": {\"auth\": \"dTpw\"}}}'}",
         "[a|u|p|||the Secret ns/s]"},
        {"type: Opaque", "the Secret ns/s: its type is not kubernetes.io/dockerconfigjson"},
        {"type: kubernetes.io/dockerconfigjson", "the Secret ns/s: it has no .dockerconfigjson"},
        {"type: kubernetes.io/dockercfg, data: {.dockercfg: '*'}",
         "the Secret ns/s: .dockercfg is not base64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Str text =
            str_format(test_arena(), "{metadata: {namespace: ns, name: s}, %s}", cases[i].input);
        RegistryCredentialVec all = {0};
        Diag diag = {0};
        bool is_read = credentials_read_secret(test_arena(), test_yaml(text.ptr), &all, &diag);
        expect_text(cases[i].input, describe(is_read, &all, &diag), cases[i].want);
    }
}

// The keys, separated by spaces, that apply to a repository. "-" is a helper for every host.
static Str matching(const char *keys, const char *repository) {
    RegistryCredentialVec all = {0}, found = {0};
    for (Str rest = str_from(keys), key; str_next_part(&rest, ' ', &key);) {
        RegistryCredential credential = {.pattern = key, .origin = key};
        if (str_is(key, "-"))
            credential = (RegistryCredential){.helper = key, .origin = key};
        assert_true(VEC_PUSH(test_arena(), &all, credential));
    }
    Str registry, path;
    str_cut(str_from(repository), '/', &registry, &path);
    assert_true(credentials_match(test_arena(), &all, registry, path, &found));
    StrVec origins = {0};
    for (size_t i = 0; i < found.len; i++)
        assert_true(VEC_PUSH(test_arena(), &origins, found.items[i].origin));
    return str_join(test_arena(), &origins, " ");
}

static void keys_match_as_for_the_kubelet(void **state) {
    (void)state;
    static const struct {
        const char *keys, *repository, *want;
    } cases[] = {
        {"a.test https://a.test http://A.test/v2/ a.test/v1", "a.TEST/x",
         "a.test https://a.test http://A.test/v2/ a.test/v1"},
        {"a.test a.test:443 a.test:5000", "a.test:5000/x", "a.test:5000"},
        {"a.test *.test a.test.* test", "a.test.evil/x", "a.test.*"},
        {"*.test *.*.test * b*.a.test", "b.a.test/x", "*.*.test b*.a.test"},
        {"a.test *", "a.test./x", ""},
        {"- *.test a.test a.test/team *.test/team/app a.test/other", "a.test/team/app",
         "*.test/team/app a.test/team a.test *.test -"},
        {"a.test/v2/team a.test/v2team", "a.test/team/app", "a.test/v2/team"},
        {"https://index.docker.io/v1/ docker.io/library registry-1.docker.io hub.docker.com",
         "docker.io/library/nginx",
         "docker.io/library https://index.docker.io/v1/ registry-1.docker.io"},
        {"https://index.docker.io/v1/", "docker.io.test/x", ""},
        {"[::1] [::1]:5000", "[::1]:5000/x", "[::1]:5000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(cases[i].keys, matching(cases[i].keys, cases[i].repository), cases[i].want);
}

static void a_helper_gives_a_password_or_an_identity_token(void **state) {
    (void)state;
    static const Case cases[] = {
        {"{\"Username\": \"u\", \"Secret\": \"p\"}", "[|u|p|||]"},
        {"{\"Username\": \"<token>\", \"Secret\": \"i\"}", "[|||i||]"},
        {"{\"Secret\": 1}", ""},
        {"credentials not found", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RegistryCredential found;
        bool is_read =
            credentials_read_helper_output(test_arena(), str_from(cases[i].input), &found);
        expect_text(cases[i].input,
                    describe(is_read, &(RegistryCredentialVec){&found, is_read, 1}, &(Diag){0}),
                    cases[i].want);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dockers_config_is_read),
        cmocka_unit_test(pull_secrets_are_read),
        cmocka_unit_test(keys_match_as_for_the_kubelet),
        cmocka_unit_test(a_helper_gives_a_password_or_an_identity_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
