#include "cel/lib/lookups.h"
#include "data/build.h"
#include "support/cel.h"

// A fake host. The namespace is the number of objects to find, and each describes the lookup.
static Value echo(void *self, Arena *arena, const CelLookup *lookup) {
    (void)self;
    if (str_is(lookup->namespace_name, "refused"))
        return cel_error_from(STR("refused"));
    Str text = str_format(arena, "%.*s|%.*s|%.*s|%.*s|%.*s", STR_ARG(lookup->group),
                          STR_ARG(lookup->version), STR_ARG(lookup->kind), STR_ARG(lookup->name),
                          STR_ARG(lookup->selector_text));
    ListBuilder found = {.arena = arena};
    for (size_t i = 0; i < lookup->namespace_name.len; i++)
        list_add(&found, value_string(text));
    return list_finish(&found);
}

static void asks_the_host(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.get('v1', 'Pod', 'a', object.name).value()", "\"|v1|Pod|x|\"",
         .object = "{\"name\": \"x\"}"},
        {"usher.get('v1', 'Pod', '', 'not a, selector').hasValue()", "false"},
        {"usher.list('apps/v1', 'Deployment', 'a')", "[\"apps|v1|Deployment||\"]", .release = 22},
        {"usher.list('a.test/v2', 'odd', 'a', ' a == b , ! c')", "[\"a.test|v2|odd||a=b,!c\"]"},
        {"usher.list('v1', 'Pod', '')", "[]", .cost = 20},
        {"usher.list('v1', 'Pod', 'abc').size()", "3", .cost = 24},
        {"usher.list('v1', 'Pod', dyn(1))",
         .error = "no such overload: usher.list(string, string, int)"},
        {"usher.get('v1', 'Pod', 'refused', 'x').hasValue()", .error = "usher.get: refused"},
        {"usher.list('v1', 'Pod', 'refused') == [] || true", "true"},
    };
    expect_cel_cases(cases, COUNT_OF(cases), &(CelHost){.look_up = echo});
}

static void refuses_what_it_could_not_watch(void **state) {
    (void)state;
    static const CelCase cases[] = {
        {"usher.list(object.apiVersion, 'Pod', '')",
         .refused = "the apiVersion of usher.list must be a string literal"},
        {"usher.get('v1', true ? 'Pod' : 'Node', '', 'x')",
         .refused = "the kind of usher.get must be a string literal"},
        {"usher.list('v1', 'Pod', '', 'a=' + 'b')",
         .refused = "the label selector of usher.list must be a string literal"},
        {"usher.list('v1', 'Pod', '', 'a in b')", .refused = "the label selector is not valid"},
        {"usher.list('v1', 'Pod', 'a=b')", .refused = "'a=b' is not the name of a namespace"},
        {"usher.list('', 'Pod', '')", .refused = "'' is not an apiVersion"},
        {"usher.list('apps', 'Deployment', '')", .refused = "'apps' is not an apiVersion"},
        {"usher.list('a/b/v1', 'Pod', '')", .refused = "'a/b/v1' is not an apiVersion"},
        {"usher.list('v1', 'pods', '')", .refused = "'pods' is not a kind"},
        {"usher.list('v1', '', '')", .refused = "'' is not a kind"},
        {"usher.get('v1', 'Pod', 'x')", .refused = "no matching overload"},
        {"usher.list('v1', 'Pod', '')", .error = "there is no cluster to look in"},
    };
    EXPECT_CEL(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asks_the_host),
        cmocka_unit_test(refuses_what_it_could_not_watch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
