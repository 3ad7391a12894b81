// Runs the reconciler's own pass over each trigger, as in warn mode, with lists in place of its
// watches. It holds one page, and the metadata of the policy's generated objects.
#include "controller/generate/preview.h"

#include "controller/generate/internal.h"
#include "data/diff.h"
#include "k8s/object.h"
#include "scan/generate/merge.h"

typedef struct {
    BackgroundPreview *preview;
    Generator generator;
    GenerateRunner runner;
    ScanCluster cluster;
    bool lacks_fact; // in the current pass
    // The objects whose trigger has not had its pass. An entry's namespace is the key of that
    // trigger, its name is the object's id, and its `object` is as a watch caches it.
    KubeStore *outputs;
    size_t older_triggers;
} GeneratePreview;

void generate_preview_write(TriggerPass *pass, Value stored, const GenerateDecision *decision) {
    static const ScanEffect effects[] = {[GENERATE_CREATE] = SCAN_WOULD_CREATE,
                                         [GENERATE_UPDATE] = SCAN_WOULD_UPDATE,
                                         [GENERATE_DELETE] = SCAN_WOULD_DELETE};
    BackgroundPreview *preview = pass->runner->generator->preview;
    Arena *arena = pass->arena;
    PreviewedChange change = {.effect = effects[decision->action],
                              .object = value_exists(stored) ? stored : decision->object,
                              .trigger = pass->trigger};
    if (!background_preview_covers(preview, change.object))
        return;
    change.message = str_format(arena, "%s (trigger: %.*s %.*s%s%.*s)", decision->reason,
                                STR_ARG(pass->name.kind), STR_ARG(pass->name.namespace_name),
                                pass->name.namespace_name.len ? "/" : "", STR_ARG(pass->name.name));
    if (decision->action == GENERATE_UPDATE) {
        change.before = generate_content(arena, stored);
        change.patch = diff_patch(arena, change.before, generate_content(arena, decision->object));
    } else if (decision->action == GENERATE_CREATE) {
        // The metadata is mostly the labels that every generated object has.
        Value object = decision->object;
        change.before = MAP_OF(arena, FIELD("apiVersion", value_field(object, "apiVersion")),
                               FIELD("kind", value_field(object, "kind")),
                               FIELD("metadata", value_field(object, "metadata")));
        change.patch = diff_patch(arena, change.before, object);
    }
    background_preview_add(preview, change);
}

// ---- Starting ----

// A pass does not tell an error of the policy from a fact that could not be read.
static bool admit_and_note(void *data, Arena *arena, const PolicySet *set,
                           const AdmissionRequest *request, const AdmitOptions *options,
                           Verdict *out, Diag *diag) {
    GeneratePreview *self = data;
    const ScanCluster *cluster = &self->preview->input->cluster->for_scan;
    bool is_known = cluster->admit(cluster->self, arena, set, request, options, out, diag);
    self->lacks_fact |= !is_known;
    return is_known;
}

static void add_runner(GeneratePreview *self, GenerateRunner *runner, const Policy *policy) {
    Arena *arena = &self->preview->policy_arena;
    *runner = (GenerateRunner){.generator = &self->generator,
                               .key = policy->key,
                               .section = generate_section_of(arena, policy->key),
                               .namespace_name = policy->namespace_name,
                               .owner = generate_owner_of(arena, policy),
                               .policy = policy};
    linked_list_init(&runner->link);
    linked_list_append(&self->generator.runners, &runner->link);
}

static void add_namesakes(GeneratePreview *self) {
    const PolicySet *set = self->preview->input->set;
    const Policy *own = self->preview->policy;
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *other = policy_set_at(set, i);
        if (other == own || other->kind != POLICY_GENERATING ||
            !str_eq(object_name(other->document.value), object_name(own->document.value)))
            continue;
        GenerateRunner *runner = ARENA_NEW(&self->preview->policy_arena, GenerateRunner, 1);
        if (runner)
            add_runner(self, runner, other);
    }
}

static ServedKindVec without_left_alone(const GeneratePreview *self, ServedKindVec kinds) {
    size_t kept = 0;
    for (size_t i = 0; i < kinds.len; i++)
        if (!left_alone_reason(self->runner.input.left_alone, &kinds.items[i].kind, STR(""),
                               STR("")))
            kinds.items[kept++] = kinds.items[i];
    kinds.len = kept;
    return kinds;
}

