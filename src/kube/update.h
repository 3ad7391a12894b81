// kube/update.h: changes an object without losing anybody else's write: reads it, works out a
// patch, sends that with the resourceVersion as a precondition, and starts over on a conflict.
// It needs the verbs get and patch. The rules of kube/client.h apply.
#pragma once

#include "kube/client.h"

#define KUBE_UPDATE_TRIES 8

// Sets *patch to a JSON merge patch for `current`, or leaves it absent if nothing is to change.
typedef bool KubeChange(void *data, Arena *arena, Value current, Value *patch, Diag *diag);

typedef struct KubeUpdate KubeUpdate;

// `done` gets the last reply, which on success holds the object as it now is. That lives in
// `arena`, which with the target's strings must last until then. NULL if the arena is full.
MUST_USE KubeUpdate *kube_update(KubeClient *client, Arena *arena, KubeTarget target,
                                 KubeChange *change, KubeDone *done, void *data);

void kube_update_cancel(KubeUpdate *update);
