// source/files.h: loads the policies that flags name: files, folders and built-in packs.
#pragma once

#include "offline/file_view.h"
#include "policy/set.h"

typedef struct {
    StrVec policy_paths; // files or folders
    StrVec packs;
    StrVec settings; // PACK.KEY=VALUE
    StrVec with_paths;
    PolicyOptions options;
    // If there are documents of other engines, go on past every one that does not load, and every
    // file that cannot be read. The set and `errors` then list those, and the caller must report
    // them.
    bool lists_failures;
} PolicyFiles;

typedef struct {
    NodeVec documents;          // the policies and bindings, with the settings of packs filled in
    size_t pack_document_count; // the packs' documents come first
    bool has_other_engines;     // some document is not one of Kubernetes' own
    const PolicySet *set;
    const FileCluster *cluster; // the objects of `with_paths`, and those beside the policies
    NodeVec objects;            // the same objects as a list
    DiagVec warnings;
    DiagVec errors; // only with `lists_failures`
    StrVec notices; // texts that the packs ask to have shown to the user
} LoadedPolicies;

// Reads every file afresh, so a reload calls it again. All of *out lives in `arena`.
MUST_USE bool policy_files_load(Arena *arena, const PolicyFiles *files, LoadedPolicies *out,
                                Diag *diag);

// Only compiles out->documents into out->set, for a caller that has read the files itself.
MUST_USE bool policy_files_load_set(Arena *arena, const PolicyFiles *files, LoadedPolicies *out,
                                    Diag *diag);
