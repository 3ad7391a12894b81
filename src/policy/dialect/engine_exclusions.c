#include "policy/dialect/engine_exclusions.h"

#include "policy/dialect/dialect.h"

const EngineExclusions *engine_exclusions_named(Str engine) {
    for (const PolicyDialect *const *dialect = policy_dialects; *dialect; dialect++)
        if ((*dialect)->exclusions && str_is(engine, (*dialect)->exclusions->engine))
            return (*dialect)->exclusions;
    return NULL;
}

static bool has_word(const char *words, Str word) {
    return words && word.len > 0 && str_is_one_of(word, words);
}

bool engine_exclusions_has_namespace(const EngineExclusions *exclusions, Str name) {
    return has_word(exclusions->namespaces, name);
}

// With `takes_wildcard`, the resource "*" stands for that of any word.
static bool has_subresource(const char *words, Str resource, Str subresource, bool takes_wildcard) {
    for (Str rest = str_from(words), word, first, second; str_next_part(&rest, ' ', &word);)
        if (str_cut(word, '/', &first, &second) && str_eq(second, subresource) &&
            (str_eq(first, resource) || (takes_wildcard && str_is(resource, "*"))))
            return true;
    return false;
}

bool engine_exclusions_has_resource(const EngineExclusions *exclusions, Str resource,
                                    Str subresource) {
    if (has_word(exclusions->resources, resource))
        return true;
    if (subresource.len == 0 || str_is(subresource, "*"))
        return false;
    return has_subresource(exclusions->subresources, resource, subresource, false) ||
           (exclusions->only_subresources &&
            !has_subresource(exclusions->only_subresources, resource, subresource, true));
}

bool engine_exclusions_has_request(const EngineExclusions *exclusions,
                                   const AdmissionRequest *request) {
    Value groups = value_field(request->user_info, "groups");
    for (size_t i = 0; i < value_item_count(groups); i++)
        if (has_word(exclusions->user_groups, value_str(groups.items[i])))
            return true;
    return (exclusions->operations & (1u << request->operation)) ||
           engine_exclusions_has_namespace(exclusions, request->namespace_name) ||
           engine_exclusions_has_resource(exclusions, request->request_resource.resource,
                                          request->request_subresource);
}
