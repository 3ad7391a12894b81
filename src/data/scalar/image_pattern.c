// Each part of a glob turns the set of offsets that have been reached in the text into the next
// such set. So nothing is tried twice, and nothing is allocated.
#include "data/scalar/image_pattern.h"

#include "data/scalar/image_reference.h"

// No registry has an image with a longer reference.
#define MAX_TEXT 1023
#define MAX_NESTING 8

// The members are those from `first` up to `end` that are marked.
typedef struct {
    size_t first, end;
    bool marks[MAX_TEXT + 1];
} Offsets;

typedef struct {
    Str text;
    bool reaches_tag; // the whole text has matched a part of the glob that a tag follows
} PatternRun;

// ---- The parts of a glob ----

// The length of the part that `glob` starts with, or 0 if that is malformed.
static size_t part_length(Str glob, size_t depth) {
    char first = glob.ptr[0];
    if (first == '\\')
        return glob.len > 1 ? 2 : 0;
    if (first != '[' && first != '{')
        return 1;
    size_t at = 1;
    while (at < glob.len && glob.ptr[at] != (first == '[' ? ']' : '}')) {
        size_t length = first == '['          ? 1 + (glob.ptr[at] == '\\')
                        : depth < MAX_NESTING ? part_length(str_skip(glob, at), depth + 1)
                                              : 0;
        if (length == 0)
            return 0;
        at += length;
    }
    bool is_empty_set = first == '[' && (at == 1 || (at == 2 && glob.ptr[1] == '!'));
    return at < glob.len && !is_empty_set ? at + 1 : 0;
}

bool image_pattern_check(Str glob, Diag *diag) {
    for (size_t length; glob.len > 0; glob = str_skip(glob, length)) {
        if ((length = part_length(glob, 0)) > 0)
            continue;
        diag_set_fix(diag, "to match the character itself, put a `\\` before it");
        return diag_fail(diag, NO_SPAN, "the glob is malformed from '%.*s' on", STR_ARG(glob));
    }
    return true;
}

// Commas within braces or brackets do not count.
static bool has_separator(Str glob) {
    for (size_t length; glob.len > 0 && (length = part_length(glob, 0)) > 0;
         glob = str_skip(glob, length))
        if (str_find_char(STR(", \t\n"), glob.ptr[0]) != STR_NPOS)
            return true;
    return false;
}

static bool is_registry_alone(Str glob) {
    Str host, port;
    str_cut(glob, ':', &host, &port);
    return image_reference_is_registry(glob) &&
           (str_contains(host, STR(".")) || str_is(host, "localhost"));
}

bool image_pattern_check_intent(Str glob, Diag *diag) {
    if (glob.len == 0)
        diag_set_fix(diag, "for every image, write `*`");
    else if (has_separator(glob))
        diag_set_fix(diag, "write several patterns as a list, such as [\"a/*\", \"b/*\"]");
    else if (str_contains(glob, STR("://")))
        diag_set_fix(diag, "leave out the scheme");
    else if (str_has_suffix(glob, STR("/")) || is_registry_alone(glob))
        diag_set_fix(diag, "for every image below it, end it with `/*`");
    else
        return true;
    return diag_fail(diag, NO_SPAN, "the glob '%.*s' matches no image", STR_ARG(glob));
}

static char take_char(Str *set) {
    size_t at = set->ptr[0] == '\\' && set->len > 1;
    char taken = set->ptr[at];
    *set = str_skip(*set, at + 1);
    return char_lower(taken);
}

static bool set_has(Str set, char wanted) {
    bool is_negated = str_take_prefix(&set, STR("!")), is_listed = false;
    while (set.len > 0) {
        char low = take_char(&set), high = low;
        if (set.len > 1 && str_take_prefix(&set, STR("-")))
            high = take_char(&set);
        is_listed |= low <= wanted && wanted <= high;
    }
    return is_listed != is_negated;
}

