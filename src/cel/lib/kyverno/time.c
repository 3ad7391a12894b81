// Kyverno's functions on times.
#include "cel/lib/extras.h"
#include "cel/libraries.h"
#include "data/scalar/time_text.h"

__extension__ typedef __int128 Nanoseconds;

// As in Go, the multiples are counted from the start of the year 1 in UTC.
static Value truncate_time(CelEval *eval, const Value *args) {
    (void)eval;
    if (args[1].integer <= 0)
        return args[0];
    Nanoseconds time =
        (Nanoseconds)(args[0].integer - CEL_FIRST_SECOND) * NANOS_PER_SECOND + args[0].len;
    time -= time % args[1].integer;
    return cel_timestamp((int64_t)(time / NANOS_PER_SECOND) + CEL_FIRST_SECOND,
                         (uint32_t)(time % NANOS_PER_SECOND), args[0].extra);
}

static Value to_cron(CelEval *eval, const Value *args) {
    CivilTime time = time_text_civil(args[0].integer + (int64_t)args[0].extra * 60);
    return value_string(str_format(eval->arena, "%d %d %d %d %d", time.minute, time.hour, time.day,
                                   time.month, time.weekday));
}

// clang-format off
static const CelOverload overloads[] = {
    {"time.now", CEL_GLOBAL, {NULL}, CEL_TIMESTAMP, cel_run_now,
     .doc = "The time at which the request reached usher, in UTC. Kyverno reads the clock at each "
            "call. `--now` sets it for `check` and `eval`.",
     .example = "time.now() > timestamp('2020-01-01T00:00:00Z')"},
    {"time.truncate", CEL_GLOBAL, {CEL_TIMESTAMP, CEL_DURATION}, CEL_TIMESTAMP, truncate_time,
     .doc = "Rounds down to a multiple of the duration, if that is positive. Days start at "
            "midnight in UTC, and weeks on Monday.",
     .example = "time.truncate(timestamp(3700), duration('1h')) == timestamp(3600)"},
    {"time.toCron", CEL_GLOBAL, {CEL_TIMESTAMP}, CEL_STRING, to_cron,
     .doc = "The minute, hour, day, month and weekday (Sunday is 0), at the time's own offset.",
     .example = "time.toCron(timestamp('2027-01-31T09:30:00Z')) == '30 9 31 1 0'"},
};
// clang-format on

const CelLibrary cel_kyverno_time_library = {
    .title = "The clock",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
    .not_in_kubernetes = true,
};
