// kube/config/files.h: the merged kubeconfig files, and typed access to their fields. Only the
// files of kube/config/ use it.
#pragma once

#include "data/node.h"
#include "kube/config/config.h"

// A named cluster, user or context.
typedef struct {
    Str name;
    Node body;
    Str folder; // of the entry's file; relative paths are resolved against it
} KubeconfigEntry;

typedef VEC(KubeconfigEntry) KubeconfigEntryVec;

typedef enum {
    KUBECONFIG_CLUSTERS,
    KUBECONFIG_USERS,
    KUBECONFIG_CONTEXTS,
    KUBECONFIG_SECTION_COUNT,
} KubeconfigSection;

typedef struct {
    Str searched; // the paths, for messages
    Node current_context;
    KubeconfigEntryVec sections[KUBECONFIG_SECTION_COUNT]; // the first entry of a name wins
} KubeconfigFiles;

MUST_USE bool kubeconfig_read_files(Arena *arena, Str explicit_path, KubeconfigFiles *out,
                                    Diag *diag);

// `wanted_at` is where the name was written, for the error if there is no such entry.
MUST_USE bool kubeconfig_find(const KubeconfigFiles *files, KubeconfigSection section, Str name,
                              Span wanted_at, const KubeconfigEntry **out, Diag *diag);

// Each of these fails if the field has another type. A field that is not set gives an empty result.
MUST_USE bool kubeconfig_field(Node map, const char *key, ValueKind kind, Node *out, Diag *diag);
MUST_USE bool kubeconfig_text(Node map, const char *key, Str *out, Diag *diag);
MUST_USE bool kubeconfig_flag(Node map, const char *key, bool *out, Diag *diag);
MUST_USE bool kubeconfig_texts(Arena *arena, Node list, StrVec *out, Diag *diag);

Str kubeconfig_resolve_path(Arena *arena, const KubeconfigEntry *entry, Str path);

// Reads the file that the field `key` names, or else the base64 field `key`-data. Sets out->data in
// both cases.
MUST_USE bool kubeconfig_pem(Arena *arena, const KubeconfigEntry *entry, const char *key,
                             KubePem *out, Diag *diag);

// Fills in the credentials. The rest of *config must have been read from `cluster` already.
MUST_USE bool kubeconfig_read_user(Arena *arena, const KubeconfigEntry *user,
                                   const KubeconfigEntry *cluster, KubeConfig *config, Diag *diag);
