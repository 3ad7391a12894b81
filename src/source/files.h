// source/files.h: the policies that the user chose, as files and packs, and loading them.
#pragma once

#include "offline/file_view.h"
#include "policy/set.h"

typedef struct {
    StrVec policy_paths; // files or folders
    StrVec packs;
    StrVec settings; // PACK.KEY=VALUE
    StrVec with_paths;
    PolicyOptions options;
} PolicyFiles;

typedef struct {
    NodeVec documents; // of the packs, with their settings filled in, and of the policy files
    size_t pack_document_count; // those come first
    const PolicySet *set;
    const FileCluster *cluster; // the objects of `with_paths`, and those beside the policies
    NodeVec objects;            // those objects
    DiagVec warnings;
    StrVec notices; // what the packs say that a user must be told
} LoadedPolicies;

// Reads every file afresh, so it serves for reloads too. All of *out lives in `arena`.
MUST_USE bool policy_files_load(Arena *arena, const PolicyFiles *choice, LoadedPolicies *out,
                                Diag *diag);
