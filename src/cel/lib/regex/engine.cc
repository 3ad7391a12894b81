#include "cel/lib/regex/engine.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <string>
#include <string_view>

struct Regex {
    Regex(re2::StringPiece pattern, const RE2::Options &options, bool boundaries)
        : compiled(pattern, options), at_boundaries(boundaries) {
    }
    RE2 compiled;
    bool at_boundaries;
};

namespace {

// Enough for the patterns in the params of several policies. A new entry evicts the oldest entry of
// the same size class.
constexpr size_t small_entries = 32;
constexpr size_t large_entries = 2;

struct Cache {
    struct Entry {
        std::string key;
        std::unique_ptr<Regex> regex;
    };
    std::array<Entry, small_entries + large_entries> entries;
    size_t small_kept = 0, large_kept = 0;
};

Cache &thread_cache() {
    thread_local Cache cache;
    return cache;
}

} // namespace

Regex *regex_compile(const char *pattern, size_t len, size_t budget, bool at_boundaries,
                     bool captures) {
    RE2::Options options;
    options.set_log_errors(false);
    options.set_never_capture(!captures);
    options.set_max_mem(static_cast<int64_t>(budget));
    try {
        auto regex =
            std::make_unique<Regex>(re2::StringPiece(pattern, len), options, at_boundaries);
        return regex->compiled.ok() ? regex.release() : nullptr;
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void regex_free(void *regex) {
    delete static_cast<Regex *>(regex);
}

size_t regex_size(const Regex *regex) {
    return static_cast<size_t>(regex->compiled.ProgramSize());
}

size_t regex_group_count(const Regex *regex) {
    return static_cast<size_t>(regex->compiled.NumberOfCapturingGroups());
}

bool regex_find(const Regex *regex, const char *text, size_t len, size_t from,
                RegexRange out[REGEX_MAX_RANGES]) {
    re2::StringPiece found[REGEX_MAX_RANGES];
    int count = std::min(1 + regex->compiled.NumberOfCapturingGroups(), REGEX_MAX_RANGES);
    while (regex->compiled.Match({text, len}, from, len, RE2::UNANCHORED, found, count)) {
        for (int i = 0; i < count; i++) {
            size_t start = found[i].data() ? static_cast<size_t>(found[i].data() - text) : 0;
            out[i] = {start, start + found[i].size()};
        }
        if (out[0].start == len || (text[out[0].start] & 0xC0) != 0x80)
            return true;
        from = out[0].start + 1;
    }
    return false;
}

bool regex_matches(const Regex *regex, const char *text, size_t len) {
    RegexRange ranges[REGEX_MAX_RANGES];
    if (regex->at_boundaries)
        return regex_find(regex, text, len, 0, ranges);
    return regex->compiled.Match({text, len}, 0, len, RE2::UNANCHORED, nullptr, 0);
}

const Regex *regex_cache_find(const char *key, size_t len, bool captures) {
    for (const Cache::Entry &entry : thread_cache().entries)
        if (entry.regex && entry.key == std::string_view(key, len) &&
            entry.regex->compiled.options().never_capture() != captures)
            return entry.regex.get();
    return nullptr;
}

bool regex_cache_keep(const char *key, size_t len, Regex *regex, bool is_large) {
    Cache &cache = thread_cache();
    size_t index = is_large ? small_entries + cache.large_kept++ % large_entries
                            : cache.small_kept++ % small_entries;
    Cache::Entry &entry = cache.entries[index];
    try {
        entry.key.assign(key, len);
    } catch (const std::bad_alloc &) {
        return false;
    }
    entry.regex.reset(regex);
    return true;
}
