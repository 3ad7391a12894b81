#include "rollout/update.h"

#include "base/printable.h"
#include "controller/permissions/check.h"
#include "kube/permissions.h"
#include "rollout/permissions.h"

#define FIELD_MANAGER "usher-policy"

static Value config_map_of(const ConfigMapWrite *write) {
    return value_exists(write->current) ? write->current : write->wanted;
}

// ---- Requests ----

// A merge patch removes a key by setting it to null.
static Value patch_of(Arena *arena, const ConfigMapWrite *write) {
    Value old = value_field(write->current, "data"), data = value_field(write->wanted, "data");
    for (size_t i = 0; i < value_member_count(old); i++)
        if (!value_exists(value_find(data, old.members[i].key)))
            data = value_with(arena, data, value_str(old.members[i].key), value_null());
    // The next install then knows to remove the settings, which server-side apply would leave.
    bool adds_settings =
        value_is_set(value_field(data, USHER_SETTINGS_KEY)) &&
        value_exists(value_field(object_labels(write->current), USHER_NAMESPACE_LABEL));
    Value annotations = MAP_OF(arena, FIELD(USHER_APPLIED_ANNOTATION, value_cstr("true")));
    Value metadata = MAP_OF(
        arena, FIELD("resourceVersion", value_path(write->current, "metadata.resourceVersion")),
        FIELD("annotations", adds_settings ? annotations : NO_VALUE));
    return MAP_OF(arena, FIELD("metadata", metadata), FIELD("data", data));
}

static KubeRequest request_of(Arena *arena, KubeTarget where, const ConfigMapWrite *write) {
    if (!value_exists(write->wanted)) {
        Value preconditions = MAP_OF(
            arena, FIELD("uid", value_path(write->current, "metadata.uid")),
            FIELD("resourceVersion", value_path(write->current, "metadata.resourceVersion")));
        return kube_delete(arena, where, MAP_OF(arena, FIELD("preconditions", preconditions)));
    }
    KubeRequest request = value_exists(write->current)
                              ? kube_merge_patch(arena, where, patch_of(arena, write))
                              : kube_create(arena, where, write->wanted);
    kube_query(arena, &request, "fieldManager", STR(FIELD_MANAGER));
    return request;
}

static const char *verb_of(const ConfigMapWrite *write) {
    return !value_exists(write->current) ? "create"
           : value_exists(write->wanted) ? "patch"
                                         : "delete";
}

static bool send_write(const InstallTarget *target, const ConfigMapWrite *write, bool is_dry_run,
                       KubeReply *reply, Diag *diag) {
    KubeTarget where =
        kube_target("v1", "configmaps", target->id.namespace_name, object_name(write->current));
    KubeRequest request = request_of(target->arena, where, write);
    if (is_dry_run)
        kube_dry_run(target->arena, &request);
    kube_session_send(target->session, target->arena, &request, reply);
    if (reply->ok)
        return true;
    Str name = object_name(config_map_of(write));
    if (reply->status == 409 || (value_exists(write->current) && kube_is_not_found(reply))) {
        diag_set_fix(diag, "run the command again, to see the difference from what is there now");
        return diag_fail(diag, NO_SPAN,
                         "somebody has changed the ConfigMap %.*s meanwhile, so it was not written",
                         STR_ARG(name));
    }
    *diag = kube_explain_failure(reply, KUBE_ADVICE_USER, verb_of(write), where);
    return diag_fail(diag, NO_SPAN, "cannot %s the ConfigMap %.*s: %s", verb_of(write),
                     STR_ARG(name), diag->message);
}

// ---- Checking ----

// The server words its warnings in the same way, so that each is shown once.
static Str problem_text(Arena *arena, const Diag *diag) {
    Buf text = buf_in(arena);
    diag_render_brief(&text, diag);
    return str_printable(arena, buf_str(&text));
}

// An edit moves the lines of a file, so the position does not count.
static Value problem_key(Arena *arena, const SourceProblem *problem) {
    return value_string(str_format(arena, "%.*s %s", STR_ARG(source_key(arena, problem->source)),
                                   problem->diag.message));
}

