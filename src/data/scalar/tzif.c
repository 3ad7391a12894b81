#include "data/scalar/tzif.h"

#include "data/scalar/time_text.h"

#define HEADER_SIZE 44
#define TYPE_SIZE 6 // the UTC offset, a daylight-saving flag, and the index of the name
#define HOUR 3600

// One of the file's two blocks of data. The first has 32-bit times, and the second 64-bit ones.
typedef struct {
    size_t time_size, transition_count, type_count;
    Str times, type_indexes, types;
} TzifBlock;

static uint64_t number_at(Str bytes, size_t at, size_t size) {
    uint64_t number = 0;
    for (size_t i = at; i < at + size; i++)
        number = number << 8 | (unsigned char)bytes.ptr[i];
    return number;
}

static bool take_bytes(Str *rest, uint64_t count, Str *out) {
    if (count > rest->len)
        return false;
    *out = str_slice(*rest, 0, count);
    *rest = str_skip(*rest, count);
    return true;
}

static bool take_block(Str *rest, size_t time_size, TzifBlock *block) {
    Str header, unused;
    if (!take_bytes(rest, HEADER_SIZE, &header) || !str_has_prefix(header, STR("TZif")))
        return false;
    uint64_t flags = number_at(header, 20, 4) + number_at(header, 24, 4);
    uint64_t leap_seconds = number_at(header, 28, 4), names = number_at(header, 40, 4);
    *block = (TzifBlock){time_size, number_at(header, 32, 4), number_at(header, 36, 4)};
    return block->type_count > 0 &&
           take_bytes(rest, (uint64_t)block->transition_count * time_size, &block->times) &&
           take_bytes(rest, block->transition_count, &block->type_indexes) &&
           take_bytes(rest, (uint64_t)block->type_count * TYPE_SIZE, &block->types) &&
           take_bytes(rest, names + leap_seconds * (time_size + 4) + flags, &unused);
}

static size_t count_transitions_until(const TzifBlock *block, int64_t moment) {
    size_t low = 0, high = block->transition_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t bits = number_at(block->times, middle * block->time_size, block->time_size);
        if ((block->time_size == 4 ? (int32_t)bits : (int64_t)bits) <= moment)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The functions below read a POSIX TZ rule, such as "CET-1CEST,M3.5.0,M10.5.0/3".

static bool skip_name(Str *rest) {
    Str name;
    if (str_take_prefix(rest, STR("<")))
        return str_cut(*rest, '>', &name, rest);
    size_t len = 0;
    while (len < rest->len && char_is_alpha(rest->ptr[len]))
        len++;
    return len >= 3 && take_bytes(rest, len, &name);
}

static bool take_number(Str *rest, int least, int most, int *out) {
    size_t len = 0;
    for (*out = 0; len < rest->len && char_is_digit(rest->ptr[len]) && *out <= most; len++)
        *out = *out * 10 + rest->ptr[len] - '0';
    *rest = str_skip(*rest, len);
    return len > 0 && *out >= least && *out <= most;
}

// [+-]hours[:minutes[:seconds]]
static bool take_clock(Str *rest, int32_t *seconds) {
    bool negative = str_take_prefix(rest, STR("-"));
    str_take_prefix(rest, STR("+"));
    int hours, minutes = 0, extra = 0;
    if (!take_number(rest, 0, 7 * 24, &hours) ||
        (str_take_prefix(rest, STR(":")) && !take_number(rest, 0, 59, &minutes)) ||
        (str_take_prefix(rest, STR(":")) && !take_number(rest, 0, 59, &extra)))
        return false;
    *seconds = (hours * HOUR + minutes * 60 + extra) * (negative ? -1 : 1);
    return true;
}

// month.week.weekday, where week 5 is the last.
static bool take_weekday_of_month(Str *rest, int64_t year, int64_t *day) {
    int month, week, weekday;
    if (!take_number(rest, 1, 12, &month) || !str_take_prefix(rest, STR(".")) ||
        !take_number(rest, 1, 5, &week) || !str_take_prefix(rest, STR(".")) ||
        !take_number(rest, 0, 6, &weekday))
        return false;
    int64_t first = time_text_days_from_date(year, month, 1);
    int later =
        (weekday - time_text_civil(first * SECONDS_PER_DAY).weekday + 7) % 7 + 7 * (week - 1);
    *day = first + (later < time_text_days_in_month(year, month) ? later : later - 7);
    return true;
}

static bool take_day(Str *rest, int64_t year, int64_t *day) {
    if (str_take_prefix(rest, STR("M")))
        return take_weekday_of_month(rest, year, day);
    // A Julian day counts from 1 and never counts the leap day.
    bool julian = str_take_prefix(rest, STR("J"));
    int number;
    if (!take_number(rest, julian, 365, &number))
        return false;
    if (julian && number >= 60)
        *day = time_text_days_from_date(year, 3, 1) + number - 60;
    else
        *day = time_text_days_from_date(year, 1, 1) + number - julian;
    return true;
}

// Reads when the clocks change in `year`, in the local time that applies before the change.
static bool take_change(Str *rest, int64_t year, int64_t *local_seconds) {
    int64_t day;
    int32_t clock = 2 * HOUR;
    if (!str_take_prefix(rest, STR(",")) || !take_day(rest, year, &day) ||
        (str_take_prefix(rest, STR("/")) && !take_clock(rest, &clock)))
        return false;
    *local_seconds = day * SECONDS_PER_DAY + clock;
    return true;
}

// Leaves *offset alone unless the rule is well formed. POSIX counts offsets westwards.
static void apply_rule(Str rule, int64_t moment, int32_t *offset) {
    int32_t winter;
    if (!skip_name(&rule) || !take_clock(&rule, &winter))
        return;
    if (rule.len == 0) {
        *offset = -winter;
        return;
    }
    int32_t summer = winter - HOUR;
    int64_t year = time_text_civil(moment).year, start, end;
    if (!skip_name(&rule) || (!str_has_prefix(rule, STR(",")) && !take_clock(&rule, &summer)) ||
        !take_change(&rule, year, &start) || !take_change(&rule, year, &end))
        return;
    start += winter;
    end += summer;
    // South of the equator, summer spans the new year.
    bool in_summer =
        start <= end ? moment >= start && moment < end : moment >= start || moment < end;
    *offset = in_summer ? -summer : -winter;
}

bool tzif_offset(Str file, int64_t unix_seconds, int32_t *offset) {
    TzifBlock block;
    Str rest = file;
    if (!take_block(&rest, 4, &block))
        return false;
    bool has_second_block = file.ptr[4] != 0;
    if (has_second_block && !take_block(&rest, 8, &block))
        return false;
    size_t passed = count_transitions_until(&block, unix_seconds);
    size_t type = passed ? number_at(block.type_indexes, passed - 1, 1) : 0;
    if (type >= block.type_count)
        return false;
    *offset = (int32_t)number_at(block.types, type * TYPE_SIZE, 4);
    if (passed == block.transition_count)
        apply_rule(str_trim(rest), unix_seconds, offset);
    return true;
}
