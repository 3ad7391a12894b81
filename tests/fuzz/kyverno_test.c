// A kyverno-test.yaml, or a file that one names. Each document is tried as every kind of those.
#include "data/documents.h"
#include "policy_test/kyverno/form.h"
#include "support/fuzz.h"
#include "support/mutate.h"

static void try_form(Arena *arena, KyvernoForm form, Node document, Buf *outcome) {
    DiagVec warnings = {0};
    Diag diag = {0};
    if (!kyverno_form_read(arena, form, &document, &warnings, &diag)) {
        buf_add(outcome, require_described(arena, &diag));
        return;
    }
    for (size_t i = 0; i < warnings.len; i++)
        buf_add(outcome, require_described(arena, &warnings.items[i]));
    Node again = document;
    REQUIRE(arena, kyverno_form_read(arena, form, &again, &warnings, &diag),
            "a document with its keys respelt is refused: %s", diag.message);
    REQUIRE(arena, value_member_count(again.value) == value_member_count(document.value),
            "respelling twice loses a key");
}

Str fuzz_one(Arena *arena, Str input) {
    NodeVec documents = {0};
    Buf outcome = buf_in(arena);
    if (!documents_read(arena, STR("input"), input, DOCUMENTS_FLATTEN_LISTS, &documents,
                        &(Diag){0}))
        return STR("");
    for (size_t i = 0; i < documents.len; i++)
        for (KyvernoForm form = KYVERNO_FORM_TEST; form <= KYVERNO_FORM_CLUSTER_RESOURCE; form++)
            try_form(arena, form, documents.items[i], &outcome);
    return buf_str(&outcome);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}
