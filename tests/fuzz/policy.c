// A file of policies and of a cluster's objects. Each object is then created and updated under the
// policies, and those are converted. If the first document has `set`, the file is read as the pack
// `p` with that setting.
#include "data/build.h"
#include "data/documents.h"
#include "data/json.h"
#include "policy/convert/convert.h"
#include "policy/pack/pack.h"
#include "support/answer.h"
#include "support/fuzz.h"
#include "support/mutate.h"

static bool read_as_pack(Arena *arena, Str text, Str setting, NodeVec *out, Diag *diag) {
    Pack pack;
    if (!pack_read(arena, STR("p"), text, &pack, diag) ||
        !pack_fill(arena, &pack, &(StrVec){&setting, 1}, 0, diag))
        return false;
    *out = pack.documents;
    return true;
}

// As `usher check` prepares a manifest: decoded by its schema, with defaults.
static Value as_stored(Arena *arena, const Engine *engine, Value object, Buf *outcome) {
    FileView files = {engine->cluster};
    ClusterView view = file_view(&files);
    AdmissionRequest request;
    const Schema *schema;
    Value settled;
    Diag diag = {0};
    if (!request_for_object(arena, object, NO_VALUE, STR("team"), NO_VALUE, &view, &request,
                            &diag)) {
        buf_add(outcome, require_described(arena, &diag));
        return NO_VALUE;
    }
    if (view.schema(view.self, arena, request.kind, &schema).state != FACT_KNOWN)
        return request.object;
    if (schema_decode(arena, schema, NO_VALUE, request.object, false, &settled, &diag))
        return settled;
    buf_add(outcome, require_described(arena, &diag));
    return request.object;
}

static void admit_object(Arena *arena, const Engine *engine, Value manifest, Buf *outcome) {
    Value object = as_stored(arena, engine, manifest, outcome);
    for (int is_update = 0; is_update < 2 && value_exists(object); is_update++) {
        Value request =
            MAP_OF(arena, FIELD("uid", value_cstr("u")), FIELD("object", object),
                   FIELD("operation", value_cstr(is_update ? "UPDATE" : "CREATE")),
                   FIELD("oldObject", is_update ? manifest : NO_VALUE),
                   FIELD("userInfo", MAP_OF(arena, FIELD("username", value_cstr("dev")))));
        Str body = json_text(arena, MAP_OF(arena, FIELD("request", request)));
        AdmitOptions options = {ADMIT_BOTH, .previews_background = true};
        require_sound_answer(arena, engine, body, &options, outcome);
    }
}

static void convert_policies(Arena *arena, const NodeVec *documents, const Engine *engine,
                             Buf *outcome) {
    NodeVec policies = {0};
    for (size_t i = 0; i < documents->len; i++)
        if (policy_is_document(documents->items[i].value))
            (void)VEC_PUSH(arena, &policies, documents->items[i]);
    ConvertOptions options = {.applies_engine_exclusions = true};
    ConversionVec entries = {0};
    Diag diag = {0};
    if (arena->exhausted ||
        !convert_documents(arena, &policies, engine->set, &options, &entries, &diag))
        return;
    for (size_t i = 0; i < entries.len; i++) {
        const Conversion *entry = &entries.items[i];
        if (entry->outcome == CONVERSION_REFUSED)
            buf_add(outcome, require_described(arena, &entry->cause));
        for (size_t j = 0; j < entry->policies.len; j++)
            buf_add(outcome, entry->policies.items[j].yaml);
    }
}

Str fuzz_one(Arena *arena, Str input) {
    NodeVec documents = {0};
    Engine engine;
    Diag diag = {0};
    if (!documents_read(arena, STR("input"), input, DOCUMENTS_FLATTEN_LISTS, &documents, &diag) ||
        !fuzz_are_small(&documents))
        return STR("");
    Str setting = documents.len ? value_text(documents.items[0].value, "set") : STR("");
    if ((setting.len && !read_as_pack(arena, input, setting, &documents, &diag)) ||
        !engine_load(arena, &documents, 0, &engine, &diag))
        return require_described(arena, &diag);
    Buf outcome = buf_in(arena);
    for (size_t i = 0; i < documents.len; i++)
        if (!policy_is_document(documents.items[i].value))
            admit_object(arena, &engine, documents.items[i].value, &outcome);
    convert_policies(arena, &documents, &engine, &outcome);
    return buf_str(&outcome);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    return mutate_documents(data, size, max_size, seed);
}
