// doctor/findings.h: the report that the checks write: findings, and checks that could not be made.
//
// All text is escaped for the terminal as it is added, and every word of a command is quoted for a
// shell, so a check may pass on untrusted text from the cluster. These calls never fail. If memory
// runs out, the report's arena is marked as exhausted, and the caller tests that once at the end.
//
//     DoctorFinding *finding = doctor_error(report, webhook, "%.*s is down", STR_ARG(name));
//     finding_evidence(finding, "it is scaled to zero replicas");
//     finding_fix(finding, "Start it again:");
//     finding_command(finding, "kubectl scale % --replicas=1", WORDS(name));
#pragma once

#include "base/printable.h"
#include "doctor/evidence/admitter.h"

typedef enum {
    SEVERITY_ERROR,   // requests fail, or the webhook is skipped, now
    SEVERITY_WARNING, // it works today, but is likely to cause a failure later
    SEVERITY_NOTE,    // worth knowing, but needs no action; it changes no status
} DoctorSeverity;

typedef enum {
    CHANGE_SETS,
    CHANGE_APPENDS,     // adds to a list, and keeps what is there
    CHANGE_STARTS_LIST, // sets a webhook's list, which is missing or empty, to `item` alone
    CHANGE_REMOVES,     // removes a webhook, or a whole configuration
} DoctorChangeKind;

// What a command changes, so that doctor/checks/script.h can find commands that conflict.
typedef struct {
    Str object; // the same text for the same object; empty if nothing else may change it
    Str field;  // a JSON Pointer, which is empty for the whole object
    DoctorChangeKind kind;
    bool fails_if_repeated;
    const DoctorWebhook *webhook; // if `field` is within one
    Value item;
} DoctorChange;

typedef struct {
    Str text;
    bool is_command;  // it is safe to run as it stands, and is listed in `commands`
    bool is_verbatim; // it is for a shell, whether or not it is safe, so it must not be wrapped
    DoctorChange change;
} DoctorFixLine;

typedef struct DoctorReport DoctorReport;

typedef struct {
    DoctorReport *report;
    const char *id;
    DoctorSeverity severity;
    const DoctorWebhook *webhook; // NULL if the finding is about a policy or the cluster
    Str configuration, webhook_name;
    Str summary; // one sentence with no full stop, as is each piece of evidence
    StrVec evidence;
    Str effect; // the consequence for requests
    VEC(DoctorFixLine) fix;
    // The fix sends more requests to the webhook or policy, which is harmful while that is broken.
    bool widens;
    bool spans_servers; // a finding with this summary has the same cause, whatever its server
} DoctorFinding;

typedef VEC(DoctorFinding *) DoctorFindingVec;

// "error", "warning" or "note".
const char *doctor_severity_name(DoctorSeverity severity);

typedef struct {
    const DoctorWebhook *webhook; // may be NULL
    Str configuration, webhook_name;
    const char *check;
    Str reason;
} DoctorUnchecked;

// Start from {.arena, .evidence}.
struct DoctorReport {
    Arena *arena;
    const DoctorEvidence *evidence;
    DoctorFindingVec findings; // errors and warnings
    DoctorFindingVec notes;    // doctor_run_check moves them here once their check has run
    VEC(DoctorUnchecked) unchecked;
    VEC(const DoctorWebhook *) suspects; // a finding names each as one of several possible causes
    DoctorAdmitterVec admitters;         // of the evidence; set by doctor_run_check
    const char *id;                      // of the check that is running
    // Handed out when the arena is full, so that callers need not test for NULL.
    DoctorFinding spare;
};

// These add a finding for the running check, and never return NULL. `webhook` is NULL if the
// finding is about the cluster as a whole.
DoctorFinding *doctor_error(DoctorReport *report, const DoctorWebhook *webhook, const char *format,
                            ...) PRINTF_LIKE(3, 4);
DoctorFinding *doctor_finding(DoctorReport *report, const DoctorWebhook *webhook,
                              DoctorSeverity severity, const char *format, ...) PRINTF_LIKE(4, 5);

// Adds a finding about something other than a webhook. `name` is shown as its configuration.
DoctorFinding *doctor_finding_about(DoctorReport *report, DoctorSeverity severity, Str name,
                                    const char *format, ...) PRINTF_LIKE(4, 5);

// Adds a finding about the admitter's webhook or policy.
DoctorFinding *doctor_finding_for(DoctorReport *report, const DoctorAdmitter *admitter,
                                  DoctorSeverity severity, const char *format, ...)
    PRINTF_LIKE(4, 5);

// Records that the running check could not be made. `webhook` is NULL if that applies to the whole
// cluster.
void doctor_unchecked(DoctorReport *report, const DoctorWebhook *webhook, Str reason);

// Returns true if the cluster answered the request. Otherwise records the running check as not
// made, with the reason.
bool doctor_require(DoctorReport *report, const DoctorWebhook *webhook, KubeFetchStatus fetch);

// Like doctor_require, for a webhook or a policy.
bool doctor_require_for(DoctorReport *report, const DoctorAdmitter *admitter,
                        KubeFetchStatus fetch);

// An earlier finding of the check `id` about this webhook, or NULL.
const DoctorFinding *doctor_find(const DoctorReport *report, const DoctorWebhook *webhook,
                                 const char *id);

// Whether the finding is about the admitter's webhook or policy.
bool finding_is_about(const DoctorFinding *finding, const DoctorAdmitter *admitter);

// A suspect has no finding of its own, but is not known to be healthy either.
void doctor_add_suspect(DoctorReport *report, const DoctorWebhook *webhook);
bool doctor_is_suspect(const DoctorReport *report, const DoctorWebhook *webhook);

bool doctor_has_error(const DoctorReport *report);

void finding_evidence(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// Adds the API server's error message as evidence. Does nothing if `failure` is NULL.
void finding_failure(DoctorFinding *finding, const DoctorCallFailure *failure);

// Adds the Event as evidence, unless it is absent.
void finding_event(DoctorFinding *finding, Value event);

// Sets the effect. Without this call, an error from a `call_fault` check gets an effect that
// follows from the webhook's failurePolicy.
void finding_effect(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A sentence of advice. End it with a colon if a command follows.
void finding_fix(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// A command to paste. Each % in `pattern` takes the next word, quoted. Scripts run these unread, so
// the command must need no terminal and no decision, and must break or weaken nothing that works.
#define WORDS(...) (const Str[]){__VA_ARGS__}, sizeof((const Str[]){__VA_ARGS__}) / sizeof(Str)
void finding_command(DoctorFinding *finding, const char *pattern, const Str *words, size_t count);

// Says what the last command changes.
void finding_changes(DoctorFinding *finding, DoctorChange change);

// A command that is right only if the reader decides so. It is printed as a shell comment.
void finding_suggestion(DoctorFinding *finding, const char *pattern, const Str *words,
                        size_t count);

// Turns all the finding's commands so far into suggestions.
void finding_only_suggest(DoctorFinding *finding);

// The same, and if there was a command, adds a sentence that says why it may do harm.
void finding_withhold(DoctorFinding *finding, const char *format, ...) PRINTF_LIKE(2, 3);

// The text of a command, as finding_command would add it.
Str doctor_command_text(const DoctorReport *report, const char *pattern, const Str *words,
                        size_t count);
