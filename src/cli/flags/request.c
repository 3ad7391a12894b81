#include "cli/flags/request.h"

#include "host/clock.h"

#define DEFAULT_USER "usher"

const Flag request_flags[] = {
    {"namespace", 'n', "NAME", "The namespace of objects that name none (default: default)"},
    {"as", 0, "USER", "The user who makes the request (default: " DEFAULT_USER ")"},
    {"as-group", 0, "GROUP", "A group of that user", .repeats = true},
    {NULL},
};

const Flag now_flags[] = {
    {"now", 0, "TIME", "The time of each request, as 2025-01-31T12:00:00Z (default: the present)"},
    {NULL},
};

DryRunOptions request_flags_read(const Args *args) {
    StrVec groups = args_all(args, "as-group");
    return (DryRunOptions){
        .namespace_name = args_text(args, "namespace", "default"),
        .user_info = preview_user(args->arena, args_text(args, "as", DEFAULT_USER), &groups),
        .time = request_time(clock_unix_nanos()),
    };
}

bool operation_flag_read(const Args *args, AdmissionOperation *out, Diag *diag) {
    Str given = args_text(args, "operation", args_has(args, "old") ? "UPDATE" : "CREATE");
    for (*out = OPERATION_CREATE; *out <= OPERATION_DELETE; (*out)++)
        if (str_eq_nocase(given, operation_name(*out)))
            return *out == OPERATION_UPDATE || !args_has(args, "old") ||
                   diag_fail(diag, NO_SPAN, "--old goes only with --operation UPDATE");
    diag_set_fix(diag, "for a CONNECT or a subresource, give an AdmissionReview as the FILE");
    return diag_fail(diag, NO_SPAN, "--operation must be CREATE, UPDATE or DELETE, not '%.*s'",
                     STR_ARG(given));
}

bool now_flags_read(const Args *args, DryRunOptions *options, Diag *diag) {
    if (!args_has(args, "now"))
        return true;
    Str text = args_text(args, "now", "");
    options->time = request_parse_time(text);
    return value_exists(options->time) ||
           diag_fail(diag, NO_SPAN, "--now must be a time such as 2025-01-31T12:00:00Z, not '%.*s'",
                     STR_ARG(text));
}
