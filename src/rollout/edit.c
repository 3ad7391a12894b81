#include "rollout/edit.h"

#include "base/printable.h"
#include "data/documents.h"
#include "data/yaml.h"
#include "install/policy_objects.h"
#include "policy/mode.h"
#include "rollout/splice.h"
#include "source/adopted.h"
#include "source/config_map.h"

// Leaves room in a ConfigMap's name for the installation's name and for a number.
#define MAX_NAME_STEM 180

// One key of a ConfigMap, and what is to become of it.
typedef struct {
    Str config_map, key;
    NodeVec documents;
    Value *texts; // as splice_file takes them
    StrVec added;
    bool is_changed;
} EditedFile;

typedef struct {
    const EditInput *input;
    Arena *arena;
    Diag *diag;
    MapBuilder current; // the ConfigMaps by name
    MapBuilder wanted;  // those that change, by name; null for one that is deleted
    VEC(EditedFile) files;
    MapBuilder opened; // has the names of the ConfigMaps that are among `files`
    MapBuilder places; // from "CONFIGMAP TITLE" to the indexes of the file and of the document
} Editor;

static Editor editor_start(const EditInput *input, Diag *diag) {
    MapBuilder empty = {.arena = input->arena};
    Editor editor = {.input = input,
                     .arena = input->arena,
                     .diag = diag,
                     .current = empty,
                     .wanted = empty,
                     .opened = empty,
                     .places = empty};
    for (size_t i = 0; i < value_item_count(input->config_maps); i++)
        map_put(&editor.current, value_path(input->config_maps.items[i], "metadata.name"),
                input->config_maps.items[i]);
    return editor;
}

// ---- Files ----

static Value place_key(Arena *arena, Str config_map, Str title) {
    return value_string(str_format(arena, "%.*s %.*s", STR_ARG(config_map), STR_ARG(title)));
}

static bool open_file(Editor *editor, Str config_map, Str key, Str text) {
    Arena *arena = editor->arena;
    EditedFile file = {config_map, key};
    if (!documents_read(arena, str_format(arena, "%.*s/%.*s", STR_ARG(config_map), STR_ARG(key)),
                        text, DOCUMENTS_FLATTEN_LISTS, &file.documents, editor->diag))
        return false;
    for (size_t i = 0; i < file.documents.len; i++)
        map_put(&editor->places,
                place_key(arena, config_map,
                          policy_document_title(arena, file.documents.items[i].value)),
                LIST_OF(arena, value_int((int64_t)editor->files.len), value_int((int64_t)i)));
    file.texts = ARENA_NEW(arena, Value, file.documents.len + 1);
    return (file.texts && VEC_PUSH(arena, &editor->files, file)) || diag_no_memory(editor->diag);
}

// Gives the installed document new text, or "" to remove it. *file_index says where it is.
static bool replace(Editor *editor, const InventoryEntry *entry, Value text, size_t *file_index) {
    Value name = value_string(entry->source->key);
    Value data = value_field(map_find(&editor->current, name), "data");
    bool is_open = value_exists(map_find(&editor->opened, name));
    map_put(&editor->opened, name, name);
    for (size_t i = 0; !is_open && i < value_member_count(data); i++)
        if (!open_file(editor, entry->source->key, value_str(data.members[i].key),
                       value_str(data.members[i].value)))
            return false;
    Value place =
        map_find(&editor->places, place_key(editor->arena, entry->source->key, entry->title));
    if (!value_exists(place))
        return diag_no_memory(editor->diag);
    *file_index = (size_t)place.items[0].integer;
    EditedFile *file = &editor->files.items[*file_index];
    file->texts[place.items[1].integer] = text;
    file->is_changed |= value_is_set(text);
    return true;
}

