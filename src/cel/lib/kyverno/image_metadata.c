// Kyverno's image.GetMetadata, which asks the host what a registry says about an image.
#include "cel/lib/lookups.h"
#include "cel/libraries.h"

#define FAILED "failed to get image data: "

static Value get_metadata(CelEval *eval, const Value *args) {
    const CelHost *host = eval->host;
    if (!host || !host->image_metadata)
        return cel_error_from(STR(FAILED "there is no registry to ask"));
    if (!cel_charge(eval, cel_cost_scale(value_str(args[0]).len, CEL_SCAN_FACTOR)))
        return cel_stop(eval, CEL_OVER_BUDGET);
    Value metadata = host->image_metadata(host->self, eval->arena, value_str(args[0]));
    if (cel_is_error(metadata))
        return cel_error_with_code(cel_error_code(metadata),
                                   str_concat(eval->arena, STR(FAILED), cel_error_text(metadata)));
    return metadata;
}

// clang-format off
static const CelOverload overloads[] = {
    {"image.GetMetadata", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, get_metadata, cel_lookup_cost,
     CEL_READS_IMAGES,
     .doc = "What a registry says about an image: its `manifest`, `config`, `digest` and more. Also "
            "spelt `image.getMetadata`. The answer comes from a [Context](lookups.md#images).",
     .example = "image.GetMetadata('nginx:1.27').image == 'nginx:1.27'"},
    {"image.getMetadata", CEL_GLOBAL, {CEL_STRING}, CEL_DYN, get_metadata, cel_lookup_cost,
     CEL_READS_IMAGES | CEL_HIDDEN},
};
// clang-format on

const CelLibrary cel_kyverno_image_metadata_library = {
    .title = "Image metadata",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
