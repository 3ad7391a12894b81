// controller/background/preview.h: what the reconcilers need in order to say what they would do,
// in a command that has no controller. Each has a preview.c, which audit/background.h calls. It all
// blocks, and none of it writes to the cluster.
#pragma once

#include "controller/background/state.h"
#include "controller/background/walk.h"
#include "facts/cluster.h"
#include "scan/background.h"
#include "scan/work.h"

#include <signal.h>

typedef struct {
    FactCluster *cluster;
    const PolicySet *set;
    const UsherConfig *config; // its name and namespace say where the controller's state is
    const Catalog *catalog;    // has the policies' sources; NULL if none of them is stored yet
    Str namespace_name;        // only the objects here count; empty for the whole cluster
    StrVec ttl_resources;      // these two are as in BackgroundOptions
    size_t max_deletions;
    const volatile sig_atomic_t *interrupted;

    void *self;
    // The result lives in `scratch`, with the data of Secrets hidden. Return false to stop.
    bool (*result)(void *self, Arena *scratch, const ScanResult *result);
    // The preview of the policy with this name lacks something, and goes on with the rest.
    void (*error)(void *self, Str policy, const Diag *diag);
} BackgroundPreviewInput;

typedef struct {
    const BackgroundPreviewInput *input;
    Arena *arena; // of the ScanWork
    int64_t now;
    bool is_stopped;

    // For the policy whose turn it is.
    const Policy *policy; // NULL for the TTL label
    ScanWork work;
    Arena policy_arena;
    Arena scratch; // for one object

    // Private.
    StateStore state;
    Diag state_error;
    size_t reported_errors;
} BackgroundPreview;

// `preview` must have its first three members, and else be zero.
void background_preview_begin(BackgroundPreview *preview, const Policy *policy, Str name);
ScanWork background_preview_end(BackgroundPreview *preview);
void background_preview_close(BackgroundPreview *preview);

// ---- Reading ----

// The controller's state. If that cannot be read, this gives an empty one, and notes what the
// policy's preview therefore `assumes`. NULL, after an error, if memory has run out.
StateStore *background_preview_state(BackgroundPreview *preview, const char *assumes);

// As background_policy_source.
KubeObjectRef background_preview_source(BackgroundPreview *preview);

// As served_kinds, and with an error as from served_check. Targets are kept to the namespace.
ServedKindVec background_preview_kinds(BackgroundPreview *preview, PolicyAccessRole role);

// Keeps the kinds to the input's namespace, if it has one.
void background_preview_narrow(const BackgroundPreview *preview, ServedKindVec *kinds);

// Gives the walk's next object, and resets the scratch arena. A list that fails is reported and
// passed over. After false, the walk has ended.
bool background_preview_next(BackgroundPreview *preview, ObjectWalk *walk, const ServedKind **kind,
                             Value *object);

bool background_preview_covers(const BackgroundPreview *preview, Value object);

// ---- Results ----

typedef struct {
    ScanEffect effect;
    Value object;
    Str message;
    Value before, patch; // may be absent
    Value trigger;       // may be absent
} PreviewedChange;

void background_preview_add(BackgroundPreview *preview, PreviewedChange change);

// Reports the object if the decision is an error or is unknown. Returns whether it is to act.
bool background_preview_acts(BackgroundPreview *preview, ScanDecision decision, Value object,
                             const Diag *error);

// Marks the policy's preview as incomplete. Only its first few causes are reported.
void background_preview_fail(BackgroundPreview *preview, const Diag *diag);

void background_preview_note(BackgroundPreview *preview, const char *format, ...) PRINTF_LIKE(2, 3);
