#include "doctor/evidence/symptom.h"

// The first matching fragment wins. Errors about a webhook's response come first, because they may
// quote the webhook's own text, which could contain any other fragment.
static const struct {
    const char *fragment;
    DoctorSymptom symptom;
} fragments[] = {
    {"received invalid webhook response", SYMPTOM_BAD_RESPONSE},
    // Older API servers give these without the words above.
    {"expected webhook response of", SYMPTOM_BAD_RESPONSE},
    {"expected response.uid=", SYMPTOM_BAD_RESPONSE},
    {"webhook response was absent", SYMPTOM_BAD_RESPONSE},
    {"webhook returned response.patch", SYMPTOM_BAD_RESPONSE},
    {"webhook may not return response.patch", SYMPTOM_BAD_RESPONSE},
    {"an error on the server", SYMPTOM_BAD_RESPONSE},
    {"couldn't get version/kind", SYMPTOM_BAD_RESPONSE},
    {"unknown conversion", SYMPTOM_BAD_RESPONSE},
    {"the server could not find the requested resource", SYMPTOM_PATH_NOT_FOUND},
    {"unable to load root certificates", SYMPTOM_BUNDLE_NOT_PEM},
    {"no service port ", SYMPTOM_NO_SERVICE_PORT},
    {"no endpoints available for service", SYMPTOM_NO_ENDPOINTS},
    {"unsupported service type", SYMPTOM_NO_ENDPOINTS},
    {"No agent available", SYMPTOM_NO_TUNNEL},
    {"proxyconnect ", SYMPTOM_PROXY},
    {"no such host", SYMPTOM_NO_SUCH_HOST},
    {"dial tcp: lookup ", SYMPTOM_NO_SUCH_HOST},
    {"Address is not allowed", SYMPTOM_ADDRESS_NOT_ALLOWED},
    {"network is unreachable", SYMPTOM_NO_ROUTE},
    {"no route to host", SYMPTOM_NO_ROUTE},
    {"connection refused", SYMPTOM_REFUSED},
    {"TLS handshake timeout", SYMPTOM_HANDSHAKE_TIMEOUT},
    {"while waiting for connection", SYMPTOM_DIAL_TIMEOUT},
    {"connect: connection timed out", SYMPTOM_DIAL_TIMEOUT},
    {"first record does not look like a TLS handshake", SYMPTOM_NOT_TLS},
    {"server gave HTTP response to HTTPS client", SYMPTOM_NOT_TLS},
    {"tls: certificate required", SYMPTOM_CLIENT_CERTIFICATE},
    {"remote error: tls: bad certificate", SYMPTOM_CLIENT_CERTIFICATE},
    {"remote error: tls: unknown certificate", SYMPTOM_CLIENT_CERTIFICATE},
    {"certificate has expired or is not yet valid", SYMPTOM_EXPIRED},
    {"certificate is not valid for any names", SYMPTOM_NO_NAMES},
    {"certificate is valid for ", SYMPTOM_WRONG_NAME},
    {"relies on legacy Common Name field", SYMPTOM_WRONG_NAME},
    {"doesn't contain any IP SANs", SYMPTOM_WRONG_NAME},
    {"certificate signed by unknown authority", SYMPTOM_UNKNOWN_AUTHORITY},
    {"x509: ", SYMPTOM_UNFIT_CERTIFICATE},
    {"tls: ", SYMPTOM_TLS_ALERT},
    {"context deadline exceeded", SYMPTOM_DEADLINE},
    {"Client.Timeout exceeded", SYMPTOM_DEADLINE},
    {"connection reset by peer", SYMPTOM_HUNG_UP},
    {"broken pipe", SYMPTOM_HUNG_UP},
    {"client certificate", SYMPTOM_CLIENT_CERTIFICATE}, // in an HTTP response, as from usher
};

// Go's transport gives nothing but the status line of a proxy that refuses a CONNECT.
static const char *const proxy_refusals[] = {
    "Service Unavailable", "Forbidden",        "Bad Gateway",
    "Gateway Timeout",     "Gateway Time-out", "Proxy Authentication Required",
};

Str text_between(Str text, const char *before, const char *after) {
    size_t start = str_find(text, str_from(before));
    if (start == STR_NPOS)
        return STR("");
    Str rest = str_skip(text, start + strlen(before));
    size_t end = str_find(rest, str_from(after));
    return end == STR_NPOS ? STR("") : str_slice(rest, 0, end);
}

bool text_has_any(Str text, const char *const *parts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_contains(text, str_from(parts[i])))
            return true;
    return false;
}

Str text_after(Str text, Str mark) {
    size_t at = str_find(text, mark);
    return at == STR_NPOS ? text : str_skip(text, at + mark.len);
}

Str symptom_cause(Str message) {
    if (symptom_failed_webhook(message).len)
        message = text_after(text_after(message, STR("failed calling webhook \"")), STR("\": "));
    else if (str_contains(message, STR("conversion webhook for ")))
        message = text_after(text_after(message, STR("conversion webhook for ")), STR(" failed: "));
    str_take_prefix(&message, STR("failed to call webhook: "));
    str_take_prefix(&message, STR("error trying to reach service: "));
    return str_has_prefix(message, STR("Post \"")) ? text_after(message, STR("\": ")) : message;
}

DoctorSymptom symptom_of(Str error) {
    Str cause = symptom_cause(error);
    for (size_t i = 0; i < COUNT_OF(fragments); i++)
        if (str_contains(cause, str_from(fragments[i].fragment)))
            return fragments[i].symptom;
    for (size_t i = 0; i < COUNT_OF(proxy_refusals); i++)
        if (str_is(cause, proxy_refusals[i]))
            return SYMPTOM_PROXY;
    if (str_has_prefix(cause, STR("service \"")) && str_contains(cause, STR("\" not found")))
        return SYMPTOM_NO_SERVICE;
    if (str_has_prefix(cause, STR("endpoints \"")) && str_contains(cause, STR("\" not found")))
        return SYMPTOM_NO_ENDPOINTS;
    if (str_contains(cause, STR("i/o timeout")))
        return str_contains(cause, STR("dial tcp")) ? SYMPTOM_DIAL_TIMEOUT : SYMPTOM_DEADLINE;
    return str_has_suffix(cause, STR("EOF")) ? SYMPTOM_HUNG_UP : SYMPTOM_OTHER;
}

Str symptom_failed_webhook(Str message) {
    // A denial may quote any error, such as that of a write that the webhook tried itself.
    if (str_find(message, STR("\" denied the request")) <
        str_find(message, STR("failed calling webhook \"")))
        return STR("");
    return text_between(message, "failed calling webhook \"", "\"");
}

Str symptom_denying_webhook(Str message) {
    if (symptom_failed_webhook(message).len)
        return STR("");
    return text_between(message, "admission webhook \"", "\" denied the request");
}
