// facts/images/resolver.h: the one resolver for what evaluations ask about container images.
//
// A review (facts/images/review.h) reads the resolver's cache on its own thread, under a lock that
// is never held for long. For what the cache lacks, it posts a task to the resolver's thread, which
// talks to registries, reads pull Secrets, and does all the cryptography. That thread starts at the
// first task, and is used for nothing else, so no registry can delay another kind of fact.
//
//   question.c  makes a query (query.c) of a question, with the credentials from access.c
//   review.c    answers one review's queries
//   cache.c     what is kept, for the times in lifetimes.c
//   task.c      the steps of one query: the tag, the signatures, and their verification
//   fetch.c     the fetches in flight, which tasks share; transfer.c runs one
//   client.c    a review for code that may block
#pragma once

#include "kube/config/config.h"
#include "oci/settings.h"

// The default for the cache. The fetches in flight may take as much again.
#define IMAGE_DEFAULT_MEMORY (64 * MIB)

typedef struct ImageResolver ImageResolver;

// Who asks decides how long an answer is kept: see facts/images/lifetimes.c.
typedef enum {
    IMAGES_FOR_SERVER,
    IMAGES_FOR_CONTROLLER,
    IMAGES_FOR_COMMAND,
} ImageResolverUse;

// What these point at must outlive the resolver.
typedef struct {
    ImageResolverUse use;
    ImageSettings settings;    // from the flags
    Str settings_error;        // if this is set, every question for a registry fails with it
    const KubeConfig *cluster; // where pull Secrets are; may be NULL
    size_t memory;             // 0 for the default
} ImageResolverOptions;

// The resolver is closed, with its fetches in flight, when `arena` is reset or freed. All its
// reviews must have ended by then. The other functions are safe on any thread.
MUST_USE bool image_resolver_open(Arena *arena, const ImageResolverOptions *options,
                                  ImageResolver **out, Diag *diag);

const ImageResolverOptions *image_resolver_options(const ImageResolver *resolver);

// Replaces the settings for later runs. It copies them, except for the credentials and the
// proxies, which must be those of the options. If they differ from the last ones, nothing that is
// cached is found any more. False, with nothing changed, if memory has run out.
MUST_USE bool image_resolver_set_settings(ImageResolver *resolver, const ImageSettings *settings);

void image_resolver_add_metrics(ImageResolver *resolver, Buf *out);
