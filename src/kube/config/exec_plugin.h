// kube/config/exec_plugin.h: runs a kubeconfig's exec plugin on a libuv loop and reads the
// ExecCredential that it prints. The plugin inherits usher's standard error. Its standard output is
// never quoted in a message, because it may hold a credential.
#pragma once

#include "kube/config/config.h"

#include <uv.h>

// Long enough for a person to log in through a browser.
#define KUBE_EXEC_TIMEOUT_MS ((uint64_t)5 * 60 * 1000)

typedef struct {
    Str token;
    Str certificate, key; // PEM
    int64_t expires_at;   // seconds since 1970, or 0 for never
} KubeExecCredential;

typedef struct KubeExecRun KubeExecRun;

// Exactly one of `issued` and `error` is set, and lasts only for the call. The KubeExecRun is no
// longer valid.
typedef void KubeExecDone(void *data, const KubeExecCredential *issued, const Diag *error);

// Returns NULL if the plugin could not be started. `config` must outlive the run.
MUST_USE KubeExecRun *kube_exec_run(uv_loop_t *loop, const KubeConfig *config, KubeExecDone *done,
                                    void *data, Diag *diag);

// Kills the plugin. `done` is not called.
void kube_exec_cancel(KubeExecRun *run);

// Reads an ExecCredential. *out lives in `arena` and may point into `output`.
MUST_USE bool kube_exec_parse(Arena *arena, Str api_version, Str output, KubeExecCredential *out,
                              Diag *diag);
