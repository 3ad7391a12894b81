#include "doctor/samples/sample.h"

#include "data/build.h"
#include "doctor/evidence/admitter.h"
#include "doctor/samples/minimal_object.h"
#include "doctor/samples/subresources.h"
#include "offline/dry_run/plugins.h"

// ---- Targets ----

typedef struct {
    SampleTarget target;
    size_t rank; // a lower rank is easier to dry-run
} RankedTarget;

typedef VEC(RankedTarget) RankedTargetVec;

// The API server calls no webhook for these groups, or answers their requests without admission.
static bool is_exempt(const KindInfo *kind) {
    return str_is_one_of(kind->gvk.group,
                         ADMISSION_API_GROUP " authentication.k8s.io authorization.k8s.io");
}

static size_t rank_of(const SampleTarget *target, bool preferred) {
    size_t kind = minimal_object_rank(target->kind.gvk);
    if (kind == MINIMAL_OBJECT_UNKNOWN && kind_is_builtin(target->kind.gvk))
        kind++; // prefer a custom resource, which at least has a schema to fill in
    bool is_awkward =
        target->subresource.len && !str_is_one_of(target->subresource, "status scale");
    size_t operation = is_awkward ? OPERATION_CONNECT + 1 : target->operation;
    return ((operation * 2 + (target->subresource.len > 0)) * (MINIMAL_OBJECT_UNKNOWN + 2) + kind) *
               2 +
           !preferred;
}

// Inserts a target into `best`, which stays sorted by rank and keeps at most `most` targets.
static void offer(Arena *arena, RankedTargetVec *best, size_t most, RankedTarget one) {
    for (size_t i = 0; i < best->len; i++) {
        const SampleTarget *other = &best->items[i].target;
        if (gvk_eq(other->kind.gvk, one.target.kind.gvk) &&
            other->operation == one.target.operation &&
            str_eq(other->subresource, one.target.subresource))
            return;
    }
    if (!VEC_PUSH(arena, best, one))
        return;
    for (size_t i = best->len - 1; i > 0 && best->items[i - 1].rank > one.rank; i--) {
        best->items[i] = best->items[i - 1];
        best->items[i - 1] = one;
    }
    best->len = size_min(best->len, most);
}

static bool is_possible(const KubeResource *resource, Str subresource,
                        AdmissionOperation operation) {
    static const char *const verbs[] = {"create", "update", "delete"};
    if (subresource.len == 0)
        return operation != OPERATION_CONNECT && kube_resource_has_verb(resource, verbs[operation]);
    if (str_is_one_of(subresource, "exec attach portforward proxy"))
        return operation == OPERATION_CONNECT;
    bool creates = str_is_one_of(subresource, "eviction binding token");
    return operation == (creates ? OPERATION_CREATE : OPERATION_UPDATE);
}

static void offer_resource(Arena *arena, const DoctorEvidence *evidence, RankedTargetVec *best,
                           size_t most, const MatchRule *rule, const KubeResource *resource) {
    const KindInfo *kind = &resource->info;
    if (is_exempt(kind))
        return;
    for (size_t i = 0; i < value_item_count(rule->resources); i++) {
        Str name, subresource;
        str_cut(value_str(rule->resources.items[i]), '/', &name, &subresource);
        if (!str_is(name, "*") && !str_eq(name, kind->resource))
            continue;
        if (str_is(subresource, "scale") && !subresource_replicas_path(evidence, kind).len)
            continue;
        SampleTarget target = {*kind,
                               .subresource = str_is(subresource, "*") ? STR("") : subresource};
        for (; target.operation <= OPERATION_CONNECT; target.operation++)
            if (rule_covers(rule, kind, subresource, 1u << target.operation) &&
                is_possible(resource, target.subresource, target.operation))
                offer(arena, best, most,
                      (RankedTarget){target, rank_of(&target, resource->preferred)});
    }
}

