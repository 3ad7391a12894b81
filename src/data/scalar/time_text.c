#include "data/scalar/time_text.h"

#include <inttypes.h>

// The calendar repeats every 400 years. Counting years from March puts the leap day last.
#define DAYS_PER_ERA 146097
#define DAYS_FROM_YEAR_0_MARCH_TO_1970 719468

// The magnitude of the most negative duration.
#define DURATION_LIMIT ((uint64_t)1 << 63)

static int64_t floor_divide(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static int floor_remainder(int64_t a, int b) {
    return (int)((a % b + b) % b);
}

int time_text_days_in_month(int64_t year, int month) {
    if (month == 2)
        return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
    return month == 4 || month == 6 || month == 9 || month == 11 ? 30 : 31;
}

int64_t time_text_days_from_date(int64_t year, int month, int day) {
    year -= month <= 2;
    int year_of_era = floor_remainder(year, 400);
    int day_from_march = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    int day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_from_march;
    return floor_divide(year, 400) * DAYS_PER_ERA + day_of_era - DAYS_FROM_YEAR_0_MARCH_TO_1970;
}

CivilTime time_text_civil(int64_t unix_seconds) {
    int64_t days = floor_divide(unix_seconds, SECONDS_PER_DAY);
    int clock = floor_remainder(unix_seconds, SECONDS_PER_DAY);
    CivilTime civil = {.hour = clock / 3600, .minute = clock / 60 % 60, .second = clock % 60};
    civil.weekday = floor_remainder(days + 4, 7); // 1970 began on a Thursday

    // The mean length of a year gives a guess that is at most one off.
    civil.year = 1970 + floor_divide(days * 400, DAYS_PER_ERA) + 1;
    while (time_text_days_from_date(civil.year, 1, 1) > days)
        civil.year--;
    civil.day_of_year = (int)(days - time_text_days_from_date(civil.year, 1, 1));
    civil.day = civil.day_of_year + 1;
    for (civil.month = 1; civil.day > time_text_days_in_month(civil.year, civil.month);)
        civil.day -= time_text_days_in_month(civil.year, civil.month++);
    return civil;
}

// Appends `fraction` / `unit` after a point and without trailing zeros; nothing for zero.
static void add_fraction(Buf *out, uint64_t fraction, uint64_t unit) {
    if (fraction)
        buf_add_char(out, '.');
    for (unit /= 10; fraction && unit; unit /= 10) {
        buf_add_char(out, (char)('0' + fraction / unit));
        fraction %= unit;
    }
}

void time_text_add_rfc3339(Buf *out, int64_t seconds, uint32_t nanoseconds, int offset_minutes) {
    CivilTime civil = time_text_civil(seconds + (int64_t)offset_minutes * 60);
    buf_printf(out, "%.4" PRId64 "-%02d-%02dT%02d:%02d:%02d", civil.year, civil.month, civil.day,
               civil.hour, civil.minute, civil.second);
    add_fraction(out, nanoseconds, NANOS_PER_SECOND);
    int distance = offset_minutes < 0 ? -offset_minutes : offset_minutes;
    if (distance == 0)
        buf_add_char(out, 'Z');
    else
        buf_printf(out, "%c%02d:%02d", offset_minutes < 0 ? '-' : '+', distance / 60,
                   distance % 60);
}

// Reads a number of `fewest` to `most` digits that is no larger than `largest`.
static bool take_number(Str *rest, size_t fewest, size_t most, int largest, int *out) {
    Str digits = str_take_digits(rest, most);
    *out = 0;
    for (size_t i = 0; i < digits.len; i++)
        *out = *out * 10 + (digits.ptr[i] - '0');
    return digits.len >= fewest && *out <= largest;
}

static bool take_date(Str *rest, int64_t *days) {
    int year, month, day;
    bool ok = take_number(rest, 4, 4, 9999, &year) && str_take_prefix(rest, STR("-")) &&
              take_number(rest, 2, 2, 12, &month) && str_take_prefix(rest, STR("-")) &&
              take_number(rest, 2, 2, time_text_days_in_month(year, month), &day);
    if (!ok || month == 0 || day == 0)
        return false;
    *days = time_text_days_from_date(year, month, day);
    return true;
}

static bool take_nanoseconds(Str *rest, uint32_t *out) {
    *out = 0;
    if (!str_take_prefix(rest, STR(".")) && !str_take_prefix(rest, STR(",")))
        return true;
    Str digits = str_take_digits(rest, SIZE_MAX);
    for (size_t i = 0; i < 9; i++)
        *out = *out * 10 + (i < digits.len ? (uint32_t)(digits.ptr[i] - '0') : 0);
    return digits.len > 0;
}

static bool take_offset(Str *rest, int *out) {
    *out = 0;
    if (str_take_prefix(rest, STR("Z")))
        return true;
    bool west = str_take_prefix(rest, STR("-"));
    int hours, minutes;
    // Go allows 24 hours and 60 minutes in an offset, though not in the time of day.
    if (!(west || str_take_prefix(rest, STR("+"))) || !take_number(rest, 2, 2, 24, &hours) ||
        !str_take_prefix(rest, STR(":")) || !take_number(rest, 2, 2, 60, &minutes))
        return false;
    *out = (hours * 60 + minutes) * (west ? -1 : 1);
    return true;
}

bool time_text_parse_rfc3339(Str text, int64_t *seconds, uint32_t *nanoseconds,
                             int *offset_minutes) {
    int64_t days;
    int hour, minute, second;
    bool ok = take_date(&text, &days) && str_take_prefix(&text, STR("T")) &&
              take_number(&text, 1, 2, 23, &hour) && str_take_prefix(&text, STR(":")) &&
              take_number(&text, 2, 2, 59, &minute) && str_take_prefix(&text, STR(":")) &&
              take_number(&text, 2, 2, 59, &second) && take_nanoseconds(&text, nanoseconds) &&
              take_offset(&text, offset_minutes);
    if (!ok || text.len > 0)
        return false;
    *seconds = days * SECONDS_PER_DAY + hour * 3600 + (minute - *offset_minutes) * 60 + second;
    return true;
}

bool time_text_is_date(Str text) {
    int64_t days;
    return take_date(&text, &days) && text.len == 0;
}

// The unit in nanoseconds, or 0 if it is unknown.
static uint64_t take_unit(Str *rest) {
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {
        {"s", NANOS_PER_SECOND},
        {"m", 60ULL * NANOS_PER_SECOND},
        {"h", 3600ULL * NANOS_PER_SECOND},
        {"ms", 1000000},
        {"us", 1000},
        {"\u00b5s", 1000}, // the micro sign
        {"\u03bcs", 1000}, // the Greek letter
        {"ns", 1},
    };
    size_t len = 0;
    while (len < rest->len && rest->ptr[len] != '.' && !char_is_digit(rest->ptr[len]))
        len++;
    Str name = str_slice(*rest, 0, len);
    *rest = str_skip(*rest, len);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (str_is(name, units[i].name))
            return units[i].nanoseconds;
    return 0;
}

// Reads as many of `digits` as fit under the limit, and says how many that was.
static size_t leading_value(Str digits, uint64_t *out) {
    *out = 0;
    for (size_t i = 0; i < digits.len; i++) {
        uint64_t digit = (uint64_t)(digits.ptr[i] - '0');
        if (*out > (DURATION_LIMIT - digit) / 10)
            return i;
        *out = *out * 10 + digit;
    }
    return digits.len;
}

// Reads one number and its unit, such as "1.5h".
static bool take_duration_part(Str *rest, uint64_t *out) {
    Str whole = str_take_digits(rest, SIZE_MAX);
    Str fraction = str_take_prefix(rest, STR(".")) ? str_take_digits(rest, SIZE_MAX) : STR("");
    uint64_t unit = take_unit(rest), count, numerator;
    if (whole.len + fraction.len == 0 || unit == 0 || leading_value(whole, &count) < whole.len ||
        count > DURATION_LIMIT / unit)
        return false;
    // In doubles, so that the last nanosecond rounds as it does in Go.
    double denominator = 1;
    for (size_t i = leading_value(fraction, &numerator); i > 0; i--)
        denominator *= 10;
    *out = count * unit + (uint64_t)((double)numerator * ((double)unit / denominator));
    return *out <= DURATION_LIMIT;
}

bool time_text_parse_duration(Str text, int64_t *nanoseconds) {
    bool negative = str_take_prefix(&text, STR("-"));
    if (!negative)
        str_take_prefix(&text, STR("+"));
    if (text.len == 0)
        return false;
    if (str_is(text, "0"))
        text = STR("");
    uint64_t total = 0, limit = negative ? DURATION_LIMIT : DURATION_LIMIT - 1;
    while (text.len > 0) {
        uint64_t part;
        if (!take_duration_part(&text, &part) || part > limit - total)
            return false;
        total += part;
    }
    *nanoseconds = (int64_t)(negative ? 0 - total : total);
    return true;
}

static void add_in_unit(Buf *out, uint64_t nanoseconds, uint64_t unit, const char *name) {
    buf_add_uint(out, nanoseconds / unit);
    add_fraction(out, nanoseconds % unit, unit);
    buf_add_cstr(out, name);
}

void time_text_add_duration(Buf *out, int64_t nanoseconds) {
    const uint64_t minute = 60ULL * NANOS_PER_SECOND, hour = 60 * minute;
    uint64_t size = nanoseconds < 0 ? 0 - (uint64_t)nanoseconds : (uint64_t)nanoseconds;
    if (nanoseconds < 0)
        buf_add_char(out, '-');
    if (size >= hour)
        add_in_unit(out, size / hour, 1, "h");
    if (size >= minute)
        add_in_unit(out, size % hour / minute, 1, "m");
    if (size >= NANOS_PER_SECOND || size == 0)
        add_in_unit(out, size % minute, NANOS_PER_SECOND, "s");
    else if (size >= 1000000)
        add_in_unit(out, size, 1000000, "ms");
    else if (size >= 1000)
        add_in_unit(out, size, 1000, "\u00b5s");
    else
        add_in_unit(out, size, 1, "ns");
}
