// kube/config/credentials.h: the credentials that a client currently uses. Token and certificate
// files are read again every minute, because a pod's token rotates. An exec plugin's credential is
// kept until it expires or is refused. Only kube/client.c uses this.
#pragma once

#include "kube/config/exec_plugin.h"
#include "net/client.h"

// Called when an exec plugin has finished. `error` is NULL if it supplied credentials.
typedef void KubeCredentialsReady(void *data, const Diag *error);

// Set the first five members, and zero the rest.
typedef struct {
    uv_loop_t *loop;
    const KubeConfig *config;
    HttpClient *http; // receives each new client certificate
    KubeCredentialsReady *ready;
    void *data;

    Buf header;      // the Authorization line, or empty
    unsigned serial; // changes whenever the credentials do

    // Private.
    Buf certificate;
    bool loaded, refused;
    uint64_t loaded_at;
    int64_t expires_at;
    KubeExecRun *run;
} KubeCredentials;

typedef enum {
    KUBE_CREDENTIALS_READY,
    KUBE_CREDENTIALS_PENDING, // a plugin is running, and `ready` will be called
    KUBE_CREDENTIALS_FAILED,
} KubeCredentialsState;

MUST_USE KubeCredentialsState kube_credentials_refresh(KubeCredentials *credentials, Diag *diag);

// Records that the credentials with this serial number got a 401.
void kube_credentials_refused(KubeCredentials *credentials, unsigned serial);

void kube_credentials_free(KubeCredentials *credentials);