SampleTargetVec sample_targets(Arena *arena, const DoctorEvidence *evidence,
                               const MatchCriteria *criteria, size_t most) {
    RankedTargetVec best = {0};
    for (size_t i = 0; i < criteria->rules.len; i++)
        for (size_t j = 0; j < evidence->discovery.resources.len; j++)
            offer_resource(arena, evidence, &best, most, &criteria->rules.items[i],
                           &evidence->discovery.resources.items[j]);
    SampleTargetVec out = {0};
    for (size_t i = 0; i < best.len; i++)
        (void)VEC_PUSH(arena, &out, best.items[i].target);
    return out;
}

// ---- Namespaces and labels ----

static bool admits(const MatchCriteria *criteria, Value namespace_object) {
    return value_exists(namespace_object) && !object_is_terminating(namespace_object) &&
           selector_matches(criteria->namespace_selector, object_labels(namespace_object));
}

Str sample_namespace(Arena *arena, const DoctorEvidence *evidence, const MatchCriteria *criteria) {
    const Str preferred[] = {evidence->options.namespace_name, evidence->options.default_namespace,
                             STR("default")};
    bool by_name =
        evidence->namespaces.fetch.state != KUBE_FETCH_OK && !match_reads_namespace(criteria);
    for (size_t i = 0; i < COUNT_OF(preferred); i++) {
        Value labels = MAP_OF(arena, FIELD(NAMESPACE_NAME_LABEL, value_string(preferred[i])));
        if (admits(criteria, evidence_namespace(evidence, preferred[i])) ||
            (by_name && preferred[i].len && selector_matches(criteria->namespace_selector, labels)))
            return preferred[i];
    }
    Str last_resort = STR("");
    Value all = evidence->namespaces.value;
    for (size_t i = 0; i < value_item_count(all); i++) {
        Str name = object_name(all.items[i]);
        if (!admits(criteria, all.items[i]))
            continue;
        if (!str_has_prefix(name, STR("kube-")) && !str_has_suffix(name, STR("-system")))
            return name;
        last_resort = name;
    }
    return last_resort;
}

static bool suits_all_terms(Arena *arena, Value selector, Str key, Value value) {
    Value labels = value_with(arena, NO_VALUE, key, value);
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        if (str_eq(term.key, key) && !selector_term_matches(term, labels))
            return false;
    }
    return true;
}

Value sample_labels(Arena *arena, Value selector) {
    Value labels = NO_VALUE;
    const Value any[] = {value_cstr("true"), value_cstr(SAMPLE_NAME)};
    for (size_t i = 0; i < selector_term_count(selector); i++) {
        SelectorTerm term = selector_term(selector, i);
        if (term.op == SELECTOR_EXISTS) {
            term.values = any;
            term.value_count = COUNT_OF(any);
        }
        for (size_t j = 0; j < term.value_count && !selector_term_matches(term, labels); j++)
            if (suits_all_terms(arena, selector, term.key, term.values[j]))
                labels = value_with(arena, labels, term.key, term.values[j]);
    }
    return labels;
}

// ---- Objects and requests ----

bool sample_is_known(Gvk gvk) {
    return minimal_object_rank(gvk) != MINIMAL_OBJECT_UNKNOWN;
}

Value sample_object(Arena *arena, const KindInfo *kind, Value schema, Str namespace_name,
                    Value labels) {
    Value metadata =
        MAP_OF(arena, FIELD("name", value_cstr(SAMPLE_NAME)),
               FIELD("namespace", kind->namespaced ? value_string(namespace_name) : NO_VALUE),
               FIELD("labels", labels));
    MapBuilder object = {.arena = arena};
    map_set(&object, "apiVersion", value_string(gvk_api_version(arena, kind->gvk)));
    map_set(&object, "kind", value_string(kind->gvk.kind));
    map_set(&object, "metadata", metadata);
    Value body = value_exists(schema) ? minimal_object_of_schema(arena, schema)
                                      : minimal_object_of_kind(arena, kind->gvk);
    for (size_t i = 0; i < value_member_count(body); i++)
        if (!value_exists(map_find(&object, body.members[i].key)))
            map_put(&object, body.members[i].key, body.members[i].value);
    return map_finish(&object);
}

