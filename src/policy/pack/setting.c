#include "policy/pack/setting.h"

#include "base/number.h"
#include "cel/lib/regex/engine.h"
#include "cel/literal.h"
#include "data/build.h"
#include "data/scalar/image_pattern.h"
#include "data/yaml.h"

#include <inttypes.h>

// The memory that RE2 may use for the pattern of a setting.
#define PATTERN_BUDGET ((size_t)1 << 20)

#define PEM_START STR("-----BEGIN ")

static const struct {
    const char *name;
    ValueKind kind;
    const char *wanted;
} types[] = {
    [SETTING_SECONDS] = {"seconds", VALUE_INT, "whole seconds, or a time such as 90m, 24h or 7d"},
    [SETTING_INT] = {"int", VALUE_INT, "a whole number"},
    [SETTING_BOOL] = {"bool", VALUE_BOOL, "true or false"},
    [SETTING_STRING] = {"string", VALUE_STRING, "a string"},
    [SETTING_OBJECT] = {"object", VALUE_MAP, "an object such as {\"name\": \"value\"}"},
    [SETTING_IMAGES] = {"images", VALUE_LIST,
                        "a pattern, or a list of them such as [\"a/*\", \"b\"]"},
    [SETTING_PEM] = {"pem", VALUE_STRING, "PEM text"},
};

const char *pack_setting_type_name(PackSettingType type) {
    return types[type].name;
}

static bool parse_yaml(Arena *arena, Str text, Value *out, Diag *diag) {
    Source *source = ARENA_NEW(arena, Source, 1);
    if (!source)
        return diag_no_memory(diag);
    source->text = text;
    Node node;
    if (!yaml_parse(arena, (Span){source, 0, text.len}, &node, diag))
        return false;
    *out = node.value;
    return true;
}

static bool find_type(Str name, PackSettingType *out) {
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        *out = (PackSettingType)i;
        if (str_is(name, types[i].name))
            return true;
    }
    return false;
}

static bool find_expression(Node policy, Str name, Node *out) {
    Node variables = node_path(policy, "spec.variables");
    for (size_t i = 0; i < value_item_count(variables.value); i++) {
        *out = node_field(node_at(variables, i), "expression");
        if (str_eq(value_text(variables.value.items[i], "name"), name))
            return out->value.kind == VALUE_STRING;
    }
    return false;
}

static bool required_keys_are_valid(const PackSetting *setting) {
    Value keys = setting->required_keys;
    for (size_t i = 0; i < value_member_count(keys); i++) {
        PackSettingType type;
        if (!find_type(value_str(keys.members[i].value), &type) || type == SETTING_SECONDS)
            return false;
    }
    return !value_exists(keys) || (keys.kind == VALUE_MAP && setting->type == SETTING_OBJECT);
}

bool pack_settings_read(Arena *arena, Node policy, PackSettingVec *out, Diag *diag) {
    Node annotation =
        node_field(node_path(policy, "metadata.annotations"), "usher.internal/settings");
    Value declared;
    if (!parse_yaml(arena, value_str(annotation.value), &declared, diag))
        return diag_fail(diag, annotation.span, "%s", diag->message);
    for (size_t i = 0; i < value_member_count(declared); i++) {
        Value fields = declared.members[i].value;
        PackSetting setting = {
            .name = value_str(declared.members[i].key),
            .description = value_text(fields, "description"),
            .minimum = value_int_or(value_field(fields, "minimum"), INT64_MIN),
            .maximum = value_int_or(value_field(fields, "maximum"), INT64_MAX),
            .required = value_is_true(value_field(fields, "required")),
            .is_verify_option = value_is_true(value_field(fields, "verifyOption")),
            .required_keys = value_field(fields, "requiredKeys"),
            .pattern = value_text(fields, "pattern"),
            .expected = value_text(fields, "expected"),
        };
        if (!find_type(value_text(fields, "type"), &setting.type))
            return diag_fail(
                diag, annotation.span,
                "the type of '%.*s' must be seconds, int, bool, string, object, images "
                "or pem",
                STR_ARG(setting.name));
        if (!required_keys_are_valid(&setting))
            return diag_fail(diag, annotation.span,
                             "to have requiredKeys, '%.*s' must be an object, and map each to int, "
                             "bool, string or object",
                             STR_ARG(setting.name));
        if (setting.pattern.len && (setting.type != SETTING_STRING || !setting.expected.len))
            return diag_fail(diag, annotation.span,
                             "to have a pattern, '%.*s' must be a string, and say what is expected",
                             STR_ARG(setting.name));
        if (!find_expression(policy, setting.name, &setting.expression))
            return diag_fail(diag, annotation.span, "the policy has no variable '%.*s'",
                             STR_ARG(setting.name));
        if (!VEC_PUSH(arena, out, setting))
            return diag_no_memory(diag);
    }
    return true;
}

// Parses a time such as "7d" or "-1h30m". On overflow it gives INT64_MAX, which the setting's range
// then refuses.
static bool parse_seconds(Str text, int64_t *out) {
    static const int64_t factors[] = {1, 60, 3600, 86400};
    bool negative = str_take_prefix(&text, STR("-"));
    int64_t total = 0;
    do {
        Str digits = str_take_digits(&text, SIZE_MAX);
        size_t unit = text.len ? str_find_char(STR("smhd"), text.ptr[0]) : STR_NPOS;
        int64_t count;
        if (unit == STR_NPOS || !number_parse_int(digits, 10, &count))
            return false;
        if (__builtin_mul_overflow(count, factors[unit], &count) ||
            __builtin_add_overflow(total, count, &total))
            total = INT64_MAX;
        text = str_skip(text, 1);
    } while (text.len);
    *out = negative ? -total : total;
    return true;
}

