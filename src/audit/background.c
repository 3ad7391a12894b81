#include "audit/background.h"

#include "base/number.h"
#include "base/printable.h"
#include "controller/cleanup/preview.h"
#include "controller/generate/preview.h"
#include "controller/mutate/preview.h"
#include "host/clock.h"

BoundPolicyVec audit_background_policies(Arena *arena, const PolicySet *set) {
    BoundPolicyVec found = {0};
    for (size_t i = 0; i < policy_set_count(set); i++) {
        const Policy *policy = policy_set_at(set, i);
        if (policy->background)
            (void)VEC_PUSH(arena, &found, (BoundPolicy){policy, policy->bindings});
    }
    return found;
}

void audit_background_drop_skips(ScanSkipVec *skips) {
    size_t kept = 0;
    for (size_t i = 0; i < skips->len; i++)
        if (!skips->items[i].source || !skips->items[i].source->background)
            skips->items[kept++] = skips->items[i];
    skips->len = kept;
}

bool audit_background(Arena *arena, const BackgroundPreviewInput *input,
                      const BoundPolicyVec *policies, Value shared_names, ScanWorkVec *out) {
    BackgroundPreview preview = {input, arena, clock_unix_seconds()};
    for (size_t i = 0; i < policies->len && !preview.is_stopped; i++) {
        const Policy *policy = policies->items[i].policy;
        if (!policy->background)
            continue;
        background_preview_begin(&preview, policy, scan_policy_name(shared_names, policy));
        if (policy->background->deletion)
            deleting_preview(&preview);
        else if (policy->background->existing)
            mutate_preview(&preview);
        else
            generate_preview(&preview);
        ScanWork work = background_preview_end(&preview);
        (void)VEC_PUSH(arena, out, work);
    }
    if (input->ttl_resources.len > 0 && !preview.is_stopped) {
        background_preview_begin(&preview, NULL, str_from(policy_engine_with_ttl()->ttl_label));
        ttl_preview(&preview);
        ScanWork work = background_preview_end(&preview);
        (void)VEC_PUSH(arena, out, work);
    }
    background_preview_close(&preview);
    return !preview.is_stopped && !arena->exhausted;
}

// ---- The controller's flags ----

// An argument is either FLAG=VALUE, or FLAG followed by its value.
static void read_arguments(Arena *arena, Value arguments, ControllerFlags *out) {
    for (size_t i = 0; i < value_item_count(arguments); i++) {
        Str flag, value;
        uint64_t number;
        if (!str_cut(value_str(arguments.items[i]), '=', &flag, &value))
            value = value_str(value_at(arguments, i + 1));
        if (str_is(flag, "--ttl-resource"))
            str_vec_add_unique(arena, &out->ttl_resources, value);
        else if (str_is(flag, "--max-deletions") && number_parse_uint(value, 10, &number))
            out->max_deletions = (size_t)number;
    }
}

bool audit_read_controller_flags(Arena *arena, KubeSession *session, const UsherConfig *config,
                                 ControllerFlags *out, Diag *diag) {
    *out = (ControllerFlags){.max_deletions = BACKGROUND_DEFAULT_MAX_DELETIONS};
    KubeTarget target = kube_target("apps/v1", "deployments", config->namespace_name,
                                    str_concat(arena, config->name, STR(USHER_CONTROLLER_SUFFIX)));
    Value found;
    if (kube_session_get(session, arena, target, &found, diag)) {
        Value containers = value_path(found, "spec.template.spec.containers");
        read_arguments(
            arena, value_field(value_item_where(containers, "name", STR("usher")), "args"), out);
        return true;
    }
    target = kube_target("v1", "configmaps", config->namespace_name,
                         str_concat(arena, config->name, STR(USHER_STATUS_SUFFIX)));
    return kube_session_fetch(session, arena, target).fetch.state != KUBE_FETCH_OK ||
           diag_fail(diag, NO_SPAN,
                     "the preview lacks the installation's --ttl-resource and --max-deletions: %s",
                     diag->message);
}
