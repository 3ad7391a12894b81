// install/diagnose.h: finds out why an installation does not work, with the checks of `usher
// doctor`.
#pragma once

#include "doctor/pod_problem.h"
#include "install/target.h"

// What install_verify saw in its last poll.
typedef struct {
    DeploymentPods workload;
    PodProblemVec problems; // of the workload
    bool is_controller;     // the server works, and `workload` is the controller; the rest is unset
    bool is_rolled_out;
    Str refused;                // USHER_REFUSED_ANNOTATION, if it is about the current ConfigMaps
    bool ignores_other_engines; // the webhooks are from a release that does not run such policies
    bool has_webhooks;          // whether the server has registered any webhook
} InstallStatus;

typedef struct {
    DoctorReport *report; // has no findings if no cause was found
    bool lasting;         // waiting is unlikely to help
} InstallDiagnosis;

// Checks the pods first and the calls to them second, since a problem with the pods also makes the
// calls fail. If the pods are rolled out, this briefly registers shadow webhooks, as `usher doctor
// --twin` does. *out lives in `arena`.
MUST_USE bool install_diagnose(const InstallTarget *target, Arena *arena,
                               const Installation *installation, const InstallStatus *status,
                               InstallDiagnosis *out, Diag *diag);
