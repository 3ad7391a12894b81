// cli/verify/image.h: `usher verify --image`, up to the point where the signatures are in hand.
#pragma once

#include "cli/command.h"
#include "oci/image.h"

// Where the signatures are.
extern const Flag verify_location_flags[];

// Resolves the reference once, and fetches the signatures of that digest, or with --type the
// attestations. It blocks. *repository is the image's, in its normal form.
MUST_USE bool verify_image_fetch(const Args *args, bool is_notation, Str *repository,
                                 FetchedImage *out, Diag *diag);