static Value new_config_map(const Editor *editor, Str name, Value data) {
    Arena *arena = editor->arena;
    Value metadata = MAP_OF(
        arena, FIELD("name", value_string(name)),
        FIELD("namespace", value_string(editor->input->id.namespace_name)),
        FIELD("labels", MAP_OF(arena, FIELD(USHER_POLICY_LABEL, value_cstr("true")))),
        FIELD("annotations", MAP_OF(arena, FIELD(USHER_APPLIED_ANNOTATION, value_cstr("true")))));
    return MAP_OF(arena, FIELD("apiVersion", value_cstr("v1")),
                  FIELD("kind", value_cstr("ConfigMap")), FIELD("metadata", metadata),
                  FIELD("data", data));
}

// An empty text removes the key, and the ConfigMap goes with its last key.
static void set_key(Editor *editor, Str config_map, Str key, Str text) {
    Arena *arena = editor->arena;
    Value name = value_string(config_map), object = map_find(&editor->wanted, name);
    if (!value_exists(object))
        object = map_find(&editor->current, name);
    Value data = value_with(arena, value_field(object, "data"), key, value_string_or_absent(text));
    object = value_is_set(object) ? value_with(arena, object, STR("data"), data)
                                  : new_config_map(editor, config_map, data);
    map_put(&editor->wanted, name, value_member_count(data) > 0 ? object : value_null());
}

static bool finish(Editor *editor, PolicyEdit *out) {
    Arena *arena = editor->arena;
    for (size_t i = 0; i < editor->files.len; i++) {
        const EditedFile *file = &editor->files.items[i];
        if (file->is_changed)
            set_key(editor, file->config_map, file->key,
                    splice_file(arena, &file->documents, file->texts, &file->added));
    }
    Value wanted = map_finish(&editor->wanted);
    for (size_t i = 0; i < value_member_count(wanted); i++) {
        Member member = wanted.members[i];
        ConfigMapWrite write = {map_find(&editor->current, member.key),
                                value_is_set(member.value) ? member.value : NO_VALUE};
        if (!value_equal(value_field(write.current, "data"), value_field(write.wanted, "data")))
            (void)VEC_PUSH(arena, &out->writes, write);
    }
    return !arena->exhausted || diag_no_memory(editor->diag);
}

static Str pack_config_map(const EditInput *input, Str pack) {
    return str_format(input->arena, "%.*s" USHER_PACK_INFIX "%.*s", STR_ARG(input->id.name),
                      STR_ARG(pack));
}

// ---- The mode ----

// Warn mode goes on each binding of the files, and on a policy only if they have no binding for it.
// So the bindings that are installed already, and are not in the files, stay as they are.
static MapBuilder find_bound_policies(Arena *arena, const PolicySet *set) {
    MapBuilder bound = {.arena = arena};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->binding_count > 0 && policy->bindings->type->is_binding)
            map_put(&bound, value_string(policy_document_title(arena, policy->document.value)),
                    value_bool(true));
    }
    return bound;
}

static Value with_mode(Arena *arena, Value document, EditMode mode, const MapBuilder *bound) {
    const PolicyDocumentType *type = policy_document_type_of(document);
    if (mode == EDIT_MODE_AS_WRITTEN || !type || type->is_exception ||
        policy_document_warns(document) == (mode == EDIT_MODE_WARN))
        return document;
    if (mode == EDIT_MODE_WARN &&
        value_exists(map_find(bound, value_string(policy_document_title(arena, document)))))
        return document;
    Value annotations =
        value_with(arena, value_path(document, "metadata.annotations"), STR(POLICY_MODE_ANNOTATION),
                   value_cstr(mode == EDIT_MODE_WARN ? "warn" : "enforce"));
    return value_with_path(arena, document, "metadata.annotations", annotations);
}

// ---- Applying ----

typedef struct {
    Editor editor;
    EditMode mode;
    MapBuilder bound;   // from find_bound_policies
    MapBuilder skipped; // has the addresses of the documents that --skip-unsupported leaves out
    PolicyEdit *out;
} Applier;

