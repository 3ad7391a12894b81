#include "k8s/kinds.h"

#include "base/embedded.h"
#include "data/build.h"

#include <assert.h>
#include <pthread.h>

// Room for about twice the kinds of Kubernetes 1.34.
#define MAX_BUILTIN_KINDS 160

typedef struct {
    KindInfo info;
    bool is_subresource;
    Str type_name;
    Str stored_group, stored_resource;
} KindRow;

static KindRow rows[MAX_BUILTIN_KINDS];
static size_t row_count;
static pthread_once_t rows_once = PTHREAD_ONCE_INIT;

Gvk gvk_make(Str api_version, Str kind) {
    Gvk gvk = {.kind = kind};
    if (!str_cut(api_version, '/', &gvk.group, &gvk.version))
        return (Gvk){STR(""), api_version, kind};
    return gvk;
}

Gvk gvk_of(Value object) {
    return gvk_make(value_text(object, "apiVersion"), value_text(object, "kind"));
}

Str gvk_api_version(Arena *arena, Gvk gvk) {
    if (gvk.group.len == 0)
        return gvk.version;
    return str_format(arena, "%.*s/%.*s", STR_ARG(gvk.group), STR_ARG(gvk.version));
}

Gvk gvk_copy(Arena *arena, Gvk gvk) {
    return (Gvk){str_copy(arena, gvk.group), str_copy(arena, gvk.version),
                 str_copy(arena, gvk.kind)};
}

KindInfo kind_info_copy(Arena *arena, KindInfo info) {
    info.gvk = gvk_copy(arena, info.gvk);
    info.resource = str_copy(arena, info.resource);
    return info;
}

bool gvk_eq(Gvk a, Gvk b) {
    return str_eq(a.kind, b.kind) && str_eq(a.group, b.group) && str_eq(a.version, b.version);
}

bool gvk_is_secret(Gvk gvk) {
    return gvk.group.len == 0 && str_is(gvk.kind, "Secret");
}

bool kind_has_name(const KindInfo *info, Gvk name, bool is_plural) {
    Gvk own = {info->gvk.group, info->gvk.version, is_plural ? info->resource : info->gvk.kind};
    return gvk_eq(own, name);
}

Value object_with_api_version(Arena *arena, Value object, Gvk from, Gvk to) {
    if (!value_is_set(object) || gvk_eq(from, to))
        return object;
    return value_with(arena, object, STR("apiVersion"), value_string(gvk_api_version(arena, to)));
}

static KindRow parse_row(Str line) {
    Str words[6] = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        str_cut(line, ' ', &words[i], &line);
    KindRow row = {
        .info = {gvk_make(words[0], words[1]), words[2], str_is(words[3], "namespaced")},
        .is_subresource = str_contains(words[2], STR("/")),
        .type_name = str_is(words[4], "-") ? STR("") : words[4],
    };
    row.stored_group = row.info.gvk.group;
    row.stored_resource = row.info.resource;
    if (words[5].len > 0)
        str_cut(words[5], '.', &row.stored_resource, &row.stored_group);
    return row;
}

static void load_rows(void) {
    Str rest = embedded_text(STR("src/k8s/schema/kinds.table"));
    for (Str line; str_next_part(&rest, '\n', &line);) {
        if (str_has_prefix(line, STR("#")))
            continue;
        assert(row_count < MAX_BUILTIN_KINDS);
        rows[row_count++] = parse_row(line);
    }
}

static const KindRow *find_row(Gvk gvk) {
    pthread_once(&rows_once, load_rows);
    for (size_t i = 0; i < row_count; i++) {
        if (gvk_eq(rows[i].info.gvk, gvk))
            return &rows[i];
    }
    return NULL;
}

bool kinds_builtin(Gvk gvk, KindInfo *out) {
    const KindRow *row = find_row(gvk);
    if (!row || row->is_subresource)
        return false;
    *out = row->info;
    return true;
}

bool kinds_builtin_resource(Str group, Str version, Str resource, KindInfo *out) {
    pthread_once(&rows_once, load_rows);
    for (size_t i = 0; i < row_count; i++) {
        if (kind_has_name(&rows[i].info, (Gvk){group, version, resource}, true)) {
            *out = rows[i].info;
            return !rows[i].is_subresource;
        }
    }
    return false;
}

const KindInfo *kinds_builtin_at(size_t index) {
    pthread_once(&rows_once, load_rows);
    return index < row_count ? &rows[index].info : NULL;
}

Str kinds_builtin_type(Gvk gvk) {
    const KindRow *row = find_row(gvk);
    return row ? row->type_name : STR("");
}

bool kinds_builtin_versions(Arena *arena, Str group, Str resource, KindInfoVec *out) {
    pthread_once(&rows_once, load_rows);
    const KindRow *asked = NULL;
    for (size_t i = 0; i < row_count && !asked; i++) {
        if (str_eq(rows[i].info.resource, resource) && str_eq(rows[i].info.gvk.group, group))
            asked = &rows[i];
    }
    if (!asked || asked->is_subresource)
        return true;
    for (size_t i = 0; i < row_count; i++) {
        bool equivalent = str_eq(rows[i].stored_resource, asked->stored_resource) &&
                          str_eq(rows[i].stored_group, asked->stored_group);
        if (equivalent && !VEC_PUSH(arena, out, rows[i].info))
            return false;
    }
    return true;
}

bool kinds_of_crd(Arena *arena, Value crd, KindInfoVec *out) {
    Value spec = value_field(crd, "spec");
    bool by_webhook = str_is(value_text(spec, "conversion.strategy"), "Webhook");
    KindInfo info = {
        .gvk = {.group = value_text(spec, "group"), .kind = value_text(spec, "names.kind")},
        .resource = value_text(spec, "names.plural"),
        .namespaced = !str_is(value_text(spec, "scope"), "Cluster"),
        .conversion = by_webhook ? CONVERSION_OPAQUE : CONVERSION_API_VERSION_ONLY,
    };
    Value versions = value_field(spec, "versions");
    for (size_t i = 0; i < value_item_count(versions); i++) {
        info.gvk.version = value_text(versions.items[i], "name");
        if (value_is_true(value_field(versions.items[i], "served")) && !VEC_PUSH(arena, out, info))
            return false;
    }
    return true;
}

static Str english_plural(Arena *arena, Str word) {
    static const char *const sibilants[] = {"s", "x", "z", "ch", "sh"};
    if (word.len == 0 || str_has_suffix(word, STR("endpoints")))
        return word;
    for (size_t i = 0; i < COUNT_OF(sibilants); i++) {
        if (str_has_suffix(word, str_from(sibilants[i])))
            return str_concat(arena, word, STR("es"));
    }
    Str stem = word;
    if (str_take_suffix(&stem, STR("y")) && stem.len > 0 &&
        !str_contains(STR("aeiou"), str_skip(stem, stem.len - 1)))
        return str_concat(arena, stem, STR("ies"));
    return str_concat(arena, word, STR("s"));
}

KindInfo kinds_guess(Arena *arena, Gvk gvk) {
    return (KindInfo){.gvk = gvk,
                      .resource = english_plural(arena, str_lower(arena, gvk.kind)),
                      .namespaced = true,
                      .guessed = true};
}

KindInfo kinds_resolve(Arena *arena, Gvk gvk, const KindInfoVec *known) {
    KindInfo info;
    if (kinds_builtin(gvk, &info))
        return info;
    for (size_t i = 0; known && i < known->len; i++)
        if (gvk_eq(known->items[i].gvk, gvk))
            return known->items[i];
    return kinds_guess(arena, gvk);
}
