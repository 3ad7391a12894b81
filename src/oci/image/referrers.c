#include "oci/image/referrers.h"

#include "data/build.h"
#include "oci/image/limits.h"

// cosign, and some registries, list a referrer under its config's media type.
#define EMPTY_CONFIG_TYPE "application/vnd.oci.empty.v1+json"
// The distribution specification cuts longer digests to this in a tag.
#define TAG_HEX_DIGITS 64

// How likely an entry is to be wanted, which decides what IMAGE_MAX_REFERRERS cuts off.
typedef enum {
    RANK_WANTED,
    RANK_UNTYPED,
    RANK_OTHER,
    RANK_COUNT,
} EntryRank;

typedef struct ReferrerList ReferrerList;

typedef struct {
    ReferrerList *list;
    Descriptor descriptor; // only its digest and its size
    EntryRank rank;
} ReferrerEntry;

struct ReferrerList {
    ImageFetch *fetch;
    ReferrerQuery query;
    size_t pages, size;
    VEC(ReferrerEntry) entries;
    MapBuilder seen;
};

Str referrers_tag(Arena *arena, Str prefix, Str digest, const char *suffix) {
    Str algorithm, hex;
    str_cut(digest, ':', &algorithm, &hex);
    return str_format(arena, "%.*s%.*s-%.*s%s", STR_ARG(prefix), STR_ARG(algorithm),
                      STR_ARG(str_slice(hex, 0, TAG_HEX_DIGITS)), suffix);
}

static void note_list(const ReferrerList *list, const char *problem) {
    image_fetch_note_unfetched(list->fetch, "cannot use the list of referrers from %.*s: %s",
                               STR_ARG(list->query.repository->registry), problem);
}

static void on_manifest(void *data, const RegistryReply *reply, Arena *scratch) {
    const ReferrerEntry *entry = data;
    const ReferrerList *list = entry->list;
    Referrer referrer = {.repository = list->query.repository,
                         .digest = entry->descriptor.digest,
                         .body = reply->body,
                         .position = (size_t)(entry - list->entries.items)};
    Diag diag = {0};
    // The fallback tag still lists a referrer that has been deleted.
    if (reply->outcome == REGISTRY_NOT_FOUND)
        return;
    if (reply->outcome != REGISTRY_OK)
        image_fetch_note_failure(list->fetch, reply);
    else if (!manifest_parse(scratch, reply->media_type, reply->body, &referrer.manifest, &diag))
        image_fetch_note_unfetched(list->fetch, "cannot use the referrer %.*s from %.*s: %s",
                                   STR_ARG(referrer.digest), STR_ARG(referrer.repository->registry),
                                   diag.message);
    else if (!referrer.manifest.is_index)
        list->query.on_referrer(list->query.data, &referrer, scratch);
}

// Within a rank the newest entries go first. The list must be complete, since the requests point
// into it.
static void fetch_entries(ReferrerList *list) {
    size_t count = 0;
    for (EntryRank rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = list->entries.len; i-- > 0 && count < IMAGE_MAX_REFERRERS;) {
            ReferrerEntry *entry = &list->entries.items[i];
            if (entry->rank != rank)
                continue;
            image_queue_add_described(&list->fetch->queue, list->query.repository,
                                      REGISTRY_MANIFEST, &entry->descriptor, on_manifest, entry);
            count++;
        }
    }
    if (count < list->entries.len)
        image_fetch_note_unfetched(list->fetch, "%.*s lists %zu referrers, and the limit is %d",
                                   STR_ARG(list->query.repository->registry), list->entries.len,
                                   IMAGE_MAX_REFERRERS);
}

static EntryRank rank_of(const ReferrerList *list, Value entry) {
    Str type = value_text(entry, "artifactType");
    if (list->query.wants(list->fetch, type))
        return RANK_WANTED;
    return type.len == 0 || str_is(type, EMPTY_CONFIG_TYPE) ? RANK_UNTYPED : RANK_OTHER;
}

static void add_entry(ReferrerList *list, const Descriptor *descriptor, EntryRank rank) {
    Arena *arena = &list->fetch->records;
    // The size is a part of the key, so that an entry with a wrong one cannot hide a good entry.
    Str key = str_format(arena, "%.*s %zu", STR_ARG(descriptor->digest), descriptor->size);
    if (value_exists(map_find(&list->seen, value_string(key))))
        return;
    ReferrerEntry entry = {
        list,
        {.digest = str_slice(key, 0, descriptor->digest.len), .size = descriptor->size},
        rank};
    if (VEC_PUSH(arena, &list->entries, entry))
        map_put(&list->seen, value_string(key), value_bool(true));
}