// These include the kinds that only an earlier version of the policy generated.
static ServedKindVec output_kinds(GeneratePreview *self, const GeneratePolicyRecord *record) {
    BackgroundPreview *preview = self->preview;
    ServedKindVec kinds = generate_served_kinds(&self->runner, &preview->policy_arena,
                                                preview->input->config, ACCESS_GENERATED);
    for (size_t i = 0; i < value_item_count(record->kinds); i++) {
        Value row = record->kinds.items[i];
        Str namespace_name = value_str(value_at(row, 2));
        const KindInfo *kind = generate_find_kind(&self->generator, value_str(value_at(row, 0)),
                                                  value_str(value_at(row, 1)));
        if (kind && !policy_may_write(preview->policy, ACCESS_GENERATED, kind, namespace_name))
            (void)VEC_PUSH(&preview->policy_arena, &kinds, (ServedKind){*kind, namespace_name});
    }
    return kinds;
}

static void list_outputs(GeneratePreview *self, GeneratePolicyRecord *record) {
    BackgroundPreview *preview = self->preview;
    Arena *scratch = &preview->scratch;
    ServedKindVec kinds = output_kinds(self, record);
    ObjectWalk walk = {0};
    object_walk_start(&walk, &kinds,
                      generate_owner_selector(&preview->policy_arena, self->runner.owner));
    const ServedKind *served;
    for (Value object; background_preview_next(preview, &walk, &served, &object);) {
        Value cached = generate_cache_object(scratch, self->runner.owner.labels, object);
        Value place = MAP_OF(scratch, FIELD("namespace", value_field(cached, CACHED_TRIGGER)),
                             FIELD("name", value_string(generate_object_id(scratch, object))));
        Value entry = MAP_OF(scratch, FIELD("metadata", place), FIELD("object", cached));
        if (!record->exists)
            generate_note_earlier_object(preview->policy, object, record);
        scratch->exhausted = scratch->exhausted || !kube_store_put(self->outputs, entry);
    }
}

// False if no pass may run, since a pass must know all the policy's objects.
static bool start(GeneratePreview *self) {
    BackgroundPreview *preview = self->preview;
    GenerateRunner *runner = &self->runner;
    Arena *arena = &preview->policy_arena;
    GeneratePolicyRecord record = generate_read_policy(&self->generator, arena, runner->key);
    KubeObjectRef source = background_preview_source(preview);
    Diag diag = {0};
    // A policy that is not stored yet is younger than every object.
    runner->written = (GenerateMoment){INT64_MAX};
    if (!record.exists && source.kind.len > 0 &&
        !generate_read_source(runner, arena, source, &diag)) {
        background_preview_fail(preview, &diag);
        return false;
    }
    if (!record.exists)
        record.written = runner->written;
    list_outputs(self, &record);
    runner->unserved = generate_find_unserved(runner, arena);
    runner->written = record.written;
    runner->first_revision = record.first_revision;
    return !preview->work.is_incomplete && !preview->is_stopped && !arena->exhausted;
}

// ---- Passes ----

static TriggerPass begin_pass(GeneratePreview *self, Str key) {
    Arena *arena = &self->preview->scratch;
    TriggerPass pass = {.runner = &self->runner,
                        .arena = arena,
                        .mode = BACKGROUND_WARN,
                        .key = key,
                        .name = generate_parse_trigger_key(key),
                        .cached.arena = arena};
    Value entries = value_copy(arena, kube_store_list(self->outputs, arena, key));
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Str id = object_name(entries.items[i]);
        map_put(&pass.cached, value_string(id), value_field(entries.items[i], "object"));
        kube_store_remove(self->outputs, key, id);
    }
    return pass;
}

static void run_pass(GeneratePreview *self, TriggerPass *pass) {
    self->lacks_fact = false;
    generate_run_pass(pass);
    self->older_triggers += value_exists(pass->trigger) && !pass->operations;
    if (!pass->reason)
        return;
    bool is_of_policy = pass->desired.outcome == DESIRED_UNKNOWN || pass->desired.has_random_name ||
                        str_is(str_from(pass->reason), GENERATE_NAME_IS_TAKEN) ||
                        str_is(str_from(pass->reason), GENERATE_LOOP);
    background_preview_acts(self->preview,
                            is_of_policy && !self->lacks_fact ? SCAN_DECISION_ERROR
                                                              : SCAN_DECISION_UNKNOWN,
                            pass->trigger, &pass->problem);
}

