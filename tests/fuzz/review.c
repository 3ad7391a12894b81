// The body of a request, answered with every pack and support/cluster.yaml loaded.
#include "base/embedded.h"
#include "data/documents.h"
#include "data/json.h"
#include "policy/pack/pack.h"
#include "support/answer.h"
#include "support/fuzz.h"
#include "support/mutate.h"

static bool add_packs(Arena *arena, NodeVec *documents, Diag *diag) {
    // No registry answers here, so the patterns leave most images alone.
    Str required[] = {STR("sidecar.container={name: proxy, image: proxy}"),
                      STR("pin-digests.images=pinned.example/*"),
                      STR("verify-images.images=signed.example/*"),
                      STR("verify-images.identity=a@example.com"),
                      STR("verify-images.issuer=https://example.com")};
    StrVec names = {0}, settings = {required, COUNT_OF(required)};
    if (!pack_names(arena, &names))
        return false;
    for (size_t i = 0; i < names.len; i++) {
        Pack pack;
        if (!pack_open(arena, names.items[i], &pack, diag) ||
            !pack_fill(arena, &pack, &settings, 0, diag))
            return false;
        for (size_t d = 0; d < pack.documents.len; d++)
            if (!VEC_PUSH(arena, documents, pack.documents.items[d]))
                return false;
    }
    return true;
}

static const Engine *loaded_engine(void) {
    static Arena arena = {.limit = 64 * MIB};
    static Engine engine;
    if (engine.set)
        return &engine;
    Str path = STR("tests/fuzz/support/cluster.yaml");
    NodeVec documents = {0};
    Diag diag = {0};
    if (!documents_read(&arena, path, embedded_text(path), DOCUMENTS_AS_WRITTEN, &documents,
                        &diag) ||
        !add_packs(&arena, &documents, &diag) ||
        !engine_load(&arena, &documents, 0, &engine, &diag))
        fuzz_fail("line %zu: %s", span_position(diag.span).line, diag.message);
    return &engine;
}

// A second opinion on the policy `sealed`, which fails closed. A resource with no version counts
// as not given, and is taken from the kind.
static bool must_be_denied(Arena *arena, Str body) {
    Value review;
    Diag diag = {0};
    return json_parse_text(arena, body, &review, &diag) &&
           str_is(value_text(review, "request.resource.resource"), "secrets") &&
           value_text(review, "request.resource.version").len > 0 &&
           !value_is_set(value_path(review, "request.subResource")) &&
           !value_is_true(value_path(review, "request.object.immutable"));
}

Str fuzz_one(Arena *arena, Str input) {
    const Engine *engine = loaded_engine();
    Buf outcome = buf_in(arena);
    AdmitOptions options = {ADMIT_MUTATE, .warn_only = input.len % 8 == 0,
                            .warn_mutations = input.len % 8 == 1};
    require_sound_answer(arena, engine, input, &options, &outcome);
    bool allowed =
        require_sound_answer(arena, engine, input, &(AdmitOptions){ADMIT_VALIDATE}, &outcome);
    REQUIRE(arena, !allowed || !must_be_denied(arena, input), "allowed against the policy");
    return buf_str(&outcome);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}
