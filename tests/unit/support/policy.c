#include "support/policy.h"

#include "data/build.h"
#include "data/json.h"

Value test_members(const char *members) {
    return test_yaml(str_format(test_arena(), "{%s}", members ? members : "").ptr);
}

static Value overlay(Value base, const char *members) {
    Value changes = test_members(members);
    for (size_t i = 0; i < value_member_count(changes); i++)
        base = value_with(test_arena(), base, value_str(changes.members[i].key),
                          changes.members[i].value);
    return base;
}

static void add_document(NodeVec *documents, bool mutating, const char *name, Value spec) {
    const char *members =
        str_format(test_arena(),
                   "apiVersion: admissionregistration.k8s.io/%s, kind: %sAdmissionPolicy%s, "
                   "metadata: {name: %s}",
                   mutating ? "v1beta1" : "v1", mutating ? "Mutating" : "Validating",
                   *name == 'b' ? "Binding" : "", name)
            .ptr;
    Value document = value_with(test_arena(), test_members(members), STR("spec"), spec);
    assert_true(VEC_PUSH(test_arena(), documents, node_make(document, NULL)));
}

static void add_policy(NodeVec *documents, const AdmitCase *row) {
    Value spec =
        overlay(test_members("matchConstraints: {resourceRules: [{apiGroups: ['*'], "
                             "apiVersions: ['*'], operations: ['*'], resources: ['*/*']}]}"),
                row->spec);
    bool mutating = value_exists(value_field(spec, "mutations"));
    if (mutating && !value_exists(value_field(spec, "reinvocationPolicy")))
        spec = overlay(spec, "reinvocationPolicy: Never");
    add_document(documents, mutating, "p", spec);
    Value binding =
        test_members(mutating ? "policyName: p" : "policyName: p, validationActions: [Deny]");
    add_document(documents, mutating, "b", overlay(binding, row->binding));
}

void fixture_load(const AdmitCase *row, Fixture *out) {
    Arena *arena = test_arena();
    NodeVec documents = test_documents(row->documents ? row->documents : ""), objects = {0};
    for (size_t i = 0; i < documents.len; i++)
        if (!policy_is_document(documents.items[i].value))
            assert_true(VEC_PUSH(arena, &objects, documents.items[i]));
    if (row->spec)
        add_policy(&documents, row);
    Value request = overlay(
        test_members(
            "uid: u, userInfo: {username: dev, groups: [devs]}, object: {apiVersion: v1, "
            "kind: ConfigMap, metadata: {name: settings, namespace: team}, data: {a: '1'}}"),
        row->request);
    *out = (Fixture){.view = file_view(&out->files)};
    DiagVec warnings = {0};
    Diag diag = {0};
    if (!policy_set_load(arena, &documents, &row->policy_options, &out->set, &warnings, &diag) ||
        !file_cluster_build(arena, &objects, &out->files.cluster, &diag) ||
        !request_from_review(arena, MAP_OF(arena, FIELD("request", request)), &out->view,
                             &out->request, &diag))
        fail_msg("%s: %s", row->name, diag.message);
}

Verdict admit_fixture(const AdmitCase *row, const Fixture *fixture) {
    AdmitOptions options = row->options;
    options.phase = options.phase ? options.phase : ADMIT_BOTH;
    Verdict verdict;
    Diag diag = {0};
    if (!admit(test_arena(), fixture->set, &fixture->request, &fixture->view, &options, &verdict,
               &diag))
        fail_msg("%s: no verdict: %s", row->name, diag.message);
    return verdict;
}

Verdict admit_case(const AdmitCase *row) {
    Fixture fixture;
    fixture_load(row, &fixture);
    return admit_fixture(row, &fixture);
}

Fact test_fail_to_get(void *self, Arena *arena, Gvk gvk, Str namespace_name, Str name, Value *out) {
    (void)self, (void)arena, (void)gvk, (void)namespace_name, (void)name;
    *out = NO_VALUE;
    return (Fact){FACT_FAILED, STR("the API server is away")};
}

static bool same(const AdmitCase *row, const char *what, Value got, Value want) {
    if (value_equal(got, want))
        return true;
    print_error("%s: %s\n   got: %s\n  want: %s\n", row->name, what,
                json_text(test_arena(), got).ptr, json_text(test_arena(), want).ptr);
    return false;
}

static bool has_wanted_denial(const AdmitCase *row, const Verdict *verdict) {
    Str want = str_from(row->denied);
    bool ends_well = row->denied && str_has_suffix(verdict->message, want);
    return same(row, "message", value_string(ends_well ? want : verdict->message),
                value_string(want)) &&
           same(row, "allowed", value_bool(verdict->allowed), value_bool(!row->denied)) &&
           (!row->code || same(row, "code", value_int(verdict->code), value_int(row->code))) &&
           (!row->reason ||
            same(row, "reason", value_string(verdict->reason), value_cstr(row->reason))) &&
           (!row->details || same(row, "details", verdict->details, test_members(row->details)));
}

static bool passes(const AdmitCase *row) {
    Fixture fixture;
    fixture_load(row, &fixture);
    Verdict verdict = admit_fixture(row, &fixture);
    ListBuilder warnings = {.arena = test_arena()};
    for (size_t i = 0; i < verdict.warnings.len; i++)
        list_add(&warnings, value_string(verdict.warnings.items[i]));
    return has_wanted_denial(row, &verdict) &&
           same(row, "warnings", list_finish(&warnings),
                test_yaml(row->warnings ? row->warnings : "[]")) &&
           same(row, "audit annotations", verdict.audit_annotations,
                row->audit_annotations ? test_members(row->audit_annotations) : NO_VALUE) &&
           same(row, "object", verdict.object, overlay(fixture.request.object, row->changes));
}

void expect_admit_cases(const AdmitCase *cases, size_t count) {
    size_t failed = 0;
    for (size_t i = 0; i < count; i++)
        failed += !passes(&cases[i]);
    if (failed > 0)
        fail_msg("%zu of %zu cases failed", failed, count);
}
