#include "scan/left_alone.h"

#include "policy/dialect/dialect.h"

LeftAlone left_alone_for(const PolicySet *set, const Policy *policy,
                         bool applies_engine_exclusions) {
    return (LeftAlone){&policy_set_options(set)->excluded_namespaces,
                       applies_engine_exclusions ? policy->type->dialect->exclusions : NULL};
}

const char *left_alone_reason(LeftAlone rules, const KindInfo *kind, Str namespace_name, Str name) {
    if (gvk_eq(kind->gvk, NAMESPACE_KIND))
        namespace_name = name;
    if (namespace_name.len > 0 && str_vec_has(rules.excluded_namespaces, namespace_name))
        return "its namespace is excluded";
    if (rules.engine && engine_exclusions_has_namespace(rules.engine, namespace_name))
        return "the policy's own engine leaves that namespace alone";
    if (rules.engine && engine_exclusions_has_resource(rules.engine, kind->resource, STR("")))
        return "the policy's own engine leaves that kind alone";
    return NULL;
}
