// Splits a rule whose kinds cannot share a webhook. The API server converts an object to the
// version that a webhook rule names only if no other rule of that webhook takes the object as it
// is. A custom kind is registered as the resource "*", so its rule would take the other kinds in
// versions that `match` does not accept, and those writes would pass unchecked.
#include "policy/dialect/kyverno/legacy/internal.h"

#include "base/glob.h"

// Each piece tries the filters of all earlier ones.
#define MAX_PIECES 64

// Events are converted between two API groups as well, so their group counts as part of the
// version.
static Str version_of(Arena *arena, KindPattern pattern) {
    Str version = glob_has_wildcards(pattern.version) ? STR("*") : pattern.version;
    return str_is(pattern.kind, "Event") && !glob_has_wildcards(pattern.group)
               ? str_format(arena, "%.*s/%.*s", STR_ARG(pattern.group), STR_ARG(version))
               : version;
}

// Under `all`, a filter with a custom kind is registered only if it is the first.
static size_t registered_count(const LegacyFilters *match) {
    return match->needs_all ? 1 : match->filters.len;
}

// Maps each kind to a key that the kinds of one piece share, which is their version. A kind that is
// listed in several versions stays in one piece, since a write in one of them must not also be
// judged as converted to another. The map is empty if no kind is a custom one.
static Value keys_of_kinds(Arena *arena, const LegacyFilters *match) {
    MapBuilder keys = {.arena = arena};
    bool has_custom_kind = false;
    for (size_t i = 0; i < registered_count(match); i++) {
        const KindPatternVec *kinds = &match->filters.items[i].kinds;
        for (size_t j = 0; j < kinds->len; j++) {
            Value kind = value_string(kinds->items[j].kind), earlier = map_find(&keys, kind);
            Value version = value_string(version_of(arena, kinds->items[j]));
            bool has_others = value_exists(earlier) && !value_equal(earlier, version);
            map_put(&keys, kind,
                    has_others ? value_string(str_concat(arena, value_str(kind), STR("/")))
                               : version);
            has_custom_kind |= !kind_pattern_resource(kinds->items[j]);
        }
    }
    return has_custom_kind ? map_finish(&keys) : NO_VALUE;
}

static LegacyFilters filters_with_key(Arena *arena, const LegacyFilters *match, Value keys,
                                      Value key) {
    LegacyFilters out = {.needs_all = match->needs_all};
    for (size_t i = 0; i < match->filters.len; i++) {
        LegacyFilter filter = match->filters.items[i];
        KindPatternVec kept = {0};
        for (size_t j = 0; j < filter.kinds.len; j++)
            if (i >= registered_count(match) ||
                value_equal(value_get(keys, filter.kinds.items[j].kind), key))
                (void)VEC_PUSH(arena, &kept, filter.kinds.items[j]);
        filter.kinds = kept;
        if (kept.len > 0)
            (void)VEC_PUSH(arena, &out.filters, filter);
    }
    return out;
}

static bool add_pieces(PolicyReader *reader, LegacyRule rule, LegacyRuleVec *out) {
    Arena *arena = reader->arena;
    Value keys = keys_of_kinds(arena, &rule.match);
    MapBuilder distinct = {.arena = arena};
    for (size_t i = 0; i < value_member_count(keys); i++)
        map_put(&distinct, keys.members[i].value, value_null());
    if (distinct.len <= 1)
        return VEC_PUSH(arena, out, rule) || diag_no_memory(reader->diag);
    if (distinct.len > MAX_PIECES)
        return policy_unsupported(reader->diag, node_field(rule.written, "match").key_span,
                                  "divide the kinds among several rules",
                                  "the kinds of one rule may need at most %d webhooks", MAX_PIECES);
    LegacyFilters *pieces = ARENA_NEW(arena, LegacyFilters, distinct.len);
    for (size_t i = 0; pieces && i < distinct.len; i++) {
        LegacyRule piece = rule;
        piece.match = pieces[i] =
            filters_with_key(arena, &rule.match, keys, distinct.members[i].key);
        piece.earlier_pieces = pieces;
        piece.earlier_piece_count = i;
        (void)VEC_PUSH(arena, out, piece);
    }
    return !arena->exhausted || diag_no_memory(reader->diag);
}

bool legacy_split_by_version(PolicyReader *reader, LegacyRuleVec *rules) {
    LegacyRuleVec pieces = {0};
    for (size_t i = 0; i < rules->len; i++)
        if (!add_pieces(reader, rules->items[i], &pieces))
            return false;
    *rules = pieces;
    return true;
}