// Replaces the document's value with the one to install, and gives that as text.
static Str prepare(const Applier *applier, Node *document) {
    Arena *arena = applier->editor.arena;
    Value value = document->value;
    if (value_exists(value_field(value, "status")) ||
        value_exists(value_path(value, "metadata.managedFields")))
        value = adopted_content(arena, value);
    value = with_mode(arena, value, applier->mode, &applier->bound);
    if (value_same(value, document->value))
        return splice_document_text(arena, *document);
    document->value = value;
    Buf text = buf_in(arena);
    yaml_write(&text, value);
    return buf_str(&text);
}

static bool apply_pack(Applier *applier, Value manifest) {
    Editor *editor = &applier->editor;
    Arena *arena = editor->arena;
    Value data = value_field(manifest, "data");
    Str name = object_name(manifest), text = value_str(value_field(data, USHER_PACK_KEY));
    NodeVec documents = {0};
    if (!documents_read(arena, name, text, DOCUMENTS_AS_WRITTEN, &documents, editor->diag))
        return false;
    StrVec texts = {0};
    for (size_t i = 0; applier->mode == EDIT_MODE_WARN && i < documents.len; i++)
        (void)VEC_PUSH(arena, &texts, prepare(applier, &documents.items[i]));
    set_key(editor, name, STR(USHER_PACK_KEY),
            texts.len > 0 ? splice_file(arena, &(NodeVec){0}, NULL, &texts) : text);
    set_key(editor, name, STR(USHER_SETTINGS_KEY), value_text(data, USHER_SETTINGS_KEY));
    return true;
}

static bool apply_packs(Applier *applier, const PolicyFiles *files) {
    const Editor *editor = &applier->editor;
    Installation installation = {.id = editor->input->id, .policies = *files};
    Value manifests;
    if (!policy_objects_pack_config_maps(editor->arena, &installation, &manifests, editor->diag))
        return false;
    for (size_t i = 0; i < value_item_count(manifests); i++)
        if (!apply_pack(applier, manifests.items[i]))
            return false;
    return true;
}

static Str free_name(const Editor *editor, Value document) {
    Str stem = str_slice(object_name(document), 0, MAX_NAME_STEM);
    while (str_take_suffix(&stem, STR("-")) || str_take_suffix(&stem, STR(".")))
        continue;
    Str first = str_format(editor->arena, "%.*s" USHER_APPLIED_INFIX "%.*s",
                           STR_ARG(editor->input->id.name), STR_ARG(stem));
    Str name = first;
    for (size_t n = 2; value_exists(map_find(&editor->current, value_string(name))) ||
                       value_exists(map_find(&editor->wanted, value_string(name)));
         n++)
        name = str_format(editor->arena, "%.*s-%zu", STR_ARG(first), n);
    return name;
}

static bool check_not_in_pack(const Editor *editor, const InventoryEntry *entry, Node document) {
    Str pack = inventory_pack_of(editor->input->inventory, entry->source);
    Value config_map = map_find(&editor->current, value_string(entry->source->key));
    if (pack.len == 0 && !value_exists(value_path(config_map, "data." USHER_SETTINGS_KEY)))
        return true;
    diag_set_fix(editor->diag,
                 "change the pack with --pack and --set; or give your version another "
                 "name, apply it, and then delete the pack");
    return diag_fail(editor->diag, node_path(document, "metadata.name").span,
                     "the installed %.*s is part of the pack in the ConfigMap %.*s",
                     STR_ARG(entry->title), STR_ARG(entry->source->key));
}

