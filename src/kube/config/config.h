// kube/config/config.h: the API server's address and the credentials for it. They come from
// kubeconfig files, read as kubectl reads them, or from a pod's service account.
//
// An error names the file, line and column in its message and has no span, because a span would
// print the line, which may hold a credential.
#pragma once

#include "data/value.h"
#include "net/url.h"

#define KUBE_SERVICE_ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"

typedef enum {
    KUBE_INTERACTIVE_NEVER,
    KUBE_INTERACTIVE_IF_AVAILABLE,
    KUBE_INTERACTIVE_ALWAYS,
} KubeInteractive;

// The `exec` entry of a kubeconfig user: a program that prints credentials.
typedef struct {
    Str command; // empty if there is none
    StrVec args;
    StrVec env; // NAME=VALUE
    Str api_version;
    Str install_hint;
    KubeInteractive interactive;
    Value cluster;       // for provideClusterInfo, or absent
    uint64_t timeout_ms; // 0: the default
} KubeExecPlugin;

// PEM that is given inline or as a file.
typedef struct {
    Str data, path;
} KubePem;

typedef struct {
    Str context; // for messages; empty in a pod
    Str user;    // for messages; empty in a pod
    Str namespace_name;

    Url server;
    Url proxy;
    Str server_name; // tls-server-name: for SNI and verification, in place of the host
    Str ca;          // PEM; empty for the system's roots
    Str ca_path;     // the file that `ca` was read from, if any
    bool insecure;

    Str token, token_path;
    Str username, password;
    KubePem certificate, key;
    KubeExecPlugin plugin;
    Str impersonation; // header lines

    // Set by a command that reads standard input itself, so that an exec plugin does not inherit
    // it.
    bool stdin_is_taken;
} KubeConfig;

typedef struct {
    Str path;    // --kubeconfig; if empty, the files of KUBECONFIG, else ~/.kube/config
    Str context; // --context; if empty, the current one
} KubeConfigOverrides;

// Falls back on the pod's service account if there are no overrides and no file names a context.
// All of *out lives in `arena`.
MUST_USE bool kube_config_load(Arena *arena, const KubeConfigOverrides *overrides, KubeConfig *out,
                               Diag *diag);

// Whether the environment is that of a pod, and the pod was given a token.
bool kube_config_in_pod(void);

// Reads a pod's service account from `folder`, normally KUBE_SERVICE_ACCOUNT_FOLDER. All of *out
// lives in `arena`.
MUST_USE bool kube_config_of_pod(Arena *arena, Str folder, KubeConfig *out, Diag *diag);