static bool part_takes(Str part, char given) {
    if (part.ptr[0] == '[')
        return set_has(str_slice(part, 1, part.len - 1), char_lower(given));
    return part.ptr[0] == '?' || char_lower(part.ptr[part.len - 1]) == char_lower(given);
}

// ---- Matching ----

static bool offsets_have(const Offsets *offsets, size_t at) {
    return offsets->first <= at && at < offsets->end && offsets->marks[at];
}

static void pass_character(Str text, Str part, Offsets *offsets) {
    size_t first = SIZE_MAX, end = 0;
    for (size_t at = size_min(offsets->end, text.len); at-- > offsets->first;) {
        offsets->marks[at + 1] = offsets->marks[at] && part_takes(part, text.ptr[at]);
        if (!offsets->marks[at + 1])
            continue;
        first = at + 1;
        end = end ? end : at + 2;
    }
    offsets->first = first;
    offsets->end = end;
}

static void pass_glob(PatternRun *run, Str glob, Offsets *offsets);

static void pass_alternatives(PatternRun *run, Str list, Offsets *offsets) {
    Offsets all = {.first = SIZE_MAX};
    for (size_t start = 0, end = 0; end <= list.len; start = ++end) {
        while (end < list.len && list.ptr[end] != ',')
            end += part_length(str_skip(list, end), 0);
        Offsets own = *offsets;
        pass_glob(run, str_slice(list, start, end), &own);
        for (size_t at = own.first; at < own.end; at++)
            all.marks[at] |= own.marks[at];
        all.first = size_min(all.first, own.first);
        all.end = own.end > all.end ? own.end : all.end;
    }
    *offsets = all;
}

static void pass_glob(PatternRun *run, Str glob, Offsets *offsets) {
    size_t length = run->text.len;
    while (glob.len > 0 && offsets->end > 0) {
        Str part = str_slice(glob, 0, part_length(glob, 0));
        glob = str_skip(glob, part.len);
        if (part.len == 0) {
            *offsets = (Offsets){.first = SIZE_MAX};
        } else if (part.ptr[0] == '*') {
            offsets->end = length + 1;
            memset(offsets->marks + offsets->first, true, offsets->end - offsets->first);
        } else if (part.ptr[0] == '{') {
            pass_alternatives(run, str_slice(part, 1, part.len - 1), offsets);
        } else {
            run->reaches_tag |= part.ptr[0] == ':' && offsets_have(offsets, length) &&
                                str_find_char(glob, '/') == STR_NPOS;
            pass_character(run->text, part, offsets);
        }
    }
}

static bool matches(Str glob, Str text, bool stands_for_any_tag) {
    if (text.len > MAX_TEXT)
        return false;
    PatternRun run = {text};
    Offsets offsets;
    offsets.first = 0;
    offsets.end = 1;
    offsets.marks[0] = true;
    pass_glob(&run, glob, &offsets);
    return offsets_have(&offsets, text.len) || (stands_for_any_tag && run.reaches_tag);
}

bool image_pattern_matches(Str glob, Str text) {
    return matches(glob, text, false);
}

// ---- Spellings ----

static const Str hub_names[] = {STR_INIT(IMAGE_DOCKER_HUB), STR_INIT(IMAGE_DOCKER_HUB_INDEX),
                                STR_INIT("registry-1.docker.io"),
                                STR_INIT("registry.hub.docker.com")};

static bool is_hub(Str registry) {
    return registry.ptr == hub_names[0].ptr;
}

// A port may have leading zeros. Docker Hub becomes hub_names[0].
static void split_registry(Str registry, Str *host, Str *port) {
    size_t colon = str_find_last_char(registry, ':');
    bool has_port = colon != STR_NPOS && !str_has_suffix(registry, STR("]"));
    *host = str_slice(registry, 0, has_port ? colon : registry.len);
    *port = str_skip(registry, has_port ? colon + 1 : registry.len);
    while (port->len > 1 && port->ptr[0] == '0')
        *port = str_skip(*port, 1);
    if (str_is(*port, "443"))
        *port = STR("");
    for (size_t i = 0; i < COUNT_OF(hub_names) && port->len == 0; i++)
        if (str_eq_nocase(*host, hub_names[i]))
            *host = hub_names[0];
}

