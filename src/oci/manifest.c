#include "oci/manifest.h"

#include "base/printable.h"
#include "data/json.h"
#include "data/scalar/image_reference.h"

#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"
#define INDEX_TYPES MANIFEST_OCI_INDEX " application/vnd.docker.distribution.manifest.list.v2+json"
#define IMAGE_TYPES OCI_MANIFEST " application/vnd.docker.distribution.manifest.v2+json"
// Registries that are only a file server send these, which say nothing about the body.
#define GENERIC_TYPES "application/json application/octet-stream binary/octet-stream text/plain"

bool manifest_is_media_type(Str media_type) {
    return str_is_one_of(media_type, INDEX_TYPES " " IMAGE_TYPES);
}

static bool read_media_type(Arena *arena, Str content_type, Value document, Str *out, Diag *diag) {
    Str own = value_text(document, "mediaType");
    bool is_generic = content_type.len == 0 || str_is_one_of(content_type, GENERIC_TYPES);
    if (!is_generic && own.len && !str_eq(own, content_type))
        return diag_fail(diag, NO_SPAN, "it was sent as %.*s, but its mediaType is %.*s",
                         STR_ARG(str_printable(arena, content_type)),
                         STR_ARG(str_printable(arena, own)));
    *out = is_generic ? own : content_type;
    if (out->len == 0 && value_exists(value_field(document, "manifests")))
        *out = STR(MANIFEST_OCI_INDEX);
    else if (out->len == 0 && value_exists(value_field(document, "config")))
        *out = STR(OCI_MANIFEST);
    if (out->len == 0)
        return diag_fail(diag, NO_SPAN, "it is neither a manifest nor an index");
    return manifest_is_media_type(*out) ||
           diag_fail(diag, NO_SPAN, "its media type, %.*s, is not that of a manifest or an index",
                     STR_ARG(str_printable(arena, *out)));
}

bool manifest_parse(Arena *arena, Str content_type, Str body, Manifest *out, Diag *diag) {
    *out = (Manifest){0};
    if (!json_parse_text(arena, body, &out->document, diag))
        return diag->code != DIAG_NO_MEMORY &&
               diag_fail(diag, NO_SPAN, "it is not JSON: %s", diag->message);
    Value document = out->document;
    if (document.kind != VALUE_MAP)
        return diag_fail(diag, NO_SPAN, "it is %s, not an object", value_kind_name(document));
    if (value_int_or(value_field(document, "schemaVersion"), 2) == 1)
        return diag_fail(diag, NO_SPAN, "it has Docker's schema 1, which is not supported");
    if (!read_media_type(arena, content_type, document, &out->media_type, diag))
        return false;
    out->is_index = str_is_one_of(out->media_type, INDEX_TYPES);
    const char *field = out->is_index ? "manifests" : "layers";
    // The same bytes, and so the same digest, would be another image under another Content-Type.
    if (value_is_set(value_field(document, out->is_index ? "layers" : "manifests")))
        return diag_fail(diag, NO_SPAN, "it could be read both as a manifest and as an index");
    out->entries = value_field(document, field);
    if (value_is_set(out->entries) && out->entries.kind != VALUE_LIST)
        return diag_fail(diag, NO_SPAN, "its %s are %s, not a list", field,
                         value_kind_name(out->entries));
    out->artifact_type = value_text(document, "artifactType");
    if (out->artifact_type.len == 0)
        out->artifact_type = value_text(document, "config.mediaType");
    out->subject = value_text(document, "subject.digest");
    return true;
}

bool descriptor_read(Arena *arena, Value entry, Descriptor *out, Diag *diag) {
    int64_t size = value_int_or(value_field(entry, "size"), -1);
    *out = (Descriptor){.media_type = value_text(entry, "mediaType"),
                        .digest = value_text(entry, "digest"),
                        .size = (size_t)size,
                        .annotations = value_field(entry, "annotations")};
    // The digest becomes a part of a URL.
    if (!image_reference_is_digest(out->digest))
        return diag_fail(diag, NO_SPAN, "'%.*s' is not a digest",
                         STR_ARG(str_printable(arena, out->digest)));
    return size >= 0 || diag_fail(diag, NO_SPAN, "%.*s has no valid size", STR_ARG(out->digest));
}

bool manifest_default_platform(Arena *arena, const Manifest *index, Descriptor *out, Diag *diag) {
    for (size_t i = 0; i < value_item_count(index->entries); i++) {
        Value entry = index->entries.items[i], platform = value_field(entry, "platform");
        // As in go-containerregistry, an entry with no platform stands for the default one.
        if (!value_is_set(platform) || (str_is(value_text(platform, "os"), "linux") &&
                                        str_is(value_text(platform, "architecture"), "amd64")))
            return descriptor_read(arena, entry, out, diag);
    }
    return diag_fail(diag, NO_SPAN, "it lists no image for linux/amd64");
}

bool layer_signature_format(Str media_type, SignatureFormat *out) {
    // Each version of the bundle has a media type of its own.
    if (str_has_prefix(media_type, STR("application/vnd.dev.sigstore.bundle")))
        *out = SIGNATURE_BUNDLE;
    else if (str_is(media_type, "application/vnd.dev.cosign.simplesigning.v1+json"))
        *out = SIGNATURE_LEGACY;
    else if (str_is(media_type, "application/vnd.dsse.envelope.v1+json"))
        *out = SIGNATURE_LEGACY_ATTESTATION;
    else if (str_is(media_type, "application/jose+json"))
        *out = SIGNATURE_NOTATION_JWS;
    else if (str_is(media_type, "application/cose"))
        *out = SIGNATURE_NOTATION_COSE;
    else
        return false;
    return true;
}
