// install/diagnose.h: why an installation does not work, in the findings of `usher doctor`.
#pragma once

#include "doctor/pod_problem.h"
#include "install/target.h"

// What the proof last saw.
typedef struct {
    DeploymentPods workload;
    PodProblemVec troubles; // of the workload
    bool is_rolled_out;
    bool has_webhooks; // the server has registered some
} InstallStatus;

typedef struct {
    DoctorReport *report; // it has no finding if no cause was found
    bool lasting;         // waiting is unlikely to help
} InstallDiagnosis;

// Looks from the pods outwards, since the deepest cause is the one to name. Once the pods are
// rolled out this registers doctor's twins for a moment. *out lives in `arena`.
MUST_USE bool install_diagnose(const InstallTarget *site, Arena *arena,
                               const Installation *installation, const InstallStatus *signs,
                               InstallDiagnosis *out, Diag *diag);
