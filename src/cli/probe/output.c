#include "cli/probe/output.h"

#include "base/printable.h"
#include "cli/help/help.h"
#include "cli/plugin.h"
#include "data/build.h"
#include "data/json.h"
#include "host/clock.h"

#define INDENT 8

static void add_flag(Buf *out, const char *name, Str value) {
    if (value.len == 0)
        return;
    buf_printf(out, " --%s ", name);
    shell_add_word(out, value);
}

// The probe command to run after the fix. Empty if the verdict suggests none.
static Str next_command(Arena *arena, const HealthVerdict *verdict) {
    const HealthTlsOptions *tls_options = &verdict->next_tls_options;
    Buf out = buf_in(arena);
    if (verdict->next_target.len == 0)
        return STR("");
    buf_printf(&out, "%s probe ", plugin_program());
    shell_add_word(&out, verdict->next_target);
    add_flag(&out, "ca", tls_options->ca_path);
    add_flag(&out, "server-name", tls_options->server_name);
    add_flag(&out, "cert", tls_options->cert_path);
    if (!str_eq(tls_options->key_path, tls_options->cert_path))
        add_flag(&out, "key", tls_options->key_path);
    return buf_str(&out);
}

static Str date_of(Arena *arena, int64_t seconds) {
    Buf out = buf_in(arena);
    clock_add_date(&out, seconds);
    return buf_str(&out);
}

static void write_line(Buf *out, Arena *arena, const char *lead, Str text) {
    buf_printf(out, "%*s%s%.*s\n", INDENT, "", lead, STR_ARG(str_printable(arena, text)));
}

static void write_failure(Buf *out, Arena *arena, const HealthVerdict *verdict) {
    write_line(out, arena, "",
               str_format(arena, "%s: %.*s", verdict->cause, STR_ARG(verdict->summary)));
    for (size_t i = 0; i < verdict->checks.len; i++) {
        const HealthCheck *check = &verdict->checks.items[i];
        if (!check->ok)
            write_line(out, arena, "- ",
                       str_format(arena, "%.*s failed: %.*s", STR_ARG(check->name),
                                  STR_ARG(check->reason)));
    }
    for (size_t i = 0; i < verdict->evidence.len; i++)
        write_line(out, arena, "- ", verdict->evidence.items[i]);
    help_write_wrapped(out, str_concat(arena, STR("fix: "), str_printable(arena, verdict->fix)), 0,
                       INDENT);
    if (verdict->next_target.len)
        buf_printf(out, "%*sthen: %.*s\n", INDENT, "", STR_ARG(next_command(arena, verdict)));
}

void probe_write_text(Buf *out, Arena *arena, const HealthProbe *probes, size_t count) {
    for (const HealthProbe *probe = probes; probe < probes + count; probe++) {
        const HealthVerdict *verdict = &probe->verdict;
        buf_printf(out, "%-*s%.*s", INDENT, verdict->cause ? "FAILED" : "ok",
                   STR_ARG(str_printable(arena, health_target_url(arena, &probe->target))));
        if (probe->target.is_shorthand)
            buf_printf(out, " (%s)", probe->target.component->name);
        if (!verdict->cause && verdict->checks.len)
            buf_printf(out, ", %zu %s", verdict->checks.len,
                       verdict->checks.len == 1 ? "check passes" : "checks pass");
        if (!verdict->cause && verdict->certs.len)
            buf_printf(out, ", certificate valid until %.*s",
                       STR_ARG(date_of(arena, verdict->certs.items[0].not_after)));
        buf_add_char(out, '\n');
        if (verdict->cause)
            write_failure(out, arena, verdict);
    }
}

static Value text_or_absent(Arena *arena, Str text) {
    return text.len ? value_string(str_printable(arena, text)) : NO_VALUE;
}

static void add_texts(ListBuilder *list, const StrVec *texts) {
    for (size_t i = 0; i < texts->len; i++)
        list_add(list, value_string(str_printable(list->arena, texts->items[i])));
}

static Value certificate_value(Arena *arena, const CertInfo *cert) {
    ListBuilder names = {.arena = arena};
    add_texts(&names, &cert->dns_names);
    add_texts(&names, &cert->ips);
    return MAP_OF(arena, FIELD("subject", text_or_absent(arena, cert->subject)),
                  FIELD("issuer", text_or_absent(arena, cert->issuer)),
                  FIELD("names", list_finish(&names)),
                  FIELD("notBefore", value_string(date_of(arena, cert->not_before))),
                  FIELD("notAfter", value_string(date_of(arena, cert->not_after))),
                  FIELD("sha256", value_string(cert->fingerprint)));
}

static Value probe_value(Arena *arena, const HealthProbe *probe) {
    const HealthVerdict *verdict = &probe->verdict;
    ListBuilder checks = {.arena = arena}, evidence = {.arena = arena};
    for (size_t i = 0; i < verdict->checks.len; i++) {
        const HealthCheck *check = &verdict->checks.items[i];
        list_add(&checks, MAP_OF(arena, FIELD("name", text_or_absent(arena, check->name)),
                                 FIELD("ok", value_bool(check->ok)),
                                 FIELD("reason", text_or_absent(arena, check->reason))));
    }
    add_texts(&evidence, &verdict->evidence);
    return MAP_OF(arena, FIELD("target", value_string(probe->target.given)),
                  FIELD("url", value_string(health_target_url(arena, &probe->target))),
                  FIELD("healthy", value_bool(!verdict->cause)),
                  FIELD("verified", value_bool(verdict->verified)),
                  FIELD("status", verdict->status ? value_int(verdict->status) : NO_VALUE),
                  FIELD("cause", text_or_absent(arena, str_from(verdict->cause))),
                  FIELD("summary", text_or_absent(arena, verdict->summary)),
                  FIELD("evidence", list_finish(&evidence)),
                  FIELD("fix", text_or_absent(arena, verdict->fix)),
                  FIELD("command", text_or_absent(arena, next_command(arena, verdict))),
                  FIELD("checks", list_finish(&checks)),
                  FIELD("certificate", verdict->certs.len
                                           ? certificate_value(arena, verdict->certs.items)
                                           : NO_VALUE),
                  FIELD("attempts", value_int((int64_t)probe->attempts)),
                  FIELD("milliseconds", value_int((int64_t)probe->elapsed_ms)));
}

void probe_write_json(Buf *out, Arena *arena, const HealthProbe *probes, size_t count) {
    ListBuilder results = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        list_add(&results, probe_value(arena, &probes[i]));
    json_write(out, MAP_OF(arena, FIELD("results", list_finish(&results))), JSON_PRETTY);
    buf_add_char(out, '\n');
    out->failed |= arena->exhausted;
}
