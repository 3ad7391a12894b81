#include "doctor/samples/resource_bounds.h"

#include "data/scalar/quantity.h"

#define MAX_BOUNDS 16
#define NO_AMOUNT (-1.0)

static double amount_of(Arena *arena, Str text) {
    Quantity quantity;
    return text.len && !quantity_parse(arena, text, &quantity) ? quantity_to_double(&quantity)
                                                               : NO_AMOUNT;
}

// The text up to the first character that cannot be in a quantity or in a resource's name.
static Str first_word(Str text) {
    size_t len = 0;
    while (len < text.len && !strchr(" ,;]=", text.ptr[len]))
        len++;
    Str word = str_slice(text, 0, len);
    str_take_suffix(&word, STR("."));
    return word;
}

// `key` is as in a quota: "limits.cpu", "requests.cpu" or "cpu".
static ResourceBound quota_bound(ResourceBoundKind kind, Str key, double number) {
    const char *side = str_take_prefix(&key, STR("limits.")) ? "limits" : "requests";
    str_take_prefix(&key, STR("requests."));
    return (ResourceBound){.kind = kind, .resource = key, .side = side, .number = number};
}

// "must specify limits.cpu for: a,b; limits.memory for: a", or "must specify limits.cpu,cpu" before
// Kubernetes 1.24.
static void read_missing(Arena *arena, Str keys, ResourceBoundVec *out) {
    char separator = str_contains(keys, STR(" for: ")) ? ';' : ',';
    for (Str key; out->len < MAX_BOUNDS && str_next_part(&keys, separator, &key);)
        (void)VEC_PUSH(arena, out, quota_bound(BOUND_SET, first_word(str_trim(key)), 0));
}

// "requested: limits.cpu=3,pods=1, used: limits.cpu=0,pods=4, limited: limits.cpu=2,pods=4"
static void read_exceeded(Arena *arena, Str message, ResourceBoundVec *out) {
    Str requests = text_between(message, "requested: ", ", used: ");
    Str limits = text_after(message, STR("limited: "));
    for (Str request, limit; out->len < MAX_BOUNDS && str_next_part(&requests, ',', &request) &&
                             str_next_part(&limits, ',', &limit);) {
        double most = amount_of(arena, first_word(text_after(limit, STR("="))));
        if (amount_of(arena, text_after(request, STR("="))) > most && most > NO_AMOUNT)
            (void)VEC_PUSH(arena, out, quota_bound(BOUND_MOST, first_word(request), most));
    }
}

// "maximum cpu usage per Pod is 1, but limit is 2", "minimum cpu usage per Pod is 1.  No request is
// specified", or "cpu max limit to request ratio per Container is 2, but provided ratio is 4"
static void read_limit_range(Arena *arena, Str message, ResourceBoundVec *out) {
    for (size_t at; out->len < MAX_BOUNDS && (at = str_find(message, STR(" per "))) != STR_NPOS;) {
        Str before = str_slice(message, 0, at);
        message = str_skip(message, at + strlen(" per "));
        bool is_ratio = str_take_suffix(&before, STR(" max limit to request ratio"));
        if (!is_ratio && !str_take_suffix(&before, STR(" usage")))
            continue;
        size_t space = str_find_last_char(before, ' ');
        bool is_least = str_has_suffix(str_slice(before, 0, space), STR("minimum"));
        Str number = text_after(message, STR(" is ")), word = first_word(number);
        ResourceBound bound = {.kind = is_ratio   ? BOUND_RATIO
                                       : is_least ? BOUND_LEAST
                                                  : BOUND_MOST,
                               .resource = str_skip(before, space + 1),
                               .side = is_least ? "requests" : "limits",
                               .per_container = str_has_prefix(message, STR("Container")),
                               .number = amount_of(arena, word)};
        str_take_prefix(&bound.resource, STR("["));
        Str outcome = str_skip(number, word.len);
        if (str_has_prefix(outcome, STR(".  No ")) || str_has_prefix(outcome, STR(", but no ")))
            bound.kind = BOUND_SET;
        else if (str_has_prefix(outcome, STR(", but request ")))
            bound.side = "requests";
        (void)VEC_PUSH(arena, out, bound);
    }
}

ResourceBoundVec resource_bounds_of(Arena *arena, const DoctorRefusal *refusal) {
    ResourceBoundVec out = {0};
    if (refusal->kind == REFUSAL_LIMIT_RANGE)
        read_limit_range(arena, refusal->message, &out);
    else if (str_contains(refusal->message, STR("must specify ")))
        read_missing(arena, text_after(refusal->message, STR("must specify ")), &out);
    else
        read_exceeded(arena, refusal->message, &out);
    return out;
}

// A request that is not stated is the same as the limit.
static double stated(Arena *arena, Value container, const char *side, Str resource) {
    Value resources = value_field(container, "resources");
    Value amount = value_get(value_field(resources, side), resource);
    if (!value_exists(amount))
        amount = value_get(value_field(resources, "limits"), resource);
    return amount_of(arena, value_str(amount));
}

static bool is_outside(const ResourceBound *bound, double amount, double request) {
    if (bound->kind == BOUND_SET || amount < 0)
        return bound->kind == BOUND_SET && amount < 0;
    if (bound->kind == BOUND_RATIO)
        return amount > request * bound->number;
    return bound->kind == BOUND_MOST ? amount > bound->number : amount < bound->number;
}

bool resource_bound_is_broken(Arena *arena, const ResourceBound *bound, Value pod) {
    static const char *const lists[] = {"spec.containers", "spec.initContainers"};
    double total = 0, total_request = 0;
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        Value containers = value_path(pod, lists[list]);
        for (size_t i = 0; i < value_item_count(containers); i++) {
            Value container = containers.items[i];
            double amount = stated(arena, container, bound->side, bound->resource);
            double request = stated(arena, container, "requests", bound->resource);
            // An init container that ends runs alone, so it does not add to the pod's total.
            bool is_alone = list > 0 && !value_is_set(value_field(container, "restartPolicy"));
            if ((bound->per_container || bound->kind == BOUND_SET ||
                 (is_alone && bound->kind == BOUND_MOST)) &&
                is_outside(bound, amount, request))
                return true;
            total += !is_alone && amount > 0 ? amount : 0;
            total_request += !is_alone && request > 0 ? request : 0;
        }
    }
    return !bound->per_container && is_outside(bound, total, total_request);
}

bool resource_bound_is_stated(Arena *arena, const ResourceBound *bound, Value pod) {
    ResourceBound set = *bound;
    set.kind = BOUND_SET;
    return value_item_count(value_path(pod, "spec.containers")) &&
           !resource_bound_is_broken(arena, &set, pod);
}