// Signers write the fallback index themselves, so the types in it are not relied on.
static void add_entries(ReferrerList *list, const Manifest *index, bool is_fallback,
                        Arena *scratch) {
    Diag diag = {0};
    for (size_t i = 0; i < value_item_count(index->entries); i++) {
        Value entry = index->entries.items[i];
        EntryRank rank = rank_of(list, entry);
        Descriptor descriptor;
        if (rank == RANK_OTHER && !is_fallback)
            continue;
        if (descriptor_read(scratch, entry, &descriptor, &diag))
            add_entry(list, &descriptor, rank);
        else
            note_list(list, diag.message);
    }
}

static void on_fallback(void *data, const RegistryReply *reply, Arena *scratch) {
    ReferrerList *list = data;
    Manifest index;
    Diag diag = {0};
    if (reply->outcome == REGISTRY_NOT_FOUND)
        return;
    if (reply->outcome != REGISTRY_OK) {
        image_fetch_note_failure(list->fetch, reply);
    } else if (!manifest_parse(scratch, reply->media_type, reply->body, &index, &diag)) {
        note_list(list, diag.message);
    } else if (index.is_index) {
        add_entries(list, &index, true, scratch);
        fetch_entries(list);
    }
}

static void ask_for_fallback(ReferrerList *list) {
    Arena *arena = &list->fetch->records;
    RegistryRequest request = {.repository = list->query.repository,
                               .endpoint = REGISTRY_MANIFEST,
                               .name = referrers_tag(arena, STR(""), list->query.digest, ""),
                               .max_size = IMAGE_MAX_MANIFEST_SIZE};
    image_queue_add(&list->fetch->queue, request, on_fallback, list);
}

static bool lacks_api(const RegistryReply *reply) {
    return reply->status == 404 || reply->status == 400 || reply->status == 405 ||
           reply->status == 406 || reply->status == 501;
}

static bool read_page(Arena *scratch, const RegistryReply *reply, Manifest *out, Diag *diag) {
    return manifest_parse(scratch, reply->media_type, reply->body, out, diag) &&
           (out->is_index || diag_fail(diag, NO_SPAN, "it is not an index"));
}

static void ask_for_page(ReferrerList *list, Str next_page);

static void on_page(void *data, const RegistryReply *reply, Arena *scratch) {
    ReferrerList *list = data;
    bool is_first = list->pages++ == 0;
    Manifest index;
    Diag diag = {0};
    if (is_first && lacks_api(reply)) {
        ask_for_fallback(list);
        return;
    }
    if (reply->outcome != REGISTRY_OK) {
        image_fetch_note_failure(list->fetch, reply);
        // A gateway may refuse a path that it does not know, or redirect it to a web site, and a
        // signature at the tag is good all the same. A registry that is silent or overloaded is not
        // asked again.
        if (is_first && !reply->is_late && reply->status != 429) {
            ask_for_fallback(list);
            return;
        }
    } else if (!read_page(scratch, reply, &index, &diag)) {
        // Some registries answer an unknown path with their front page.
        if (!is_first || str_is(reply->media_type, MANIFEST_OCI_INDEX) || scratch->exhausted)
            note_list(list, diag.message);
        if (is_first) {
            ask_for_fallback(list);
            return;
        }
    } else {
        add_entries(list, &index, false, scratch);
        list->size += reply->body.len;
        if (reply->next_page.len && list->pages < IMAGE_MAX_PAGES &&
            list->size < IMAGE_MAX_MANIFEST_SIZE) {
            ask_for_page(list, reply->next_page);
            return;
        }
        if (reply->next_page.len)
            image_fetch_note_unfetched(
                list->fetch, "the referrers on %.*s go on past the limit of %d pages or %zu MiB",
                STR_ARG(list->query.repository->registry), IMAGE_MAX_PAGES,
                IMAGE_MAX_MANIFEST_SIZE / MIB);
    }
    fetch_entries(list);
}

static void ask_for_page(ReferrerList *list, Str next_page) {
    RegistryRequest request = {.repository = list->query.repository,
                               .endpoint = REGISTRY_REFERRERS,
                               .name = list->query.digest,
                               .next_page = next_page,
                               .max_size = IMAGE_MAX_MANIFEST_SIZE - list->size};
    image_queue_add(&list->fetch->queue, request, on_page, list);
}

void referrers_fetch(ImageFetch *fetch, const ReferrerQuery *query) {
    ReferrerList *list = ARENA_NEW(&fetch->records, ReferrerList, 1);
    if (!list)
        return;
    *list = (ReferrerList){.fetch = fetch, .query = *query, .seen = {.arena = &fetch->records}};
    ask_for_page(list, STR(""));
}
