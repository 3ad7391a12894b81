#include "doctor/samples/variants.h"

#include "data/build.h"
#include "data/scalar/time_text.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/sample.h"

// The releases that turned these fields on.
#define SIDECAR_RELEASE 29
#define HOST_USERS_RELEASE 33

const char *variant_pod_spec_path(Gvk kind) {
    if (str_is(kind.group, "batch") && str_is(kind.kind, "CronJob"))
        return "spec.jobTemplate.spec.template.spec";
    if (str_is(kind.group, "batch") ||
        (str_is(kind.group, "apps") && !str_is(kind.kind, "ControllerRevision")))
        return "spec.template.spec";
    return kind.group.len == 0 && str_is(kind.kind, "Pod") ? "spec" : NULL;
}

Value trial_item_named(Value list, const char *key, Str name) {
    for (size_t i = 0; i < value_item_count(list); i++)
        if (str_eq(value_text(list.items[i], key), name))
            return list.items[i];
    return NO_VALUE;
}

typedef struct {
    Arena *arena;
    const DoctorEvidence *evidence;
    const DoctorWebhook *hook;
    const char *pod_spec;
} Editor;

// Each of these gives the variant of an object, or absent if there is none.
typedef Value Edit(const Editor *editor, Value object);

static Value appended(Arena *arena, Value list, Value item) {
    ListBuilder out = {.arena = arena};
    for (size_t i = 0; i < value_item_count(list); i++)
        list_add(&out, list.items[i]);
    list_add(&out, item);
    return list_finish(&out);
}

static int release_of(const DoctorEvidence *evidence) {
    int minor = 0;
    Str text = value_text(evidence->version.value, "minor");
    for (size_t i = 0; i < size_min(text.len, 4) && char_is_digit(text.ptr[i]); i++)
        minor = minor * 10 + (text.ptr[i] - '0');
    return minor;
}

static Value make_bare(const Editor *editor, Value object) {
    Arena *arena = editor->arena;
    Value bare = value_with_path(arena, object, "metadata.annotations", NO_VALUE);
    if (!gvk_eq(gvk_of(object), NAMESPACE_KIND)) // which always has a label
        bare = value_with_path(arena, bare, "metadata.labels",
                               sample_labels(arena, editor->hook->criteria.object_selector));
    return editor->hook->kind == WEBHOOK_MUTATING && !value_equal(bare, object) ? bare : NO_VALUE;
}

static Value make_unwelcome(const Editor *editor, Value object) {
    if (!editor->pod_spec)
        return NO_VALUE;
    Arena *arena = editor->arena;
    Value spec = value_path(object, editor->pod_spec);
    MapBuilder container = map_builder_from(arena, value_at(value_field(spec, "containers"), 0));
    map_set(&container, "image", value_cstr("usher-doctor.invalid/probe:latest"));
    map_set(&container, "resources", value_empty_map());
    map_set(&container, "securityContext", MAP_OF(arena, FIELD("privileged", value_bool(true))));
    spec = value_with(arena, spec, STR("containers"), LIST_OF(arena, map_finish(&container)));
    spec = value_with(arena, spec, STR("hostPID"), value_bool(true));
    return value_with_path(arena, object, editor->pod_spec, spec);
}

static Value with_manager(const Editor *editor, Value object, Member extra) {
    Arena *arena = editor->arena;
    Buf time = buf_in(arena);
    time_text_add_rfc3339(&time, editor->evidence->now, 0, 0);
    Value entry = MAP_OF(
        arena, FIELD("manager", value_cstr(VARIANT_MANAGER)),
        FIELD("operation", value_cstr("Update")),
        FIELD("apiVersion", value_field(object, "apiVersion")),
        FIELD("time", value_string(buf_str(&time))), FIELD("fieldsType", value_cstr("FieldsV1")),
        FIELD("fieldsV1", MAP_OF(arena, FIELD("f:status", value_empty_map()))), extra);
    return value_with_path(arena, object, "metadata.managedFields",
                           appended(arena, value_path(object, "metadata.managedFields"), entry));
}

static Value make_subresource(const Editor *editor, Value object) {
    return with_manager(editor, object, FIELD("subresource", value_cstr("status")));
}

// It copies a container that the hook has seen, to give a policy no other reason to object.
static Value make_sidecar(const Editor *editor, Value object) {
    int release = release_of(editor->evidence);
    if (!editor->pod_spec || release < SIDECAR_RELEASE)
        return NO_VALUE;
    Arena *arena = editor->arena;
    Value spec = value_path(object, editor->pod_spec);
    MapBuilder sidecar = map_builder_from(arena, value_at(value_field(spec, "containers"), 0));
    map_set(&sidecar, "name", value_cstr(SIDECAR_NAME));
    map_set(&sidecar, "ports", NO_VALUE);
    map_set(&sidecar, "restartPolicy", value_cstr("Always"));
    spec = value_with(arena, spec, STR("initContainers"),
                      appended(arena, value_field(spec, "initContainers"), map_finish(&sidecar)));
    if (release >= HOST_USERS_RELEASE && !value_exists(value_field(spec, "hostUsers")))
        spec = value_with(arena, spec, STR("hostUsers"), value_bool(true));
    return value_with_path(arena, object, editor->pod_spec, spec);
}

