// data/json/scan.h: finds the next byte in a JSON string that needs handling. Private to data/.
//
// Such a byte is called a stop: a quote, a backslash, a control character or a byte that is not
// ASCII. Most strings in an object are short, so the scanner finds all the stops in a 64-byte
// window at once, and reuses the result for the following strings.
#pragma once

#include "base/str.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define SCAN_WINDOW 64

typedef struct {
    const char *window, *end;
    uint64_t stops; // one bit for each byte of the window; the lowest is the first byte
} JsonScanner;

static inline bool scan_is_stop(char c) {
    return c == '"' || c == '\\' || (signed char)c < ' ';
}

// Returns one bit for each of eight bytes, set for a stop. The additions are arranged so that none
// carries from one byte into the next.
static inline uint64_t scan_word(const char *at) {
    const uint64_t ones = 0x0101010101010101u, low = ones * 0x7F;
    uint64_t word;
    memcpy(&word, at, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    uint64_t ascii = word & low;
    uint64_t plain = ((ascii ^ ones * '"') + low) & ((ascii ^ ones * '\\') + low) &
                     (ascii + ones * (0x80 - ' ')) & ~word;
    return (~plain & ~low) * 0x0002040810204081u >> 56;
}

// Returns one bit for each of sixteen bytes, set for a stop.
static inline uint64_t scan_block(const char *at) {
#ifdef __SSE2__
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i marks = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                 _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    marks = _mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')));
    return (uint64_t)_mm_movemask_epi8(marks);
#else
    return scan_word(at) | scan_word(at + 8) << 8;
#endif
}

static inline const char *scan_new_window(JsonScanner *scanner, const char *at) {
    for (; scanner->end - at >= SCAN_WINDOW; at += SCAN_WINDOW) {
        uint64_t stops = scan_block(at) | scan_block(at + 16) << 16 | scan_block(at + 32) << 32 |
                         scan_block(at + 48) << 48;
        if (stops) {
            scanner->window = at;
            scanner->stops = stops;
            return at + __builtin_ctzll(stops);
        }
    }
    while (at < scanner->end && !scan_is_stop(*at))
        at++;
    return at;
}

static inline JsonScanner scan_begin(Str text) {
    return (JsonScanner){str_chars(text), str_chars(text) + text.len};
}

// The first stop from `at`, or the end of the text.
static ALWAYS_INLINE const char *scan_to_stop(JsonScanner *scanner, const char *at) {
    size_t offset = (size_t)(at - scanner->window);
    uint64_t ahead = offset < SCAN_WINDOW ? scanner->stops >> offset : 0;
    return LIKELY(ahead) ? at + __builtin_ctzll(ahead) : scan_new_window(scanner, at);
}
