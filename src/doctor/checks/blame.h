// doctor/checks/blame.h: finds out whose fault something is, and files the finding under that name.
#pragma once

#include "doctor/check.h"
#include "doctor/checkpoint.h"
#include "doctor/trials.h"

// A finding under the checkpoint's webhook, or under its policy.
Finding *report_at(Report *report, const Checkpoint *checkpoint, Severity severity, Str summary);

// As report_needs.
bool report_needs_at(Report *report, const Checkpoint *checkpoint, Had had);

// The hook's trials, if they say anything about it. If not, gives NULL and lists the running check
// as not made, unless it is known why calls to the hook fail.
const Trials *report_needs_trials(Report *report, const Hook *hook);

// The same for one trial: RESPONSE_NONE if it does not apply or was not answered.
Response report_needs_trial(Report *report, const Hook *hook, TrialKind kind);

// For what a dry run of `request` showed, which any mutating webhook on its way may have caused.
// Those that answered a direct review are judged by that, and are no suspects. A sole suspect gets
// the finding; several get one between them. NULL if there is nothing to add for this hook.
Finding *report_suspect(Report *report, const Hook *hook, const Request *request, Severity severity,
                        Str summary);

// The same for an Event that names no webhook, in which a controller's Pod was refused. NULL too if
// a suspect has changed since. `is_cleared` may be NULL.
Finding *report_event_suspects(Report *report, Value event, bool (*is_cleared)(const Hook *),
                               Str summary);

// Whether an Event is recent, and came after `since`.
bool event_is_current(const Evidence *evidence, Value event, int64_t since);

// The first current Event whose message holds both texts, or absent.
Value event_about(const Evidence *evidence, int64_t since, Str one, Str other);

// Adds the Event as evidence, unless it is absent.
void finding_event(Finding *finding, Value event);
