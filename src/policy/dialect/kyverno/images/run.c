// Finds the images of an object, selects among them, and tells which an update has left alone.
#include "policy/dialect/kyverno/images/internal.h"

#include "data/scalar/image_pattern.h"
#include "k8s/name_list.h"

static const char *const container_lists[] = {"containers", "initContainers",
                                              "ephemeralContainers"};

// ---- Selecting ----

static bool has_glob_for(const ImageRun *run, Str reference) {
    const StrVec *globs = &run->policy->globs;
    EvalContext *context = run->evaluation->context;
    for (size_t i = 0; i < globs->len && !context_is_halted(context); i++) {
        context_count_work(context,
                           &(CelEval){.steps = image_pattern_cost(globs->items[i], reference)});
        if (image_pattern_covers(globs->items[i], reference))
            return true;
    }
    return false;
}

// An expression may be a negation, so it is not shown every spelling, as a glob is. It does see the
// reference without its digest, or else pinning could take an image out of the policy.
static Value run_selectors(const ImageRun *run, Str reference) {
    EvalContext *context = run->evaluation->context;
    Str forms[4] = {reference, image_normal_form(context->arena, reference)};
    for (size_t i = 0; i < 2; i++)
        str_cut(forms[i], '@', &forms[2 + i], &(Str){0});
    EvalInputs inputs = run->evaluation->inputs;
    Value result = value_bool(false);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (str_vec_has(&(StrVec){forms, i}, forms[i]))
            continue;
        inputs.image_reference = value_string(forms[i]);
        Activation activation;
        activation_init(&activation, context, run->evaluation->matched->policy, &inputs,
                        ROLE_VARIABLE);
        for (size_t j = 0; j < run->policy->selectors.len; j++) {
            Value value = activation_run(&activation, &run->policy->selectors.items[j]);
            if (value_is_true(value))
                return value;
            if (value.kind != VALUE_BOOL && i == 0)
                result = cel_error_from(str_concat(
                    context->arena, STR("failed to match an image reference: "),
                    cel_is_error(value) ? cel_error_text(value) : STR("the result is not a bool")));
        }
    }
    return result;
}

static Value select_image(const ImageRun *run, Str reference) {
    const ImagePolicy *policy = run->policy;
    if (policy->globs.len + policy->selectors.len == 0 || has_glob_for(run, reference))
        return value_bool(true);
    return policy->selectors.len > 0 ? run_selectors(run, reference) : value_bool(false);
}

ImageRecord *image_run_record(ImageRun *run, Str reference) {
    Value known = map_find(&run->records, value_string(reference));
    if (value_exists(known))
        return (ImageRecord *)known.ptr;
    ImageRecord *record = ARENA_NEW(run->records.arena, ImageRecord, 1);
    if (!record)
        return NULL;
    Value allowed = value_field(run->evaluation->inputs.exceptions, "allowedImages");
    *record = (ImageRecord){
        .reference = reference,
        .is_selected = select_image(run, reference),
        .is_excepted = run->policy->reads_exceptions && name_list_has(allowed, reference),
    };
    map_put(&run->records, value_string(reference), cel_opaque(record));
    return record;
}

// ---- The lists ----

// A test that gives no old object makes an update from the one object, and wants that judged.
Value image_run_old_object(const Evaluation *evaluation) {
    const AdmissionRequest *request = evaluation->context->matcher.request;
    bool is_update = request->operation == OPERATION_UPDATE && value_is_set(request->old_object) &&
                     !value_same(request->object, request->old_object);
    return is_update ? evaluation->inputs.old_object : NO_VALUE;
}

// Adds the image to `list` if it is selected. Gives an error, or else an absent Value.
static Value add_use(ImageRun *run, Str reference, ImageUse use, ListBuilder *list) {
    run->has_new_image |= !str_eq(reference, use.before);
    use.record = reference.len ? image_run_record(run, reference) : NULL;
    if (!use.record || value_is_false(use.record->is_selected))
        return NO_VALUE;
    if (cel_is_error(use.record->is_selected))
        return use.record->is_selected;
    list_add(list, value_string(reference));
    (void)VEC_PUSH(list->arena, &run->uses, use);
    return NO_VALUE;
}

