// scan/finding.h: a finding is one entry of a policy report's `results`, without the object that it
// is about and without a timestamp. It is a plain map that does not point into any policy, so it
// can be kept, shared between objects, and compared with what a stored report holds.
#pragma once

#include "policy/dialect/report_fields.h"
#include "scan/object.h"

// In ascending order of severity.
typedef enum {
    FINDING_PASS,
    FINDING_SKIP,
    FINDING_ERROR,
    FINDING_WARN,
    FINDING_FAIL,
    FINDING_RESULT_COUNT,
} FindingResult;

// "pass", "skip", "error", "warn" and "fail".
extern const char *const finding_result_names[FINDING_RESULT_COUNT];

// A longer message, or value of a property, is cut.
#define FINDING_MAX_TEXT 1024

// The property `process` of a finding, which says what made it.
#define FINDING_FROM_SCAN "background scan"
#define FINDING_FROM_PREVIEW "warn mode"

typedef struct {
    BoundPolicy bound; // the binding may be NULL, and so may the policy if it does not load
    bool is_native;    // as for policy_report_fields
    Str policy_name;   // from scan_policy_name
    FindingResult result;
    Str message;      // a pass with no message is only counted
    Value properties; // a map of strings; may be absent
    // A map from the finding_binding_id of each binding to the property `definedIn`, which names
    // the objects that hold it and its policy. May be absent.
    Value sources;
} FindingInput;

// Absent if the policy asks to be left out of reports.
Value finding_make(Arena *arena, const FindingInput *input);

// A finding that says why something was not checked.
Value finding_not_checked(Arena *arena, FindingInput input, Str why);

typedef struct {
    bool is_native;
    bool is_enforced; // false in an installation in warn mode
    Value secrets;    // a list of the Secrets that the evaluation has read
    Value sources;    // as in FindingInput
    Str found_in;     // the object's kind, if its findings count under a workload; else empty
} FindingContext;

// Appends a finding for each outcome of the scan of `object`. No data of a Secret is in them: a
// text that may have been computed from such data is replaced as a whole.
void findings_add_scan(const ScanObject *scan, Value object, const FindingContext *context,
                       ListBuilder *out);

// ---- Reading a finding, or a result of a stored report ----

// FINDING_RESULT_COUNT if it is none of them.
FindingResult finding_result(Value finding);

bool finding_is_listed(Value finding);
bool finding_is_not_checked(Value finding);
bool finding_is_preview(Value finding);

// These tell a policy, or one binding of it, from all others, as the key of a map.
Value finding_policy_id(Value finding);
Value finding_binding_id(Value finding);
Value finding_id_of_policy(const Policy *policy, bool is_native, Str policy_name);
Value finding_id_of_binding(BoundPolicy bound, bool is_native, Str policy_name);
