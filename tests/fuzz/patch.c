// Two lines of JSON: a document, and a patch for it. The second is also the goal of a diff.
#include "data/patch.h"
#include "data/diff.h"
#include "data/json.h"
#include "support/fuzz.h"
#include "support/mutate.h"

// Each `copy` can double the document.
#define MAX_OPERATIONS 12

static void require_diff_leads_there(Arena *arena, Value before, Value after) {
    // Through text, as the API server gets it.
    Str text = json_text(arena, diff_patch(arena, before, after));
    Value diff = require_json(arena, "a diff", text), result = NO_VALUE;
    Diag diag = {0};
    REQUIRE(arena, patch_apply(arena, before, diff, &result, &diag) == PATCH_APPLIED,
            "a diff does not apply: %s\n%.*s", diag.message, STR_ARG(text));
    require_value(arena, "the result of a diff", result, after);
    REQUIRE(arena, (diff.len == 0) == value_equal(before, after), "a needless diff: %.*s",
            STR_ARG(text));
}

Str fuzz_one(Arena *arena, Str input) {
    Value document, patch, result = NO_VALUE;
    Diag diag = {0};
    if (!json_parse_text(arena, fuzz_take_line(arena, &input), &document, &diag) ||
        !json_parse_text(arena, input, &patch, &diag) || !value_is_collection(document) ||
        !value_is_collection(patch))
        return STR("");
    require_diff_leads_there(arena, document, patch);
    if (value_item_count(patch) > MAX_OPERATIONS)
        return STR("");

    Str old_document = json_text(arena, document), old_patch = json_text(arena, patch);
    bool applied = patch_apply(arena, document, patch, &result, &diag) == PATCH_APPLIED;
    require_text(arena, "the document afterwards", json_text(arena, document), old_document);
    require_text(arena, "the patch afterwards", json_text(arena, patch), old_patch);
    REQUIRE(arena, applied == value_exists(result), "a result must come with success alone");
    if (!applied)
        return require_described(arena, &diag);
    require_diff_leads_there(arena, document, result);
    require_diff_leads_there(arena, result, document);
    return require_json_round_trip(arena, result);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}
