// data/scalar/names.h: Kubernetes' rules for names, label keys and label values, with the messages
// that the API server gives. Nothing here allocates.
#pragma once

#include "base/str.h"

typedef enum {
    NAME_DNS_LABEL,      // RFC 1123: a namespace, a container
    NAME_DNS_SUBDOMAIN,  // most objects
    NAME_DNS_1035_LABEL, // a Service: a label that starts with a letter
    NAME_QUALIFIED,      // the key of a label or annotation: [subdomain/]name
    NAME_LABEL_VALUE,
} NameRule;

// The messages are static strings, in the API server's order. A valid name has none.
typedef struct {
    size_t count;
    const char *messages[4];
} NameProblems;

NameProblems names_check(NameRule rule, Str name);

// The first message, or NULL if the name is valid.
static inline const char *names_problem(NameRule rule, Str name) {
    return names_check(rule, name).messages[0];
}

// The least that the name of any object must meet, since it becomes a part of a URL.
static inline bool names_is_path_segment(Str name) {
    return !str_is(name, ".") && !str_is(name, "..") && !str_contains(name, STR("/")) &&
           !str_contains(name, STR("%"));
}

// Splits the user name of a ServiceAccount. False for any other user.
static inline bool names_split_service_account(Str user, Str *namespace_name, Str *name) {
    return str_take_prefix(&user, STR("system:serviceaccount:")) &&
           str_cut(user, ':', namespace_name, name);
}
