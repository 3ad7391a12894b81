// controller/background/manager.h: the process of `usher controller`, from start-up to shutdown.
// The sections of controller/background/internal.h describe its parts.
#pragma once

#include "controller/background/background.h"
#include "webhook/http/listen.h"

typedef struct {
    // Its namespace is used only if there turns out to be no installation.
    BackgroundOptions reconcilers;
    KubeConfig cluster;
    ImageResolver *images;

    // If these name no policy and no pack, the installation is looked for.
    PolicyFiles files;
    Str usher_namespace;
    bool names_installation; // by a flag, so a refusal to read it must not be passed over
    UsherConfigOverlay overlay;

    ListenOptions listen;
    // As in ServeOptions: tells the user why the controller cannot start.
    void (*report)(const Diag *diag);
} BackgroundManagerOptions;

// Runs on the calling thread until SIGTERM or SIGINT. Returns false, after calling `report`, if it
// could not start.
MUST_USE bool background_run(const BackgroundManagerOptions *options);
