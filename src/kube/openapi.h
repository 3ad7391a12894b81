// kube/openapi.h: where an API server (1.24 and later) publishes its OpenAPI v3 documents.
// k8s/schema/schema.h reads them.
#pragma once

#include "kube/request.h"

#define KUBE_OPENAPI_INDEX "/openapi/v3"

// The path of the document for a kind's group version, given the reply to KUBE_OPENAPI_INDEX. The
// path holds a hash, so it changes whenever the document does. It is empty if the index has no such
// document, as happens for a moment after a CRD is created.
Str kube_openapi_path(Arena *arena, Value index, Gvk gvk);
