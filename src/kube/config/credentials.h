// kube/config/credentials.h: the credentials in use at this moment. Files are read again every
// minute, since a pod's token rotates, and a plugin's answer is kept until it expires or is
// refused. Only kube/client.c uses it.
#pragma once

#include "kube/config/exec_plugin.h"
#include "net/client.h"

// `error` is NULL if there are credentials now.
typedef void KubeCredentialsReady(void *data, const Diag *error);

// Set the first five members, and zero the rest.
typedef struct {
    uv_loop_t *loop;
    const KubeConfig *config;
    HttpClient *http; // is given each new certificate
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

// Notes a 401 for the credentials that had this serial.
void kube_credentials_refused(KubeCredentials *credentials, unsigned serial);

void kube_credentials_free(KubeCredentials *credentials);
