// source/image_settings.h: an installation's settings for registries, laid under a command's own.
#pragma once

#include "oci/settings.h"
#include "source/usher_config.h"

// Hosts, CAs and Secrets add up, and a trusted root in `flags` replaces the installation's. *out
// points into both arguments and into `arena`. False if that is full.
MUST_USE bool image_settings_of_installation(Arena *arena, const ImageSettings *flags,
                                             const UsherConfig *config, ImageSettings *out);
