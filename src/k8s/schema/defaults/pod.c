// k8s/schema/defaults/pod.c: the default rules of pods and of what is in them.
#include "data/scalar/image_reference.h"
#include "data/scalar/quantity.h"
#include "k8s/schema/defaults/defaults.h"
#include "k8s/schema/edit.h"

Value defaults_container(Arena *arena, Value container) {
    if (value_exists(value_field(container, "imagePullPolicy")))
        return container;
    ImageReference image;
    bool is_latest = image_reference_parse(value_text(container, "image"), &image) &&
                     str_is(image.tag, "latest");
    const char *policy = is_latest ? "Always" : "IfNotPresent";
    return value_with(arena, container, STR("imagePullPolicy"), value_cstr(policy));
}

Value defaults_volume(Arena *arena, Value volume) {
    size_t sources = value_member_count(volume) - value_exists(value_field(volume, "name"));
    return sources > 0 ? volume : value_with(arena, volume, STR("emptyDir"), value_empty_map());
}

static Value round_to_milli(Arena *arena, Value resources) {
    MapEdit edit = {arena, resources};
    Diag ignored = {0}; // decoding has noted a bad quantity already
    for (size_t i = 0; i < value_member_count(resources); i++) {
        Member member = resources.members[i];
        Str text = value_str(member.value), rounded;
        if (quantity_canonical_milli(arena, text, &rounded, &ignored) && !str_eq(rounded, text))
            edit_member(&edit, member.key, member.value, value_string(rounded));
    }
    return edit_map_result(&edit);
}

const DefaultsRule defaults_round_to_milli = {.apply = round_to_milli};

static Value requests_from_limits(Arena *arena, Value container) {
    return defaults_fill_members(arena, container, "resources.requests",
                                 value_path(container, "resources.limits"));
}

static Value host_port(Arena *arena, Value port) {
    Value number = value_field(port, "containerPort");
    return value_equal(number, value_int(0)) ? port
                                             : defaults_fill(arena, port, "hostPort", number);
}

static Value host_ports(Arena *arena, Value container) {
    return defaults_each(arena, container, "ports", host_port);
}

typedef struct {
    Quantity amount;
    bool is_set;
} RequestTotal;

static RequestTotal total_add(Arena *arena, RequestTotal a, RequestTotal b) {
    RequestTotal sum = {.is_set = true};
    if (!a.is_set || !b.is_set)
        return a.is_set ? a : b;
    return quantity_add(arena, &a.amount, &b.amount, &sum.amount) ? sum : a;
}

static RequestTotal total_max(RequestTotal a, RequestTotal b) {
    return !a.is_set || (b.is_set && quantity_compare(&b.amount, &a.amount) > 0) ? b : a;
}

static RequestTotal request_of(Arena *arena, Value container, Str resource) {
    Value text = value_get(value_path(container, "resources.requests"), resource);
    RequestTotal total = {0};
    total.is_set = value_exists(text) && !quantity_parse(arena, value_str(text), &total.amount);
    return total;
}

// The most that a pod's containers request at any one time, or absent if none has a request. Init
// containers run one by one, but the sidecars among them keep running.
static Value peak_request(Arena *arena, Value spec, Str resource) {
    Value containers = value_field(spec, "containers"), inits = value_field(spec, "initContainers");
    RequestTotal running = {0}, sidecars = {0}, starting = {0};
    for (size_t i = 0; i < value_item_count(containers); i++)
        running = total_add(arena, running, request_of(arena, containers.items[i], resource));
    for (size_t i = 0; i < value_item_count(inits); i++) {
        RequestTotal own = request_of(arena, inits.items[i], resource);
        if (str_is(value_text(inits.items[i], "restartPolicy"), "Always")) {
            running = total_add(arena, running, own);
            sidecars = total_add(arena, sidecars, own);
        } else {
            starting = total_max(starting, total_add(arena, own, sidecars));
        }
    }
    RequestTotal peak = total_max(running, starting);
    if (!peak.is_set)
        return NO_VALUE;
    Buf text = buf_in(arena);
    quantity_write(&text, &peak.amount);
    return value_string(buf_str(&text));
}

// If a pod has pod-level limits, its requests default to its containers' total, or else to those
// limits.
static Value pod_level_requests(Arena *arena, Value spec) {
    Value limits = value_path(spec, "resources.limits");
    if (value_member_count(limits) == 0)
        return spec;
    MapBuilder requests = {.arena = arena};
    for (size_t i = 0; i < limits.len; i++) {
        Str name = value_str(limits.members[i].key);
        if (str_is(name, "cpu") || str_is(name, "memory") ||
            str_has_prefix(name, STR("hugepages-")))
            map_put(&requests, limits.members[i].key, limits.members[i].value);
    }
    Value peaks = MAP_OF(arena, FIELD("cpu", peak_request(arena, spec, STR("cpu"))),
                         FIELD("memory", peak_request(arena, spec, STR("memory"))));
    spec = defaults_fill_members(arena, spec, "resources.requests", peaks);
    return defaults_fill_members(arena, spec, "resources.requests", map_finish(&requests));
}

// This is not a rule of PodSpec, because a pod template gets none of these defaults.
static Value spec_of_pod(Arena *arena, Value spec) {
    static const char *const lists[] = {"containers", "initContainers"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        spec = defaults_each(arena, spec, lists[i], requests_from_limits);
        if (value_is_true(value_field(spec, "hostNetwork")))
            spec = defaults_each(arena, spec, lists[i], host_ports);
    }
    spec = pod_level_requests(arena, spec);
    return defaults_fill(arena, spec, "enableServiceLinks", value_bool(true));
}

Value defaults_pod(Arena *arena, Value pod) {
    return defaults_at(arena, pod, "spec", spec_of_pod);
}
