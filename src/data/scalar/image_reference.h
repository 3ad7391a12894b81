// data/scalar/image_reference.h: references to container images, [registry/]path[:tag][@digest].
// Results point into the text that they were read from.
#pragma once

#include "base/str.h"

#define IMAGE_DOCKER_HUB "docker.io"
#define IMAGE_DOCKER_HUB_INDEX "index.docker.io" // its older name

typedef struct {
    Str registry; // with its port; IMAGE_DOCKER_HUB if none is named
    Str path;     // as written: see image_reference_repository
    Str tag;      // "latest" if neither a tag nor a digest is written
    Str digest;   // with its algorithm; empty if there is none
} ImageReference;

// Reads a reference as container runtimes do. False if they would refuse it.
MUST_USE bool image_reference_parse(Str text, ImageReference *out);

// Reads a reference as go-containerregistry does, and so as Kyverno does. It checks little but the
// characters, knows only sha256, and takes `localhost` without a port for a part of the path.
MUST_USE bool image_reference_parse_loosely(Arena *scratch, Str text, ImageReference *out);

// Whether a text will do as that part of a reference.
bool image_reference_is_registry(Str text);
bool image_reference_is_digest(Str digest);

// The path as the registry knows it, which for `nginx` is library/nginx.
Str image_reference_repository(Arena *arena, const ImageReference *reference);
