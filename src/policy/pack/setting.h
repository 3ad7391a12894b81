// policy/pack/setting.h: the typed settings of a pack.
//
// A setting is a variable of a policy, whose expression (a scalar on one line) is its default. The
// policy's annotation usher.internal/settings maps its name to `type` (seconds, int, bool, string,
// object, images or pem), `description`, and optionally `minimum`, `maximum` and `required`. An
// object may have `requiredKeys`, which maps each key that it must have to a type other than
// seconds. A string may have `pattern`, a regular expression that it must match, with `expected`,
// which says that in words. The settings that have `verifyOption: true` must together be valid
// options of `usher.verifyImage`, under their own names. Tools that must load the pack give each
// setting that has an `example` that value.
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
    SETTING_IMAGES, // a list of patterns of images; a required one may not be empty
    SETTING_PEM,
} PackSettingType;

typedef struct {
    Str name, description;
    PackSettingType type;
    int64_t minimum, maximum; // for the types seconds and int
    bool required, is_verify_option;
    Value required_keys;   // for the type object
    Str pattern, expected; // for the type string
    Node expression;
} PackSetting;

typedef VEC(PackSetting) PackSettingVec;

const char *pack_setting_type_name(PackSettingType type);

// Appends the settings that a policy declares.
MUST_USE bool pack_settings_read(Arena *arena, Node policy, PackSettingVec *out, Diag *diag);

// What a user typed, as JSON would have it: "7d" is still a string. Nothing is checked.
MUST_USE bool pack_setting_as_typed(Arena *arena, const PackSetting *setting, Str typed, Value *out,
                                    Diag *diag);

// Reads and checks what a user typed. A failure has no span, and its message is meant to follow the
// setting's name: "must be ...".
MUST_USE bool pack_setting_parse(Arena *arena, const PackSetting *setting, Str typed, Value *out,
                                 Diag *diag);

// The value as a CEL literal, in printable ASCII.
Str pack_setting_literal(Arena *arena, const PackSetting *setting, Value value);
