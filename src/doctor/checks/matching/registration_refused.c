// doctor/checks/matching/registration_refused.c: registration-refused. An installation of usher
// could not register some of its bindings, so its healthy webhooks are never asked about them.
#include "doctor/checks.h"

#include "source/well_known.h"

// The namespace of the installation's Service, or empty if it has no webhook yet.
static Str namespace_of(Value configuration) {
    return value_text(value_at(value_field(configuration, "webhooks"), 0),
                      "clientConfig.service.namespace");
}

static void report_refusal(DoctorReport *report, Value configuration, Str annotation) {
    Str subject, error, namespace_name = namespace_of(configuration);
    str_cut(annotation, '\n', &subject, &error);
    DoctorFinding *finding =
        doctor_finding_about(report, SEVERITY_ERROR, object_name(configuration),
                             "usher could not register %.*s", STR_ARG(subject));
    finding_evidence(finding, "%.*s", STR_ARG(error));
    finding_effect(finding, "what is new there is not enforced, and what was edited keeps its old "
                            "rules and selectors");
    finding_fix(finding,
                "Remove the cause, which may be a rule that this cluster allows no webhook. usher "
                "tries again every minute, and its Events name each binding%s",
                namespace_name.len ? ":" : ".");
    if (namespace_name.len)
        finding_command(finding, "kubectl -n % get events --field-selector reason=Refused",
                        WORDS(namespace_name));
}

// usher keeps the status of both its configurations on the validating one.
static void run(DoctorReport *report) {
    Value all = report->evidence->configurations[ADMISSION_VALIDATING].value;
    for (size_t i = 0; i < value_item_count(all); i++) {
        Str annotation = value_str(object_annotation(all.items[i], USHER_REFUSED_ANNOTATION));
        if (annotation.len && evidence_asks_about(report->evidence, object_name(all.items[i])))
            report_refusal(report, all.items[i], annotation);
    }
}

const DoctorCheck check_registration_refused = {"registration-refused", .of_cluster = run};
