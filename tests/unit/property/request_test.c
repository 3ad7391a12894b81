// The way of a review from the bytes of a connection to those of its reply.
#include "data/build.h"
#include "data/json.h"
#include "net/http.h"
#include "policy/review.h"
#include "support/policy.h"
#include "support/property.h"

#include <stdlib.h>

// The reply depends on every byte of `spec`: it is copied into the patch, or quoted in the denial.
static const AdmitCase policies = {
    "policies",
    .spec = "mutations: [" JSON_PATCH("JSONPatch{op: 'add', path: '/status', "
                                      "value: usher.toJSON(object.spec)}") "]",
    .documents = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, "
                 "metadata: {name: v}, spec: {matchConstraints: {resourceRules: [{apiGroups: ['*'],"
                 " apiVersions: ['*'], operations: ['*'], resources: ['*']}]}, validations: "
                 "[{expression: 'size(object.spec) % 2 == 0', "
                 "messageExpression: 'usher.sha256(usher.toJSON(object.spec))'}]}}\n---\n"
                 "{apiVersion: admissionregistration.k8s.io/v1, kind: "
                 "ValidatingAdmissionPolicyBinding, metadata: {name: v}, "
                 "spec: {policyName: v, validationActions: [Deny]}}",
};

static Fixture fixture;

static int load_policies(void **state) {
    (void)state;
    fixture_load(&policies, &fixture);
    return 0;
}

static Str random_review(Random *random) {
    Arena *arena = random->arena;
    Value spec = random_map(random, 1), uid = value_string(random_text(random));
    Value object = MAP_OF(arena, FIELD("apiVersion", value_cstr("example.test/v1")),
                          FIELD("kind", value_cstr("Widget")), FIELD("spec", spec));
    Value request = MAP_OF(arena, FIELD("uid", uid), FIELD("object", object));
    return json_text(arena, MAP_OF(arena, FIELD("request", request)));
}

static void add_chunks(Random *random, Buf *out, Str body) {
    while (body.len > 0) {
        Str chunk = str_slice(body, 0, 1 + random_below(random, 80));
        buf_printf(out, "%zx%s\r\n", chunk.len, random_below(random, 4) ? "" : ";a=b");
        buf_add(out, chunk);
        buf_add_cstr(out, "\r\n");
        body = str_skip(body, chunk.len);
    }
    buf_add_cstr(out, random_below(random, 2) ? "0\r\n\r\n" : "0\r\nTrailer: a\r\n\r\n");
}

static void add_request(Random *random, Buf *out, Str body, bool chunked) {
    buf_add_cstr(out, "POST /mutate HTTP/1.1\r\nHost: usher\r\n");
    if (chunked) {
        buf_add_cstr(out, "Transfer-Encoding: chunked\r\n\r\n");
        add_chunks(random, out, body);
    } else {
        buf_printf(out, "Content-Length: %zu\r\n\r\n", body.len);
        buf_add(out, body);
    }
}

// False if `body` is not a review.
static bool answer(Str body, Buf *replies) {
    Arena arena = arena_make(16 * MIB);
    FileView files = {fixture.files.cluster};
    ClusterView view = file_view(&files);
    AdmissionReview review;
    Verdict verdict;
    Diag diag = {0};
    bool is_review = review_parse(&arena, body, &view, &review, &diag);
    if (is_review) {
        assert_true(admit(&arena, fixture.set, &review.request, &view, &(AdmitOptions){ADMIT_BOTH},
                          &verdict, &diag));
        assert_true(review_write_reply(&arena, &review, &verdict, replies));
    }
    arena_free(&arena);
    return is_review;
}

typedef struct {
    HttpParser parser;
    Buf body, replies;
} Peer;

static Peer peer_open(Arena *arena) {
    return (Peer){http_parser(HTTP_REQUESTS), buf_in(arena), buf_in(arena)};
}

// From memory that is gone afterwards, as a server reads into one buffer again and again.
static void receive(Peer *peer, Str bytes) {
    char *copy = malloc(size_max(bytes.len, 1));
    assert_non_null(copy);
    Str piece = {memcpy(copy, bytes.ptr, bytes.len), bytes.len}, data;
    for (HttpEvent event; (event = http_parse(&peer->parser, &piece, &data)) != HTTP_MORE;) {
        assert_int_not_equal(event, HTTP_ERROR);
        if (event == HTTP_HEAD)
            buf_clear(&peer->body);
        else if (event == HTTP_DATA)
            buf_add(&peer->body, data);
        else
            assert_true(answer(buf_str(&peer->body), &peer->replies));
    }
    free(copy);
}

static void expect_end(Peer *peer, HttpEvent event, const char *replies) {
    assert_int_equal(http_parse_close(&peer->parser), event);
    http_parser_free(&peer->parser);
    expect_text("the replies", buf_str(&peer->replies), replies);
}

static void expect_any_cut_to_do(Random *random, bool chunked) {
    Str body = random_review(random);
    Buf wire = buf_in(random->arena), want = buf_in(random->arena);
    add_request(random, &wire, body, chunked);
    assert_true(answer(body, &want));
    bool is_denied = str_contains(buf_str(&want), STR("denied request: "));
    assert_true(is_denied || str_contains(buf_str(&want), STR("\"patch\":")));
    for (size_t cut = 0; cut <= wire.len; cut++) {
        Peer peer = peer_open(random->arena);
        receive(&peer, str_slice(buf_str(&wire), 0, cut));
        receive(&peer, str_skip(buf_str(&wire), cut));
        expect_end(&peer, HTTP_MORE, buf_cstr(&want));
    }
}

static void a_sized_request_cut_at_any_byte_gets_the_same_answer(Random *random) {
    expect_any_cut_to_do(random, false);
}

static void a_chunked_request_cut_at_any_byte_gets_the_same_answer(Random *random) {
    expect_any_cut_to_do(random, true);
}

static void requests_in_a_row_get_their_own_answers_however_they_are_cut(Random *random) {
    Buf wire = buf_in(random->arena), want = buf_in(random->arena);
    for (int i = 0; i < 3; i++) {
        Str body = random_review(random);
        add_request(random, &wire, body, random_below(random, 2));
        assert_true(answer(body, &want));
    }
    Peer peer = peer_open(random->arena);
    size_t longest = (size_t)1 << random_below(random, 10);
    for (size_t at = 0, step; at < wire.len; at += step) {
        step = 1 + random_below(random, longest);
        receive(&peer, str_slice(buf_str(&wire), at, at + step));
    }
    expect_end(&peer, HTTP_MORE, buf_cstr(&want));
}

static void what_ends_early_gets_no_answer(Random *random) {
    Str body = random_review(random);
    Buf wire = buf_in(random->arena), reply = buf_in(random->arena);
    add_request(random, &wire, body, random_below(random, 2));
    for (size_t cut = 1; cut < wire.len; cut++) {
        Peer peer = peer_open(random->arena);
        receive(&peer, str_slice(buf_str(&wire), 0, cut));
        expect_end(&peer, HTTP_ERROR, "");
    }
    for (size_t cut = 0; cut < body.len; cut++)
        assert_false(answer(str_slice(body, 0, cut), &reply));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PROPERTY(a_sized_request_cut_at_any_byte_gets_the_same_answer, 15),
        PROPERTY(a_chunked_request_cut_at_any_byte_gets_the_same_answer, 15),
        PROPERTY(requests_in_a_row_get_their_own_answers_however_they_are_cut, 200),
        PROPERTY(what_ends_early_gets_no_answer, 20),
    };
    return cmocka_run_group_tests(tests, load_policies, NULL);
}
