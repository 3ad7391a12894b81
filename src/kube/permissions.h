// kube/permissions.h: recognises a request that was refused for lack of an RBAC permission, and
// says which permission to grant. kube/rbac.h builds the rules of usher's own roles.
#pragma once

#include "kube/reply.h"
#include "kube/request.h"

// Who lacks the permission decides the wording.
typedef enum {
    // For usher's ServiceAccount: "grant usher the RBAC rule {...} in the namespace shop".
    KUBE_ADVICE_USHER,
    // Likewise, with `resourceNames` if the target has a name.
    KUBE_ADVICE_USHER_BY_NAME,
    // For the person who runs a command: "you need the RBAC rule {...} in the whole cluster".
    KUBE_ADVICE_USER,
    // For a report's list of what could not be checked: "needs get on pods/proxy in shop".
    KUBE_ADVICE_BRIEF,
} KubeAdvice;

// Whether the authorizer refused the request. Admission and proxies can also answer 403.
bool kube_is_rbac_denial(const KubeReply *reply);

// Whether a failure says nothing about the requested object, as for a missing permission. A reply
// that is no Status comes from something else than the API server, such as a proxy.
bool kube_is_inconclusive(const KubeReply *reply);

// Names the permission for `verbs` (such as "list,watch") on the target's group, resource,
// subresource and namespace.
Str kube_permission_advice(Arena *arena, KubeAdvice advice, const char *verbs, KubeTarget target);

// The error of a failed request. After an RBAC denial, its fix is the permission to grant.
Diag kube_explain_failure(const KubeReply *reply, KubeAdvice advice, const char *verbs,
                          KubeTarget target);
