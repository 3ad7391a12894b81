// k8s/schema/defaults/image.h: container image references, as far as defaulting reads them.
#pragma once

#include "base/str.h"

// Whether the tag is `latest`, written or implied. False for a malformed reference.
bool image_is_latest(Str image);
