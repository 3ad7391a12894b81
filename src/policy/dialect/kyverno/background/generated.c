#include "policy/dialect/kyverno/background/generated.h"

#include "cel/to_json.h"
#include "data/scalar/names.h"
#include "k8s/object.h"
#include "policy/tenancy.h"

GeneratedObjects generated_start(Evaluation *evaluation) {
    Arena *arena = evaluation->context->arena;
    return (GeneratedObjects){evaluation, .meter = {arena, .cost_limit = GENERATED_MAX_SIZE},
                              .indexes = {.arena = arena}};
}

Value generated_to_json(GeneratedObjects *generated, Value value) {
    CelEval *meter = &generated->meter;
    value = cel_to_json(meter, value, CEL_JSON_TEXT);
    if (meter->stop == CEL_OVER_BUDGET && !value_exists(generated->limit_error))
        generated->limit_error = cel_error(
            meter, "the objects of one run may hold at most %d values", GENERATED_MAX_SIZE);
    return value_exists(generated->limit_error) ? generated->limit_error : value;
}

// ---- One object ----

static Value check_identity(CelEval *eval, Value object) {
    if (object.kind != VALUE_MAP)
        return cel_error(eval, "cannot generate %s%s", value_kind_name(object),
                         object.kind == VALUE_NULL ? ", which a lookup gives if it finds nothing"
                                                   : ", which is not an object");
    static const char *const required[] = {"apiVersion", "kind", "metadata.name"};
    for (size_t i = 0; i < COUNT_OF(required); i++)
        if (value_text(object, required[i]).len == 0)
            return cel_error(eval, "an object to generate needs a string as its %s", required[i]);
    Value namespace_name = value_path(object, "metadata.namespace");
    if (value_is_set(namespace_name) && namespace_name.kind != VALUE_STRING)
        return cel_error(eval, "the namespace of an object to generate must be a string");
    if (!names_is_path_segment(object_name(object)))
        return cel_error(eval, "no object can be called '%.*s'", STR_ARG(object_name(object)));
    return value_bool(true);
}

// Gives the namespace that the object goes to, which is "" for a cluster-scoped kind, or an error.
static Value target_namespace(GeneratedObjects *generated, Gvk gvk, Str wanted) {
    const ClusterView *view = generated->evaluation->context->matcher.view;
    Str own = generated->evaluation->matched->policy->namespace_name;
    CelEval *eval = &generated->meter;
    KindInfo kind;
    Fact fact = view->kind(view->self, eval->arena, gvk, &kind);
    if (fact.state != FACT_KNOWN)
        return cel_error_from(fact.error.len ? fact.error : STR("the cluster has no such kind"));
    if (own.len > 0 && !kind.namespaced)
        return cel_error(eval, "it is cluster-scoped, and the policy is confined to '%.*s'",
                         STR_ARG(own));
    if (own.len > 0 && wanted.len > 0 && !str_eq(wanted, own))
        return cel_error(eval,
                         "it is for the namespace '%.*s', and the policy is confined to "
                         "'%.*s'",
                         STR_ARG(wanted), STR_ARG(own));
    if (own.len > 0)
        return value_string(own);
    if (!kind.namespaced || (kind.guessed && wanted.len == 0))
        return value_cstr("");
    if (wanted.len == 0)
        return cel_error_from(STR("it needs a namespace"));
    if (names_problem(NAME_DNS_LABEL, wanted))
        return cel_error(eval, "no namespace can be called '%.*s'", STR_ARG(wanted));
    return value_string(wanted);
}

// An owner in another namespace would count as missing, and the garbage collector would delete the
// new object.
static Value as_new_object(Arena *arena, Value object, Str namespace_name) {
    static const char *const cleared[] = {"uid", "resourceVersion", "creationTimestamp",
                                          "managedFields"};
    MapBuilder metadata = map_builder_from(arena, value_field(object, "metadata"));
    for (size_t i = 0; i < COUNT_OF(cleared); i++)
        map_set(&metadata, cleared[i], NO_VALUE);
    Str source = object_namespace(object);
    if (source.len > 0 && !str_eq(source, namespace_name))
        map_set(&metadata, "ownerReferences", NO_VALUE);
    map_set(&metadata, "namespace", value_string_or_absent(namespace_name));
    return value_with(arena, object, STR("metadata"), map_finish(&metadata));
}

// This is Kyverno's test. Only an object that was read from the cluster has a resourceVersion.
static bool is_clone(Value given) {
    return value_text(given, "metadata.resourceVersion").len > 0;
}

// A run that makes one object twice updates it, so the later one takes the place of the earlier.
static Value record(GeneratedObjects *generated, Value given, Value object) {
    Evaluation *evaluation = generated->evaluation;
    Gvk gvk = gvk_of(object);
    Value identity = value_string(str_format(
        generated->meter.arena, "%.*s/%.*s/%.*s/%.*s", STR_ARG(gvk.group), STR_ARG(gvk.kind),
        STR_ARG(object_namespace(object)), STR_ARG(object_name(object))));
    PolicyResult result = {.outcome = POLICY_OUTCOME_GENERATED,
                           .rule_type = POLICY_RULE_GENERATION,
                           .rule = generated->rule,
                           .before = is_clone(given) ? given : NO_VALUE,
                           .after = object};
    Value earlier = map_find(&generated->indexes, identity);
    if (generated->meter.arena->exhausted)
        return cel_no_memory(&generated->meter);
    if (value_exists(earlier)) {
        evaluation->results.items[earlier.integer] = result;
    } else if (generated->indexes.len < GENERATED_MAX_OBJECTS) {
        map_put(&generated->indexes, identity, value_int((int64_t)evaluation->results.len));
        evaluation_add(evaluation, result);
    } else {
        generated->limit_error = cel_error(
            &generated->meter, "one run may generate at most %d objects", GENERATED_MAX_OBJECTS);
        return generated->limit_error;
    }
    return value_bool(true);
}

static Value add_object(GeneratedObjects *generated, Value namespace_name, Value object) {
    generated->lacks_source = object.kind == VALUE_NULL;
    Value checked = check_identity(&generated->meter, object);
    if (cel_is_error(checked))
        return checked;
    if (generated->evaluation->matched->policy->namespace_name.len > 0 && tenancy_is_token(object))
        return cel_error_from(
            STR("a namespaced policy may not generate the token Secret of a ServiceAccount"));
    Gvk gvk = gvk_of(object);
    Value target = target_namespace(generated, gvk,
                                    value_exists(namespace_name) ? value_str(namespace_name)
                                                                 : object_namespace(object));
    if (cel_is_error(target))
        return cel_error(&generated->meter, "cannot generate the %.*s '%.*s': %.*s",
                         STR_ARG(gvk.kind), STR_ARG(object_name(object)),
                         STR_ARG(cel_error_text(target)));
    return record(generated, object,
                  as_new_object(generated->meter.arena, object, value_str(target)));
}

Value generated_add(GeneratedObjects *generated, Value namespace_name, Value object) {
    Value items = value_field(object, "items");
    Str kind = value_text(object, "kind");
    if (items.kind != VALUE_LIST || (kind.len > 0 && !str_has_suffix(kind, STR("List"))))
        return add_object(generated, namespace_name, object);
    Value added = value_bool(true);
    for (size_t i = 0; i < items.len && !cel_is_error(added); i++)
        added = add_object(generated, namespace_name, items.items[i]);
    return added;
}
