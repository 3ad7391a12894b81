// cli/probe/command.c: `usher probe`. The checks are in probe/, and output.c prints the results.
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/probe/output.h"

#include <stdio.h>

#define DEFAULT_TIMEOUT_MS 5000

static const Flag tls_flags[] = {
    {"ca", 0, "FILE", "The certificates to trust, in place of the system's roots"},
    {"server-name", 0, "NAME", "The name that the certificate must have, if not the URL's host"},
    {"cert", 0, "FILE", "A client certificate"},
    {"key", 0, "FILE", "Its key (default: the file of --cert)"},
    {NULL},
};

static const Flag other_flags[] = {
    {"wait", 0, "DURATION", "Keep trying for this long, until all are healthy"},
    {"timeout", 0, "DURATION", "The limit for one attempt (default: 5s)"},
    {"output", 'o', "FORMAT", "text or json (default: text)"},
    {NULL},
};

static void on_waiting(Str subject, Str reason) {
    Buf line = {0};
    utf8_add_printable(&line, subject);
    buf_add_cstr(&line, ": ");
    utf8_add_printable(&line, reason);
    fprintf(stderr, "waiting for %s\n", buf_cstr(&line));
    buf_free(&line);
}

static bool read_options(const Args *args, HealthOptions *out, Diag *diag) {
    *out = (HealthOptions){
        .tls_options = {args_text(args, "ca", ""), args_text(args, "cert", ""),
                        args_text(args, "key", str_chars(args_text(args, "cert", ""))),
                        args_text(args, "server-name", "")},
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .waiting = on_waiting,
    };
    // An unset shell variable must not silently change which certificates the probe trusts.
    for (const Flag *flag = tls_flags; flag->name; flag++)
        if (args_has(args, flag->name) && args_text(args, flag->name, "").len == 0)
            return diag_fail(diag, NO_SPAN, "--%s is empty", flag->name);
    if (args_has(args, "key") && !args_has(args, "cert"))
        return diag_fail(diag, NO_SPAN, "--key needs --cert");
    if (out->tls_options.server_name.len && !cert_check_name(out->tls_options.server_name, diag))
        return false;
    if (!args_millis(args, "wait", &out->wait_ms, diag) ||
        !args_millis(args, "timeout", &out->timeout_ms, diag))
        return false;
    return out->timeout_ms > 0 || diag_fail(diag, NO_SPAN, "--timeout must be more than 0");
}

static bool read_targets(const Args *args, HealthProbe **out, Diag *diag) {
    *out = ARENA_NEW(args->arena, HealthProbe, args->operands.len);
    if (!*out)
        return diag_no_memory(diag);
    for (size_t i = 0; i < args->operands.len; i++) {
        if (health_target_parse(args->arena, args->operands.items[i], &(*out)[i].target, diag))
            continue;
        // The error names the target by its position, because its text may hold a password.
        return args->operands.len > 1 &&
               diag_fail(diag, NO_SPAN, "target %zu: %s", i + 1, diag->message);
    }
    return true;
}

static ExitStatus run(const Args *args) {
    static const char *const formats[] = {"text", "json", NULL};
    size_t format = 0, count = args->operands.len;
    HealthOptions options;
    HealthProbe *probes;
    Diag diag = {0};
    if (!args_choice(args, "output", formats, &format, &diag) ||
        !read_options(args, &options, &diag) || !read_targets(args, &probes, &diag) ||
        !health_run(args->arena, &options, probes, count, &diag))
        return command_fail(&diag);
    Buf out = buf_in(args->arena);
    (format == 0 ? probe_write_text : probe_write_json)(&out, args->arena, probes, count);
    if (!command_print(&out, &diag))
        return command_fail(&diag);
    for (size_t i = 0; i < count; i++)
        if (probes[i].verdict.cause)
            return EXIT_FINDINGS;
    return EXIT_OK;
}

const Command probe_command = {
    .name = "probe",
    .operands = "URL...",
    .summary = "Check a server's health over verified HTTPS, and say why that fails",
    .description =
        "Sends a GET to each URL, verifies the server, and lists the checks that fail. There is "
        "no way to turn verification off: when it fails, the cause and its cure are printed.\n\n"
        "In place of a URL, give COMPONENT[@HOST][:PORT][/PATH]:\n"
        "  kube-apiserver            https://127.0.0.1:6443/readyz\n"
        "  kube-scheduler            https://127.0.0.1:10259/healthz\n"
        "  kube-controller-manager   https://127.0.0.1:10257/healthz\n\n"
        "Exits 0 if all are healthy, 1 if one is not, and 2 if a flag or a file is bad.",
    .examples = "usher probe kube-apiserver@10.0.0.5 --ca /etc/kubernetes/pki/ca.crt --wait 60s\n"
                "usher probe kube-scheduler --ca /var/lib/kube-scheduler/kube-scheduler.crt\n"
                "usher probe https://10.244.0.19:10250/readyz --ca ca.crt --server-name a.b.svc\n",
    .groups = (const FlagGroup[]){{"TLS", tls_flags}, {"Other flags", other_flags}, {NULL}},
    .run = run,
};
