// scan/policy_report.h: turns the findings about the objects of one namespace, or about the
// cluster-scoped objects, into the `results` and `summary` of a policy report.
//
// An object counts under its workload, once. Passes are only counted. The same findings always give
// the same results in the same order, whichever process has made them.
#pragma once

#include "scan/finding.h"

// The limits of one report's `results`. etcd stores no object over 1.5 MiB.
#define POLICY_REPORT_MAX_RESULTS 1000
#define POLICY_REPORT_MAX_BYTES (768 * KIB)

typedef struct {
    Value subject;  // from policy_report_subject
    Value findings; // a list, which may be from policy_report_split_messages
} PolicyReportObject;

typedef struct {
    Str namespace_name; // empty for the cluster's report
    VEC(PolicyReportObject) objects;
    Value notes; // a list of the findings that are about no object
    // A map with `true` for the finding_policy_id of each policy whose findings count.
    Value policies;
    int64_t now; // in seconds since 1970

    // The `results` of the stored report, or absent. An unchanged result keeps its timestamp. A
    // result is kept if nobody can tell whether it still holds: its policy could not be evaluated
    // on the object, or it is named in one of the next two maps.
    Value stored;
    Value unloaded; // has the finding_binding_id of each binding whose source does not load
    Value unlisted; // has each kind or apiVersion whose objects are not all known
} PolicyReportInput;

typedef struct {
    size_t results[FINDING_RESULT_COUNT];
    size_t omitted; // the results that are counted, and that did not fit in the list
} PolicyReportCounts;

typedef struct {
    Value results, summary; // both absent if there is nothing to report
    PolicyReportCounts counts;
} PolicyReport;

// *out lives in `arena`, and points into the input. False if memory has run out.
MUST_USE bool policy_report_build(Arena *arena, const PolicyReportInput *input, PolicyReport *out);

// All that a report needs to know of an object itself. The pods of a workload have equal subjects.
Value policy_report_subject(Arena *arena, Value object);

// The subject and the finding of one result of a stored report. The subject is absent if the result
// is about no object.
Value policy_report_subject_of(Arena *arena, Value reference);
Value policy_report_finding_of(Arena *arena, Value result);

// The same findings, with each message taken out and put behind its finding. Messages often name
// their object, and all the rest can then be shared between objects.
Value policy_report_split_messages(Arena *arena, Value findings);

// A hash of all of a result but its timestamp.
uint64_t policy_report_hash_result(Value result);
