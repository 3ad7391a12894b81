#include "doctor/collect/read_only_guard.h"

// The API server answers token and access reviews without storing anything.
static bool is_access_review(Str path) {
    return (str_has_prefix(path, STR("/apis/authorization.k8s.io/")) ||
            str_has_prefix(path, STR("/apis/authentication.k8s.io/"))) &&
           str_has_suffix(path, STR("reviews"));
}

// Whether the path starts with /api/v1/namespaces/NS/pods/NAME/proxy/.
static bool is_pod_proxy(Str path) {
    Str namespace_name, pod;
    return str_take_prefix(&path, STR("/api/v1/namespaces/")) &&
           str_cut(path, '/', &namespace_name, &path) && str_take_prefix(&path, STR("pods/")) &&
           str_cut(path, '/', &pod, &path) && str_has_prefix(path, STR("proxy/"));
}

static bool is_dry_run(Str query) {
    for (Str part; str_next_part(&query, '&', &part);)
        if (str_is(part, "dryRun=All"))
            return true;
    return false;
}

const char *read_only_guard_refusal(const KubeRequest *request, bool read_only) {
    Str method = str_from(request->method ? request->method : "GET"), path, query;
    str_cut(request->path, '?', &path, &query);
    bool is_post = str_is(method, "POST");
    if (str_is(method, "GET") || (is_post && is_access_review(path)))
        return NULL;
    if (!is_post && !str_is(method, "PATCH") && !str_is(method, "PUT"))
        return "usher never deletes while it diagnoses, not even as a dry run";
    if (!is_dry_run(query) && !(is_post && is_pod_proxy(path)))
        return "usher stores nothing while it diagnoses";
    return read_only ? "--read-only forbids dry runs and direct reviews" : NULL;
}
