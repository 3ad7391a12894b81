// oci/image/limits.h: the most that one fetch takes from a registry. What a limit cuts off is
// reported as not fetched, and is never taken for absent.
#pragma once

#include "base/util.h"

// The distribution specification asks clients to take manifests of this size.
#define IMAGE_MAX_MANIFEST_SIZE (4 * MIB)
// The largest blobs are attestations that hold an SBOM.
#define IMAGE_MAX_BLOB_SIZE (16 * MIB)
#define IMAGE_MAX_TOTAL_SIZE (32 * MIB)
// A signature, or its manifest, is well below this. Larger content waits until all that is small
// has come, so that it cannot use up IMAGE_MAX_TOTAL_SIZE first.
#define IMAGE_SMALL_SIZE (32 * KIB)

#define IMAGE_MAX_REQUESTS 1000
#define IMAGE_MAX_REQUESTS_IN_FLIGHT 8
// No request starts later than this after the first.
#define IMAGE_MAX_SECONDS 60

#define IMAGE_MAX_LEGACY_SIGNATURES 200
// These two are for each list of referrers, whose pages together may be as large as one manifest.
#define IMAGE_MAX_REFERRERS 100
#define IMAGE_MAX_PAGES 20
#define IMAGE_MAX_SIGNATURES_IN_REFERRER 4
#define IMAGE_MAX_NESTED_INDEXES 4
