// offline/context_image.h: answers a question about an image from a Context, in place of a
// registry.
#pragma once

#include "k8s/image.h"
#include "k8s/view.h"

// `images` is the map that context_document_read fills. False if it does not say. An entry's
// `bundles` are really verified, so a Context cannot claim a signature that nobody made.
MUST_USE bool context_image_answer(Arena *arena, Value images, const ImageQuestion *question,
                                   ImageAnswer *out, Fact *fact);
