// host/files.h: reading and writing files. Failures name the path and the cause.
#pragma once

#include "data/node.h"

#include <sys/stat.h>

// Reads a whole file into `arena`. The path "-" is standard input.
MUST_USE bool file_read(Arena *arena, Str path, Str *out, Diag *diag);

// Replaces a file atomically, by writing a temporary file in the same folder and renaming it. A
// reader sees either the old contents or the new.
MUST_USE bool file_replace(Str path, Str contents, unsigned mode, Diag *diag);

// Makes a folder and any missing parents.
MUST_USE bool file_make_folder(Str path, unsigned mode, Diag *diag);

// Appends `path` if it is a file. If it is a folder, appends the YAML and JSON files under it,
// recursively and sorted by name. Hidden entries are skipped, which includes the `..data` copies in
// a mounted ConfigMap. Symbolic links are followed, except back to a folder that is being listed.
// If they lead to the same folders too often, it fails and appends nothing. A pipe or a device
// with such a name is skipped, and added to `warnings` unless that is NULL.
MUST_USE bool file_list_manifests(Arena *arena, Str path, StrVec *out, DiagVec *warnings,
                                  Diag *diag);

// Like file_list_manifests, but also appends the file `name` in each hidden folder that it meets.
// It looks deeper only into those with "test" in their name, since others, like .git, can be huge.
MUST_USE bool file_list_manifests_with_hidden(Arena *arena, Str path, const char *name, StrVec *out,
                                              DiagVec *warnings, Diag *diag);

// Appends the YAML and JSON files directly in `folder`, sorted by name. "" is the working folder.
MUST_USE bool file_list_manifests_shallow(Arena *arena, Str folder, StrVec *out, Diag *diag);

// Appends the documents of a file, with Lists flattened.
MUST_USE bool file_read_documents(Arena *arena, Str path, NodeVec *out, Diag *diag);

// Like file_read_documents, but continues after an invalid document: see documents_read_lenient.
MUST_USE bool file_read_documents_lenient(Arena *arena, Str path, NodeVec *out, DiagVec *faults,
                                          Diag *diag);

// The name of `path` in messages: the path itself, or "<stdin>" for "-".
Str file_display_name(Str path);

// The part of `path` up to and including its last slash. Empty if it has none.
Str file_folder_of(Str path);

// The part of `path` after its last slash, or all of it if it has none.
Str file_name_of(Str path);

// stat(2), for a path that need not end in a NUL. Sets errno on failure.
bool file_stat(Str path, struct stat *out);

// Describes an errno as "cannot VERB PATH: cause".
void file_describe_error(Diag *diag, const char *verb, Str path, int error);
#define file_fail(...) (file_describe_error(__VA_ARGS__), false)