static void add_warning(PolicyUpdate *update, MapBuilder *shown, Str text) {
    if (!value_exists(map_find(shown, value_string(text))))
        (void)VEC_PUSH(shown->arena, &update->warnings, text);
    map_put(shown, value_string(text), value_bool(true));
}

static bool check_problems(PolicyUpdate *update, MapBuilder *shown, Diag *diag) {
    Arena *arena = shown->arena;
    const SourceProblemVec *old = &update->snapshot->catalog.problems;
    MapBuilder known = {.arena = arena};
    for (size_t i = 0; i < old->len; i++)
        map_put(&known, problem_key(arena, &old->items[i]), value_bool(true));
    for (size_t i = 0; i < update->catalog.problems.len; i++) {
        const SourceProblem *problem = &update->catalog.problems.items[i];
        Str text = problem_text(arena, &problem->diag);
        if (value_exists(map_find(&known, problem_key(arena, problem)))) {
            map_put(shown, value_string(text), value_bool(true));
        } else if (!problem->is_error) {
            add_warning(update, shown, text);
        } else {
            *diag = problem->diag;
            return false;
        }
    }
    return true;
}

static void check_permissions(PolicyUpdate *update, MapBuilder *shown) {
    PermissionChecker checker = {.target = update->target};
    StrVec missing = permission_checker_find(&checker, &update->catalog, &update->touched);
    update->lacks_permissions = missing.len > 0;
    for (size_t i = 0; i < missing.len; i++)
        add_warning(update, shown, missing.items[i]);
    if (checker.failure.message[0])
        add_warning(update, shown, problem_text(shown->arena, &checker.failure));
}

// --mode changes only the documents of the files, and a policy and its binding can each say `warn`.
static void check_enforced(PolicyUpdate *update, MapBuilder *shown) {
    Arena *arena = shown->arena;
    for (size_t i = 0; i < update->edit.enforced.len; i++) {
        const InventoryEntry *entry =
            inventory_find(&update->inventory, update->edit.enforced.items[i]);
        if (!entry || !str_is(str_from(inventory_mode(entry)), "warn") || entry->bound.len == 0)
            continue;
        BoundPolicy bound = entry->bound.items[0];
        Node other = entry->type->is_binding ? bound.policy->document : bound.binding->document;
        Str text =
            str_format(arena,
                       "the %.*s stays in warn mode until the %.*s is applied with --mode "
                       "enforce too",
                       STR_ARG(entry->title), STR_ARG(policy_document_title(arena, other.value)));
        add_warning(update, shown, str_printable(arena, text));
    }
}

bool update_check(PolicyUpdate *update, Diag *diag) {
    Arena *arena = update->target->arena;
    EditInput edit_input = update_edit_input(update);
    CatalogInput input = update->snapshot->sources.input;
    input.sources = edit_sources_after(&edit_input, &update->edit, &input.sources);
    MapBuilder shown = {.arena = arena};
    if (!catalog_load(arena, &input, &update->catalog, diag) ||
        !check_problems(update, &shown, diag))
        return false;
    update->inventory = inventory_make(arena, &update->catalog, &input.sources);
    update->changes = policy_changes_find(arena, &update->snapshot->inventory, &update->inventory);
    update->touched = impact_find_bound(arena, &update->inventory, &update->changes);
    check_permissions(update, &shown);
    check_enforced(update, &shown);
    for (size_t i = 0; i < update->edit.writes.len; i++) {
        KubeReply reply;
        if (!send_write(update->target, &update->edit.writes.items[i], true, &reply, diag))
            return false;
        for (size_t j = 0; j < reply.warnings.len; j++) {
            update->lacks_permissions |=
                str_has_prefix(reply.warnings.items[j], STR(PERMISSION_WARNING_LEAD));
            add_warning(update, &shown, reply.warnings.items[j]);
        }
    }
    return !arena->exhausted || diag_no_memory(diag);
}

