// Tests the reading of refusals, in the words of older API servers too.
#include "support/test.h"

#include "doctor/samples/resource_bounds.h"

static void a_refusal_is_classified_by_who_speaks_first(void **state) {
    (void)state;
    static const struct {
        const char *message;
        DoctorRefusalKind kind;
        const char *name;
    } cases[] = {
        {"", REFUSAL_NONE},
        {"namespaces \"shop\" not found", REFUSAL_OTHER},
        {"Internal error occurred: etcdserver: request timed out", REFUSAL_OTHER},
        {"Internal error occurred: v1.Pod.ObjectMeta: v1.ObjectMeta.Labels: ReadString: expects \" "
         "or n, but found 1, error found in #10 byte of ...",
         REFUSAL_UNDECODABLE},
        {"admission webhook \"w\" denied the request: Pod \"p\" is invalid: violates PodSecurity",
         REFUSAL_BY_WEBHOOK, "w"},
        {"pods \"p\" is forbidden: policy 'm' with binding 'b' denied request: exceeded quota: q",
         REFUSAL_BY_POLICY, "m"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DoctorRefusal refusal = refusal_read(str_from(cases[i].message));
        if (refusal.kind != cases[i].kind || !str_eq(refusal.name, str_from(cases[i].name)))
            fail_msg("%s: kind %d", cases[i].message, (int)refusal.kind);
    }
}

static void field_errors_are_split(void **state) {
    (void)state;
    Str rest = STR("Pod \"p\" is invalid: [metadata.labels[a/b]: Invalid value: \"x: y\": no, "
                   "spec.containers[1].image: Required value, spec.size: Invalid value: 10: big]");
    Buf seen = buf_in(test_arena());
    for (DoctorFieldError error; refusal_next_field_error(&rest, &error);)
        buf_printf(&seen, "%.*s|%.*s|%.*s;", STR_ARG(error.field), STR_ARG(error.type),
                   STR_ARG(error.value));
    assert_string_equal(buf_cstr(&seen), "metadata.labels[a/b]|Invalid value|x: y;"
                                         "spec.containers[1].image|Required value|;"
                                         "spec.size|Invalid value|10;");
}

// Each message has one bound, which a pod meets until it gets a sidecar with these resources.
static void a_bound_tells_the_pod_from_its_sidecar(void **state) {
    (void)state;
    static const struct {
        const char *message, *sidecar;
    } cases[] = {
        {"failed quota: q: must specify limits.cpu", "{}"},
        {"failed quota: q: must specify requests.cpu for: a,b", "{}"},
        {"exceeded quota: q, requested: cpu=1100m,pods=1, used: cpu=0,pods=4, limited: "
         "cpu=1,pods=4",
         "{requests: {cpu: '1'}}"},
        {"maximum cpu usage per Pod is 1, but limit is 1100m", "{limits: {cpu: '1'}}"},
        {"maximum cpu usage per Pod is 1.  No limit is specified", "{}"},
        {"[minimum cpu usage per Container is 50m, but request is 1m]", "{requests: {cpu: 1m}}"},
        {"cpu max limit to request ratio per Container is 2, but provided ratio is 4.000000",
         "{limits: {cpu: '4'}, requests: {cpu: '1'}}"},
    };
    Arena *arena = test_arena();
    const char *own = "{resources: {limits: {cpu: 100m}}}";
    Value before = test_yaml(str_format(arena, "{spec: {containers: [%s]}}", own).ptr);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        DoctorRefusal refusal = refusal_read(str_from(cases[i].message));
        ResourceBoundVec bounds = resource_bounds_of(arena, &refusal);
        Value after = test_yaml(
            str_format(arena, "{spec: {containers: [%s, {resources: %s}]}}", own, cases[i].sidecar)
                .ptr);
        if (bounds.len != 1 || resource_bound_is_broken(arena, bounds.items, before) ||
            !resource_bound_is_broken(arena, bounds.items, after))
            fail_msg("%s: %zu bounds", cases[i].message, bounds.len);
    }
}

static void deliberate_denials_are_not_errors(void **state) {
    (void)state;
    static const char *const denials[] = {"expected at most 5 replicas, got 7", "scaling is frozen",
                                          "expected a Deployment with 2 replicas",
                                          "don't panic, but ask the platform team"};
    for (size_t i = 0; i < COUNT_OF(denials); i++)
        if (text_shows_crash(str_from(denials[i])) ||
            text_shows_wrong_kind(test_arena(), str_from(denials[i])))
            fail_msg("%s", denials[i]);
    assert_true(text_shows_wrong_kind(test_arena(), STR("expected a Deployment but got a Scale")));
    assert_true(text_shows_wrong_kind(test_arena(), STR("could not parse the Scale")));
}

static void a_denial_is_about_the_user_only_if_it_names_another(void **state) {
    (void)state;
    Arena *arena = test_arena();
    assert_true(text_reserves_for_another(arena, STR("only the operator may change finalizers")));
    assert_false(text_reserves_for_another(arena, STR("only the status may be changed")));
    assert_false(text_reserves_for_another(arena, STR("its service account is gone")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_is_classified_by_who_speaks_first),
        cmocka_unit_test(field_errors_are_split),
        cmocka_unit_test(a_bound_tells_the_pod_from_its_sidecar),
        cmocka_unit_test(deliberate_denials_are_not_errors),
        cmocka_unit_test(a_denial_is_about_the_user_only_if_it_names_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
