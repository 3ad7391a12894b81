// offline/context_document.h: reads a Context of Kyverno's CLI. Its `spec.resources` stand in for
// objects of a cluster, and its `spec.images` for what a registry would say.
#pragma once

#include "data/build.h"
#include "data/node.h"

bool context_document_is(Value document);

// Appends the resources to *objects, and puts each image into *images under its reference.
MUST_USE bool context_document_read(Node document, NodeVec *objects, MapBuilder *images,
                                    Diag *diag);
