#include "facts/images/lifetimes.h"

#define SECOND UINT64_C(1000)
#define MINUTE (60 * SECOND)
// Long enough for a burst of reviews to share a refusal, and short enough that whoever is refused,
// signs the image and tries again does not notice.
#define BRIEF_MS 1000

// docs/registries.md has these for users.
// clang-format off
static const ImageLifetimes lifetimes[] = {
    // A stale tag would pin an old image after a push.
    [IMAGES_FOR_SERVER] = {
        {[IMAGE_KEEP_FAILURE] = {BRIEF_MS},
         [IMAGE_KEEP_ABSENCE] = {BRIEF_MS},
         [IMAGE_KEEP_TAG] = {10 * SECOND, .idle_ms = BRIEF_MS, .refresh_ms = 8 * SECOND},
         [IMAGE_KEEP_SIGNATURES] = {15 * MINUTE, .refresh_ms = 5 * MINUTE, .recent_ms = BRIEF_MS},
         [IMAGE_KEEP_SECRET] = {10 * SECOND, .refresh_ms = 5 * SECOND, .recent_ms = BRIEF_MS}},
        .held_ms = MINUTE},
    // Reports never wait, so they get every answer, and every failure, only on a later round.
    [IMAGES_FOR_CONTROLLER] = {
        {[IMAGE_KEEP_FAILURE] = {BRIEF_MS},
         [IMAGE_KEEP_ABSENCE] = {BRIEF_MS},
         [IMAGE_KEEP_TAG] = {10 * SECOND, .idle_ms = 2 * SECOND},
         [IMAGE_KEEP_SIGNATURES] = {5 * MINUTE, .recent_ms = BRIEF_MS},
         [IMAGE_KEEP_SECRET] = {10 * SECOND, .recent_ms = BRIEF_MS}},
        .held_ms = 5 * MINUTE, .holds_failures = true},
    // A command describes one moment, so it asks each question once.
    [IMAGES_FOR_COMMAND] = {
        {[IMAGE_KEEP_FAILURE] = {BRIEF_MS}},
        .held_ms = 10 * MINUTE, .holds_failures = true},
};
// clang-format on

const ImageLifetimes *image_lifetimes(ImageResolverUse use) {
    return &lifetimes[use];
}
