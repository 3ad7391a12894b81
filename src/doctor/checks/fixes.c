#include "doctor/checks/fixes.h"

#include "data/build.h"
#include "data/json.h"

#define MAX_NAMES_SHOWN 5

Value fix_patch_operation(Arena *arena, const char *op, Str path, Value value) {
    return MAP_OF(arena, FIELD("op", value_cstr(op)), FIELD("path", value_string(path)),
                  FIELD("value", value));
}

void fix_patch_object(DoctorFinding *finding, Value document, Value operations) {
    Arena *arena = finding->report->arena;
    finding_command(finding, "kubectl patch % % --type=json -p %",
                    WORDS(kubectl_resource_of(arena, document),
                          value_text(document, "metadata.name"), json_text(arena, operations)));
}

void fix_set_in_rules(DoctorFinding *finding, const DoctorAdmitter *checkpoint, Str pointer,
                      Value value) {
    Arena *arena = finding->report->arena;
    if (checkpoint->hook) {
        fix_patch_webhook(finding, checkpoint->hook,
                          str_chars(str_concat(arena, STR("rules"), pointer)), value);
        return;
    }
    Str path = str_concat(arena, STR("/spec/matchConstraints/resourceRules"), pointer);
    fix_patch_object(finding, checkpoint->policy->document,
                     LIST_OF(arena, fix_patch_operation(arena, "add", path, value)));
}

void fix_append_to_webhook(DoctorFinding *finding, const DoctorWebhook *hook, const char *path,
                           Value item) {
    Arena *arena = finding->report->arena;
    Buf pointer = buf_in(arena);
    for (const char *at = path; *at; at++)
        buf_add_char(&pointer, (char)(*at == '.' ? '/' : *at));
    if (value_item_count(value_path(hook->spec, path)) == 0) {
        // Of two fixes that exclude namespaces, the later holds those of the earlier.
        bool may_clash = strcmp(path, "matchConditions") == 0;
        (may_clash ? fix_create_in_webhook : fix_patch_webhook)(finding, hook, buf_cstr(&pointer),
                                                                LIST_OF(arena, item));
        return;
    }
    buf_add_cstr(&pointer, "/-");
    fix_patch_webhook(finding, hook, buf_cstr(&pointer), item);
}

Value fix_namespace_exclusion(Arena *arena, const StrVec *namespaces) {
    ListBuilder names = {.arena = arena};
    for (size_t i = 0; i < namespaces->len; i++)
        list_add(&names, value_string(namespaces->items[i]));
    return MAP_OF(arena, FIELD("key", value_cstr(NAMESPACE_NAME_LABEL)),
                  FIELD("operator", value_cstr("NotIn")), FIELD("values", list_finish(&names)));
}

Str fix_describe_image(Arena *arena, const DoctorWebhook *hook) {
    Value pod = hook && hook->backend ? value_at(hook->backend->pods.value, 0) : NO_VALUE;
    Str image = value_text(value_at(value_path(pod, "spec.containers"), 0), "image");
    return image.len ? str_format(arena, " (now %.*s)", STR_ARG(image)) : STR("");
}

Str doctor_join_names(Arena *arena, const StrVec *names) {
    Buf out = buf_in(arena);
    size_t shown = size_min(names->len, MAX_NAMES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        buf_add_cstr(&out, i == 0 ? "" : i + 1 == names->len ? " and " : ", ");
        buf_add(&out, names->items[i]);
    }
    if (shown < names->len)
        buf_printf(&out, " and %zu more", names->len - shown);
    return buf_str(&out);
}
