#include "webhook/decisions/events.h"

static bool is_about_event(const AdmissionRequest *request) {
    Gvr resource = request->resource;
    return str_is(resource.resource, "events") &&
           (resource.group.len == 0 || str_is(resource.group, "events.k8s.io"));
}

// Each attempt to create an object gets a new uid, and perhaps a new name. Those of an object that
// was denied belong to nothing, and would keep the attempts from being counted together.
static KubeObjectRef own_reference(Arena *arena, const ReviewDecisions *review) {
    const AdmissionRequest *request = review->request;
    bool is_new = request->operation == OPERATION_CREATE && request->subresource.len == 0;
    bool is_never_stored = is_new && !review->is_allowed;
    KubeObjectRef ref = {.name = review->name};
    if (review->generate_name.len > 0 && (is_never_stored || ref.name.len == 0))
        ref.name = review->generate_name;
    ref.api_version = gvk_api_version(arena, review->kind);
    ref.kind = review->kind.kind;
    if (!is_never_stored)
        ref.uid = value_text(is_new ? request->object : request->old_object, "metadata.uid");
    return ref;
}

static KubeOccurrence subject_of(Arena *arena, const ReviewDecisions *review) {
    const AdmissionRequest *request = review->request;
    WorkloadRef workload = review->workload, owner = workload_controller_of(review->object);
    KubeOccurrence subject = {.event.object = own_reference(arena, review)};
    if (workload.kind.len > 0)
        subject.event.object = (KubeObjectRef){.api_version = workload.api_version,
                                               .kind = workload.kind,
                                               .name = workload.name,
                                               .uid = workload.uid};
    if (request_is_namespaced(request))
        subject.event.object.namespace_name = request->namespace_name;
    if (workload.kind.len > 0 && workload.uid.len == 0 && !str_eq(workload.name, owner.name))
        subject.owned = (KubeObjectRef){.api_version = owner.api_version,
                                        .kind = owner.kind,
                                        .name = owner.name,
                                        .uid = owner.uid};
    return subject;
}

static void add_lead(Buf *out, const ReviewDecisions *review, const Decision *decision) {
    const AdmissionRequest *request = review->request;
    if (decision->policy.len > 0)
        buf_printf(out, "policy '%.*s'", STR_ARG(decision->policy));
    else
        buf_add_cstr(out, "usher");
    if (decision->binding.len > 0 && !str_eq(decision->binding, decision->policy))
        buf_printf(out, " with binding '%.*s'", STR_ARG(decision->binding));
    buf_printf(out, " %s%s %.*s of %.*s %.*s: ", decision_names[decision->type].phrase,
               decision->type == DECISION_WARNED ? " of" : "",
               STR_ARG(operation_name(request->operation)), STR_ARG(request->kind.kind),
               STR_ARG(review->name.len ? review->name : review->generate_name));
}

static bool is_same_event(const Decision *a, const Decision *b) {
    return a->type == b->type && str_eq(a->policy, b->policy) && str_eq(a->binding, b->binding) &&
           str_eq(a->policy_kind, b->policy_kind);
}

KubeOccurrenceVec decision_events(Arena *arena, const ReviewDecisions *review) {
    KubeOccurrenceVec events = {0};
    if (review->request->dry_run || is_about_event(review->request))
        return events;
    KubeOccurrence next = subject_of(arena, review);
    const Decision *all = review->decisions.items;
    for (size_t first = 0, end; first < review->decisions.len; first = end) {
        Buf text = buf_in(arena);
        add_lead(&text, review, &all[first]);
        for (end = first; end < review->decisions.len && is_same_event(&all[first], &all[end]);
             end++) {
            if (text.len > KUBE_SERIES_MAX_MESSAGE)
                continue;
            buf_add_cstr(&text, end > first ? "; " : "");
            buf_add(&text, str_slice(all[end].paths.len ? all[end].paths : all[end].message, 0,
                                     KUBE_SERIES_MAX_MESSAGE));
        }
        const DecisionNames *names = &decision_names[all[first].type];
        next.event.reason = names->reason;
        next.event.is_normal = !names->is_warning;
        next.event.message = buf_str(&text);
        next.event.identity = str_format(arena, "%.*s/%.*s/%.*s", STR_ARG(all[first].policy_kind),
                                         STR_ARG(all[first].policy), STR_ARG(all[first].binding));
        (void)VEC_PUSH(arena, &events, next);
    }
    return events;
}
