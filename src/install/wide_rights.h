// install/wide_rights.h: warns of permissions that give the controller more power than a policy's
// author may expect. RBAC can name only resources and namespaces, and not a policy's selectors or
// conditions. Pure.
#pragma once

#include "policy/background.h"

// The sorts of wide permission. Each gets one warning, however many policies call for it.
typedef enum {
    WIDE_WRITES_ALL,
    WIDE_READS_ALL,
    WIDE_SECRETS,
    WIDE_POLICIES,
    WIDE_RBAC,
    WIDE_SORT_COUNT,
} WideSort;

// Set the first three members and leave the rest zero.
typedef struct {
    Arena *arena;
    const KindInfoVec *known; // the cluster's kinds, or NULL
    Str own_namespace;

    struct {
        size_t count;
        const Policy *first, *last;
    } causes[WIDE_SORT_COUNT];
} WideRights;

// The accesses of one policy must be noted one after another. `policy` is NULL for the TTL label.
void wide_rights_note(WideRights *wide, const Policy *policy, const PolicyAccess *access);

// The caller checks the arena.
void wide_rights_warn(const WideRights *wide, DiagVec *out);
