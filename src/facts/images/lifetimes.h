// facts/images/lifetimes.h: how long a server, a controller and a command keep each kind of answer.
#pragma once

#include "facts/images/cache.h"
#include "facts/images/resolver.h"

const ImageLifetimes *image_lifetimes(ImageResolverUse use);
