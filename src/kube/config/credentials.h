// kube/config/credentials.h: the credentials that a client currently uses, and the CAs that it
// trusts. Their files are read again as requests are sent, because a pod's token and ca.crt rotate.
// A file that has become unusable is logged once, and its last good contents stay in use. An exec
// plugin's credential is kept until it expires or is refused. Only kube/client.c uses this.
#pragma once

#include "kube/config/exec_plugin.h"
#include "net/client.h"

// Called when an exec plugin has finished. `error` is NULL if it supplied credentials.
typedef void KubeCredentialsReady(void *data, const Diag *error);

// Set the first five members, and zero the rest.
typedef struct {
    uv_loop_t *loop;
    const KubeConfig *config;
    HttpClient *http; // receives each new client certificate and set of CAs
    KubeCredentialsReady *ready;
    void *data;

    Buf header;      // the Authorization line, or empty
    unsigned serial; // changes whenever the credentials or the CAs do

    // Private.
    Buf ca; // empty while the config's is in use
    Buf certificate, key;
    Buf ca_problem, token_problem, certificate_problem; // as last logged
    bool loaded, refused;
    uint64_t files_read_at;
    int64_t expires_at;
    KubeExecRun *run;
} KubeCredentials;

typedef enum {
    KUBE_CREDENTIALS_READY,
    KUBE_CREDENTIALS_PENDING, // a plugin is running, and `ready` will be called
    KUBE_CREDENTIALS_FAILED,
} KubeCredentialsState;

MUST_USE KubeCredentialsState kube_credentials_refresh(KubeCredentials *credentials, Diag *diag);

// Reads the files again now, however recently they were read. It runs no plugin.
void kube_credentials_reread(KubeCredentials *credentials);

// Records that the credentials with this serial number got a 401.
void kube_credentials_refused(KubeCredentials *credentials, unsigned serial);

void kube_credentials_free(KubeCredentials *credentials);
