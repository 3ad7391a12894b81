// cel/lib/semver.c: Kubernetes' library for Semantic Versioning 2.0.
#include "base/utf8.h"
#include "cel/lib/go_numbers.h"
#include "cel/lib/opaque.h"
#include "cel/libraries.h"

#include <inttypes.h>

typedef struct {
    const CelType *type;
    uint64_t numbers[3];
    Str prerelease, build; // identifiers joined by dots; empty if there are none
} SemverValue;

static bool has_only(Str text, bool letters) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!char_is_digit(c) && !(letters && (char_is_alpha(c) || c == '-')))
            return false;
    }
    return true;
}

static int compare_identifiers(Str a, Str b) {
    bool a_is_number = has_only(a, false), b_is_number = has_only(b, false);
    if (a_is_number != b_is_number)
        return a_is_number ? -1 : 1;
    if (a_is_number && a.len != b.len)
        return a.len < b.len ? -1 : 1;
    return str_compare(a, b);
}

static int compare(Value left, Value right) {
    const SemverValue *a = left.ptr, *b = right.ptr;
    for (size_t i = 0; i < COUNT_OF(a->numbers); i++)
        if (a->numbers[i] != b->numbers[i])
            return a->numbers[i] < b->numbers[i] ? -1 : 1;
    Str rest_a = a->prerelease, rest_b = b->prerelease, part_a, part_b;
    if (rest_a.len == 0 || rest_b.len == 0)
        return (rest_a.len == 0) - (rest_b.len == 0);
    while (rest_a.len > 0 && rest_b.len > 0) {
        str_cut(rest_a, '.', &part_a, &rest_a);
        str_cut(rest_b, '.', &part_b, &rest_b);
        int order = compare_identifiers(part_a, part_b);
        if (order != 0)
            return order;
    }
    return (rest_a.len > 0) - (rest_b.len > 0);
}

static Value equal(CelEval *eval, Value self, Value other) {
    (void)eval;
    if (!cel_opaque_as(other, cel_type_of(self)))
        return cel_no_overload();
    return value_bool(compare(self, other) == 0);
}

static void write_version(Buf *out, Value self) {
    const SemverValue *version = self.ptr;
    buf_printf(out, "%" PRIu64 ".%" PRIu64 ".%" PRIu64 "%s%.*s%s%.*s", version->numbers[0],
               version->numbers[1], version->numbers[2], version->prerelease.len ? "-" : "",
               STR_ARG(version->prerelease), version->build.len ? "+" : "",
               STR_ARG(version->build));
}

static const CelType semver_type = {CEL_KIND_STRUCT,         "kubernetes.Semver",
                                    .equal = equal,          .write = write_version,
                                    .go_name = "cel.Semver", .go_wrapped = "semver.Version"};

static Value bad_characters(CelEval *eval, const char *what, Str text) {
    Str quoted = utf8_quoted(eval->arena, text);
    return cel_error(eval, "Invalid character(s) found in %s %.*s", what, STR_ARG(quoted));
}

static Value read_digits(CelEval *eval, const char *what, Str digits) {
    if (digits.len > 1 && digits.ptr[0] == '0')
        return cel_error(eval, "%s must not contain leading zeroes \"%.*s\"", what,
                         STR_ARG(digits));
    return cel_go_parse_uint(eval, digits);
}

// Returns an error if any of the dot-separated identifiers in `rest` is invalid, else an absent
// value.
static Value check_identifiers(CelEval *eval, Str rest, bool is_build) {
    for (bool more = true; more;) {
        Str part;
        more = str_cut(rest, '.', &part, &rest);
        if (part.len == 0)
            return cel_error(eval, "%s is empty", is_build ? "Build meta data" : "Prerelease");
        if (!has_only(part, true))
            return bad_characters(eval, is_build ? "build meta data" : "prerelease", part);
        if (!is_build && has_only(part, false)) {
            Value number = read_digits(eval, "Numeric PreRelease version", part);
            if (cel_is_error(number))
                return number;
        }
    }
    return NO_VALUE;
}

// Splits at the first two dots, so the third part holds the rest. Returns the number of parts.
static size_t split_parts(Str text, Str parts[3]) {
    if (!str_cut(text, '.', &parts[0], &text))
        return 1;
    return str_cut(text, '.', &parts[1], &parts[2]) ? 3 : 2;
}

static Value read_parts(CelEval *eval, Str parts[3]) {
    static const char *const names[][2] = {{"major number", "Major number"},
                                           {"minor number", "Minor number"},
                                           {"patch number", "Patch number"}};
    SemverValue version = {&semver_type};
    bool has_build = str_cut(parts[2], '+', &parts[2], &version.build);
    bool has_prerelease = str_cut(parts[2], '-', &parts[2], &version.prerelease);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Value number = has_only(parts[i], false) ? read_digits(eval, names[i][1], parts[i])
                                                 : bad_characters(eval, names[i][0], parts[i]);
        if (cel_is_error(number))
            return number;
        version.numbers[i] = number.uinteger;
    }
    Value error = has_prerelease ? check_identifiers(eval, version.prerelease, false) : NO_VALUE;
    if (has_build && !cel_is_error(error))
        error = check_identifiers(eval, version.build, true);
    return cel_is_error(error) ? error : cel_opaque_copy(eval->arena, &version, sizeof version);
}

