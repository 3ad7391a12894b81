#include "policy/pack/setting.h"

#include "base/number.h"
#include "base/utf8.h"
#include "data/yaml.h"

#include <inttypes.h>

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
            .required_keys = value_field(fields, "requiredKeys"),
        };
        if (!find_type(value_text(fields, "type"), &setting.type))
            return diag_fail(diag, annotation.span,
                             "the type of '%.*s' must be seconds, int, bool, string or object",
                             STR_ARG(setting.name));
        if (!required_keys_are_valid(&setting))
            return diag_fail(diag, annotation.span,
                             "to have requiredKeys, '%.*s' must be an object, and map each to int, "
                             "bool, string or object",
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

static void add_string(Buf *out, Str text) {
    buf_add_char(out, '"');
    for (size_t at = 0; at < text.len;) {
        uint32_t c = utf8_next(text, &at);
        if (c == '"' || c == '\\')
            buf_printf(out, "\\%c", (char)c);
        else if (c >= ' ' && c <= '~')
            buf_add_char(out, (char)c);
        else
            buf_printf(out, c > 0xFFFF ? "\\U%08" PRIx32 : "\\u%04" PRIx32, c);
    }
    buf_add_char(out, '"');
}

// Kubernetes refuses a list or map literal of mixed types, unless each part is made dyn.
static bool holds_only_strings(Value parent) {
    for (size_t i = 0; i < parent.len; i++)
        if (value_child(parent, i).kind != VALUE_STRING)
            return false;
    return true;
}

static void add_literal(Buf *out, Value value, bool as_dyn);

static void add_children(Buf *out, Value parent) {
    bool is_map = parent.kind == VALUE_MAP, mixed = !holds_only_strings(parent);
    buf_add_char(out, is_map ? '{' : '[');
    for (size_t i = 0; i < parent.len; i++) {
        buf_add_cstr(out, i ? ", " : "");
        if (is_map) {
            add_string(out, value_str(parent.members[i].key));
            buf_add_cstr(out, ": ");
        }
        add_literal(out, value_child(parent, i), mixed);
    }
    buf_add_char(out, is_map ? '}' : ']');
}

static void add_double(Buf *out, double number) {
    size_t start = out->len;
    number_add_double_plain(out, number);
    if (str_find_char(str_skip(buf_str(out), start), '.') == STR_NPOS)
        buf_add_cstr(out, ".0");
}

static void add_literal(Buf *out, Value value, bool as_dyn) {
    buf_add_cstr(out, as_dyn ? "dyn(" : "");
    if (value_is_collection(value))
        add_children(out, value);
    else if (value.kind == VALUE_STRING)
        add_string(out, value_str(value));
    else if (value.kind == VALUE_INT)
        buf_add_int(out, value.integer);
    else if (value.kind == VALUE_DOUBLE)
        add_double(out, value_as_double(value));
    else
        buf_add_cstr(out, value.kind == VALUE_NULL ? "null" : value.boolean ? "true" : "false");
    buf_add_cstr(out, as_dyn ? ")" : "");
}

static bool check_value(const PackSetting *setting, Str typed, Value value, Diag *diag) {
    if (value.kind != types[setting->type].kind) {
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

bool pack_setting_literal(Arena *arena, const PackSetting *setting, Str typed, Str *out,
                          Diag *diag) {
    Value value = value_string(typed);
    // YAML reads an empty text as null, but `KEY=` is how people write an empty string.
    if (typed.len && !parse_yaml(arena, typed, &value, diag))
        return diag_fail(diag, NO_SPAN, "must be %s: %s", types[setting->type].wanted,
                         diag->message);
    int64_t seconds;
    if (setting->type == SETTING_SECONDS && parse_seconds(value_str(value), &seconds))
        value = value_int(seconds);
    if (!check_value(setting, typed, value, diag) || !check_required_keys(setting, value, diag))
        return false;
    // An object is wrapped in dyn(), so that the policy compiles whatever types its fields have.
    Buf literal = buf_in(arena);
    add_literal(&literal, value, setting->type == SETTING_OBJECT);
    *out = buf_str(&literal);
    return !literal.failed || diag_no_memory(diag);
}
