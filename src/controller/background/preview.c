#include "controller/background/preview.h"

#include "k8s/object.h"
#include "policy/redact.h"

#include <stdarg.h>
#include <stdio.h>

#define MAX_MEMORY (1024 * MIB)
#define MAX_ERRORS_PER_POLICY 8
#define MAX_NOTE_BYTES 512

void background_preview_begin(BackgroundPreview *preview, const Policy *policy, Str name) {
    preview->policy = policy;
    preview->work = (ScanWork){name};
    preview->reported_errors = 0;
    preview->policy_arena = arena_make(MAX_MEMORY);
    preview->scratch = arena_make(MAX_MEMORY);
    if (preview->input->config->warn_only || (policy && policy->bindings->warn_only))
        background_preview_note(preview, "in warn mode the controller only reports this");
}

static void check_memory(BackgroundPreview *preview, const Arena *arena) {
    Diag diag = {0};
    if (arena->exhausted && !diag_no_memory(&diag))
        background_preview_fail(preview, &diag);
}

ScanWork background_preview_end(BackgroundPreview *preview) {
    size_t limit = preview->input->max_deletions;
    check_memory(preview, &preview->scratch);
    check_memory(preview, &preview->policy_arena);
    preview->work.is_incomplete |= preview->is_stopped;
    if (preview->work.deleted > limit)
        background_preview_note(
            preview, "one run stops at --max-deletions, which is %zu, and leaves %zu to later runs",
            limit, preview->work.deleted - limit);
    arena_free(&preview->scratch);
    arena_free(&preview->policy_arena);
    return preview->work;
}

void background_preview_close(BackgroundPreview *preview) {
    state_store_free(&preview->state);
}

// ---- Reading ----

StateStore *background_preview_state(BackgroundPreview *preview, const char *assumes) {
    const UsherConfig *config = preview->input->config;
    BackgroundOptions options = {config->name, config->namespace_name};
    Diag diag = {0};
    if (!preview->state.is_loaded &&
        !state_store_read(&preview->state, preview->input->cluster->session, &options,
                          &preview->state_error) &&
        !state_store_make_empty(&preview->state, &diag)) {
        background_preview_fail(preview, &diag);
        return NULL;
    }
    if (preview->state_error.message[0])
        background_preview_note(preview, "the controller's state cannot be read, so %s (%s)",
                                assumes, preview->state_error.message);
    return &preview->state;
}

KubeObjectRef background_preview_source(BackgroundPreview *preview) {
    const Catalog *catalog = preview->input->catalog;
    const CatalogSource *found =
        catalog ? catalog_source_of(&preview->policy_arena, catalog, preview->policy->document)
                : NULL;
    return found ? found->source.ref : (KubeObjectRef){0};
}

void background_preview_narrow(const BackgroundPreview *preview, ServedKindVec *kinds) {
    Str wanted = preview->input->namespace_name;
    size_t kept = 0;
    for (size_t i = 0; wanted.len > 0 && i < kinds->len; i++) {
        ServedKind served = kinds->items[i];
        if (!served.kind.namespaced ||
            (served.namespace_name.len > 0 && !str_eq(served.namespace_name, wanted)))
            continue;
        served.namespace_name = wanted;
        kinds->items[kept++] = served;
    }
    kinds->len = wanted.len > 0 ? kept : kinds->len;
}

ServedKindVec background_preview_kinds(BackgroundPreview *preview, PolicyAccessRole role) {
    const KubeDiscovery *discovery = &preview->input->cluster->discovery;
    ServedKindVec kinds = served_kinds(&preview->policy_arena, discovery, preview->input->config,
                                       preview->policy, role);
    Diag diag = {0};
    if (!served_check(discovery, preview->policy, role, &kinds, &diag))
        background_preview_fail(preview, &diag);
    if (role == ACCESS_TARGET)
        background_preview_narrow(preview, &kinds);
    return kinds;
}

