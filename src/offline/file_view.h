// offline/file_view.h: a ClusterView that answers from files: Namespaces, params, CRDs and RBAC
// objects. Only `registries` can make it pending. It makes assumptions where the files are silent:
// a Namespace has only its name label, the resource of a kind is guessed, and an unknown kind keeps
// unknown fields.
#pragma once

#include "data/node.h"
#include "k8s/view.h"

// Immutable, so threads may share it.
typedef struct FileCluster FileCluster;

// The documents are objects, or Contexts that hold objects and images. *out lives in `arena` and
// points into them.
MUST_USE bool file_cluster_build(Arena *arena, const NodeVec *documents, const FileCluster **out,
                                 Diag *diag);

// How the objects of a FileCluster differ from their documents.
typedef enum {
    FILE_CLUSTER_AS_APPLIED, // they are checked and get their defaults, as from `kubectl apply`
    FILE_CLUSTER_AS_WRITTEN, // they get only a namespace; of two with one name, the first is kept
    // As Kyverno's CLI presents a Context: as written, with no namespace filled in. A list ignores
    // its selector, and an empty namespace means the objects that have none.
    FILE_CLUSTER_AS_CONTEXT,
} FileClusterMode;

// file_cluster_build uses the first mode.
MUST_USE bool file_cluster_build_as(Arena *arena, const NodeVec *documents, FileClusterMode mode,
                                    const FileCluster **out, Diag *diag);

// Who answers about the images that no Context has. The members are as in ClusterView.
typedef struct {
    void *self;
    Fact (*ask)(void *self, Arena *arena, const ImageQuestion *question, ImageAnswer *out);
    const bool *pending;
} ImageSource;

// One evaluation's use of a FileCluster.
typedef struct {
    const FileCluster *cluster;
    StrVec assumptions;     // sentences for the user, each once, in the evaluation's arena
    ImageSource registries; // all zero if there are none to ask
} FileView;

// The result points at `state`. Its `time_zone` is left for the caller to set, and so is its
// `pending` if the registries do not wait for their answers.
ClusterView file_view(FileView *state);
