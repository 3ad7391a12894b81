#include "doctor/checks/fixes.h"

#include "data/build.h"
#include "data/json.h"
#include "doctor/evidence/webhook.h"
#include "source/well_known.h"

#define MAX_NAMES_SHOWN 5
#define JSON_PATCH_COMMAND "kubectl patch % % --type=json -p %"
#define MATCH_CONDITIONS_SINCE 28

Value fix_patch_operation(Arena *arena, const char *op, Str path, Value value) {
    return MAP_OF(arena, FIELD("op", value_cstr(op)), FIELD("path", value_string(path)),
                  FIELD("value", value));
}

Str fix_object_key(Arena *arena, Str resource, Str namespace_name, Str name) {
    return str_format(arena, "%.*s/%.*s/%.*s", STR_ARG(namespace_name), STR_ARG(resource),
                      STR_ARG(name));
}

static Str document_key(Arena *arena, Value document) {
    return fix_object_key(arena, kubectl_resource_of(arena, document), STR(""),
                          object_name(document));
}

static Str patch_command(const DoctorReport *report, Value document, Value operations) {
    return doctor_command_text(report, JSON_PATCH_COMMAND,
                               WORDS(kubectl_resource_of(report->arena, document),
                                     object_name(document), json_text(report->arena, operations)));
}

void fix_patch_object(DoctorFinding *finding, Value document, Value operations) {
    Arena *arena = finding->report->arena;
    Str path = value_text(value_at(operations, value_item_count(operations) - 1), "path");
    bool appends = str_has_suffix(path, STR("/-"));
    finding_command(finding, JSON_PATCH_COMMAND,
                    WORDS(kubectl_resource_of(arena, document), object_name(document),
                          json_text(arena, operations)));
    finding_changes(finding, (DoctorChange){.object = document_key(arena, document),
                                            .field = path,
                                            .kind = appends ? CHANGE_APPENDS : CHANGE_SETS,
                                            .fails_if_repeated = appends});
}

void fix_kubectl(DoctorFinding *finding, const char *verb, Value object) {
    Str resource = kubectl_resource_of(finding->report->arena, object);
    finding_suggestion(finding, "kubectl % % %",
                       WORDS(str_from(verb), resource, object_name(object)));
}

// A running usher reverts changes to its own webhooks. The command is still printed, since it is
// the only way out while no replica is running.
static void warn_of_revert(DoctorFinding *finding, const DoctorWebhook *webhook) {
    static const char warning[] = "usher writes this entry, and undoes such a patch while it runs: "
                                  "change the policy, or the installation's flags.";
    if (!str_has_suffix(webhook->name, STR(USHER_WEBHOOK_SUFFIX)) ||
        !value_exists(object_annotation(webhook->parent, USHER_STATE_ANNOTATION)))
        return;
    if (doctor_first_endpoint(webhook))
        finding_only_suggest(finding);
    for (size_t i = 0; i < finding->fix.len; i++)
        if (str_eq(finding->fix.items[i].text, str_from(warning)))
            return;
    finding_fix(finding, "%s", warning);
}

static Value guarded_patch(Arena *arena, const DoctorWebhook *webhook, Str pointer, Value value) {
    Value guard =
        webhook->kind == WEBHOOK_CONVERSION
            ? NO_VALUE
            : fix_patch_operation(arena, "test", doctor_webhook_pointer(arena, webhook, "name"),
                                  value_string(webhook->name));
    return LIST_OF(arena, guard, fix_patch_operation(arena, "add", pointer, value));
}

// `item` is absent unless `value` is a new list of that one item.
static void patch_webhook(DoctorFinding *finding, const DoctorWebhook *webhook, const char *field,
                          Value value, Value item) {
    Arena *arena = finding->report->arena;
    Str pointer = doctor_webhook_pointer(arena, webhook, field);
    fix_patch_object(finding, webhook->parent, guarded_patch(arena, webhook, pointer, value));
    if (arena->exhausted)
        return;
    DoctorChange *change = &finding->fix.items[finding->fix.len - 1].change;
    change->webhook = webhook;
    change->item = item;
    change->kind = value_exists(item) ? CHANGE_STARTS_LIST : change->kind;
    // usher keeps the terms that other writers add to a selector.
    if (!str_contains(pointer, STR("Selector")))
        warn_of_revert(finding, webhook);
}

