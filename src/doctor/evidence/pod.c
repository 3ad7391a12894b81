#include "doctor/evidence/pod.h"

#include "base/number.h"

void pod_ports_add(Arena *arena, PodPortVec *ports, int64_t port) {
    for (size_t i = 0; i < ports->len; i++)
        if (ports->items[i] == port)
            return;
    (void)VEC_PUSH(arena, ports, port);
}

// The port in "9443", ":9443" or "0.0.0.0:9443". Returns 0 for other text, including the address of
// a remote host.
static int64_t port_at_end(Str text) {
    size_t colon = str_find_last_char(text, ':');
    Str host = colon == STR_NPOS ? STR("") : str_slice(text, 0, colon);
    uint64_t port;
    if ((host.len && !str_is_one_of(host, "0.0.0.0 [::] 127.0.0.1 localhost")) ||
        !number_parse_uint(colon == STR_NPOS ? text : str_skip(text, colon + 1), 10, &port) ||
        port > UINT16_MAX)
        return 0;
    return (int64_t)port;
}

static bool mentions(Str name, const char *words) {
    for (Str rest = str_from(words), word; str_next_part(&rest, ' ', &word);)
        if (str_contains(name, word))
            return true;
    return false;
}

// How likely a flag or a variable is to hold the webhook's port; 0 if not at all.
static int likelihood(Arena *arena, Str name) {
    name = str_lower(arena, name);
    if (!mentions(name, "port addr listen bind") ||
        mentions(name, "metric health probe prof debug status service-port service_port") ||
        mentions(name, "report import export support transport"))
        return 0;
    return mentions(name, "webhook admission") ? 3 : mentions(name, "secure tls https") ? 2 : 1;
}

typedef struct {
    Arena *arena;
    int64_t wanted;
    int score;
    PodPortSetting best;
} PortChoice;

static void consider(PortChoice *choice, PodPortSetting setting, Str value) {
    int score = likelihood(choice->arena, setting.name);
    setting.port = port_at_end(value);
    if (setting.port && score > choice->score &&
        (!choice->wanted || setting.port == choice->wanted)) {
        choice->best = setting;
        choice->score = score;
    }
}

static void consider_words(PortChoice *choice, PodPortSetting setting, Value words) {
    for (size_t i = 0; i < value_item_count(words); i++) {
        Str word = value_str(words.items[i]), value;
        if (!str_has_prefix(word, STR("-")) || str_contains(word, STR(" ")))
            continue;
        bool is_joined = str_cut(word, '=', &setting.name, &value);
        setting.index = is_joined ? i : i + 1;
        setting.text = value_str(value_at(words, setting.index));
        consider(choice, setting, is_joined ? value : setting.text);
    }
}

PodPortSetting pod_port_setting(Arena *arena, Value pod, int64_t port) {
    static const char *const fields[] = {"command", "args"};
    PortChoice choice = {arena, port};
    Value containers = value_path(pod, "spec.containers");
    for (size_t i = 0; i < value_item_count(containers); i++) {
        Value container = containers.items[i], variables = value_field(container, "env");
        PodPortSetting setting = {.container = value_text(container, "name"), .container_index = i};
        for (size_t j = 0; j < COUNT_OF(fields); j++) {
            setting.field = fields[j];
            consider_words(&choice, setting, value_field(container, fields[j]));
        }
        setting.field = "env";
        for (setting.index = 0; setting.index < value_item_count(variables); setting.index++) {
            setting.name = value_text(variables.items[setting.index], "name");
            setting.text = value_text(variables.items[setting.index], "value");
            consider(&choice, setting, setting.text);
        }
    }
    return choice.best;
}

PodPortVec pod_likely_ports(Arena *arena, Value pod) {
    // The default ports of controller-runtime and of most other frameworks.
    static const int64_t usual[] = {9443, 8443};
    PodPortVec ports = {0};
    PodPortSetting setting = pod_port_setting(arena, pod, 0);
    if (setting.port)
        pod_ports_add(arena, &ports, setting.port);
    Value containers = value_path(pod, "spec.containers");
    for (size_t i = 0; i < value_item_count(containers); i++) {
        Value declared = value_field(containers.items[i], "ports");
        for (size_t j = 0; j < value_item_count(declared); j++) {
            Value number = value_field(declared.items[j], "containerPort");
            if (number.kind == VALUE_INT &&
                !mentions(value_text(declared.items[j], "name"), "metric health prom"))
                pod_ports_add(arena, &ports, number.integer);
        }
    }
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        pod_ports_add(arena, &ports, usual[i]);
    return ports;
}

static const char *const container_lists[] = {"spec.initContainers", "spec.containers"};

static int64_t pod_named_port(Value pod, Str name) {
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        Value containers = value_path(pod, container_lists[i]);
        for (size_t j = 0; j < value_item_count(containers); j++) {
            Value port = value_item_where(value_field(containers.items[j], "ports"), "name", name);
            if (value_exists(port))
                return value_int_or(value_field(port, "containerPort"), 0);
        }
    }
    return 0;
}

int64_t pod_resolve_port(Value pod, Value port) {
    return port.kind == VALUE_STRING ? pod_named_port(pod, value_str(port)) : value_int_or(port, 0);
}

bool service_port_is_auxiliary(Value port) {
    return mentions(value_text(port, "name"), "metric health prom prof monitor");
}

bool pod_probes_port(Value pod, int64_t port) {
    static const char *const probes[] = {"readinessProbe", "livenessProbe", "startupProbe"};
    static const char *const places[] = {"httpGet.port", "tcpSocket.port", "grpc.port"};
    Value containers = value_path(pod, "spec.containers");
    for (size_t i = 0; i < value_item_count(containers); i++)
        for (size_t j = 0; j < COUNT_OF(probes); j++)
            for (size_t k = 0; k < COUNT_OF(places); k++)
                if (pod_resolve_port(pod, value_path(value_field(containers.items[i], probes[j]),
                                                     places[k])) == port)
                    return true;
    return false;
}

bool pod_has_container(Value pod, const char *name) {
    for (size_t i = 0; i < COUNT_OF(container_lists); i++)
        if (value_exists(
                value_item_where(value_path(pod, container_lists[i]), "name", str_from(name))))
            return true;
    return false;
}

Str pod_workload(Arena *arena, Value pod) {
    Value owners = value_path(pod, "metadata.ownerReferences"), owner = value_at(owners, 0);
    for (size_t i = 0; i < value_item_count(owners); i++)
        if (value_is_true(value_field(owners.items[i], "controller")))
            owner = owners.items[i];
    Str kind = value_text(owner, "kind"), name = value_text(owner, "name");
    Str hash = value_text(pod, "metadata.labels.pod-template-hash");
    if (str_is(kind, "ReplicaSet") && hash.len &&
        str_take_suffix(&name, str_concat(arena, STR("-"), hash)))
        kind = STR("Deployment");
    if (!kind.len || str_is(kind, "Node"))
        return STR("");
    return str_format(arena, "%.*s/%.*s", STR_ARG(str_lower(arena, kind)), STR_ARG(name));
}

Value pod_condition(Value pod, const char *type) {
    return value_item_where(value_path(pod, "status.conditions"), "type", str_from(type));
}