typedef struct {
    char bytes[MAX_TEXT + 64]; // a spelling can be that much longer than the reference
    size_t len;
} Spelling;

// Replaces what follows the first `kept` bytes, if `text` is not empty, with `lead` and `text`.
static size_t spell(Spelling *spelling, size_t kept, const char *lead, Str text) {
    spelling->len = kept;
    const Str parts[] = {str_from(lead), text};
    for (size_t i = 0; i < COUNT_OF(parts) && text.len > 0; i++) {
        size_t count = size_min(parts[i].len, sizeof spelling->bytes - spelling->len);
        memcpy(spelling->bytes + spelling->len, str_chars(parts[i]), count);
        spelling->len += count;
    }
    return spelling->len;
}

static bool is_spelled(Str glob, const Spelling *spelling, size_t length, bool stands_for_any_tag) {
    return length > MAX_TEXT || matches(glob, (Str){spelling->bytes, length}, stands_for_any_tag);
}

// `spelling` holds the registry and the path.
static bool covers_endings(Str glob, Spelling *spelling, const ImageReference *image) {
    size_t name = spelling->len;
    bool has_tag = image->tag.len > 0;
    if ((!has_tag || str_is(image->tag, "latest")) && is_spelled(glob, spelling, name, !has_tag))
        return true;
    size_t tagged = spell(spelling, name, ":", image->tag);
    if (has_tag && is_spelled(glob, spelling, tagged, false))
        return true;
    return image->digest.len > 0 &&
           (is_spelled(glob, spelling, spell(spelling, tagged, "@", image->digest), false) ||
            is_spelled(glob, spelling, spell(spelling, name, "@", image->digest), false));
}

static bool covers_paths(Str glob, Str host, Str port, bool is_on_hub,
                         const ImageReference *image) {
    Spelling spelling;
    size_t registry = spell(&spelling, spell(&spelling, 0, "", host), ":", port);
    registry = spell(&spelling, registry, "", host.len ? STR("/") : STR(""));
    spell(&spelling, registry, "", image->path);
    if (covers_endings(glob, &spelling, image))
        return true;
    Str name = image->path;
    bool has_library = str_take_prefix(&name, STR("library/"));
    if (!is_on_hub || str_contains(name, STR("/")))
        return false;
    spell(&spelling, registry, has_library ? "" : "library/", name);
    return covers_endings(glob, &spelling, image);
}

bool image_pattern_covers(Str glob, Str reference) {
    ImageReference image;
    if (reference.len > MAX_TEXT || matches(glob, reference, false))
        return true;
    if (!image_reference_parse(reference, &image))
        return false;
    Str host, port;
    split_registry(image.registry, &host, &port);
    if (!is_hub(host))
        return covers_paths(glob, host, port, false, &image) ||
               (port.len == 0 && covers_paths(glob, host, STR("443"), false, &image));
    for (size_t i = 0; i < COUNT_OF(hub_names); i++)
        if (covers_paths(glob, hub_names[i], port, true, &image))
            return true;
    return covers_paths(glob, STR(""), port, true, &image);
}

uint64_t image_pattern_cost(Str glob, Str reference) {
    return 1 + (uint64_t)glob.len * size_min(reference.len, MAX_TEXT);
}

Str image_normal_form(Arena *arena, Str reference) {
    ImageReference image;
    if (!image_reference_parse(reference, &image))
        return reference;
    Str port;
    split_registry(image.registry, &image.registry, &port);
    return str_format(arena, "%.*s%s%.*s/%.*s%s%.*s%s%.*s",
                      STR_ARG(str_lower(arena, image.registry)), port.len ? ":" : "", STR_ARG(port),
                      STR_ARG(image_reference_repository(arena, &image)), image.tag.len ? ":" : "",
                      STR_ARG(image.tag), image.digest.len ? "@" : "", STR_ARG(image.digest));
}
