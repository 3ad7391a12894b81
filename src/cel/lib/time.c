// cel/lib/time.c: makes timestamps and durations, and takes them apart.
#include "cel/lib/go_numbers.h"
#include "cel/libraries.h"
#include "data/scalar/time_text.h"
#include "data/scalar/tzif.h"

static Value cannot_convert(CelEval *eval, Value value, const CelType *type) {
    return cel_error(eval, "type conversion error from '%s' to '%s'", cel_type_of(value)->name,
                     type->name);
}

static Value to_duration(CelEval *eval, const Value *args) {
    int64_t nanoseconds;
    if (args[0].kind == VALUE_DURATION)
        return args[0];
    if (args[0].kind != VALUE_STRING || !time_text_parse_duration(value_str(args[0]), &nanoseconds))
        return cannot_convert(eval, args[0], CEL_DURATION);
    return cel_duration(nanoseconds);
}

static Value to_timestamp(CelEval *eval, const Value *args) {
    if (args[0].kind == VALUE_TIMESTAMP)
        return args[0];
    int64_t seconds;
    uint32_t nanoseconds = 0;
    int offset = 0;
    if (args[0].kind == VALUE_INT)
        seconds = args[0].integer;
    else if (!time_text_parse_rfc3339(value_str(args[0]), &seconds, &nanoseconds, &offset))
        return cannot_convert(eval, args[0], CEL_TIMESTAMP);
    if (seconds < CEL_FIRST_SECOND || seconds > CEL_LAST_SECOND)
        return cel_error_from(STR("timestamp overflow"));
    return cel_timestamp(seconds, nanoseconds, (int16_t)offset);
}

static bool check_literal(Arena *arena, const CelExpr *call, Diag *diag) {
    const CelExpr *argument = call->args[0];
    CelEval eval = {.arena = arena};
    bool is_duration = str_is(call->name, "duration");
    if (argument->kind != CEL_EXPR_LITERAL ||
        !cel_is_error((is_duration ? to_duration : to_timestamp)(&eval, &argument->value)))
        return true;
    if (is_duration)
        diag_set_fix(diag, "write it like '1h30m'; the units are h, m, s, ms, us and ns");
    else
        diag_set_fix(diag, "write it like '2024-01-31T12:00:00Z', in the years 1 to 9999");
    return diag_fail(diag, argument->span, "invalid %.*s argument", STR_ARG(call->name));
}

// Converts "+HH:MM" to seconds. The API server limits neither number, and lets the arithmetic wrap.
static Value fixed_offset(CelEval *eval, Str hours_text, Str minutes_text) {
    Value hours = cel_go_atoi(eval, hours_text), minutes = cel_go_atoi(eval, minutes_text);
    if (cel_is_error(hours) || cel_is_error(minutes))
        return cel_is_error(hours) ? hours : minutes;
    bool west = str_has_prefix(hours_text, STR("-"));
    uint64_t total = hours.uinteger * 60 + (west ? 0 - minutes.uinteger : minutes.uinteger);
    return value_int((int64_t)(total * 60 * NANOS_PER_SECOND) / NANOS_PER_SECOND);
}

// The zone's offset from UTC in seconds, or an error.
static Value zone_offset(CelEval *eval, Str zone, int64_t moment) {
    Str hours, minutes;
    if (str_cut(zone, ':', &hours, &minutes))
        return fixed_offset(eval, hours, minutes);
    // "Local" is the API server's own time zone, which is UTC in its container image.
    if (zone.len == 0 || str_is(zone, "UTC") || str_is(zone, "Local"))
        return value_int(0);
    if (str_contains(zone, STR("..")) || zone.ptr[0] == '/' || zone.ptr[0] == '\\')
        return cel_error_from(STR("time: invalid location name"));
    const CelHost *host = eval->host;
    Str file = host && host->time_zone ? host->time_zone(host->self, zone) : STR("");
    int32_t offset;
    if (file.len == 0)
        return cel_error(eval, "unknown time zone %.*s", STR_ARG(zone));
    if (!tzif_offset(file, moment, &offset))
        return cel_error_from(STR("malformed time zone information"));
    return value_int(offset);
}

// Defines an accessor of timestamps, which gives `part` of the CivilTime `local`.
#define ACCESSOR(name, part)                                                                       \
    static Value name(CelEval *eval, const Value *args) {                                          \
        Value offset = zone_offset(eval, value_str(args[1]), args[0].integer);                     \
        if (cel_is_error(offset))                                                                  \
            return offset;                                                                         \
        CivilTime local = time_text_civil(args[0].integer + offset.integer);                       \
        return value_int(part);                                                                    \
    }

ACCESSOR(get_full_year, local.year)
ACCESSOR(get_month, local.month - 1)
ACCESSOR(get_date, local.day)
ACCESSOR(get_day_of_month, local.day - 1)
ACCESSOR(get_day_of_year, local.day_of_year)
ACCESSOR(get_day_of_week, local.weekday)
ACCESSOR(get_hours, local.hour)
ACCESSOR(get_minutes, local.minute)
ACCESSOR(get_seconds, local.second)

static Value get_milliseconds(CelEval *eval, const Value *args) {
    Value offset = zone_offset(eval, value_str(args[1]), args[0].integer);
    return cel_is_error(offset) ? offset : value_int(args[0].len / NANOS_PER_MILLI);
}

