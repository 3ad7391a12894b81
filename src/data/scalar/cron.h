// data/scalar/cron.h: cron schedules, and the times at which they are due, in UTC. Nothing here
// allocates or reads a clock.
//
// A schedule has the five usual fields, or those and a year, or seconds and then those six. It may
// also be a word such as @daily. The days may be written with Quartz's L, W and #.
#pragma once

#include "base/diag.h"

#define CRON_FIRST_YEAR 1970
#define CRON_LAST_YEAR 2099

typedef enum {
    CRON_SECOND,
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_YEAR,
    CRON_FIELD_COUNT,
} CronField;

// A set of numbers, counted from the least value of its field. The years need three words.
typedef struct {
    uint64_t words[3];
} CronSet;

typedef struct {
    CronSet fields[CRON_FIELD_COUNT];
    bool is_any[CRON_FIELD_COUNT]; // the field has a `*` or a `?`

    bool on_last_day, on_last_workday; // L and LW
    uint32_t nearest_workdays;         // 1 << day, for each such as 15W
    uint8_t last_weekdays;             // 1 << weekday, for each such as 5L
    uint8_t nth_weekdays[5];           // likewise for each such as 5#1, by the week from 0
} CronSchedule;

// The span of a failure has no source. Its `start` and `len` are those of the fault in `text`.
MUST_USE bool cron_parse(Str text, CronSchedule *out, Diag *diag);

// Gives the first due time that is later than `after`. Both are Unix times. False if there is none
// by the end of CRON_LAST_YEAR.
MUST_USE bool cron_next(const CronSchedule *schedule, int64_t after, int64_t *out);
