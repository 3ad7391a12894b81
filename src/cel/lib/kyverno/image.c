// Kyverno's Image. It reads a reference as go-containerregistry does, which checks less than a
// container runtime, and names Docker Hub differently.
#include "cel/lib/costs.h"
#include "cel/lib/opaque.h"
#include "cel/libraries.h"
#include "data/scalar/image_reference.h"

typedef struct {
    const CelType *type;
    Str text;
    ImageReference reference;
} ImageValue;

static const ImageValue *image_of(Value value) {
    return value.ptr;
}

static Value equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    const ImageValue *image = cel_opaque_as(other, cel_type_of(self));
    return image ? value_bool(str_eq(image_of(self)->text, image->text)) : cel_no_overload();
}

static void write_image(Buf *out, Value self) {
    buf_add(out, image_of(self)->text);
}

static const CelType image_type = {CEL_KIND_OPAQUE, "kyverno.Image", .equal = equal,
                                   .write = write_image, .go_name = "image.Image"};

static Value parse(CelEval *eval, const Value *args) {
    ImageValue image = {&image_type, value_str(args[0])};
    if (!image_reference_parse_loosely(eval->arena, image.text, &image.reference))
        return cel_error(eval, "could not parse reference: %.*s", STR_ARG(image.text));
    return cel_opaque_copy(eval->arena, &image, sizeof image);
}

static Value is_image(CelEval *eval, const Value *args) {
    ImageReference reference;
    return value_bool(image_reference_parse_loosely(eval->arena, value_str(args[0]), &reference));
}

static Value registry(CelEval *eval, const Value *args) {
    (void)eval;
    Str name = image_of(args[0])->reference.registry;
    return value_string(str_is(name, IMAGE_DOCKER_HUB) ? STR(IMAGE_DOCKER_HUB_INDEX) : name);
}

static Value repository(CelEval *eval, const Value *args) {
    return value_string(image_reference_repository(eval->arena, &image_of(args[0])->reference));
}

static Value tag(CelEval *eval, const Value *args) {
    (void)eval;
    const ImageReference *reference = &image_of(args[0])->reference;
    return value_string(reference->digest.len ? STR("") : reference->tag);
}

static Value digest(CelEval *eval, const Value *args) {
    (void)eval;
    return value_string(image_of(args[0])->reference.digest);
}

static Value identifier(CelEval *eval, const Value *args) {
    return image_of(args[0])->reference.digest.len ? digest(eval, args) : tag(eval, args);
}

static Value contains_digest(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(image_of(args[0])->reference.digest.len > 0);
}

// clang-format off
static const CelOverload overloads[] = {
    {"parseImageReference", CEL_GLOBAL, {CEL_STRING}, &image_type, parse, cel_cost_parse,
     .doc = "Parses an image reference, and asks no registry. An invalid one is an error.",
     .example = "parseImageReference('ghcr.io/acme/web:1').tag() == '1'"},
    {"image", CEL_GLOBAL, {CEL_STRING}, &image_type, parse, cel_cost_parse},
    {"isImage", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_image, cel_cost_parse,
     .doc = "Whether the text is a valid reference.",
     .example = "isImage('nginx') && !isImage('Nginx')"},
    {"registry", CEL_METHOD, {&image_type}, CEL_STRING, registry,
     .doc = "The first part of the path if it has a `.` or a `:`. Docker Hub is always "
            "`index.docker.io`. So is the registry of `localhost/web`, although a runtime pulls "
            "that from `localhost`.",
     .example = "image('docker.io/nginx').registry() == 'index.docker.io'"},
    {"repository", CEL_METHOD, {&image_type}, CEL_STRING, repository,
     .doc = "The path after the registry. On Docker Hub, a path of one part gains `library/`.",
     .example = "image('nginx').repository() == 'library/nginx'"},
    {"tag", CEL_METHOD, {&image_type}, CEL_STRING, tag,
     .doc = "The tag, which is `latest` if none is written. It is `''` whenever there is a digest.",
     .example = "image('nginx').tag() == 'latest'"},
    {"digest", CEL_METHOD, {&image_type}, CEL_STRING, digest,
     .doc = "The digest with its `sha256:`, or `''`.", .example = "image('nginx:1').digest() == ''"},
    {"identifier", CEL_METHOD, {&image_type}, CEL_STRING, identifier,
     .doc = "The digest if there is one, and otherwise the tag.",
     .example = "image('nginx:1').identifier() == '1'"},
    {"containsDigest", CEL_METHOD, {&image_type}, CEL_BOOL, contains_digest,
     .doc = "Whether there is a digest.", .example = "!image('nginx:1').containsDigest()"},
};
// clang-format on

const CelLibrary cel_kyverno_image_library = {
    .title = "Image references",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
