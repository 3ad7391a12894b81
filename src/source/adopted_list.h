// source/adopted_list.h: lists the policy objects of adopted engines, from the API server and not
// from a cache. The threading rules of kube/client.h apply.
//
// Discovery lags behind CRDs, and is incomplete while an API server starts. So each known kind is
// asked for by its path, and so is each kind that a template names. A kind counts as having no
// objects only if the API server says that it serves no version of it. Any other failure makes it
// an UnreadKind, and the other kinds are still listed.
#pragma once

#include "kube/fetch.h"
#include "source/adopted.h"

// What one namespace may have of one kind, unless its exceptions count. A tenant that has more
// cannot exhaust usher's memory, or fill the webhook configurations: its objects are unread.
#define ADOPTED_TENANT_MAX_OBJECTS 500
#define ADOPTED_TENANT_MAX_BYTES (512 * KIB)

// All of it must stay valid until the group is idle.
typedef struct {
    PolicyEngineVec engines;
    Str own_namespace;
    const Adoption *adoption; // for its exception namespaces
    Str resource_version;     // list exactly this version; empty for the current one
    bool keeps_status;        // `objects` are whole, but for their managedFields
} AdoptedListOptions;

typedef struct {
    Value objects;           // a list, as from adopted_trim, with one for each of `sources`
    PolicySourceVec sources; // in an order that depends only on what the cluster holds
    UnreadKindVec unread;
    KindInfoVec served; // the kinds that were listed, each in the version that was used
    Str digest;         // of `sources` and `unread`
} AdoptedObjects;

// *out is complete once the group is idle, and lives in `arena`, which the caller checks.
void adopted_list(KubeGroup *group, Arena *arena, const AdoptedListOptions *options,
                  AdoptedObjects *out);

// Whether the cluster is known to serve none of the kinds in which usher would find the engine's
// policies. If so, *out says that, and what to do.
bool adopted_lacks_crds(const AdoptedObjects *listed, const PolicyEngine *engine, Diag *out);

// The first unread kind whose objects usher would enforce, or NULL. A tenant's excess is none.
const UnreadKind *adopted_first_needed(const UnreadKindVec *unread);
