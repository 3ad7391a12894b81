#include "doctor/samples/variants.h"

#include "data/build.h"
#include "data/scalar/time_text.h"
#include "doctor/evidence/webhook.h"
#include "doctor/samples/subresources.h"

// The Kubernetes minor versions that enabled sidecar containers and hostUsers by default.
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

typedef struct {
    Arena *arena;
    const DoctorEvidence *evidence;
    const DoctorWebhook *webhook;
    const char *pod_spec;
} VariantEditor;

// Returns the variant of an object, or absent if the variant does not apply to it.
typedef Value VariantEdit(const VariantEditor *editor, Value object);

static Value strip_metadata(const VariantEditor *editor, Value object) {
    Arena *arena = editor->arena;
    Value bare = value_with_path(arena, object, "metadata.annotations", NO_VALUE);
    if (!gvk_eq(gvk_of(object), NAMESPACE_KIND)) // a Namespace always has a label
        bare = value_with_path(arena, bare, "metadata.labels",
                               sample_labels(arena, editor->webhook->criteria.object_selector));
    return editor->webhook->kind == WEBHOOK_MUTATING && !value_equal(bare, object) ? bare
                                                                                   : NO_VALUE;
}

static Value make_privileged(const VariantEditor *editor, Value object) {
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

static Value with_manager(const VariantEditor *editor, Value object, Member extra) {
    Arena *arena = editor->arena;
    Buf time = buf_in(arena);
    time_text_add_rfc3339(&time, editor->evidence->now, 0, 0);
    Value entry = MAP_OF(
        arena, FIELD("manager", value_cstr(VARIANT_MANAGER)),
        FIELD("operation", value_cstr("Update")),
        FIELD("apiVersion", value_field(object, "apiVersion")),
        FIELD("time", value_string(buf_str(&time))), FIELD("fieldsType", value_cstr("FieldsV1")),
        FIELD("fieldsV1", MAP_OF(arena, FIELD("f:status", value_empty_map()))), extra);
    return value_with_path(
        arena, object, "metadata.managedFields",
        list_appended(arena, value_path(object, "metadata.managedFields"), entry));
}

static Value add_subresource_entry(const VariantEditor *editor, Value object) {
    return with_manager(editor, object, FIELD("subresource", value_cstr("status")));
}

// The sidecar copies a container that the webhook has already seen, so that a policy has no new
// reason to deny the pod.
static Value add_sidecar(const VariantEditor *editor, Value object) {
    uint64_t release = evidence_minor_version(editor->evidence);
    if (!editor->pod_spec || release < SIDECAR_RELEASE)
        return NO_VALUE;
    Arena *arena = editor->arena;
    Value spec = value_path(object, editor->pod_spec);
    MapBuilder sidecar = map_builder_from(arena, value_at(value_field(spec, "containers"), 0));
    map_set(&sidecar, "name", value_cstr(SIDECAR_NAME));
    map_set(&sidecar, "ports", NO_VALUE);
    map_set(&sidecar, "restartPolicy", value_cstr("Always"));
    spec =
        value_with(arena, spec, STR("initContainers"),
                   list_appended(arena, value_field(spec, "initContainers"), map_finish(&sidecar)));
    if (release >= HOST_USERS_RELEASE && !value_exists(value_field(spec, "hostUsers")))
        spec = value_with(arena, spec, STR("hostUsers"), value_bool(true));
    return value_with_path(arena, object, editor->pod_spec, spec);
}

// Whether the sample's CRD is known to drop unknown fields, at the top level or in `spec`.
static bool schema_prunes(const DoctorSample *sample, bool in_spec) {
    Value version = value_item_where(value_path(sample->crd, "spec.versions"), "name",
                                     sample->kind.gvk.version);
    Value schema = value_path(version, "schema.openAPIV3Schema");
    if (in_spec)
        schema = value_path(schema, "properties.spec");
    return value_is_set(schema) && !value_is_set(value_field(schema, "additionalProperties")) &&
           !value_is_true(value_field(schema, "x-kubernetes-preserve-unknown-fields")) &&
           !value_is_true(value_path(sample->crd, "spec.preserveUnknownFields"));
}

static Value add_unknown_field(const VariantEditor *editor, Value object) {
    Value mark = value_cstr("true");
    bool has_spec = value_field(object, "spec").kind == VALUE_MAP;
    object = with_manager(editor, object, FIELD(VARIANT_UNKNOWN_FIELD_NAME, mark));
    // No real request has a field that the CRD prunes, and Kubernetes adds only to its metadata.
    if (schema_prunes(&editor->webhook->sample, has_spec))
        return object;
    return value_with_path(
        editor->arena, object,
        has_spec ? "spec." VARIANT_UNKNOWN_FIELD_NAME : VARIANT_UNKNOWN_FIELD_NAME, mark);
}

static const struct {
    VariantEdit *edit;
    const char *words;
    bool direct_only;
} variant_table[VARIANT_COUNT] = {
    [VARIANT_PLAIN] = {NULL, ""},
    [VARIANT_NO_METADATA] = {strip_metadata, ", without annotations or labels", true},
    [VARIANT_PRIVILEGED] = {make_privileged, ", with a privileged container", true},
    [VARIANT_DELETE] = {NULL, "", true},
    [VARIANT_SUBRESOURCE] = {add_subresource_entry, ", with metadata.managedFields[].subresource"},
    [VARIANT_SIDECAR] = {add_sidecar, ", with an init container that has restartPolicy: Always"},
    [VARIANT_UNKNOWN_FIELD] = {add_unknown_field, ", with a made-up field"},
    [VARIANT_OWN_OUTPUT] = {NULL, ", with the webhook's own output"},
};

static bool prepare_delete(const VariantEditor *editor, AdmissionRequest *request) {
    if (request->operation > OPERATION_UPDATE || request->subresource.len)
        return false;
    SampleTarget target = {editor->webhook->sample.kind, OPERATION_DELETE};
    *request = sample_request(editor->arena, editor->evidence, &target, request->object);
    return true;
}

static bool prepare_own_output(const VariantEditor *editor, const DoctorVariants *variants,
                               AdmissionRequest *request) {
    Arena *arena = editor->arena;
    DoctorResponse first = variant_response(arena, editor->webhook, variants, VARIANT_PLAIN);
    if (editor->webhook->kind != WEBHOOK_MUTATING || !value_is_set(first.object) ||
        value_equal(first.object, request->object))
        return false;
    // A dry run's result has server-set metadata, which a client may not send.
    static const char *const server_set[] = {"metadata.uid", "metadata.creationTimestamp",
                                             "metadata.resourceVersion", "metadata.managedFields"};
    for (size_t i = 0; !variants->direct && i < COUNT_OF(server_set); i++)
        first.object = value_with_path(arena, first.object, server_set[i],
                                       value_path(request->object, server_set[i]));
    request->object = first.object;
    return true;
}

static bool prepare_edit(const VariantEditor *editor, const DoctorVariants *variants,
                         DoctorVariantKind kind, AdmissionRequest *request) {
    bool updates = request->operation == OPERATION_UPDATE;
    // In a dry run, the API server would prune or refuse these changes before any webhook saw them.
    if (!variants->direct && ((kind == VARIANT_UNKNOWN_FIELD && kind_is_builtin(request->kind)) ||
                              (kind == VARIANT_SIDECAR && updates)))
        return false;
    // The old object gets the same edit, since a healthy webhook may well deny the change itself.
    if (updates && variants->direct)
        request->old_object = variant_table[kind].edit(editor, request->old_object);
    request->object = variant_table[kind].edit(editor, request->object);
    return value_exists(request->object) && value_exists(request->old_object);
}

void variant_prepare(Arena *arena, const DoctorEvidence *evidence, const DoctorWebhook *webhook,
                     DoctorVariants *variants, DoctorVariantKind kind) {
    DoctorVariant *variant = &variants->of[kind];
    AdmissionRequest *request = &variant->request;
    *request = variants->of[VARIANT_PLAIN].request;
    if (request->operation > OPERATION_UPDATE || subresource_has_own_kind(request->subresource))
        return;
    VariantEditor editor = {
        .arena = arena,
        .evidence = evidence,
        .webhook = webhook,
        .pod_spec = request->subresource.len ? NULL : variant_pod_spec_path(request->kind)};
    bool made = kind == VARIANT_DELETE       ? prepare_delete(&editor, request)
                : kind == VARIANT_OWN_OUTPUT ? prepare_own_output(&editor, variants, request)
                                             : prepare_edit(&editor, variants, kind, request);
    DoctorMatchOutcome outcome =
        made ? evidence_match(arena, evidence, webhook, request).outcome : WEBHOOK_NOT_MATCHED;
    bool matches = outcome == WEBHOOK_CALLED || outcome == WEBHOOK_MATCH_UNKNOWN;
    variant->needs_direct_review = matches && variant_table[kind].direct_only && !variants->direct;
    variant->applies = matches && !variant->needs_direct_review;
}

DoctorResponse variant_response(Arena *arena, const DoctorWebhook *webhook,
                                const DoctorVariants *variants, DoctorVariantKind kind) {
    const DoctorVariant *variant = &variants->of[kind];
    if (!variant->applies)
        return (DoctorResponse){RESPONSE_NONE};
    return variants->direct ? response_of_review(arena, webhook, &variant->review)
                            : response_of_dry_run(arena, webhook, &variant->dry_run);
}

Str variant_describe(Arena *arena, const DoctorVariants *variants, DoctorVariantKind kind) {
    const DoctorVariant *variant = &variants->of[kind];
    Str what = sample_describe(arena, &variant->request);
    if (!variants->direct)
        return str_format(arena, "a dry run (%.*s%s)", STR_ARG(what), variant_table[kind].words);
    return str_format(arena, "a review sent to pod %.*s (%.*s%s)",
                      STR_ARG(variant->review.endpoint->pod_name), STR_ARG(what),
                      variant_table[kind].words);
}
