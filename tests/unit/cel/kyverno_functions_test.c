// Kyverno's functions that need no cluster. kyverno_x509_test.c has x509.decode.
#include "cel/random.h"
#include "support/cel.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OVER_BUDGET .error = "operation cancelled: actual cost limit exceeded"
#define PARTS(reference)                                                                           \
    "[image('" reference                                                                           \
    "')].map(i, [i.registry(), i.repository(), i.tag(), i.digest()])[0].join('|')"

static void images(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {PARTS("nginx"), "\"index.docker.io|library/nginx|latest|\""},
        {PARTS("docker.io/acme/web:V1_.-"), "\"index.docker.io|acme/web|V1_.-|\""},
        {PARTS("localhost/web"), "\"index.docker.io|localhost/web|latest|\""},
        {PARTS("localhost:5000/web"), "\"localhost:5000|web|latest|\""},
        {PARTS("example.com:5000"), "\"index.docker.io|library/example.com|5000|\""},
        {PARTS("[::1]:5000/a//b"), "\"[::1]:5000|a//b|latest|\""},
        {PARTS("Ghcr.io/web:1@sha256:" HEX), "\"Ghcr.io|web||sha256:" HEX "\""},
        {"[parseImageReference('web:1@sha256:" HEX "')].all(i, i.containsDigest() && "
         "i.identifier() == i.digest())",
         "true"},
        {"['', 'a', 'Web', 'web:', 'web:a+b', 'a b', 'ghcr.io/', 'me@ghcr.io/web', 'a.b:port/web', "
         "'a?.b/web', 'web@', 'web@sha256:abc', 'web@sha512:" HEX HEX "'].filter(s, isImage(s))",
         "[]"},
        {"image('a b')", .error = "could not parse reference: a b"},
        {"image('web') == image('web') && image('web') != image('web:1')", "true"},
        {"dyn(image('web:1')).tag()", "\"1\""},
        {"'web'.tag()", .refused = "no matching overload"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void the_name_of_a_library_can_be_a_variable_or_a_field(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"object.all(c, c.image.startsWith('a'))", "true", .object = "[{\"image\": \"ab\"}]"},
        {"['ab'].all(image, image.startsWith('a') && image(image).tag() == 'latest')", "true"},
        {"[image('ab')].map(image, image.repository())", "[\"library/ab\"]"},
        {"['a'].all(json, ['b'].all(yaml, json.size() == yaml.size()))", "true"},
        {"object.all(user, user.time.endsWith('Z'))", "true", .object = "[{\"time\": \"Z\"}]"},
        {"['a'].all(json, json.startWith('a'))", .refused = "undeclared reference to 'startWith'"},
        {"json.unmarshall('1')", .refused = "undeclared reference to 'json.unmarshall'"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void service_accounts(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"user.parseServiceAccount('system:serviceaccount:ci:a:b')",
         "{\"Name\": \"a:b\", \"Namespace\": \"ci\"}"},
        {"parseServiceAccount('system:serviceaccount:ci')",
         "{\"Name\": \"\", \"Namespace\": \"\"}"},
        {"parseServiceAccount('system:node:a').Namespace", "\"\""},
        {"parseServiceAccount('').name", .refused = "undefined field 'name'"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void times(void **state) {
    (void)state;
#define TRUNCATE(time, step) "time.truncate(timestamp('" time "'), duration('" step "'))"
    static const CelCase cases[] = {
        {"time.now()", .error = "the request's time is not known"},
        {TRUNCATE("2027-01-31T09:30:01.75Z", "500ms"), "\"2027-01-31T09:30:01.5Z\""},
        {TRUNCATE("2027-01-31T09:30:00Z", "168h"), "\"2027-01-25T00:00:00Z\""},
        {TRUNCATE("1969-12-31T23:59:59Z", "1h"), "\"1969-12-31T23:00:00Z\""},
        {TRUNCATE("2027-01-31T09:30:00Z", "0s"), "\"2027-01-31T09:30:00Z\""},
        {TRUNCATE("2027-01-31T09:30:00Z", "-1h"), "\"2027-01-31T09:30:00Z\""},
        {"time.toCron(" TRUNCATE("2027-02-01T00:10:00+05:30", "1h") ")", "\"30 23 31 1 0\""},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void documents(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"type(json.unmarshal('{\"a\": [1]}').a[0]) == double", "true"},
        {"json.unmarshal('[null, \"a\", {}]')", "[null, \"a\", {}]"},
        {"json.unmarshal('1') + 1", .error = "no such overload"},
        {"json.unmarshal('[\\n1,]')",
         .error = "invalid JSON: expected a value, in line 2 of the text"},
        {"json.marshal(json.unmarshal('{\"b\": 2, \"a\": \"<\"}'))",
         "\"{\\\"a\\\":\\\"\\\\u003c\\\",\\\"b\\\":2}\""},
        {"yaml.parse('a: on\\n1: &x [0x10]\\nc: *x\\n---\\nd: 1') == "
         "{'a': dyn(true), '1': dyn([16.0]), 'c': dyn([16.0])}",
         "true"},
        {"type(yaml.parse('3')) == double && yaml.parse('') == null", "true"},
        {"yaml.parse('a: 1\\nb: [')",
         .error = "invalid YAML: did not find expected node content, in line 2 of the text"},
        {"cel.bind(s, lists.range(9000).map(n, '[').join(), [1, 2].all(n, yaml.parse(s) == 1))",
         .error = "operation cancelled: it would take too long", .steps_left = 1000000},
    };
    EXPECT_KYVERNO_CEL(cases);
}

// The digests are those of md5sum, sha1sum and sha256sum.
static void hashes(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"hash.md5('')", "\"d41d8cd98f00b204e9800998ecf8427e\"", .cost = 11},
        {"hash.sha1('abc')", "\"a9993e364706816aba3e25717850c26c9cd0d89d\""},
        {"sha256('é')", "\"4a99557e4033c3539de2eb65472017cad5f9557f7a0625a09f1c3f6e2ba69c4c\""},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void lists_become_a_map(void **state) {
    (void)state;
#define PAIRED "transform.listObjToMap(object, object, 'k', 'v')"
    static const CelCase cases[] = {
        {PAIRED, "{\"a\": [2], \"b\": null}",
         .object = "[{\"k\": \"a\", \"v\": 1}, {\"k\": \"b\"}, {\"k\": \"a\", \"v\": [2]}]"},
        {PAIRED, "{}", .object = "[]"},
        {PAIRED, .error = "listObjToMap found no string 'k' in item 0 of the keys",
         .object = "[{\"k\": 1}]"},
        {PAIRED, .error = "listObjToMap needs lists of maps, but item 0 is no map",
         .object = "[1]"},
        {"listObjToMap([{}], [], 'k', 'v')",
         .error = "listObjToMap needs lists of equal length, but got 1 and 0 items"},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static void gzip(void **state) {
    (void)state;
// From `printf hello | gzip -n`.
#define HELLO "base64.decode('H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==')"
#define MEGABYTE "cel.bind(s, lists.range(1000).map(n, 'x').join(), s.replace('x', s))"
    static const CelCase cases[] = {
        {"gzip.decompress(" HELLO " + " HELLO ")", "\"hellohello\""},
        {"base64.encode(gzip.compress('hello'))", "\"H4sIAAAAAAAA/8tIzcnJBwCGphA2BQAAAA==\""},
        {"gzip.decompress(gzip.compress(''))", "\"\""},
        {"gzip.decompress(gzip.compress(" MEGABYTE ")).size()", "1000000"},
        {"gzip.decompress(base64.decode('H4sIAAAAAAAAA0v8DwCUpz0QAgAAAA=='))", "\"a\\ufffd\""},
        {"gzip.decompress(b'')", .error = "invalid gzip data: unexpected end"},
        {"gzip.decompress(base64.decode('H4sIAAAAAAAAA8tIzcnJBwA='))",
         .error = "invalid gzip data: unexpected end"},
        {"gzip.decompress(base64.decode('H4sIAAAAAAAAA8tIzcnJBwCGphA3BQAAAA=='))",
         .error = "invalid gzip data: incorrect data check"},
        {"gzip.decompress(" HELLO " + b'junk')",
         .error = "invalid gzip data: incorrect header check"},
        {"cel.bind(z, gzip.compress(" MEGABYTE
         "), gzip.decompress(z + z + z + z + z + z)) == '' || true",
         OVER_BUDGET},
    };
    EXPECT_KYVERNO_CEL(cases);
}

static Str next_nonce(void *self, Arena *arena) {
    return str_format(arena, "%d", (*(int *)self)++);
}

static void random_strings_match_their_pattern(void **state) {
    (void)state;
#define MATCHES(pattern)                                                                           \
    {                                                                                              \
        "cel.bind(p, r'" pattern                                                                   \
        "', lists.range(5).all(n, random(p).matches('^(?:' + p + ')$')))",                         \
            "true"                                                                                 \
    }
    static const CelCase cases[] = {
        MATCHES(""),
        MATCHES("^a.c\\.\\d{3}\\w+\\s?\\S*?é\\x{1F600}\\z"),
        MATCHES("(?P<a>x|yy|)(?:[]a-c-]{2,}|(?i)z){0,3}b{0}"),
        MATCHES("[^[:alpha:]\\d][[:digit:]x][a[:upper:]]\\Q[*\\E{2}a{,"),
        MATCHES("a(?i){2}b{2}\\Q\\E{1,3}(?s-i:c)"),
        MATCHES("(?i)[^a-y0-9 -@]{200}"),
        MATCHES("[а-я]\\pL\\P{L}[\\n]"),
        {"random().matches('^[0-9a-z]{8}$') && random.random() != random.random()", "true"},
        {"cel.bind(s, random('(a|b|[cd]){200}'), ['a', 'b', 'c', 'd'].all(c, s.contains(c)))",
         "true"},
        {"random('(')", .error = "error parsing regexp: missing closing ): `(`"},
        {"random(r'[^\\x00-\\x{FFFF}]')",
         .error = "random() found no character up to U+FFFF for a class in its pattern"},
        {"random('((((((a+)+)+)+)+)+)+') == '' || true", OVER_BUDGET},
        {"random('(((((((|)*)*)*)*)*)*)*')", OVER_BUDGET},
    };
    int count = 0;
    expect_cel_cases_in(test_kyverno_libraries, cases, COUNT_OF(cases),
                        &(CelHost){.self = &count, .nonce = next_nonce});
    static const CelCase no_host[] = {
        {"random()", .error = "random values are not available here"}};
    EXPECT_KYVERNO_CEL(no_host);
}

static uint32_t first_number(const char *nonce) {
    CelRandom random = cel_random_make(str_from(nonce));
    return cel_random_below(&random, UINT32_MAX);
}

static void random_numbers_depend_on_the_nonce_and_the_key(void **state) {
    (void)state;
    uint32_t first = first_number("a");
    assert_int_equal(first_number("a"), first);
    assert_int_not_equal(first_number("b"), first);
    cel_random_set_key(&(CelRandomKey){{1}});
    assert_int_not_equal(first_number("a"), first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(images),
        cmocka_unit_test(the_name_of_a_library_can_be_a_variable_or_a_field),
        cmocka_unit_test(service_accounts),
        cmocka_unit_test(times),
        cmocka_unit_test(documents),
        cmocka_unit_test(hashes),
        cmocka_unit_test(lists_become_a_map),
        cmocka_unit_test(gzip),
        cmocka_unit_test(random_strings_match_their_pattern),
        cmocka_unit_test(random_numbers_depend_on_the_nonce_and_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
