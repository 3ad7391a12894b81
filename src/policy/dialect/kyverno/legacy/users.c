// Matches a request's user by subject and by role. Roles are read from RoleBindings and
// ClusterRoleBindings through lookups, so a server watches those and is given permission to.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "data/scalar/names.h"
#include "k8s/lookup.h"
#include "k8s/name_list.h"
#include "k8s/object.h"

// ---- Subjects ----

static bool is_named(LegacyMatcher *self, Str name, bool is_glob, Str text) {
    return is_glob ? legacy_glob_matches(self, name, text)
                   : legacy_charge(self, 1) && str_eq(name, text);
}

static bool is_service_account(LegacyMatcher *self, Str namespace_name, Str name, bool is_glob,
                               Str username) {
    Str own_namespace, own_name;
    return names_split_service_account(username, &own_namespace, &own_name) &&
           is_named(self, namespace_name, is_glob, own_namespace) &&
           is_named(self, name, is_glob, own_name);
}

// A ServiceAccount that names no namespace is in `default_namespace`.
static bool is_subject(LegacyMatcher *self, Value subject, bool is_glob, Str default_namespace) {
    Value user = self->matcher->request->user_info;
    Str kind = value_text(subject, "kind"), name = value_text(subject, "name");
    Str username = value_text(user, "username"), namespace_name = value_text(subject, "namespace");
    if (str_is(kind, "User"))
        return is_named(self, name, is_glob, username);
    if (str_is(kind, "ServiceAccount"))
        return is_service_account(self, namespace_name.len > 0 ? namespace_name : default_namespace,
                                  name, is_glob, username);
    Value groups = str_is(kind, "Group") ? value_field(user, "groups") : NO_VALUE;
    for (size_t i = 0; i < value_item_count(groups); i++)
        if (is_named(self, name, is_glob, value_str(groups.items[i])))
            return true;
    return false;
}

static bool is_among(LegacyMatcher *self, Value subjects, bool is_glob, Str default_namespace) {
    for (size_t i = 0; i < value_item_count(subjects) && legacy_charge(self, 1); i++)
        if (is_subject(self, subjects.items[i], is_glob, default_namespace))
            return true;
    return false;
}

// ---- Roles ----

static CelLookup lookup_of(const char *kind, Str namespace_name) {
    return (CelLookup){.group = STR("rbac.authorization.k8s.io"),
                       .version = STR("v1"),
                       .kind = str_from(kind),
                       .namespace_name = namespace_name};
}

// Whether one of the bindings that the lookup finds gives the user one of `roles`.
static bool is_bound(LegacyMatcher *self, CelLookup lookup, const char *role_kind, Value roles) {
    Value bindings = NO_VALUE;
    Fact fact = lookup_find(self->matcher->arena, self->matcher->view, &lookup, &bindings);
    if (fact.state != FACT_KNOWN) {
        self->error = str_format(self->matcher->arena, "cannot read the user's roles: %.*s",
                                 STR_ARG(fact.error));
        return false;
    }
    for (size_t i = 0; i < value_item_count(bindings) && legacy_charge(self, roles.len); i++) {
        Value binding = bindings.items[i], ref = value_field(binding, "roleRef");
        if (str_is(value_text(ref, "kind"), role_kind) &&
            name_list_has(roles, value_text(ref, "name")) &&
            is_among(self, value_field(binding, "subjects"), false, object_namespace(binding)))
            return true;
    }
    return false;
}

static bool has_role(LegacyMatcher *self, Value roles) {
    for (size_t i = 0; i < value_item_count(roles) && self->error.len == 0; i++) {
        Str namespace_name, name;
        str_cut(value_str(roles.items[i]), ':', &namespace_name, &name);
        Value role = value_string(name);
        if (is_bound(self, lookup_of("RoleBinding", namespace_name), "Role", value_list(&role, 1)))
            return true;
    }
    return false;
}

static bool has_cluster_role(LegacyMatcher *self, Value roles) {
    Str namespace_name = self->matcher->request->namespace_name;
    return is_bound(self, lookup_of("ClusterRoleBinding", STR("")), "ClusterRole", roles) ||
           (namespace_name.len > 0 &&
            is_bound(self, lookup_of("RoleBinding", namespace_name), "ClusterRole", roles));
}

bool legacy_user_matches(LegacyMatcher *self, const LegacyFilter *filter) {
    return (!value_item_count(filter->subjects) ||
            is_among(self, filter->subjects, true, STR(""))) &&
           (!value_item_count(filter->roles) || has_role(self, filter->roles)) &&
           (!value_item_count(filter->cluster_roles) ||
            has_cluster_role(self, filter->cluster_roles));
}

bool legacy_add_role_lookups(Arena *arena, const LegacyFilter *filter, CelLookupVec *out) {
    for (size_t i = 0; i < value_item_count(filter->roles); i++) {
        Str namespace_name, name;
        str_cut(value_str(filter->roles.items[i]), ':', &namespace_name, &name);
        if (!VEC_PUSH(arena, out, lookup_of("RoleBinding", namespace_name)))
            return false;
    }
    return value_item_count(filter->cluster_roles) == 0 ||
           (VEC_PUSH(arena, out, lookup_of("ClusterRoleBinding", STR(""))) &&
            VEC_PUSH(arena, out, lookup_of("RoleBinding", STR(""))));
}