// Strips leading zeros. As in the API server, a part of two or more characters gets one zero back
// if it would not start with a digit.
static Str without_leading_zeros(Arena *arena, Str part) {
    if (part.len < 2)
        return part;
    while (str_take_prefix(&part, STR("0")))
        continue;
    return part.len > 0 && char_is_digit(part.ptr[0]) ? part : str_concat(arena, STR("0"), part);
}

static Value read_loosely(CelEval *eval, Str text) {
    Str parts[3];
    str_take_prefix(&text, STR("v"));
    size_t count = split_parts(text, parts);
    Str last = parts[count - 1];
    if (count < 3 && (str_contains(last, STR("+")) || str_contains(last, STR("-"))))
        return cel_error(eval, "short version cannot contain PreRelease/Build meta data");
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = i < count ? without_leading_zeros(eval->arena, parts[i]) : STR("0");
    return read_parts(eval, parts);
}

static Value to_semver(CelEval *eval, const Value *args) {
    Str text = value_str(args[0]), parts[3];
    if (value_is_true(args[1]))
        return read_loosely(eval, text);
    if (text.len == 0)
        return cel_error_from(STR("Version string empty"));
    if (split_parts(text, parts) < 3)
        return cel_error_from(STR("No Major.Minor.Patch elements found"));
    return read_parts(eval, parts);
}

static Value is_semver(CelEval *eval, const Value *args) {
    return value_bool(to_semver(eval, args).kind == VALUE_OPAQUE);
}

static Value number_at(Value version, size_t index) {
    return value_int((int64_t)((const SemverValue *)version.ptr)->numbers[index]);
}

static Value get_major(CelEval *eval, const Value *args) {
    (void)eval;
    return number_at(args[0], 0);
}

static Value get_minor(CelEval *eval, const Value *args) {
    (void)eval;
    return number_at(args[0], 1);
}

static Value get_patch(CelEval *eval, const Value *args) {
    (void)eval;
    return number_at(args[0], 2);
}

static Value is_later(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(compare(args[0], args[1]) > 0);
}

static Value is_earlier(CelEval *eval, const Value *args) {
    (void)eval;
    return value_bool(compare(args[0], args[1]) < 0);
}

static Value compare_to(CelEval *eval, const Value *args) {
    (void)eval;
    return value_int(compare(args[0], args[1]));
}

#define SEMVER (&semver_type)

// clang-format off
static const CelOverload overloads[] = {
    {"semver", CEL_GLOBAL, {CEL_STRING}, SEMVER, to_semver, cel_cost_scan, .since = 33,
     .doc = "Parses a version. If the second argument is `true`, first drops a leading `v` and "
            "leading zeros, and fills in a missing minor or patch number.",
     .example = "semver('v1.34', true) == semver('1.34.0')"},
    {"semver", CEL_GLOBAL, {CEL_STRING, CEL_BOOL}, SEMVER, to_semver, cel_cost_scan, .since = 33},
    {"isSemver", CEL_GLOBAL, {CEL_STRING}, CEL_BOOL, is_semver, cel_cost_scan, .since = 33,
     .doc = "Whether `semver` would succeed.",
     .example = "isSemver('1.0.0-rc.1') && !isSemver('v1.0.0')"},
    {"isSemver", CEL_GLOBAL, {CEL_STRING, CEL_BOOL}, CEL_BOOL, is_semver, cel_cost_scan,
     .since = 33},
    {"major", CEL_METHOD, {SEMVER}, CEL_INT, get_major, .since = 33,
     .doc = "The major version number.",
     .example = "semver('1.2.3').major() == 1"},
    {"minor", CEL_METHOD, {SEMVER}, CEL_INT, get_minor, .since = 33,
     .doc = "The minor version number.",
     .example = "semver('1.2.3').minor() == 2"},
    {"patch", CEL_METHOD, {SEMVER}, CEL_INT, get_patch, .since = 33,
     .doc = "The patch version number.",
     .example = "semver('1.2.3').patch() == 3"},
    {"isGreaterThan", CEL_METHOD, {SEMVER, SEMVER}, CEL_BOOL, is_later, .since = 33,
     .doc = "Whether the version is later than the argument.",
     .example = "semver('1.10.0').isGreaterThan(semver('1.9.0'))"},
    {"isLessThan", CEL_METHOD, {SEMVER, SEMVER}, CEL_BOOL, is_earlier, .since = 33,
     .doc = "Whether the version is earlier than the argument.",
     .example = "semver('2.0.0-rc.1').isLessThan(semver('2.0.0'))"},
    {"compareTo", CEL_METHOD, {SEMVER, SEMVER}, CEL_INT, compare_to, .since = 33,
     .doc = "-1, 0 or 1 if the version is earlier than, equal to or later than the argument.",
     .example = "semver('1.0.0+a').compareTo(semver('1.0.0+b')) == 0"},
};
// clang-format on

const CelLibrary cel_semver_library = {
    .title = "Semantic versions",
    .intro = "Comparisons, `==` included, ignore build metadata.",
    .overloads = overloads,
    .count = COUNT_OF(overloads),
};