// ---- Notes ----

static const char *note_of(InstallId id, const ConfigMapWrite *write) {
    switch (snapshot_manager_of(id, config_map_of(write))) {
    case MANAGED_BY_INSTALL:
        return "is from 'usher install'. The next install undoes this change, unless its flags and "
               "files have it too";
    case MANAGED_BY_HELM:
        return "belongs to a Helm release. The next upgrade undoes this change, unless its values "
               "have it too. Helm 4 stops at a conflict unless it is given --force-conflicts";
    case MANAGED_BY_USER:
        return "was not written by usher. If a file or a repository defines it, make the same "
               "change there";
    default:
        return value_exists(write->current) ? NULL : "is new. Installs and upgrades keep it";
    }
}

void update_write_notes(Buf *out, const PolicyUpdate *update) {
    for (size_t i = 0; i < update->edit.writes.len; i++) {
        const ConfigMapWrite *write = &update->edit.writes.items[i];
        const char *note = note_of(update->target->id, write);
        if (note)
            buf_printf(out, "The ConfigMap %.*s %s.\n", STR_ARG(object_name(config_map_of(write))),
                       note);
    }
    if (update->catalog.config.warn_only && update->touched.len > 0)
        buf_add_cstr(out, "The whole installation is in warn mode, so nothing is enforced.\n");
}

// ---- Writing ----

bool update_write(const PolicyUpdate *update, Diag *diag) {
    const InstallTarget *target = update->target;
    for (size_t i = 0; i < update->edit.writes.len; i++) {
        const ConfigMapWrite *write = &update->edit.writes.items[i];
        if (!send_write(target, write, false, &(KubeReply){0}, diag))
            return false;
        install_target_progress(
            target,
            !value_exists(write->current) ? "created"
            : value_exists(write->wanted) ? "changed"
                                          : "deleted",
            str_concat(target->arena, STR("ConfigMap "), object_name(config_map_of(write))));
    }
    return true;
}

// Judges by a new snapshot, since the ConfigMaps may have been written again meanwhile.
static void check_registered(const PolicyUpdate *update, const Snapshot *now, Diag *problem) {
    Arena *arena = update->target->arena;
    for (size_t i = 0; i < update->changes.len; i++) {
        const PolicyChange *change = &update->changes.items[i];
        const InventoryEntry *entry =
            change->after ? inventory_find(&now->inventory, change->after->title) : NULL;
        PolicyState state =
            entry ? registered_state(arena, &now->registered, entry) : STATE_INACTIVE;
        if (state == STATE_REFUSED) {
            Str subject, cause;
            str_cut(now->registered.refused, '\n', &subject, &cause);
            diag_set(problem, NO_SPAN, "the %.*s is stored, but its webhook was refused: %.*s",
                     STR_ARG(entry->title), STR_ARG(cause));
        } else if (state == STATE_LAST_GOOD || state == STATE_INVALID) {
            diag_set(problem, NO_SPAN, "the %.*s is stored, but its ConfigMap has an error",
                     STR_ARG(entry->title));
            diag_set_fix(problem, "'usher policy list' shows where");
        }
    }
}

bool update_wait(const PolicyUpdate *update, uint64_t deadline, Diag *problem, Diag *diag) {
    bool is_settled;
    Snapshot now;
    *problem = (Diag){0};
    if (!registered_wait(update->target, deadline, &is_settled, diag) ||
        !snapshot_read(update->target, &now, diag))
        return diag_fail(diag, NO_SPAN, "the change is stored, but %s", diag->message);
    if (is_settled) {
        check_registered(update, &now, problem);
        return true;
    }
    diag_set(problem, NO_SPAN, "the change is stored, but %s",
             now.registered.is_current   ? "the API server cannot call usher"
             : now.registered.is_claimed ? "usher has not registered it in time"
                                         : "no replica of usher has ever registered its webhooks");
    diag_set_fix(problem, "'usher doctor' says why; the change takes effect once usher works");
    return true;
}
