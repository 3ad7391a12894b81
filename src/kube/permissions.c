#include "kube/permissions.h"

// The API server writes `pods "web" is forbidden: User "ann" cannot get resource ...`. A policy's
// denial has other words after its first "forbidden: ", and a webhook's has its own prefix, so
// neither is mistaken for RBAC when it quotes such a message.
bool kube_is_rbac_denial(const KubeReply *reply) {
    size_t at = str_find(reply->message, STR("forbidden: "));
    return reply->status == 403 && at != STR_NPOS &&
           !str_has_prefix(reply->message, STR("admission webhook \"")) &&
           str_has_prefix(str_skip(reply->message, at), STR("forbidden: User \""));
}

static void write_advice(Buf *out, KubeAdvice advice, const char *verbs, KubeTarget target) {
    const char *slash = target.subresource.len ? "/" : "";
    Str where = target.namespace_name;
    if (advice == KUBE_ADVICE_BRIEF) {
        buf_printf(out, "needs %s on %.*s%s%.*s%s%.*s%s%.*s", verbs, STR_ARG(target.resource),
                   target.group.len ? "." : "", STR_ARG(target.group), slash,
                   STR_ARG(target.subresource), where.len ? " in " : "", STR_ARG(where));
        return;
    }
    // The rule is YAML without double quotes, because a log line would escape those.
    buf_printf(out, "%s the RBAC rule {apiGroups: ['%.*s'], resources: [%.*s%s%.*s], verbs: [%s]",
               advice == KUBE_ADVICE_USER ? "you need" : "grant usher", STR_ARG(target.group),
               STR_ARG(target.resource), slash, STR_ARG(target.subresource), verbs);
    if (advice == KUBE_ADVICE_USHER_BY_NAME && target.name.len)
        buf_printf(out, ", resourceNames: ['%.*s']", STR_ARG(target.name));
    buf_add_char(out, '}');
    if (where.len)
        buf_printf(out, " in the namespace %.*s", STR_ARG(where));
    else if (advice == KUBE_ADVICE_USER)
        buf_add_cstr(out, " in the whole cluster");
}

bool kube_is_inconclusive(const KubeReply *reply) {
    return !str_is(value_text(reply->json, "kind"), "Status") || reply->status == 401 ||
           kube_is_rbac_denial(reply);
}

Str kube_permission_advice(Arena *arena, KubeAdvice advice, const char *verbs, KubeTarget target) {
    Buf text = buf_in(arena);
    write_advice(&text, advice, verbs, target);
    return buf_str(&text);
}

Diag kube_explain_failure(const KubeReply *reply, KubeAdvice advice, const char *verbs,
                          KubeTarget target) {
    Diag diag = reply->error;
    if (kube_is_rbac_denial(reply)) {
        Buf text = {0};
        write_advice(&text, advice, verbs, target);
        diag_set_fix(&diag, "%s", buf_cstr(&text));
        buf_free(&text);
    }
    return diag;
}
