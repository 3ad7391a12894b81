// kube/config/files.h: the kubeconfig files, merged. Only kube/config*.c use it.
#pragma once

#include "data/node.h"
#include "kube/config/config.h"

// A named cluster, user or context.
typedef struct {
    Str name;
    Node body;
    Str folder; // of its file, against which its paths are resolved
} ConfigEntry;

typedef VEC(ConfigEntry) ConfigEntryVec;

typedef enum {
    CONFIG_CLUSTERS,
    CONFIG_USERS,
    CONFIG_CONTEXTS,
    CONFIG_SECTION_COUNT,
} ConfigSection;

typedef struct {
    Str searched; // the paths, for messages
    Node current_context;
    ConfigEntryVec sections[CONFIG_SECTION_COUNT]; // the first of a name counts
} ConfigFiles;

MUST_USE bool config_files_read(Arena *arena, Str explicit_path, ConfigFiles *out, Diag *diag);

// `wanted_at` is where the name was written.
MUST_USE bool config_files_find(const ConfigFiles *files, ConfigSection section, Str name,
                                Span wanted_at, const ConfigEntry **out, Diag *diag);

// Each fails if the field is set and of another type. A field that is not set gives nothing.
MUST_USE bool config_field(Node map, const char *key, ValueKind kind, Node *out, Diag *diag);
MUST_USE bool config_text(Node map, const char *key, Str *out, Diag *diag);
MUST_USE bool config_flag(Node map, const char *key, bool *out, Diag *diag);
MUST_USE bool config_texts(Arena *arena, Node list, StrVec *out, Diag *diag);

Str config_resolve_path(Arena *arena, const ConfigEntry *entry, Str path);

// Reads `key`, a file that must be readable, or `key`-data. Sets `data` in both cases.
MUST_USE bool config_pem(Arena *arena, const ConfigEntry *entry, const char *key, KubePem *out,
                         Diag *diag);

// Fills in the credentials. The rest of *config must have been read from `cluster` already.
MUST_USE bool config_read_user(Arena *arena, const ConfigEntry *user, const ConfigEntry *cluster,
                               KubeConfig *config, Diag *diag);
