#include "controller/registration/state.h"

#include "data/build.h"
#include "data/json.h"
#include "data/value_digest.h"
#include "source/value_set.h"

#define FORMAT 1
#define MAX_RETIRED_GROUPS 16
#define SOURCE_DIGITS 8

// ---- Parsing ----

// 0 unless the member is a valid time.
static int64_t time_in(Value object, const char *key) {
    Value time = value_field(object, key);
    return time.kind == VALUE_INT && time.integer > 0 ? time.integer : 0;
}

static WebhookRequirement requirement_from_json(Value json) {
    Value from = value_field(json, "from");
    return (WebhookRequirement){
        .id = value_text(json, "member"),
        .policy_source = value_str(value_at(from, 0)),
        .binding_source = value_str(value_at(from, value_item_count(from) > 1)),
        .revision = value_text(json, "revision"),
        .fails_closed = value_is_true(value_field(json, "fails")),
        .warn_only = value_is_true(value_field(json, "warns")),
        .reinvoked = value_is_true(value_field(json, "reinvoked")),
        .is_exact = value_is_true(value_field(json, "exact")),
        .versions = value_text(json, "versions"),
        .kinds = value_field(json, "kinds"),
        .engine = value_text(json, "engine"),
        .timeout_seconds = time_in(json, "timeout"),
        .rules = value_field(json, "rules"),
        .namespace_terms = value_field(json, "namespaces"),
        .object_terms = value_field(json, "objects"),
        .match_conditions = value_field(json, "matchConditions"),
    };
}

static WebhookGroup parse_group(Arena *arena, Member json, Str sources_version) {
    WebhookGroup group = {.name = value_str(json.key), .sources_version = sources_version};
    for (size_t i = 0; i < value_item_count(json.value); i++)
        (void)VEC_PUSH(arena, &group.members, requirement_from_json(json.value.items[i]));
    return group;
}

static WebhookGroup parse_retired_group(Arena *arena, Member json) {
    WebhookGroup group = {.name = value_str(json.key),
                          .sources_version = value_text(json.value, "version"),
                          .retired_at = time_in(json.value, "at")};
    Value ids = value_field(json.value, "members");
    for (size_t i = 0; i < value_item_count(ids); i++)
        (void)VEC_PUSH(arena, &group.members, (WebhookRequirement){value_str(ids.items[i])});
    return group;
}

RegistrationState registration_state_parse(Arena *arena, Str annotation) {
    Value json;
    if (!json_parse_text(arena, annotation, &json, &(Diag){0}) ||
        !value_equal(value_field(json, "format"), value_int(FORMAT)))
        return (RegistrationState){0};
    Value groups = value_field(json, "groups"), retired = value_field(json, "retired");
    Value cas = value_field(json, "authorities");
    RegistrationState state = {.sources_version = value_text(json, "version"),
                               .config = value_field(json, "config"),
                               .has_groups = value_exists(groups),
                               .has_other_engines = value_is_true(value_field(json, "engines")),
                               .is_truncated = value_is_true(value_field(json, "cut")),
                               .omits_tenants = value_is_true(value_field(json, "tenantsCut")),
                               .adopted = value_field(json, "adopted")};
    Value kept = value_field(json, "kept");
    for (size_t i = 0; i < value_item_count(kept); i++)
        (void)VEC_PUSH(arena, &state.kept, requirement_from_json(kept.items[i]));
    for (size_t i = 0; i < value_member_count(groups); i++)
        (void)VEC_PUSH(arena, &state.groups,
                       parse_group(arena, groups.members[i], state.sources_version));
    for (size_t i = 0; i < value_member_count(retired); i++)
        if (time_in(retired.members[i].value, "at"))
            (void)VEC_PUSH(arena, &state.retired, parse_retired_group(arena, retired.members[i]));
    for (size_t i = 0; i < value_member_count(cas); i++)
        (void)VEC_PUSH(arena, &state.cas,
                       (PublishedCa){value_str(cas.members[i].key),
                                     time_in(cas.members[i].value, "since"),
                                     time_in(cas.members[i].value, "retired")});
    return state;
}

// ---- What a state says without its groups ----

WebhookGroupVec registration_state_members(Arena *arena, const RegistrationState *state) {
    WebhookGroupVec all = {0};
    for (size_t i = 0; i < state->groups.len; i++)
        (void)VEC_PUSH(arena, &all, state->groups.items[i]);
    (void)VEC_PUSH(arena, &all, (WebhookGroup){.members = state->kept});
    return all;
}

bool registration_state_omits(const RegistrationState *state, const WebhookRequirement *member) {
    return state->is_truncated || (state->omits_tenants && requirement_tenant(member).len > 0);
}

