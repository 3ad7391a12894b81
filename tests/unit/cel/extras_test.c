#include "support/cel.h"

#define TIMES_TEN(list) "[" list "].map(x, [x, x, x, x, x, x, x, x, x, x])"
#define TIMES_1000(list) TIMES_TEN(TIMES_TEN(TIMES_TEN(list)))
#define FIFTY "01234567890123456789012345678901234567890123456789"

static void time_and_durations(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.now()", .error = "the request's time is not known"},
        {"usher.isoDuration('PT90M').value() == duration('1h30m')", "true"},
        {"usher.isoDuration('90m').hasValue()", "false"},
        {"usher.isoDuration('" FIFTY "')", "null", .cost = 6},
        {"usher.time()", .refused = "undeclared reference to 'usher.time'"},
    };
    EXPECT_CEL(cases);
    static const CelCase with_clock[] = {
        {"usher.now()", "\"1970-01-02T00:00:00Z\"", .release = 22, .cost = 1},
    };
    expect_cel_cases(with_clock, COUNT_OF(with_clock),
                     &(CelHost){.now = cel_timestamp(86400, 0, 0)});
}

// The digests are those of sha256sum.
static void hashes(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.sha256('')", "\"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855\"",
         .cost = 11},
        {"usher.sha256('é')",
         "\"4a99557e4033c3539de2eb65472017cad5f9557f7a0625a09f1c3f6e2ba69c4c\""},
        {"usher.sha256(b'\\x00\\xff')",
         "\"06eb7d6a69ee19e5fbdf749018d3d2abfa04bcbd1365db312eb86dc7169389b8\""},
        {"usher.sha256('" FIFTY FIFTY "')",
         "\"9cfe7faff7054298ca87557e15a10262de8d3eee77827417fbdfea1c41b9ec23\"", .cost = 21},
        {"usher.sha256(dyn(1))", .error = "no such overload: usher.sha256(int)"},
    };
    EXPECT_CEL(cases);
}

static void parses_json(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.parseJSON(' {\"a\": [1, null]} ').value()", "{\"a\":[1,null]}"},
        {"usher.parseJSON('null').hasValue()", "true"},
        {"usher.parseJSON('[1, 1.0]').value().map(n, type(n) == int)", "[true,false]"},
        {"['', '{', '1 2', 'a: b', '[1,]'].exists(s, usher.parseJSON(s).hasValue())", "false"},
        {"usher.parseJSON('" FIFTY "')", "null", .cost = 12},
    };
    EXPECT_CEL(cases);
}

static void writes_json_as_go_does(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.toJSON(object) == r'{\"B\":[],\"a\":{\"y\":null,\"z\":true},\"é\":0}'", "true",
         .object = "{\"é\": 0, \"a\": {\"z\": true, \"y\": null}, \"B\": []}"},
        {"usher.toJSON('<é>&\\u2028\\u2029\\n') == r'\"\\u003cé\\u003e\\u0026\\u2028\\u2029\\n\"'",
         "true"},
        {"usher.toJSON(object)", "\"[1,100,0.1,1e+21,1e-7,9007199254740993]\"",
         .object = "[1.0, 1e2, 0.10, 1e21, 0.0000001, 9007199254740993]"},
        {"usher.toJSON(18446744073709551615u)", "\"18446744073709551615\""},
        {"usher.toJSON([dyn(b'a'), dyn(timestamp(0)), dyn(optional.of(1))]) == "
         "'[\"YQ==\",\"1970-01-01T00:00:00Z\",1]'",
         "true"},
        {"usher.toJSON(0.0 / 0.0)", .error = "JSON cannot hold a number that is not finite"},
        {"usher.toJSON({1: 2})", .error = "unsupported type conversion from 'int' to string"},
        {"usher.toJSON(optional.none())", .error = "optional.none() dereference"},
        {"usher.toJSON(['" FIFTY "']).size()", "54", .cost = 9},
        // Little memory holds these billions of items, as each level repeats one list.
        {"usher.toJSON(" TIMES_1000(TIMES_1000(TIMES_1000("1"))) ") == '' || true",
         .error = "operation cancelled: actual cost limit exceeded"},
    };
    EXPECT_CEL(cases);
}

static void images(void **state) {
    (void)state;
#define HEX FIFTY "abcdefabcdefab"
#define PARTS(reference)                                                                           \
    "[usher.image('" reference                                                                     \
    "')].map(i, [i.registry, i.repository, i.tag, i.digest])[0].join('|')"
#define INVALID(reference)                                                                         \
    { "usher.image('" reference "')", .error = "invalid image reference \"" reference "\"" }
    static const CelCase cases[] = {
        {PARTS("nginx"), "\"docker.io|library/nginx|latest|\""},
        {PARTS("index.docker.io/nginx:1"), "\"docker.io|library/nginx|1|\""},
        {PARTS("acme/a/b__c"), "\"docker.io|acme/a/b__c|latest|\""},
        {PARTS("localhost/a"), "\"localhost|a|latest|\""},
        {PARTS("Host/a"), "\"Host|a|latest|\""},
        {PARTS("GHCR.io/a:V1"), "\"ghcr.io|a|V1|\""},
        {PARTS("Docker.IO/nginx"), "\"docker.io|library/nginx|latest|\""},
        {PARTS("host:5000/a"), "\"host:5000|a|latest|\""},
        {PARTS("host:5000"), "\"docker.io|library/host|5000|\""},
        {PARTS("[::1]:5000/a@sha256:" HEX), "\"[::1]:5000|a||sha256:" HEX "\""},
        {PARTS("a:1@sha512:" HEX HEX), "\"docker.io|library/a|1|sha512:" HEX HEX "\""},
        INVALID(""),
        INVALID("Nginx"),
        INVALID("a:"),
        INVALID("a:-1"),
        INVALID("a//b"),
        INVALID("a@sha256:abc"),
        INVALID("a.b:x/c"),
        INVALID("https://a.b/c"),
        INVALID(HEX),
        {"usher.image('a').host", .refused = "undefined field 'host'"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_and_durations),
        cmocka_unit_test(hashes),
        cmocka_unit_test(images),
        cmocka_unit_test(parses_json),
        cmocka_unit_test(writes_json_as_go_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