void fix_patch_webhook(DoctorFinding *finding, const DoctorWebhook *webhook, const char *field,
                       Value value) {
    patch_webhook(finding, webhook, field, value, NO_VALUE);
}

Str fix_list_command(const DoctorReport *report, const DoctorChange *change, Value items) {
    return patch_command(report, change->webhook->parent,
                         guarded_patch(report->arena, change->webhook, change->field, items));
}

// Whether every webhook of the configuration is to go.
static bool is_all_leftover(const DoctorReport *report, const DoctorWebhook *webhook,
                            FixIsLeftover *is_leftover) {
    const DoctorWebhook *first = webhook - webhook->index;
    for (size_t i = 0; i < value_item_count(value_field(webhook->parent, "webhooks")); i++)
        if (first + i != webhook && !is_leftover(report, first + i))
            return false;
    return true;
}

void fix_remove_webhook(DoctorFinding *finding, const DoctorWebhook *webhook,
                        FixIsLeftover *is_leftover) {
    Arena *arena = finding->report->arena;
    Str resource = kubectl_resource_of(arena, webhook->parent);
    DoctorChange change = {document_key(arena, webhook->parent), .kind = CHANGE_REMOVES};
    if (is_all_leftover(finding->report, webhook, is_leftover)) {
        finding_command(finding, "kubectl delete % % --ignore-not-found",
                        WORDS(resource, webhook->configuration));
    } else {
        Value entry = MAP_OF(arena, FIELD("name", value_string(webhook->name)),
                             FIELD("$patch", value_cstr("delete")));
        Value patch = MAP_OF(arena, FIELD("webhooks", LIST_OF(arena, entry)));
        finding_command(finding, "kubectl patch % % -p %",
                        WORDS(resource, webhook->configuration, json_text(arena, patch)));
        change.field = str_format(arena, "/webhooks/%zu", webhook->index);
        change.webhook = webhook;
    }
    finding_changes(finding, change);
    warn_of_revert(finding, webhook);
}

void fix_set_in_rules(DoctorFinding *finding, const DoctorAdmitter *admitter, Str pointer,
                      Value value) {
    Arena *arena = finding->report->arena;
    finding->widens = true;
    if (admitter->webhook) {
        fix_patch_webhook(finding, admitter->webhook,
                          str_chars(str_concat(arena, STR("rules"), pointer)), value);
        return;
    }
    Str path = str_concat(arena, STR("/spec/matchConstraints/resourceRules"), pointer);
    fix_patch_object(finding, admitter->policy->spec.document.value,
                     LIST_OF(arena, fix_patch_operation(arena, "add", path, value)));
}

void fix_append_to_webhook(DoctorFinding *finding, const DoctorWebhook *webhook, const char *path,
                           Value item) {
    Arena *arena = finding->report->arena;
    Buf pointer = buf_in(arena);
    for (const char *at = path; *at; at++)
        buf_add_char(&pointer, (char)(*at == '.' ? '/' : *at));
    if (value_item_count(value_path(webhook->spec, path)) == 0) {
        patch_webhook(finding, webhook, buf_cstr(&pointer), LIST_OF(arena, item), item);
    } else {
        buf_add_cstr(&pointer, "/-");
        fix_patch_webhook(finding, webhook, buf_cstr(&pointer), item);
    }
    if (strcmp(path, "matchConditions") == 0 &&
        evidence_is_older_than(finding->report->evidence, MATCH_CONDITIONS_SINCE))
        finding_withhold(finding, "This API server is too old for that, so narrow the rules.");
}

void fix_add_condition(DoctorFinding *finding, const DoctorAdmitter *admitter, const char *name,
                       const char *expression) {
    Arena *arena = finding->report->arena;
    Value condition =
        MAP_OF(arena, FIELD("name", value_cstr(name)), FIELD("expression", value_cstr(expression)));
    if (admitter->webhook) {
        fix_append_to_webhook(finding, admitter->webhook, "matchConditions", condition);
        return;
    }
    // A strategic merge adds to the list by name, whether or not the list exists.
    Value policy = admitter->policy->spec.document.value;
    Value patch =
        value_with_path(arena, NO_VALUE, "spec.matchConditions", LIST_OF(arena, condition));
    finding_command(
        finding, "kubectl patch % % -p %",
        WORDS(kubectl_resource_of(arena, policy), object_name(policy), json_text(arena, patch)));
}

