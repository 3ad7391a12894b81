#include "data/scalar/cron.h"

#include "base/number.h"
#include "data/scalar/time_text.h"

#define SATURDAY 6
#define SUNDAY 0

// clang-format off
static const struct {
    const char *noun;
    int least, most;
    const char *names; // of the values from `least` on; the first three letters will also do
} fields[CRON_FIELD_COUNT] = {
    [CRON_SECOND] = {"second", 0, 59},
    [CRON_MINUTE] = {"minute", 0, 59},
    [CRON_HOUR] = {"hour", 0, 23},
    [CRON_DAY] = {"day of the month", 1, 31},
    [CRON_MONTH] = {"month", 1, 12, "january february march april may june july august september "
                                    "october november december"},
    [CRON_WEEKDAY] = {"day of the week", 0, 6, "sunday monday tuesday wednesday thursday friday "
                                               "saturday"},
    [CRON_YEAR] = {"year", CRON_FIRST_YEAR, CRON_LAST_YEAR},
};

static const struct {
    const char *word, *meaning;
} aliases[] = {
    {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}, {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"}, {"@daily", "0 0 * * *"},    {"@hourly", "0 * * * *"},
};
// clang-format on

static void add_values(CronSchedule *schedule, CronField field, int first, int last, int step) {
    for (int bit = first - fields[field].least; bit <= last - fields[field].least; bit += step)
        schedule->fields[field].words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static bool has_value(const CronSchedule *schedule, CronField field, int value) {
    int bit = value - fields[field].least;
    return (schedule->fields[field].words[bit / 64] >> (bit % 64)) & 1;
}

// ---- Parsing ----

static bool parse_number(Str text, int least, int most, int *out) {
    uint64_t number;
    if (!number_parse_uint(text, 10, &number) || number < (uint64_t)least ||
        number > (uint64_t)most)
        return false;
    *out = (int)number;
    return true;
}

static bool parse_value(CronField field, Str text, int *out) {
    Str names = str_from(fields[field].names);
    *out = fields[field].least;
    for (Str name; str_next_part(&names, ' ', &name); ++*out)
        if (str_eq_nocase(text, name) || str_eq_nocase(text, str_slice(name, 0, 3)))
            return true;
    if (field != CRON_WEEKDAY)
        return parse_number(text, fields[field].least, fields[field].most, out);
    bool is_valid = parse_number(text, 0, 7, out);
    *out %= 7;
    return is_valid;
}

// `*`, `5` or `5-20`, each with an optional step, as in `*/2`.
static bool parse_range(CronSchedule *schedule, CronField field, Str item) {
    int first = fields[field].least, last = fields[field].most, step = 1;
    Str range, step_text, from, to;
    bool has_step = str_cut(item, '/', &range, &step_text);
    if (has_step && !parse_number(step_text, 1, fields[field].most, &step))
        return false;
    if (str_is(item, "*") || str_is(item, "?")) {
        schedule->is_any[field] = true;
    } else if (!str_is(range, "*")) {
        bool has_end = str_cut(range, '-', &from, &to);
        if (!parse_value(field, from, &first) || (has_end && !parse_value(field, to, &last)))
            return false;
        last = has_end || has_step ? last : first;
        // A range of weekdays may end with the Sunday that follows the Saturday.
        if (field == CRON_WEEKDAY && has_end && last == SUNDAY && !str_eq(from, to) &&
            (first > SUNDAY || str_is(to, "7"))) {
            last = SATURDAY;
            if ((SATURDAY + 1 - first) % step == 0)
                add_values(schedule, field, SUNDAY, SUNDAY, 1);
        }
    }
    add_values(schedule, field, first, last, step);
    return first <= last;
}

static bool parse_value_before(CronField field, Str item, char letter, int *out) {
    return item.len > 1 && char_lower(item.ptr[item.len - 1]) == letter &&
           parse_value(field, str_slice(item, 0, item.len - 1), out);
}

static bool parse_special_day(CronSchedule *schedule, Str item) {
    int day;
    if (str_eq_nocase(item, STR("L")))
        schedule->on_last_day = true;
    else if (str_eq_nocase(item, STR("LW")))
        schedule->on_last_workday = true;
    else if (parse_value_before(CRON_DAY, item, 'w', &day))
        schedule->nearest_workdays |= UINT32_C(1) << day;
    else
        return false;
    return true;
}

static bool parse_special_weekday(CronSchedule *schedule, Str item) {
    int weekday, week;
    Str before, after;
    if (parse_value_before(CRON_WEEKDAY, item, 'l', &weekday))
        schedule->last_weekdays |= (uint8_t)(1u << weekday);
    else if (str_cut(item, '#', &before, &after) && parse_value(CRON_WEEKDAY, before, &weekday) &&
             parse_number(after, 1, (int)COUNT_OF(schedule->nth_weekdays), &week))
        schedule->nth_weekdays[week - 1] |= (uint8_t)(1u << weekday);
    else
        return false;
    return true;
}

static Span span_of(Str text, Str part) {
    return (Span){NULL, (size_t)(str_chars(part) - str_chars(text)), part.len};
}

static bool parse_field(CronSchedule *schedule, CronField field, Str text, Str list, Diag *diag) {
    Str rest = list, item;
    for (bool has_more = true; has_more;) {
        has_more = str_cut(rest, ',', &item, &rest);
        if (parse_range(schedule, field, item) ||
            (field == CRON_DAY && parse_special_day(schedule, item)) ||
            (field == CRON_WEEKDAY && parse_special_weekday(schedule, item)))
            continue;
        diag_set_fix(diag,
                     "write `*`, a number from %d to %d, a rising range such as `%d-%d`, or "
                     "a step such as `*/2`",
                     fields[field].least, fields[field].most, fields[field].least + 1,
                     fields[field].least + 5);
        item = item.len ? item : list;
        return diag_fail(diag, span_of(text, item), "'%.*s' is not valid for the %s", STR_ARG(item),
                         fields[field].noun);
    }
    return true;
}

// Returns the number of words, even if there are more than it can store.
static size_t split_words(Str text, Str words[CRON_FIELD_COUNT]) {
    size_t count = 0;
    for (text = str_trim(text); text.len > 0; count++) {
        size_t len = 0;
        while (len < text.len && !char_is_space(text.ptr[len]))
            len++;
        if (count < CRON_FIELD_COUNT)
            words[count] = str_slice(text, 0, len);
        while (len < text.len && char_is_space(text.ptr[len]))
            len++;
        text = str_skip(text, len);
    }
    return count;
}

bool cron_parse(Str text, CronSchedule *out, Diag *diag) {
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (str_is(str_trim(text), aliases[i].word))
            text = str_from(aliases[i].meaning);
    Str words[CRON_FIELD_COUNT] = {0};
    size_t count = split_words(text, words);
    if (str_has_prefix(words[0], STR("TZ=")) || str_has_prefix(words[0], STR("CRON_TZ="))) {
        diag_set_fix(diag, "write the time in UTC");
        return diag_fail(diag, span_of(text, words[0]), "a schedule cannot name a time zone");
    }
    if (count < 5 || count > CRON_FIELD_COUNT) {
        diag_set_fix(diag, "write the minute, hour, day, month and day of the week, as in "
                           "\"30 2 * * *\", or one of @hourly, @daily, @weekly, @monthly, @yearly");
        return diag_fail(diag, span_of(text, text), "'%.*s' is not a cron schedule", STR_ARG(text));
    }
    *out = (CronSchedule){0};
    size_t first = count == CRON_FIELD_COUNT ? CRON_SECOND : CRON_MINUTE;
    if (first != CRON_SECOND)
        add_values(out, CRON_SECOND, 0, 0, 1);
    if (count == 5)
        add_values(out, CRON_YEAR, CRON_FIRST_YEAR, CRON_LAST_YEAR, 1);
    for (size_t i = 0; i < count; i++)
        if (!parse_field(out, (CronField)(first + i), text, words[i], diag))
            return false;
    return true;
}

// ---- The next due time ----

// The day from Monday to Friday that is nearest to `day`, in the month of `date`.
static int nearest_workday(CivilTime date, int day, int last_day) {
    int weekday = ((date.weekday + day - date.day) % 7 + 7) % 7;
    if (weekday == SATURDAY)
        return day > 1 ? day - 1 : day + 2;
    if (weekday == SUNDAY)
        return day < last_day ? day + 1 : day - 2;
    return day;
}

static bool has_day_of_month(const CronSchedule *schedule, CivilTime date, int last_day) {
    for (int day = 1; schedule->nearest_workdays && day <= last_day; day++)
        if ((schedule->nearest_workdays >> day & 1) &&
            nearest_workday(date, day, last_day) == date.day)
            return true;
    return has_value(schedule, CRON_DAY, date.day) ||
           (schedule->on_last_day && date.day == last_day) ||
           (schedule->on_last_workday && date.day == nearest_workday(date, last_day, last_day));
}

static bool has_day_of_week(const CronSchedule *schedule, CivilTime date, int last_day) {
    return has_value(schedule, CRON_WEEKDAY, date.weekday) ||
           (schedule->nth_weekdays[(date.day - 1) / 7] >> date.weekday & 1) ||
           (date.day + 7 > last_day && (schedule->last_weekdays >> date.weekday & 1));
}

// As in crontab(5), if both fields for the day are restricted, one of them is enough.
static bool has_day(const CronSchedule *schedule, CivilTime date) {
    int last_day = time_text_days_in_month(date.year, date.month);
    bool by_month = has_day_of_month(schedule, date, last_day);
    bool by_week = has_day_of_week(schedule, date, last_day);
    bool has_any = schedule->is_any[CRON_DAY] || schedule->is_any[CRON_WEEKDAY];
    return has_any ? by_month && by_week : by_month || by_week;
}

// How many seconds to skip, to the end of the largest unit that rules `time` out. 0 if it is due.
static int64_t seconds_to_skip(const CronSchedule *schedule, CivilTime time) {
    int64_t to_minute = 60 - time.second;
    int64_t to_hour = to_minute + INT64_C(60) * (59 - time.minute);
    int64_t to_day = to_hour + INT64_C(3600) * (23 - time.hour);
    int days_left = time_text_days_in_month(time.year, time.month) - time.day;
    if (!has_value(schedule, CRON_YEAR, (int)time.year) ||
        !has_value(schedule, CRON_MONTH, time.month))
        return to_day + SECONDS_PER_DAY * days_left;
    if (!has_day(schedule, time))
        return to_day;
    if (!has_value(schedule, CRON_HOUR, time.hour))
        return to_hour;
    if (!has_value(schedule, CRON_MINUTE, time.minute))
        return to_minute;
    return !has_value(schedule, CRON_SECOND, time.second);
}

bool cron_next(const CronSchedule *schedule, int64_t after, int64_t *out) {
    int64_t end = time_text_days_from_date(CRON_LAST_YEAR + 1, 1, 1) * SECONDS_PER_DAY;
    if (after >= end)
        return false;
    for (*out = after < 0 ? 0 : after + 1; *out < end;) {
        int64_t skipped = seconds_to_skip(schedule, time_text_civil(*out));
        if (skipped == 0)
            return true;
        *out += skipped;
    }
    return false;
}