// Computed in doubles, as in the API server, so a long duration that is just short of a whole
// number of units rounds up.
static Value total_in(Value duration, int64_t unit) {
    int64_t whole = duration.integer / unit, rest = duration.integer % unit;
    return value_int((int64_t)((double)whole + (double)rest / (double)unit));
}

static Value total_hours(CelEval *eval, const Value *args) {
    (void)eval;
    return total_in(args[0], 3600LL * NANOS_PER_SECOND);
}

static Value total_minutes(CelEval *eval, const Value *args) {
    (void)eval;
    return total_in(args[0], 60LL * NANOS_PER_SECOND);
}

static Value total_seconds(CelEval *eval, const Value *args) {
    (void)eval;
    return total_in(args[0], NANOS_PER_SECOND);
}

static Value total_milliseconds(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(args[0].integer / NANOS_PER_MILLI);
}

// clang-format off
#define CONVERSION(name, from, to, run) \
    name, CEL_GLOBAL, {from}, to, run, NULL, CEL_FOLDS, .check = check_literal

// The two rows of an accessor: without a zone, and with one.
#define PART(name, run, ...) \
    {name, CEL_METHOD, {CEL_TIMESTAMP}, CEL_INT, run, __VA_ARGS__}, \
    {name, CEL_METHOD, {CEL_TIMESTAMP, CEL_STRING}, CEL_INT, run}

// An argument whose type is not inferred yet gets the type of the first overload, so the first
// overload of each function must be the same as in the API server.
static const CelOverload overloads[] = {
    {CONVERSION("duration", CEL_DURATION, CEL_DURATION, to_duration),
     .doc = "Parses numbers with the units `h`, `m`, `s`, `ms`, `us` and `ns`. There is no unit "
            "for days.",
     .example = "duration('1h30m') == duration('5400s')"},
    {CONVERSION("duration", CEL_STRING, CEL_DURATION, to_duration)},
    // Kubernetes declares this overload, although calling it always fails.
    {"duration", CEL_GLOBAL, {CEL_INT}, CEL_DURATION, to_duration, NULL, CEL_FOLDS | CEL_HIDDEN,
     .check = check_literal},
    {CONVERSION("timestamp", CEL_TIMESTAMP, CEL_TIMESTAMP, to_timestamp),
     .doc = "Parses an RFC 3339 time, or converts Unix seconds. The year must be from 1 to 9999.",
     .example = "timestamp('1970-01-01T01:00:00+01:00') == timestamp(0)"},
    {CONVERSION("timestamp", CEL_INT, CEL_TIMESTAMP, to_timestamp)},
    {CONVERSION("timestamp", CEL_STRING, CEL_TIMESTAMP, to_timestamp)},
    PART("getFullYear", get_full_year,
     .doc = "The year.",
     .example = "timestamp(0).getFullYear('-01:00') == 1969"),
    PART("getMonth", get_month,
     .doc = "The month, from 0.",
     .example = "timestamp('2024-03-10T00:00:00Z').getMonth() == 2"),
    PART("getDate", get_date,
     .doc = "The day of the month, from 1.",
     .example = "timestamp('2024-03-10T00:00:00Z').getDate() == 10"),
    PART("getDayOfMonth", get_day_of_month,
     .doc = "The day of the month, from 0.",
     .example = "timestamp('2024-03-10T00:00:00Z').getDayOfMonth() == 9"),
    PART("getDayOfYear", get_day_of_year,
     .doc = "The day of the year, from 0.",
     .example = "timestamp('2024-02-01T00:00:00Z').getDayOfYear() == 31"),
    PART("getDayOfWeek", get_day_of_week,
     .doc = "The day of the week; Sunday is 0.",
     .example = "timestamp('2024-03-10T00:00:00Z').getDayOfWeek() == 0"),
    PART("getHours", get_hours,
     .doc = "The hour of a timestamp, or the total length of a duration in whole hours.",
     .example = "timestamp('2024-07-01T12:00:00Z').getHours('Europe/Paris') == 14"),
    {"getHours", CEL_METHOD, {CEL_DURATION}, CEL_INT, total_hours},
    PART("getMinutes", get_minutes,
     .doc = "The minute of a timestamp, or the total length of a duration in whole minutes.",
     .example = "duration('1h30m').getMinutes() == 90"),
    {"getMinutes", CEL_METHOD, {CEL_DURATION}, CEL_INT, total_minutes},
    PART("getSeconds", get_seconds,
     .doc = "The second of a timestamp, or the total length of a duration in whole seconds.",
     .example = "duration('2m').getSeconds() == 120"),
    {"getSeconds", CEL_METHOD, {CEL_DURATION}, CEL_INT, total_seconds},
    PART("getMilliseconds", get_milliseconds,
     .doc = "The milliseconds of a timestamp, or the total length of a duration in milliseconds.",
     .example = "duration('1.5s').getMilliseconds() == 1500"),
    {"getMilliseconds", CEL_METHOD, {CEL_DURATION}, CEL_INT, total_milliseconds},
};
// clang-format on

const CelLibrary cel_time_library = {
    .title = "Timestamps and durations",
    .intro =
        "The parts of a timestamp are in UTC, unless the call names a zone (`'Europe/Paris'`) or "
        "gives an offset (`'-08:00'`). Named zones come from the system's time zone database.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