Value fix_namespace_exclusion(Arena *arena, const StrVec *namespaces) {
    return selector_expression(arena, STR(NAMESPACE_NAME_LABEL), SELECTOR_NOT_IN,
                               value_string_list(arena, namespaces));
}

Str fix_describe_image(Arena *arena, const DoctorWebhook *webhook) {
    Value pod = webhook && webhook->backend ? value_at(webhook->backend->pods.value, 0) : NO_VALUE;
    Str image = value_text(value_at(value_path(pod, "spec.containers"), 0), "image");
    return image.len ? str_format(arena, " (now %.*s)", STR_ARG(image)) : STR("");
}

Str doctor_join_names(Arena *arena, const StrVec *names) {
    Buf out = buf_in(arena);
    size_t shown = size_min(names->len, MAX_NAMES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        buf_add_cstr(&out, i == 0 ? "" : i + 1 == names->len ? " and " : ", ");
        buf_add(&out, names->items[i]);
    }
    if (shown < names->len)
        buf_printf(&out, " and %zu more", names->len - shown);
    return buf_str(&out);
}

void fix_patch_service(DoctorFinding *finding, const DoctorBackend *backend, Str field,
                       Value patch) {
    Arena *arena = finding->report->arena;
    finding_command(finding, "kubectl -n % patch service % -p %",
                    WORDS(backend->namespace_name, backend->name, json_text(arena, patch)));
    finding_changes(finding, (DoctorChange){fix_object_key(arena, STR("service"),
                                                           backend->namespace_name, backend->name),
                                            field});
}

// Another port of the Service that already leads to `port` of the pods, or absent.
static Value service_port_to(const DoctorBackend *backend, int64_t port) {
    Value ports = value_path(backend->service.value, "spec.ports");
    Value pod =
        backend->endpoints.len ? backend->endpoints.items[0].pod : value_at(backend->pods.value, 0);
    for (size_t i = 0; i < value_item_count(ports); i++)
        if (!value_same(ports.items[i], backend->service_port) &&
            pod_resolve_port(pod, value_field(ports.items[i], "targetPort")) == port)
            return value_field(ports.items[i], "port");
    return NO_VALUE;
}

void fix_target_port(DoctorFinding *finding, const DoctorBackend *backend, int64_t port) {
    Arena *arena = finding->report->arena;
    Value other = service_port_to(backend, port);
    if (value_exists(other)) {
        fix_patch_webhook(finding, finding->webhook, "clientConfig/service/port", other);
        finding_fix(finding, "The Service's port %d already leads there, so it needs no change.",
                    (int)other.integer);
    } else {
        Value entry = MAP_OF(arena, FIELD("port", value_int(backend->port)),
                             FIELD("targetPort", value_int(port)));
        fix_patch_service(finding, backend, str_format(arena, "/ports/%d", (int)backend->port),
                          value_with_path(arena, NO_VALUE, "spec.ports", LIST_OF(arena, entry)));
        if (service_port_is_auxiliary(backend->service_port))
            finding_withhold(finding, "By its name, that port of the Service has other users. Give "
                                      "the webhook a port of its own instead.");
    }
    if (doctor_live_endpoint(finding->webhook) || doctor_call_succeeded(finding->webhook))
        finding_withhold(finding, "Some calls succeed on the present port, and would then fail.");
}

// kubectl can roll these out. Any other owner of a pod has no template, or ignores changes to it.
static Str workload_with_template(Arena *arena, Value pod) {
    Str workload = pod_workload(arena, pod), kind, name;
    str_cut(workload, '/', &kind, &name);
    return str_is_one_of(kind, "deployment statefulset daemonset") ? workload : STR("");
}