static Value list_containers(ImageRun *run, Value spec, Value old_spec, const char *key) {
    Arena *arena = run->records.arena;
    Value containers = value_field(spec, key), old = value_field(old_spec, key);
    MapBuilder before = {.arena = arena};
    for (size_t i = 0; i < value_item_count(old); i++)
        map_put(&before, value_string(value_text(old.items[i], "name")),
                value_field(old.items[i], "image"));
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < value_item_count(containers); i++) {
        Value name = value_string(value_text(containers.items[i], "name"));
        ImageUse use = {NULL, key, i, value_str(map_find(&before, name))};
        Value error = add_use(run, value_text(containers.items[i], "image"), use, &list);
        if (value_exists(error))
            return error;
    }
    return list_finish(&list);
}

static Value run_list(const ImageRun *run, const NamedExpression *list, Value object) {
    EvalInputs inputs = run->evaluation->inputs;
    inputs.object = object;
    Activation activation;
    activation_init(&activation, run->evaluation->context, run->evaluation->matched->policy,
                    &inputs, ROLE_VARIABLE);
    Value images = activation_run(&activation, &list->expression);
    bool has_type = images.kind == VALUE_LIST;
    for (size_t i = 0; i < value_item_count(images); i++)
        has_type &= images.items[i].kind == VALUE_STRING;
    if (has_type)
        return images;
    return cel_error_from(str_format(
        run->records.arena, "failed to extract the images '%.*s': %.*s", STR_ARG(list->name),
        STR_ARG(cel_is_error(images) ? cel_error_text(images)
                                     : STR("the result is not a list of strings"))));
}

static Value list_by_expression(ImageRun *run, const NamedExpression *expression, Value object,
                                Value old_object) {
    Arena *arena = run->records.arena;
    Value images = run_list(run, expression, object);
    if (cel_is_error(images))
        return images;
    Value old = value_exists(old_object) ? run_list(run, expression, old_object) : NO_VALUE;
    MapBuilder before = {.arena = arena};
    for (size_t i = 0; i < value_item_count(old); i++)
        map_put(&before, old.items[i], old.items[i]);
    ListBuilder list = {.arena = arena};
    for (size_t i = 0; i < value_item_count(images); i++) {
        ImageUse use = {.before = value_str(map_find(&before, images.items[i]))};
        Value error = add_use(run, value_str(images.items[i]), use, &list);
        if (value_exists(error))
            return error;
    }
    return list_finish(&list);
}

static bool has_own_list(const ImagePolicy *policy, const char *name) {
    for (size_t i = 0; i < policy->lists.len; i++)
        if (str_is(policy->lists.items[i].name, name))
            return true;
    return false;
}

// A kind with no pod spec lacks the lists of containers, so that a policy which reads them has an
// error and does not pass in silence. The object of a subresource, such as a Scale, has empty ones.
Value image_run_start(ImageRun *run, Evaluation *evaluation) {
    Arena *arena = evaluation->context->arena;
    EvalInputs *inputs = &evaluation->inputs;
    *run = (ImageRun){evaluation, evaluation->matched->policy->details, .records.arena = arena};
    inputs->details = run;
    Value object = value_is_set(inputs->object) ? inputs->object : inputs->old_object;
    Value old_object = image_run_old_object(evaluation);
    const char *path = str_chars(images_pod_spec_path(arena, inputs->kind));
    bool has_containers = path[0] || evaluation->context->matcher.request->subresource.len > 0;
    MapBuilder lists = {.arena = arena};
    for (size_t i = 0; has_containers && i < COUNT_OF(container_lists); i++) {
        if (has_own_list(run->policy, container_lists[i]))
            continue;
        Value list = list_containers(run, path[0] ? value_path(object, path) : NO_VALUE,
                                     value_path(old_object, path), container_lists[i]);
        if (cel_is_error(list))
            return list;
        map_set(&lists, container_lists[i], list);
    }
    for (size_t i = 0; i < run->policy->lists.len; i++) {
        const NamedExpression *expression = &run->policy->lists.items[i];
        Value list = list_by_expression(run, expression, object, old_object);
        if (cel_is_error(list))
            return list;
        map_put(&lists, value_string(expression->name), list);
    }
    inputs->images = map_finish(&lists);
    return value_null();
}
