// doctor/findings.h: what the checks conclude, and how they word it.
//
// All text is made printable as it is added, and every word of a command is quoted for a shell, so
// a check may pass on whatever the cluster said. These calls never fail: the arena remembers.
//
//     Finding *finding = doctor_error(report, hook, "Service %.*s does not exist", STR_ARG(name));
//     finding_evidence(finding, "its namespace is gone too");
//     finding_fix(finding, "If the product was uninstalled, remove what it left behind:");
//     finding_command(finding, "kubectl delete % %", WORDS(doctor_webhook_resource(hook),
//     hook->configuration));
#pragma once

#include "base/printable.h"
#include "doctor/evidence/evidence.h"

typedef enum {
    SEVERITY_ERROR,   // requests fail, or the webhook is skipped, now
    SEVERITY_WARNING, // it works today and will bite later
} DoctorSeverity;

typedef struct {
    Str text;
    bool is_command;
} DoctorFixLine;

typedef struct DoctorReport DoctorReport;

typedef struct {
    DoctorReport *report;
    const char *id;
    DoctorSeverity severity;
    const DoctorWebhook *hook; // NULL if it is about something else, such as a policy
    Str configuration, webhook;
    Str summary; // one sentence with no full stop, as is each piece of evidence
    StrVec evidence;
    Str effect; // what follows from it
    VEC(DoctorFixLine) fix;
} DoctorFinding;

typedef struct {
    const DoctorWebhook *hook; // may be NULL
    Str configuration, webhook;
    const char *check;
    Str reason;
} DoctorUnchecked;

// Start from {.arena, .evidence}.
struct DoctorReport {
    Arena *arena;
    const DoctorEvidence *evidence;
    VEC(DoctorFinding *) findings;
    VEC(DoctorUnchecked) unchecked;
    const char *id;      // of the check that is running
    DoctorFinding spare; // is written to when the arena is full
};

// These add a finding of the running check. They never give NULL.
DoctorFinding *doctor_error(DoctorReport *report, const DoctorWebhook *hook, const char *format,
                            ...) PRINTF_LIKE(3, 4);
DoctorFinding *doctor_warning(DoctorReport *report, const DoctorWebhook *hook, const char *format,
                              ...) PRINTF_LIKE(3, 4);

// For what is no webhook. `name` is shown as its configuration.
DoctorFinding *doctor_finding_about(DoctorReport *report, DoctorSeverity severity, Str name,
                                    const char *format, ...) PRINTF_LIKE(4, 5);

// Says that the running check could not be made. `hook` is NULL for the whole cluster.
void doctor_unchecked(DoctorReport *report, const DoctorWebhook *hook, Str reason);

// True if the cluster answered. If not, the check is listed as not made.
bool doctor_require(DoctorReport *report, const DoctorWebhook *hook, KubeFetchStatus fetch);

// An earlier finding about the hook with that id, or NULL.
const DoctorFinding *doctor_find(const DoctorReport *report, const DoctorWebhook *hook,
                                 const char *id);

bool doctor_has_error(const DoctorReport *report);

void finding_evidence(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds the API server's own words as evidence. NULL adds nothing.
void finding_failure(DoctorFinding *finding, const DoctorCallFailure *failure);

// The error of a call fault gets its effect from the failurePolicy, unless this is called.
void finding_effect(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A sentence of advice. End it with a colon if a command follows.
void finding_fix(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A command to paste. Each % in `pattern` takes the next word, quoted.
#define WORDS(...) (const Str[]){__VA_ARGS__}, sizeof((const Str[]){__VA_ARGS__}) / sizeof(Str)
void finding_command(DoctorFinding *finding, const char *pattern, const Str *words, size_t count);

// The command that sets one field of a hook, such as "timeoutSeconds" or "clientConfig/caBundle",
// or removes it if `value` is absent. It does nothing if the webhooks have changed places.
void fix_patch_webhook(DoctorFinding *finding, const DoctorWebhook *hook, const char *field,
                       Value value);

// The same for a field that is missing. It fails if that has been set since, as by another fix.
void fix_create_in_webhook(DoctorFinding *finding, const DoctorWebhook *hook, const char *field,
                           Value value);