static void note_template_change(DoctorFinding *finding, const DoctorBackend *backend, Str workload,
                                 Str field, bool fails_if_repeated) {
    Str object = fix_object_key(finding->report->arena, workload, backend->namespace_name, STR(""));
    finding_changes(finding, (DoctorChange){object, field, .fails_if_repeated = fails_if_repeated});
}

void fix_pod_template(DoctorFinding *finding, const DoctorBackend *backend, Value pod, Str field,
                      Value template) {
    Arena *arena = finding->report->arena;
    Str workload = workload_with_template(arena, pod);
    if (!workload.len)
        return;
    Value patch = value_with_path(arena, NO_VALUE, "spec.template", template);
    finding_command(finding, "kubectl -n % patch % -p %",
                    WORDS(backend->namespace_name, workload, json_text(arena, patch)));
    note_template_change(finding, backend, workload, field, false);
}

// Whether a webhook reaches this port of the pod through another Service, or another of its ports.
static bool is_port_shared(const DoctorEvidence *evidence, const DoctorBackend *backend, Value pod,
                           int64_t port) {
    for (size_t i = 0; i < evidence->backends.len; i++) {
        const DoctorBackend *other = evidence->backends.items[i];
        if (other == backend || !str_eq(other->namespace_name, backend->namespace_name))
            continue;
        for (size_t j = 0; j < other->endpoints.len; j++)
            if (other->endpoints.items[j].port == port &&
                str_eq(other->endpoints.items[j].pod_name, object_name(pod)))
                return true;
    }
    return false;
}

void fix_guard_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                        int64_t old_port) {
    if (pod_probes_port(pod, old_port))
        finding_withhold(finding, "Move the pods' probes too, which test port %d.", (int)old_port);
    if (is_port_shared(finding->report->evidence, backend, pod, old_port))
        finding_withhold(finding, "Another webhook uses port %d of these pods, and must move too.",
                         (int)old_port);
}

// The command prints only the one argument or variable, since the others may hold secrets.
bool fix_listener(DoctorFinding *finding, const DoctorBackend *backend, Value pod,
                  const PodPortSetting *setting, int64_t port) {
    Arena *arena = finding->report->arena;
    Str workload = workload_with_template(arena, pod), text = setting->text;
    if (!setting->port || !workload.len)
        return false;
    while (text.len && char_is_digit(text.ptr[text.len - 1]))
        text.len--;
    text = str_format(arena, "%.*s%d", STR_ARG(text), (int)port);
    if (strcmp(setting->field, "env") == 0) {
        finding_command(
            finding, "kubectl -n % set env % -c % %",
            WORDS(backend->namespace_name, workload, setting->container,
                  str_format(arena, "%.*s=%.*s", STR_ARG(setting->name), STR_ARG(text))));
        note_template_change(finding, backend, workload, str_concat(arena, STR("/"), setting->name),
                             false);
        return true;
    }
    Str path = str_format(arena, "/spec/template/spec/containers/%zu/%s/%zu",
                          setting->container_index, setting->field, setting->index);
    Value patch =
        LIST_OF(arena, fix_patch_operation(arena, "test", path, value_string(setting->text)),
                fix_patch_operation(arena, "replace", path, value_string(text)));
    finding_command(finding, "kubectl -n % patch % --type=json -p %",
                    WORDS(backend->namespace_name, workload, json_text(arena, patch)));
    note_template_change(finding, backend, workload, path, true);
    return true;
}

void fix_restart(DoctorFinding *finding, const DoctorBackend *backend,
                 const DoctorEndpoint *endpoint) {
    Str workload =
        endpoint ? workload_with_template(finding->report->arena, endpoint->pod) : STR("");
    if (!workload.len)
        return;
    finding_command(finding, "kubectl -n % rollout restart %",
                    WORDS(backend->namespace_name, workload));
    // kubectl refuses a second restart within the same second.
    note_template_change(finding, backend, workload, STR("/restartedAt"), true);
}

Str fix_label_argument(Arena *arena, Str key, Value value) {
    return value_exists(value)
               ? str_format(arena, "%.*s=%.*s", STR_ARG(key), STR_ARG(value_str(value)))
               : str_concat(arena, key, STR("-"));
}
