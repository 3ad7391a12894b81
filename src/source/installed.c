#include "source/installed.h"

#include "data/build.h"
#include "data/value_digest.h"
#include "k8s/object.h"
#include "source/config_map.h"
#include "source/well_known.h"

#define DIGEST_DIGITS 32

// Called when NAME-config is missing. The default configuration would silently drop the mode,
// selectors and exclusions of an installation, so it is used only if no installer wrote the
// policies.
static bool check_no_installer(Value config_maps, Str name, Diag *diag) {
    for (size_t i = 0; i < value_item_count(config_maps); i++) {
        Value labels = object_labels(config_maps.items[i]);
        Str owner = value_str(value_field(labels, USHER_INSTANCE_LABEL));
        if (!value_exists(value_field(labels, USHER_NAMESPACE_LABEL)))
            continue;
        if (owner.len == 0 || str_eq(owner, name))
            diag_set_fix(diag, "install again, or choose policies with --policy or --pack");
        else
            diag_set_fix(diag, "add --name %.*s", STR_ARG(owner));
        return diag_fail(diag, NO_SPAN, "there is none, and it says where the policies apply");
    }
    return true;
}

// ---- The installation ----

static bool read_config_maps(Arena *arena, KubeSession *session, KubeGroup *group,
                             const InstalledOptions *options, InstalledSources *out, Diag *diag) {
    KubeTarget all = kube_target("v1", "configmaps", options->namespace_name, STR("")), one = all;
    one.name = str_concat(arena, options->name, STR(USHER_CONFIG_SUFFIX));
    KubeListOptions list = {
        .target = all, .label_selector = STR(USHER_POLICY_LABEL), .verbs = "get, list"};
    KubeFetched policies, config;
    kube_fetch_list(group, arena, &list, &policies, NULL, NULL);
    kube_fetch(group, arena, one, &config, NULL, NULL);
    kube_session_wait_group(session, group);
    out->config_maps = policies.value;
    out->config_map = config.value;
    out->is_forbidden = policies.http_status == 403 || config.http_status == 403;
    if (policies.fetch.state != KUBE_FETCH_OK) {
        *diag = *policies.error;
        return diag_fail(diag, NO_SPAN, "cannot read the installed policies: %s", diag->message);
    }
    if (!kube_fetch_answered(config.fetch))
        *diag = *config.error;
    else if (value_exists(config.value) || check_no_installer(policies.value, options->name, diag))
        return true;
    return diag_fail(diag, NO_SPAN, "cannot read the ConfigMap %.*s/%.*s: %s",
                     STR_ARG(one.namespace_name), STR_ARG(one.name), diag->message);
}

static bool read_config(Arena *arena, const InstalledOptions *options, InstalledSources *out,
                        Diag *diag) {
    Value data =
        usher_config_overlay(arena, value_field(out->config_map, "data"), &options->overlay);
    return usher_config_read(arena, options->name, options->namespace_name, data,
                             &out->input.config, diag) ||
           diag_fail(diag, NO_SPAN,
                     "cannot read the ConfigMap %.*s/%.*s" USHER_CONFIG_SUFFIX ": %s",
                     STR_ARG(options->namespace_name), STR_ARG(options->name), diag->message);
}

// ---- Adopted objects ----

static bool is_native(Str group) {
    return str_is(group, native_engine.kinds[0].group);
}