static Value source_digest(Arena *arena, Str source_key) {
    return value_string(value_digest(arena, value_string(source_key), SOURCE_DIGITS));
}

bool registration_state_may_have(Arena *arena, const RegistrationState *state, Str source_key) {
    Value digest = source_digest(arena, source_key);
    for (size_t i = 0; i < value_item_count(state->adopted); i++)
        if (value_equal(state->adopted.items[i], digest))
            return true;
    return value_is_true(state->adopted);
}

// ---- Formatting. The order of the members is a part of the format. ----

static Value if_true(bool flag) {
    return flag ? value_bool(true) : NO_VALUE;
}

// The policies of other engines have several members each, and the annotation's size is limited. So
// their one source is named once. The first release, which never had them, always names two.
static Value sources_json(Arena *arena, const WebhookRequirement *requirement) {
    Value policy = value_string(requirement->policy_source);
    return requirement->engine.len > 0 && str_eq(value_str(policy), requirement->binding_source)
               ? LIST_OF(arena, policy)
               : LIST_OF(arena, policy, value_string(requirement->binding_source));
}

static Value requirement_to_json(Arena *arena, const WebhookRequirement *requirement) {
    int64_t timeout = requirement->timeout_seconds;
    return MAP_OF(arena, FIELD("member", value_string(requirement->id)),
                  FIELD("from", sources_json(arena, requirement)),
                  FIELD("fails", if_true(requirement->fails_closed)),
                  FIELD("reinvoked", if_true(requirement->reinvoked)),
                  FIELD("exact", if_true(requirement->is_exact)),
                  FIELD("versions", value_string(requirement->versions)),
                  FIELD("rules", requirement->rules),
                  FIELD("namespaces", requirement->namespace_terms),
                  FIELD("objects", requirement->object_terms),
                  FIELD("matchConditions", requirement->match_conditions),
                  FIELD("revision", value_string_or_absent(requirement->revision)),
                  FIELD("kinds", requirement->kinds),
                  FIELD("engine", value_string_or_absent(requirement->engine)),
                  FIELD("timeout", timeout ? value_int(timeout) : NO_VALUE),
                  FIELD("warns", if_true(requirement->warn_only)));
}

static Value groups_json(Arena *arena, const WebhookGroupVec *groups) {
    MapBuilder json = {.arena = arena};
    for (size_t i = 0; i < groups->len; i++) {
        const WebhookGroup *group = &groups->items[i];
        ListBuilder members = {.arena = arena};
        for (size_t j = 0; j < group->members.len; j++)
            list_add(&members, group->retired_at
                                   ? value_string(group->members.items[j].id)
                                   : requirement_to_json(arena, &group->members.items[j]));
        Value value = list_finish(&members);
        if (group->retired_at)
            value = MAP_OF(arena, FIELD("at", value_int(group->retired_at)),
                           FIELD("version", value_string_or_absent(group->sources_version)),
                           FIELD("members", value));
        map_put(&json, value_string(group->name), value);
    }
    return map_finish(&json);
}

static Str state_text(Arena *arena, const RegistrationState *state) {
    MapBuilder cas = {.arena = arena};
    for (size_t i = 0; i < state->cas.len; i++) {
        const PublishedCa *ca = &state->cas.items[i];
        map_put(&cas, value_string(ca->fingerprint),
                MAP_OF(arena, FIELD("since", value_int(ca->since)),
                       FIELD("retired", ca->retired_at ? value_int(ca->retired_at) : NO_VALUE)));
    }
    ListBuilder kept = {.arena = arena};
    for (size_t i = 0; i < state->kept.len; i++)
        if (registration_state_omits(state, &state->kept.items[i]))
            list_add(&kept, requirement_to_json(arena, &state->kept.items[i]));
    Value groups = state->is_truncated ? NO_VALUE : groups_json(arena, &state->groups);
    Value retired = state->retired.len ? groups_json(arena, &state->retired) : NO_VALUE;
    return json_text(arena,
                     MAP_OF(arena, FIELD("format", value_int(FORMAT)),
                            FIELD("config", state->config), FIELD("groups", groups),
                            FIELD("version", value_string_or_absent(state->sources_version)),
                            FIELD("retired", retired), FIELD("authorities", map_finish(&cas)),
                            FIELD("cut", if_true(state->is_truncated)),
                            FIELD("engines", if_true(state->has_other_engines)),
                            FIELD("tenantsCut", if_true(state->omits_tenants)),
                            FIELD("adopted", state->adopted),
                            FIELD("kept", value_unless_empty(list_finish(&kept)))));
}