static Value make_made_up(const Editor *editor, Value object) {
    Value mark = value_cstr("true");
    bool has_spec = value_field(object, "spec").kind == VALUE_MAP;
    return value_with_path(
        editor->arena, with_manager(editor, object, FIELD(VARIANT_UNKNOWN_FIELD_NAME, mark)),
        has_spec ? "spec." VARIANT_UNKNOWN_FIELD_NAME : VARIANT_UNKNOWN_FIELD_NAME, mark);
}

static const struct {
    Edit *edit;
    const char *words;
    bool direct_only;
} variants[VARIANT_COUNT] = {
    [VARIANT_PLAIN] = {NULL, ""},
    [VARIANT_NO_METADATA] = {make_bare, ", without annotations or labels", true},
    [VARIANT_PRIVILEGED] = {make_unwelcome, ", with a privileged container", true},
    [VARIANT_DELETE] = {NULL, "", true},
    [VARIANT_SUBRESOURCE] = {make_subresource, ", with metadata.managedFields[].subresource"},
    [VARIANT_SIDECAR] = {make_sidecar, ", with an init container that has restartPolicy: Always"},
    [VARIANT_UNKNOWN_FIELD] = {make_made_up, ", with a made-up field"},
    [VARIANT_OWN_OUTPUT] = {NULL, ", with the webhook's own output"},
};

static bool prepare_delete(const Editor *editor, AdmissionRequest *request) {
    if (request->operation > OPERATION_UPDATE || request->subresource.len)
        return false;
    SampleTarget target = {editor->hook->sample.kind, OPERATION_DELETE};
    *request = sample_request(editor->arena, editor->evidence, &target, request->object);
    return true;
}

static bool prepare_again(const Editor *editor, const DoctorVariants *trials,
                          AdmissionRequest *request) {
    Arena *arena = editor->arena;
    DoctorResponse first = variant_response(arena, editor->hook, trials, VARIANT_PLAIN);
    if (editor->hook->kind != WEBHOOK_MUTATING || !value_is_set(first.object) ||
        value_equal(first.object, request->object))
        return false;
    // What the API server gave a dry run's result, a client may not send.
    static const char *const servers[] = {"metadata.uid", "metadata.creationTimestamp",
                                          "metadata.resourceVersion", "metadata.managedFields"};
    for (size_t i = 0; !trials->direct && i < COUNT_OF(servers); i++)
        first.object = value_with_path(arena, first.object, servers[i],
                                       value_path(request->object, servers[i]));
    request->object = first.object;
    return true;
}

static bool prepare_edit(const Editor *editor, const DoctorVariants *trials, DoctorVariantKind kind,
                         AdmissionRequest *request) {
    bool updates = request->operation == OPERATION_UPDATE;
    KindInfo unused;
    // The API server would drop or refuse these before any webhook saw them.
    if (!trials->direct &&
        ((kind == VARIANT_UNKNOWN_FIELD && kinds_builtin(request->kind, &unused)) ||
         (kind == VARIANT_SIDECAR && updates)))
        return false;
    // In both objects, since a healthy webhook may well deny the change itself.
    if (updates && trials->direct)
        request->old_object = variants[kind].edit(editor, request->old_object);
    request->object = variants[kind].edit(editor, request->object);
    return value_exists(request->object) && value_exists(request->old_object);
}

void variant_prepare(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *hook,
                     DoctorVariants *trials, DoctorVariantKind kind) {
    DoctorVariant *trial = &trials->of[kind];
    AdmissionRequest *request = &trial->request;
    *request = trials->of[VARIANT_PLAIN].request;
    if (request->operation > OPERATION_UPDATE)
        return;
    Editor editor = {arena, evidence, hook,
                     request->subresource.len ? NULL : variant_pod_spec_path(request->kind)};
    bool made = kind == VARIANT_DELETE       ? prepare_delete(&editor, request)
                : kind == VARIANT_OWN_OUTPUT ? prepare_again(&editor, trials, request)
                                             : prepare_edit(&editor, trials, kind, request);
    ClusterView view = evidence_view(evidence);
    DoctorMatchOutcome outcome =
        made ? doctor_match_webhook(arena, &view, hook, request).outcome : WEBHOOK_NOT_MATCHED;
    bool matches = outcome == WEBHOOK_CALLED || outcome == WEBHOOK_MATCH_UNKNOWN;
    trial->is_out_of_reach = matches && variants[kind].direct_only && !trials->direct;
    trial->applies = matches && !trial->is_out_of_reach;
}

DoctorResponse variant_response(Arena *arena, const DoctorWebhook *hook,
                                const DoctorVariants *trials, DoctorVariantKind kind) {
    const DoctorVariant *trial = &trials->of[kind];
    if (!trial->applies)
        return (DoctorResponse){RESPONSE_NONE};
    return trials->direct ? response_of_review(arena, hook, &trial->review)
                          : response_of_dry_run(arena, hook, &trial->dry_run);
}

Str variant_describe(Arena *arena, const DoctorVariants *trials, DoctorVariantKind kind) {
    const DoctorVariant *trial = &trials->of[kind];
    Str what = sample_describe(arena, &trial->request);
    if (!trials->direct)
        return str_format(arena, "a dry run (%.*s%s)", STR_ARG(what), variants[kind].words);
    return str_format(arena, "a review sent to pod %.*s (%.*s%s)",
                      STR_ARG(trial->review.endpoint->pod_name), STR_ARG(what),
                      variants[kind].words);
}