// `documents` are those of one of the user's files.
static bool apply_file(Applier *applier, const Node *documents, size_t count) {
    Editor *editor = &applier->editor;
    Arena *arena = editor->arena;
    StrVec added = {0};
    Value first_added = NO_VALUE;
    size_t home = SIZE_MAX, index;
    for (size_t i = 0; i < count; i++) {
        Node document = documents[i];
        if (value_exists(map_find(&applier->skipped, policy_document_address(document))))
            continue;
        Str text = prepare(applier, &document);
        Str title = policy_document_title(arena, document.value);
        if (applier->mode == EDIT_MODE_ENFORCE)
            (void)VEC_PUSH(arena, &applier->out->enforced, title);
        const InventoryEntry *entry = inventory_find(editor->input->inventory, title);
        if (!entry) {
            first_added = added.len > 0 ? first_added : document.value;
            (void)VEC_PUSH(arena, &added, text);
            continue;
        }
        bool is_same = value_equal(adopted_content(arena, entry->document.value),
                                   adopted_content(arena, document.value));
        if (inventory_is_adopted(entry)) {
            if (!is_same)
                (void)VEC_PUSH(arena, &applier->out->adopted, document);
        } else if (!check_not_in_pack(editor, entry, document) ||
                   !replace(editor, entry, is_same ? value_null() : value_string(text), &index)) {
            return false;
        } else if (home == SIZE_MAX) {
            home = index;
        }
    }
    if (added.len > 0 && home == SIZE_MAX)
        set_key(editor, free_name(editor, first_added), STR(USHER_PACK_KEY),
                splice_file(arena, &(NodeVec){0}, NULL, &added));
    for (size_t i = 0; home != SIZE_MAX && i < added.len; i++) {
        editor->files.items[home].is_changed = true;
        (void)VEC_PUSH(arena, &editor->files.items[home].added, added.items[i]);
    }
    return true;
}

// Exceptions come first, so that a policy never denies what is about to be excused. Bindings come
// last, so that they meet the policy that they were written for.
static int rank_of(const EditInput *input, const ConfigMapWrite *write) {
    PolicySource source = config_map_source(input->arena, input->id.name, write->wanted);
    NodeVec documents = {0};
    (void)source.read(input->arena, &input->inventory->catalog->config, &source, &documents,
                      &(DiagVec){0}, &(Diag){0});
    int rank = 2;
    for (size_t i = 0; i < documents.len && rank > 0; i++) {
        const PolicyDocumentType *type = policy_document_type_of(documents.items[i].value);
        rank = !type || type->is_binding ? rank : type->is_exception ? 0 : 1;
    }
    return rank;
}

static void order_writes(const EditInput *input, PolicyEdit *edit) {
    PolicyEdit ranked[3] = {0};
    for (size_t i = 0; i < edit->writes.len; i++) {
        PolicyEdit *same = &ranked[rank_of(input, &edit->writes.items[i])];
        (void)VEC_PUSH(input->arena, &same->writes, edit->writes.items[i]);
    }
    edit->writes.len = 0;
    for (size_t rank = 0; rank < COUNT_OF(ranked); rank++)
        for (size_t i = 0; i < ranked[rank].writes.len; i++)
            edit->writes.items[edit->writes.len++] = ranked[rank].writes.items[i];
}

bool edit_apply(const EditInput *input, const PolicyFiles *files, const LoadedPolicies *loaded,
                EditMode mode, PolicyEdit *out, Diag *diag) {
    *out = (PolicyEdit){0};
    Applier applier = {.editor = editor_start(input, diag),
                       .mode = mode,
                       .bound = find_bound_policies(input->arena, loaded->set),
                       .skipped.arena = input->arena,
                       .out = out};
    const SkippedPolicyVec *skipped = policy_set_skipped(loaded->set);
    for (size_t i = 0; i < skipped->len; i++)
        map_put(&applier.skipped, policy_document_address(skipped->items[i].document),
                value_bool(true));
    if (!apply_packs(&applier, files))
        return false;
    const Node *documents = loaded->documents.items;
    for (size_t first = loaded->pack_document_count, end; first < loaded->documents.len;
         first = end) {
        for (end = first + 1; end < loaded->documents.len &&
                              documents[end].span.source == documents[first].span.source;)
            end++;
        if (!apply_file(&applier, &documents[first], end - first))
            return false;
    }
    if (!finish(&applier.editor, out))
        return false;
    order_writes(input, out);
    return !input->arena->exhausted || diag_no_memory(diag);
}

