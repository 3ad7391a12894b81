#include "data/scalar/image_reference.h"

#include "data/scalar/uri.h"

#define OFFICIAL_PREFIX STR("library/")
#define MAX_PATH 255
#define MAX_TAG 128

// None of the parts has been checked.
typedef struct {
    Str name, tag, digest;
    bool has_tag, has_digest;
} ImageParts;

static bool is_all_of(Str text, Str alphabet) {
    for (size_t i = 0; i < text.len; i++) {
        if (str_find_char(alphabet, text.ptr[i]) == STR_NPOS)
            return false;
    }
    return text.len > 0;
}

static bool is_hex(Str text, size_t length) {
    return text.len == length && is_all_of(text, STR("0123456789abcdef"));
}

bool image_reference_is_digest(Str digest) {
    Str algorithm, hex;
    str_cut(digest, ':', &algorithm, &hex);
    return (str_is(algorithm, "sha256") && is_hex(hex, 64)) ||
           (str_is(algorithm, "sha384") && is_hex(hex, 96)) ||
           (str_is(algorithm, "sha512") && is_hex(hex, 128));
}

static bool is_word_char(char c, bool any_case) {
    return char_is_digit(c) || (char_is_alpha(c) && (any_case || c == char_lower(c)));
}

// Whether `text` is words with one separator between each two.
static bool is_joined_words(Str text, bool is_host) {
    for (size_t at = 0;;) {
        size_t start = at;
        while (at < text.len && is_word_char(text.ptr[at], is_host))
            at++;
        if (at == start || at == text.len)
            return at > start;
        for (start = at; at < text.len && !is_word_char(text.ptr[at], is_host);)
            at++;
        Str separator = str_slice(text, start, at);
        bool in_paths = str_is(separator, "/") || str_is(separator, "_") || str_is(separator, "__");
        if (!str_is(separator, ".") && !is_all_of(separator, STR("-")) && (is_host || !in_paths))
            return false;
    }
}

bool image_reference_is_registry(Str text) {
    size_t colon = str_find_last_char(text, ':');
    if (colon != STR_NPOS && is_all_of(str_skip(text, colon + 1), STR("0123456789")))
        text = str_slice(text, 0, colon);
    if (str_take_prefix(&text, STR("[")))
        return str_take_suffix(&text, STR("]")) && is_all_of(text, STR("0123456789abcdefABCDEF:"));
    return is_joined_words(text, true);
}

static bool is_tag(Str tag) {
    for (size_t i = 0; i < tag.len; i++)
        if (!is_word_char(tag.ptr[i], true) && str_find_char(STR("_.-"), tag.ptr[i]) == STR_NPOS)
            return false;
    return tag.len > 0 && tag.len <= MAX_TAG;
}

static ImageParts split(Str text) {
    ImageParts parts = {0};
    parts.has_digest = str_cut(text, '@', &parts.name, &parts.digest);
    size_t colon = str_find_last_char(parts.name, ':');
    // A colon before a slash belongs to the registry's port.
    parts.has_tag = colon != STR_NPOS && !str_contains(str_skip(parts.name, colon), STR("/"));
    if (parts.has_tag) {
        parts.tag = str_skip(parts.name, colon + 1);
        parts.name = str_slice(parts.name, 0, colon);
    }
    return parts;
}

static ImageReference complete(const ImageParts *parts, Str registry, Str path) {
    bool is_docker_hub = registry.len == 0 || str_is(registry, IMAGE_DOCKER_HUB_INDEX);
    bool is_latest = parts->tag.len == 0 && !parts->has_digest;
    return (ImageReference){.registry = is_docker_hub ? STR(IMAGE_DOCKER_HUB) : registry,
                            .path = path,
                            .tag = is_latest ? STR("latest") : parts->tag,
                            .digest = parts->digest};
}

static bool is_official(const ImageReference *reference) {
    return str_is(reference->registry, IMAGE_DOCKER_HUB) &&
           !str_contains(reference->path, STR("/"));
}

bool image_reference_parse(Str text, ImageReference *out) {
    ImageParts parts = split(text);
    // Sixty-four hex digits are an image ID, which is not a valid reference.
    if (is_hex(text, 64) || (parts.has_digest && !image_reference_is_digest(parts.digest)))
        return false;
    if (parts.has_tag && (!is_tag(parts.tag) || parts.tag.ptr[0] == '.' || parts.tag.ptr[0] == '-'))
        return false;
    Str first, rest;
    bool names_host = str_cut(parts.name, '/', &first, &rest) &&
                      (str_contains(first, STR(".")) || str_is(first, "localhost") ||
                       !is_joined_words(first, false));
    *out = complete(&parts, names_host ? first : STR(""), names_host ? rest : parts.name);
    // The grammar takes a first part that is no valid host, such as a_b.example, for a path.
    Str path = names_host && image_reference_is_registry(first) ? rest : parts.name;
    return is_joined_words(path, false) &&
           path.len + (is_official(out) ? OFFICIAL_PREFIX.len : 0) <= MAX_PATH;
}

static bool is_authority(Arena *scratch, Str text) {
    Uri uri;
    Str error;
    return uri_parse(scratch, str_concat(scratch, STR("//"), text), &uri, &error) &&
           str_eq(uri.host, text);
}

bool image_reference_parse_loosely(Arena *scratch, Str text, ImageReference *out) {
    ImageParts parts = split(text);
    if ((parts.has_tag && !is_tag(parts.tag)) ||
        (parts.has_digest && !(str_has_prefix(parts.digest, STR("sha256:")) &&
                               image_reference_is_digest(parts.digest))))
        return false;
    Str first, rest;
    bool names_host = str_cut(parts.name, '/', &first, &rest) &&
                      (str_contains(first, STR(".")) || str_contains(first, STR(":")));
    *out = complete(&parts, names_host ? first : STR(""), names_host ? rest : parts.name);
    return out->path.len >= 2 && out->path.len <= MAX_PATH &&
           is_all_of(out->path, STR("abcdefghijklmnopqrstuvwxyz0123456789_-./")) &&
           (!names_host || is_authority(scratch, first));
}

Str image_reference_repository(Arena *arena, const ImageReference *reference) {
    return is_official(reference) ? str_concat(arena, OFFICIAL_PREFIX, reference->path)
                                  : reference->path;
}
