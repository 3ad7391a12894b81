// doctor/findings.h: what the checks conclude, and how they word it.
//
// All text is made printable as it is added, and every word of a command is quoted for a shell, so
// a check may pass on whatever the cluster said. These calls never fail: the arena remembers.
//
//     Finding *finding = report_error(report, hook, "Service %.*s does not exist", STR_ARG(name));
//     finding_evidence(finding, "its namespace is gone too");
//     finding_fix(finding, "If the product was uninstalled, remove what it left behind:");
//     finding_command(finding, "kubectl delete % %", WORDS(hook_resource(hook),
//     hook->configuration));
#pragma once

#include "doctor/evidence.h"
#include "doctor/text.h"

typedef enum {
    SEVERITY_ERROR,   // requests fail, or the webhook is skipped, now
    SEVERITY_WARNING, // it works today and will bite later
} Severity;

typedef struct {
    Str text;
    bool is_command;
} FixLine;

typedef struct Report Report;

typedef struct {
    Report *report;
    const char *id;
    Severity severity;
    const Hook *hook; // NULL if it is about something else, such as a policy
    Str configuration, webhook;
    Str summary; // one sentence with no full stop, as is each piece of evidence
    StrVec evidence;
    Str effect; // what follows from it
    VEC(FixLine) fix;
} Finding;

typedef struct {
    const Hook *hook; // may be NULL
    Str configuration, webhook;
    const char *check;
    Str reason;
} Unchecked;

// Start from {.arena, .evidence}.
struct Report {
    Arena *arena;
    const Evidence *evidence;
    VEC(Finding *) findings;
    VEC(Unchecked) unchecked;
    const char *id; // of the check that is running
    Finding spare;  // is written to when the arena is full
};

// These add a finding of the running check. They never give NULL.
Finding *report_error(Report *report, const Hook *hook, const char *format, ...) PRINTF_LIKE(3, 4);
Finding *report_warning(Report *report, const Hook *hook, const char *format, ...)
    PRINTF_LIKE(3, 4);

// For what is no webhook. `name` is shown as its configuration.
Finding *report_about(Report *report, Severity severity, Str name, const char *format, ...)
    PRINTF_LIKE(4, 5);

// Says that the running check could not be made. `hook` is NULL for the whole cluster.
void report_unchecked(Report *report, const Hook *hook, Str reason);

// True if the cluster answered. If not, the check is listed as not made.
bool report_needs(Report *report, const Hook *hook, Had had);

// An earlier finding about the hook with that id, or NULL.
const Finding *report_find(const Report *report, const Hook *hook, const char *id);

bool report_has_error(const Report *report);

void finding_evidence(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds the API server's own words as evidence. NULL adds nothing.
void finding_failure(Finding *finding, const CallFailure *failure);

// The error of a call fault gets its effect from the failurePolicy, unless this is called.
void finding_effect(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A sentence of advice. End it with a colon if a command follows.
void finding_fix(Finding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A command to paste. Each % in `pattern` takes the next word, quoted.
#define WORDS(...) (const Str[]){__VA_ARGS__}, sizeof((const Str[]){__VA_ARGS__}) / sizeof(Str)
void finding_command(Finding *finding, const char *pattern, const Str *words, size_t count);

// The command that sets one field of a hook, such as "timeoutSeconds" or "clientConfig/caBundle",
// or removes it if `value` is absent. It does nothing if the webhooks have changed places.
void finding_patch_hook(Finding *finding, const Hook *hook, const char *field, Value value);

// The same for a field that is missing. It fails if that has been set since, as by another fix.
void finding_create_in_hook(Finding *finding, const Hook *hook, const char *field, Value value);