bool edit_keep_pack_settings(const EditInput *input, PolicyFiles *files, Diag *diag) {
    Arena *arena = input->arena;
    StrVec given = {0};
    for (size_t i = 0; i < files->settings.len; i++)
        str_vec_add_unique(
            arena, &given,
            str_slice(files->settings.items[i], 0, str_find_char(files->settings.items[i], '.')));
    for (size_t i = 0; i < files->packs.len; i++) {
        Str pack = files->packs.items[i], name = pack_config_map(input, pack);
        Value installed = value_item_where(input->config_maps, "metadata.name", name);
        NodeVec read = {0};
        if (!str_vec_has(&given, pack) &&
            !documents_read(arena, name, value_text(installed, "data." USHER_SETTINGS_KEY),
                            DOCUMENTS_AS_WRITTEN, &read, diag))
            return false;
        Value settings = read.len > 0 ? read.items[0].value : NO_VALUE;
        for (size_t j = 0; j < value_member_count(settings); j++)
            (void)VEC_PUSH(arena, &files->settings,
                           str_format(arena, "%.*s.%.*s=%.*s", STR_ARG(pack),
                                      STR_ARG(value_str(settings.members[j].key)),
                                      STR_ARG(yaml_flow_text(arena, settings.members[j].value))));
    }
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Deleting ----

static bool refuse_adopted(const Editor *editor, const InventoryEntry *entry) {
    const KubeObjectRef *ref = &entry->source->source.ref;
    diag_set_fix(editor->diag,
                 "run 'kubectl delete %.*s.%.*s %.*s%s%.*s', or remove it from the repository that "
                 "applies it",
                 STR_ARG(str_lower(editor->arena, ref->kind)),
                 STR_ARG(gvk_make(ref->api_version, ref->kind).group), STR_ARG(ref->name),
                 ref->namespace_name.len ? " -n " : "", STR_ARG(ref->namespace_name));
    return diag_fail(editor->diag, NO_SPAN,
                     "the %.*s is an object in the cluster, which usher only adopts",
                     STR_ARG(entry->title));
}

// A duplicate would come into force once the document that hides it has gone.
static bool delete_everywhere(Editor *editor, const InventoryEntry *entry) {
    for (; entry; entry = entry->duplicate
                              ? &editor->input->inventory->entries.items[entry->duplicate]
                              : NULL)
        if (!inventory_is_adopted(entry) && !replace(editor, entry, value_cstr(""), &(size_t){0}))
            return false;
    return true;
}

static bool delete_document(Editor *editor, const InventoryEntry *entry) {
    Str pack = inventory_pack_of(editor->input->inventory, entry->source);
    if (inventory_is_adopted(entry))
        return refuse_adopted(editor, entry);
    if (!value_exists(entry->document.value)) {
        map_put(&editor->wanted, value_string(entry->source->key), value_null());
        return true;
    }
    if (pack.len == 0)
        return delete_everywhere(editor, entry);
    diag_set_fix(editor->diag, "'usher policy delete pack/%.*s' deletes the whole pack",
                 STR_ARG(pack));
    return diag_fail(editor->diag, NO_SPAN, "the %.*s is part of the pack %.*s",
                     STR_ARG(entry->title), STR_ARG(pack));
}

// A binding that has not loaded is not among its policy's, but a native one still names it.
static bool binds(const InventoryEntry *entry, const InventoryEntry *policy) {
    if (!entry->type || !entry->type->is_binding || entry->is_duplicate)
        return false;
    if (entry->bound.len > 0)
        return entry->bound.items[0].policy == policy->policy;
    return entry->type->dialect == policy->type->dialect &&
           entry->type->kind == policy->type->kind &&
           str_eq(value_text(entry->document.value, "spec.policyName"), policy->name);
}

// The ConfigMap of the pack that the user means, or "". A bare name is not the pack's if a document
// outside the pack has it.
static Str pack_named(const Editor *editor, Str name) {
    const Inventory *inventory = editor->input->inventory;
    bool is_explicit = str_take_prefix(&name, STR("pack/"));
    Str config_map = pack_config_map(editor->input, name);
    for (size_t i = 0; !is_explicit && i < inventory->entries.len; i++) {
        const InventoryEntry *entry = &inventory->entries.items[i];
        if (str_eq(object_name(entry->document.value), name) &&
            !str_eq(entry->source->key, config_map))
            return STR("");
    }
    return value_exists(map_find(&editor->current, value_string(config_map))) ? config_map
                                                                              : STR("");
}

// A ConfigMap often has the name of one of its policies, and may hold others too.
static bool check_config_map_is_meant(const Editor *editor, const InventoryEntry *entry, Str name) {
    if (value_exists(entry->document.value) || inventory_is_adopted(entry) ||
        str_contains(name, STR("/")))
        return true;
    diag_set_fix(editor->diag,
                 "correct it with kubectl; 'usher policy delete ConfigMap/%.*s' deletes all of it",
                 STR_ARG(name));
    return diag_fail(editor->diag, NO_SPAN,
                     "no policy can be read from the ConfigMap %.*s, so none can be taken out",
                     STR_ARG(name));
}

static bool delete_named(Editor *editor, Str name) {
    const Inventory *inventory = editor->input->inventory;
    Str pack = pack_named(editor, name);
    if (pack.len > 0) {
        map_put(&editor->wanted, value_string(pack), value_null());
        return true;
    }
    const InventoryEntry *entry;
    if (!inventory_choose(editor->arena, inventory, name, &entry, editor->diag) ||
        !check_config_map_is_meant(editor, entry, name) || !delete_document(editor, entry))
        return false;
    bool has_bindings = entry->type && !entry->type->is_binding && !entry->type->is_exception;
    for (size_t i = 0; has_bindings && i < inventory->entries.len; i++)
        if (binds(&inventory->entries.items[i], entry) &&
            !delete_document(editor, &inventory->entries.items[i]))
            return false;
    return true;
}

bool edit_delete(const EditInput *input, const StrVec *names, PolicyEdit *out, Diag *diag) {
    *out = (PolicyEdit){0};
    Editor editor = editor_start(input, diag);
    for (size_t i = 0; i < names->len; i++)
        if (!delete_named(&editor, names->items[i]))
            return false;
    return finish(&editor, out);
}

// ---- The result ----

PolicySourceVec edit_sources_after(const EditInput *input, const PolicyEdit *edit,
                                   const PolicySourceVec *before) {
    Arena *arena = input->arena;
    PolicySourceVec after = {0};
    MapBuilder replaced = {.arena = arena};
    for (size_t i = 0; i < edit->writes.len; i++) {
        const ConfigMapWrite *write = &edit->writes.items[i];
        map_put(&replaced, value_string(object_name(write->current)), value_bool(true));
        PolicySource source = config_map_source(arena, input->id.name, write->wanted);
        source.created_at =
            value_exists(write->current) ? source.created_at : STR(SOURCE_NOT_YET_CREATED);
        if (value_exists(write->wanted))
            (void)VEC_PUSH(arena, &after, source);
    }
    for (size_t i = 0; i < edit->adopted.len; i++) {
        PolicySource source = adopted_source(arena, edit->adopted.items[i].value);
        source.ref.namespace_name = policy_document_namespace(edit->adopted.items[i].value);
        map_put(&replaced, value_string(source_key(arena, source.ref)), value_bool(true));
        (void)VEC_PUSH(arena, &after, source);
    }
    for (size_t i = 0; i < before->len; i++)
        if (!value_exists(
                map_find(&replaced, value_string(source_key(arena, before->items[i].ref)))))
            (void)VEC_PUSH(arena, &after, before->items[i]);
    return after;
}