static void pass_over_triggers(GeneratePreview *self, const ServedKindVec *kinds) {
    BackgroundPreview *preview = self->preview;
    Arena *scratch = &preview->scratch;
    ObjectWalk walk = {0};
    object_walk_start(&walk, kinds,
                      served_selector(&preview->policy_arena, &preview->policy->match));
    const ServedKind *served;
    for (Value object; background_preview_next(preview, &walk, &served, &object);) {
        TriggerPass pass =
            begin_pass(self, generate_trigger_key(scratch, generate_trigger_of(object)));
        pass.kind = &served->kind;
        pass.trigger = object;
        run_pass(self, &pass);
    }
}

// A trigger that no list gave is gone, or has lost a label, or was created a moment ago.
static void pass_over_missing(GeneratePreview *self, const ServedKindVec *kinds, Str key) {
    BackgroundPreview *preview = self->preview;
    TriggerPass pass = begin_pass(self, key);
    for (size_t i = 0; i < kinds->len; i++) {
        const KindInfo *kind = &kinds->items[i].kind;
        if (str_eq(kind->gvk.group, pass.name.group) && str_eq(kind->gvk.kind, pass.name.kind))
            pass.kind = kind;
    }
    if (!generate_may_be_trigger(&pass) ||
        (pass.kind ? pass.kind->namespaced != (pass.name.namespace_name.len > 0)
                   : !generate_has_no_such_triggers(&pass)))
        return;
    Diag diag = {0};
    if (!pass.kind ||
        kube_session_get(preview->input->cluster->session, pass.arena,
                         kube_target_of_kind(pass.kind, pass.name.namespace_name, pass.name.name),
                         &pass.trigger, &diag))
        run_pass(self, &pass);
    else
        background_preview_fail(preview, &diag);
}

static void pass_over_the_rest(GeneratePreview *self, const ServedKindVec *kinds) {
    BackgroundPreview *preview = self->preview;
    Arena *arena = &preview->policy_arena;
    Value entries = kube_store_list(self->outputs, arena, STR(""));
    StrVec keys = {0};
    for (size_t i = 0; i < value_item_count(entries); i++) {
        Str key = object_namespace(entries.items[i]);
        if (keys.len == 0 || !str_eq(keys.items[keys.len - 1], key))
            (void)VEC_PUSH(arena, &keys, str_copy(arena, key));
    }
    for (size_t i = 0; i < keys.len && !preview->is_stopped && !preview->scratch.exhausted; i++) {
        arena_reset(&preview->scratch);
        pass_over_missing(self, kinds, keys.items[i]);
        preview->is_stopped |= *preview->input->interrupted != 0;
    }
}

static bool generates_in_namespace(const BackgroundPreview *preview) {
    Str wanted = preview->input->namespace_name, own = preview->policy->namespace_name;
    return wanted.len == 0 || own.len == 0 || str_eq(wanted, own);
}

void generate_preview(BackgroundPreview *preview) {
    const BackgroundPreviewInput *input = preview->input;
    GeneratePreview self = {.preview = preview, .generator.preview = preview};
    if (!generates_in_namespace(preview) ||
        !(self.generator.previewed_state = background_preview_state(
              preview, "an object that a user has deleted may be listed as one to create")))
        return;
    linked_list_init(&self.generator.runners);
    add_runner(&self, &self.runner, preview->policy);
    add_namesakes(&self);
    self.cluster = (ScanCluster){&self, &input->cluster->view, admit_and_note};
    self.outputs = kube_store_new(NULL);
    preview->policy_arena.exhausted |= !self.outputs;
    if (self.outputs &&
        scan_policy_init(&preview->policy_arena, &self.cluster, input->set, preview->policy,
                         !input->config->ignores_engine_exclusions, NO_VALUE, &self.runner.input) &&
        start(&self)) {
        ServedKindVec triggers =
            without_left_alone(&self, background_preview_kinds(preview, ACCESS_TRIGGER));
        pass_over_triggers(&self, &triggers);
        if (!preview->work.is_incomplete && preview->policy->background->synchronizes)
            pass_over_the_rest(&self, &triggers);
    }
    if (self.older_triggers > 0 && preview->policy->skips_background)
        background_preview_note(preview, "objects that are older than the policy trigger nothing, "
                                         "unless generateExisting is on");
    if (self.outputs)
        kube_store_free(self.outputs);
}