bool background_preview_next(BackgroundPreview *preview, ObjectWalk *walk, const ServedKind **kind,
                             Value *object) {
    FactCluster *cluster = preview->input->cluster;
    check_memory(preview, &preview->scratch);
    arena_reset(&preview->scratch);
    while (!(preview->is_stopped |= *preview->input->interrupted != 0)) {
        Diag diag = {0};
        WalkStep step = object_walk_peek(walk, cluster->session, kind, object, &diag);
        if (step == WALK_END)
            return false;
        if (step == WALK_OBJECT) {
            object_walk_advance(walk);
            fact_client_trim(cluster->facts, object_namespace(*object));
            return true;
        }
        background_preview_fail(preview, &diag);
        object_walk_skip_kind(walk);
    }
    object_walk_end(walk);
    return false;
}

bool background_preview_covers(const BackgroundPreview *preview, Value object) {
    Str wanted = preview->input->namespace_name;
    return wanted.len == 0 || str_eq(wanted, object_namespace(object));
}

// ---- Results ----

// A policy may cut or decode a Secret's data on the way into another kind of object, and then no
// search for its text would find it.
static void hide_secrets(BackgroundPreview *preview, const PreviewedChange *change,
                         ScanResult *result) {
    Redactor redactor = {&preview->scratch};
    if (value_item_count(change->patch) == 0)
        return;
    redactor_add(&redactor, fact_client_secrets(preview->input->cluster->facts));
    Value seen[] = {change->object, change->trigger};
    for (size_t i = 0; i < COUNT_OF(seen); i++)
        if (gvk_is_secret(gvk_of(seen[i])))
            redactor_add(&redactor, seen[i]);
    Secrecy secrecy = scan_policy_handles_secrets(preview->policy) ? SECRECY_ALL : SECRECY_NONE;
    result->patch = redact_patch(&redactor, change->patch, secrecy);
    result->before = redact_value(&redactor, change->before, secrecy);
}

void background_preview_add(BackgroundPreview *preview, PreviewedChange change) {
    const BackgroundPreviewInput *input = preview->input;
    ScanWork *work = &preview->work;
    work->created += change.effect == SCAN_WOULD_CREATE;
    work->updated += change.effect == SCAN_WOULD_UPDATE;
    work->deleted += change.effect == SCAN_WOULD_DELETE;
    ScanOutcome outcome = {
        .policy = work->policy, .effect = change.effect, .message = change.message};
    ScanResult result = {.kind = gvk_of(change.object),
                         .namespace_name = object_namespace(change.object),
                         .name = object_name(change.object),
                         .outcomes = {&outcome, 1}};
    hide_secrets(preview, &change, &result);
    if (!preview->scratch.exhausted && !preview->is_stopped)
        preview->is_stopped = !input->result(input->self, &preview->scratch, &result);
}

// The object may be a trigger outside the namespace, whose error may still concern the namespace.
bool background_preview_acts(BackgroundPreview *preview, ScanDecision decision, Value object,
                             const Diag *error) {
    if (decision == SCAN_DECISION_ACT || decision == SCAN_DECISION_LEAVE)
        return decision == SCAN_DECISION_ACT;
    bool is_unknown = decision == SCAN_DECISION_UNKNOWN;
    // Such a cause usually repeats for every object.
    if (is_unknown && !preview->work.is_incomplete)
        background_preview_fail(preview, error);
    preview->work.errors += !is_unknown;
    Buf text = buf_in(&preview->scratch);
    diag_render_brief(&text, error);
    if (background_preview_covers(preview, object))
        background_preview_add(preview,
                               (PreviewedChange){is_unknown ? SCAN_NOT_CHECKED : SCAN_IGNORED_ERROR,
                                                 object, buf_str(&text)});
    return false;
}

void background_preview_fail(BackgroundPreview *preview, const Diag *diag) {
    Diag error = *diag;
    diag_set(&error, NO_SPAN, "the preview of '%.*s' is incomplete: %s",
             STR_ARG(preview->work.policy), diag->message);
    preview->work.is_incomplete = true;
    if (preview->reported_errors++ < MAX_ERRORS_PER_POLICY)
        preview->input->error(preview->input->self, preview->work.policy, &error);
}

void background_preview_note(BackgroundPreview *preview, const char *format, ...) {
    char text[MAX_NOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)VEC_PUSH(preview->arena, &preview->work.notes, str_copy(preview->arena, str_from(text)));
}