static void read_adopted(Arena *arena, KubeSession *session, KubeGroup *group,
                         const InstalledOptions *options, InstalledSources *out) {
    const Adoption *adoption = &out->input.config.adoption;
    out->engines = adopted_engines(arena, adoption);
    if (adoption->has_native)
        (void)VEC_PUSH(arena, &out->engines, &native_engine);
    AdoptedListOptions list = {.engines = out->engines,
                               .own_namespace = options->namespace_name,
                               .adoption = adoption,
                               .keeps_status = options->keeps_status};
    adopted_list(group, arena, &list, &out->adopted);
    kube_session_wait_group(session, group);
    for (size_t i = 0; i < out->adopted.sources.len; i++) {
        PolicySource source = out->adopted.sources.items[i];
        CatalogInput *input =
            is_native(gvk_of(source.content).group) ? &out->native_input : &out->input;
        (void)VEC_PUSH(arena, &input->sources, source);
    }
    for (size_t i = 0; i < out->adopted.unread.len; i++) {
        const UnreadKind *unread = &out->adopted.unread.items[i];
        CatalogInput *input = is_native(unread->group) ? &out->native_input : &out->input;
        (void)VEC_PUSH(arena, &input->unread, *unread);
    }
}

// Only the flags narrow the API server's own policies, since no installation has a say in those.
static bool prepare_native(Arena *arena, const InstalledOptions *options, InstalledSources *out) {
    PolicyOptions *own = ARENA_NEW(arena, PolicyOptions, 1);
    if (!own)
        return false;
    *own = options->overlay.options;
    own->ignores_annotations = true;
    own->workloads = WORKLOADS_OFF;
    out->native_input.options = own;
    out->native_input.previous = options->previous_native;
    return usher_config_read(arena, options->name, options->namespace_name, NO_VALUE,
                             &out->native_input.config, &(Diag){0});
}

static Str digest_of(Arena *arena, const InstalledOptions *options, const InstalledSources *read) {
    ListBuilder parts = {.arena = arena};
    list_add(&parts, value_string(config_map_digest(arena, options->name, read->config_maps)));
    list_add(&parts, value_string(read->adopted.digest));
    list_add(&parts, read->input.config.data);
    for (size_t i = 0; i < value_item_count(read->config_maps); i++)
        list_add(&parts, value_path(read->config_maps.items[i], "metadata.uid"));
    return value_digest(arena, list_finish(&parts), DIGEST_DIGITS);
}

bool installed_read(Arena *arena, KubeSession *session, const InstalledOptions *options,
                    InstalledSources *out, Diag *diag) {
    *out = (InstalledSources){.input.previous = options->previous};
    if (options->files) {
        out->input.documents = options->files->documents;
        out->input.reported = options->files->warnings;
        out->input.options = policy_set_options(options->files->set);
    }
    KubeGroup *group = kube_group_open(kube_session_client(session),
                                       &(KubeGroupOptions){.advice = options->advice});
    if (!group)
        return diag_no_memory(diag);
    bool is_read =
        (options->files || read_config_maps(arena, session, group, options, out, diag)) &&
        read_config(arena, options, out, diag);
    if (is_read && (!options->needs_installation || installed_exists(out))) {
        out->input.sources = config_map_sources(arena, options->name, out->config_maps);
        read_adopted(arena, session, group, options, out);
        out->digest = digest_of(arena, options, out);
    }
    kube_group_close(group);
    return is_read &&
           ((prepare_native(arena, options, out) && !arena->exhausted) || diag_no_memory(diag));
}

bool installed_load(Arena *arena, const InstalledSources *sources, InstalledPolicies *out,
                    Diag *diag) {
    *out = (InstalledPolicies){0};
    if (!catalog_load(arena, &sources->input, &out->catalog, diag))
        return false;
    if (!out->catalog.config.adoption.has_native)
        return true;
    Catalog *native = ARENA_NEW(arena, Catalog, 1);
    out->native = native;
    return native ? catalog_load(arena, &sources->native_input, native, diag)
                  : diag_no_memory(diag);
}

KubeFetched installed_fetch_pack(Arena *arena, KubeSession *session, Str name, Str namespace_name,
                                 Str pack) {
    Str config_map =
        str_format(arena, "%.*s" USHER_PACK_INFIX "%.*s", STR_ARG(name), STR_ARG(pack));
    KubeTarget target = kube_target("v1", "configmaps", namespace_name, config_map);
    return kube_session_fetch(session, arena, target);
}
