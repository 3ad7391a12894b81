#include "cli/flags/process.h"

#include "host/environment.h"
#include "host/log.h"

// The default firewall of a private GKE cluster lets the control plane reach this port.
#define DEFAULT_PORT 10250

const Flag log_flags[] = {
    {"log-format", 0, "text|json", "The form of each line (default: text)"},
    {"log-level", 0, "debug|info|warn|error", "The least level that is logged (default: info)"},
    {NULL},
};

static void report_as_text(const Diag *diag) {
    command_fail(diag);
}

static void report_as_json(const Diag *diag) {
    log_diag(LOG_ERROR, "cannot start", diag);
}

bool log_flags_apply(const Args *args, StartFailureReporter **report, Diag *diag) {
    size_t format = LOG_TEXT, level = LOG_INFO;
    *report = report_as_text;
    if (!args_choice(args, "log-format", log_format_names, &format, diag) ||
        !args_choice(args, "log-level", log_level_names, &level, diag))
        return false;
    log_configure((LogFormat)format, (LogLevel)level);
    if (format == LOG_JSON)
        *report = report_as_json;
    return true;
}

bool process_is_in_pod(void) {
    return environment_get("KUBERNETES_SERVICE_HOST").len > 0;
}

bool listen_flags_read(const Args *args, ListenOptions *out, Diag *diag) {
    int64_t port = DEFAULT_PORT;
    if (!args_int(args, "port", 0, UINT16_MAX, &port, diag))
        return false;
    *out = (ListenOptions){args_all(args, "bind"), process_is_in_pod(), (uint16_t)port};
    return true;
}