static bool check_pattern(const PackSetting *setting, Str typed, Value value, Diag *diag) {
    Regex *regex =
        regex_compile(setting->pattern.ptr, setting->pattern.len, PATTERN_BUDGET, false, false);
    if (!regex)
        return diag_fail(diag, NO_SPAN, "cannot be checked, because its pattern is invalid");
    Str text = value_str(value);
    bool matches = value.kind == VALUE_STRING && regex_matches(regex, text.ptr, text.len);
    regex_free(regex);
    return matches || diag_fail(diag, NO_SPAN, "must be %.*s, not '%.*s'",
                                STR_ARG(setting->expected), STR_ARG(typed));
}

static bool has_right_content(const PackSetting *setting, Value value) {
    for (size_t i = 0; i < value_item_count(value); i++)
        if (value_str(value.items[i]).len == 0)
            return false;
    if (setting->type == SETTING_PEM)
        return value.len == 0 || str_contains(value_str(value), PEM_START);
    return setting->type != SETTING_IMAGES || value.len > 0 || !setting->required;
}

static bool check_value(const PackSetting *setting, Str typed, Value value, Diag *diag) {
    if (setting->pattern.len)
        return check_pattern(setting, typed, value, diag);
    if (value.kind != types[setting->type].kind || !has_right_content(setting, value)) {
        if (setting->type == SETTING_PEM)
            diag_set_fix(diag, "for the text of a file, write \"$(cat FILE)\"");
        if (setting->type == SETTING_STRING)
            diag_set_fix(diag,
                         "YAML reads that as %s; put it in quotes that reach usher: '\"%.*s\"'",
                         value_kind_name(value), STR_ARG(typed));
        return diag_fail(diag, NO_SPAN, "must be %s, not '%.*s'", types[setting->type].wanted,
                         STR_ARG(typed));
    }
    if (value.kind != VALUE_INT ||
        (value.integer >= setting->minimum && value.integer <= setting->maximum))
        return true;
    bool low = value.integer < setting->minimum;
    return diag_fail(diag, NO_SPAN, "must be at %s %" PRId64 "%s, not '%.*s'",
                     low ? "least" : "most", low ? setting->minimum : setting->maximum,
                     setting->type == SETTING_SECONDS ? " seconds" : "", STR_ARG(typed));
}

static bool check_required_keys(const PackSetting *setting, Value object, Diag *diag) {
    Value keys = setting->required_keys;
    for (size_t i = 0; i < value_member_count(keys); i++) {
        Str key = value_str(keys.members[i].key);
        PackSettingType type;
        find_type(value_str(keys.members[i].value), &type);
        Value given = value_get(object, key);
        if (!value_exists(given))
            return diag_fail(diag, NO_SPAN, "must have the key '%.*s'", STR_ARG(key));
        if (given.kind != types[type].kind)
            return diag_fail(diag, NO_SPAN, "must have %s as its '%.*s'", types[type].wanted,
                             STR_ARG(key));
        if (type == SETTING_STRING && given.len == 0)
            return diag_fail(diag, NO_SPAN, "must not have an empty '%.*s'", STR_ARG(key));
    }
    return true;
}

static bool is_yaml(const PackSetting *setting, Str typed) {
    // YAML reads an empty text as null, but `KEY=` is how people write an empty string.
    if (typed.len == 0)
        return false;
    // It would also join the lines of PEM, and take a pattern that starts with `*` for an alias.
    bool is_mostly_text = setting->type == SETTING_PEM || setting->type == SETTING_IMAGES;
    return !is_mostly_text || str_find_char(STR("[\"'"), typed.ptr[0]) != STR_NPOS;
}

bool pack_setting_as_typed(Arena *arena, const PackSetting *setting, Str typed, Value *out,
                           Diag *diag) {
    *out = value_string(typed);
    return !is_yaml(setting, typed) || parse_yaml(arena, typed, out, diag);
}

bool pack_setting_parse(Arena *arena, const PackSetting *setting, Str typed, Value *out,
                        Diag *diag) {
    if (!pack_setting_as_typed(arena, setting, typed, out, diag))
        return diag_fail(diag, NO_SPAN, "must be %s: %s", types[setting->type].wanted,
                         diag->message);
    int64_t seconds;
    if (setting->type == SETTING_SECONDS && parse_seconds(value_str(*out), &seconds))
        *out = value_int(seconds);
    if (setting->type == SETTING_IMAGES && out->kind == VALUE_STRING)
        *out = LIST_OF(arena, *out);
    if (!check_value(setting, typed, *out, diag))
        return false;
    for (size_t i = 0; i < value_item_count(*out); i++)
        if (!image_pattern_check(value_str(out->items[i]), diag) ||
            !image_pattern_check_intent(value_str(out->items[i]), diag))
            return diag_fail(diag, NO_SPAN, "must be a pattern: %s", diag->message);
    return check_required_keys(setting, *out, diag);
}

Str pack_setting_literal(Arena *arena, const PackSetting *setting, Value value) {
    // An object is wrapped in dyn(), so that the policy compiles whatever types its fields have.
    Buf literal = buf_in(arena);
    cel_literal_write(&literal, value, setting->type == SETTING_OBJECT);
    return buf_str(&literal);
}