// Expired groups are dropped only when another group retires, so that expiry alone causes no write.
static void retire_groups(Arena *arena, const RegistrationState *old, RegistrationState *next,
                          int64_t now) {
    Value kept = webhook_groups_by_name(arena, &next->groups);
    WebhookGroupVec retired = {0};
    for (size_t i = 0; i < old->groups.len; i++) {
        WebhookGroup group = old->groups.items[i];
        group.retired_at = now;
        if (!value_exists(value_get(kept, group.name)))
            (void)VEC_PUSH(arena, &retired, group);
    }
    if (retired.len == 0) {
        next->retired = old->retired;
        if (next->groups.len == old->groups.len)
            next->sources_version = old->sources_version;
        return;
    }
    Value just_retired = webhook_groups_by_name(arena, &retired);
    for (size_t i = 0; i < old->retired.len && retired.len < MAX_RETIRED_GROUPS; i++) {
        const WebhookGroup *group = &old->retired.items[i];
        if (group->retired_at > now - REGISTRATION_RETIRED_SECONDS &&
            !value_exists(value_get(just_retired, group->name)))
            (void)VEC_PUSH(arena, &retired, *group);
    }
    next->retired = retired;
}

// Empty if the groups do not fit.
static Str text_with_groups(Arena *arena, const RegistrationState *old, RegistrationState next,
                            int64_t now) {
    retire_groups(arena, old, &next, now);
    Str text = state_text(arena, &next);
    if (text.len > REGISTRATION_STATE_MAX_SIZE) {
        next.retired.len = 0;
        text = state_text(arena, &next);
    }
    return text.len > REGISTRATION_STATE_MAX_SIZE ? STR("") : text;
}

// A group has either only tenants' bindings or none.
static WebhookGroupVec groups_without_tenants(Arena *arena, const WebhookGroupVec *groups) {
    WebhookGroupVec others = {0};
    for (size_t i = 0; i < groups->len; i++)
        if (groups->items[i].members.len == 0 ||
            requirement_tenant(&groups->items[i].members.items[0]).len == 0)
            (void)VEC_PUSH(arena, &others, groups->items[i]);
    return others;
}

static WebhookRequirementVec members_without_tenants(Arena *arena,
                                                     const WebhookRequirementVec *members) {
    WebhookRequirementVec others = {0};
    for (size_t i = 0; i < members->len; i++)
        if (requirement_tenant(&members->items[i]).len == 0)
            (void)VEC_PUSH(arena, &others, members->items[i]);
    return others;
}

static Value adopted_digests(Arena *arena, const WebhookGroupVec *groups) {
    ValueSet all = {{.arena = arena}};
    for (size_t i = 0; i < groups->len; i++) {
        for (size_t j = 0; j < groups->items[i].members.len; j++) {
            const WebhookRequirement *member = &groups->items[i].members.items[j];
            if (source_key_is_adopted(member->policy_source))
                value_set_add(&all, source_digest(arena, member->policy_source));
            if (source_key_is_adopted(member->binding_source))
                value_set_add(&all, source_digest(arena, member->binding_source));
        }
    }
    return value_unless_empty(value_set_sorted(&all));
}

static Str truncated_text(Arena *arena, const RegistrationState *next, Value adopted,
                          WebhookRequirementVec kept) {
    RegistrationState cut = {.cas = next->cas,
                             .has_other_engines = next->has_other_engines,
                             .is_truncated = true,
                             .kept = kept,
                             .adopted = adopted};
    Str text = state_text(arena, &cut);
    if (text.len > REGISTRATION_STATE_MAX_SIZE) {
        cut.kept = members_without_tenants(arena, &kept);
        text = state_text(arena, &cut);
    }
    if (text.len > REGISTRATION_STATE_MAX_SIZE) {
        cut.kept.len = 0;
        cut.adopted = value_bool(true);
        text = state_text(arena, &cut);
    }
    return text;
}

// What belongs to tenants is left out first, so that they cannot weaken the other policies.
Str registration_state_format(Arena *arena, const RegistrationState *old, RegistrationState next,
                              int64_t now) {
    if (next.is_truncated)
        return truncated_text(arena, &next, old->adopted, old->kept);
    Str text = text_with_groups(arena, old, next, now);
    if (text.len > 0)
        return text;
    RegistrationState others = next;
    others.groups = groups_without_tenants(arena, &next.groups);
    others.omits_tenants = others.groups.len < next.groups.len;
    if (others.omits_tenants)
        text = text_with_groups(arena, old, others, now);
    if (others.omits_tenants && others.kept.len > 0 && text.len == 0) {
        others.kept.len = 0;
        text = text_with_groups(arena, old, others, now);
    }
    return text.len > 0
               ? text
               : truncated_text(arena, &next, adopted_digests(arena, &others.groups), next.kept);
}