static Value user_of(Arena *arena, const DoctorEvidence *evidence) {
    Value user = evidence->user;
    bool is_known = value_is_set(user);
    // `extra` and `uid` can identify a credential, and a synthetic review does not need them.
    return MAP_OF(
        arena,
        FIELD("username", is_known ? value_field(user, "username") : value_cstr("usher-doctor")),
        FIELD("groups", is_known ? value_field(user, "groups")
                                 : LIST_OF(arena, value_cstr("system:authenticated"))));
}

AdmissionRequest sample_request(Arena *arena, const DoctorEvidence *evidence,
                                const SampleTarget *target, Value object) {
    static const char *const option_kinds[] = {"CreateOptions", "UpdateOptions", "DeleteOptions"};
    Gvk kind = target->kind.gvk;
    Gvr resource = {kind.group, kind.version, target->kind.resource};
    AdmissionOperation operation = target->operation;
    object = subresource_object(arena, evidence, target, object);
    if (subresource_has_own_kind(target->subresource))
        kind = gvk_of(object);
    AdmissionRequest request = {
        .operation = operation,
        .kind = kind,
        .resource = resource,
        .subresource = target->subresource,
        .request_kind = kind,
        .request_resource = resource,
        .request_subresource = target->subresource,
        .name = object_name(object),
        .namespace_name = object_namespace(object),
        .object = operation == OPERATION_DELETE ? value_null() : object,
        .old_object =
            operation == OPERATION_UPDATE || operation == OPERATION_DELETE ? object : value_null(),
        .user_info = user_of(arena, evidence),
        .options = value_null(),
        .dry_run = true};
    if (operation != OPERATION_CONNECT)
        request.options = MAP_OF(arena, FIELD("apiVersion", value_cstr("meta.k8s.io/v1")),
                                 FIELD("kind", value_cstr(option_kinds[operation])),
                                 FIELD("dryRun", LIST_OF(arena, value_cstr("All"))));
    if (request_is_for_namespace(&request))
        request.namespace_name = request.name;
    return request;
}

Value sample_with_defaults(Arena *arena, Value object) {
    const Schema *schema = schema_builtin(gvk_of(object));
    Value settled;
    Diag unused = {0};
    return schema && schema_decode(arena, schema, NO_VALUE, object, false, &settled, &unused)
               ? settled
               : object;
}

Value sample_with_plugins(Arena *arena, const DoctorEvidence *evidence, Value object) {
    ClusterView view = evidence_view(evidence);
    return plugins_mutate(arena, &view, object);
}

AdmissionRequest sample_as_admitted(Arena *arena, const DoctorEvidence *evidence,
                                    const DoctorSample *sample) {
    AdmissionRequest request = sample->request;
    Value *objects[] = {&request.object, &request.old_object};
    for (size_t i = 0; !sample->stored && i < COUNT_OF(objects); i++)
        *objects[i] =
            sample_with_plugins(arena, evidence, sample_with_defaults(arena, *objects[i]));
    return request;
}

AdmissionRequest sample_default_request(Arena *arena, const DoctorEvidence *evidence,
                                        const SampleTarget *target, Str namespace_name,
                                        Value labels) {
    Value object = sample_object(arena, &target->kind, NO_VALUE, namespace_name, labels);
    return sample_request(arena, evidence, target, sample_with_defaults(arena, object));
}

AdmissionRequest sample_with_user(Arena *arena, AdmissionRequest request, const char *user,
                                  const char *group) {
    Value groups =
        LIST_OF(arena, value_cstr("system:authenticated"), group ? value_cstr(group) : NO_VALUE);
    request.user_info = MAP_OF(arena, FIELD("username", value_cstr(user)), FIELD("groups", groups));
    return request;
}

Str sample_describe(Arena *arena, const AdmissionRequest *request) {
    Gvr resource = request->request_resource;
    Str subresource = request->request_subresource;
    Str namespace_name = request_is_namespaced(request) ? request->namespace_name : STR("");
    return str_format(arena, "%.*s of %.*s%s%.*s%s%.*s%s%.*s",
                      STR_ARG(operation_name(request->operation)), STR_ARG(resource.resource),
                      resource.group.len ? "." : "", STR_ARG(resource.group),
                      subresource.len ? "/" : "", STR_ARG(subresource),
                      namespace_name.len ? " in " : "", STR_ARG(namespace_name));
}
