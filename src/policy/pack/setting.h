// policy/pack/setting.h: the typed settings of a pack.
//
// A setting is a variable of a policy, whose expression (a scalar on one line) is its default. The
// policy's annotation usher.internal/settings maps its name to `type` (seconds, int, bool, string
// or object), `description`, and optionally `minimum`, `maximum` and `required`. An object may have
// `requiredKeys`, which maps each key that it must have to a type other than seconds. A string may
// have `pattern`, a regular expression that it must match, with `expected`, which says that in
// words.
//
// What a user sets is parsed, checked and then written as a CEL literal, so a setting cannot inject
// an expression.
#pragma once

#include "data/node.h"

typedef enum {
    SETTING_SECONDS,
    SETTING_INT,
    SETTING_BOOL,
    SETTING_STRING,
    SETTING_OBJECT,
} PackSettingType;

typedef struct {
    Str name, description;
    PackSettingType type;
    int64_t minimum, maximum; // for the types seconds and int
    bool required;
    Value required_keys;   // for the type object
    Str pattern, expected; // for the type string
    Node expression;
} PackSetting;

typedef VEC(PackSetting) PackSettingVec;

const char *pack_setting_type_name(PackSettingType type);

// Appends the settings that a policy declares.
MUST_USE bool pack_settings_read(Arena *arena, Node policy, PackSettingVec *out, Diag *diag);

// Turns what a user typed into a CEL literal, in printable ASCII. A failure has no span, and its
// message is meant to follow the setting's name: "must be ...".
MUST_USE bool pack_setting_literal(Arena *arena, const PackSetting *setting, Str typed, Str *out,
                                   Diag *diag);
