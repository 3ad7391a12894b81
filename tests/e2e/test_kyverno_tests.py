"""`usher test` on the test files of Kyverno's CLI."""

import json
from xml.etree import ElementTree

import pytest

from support.admission import (apply_configuration, json_patch, kyverno_policy, legacy_policy,
                               mutating_policy, policy_exception, rule, validating_policy)
from support.api import reference
from support.widgets import widget, widget_crd

CLI = "cli.kyverno.io/v1alpha1"
PODS, MAPS = [rule("", "v1", "pods")], [rule("", "v1", "configmaps", ["*"])]
FILE = "p/.kyverno-test/kyverno-test.yaml"


def labelled(kind, name, namespace=None, **labels):
    made = reference("v1", kind, name, namespace)
    made["metadata"]["labels"] = labels or None
    return made


def pod(name, namespace=None, **labels):
    return {**labelled("Pod", name, namespace, **labels),
            "spec": {"containers": [{"name": "web", "image": "web:1"}]}}


def deployment(name, **labels):
    template = {"metadata": {"labels": labels}, "spec": pod("")["spec"]}
    return {**reference("apps/v1", "Deployment", name), "spec": {"template": template}}


def requires(name, expression, rules=MAPS, **spec):
    return kyverno_policy("Validating", name, rules, validations=[{"expression": expression}],
                          **spec)


def sets_label(key, value):
    return apply_configuration(
        f"Object{{metadata: Object.metadata{{labels: {{'{key}': {value}}}}}}}")


def expects(policy, result, *resources, **keys):
    return {"policy": policy, "result": result, "resources": list(resources), **keys}


def write_suite(usher, policies, resources, results, files=None, **keys):
    """The test is in a hidden folder, as in Kyverno's library. `files` maps names to documents."""
    usher.write("p/policy.yaml", *policies)
    for name, documents in {"resources.yaml": resources, **(files or {})}.items():
        usher.write(f"p/.kyverno-test/{name}", *documents)
    usher.write(FILE, {"apiVersion": CLI, "kind": "Test", "metadata": {"name": "t"},
                       "policies": ["../policy.yaml"], "resources": ["resources.yaml"],
                       "results": results, **keys})


@pytest.fixture
def outcomes(usher):
    """Runs a suite, and gives for each test "ok", or what was not checked, or its failures."""
    def run(*args, **keys):
        write_suite(usher, *args, **keys)
        report = json.loads(usher.run("test", "-o", "json", status=None).stdout)
        assert report["errors"] == []
        return [test.get("unchecked", "ok") if test["passed"] else
                "; ".join(failure["message"] for failure in test["failures"])
                for test in report["tests"]]
    return run


def test_each_result_holds_when_it_should_and_only_then(outcomes):
    policy = requires("team", "object.metadata.labels.team == 'a'", PODS, matchConditions=[
        {"name": "only", "expression": "!('skip' in object.metadata.labels)"}])
    unscored = requires("advice", "false", PODS)
    unscored["metadata"]["annotations"] = {"policies.kyverno.io/scored": "false"}
    exception = policy_exception("e", "default", "ValidatingPolicy", "team",
                                 "object.metadata.name == 'excused'",
                                 expiresAt="2001-01-01T00:00:00Z")
    objects = [pod("good", team="a"), pod("bad", "x", team="b"), pod("bare"), pod("off", skip=""),
               pod("excused"), deployment("workload", team="b"), labelled("ConfigMap", "other")]
    rows = [("team", "good", "pass"), ("team", "x/bad", "fail"), ("team", "bare", "error"),
            ("team", "off", "skip"), ("team", "excused", "skip"), ("team", "workload", "fail"),
            ("advice", "default/good", "warn")]
    words = ["pass", "fail", "error", "skip", "warn"]
    results = [expects(name, word, target) for name, target, _ in rows for word in words]
    got = outcomes([policy, unscored], objects, [*results, expects("team", "fail", "other")],
                   {"e.yaml": [exception]}, exceptions=["e.yaml"])
    assert got.pop() == "Excluded: the policy does not match the object"
    assert [text.replace(" of autogen", "") for text in got] == [
        "ok" if word == actual else f"expected {word}, but the result is {actual}"
        for _, _, actual in rows for word in words]


def test_which_objects_a_result_means(usher):
    objects = [pod("a"), pod("a", team="repeat"), labelled("ConfigMap", "a", "x"), pod("b")]
    spec = {"version": "v1", "namespace": "x", "name": "a"}
    write_suite(usher, [requires("p", "true", [rule("", "v1", "*")])], objects, [
        expects("p", "pass", "a", kind="Service"), expects("ns/p", "pass", "x/a", "typo"),
        {"POLICY": "p", "Result": "pass", "resourcespecs": [spec], "isVAlidatingPolicy": True},
        expects("p", "pass")])
    done = usher.run("test", "-o", "json")
    assert [test["name"] for test in json.loads(done.stdout)["tests"]] == [
        "p: Pod a", "p: ConfigMap x/a", "ns/p: ConfigMap x/a", "p: ConfigMap x/a",
        "p: Pod a", "p: ConfigMap x/a", "p: Pod b"]
    assert "none of the test's objects is 'typo'" in done.stderr
    assert "an earlier one has the same name" in done.stderr


def test_values_user_and_operation(outcomes):
    binding = reference("v1", "Binding", "b")
    policies = [
        requires("who", "request.userInfo.username == 'ann' && request.operation == 'UPDATE' && "
                        "object == oldObject && "
                        "namespaceObject.metadata.labels == {'tier': 'gold', 'live': 'true', "
                        "'rank': '1', 'kubernetes.io/metadata.name': 'x'}"),
        requires("gone", "object == null && oldObject.metadata.name == 'a'"),
        requires("bound", "request.subResource == 'binding'", [rule("", "v1", "pods/binding")])]
    values = {"kind": "Value", "globalValues": {"request.operation": "UPDATE"},
              "namespaceSelector": [
                  {"name": "x", "labels": {"tier": "gold", "live": True, "rank": 1}}],
              "namespaces": [labelled("Namespace", "z", tier="tin")],
              "subresources": [{"subresource": {"name": "pods/binding", "kind": "Binding"},
                                "parentResource": {"name": "pods", "version": "v1"}}]}
    assert outcomes(
        policies, [labelled("ConfigMap", "a", "x"), labelled("ConfigMap", "c", "z"), binding],
        [expects("who", "pass", "a"), expects("who", "fail", "c"), expects("bound", "pass", "b"),
         expects("gone", "pass", "a", operation="DELETE")],
        {"v.yaml": [values], "u.yaml": [{"kind": "UserInfo", "userInfo": {"username": "ann"}}]},
        variables="v.yaml", userinfo="u.yaml") == ["ok"] * 4


def test_a_context_and_cluster_resources_answer_lookups(outcomes):
    policies = [
        requires("reads", "!has(resource.Get('v1', 'secrets', 'x', 's').type) && "
                          "image.GetMetadata('web:1').config.os == 'linux' && "
                          "resource.List('a.test/v1', 'widgetry', '').items.size() in [0, 1]"),
        requires("widgets", "resource.Get('a.test/v1', 'widgetry', 'default', 'w') != null"),
        requires("alone", "resource.List('v1', 'secrets', '').items == []")]
    context = {"kind": "Context", "spec": {
        "resources": [reference("v1", "Secret", "s", "x")],
        "images": [{"image": "web:1", "config": {"os": "linux"}}]}}
    cluster = {"apiVersion": CLI, "kind": "ClusterResource",
               "spec": {"crds": ["crd.yaml"], "resources": [widget("a.test", "w")]}}
    got = outcomes(policies, [labelled("ConfigMap", "a")],
                   [expects("reads", "pass"), expects("widgets", "pass"), expects("alone", "fail"),
                    expects("alone", "pass")],
                   {"c.yaml": [context], "k/k.yaml": [cluster],
                    "k/crd.yaml": [widget_crd("a.test")]},
                   context="c.yaml", clusterResources=["k/k.yaml"])
    assert got[:3] == ["ok"] * 3 and got[3].startswith("a cluster would give another result")


def test_mutated_objects_are_compared_and_then_validated(outcomes):
    policies = [kyverno_policy("Mutating", "adds", PODS, mutations=[sets_label("team", "'a'")]),
                kyverno_policy("Mutating", "breaks", PODS,
                               mutations=[sets_label("x", "string(object.absent)")]),
                requires("after", "object.metadata.labels.team == 'a'", PODS)]
    padded = pod("a", "default", team="a", **{"app.kubernetes.io/managed-by": "kyverno"})
    padded["spec"].update(volumes=[], affinity={"nodeAffinity": None})
    patched = {"patchedResources": "patched.yaml"}
    assert outcomes(policies, [pod("a"), pod("b"), pod("c")], [
        expects("adds", "pass", "a", "b", "c", **patched),
        expects("adds", "pass", "c", failOnMissingResources=True, **patched),
        expects("breaks", "error", "a"), expects("after", "pass", "a")],
        {"patched.yaml": [padded, pod("b", team="b")]}) == [
        "ok", "the mutated Pod default/b differs (- expected, + actual)",
        *["patched.yaml does not have the Pod default/c"] * 2, "ok", "ok"]


def test_targets_are_mutated_on_behalf_of_the_trigger(outcomes):
    policy = kyverno_policy(
        "Mutating", "marks", [rule("", "v1", "secrets")],
        evaluation={"mutateExisting": {"enabled": True}},
        matchConditions=[{"name": "only", "expression": "object.metadata.name == 'second'"}],
        targetMatchConstraints={"resourceRules": [rule("", "v1", "configmaps", ["CREATE"])]},
        targetMatchConditions=[{"name": "only", "expression": "object.metadata.name != 'b'"}],
        mutations=[sets_label("by", "string(request.object.metadata.name)")])
    secrets = [labelled("Secret", "first"), labelled("Secret", "second")]
    assert outcomes([policy], secrets, [
        expects("marks", "pass", "a", "second", patchedResources="patched.yaml"),
        expects("marks", "skip", "b", "first")],
        {"targets.yaml": [labelled("ConfigMap", "a"), labelled("ConfigMap", "b")],
         "patched.yaml": [labelled("ConfigMap", "a", by="second"), secrets[1]]},
        targetResources=["targets.yaml"]) == ["ok"] * 4


def test_generated_and_deleted_objects(outcomes):
    made = "{'apiVersion': 'v1', 'kind': 'Secret', 'metadata': {'name': request.name}, 'type': 't'}"
    policies = [
        requires("denies", "false"),
        kyverno_policy("Generating", "makes", MAPS,
                       generate=[{"expression": f"generator.Apply('x', [{made}])"}]),
        kyverno_policy("Deleting", "cleans", MAPS, schedule="@daily", conditions=[
            {"name": "only", "expression": "object.metadata.name == 'a'"}])]
    expected = [{**reference("v1", "Secret", name, "x"), "type": kind}
                for name, kind in (("a", "t"), ("b", "other"))]
    assert outcomes(policies, [labelled("ConfigMap", name) for name in "abc"], [
        expects("makes", "pass", generatedResource="g.yaml"),
        expects("makes", "pass", "a", generatedResources=["g.yaml"]),
        expects("cleans", "pass", "a", "b"), expects("cleans", "fail", "c")],
        {"g.yaml": expected}) == [
        "ok", "the generated Secret x/b differs (- expected, + actual)",
        "the policy generates none of the expected objects, but Secret x/c", "ok",
        "ok", "expected pass, but the result is fail", "ok"]


def test_in_tree_policies_need_no_binding_and_fill_in_no_defaults(outcomes):
    by_param = validating_policy(
        "limit", PODS, {"paramRef": {"name": "most", "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        validations=[{"expression": "object.metadata.name == params.data.name"}])
    unbound = mutating_policy("place", PODS, mutations=[
        json_patch("[JSONPatch{op: 'add', path: '/spec/nodeName', value: 'n1'}]")])[0]
    placed = pod("a")
    placed["spec"]["nodeName"] = "n1"
    already = {**placed, "metadata": {"name": "placed"}}
    assert outcomes([*by_param, unbound], [pod("a"), pod("b"), already], [
        expects("limit", "pass", "a"), expects("limit", "fail", "b"),
        expects("place", "pass", "a", patchedResources="patched.yaml"),
        expects("place", "skip", "placed")],
        {"params.yaml": [{**labelled("ConfigMap", "most"), "data": {"name": "a"}}],
         "patched.yaml": [placed]}, paramResources=["params.yaml"]) == [
        *["ok"] * 3, "expected skip, but the result of place is pass"]


def test_legacy_rules_are_told_apart(outcomes):
    def legacy_rule(name, expression, **match):
        return {"name": name, "match": {"any": [{"resources": {"kinds": ["Pod"]}, **match}]},
                "validate": {"cel": {"expressions": [{"expression": expression}]}}}

    policy = legacy_policy(
        "old", legacy_rule("team", "object.metadata.labels.team == 'a'"),
        legacy_rule("creates", "request.operation == 'CREATE'"),
        legacy_rule("admins", "false", clusterRoles=["admin"], roles=["x:edit"]), background=False)
    values = {"policies": [{"name": "old", "resources": [
        {"name": "bare", "values": {"request.operation": "UPDATE"}}]}]}
    assert outcomes([policy], [pod("good", team="a"), pod("bare"), deployment("d", team="b")], [
        expects("old", "pass", "good", rule="team"), expects("old", "fail", "bare", rule="team"),
        expects("old", "fail", "d", rule="team"), expects("old", "fail", "d", rule="autogen-team"),
        expects("old", "pass", "good", rule="creates"),
        expects("old", "fail", "bare", rule="creates"),
        expects("old", "fail", "good", rule="admins"),
        expects("old", "pass", "good", rule="admins"), expects("old", "pass", "good", rule="typo")],
        {"u.yaml": [{"clusterRoles": ["admin"], "roles": ["x:edit"]}]},
        values=values, userinfo="u.yaml") == [
        *["ok"] * 7, "expected pass, but the result of admins is fail",
        "Excluded: the policy has no such rule that matches the object"]


def test_an_unchecked_pass_shows_in_every_format(usher):
    write_suite(usher, [requires("p", "false")], [pod("a"), labelled("ConfigMap", "b")],
                [expects("p", "fail", "a", "b")])
    text = usher.run("test").stdout
    assert f"{FILE}:13: passed unchecked: p: Pod a: Excluded" in text
    assert "2 tests: 2 passed, 0 failed; 1 of the passes unchecked" in text
    assert json.loads(usher.run("test", "-o", "json").stdout)["summary"]["unchecked"] == 1
    junit = ElementTree.fromstring(usher.run("test", "-o", "junit").stdout)
    assert junit.find(".//skipped").get("message").startswith("passed unchecked: Excluded")


def test_what_usher_cannot_run_is_an_error_or_is_skipped(usher):
    policies = [requires("fine", "true"), requires("calls", "http.Get('https://a.test') == 1")]
    write_suite(usher, policies, [labelled("ConfigMap", "a")],
                [expects("fine", "pass"), expects("calls", "pass")],
                checks=[{"assert": {"status": "pass"}}], jsonPayloads=["a.json"])
    assert "usher cannot run the ValidatingPolicy 'calls'" in usher.run("test", status=2).stderr
    report = json.loads(usher.run("test", "--skip-unsupported", "-o", "json").stdout)
    assert [test["name"] for test in report["skipped"]] == ["calls", "payloads", "checks"]
    assert report["summary"]["passed"] == 1
    write_suite(usher, policies[:1], [labelled("ConfigMap", "a")], [], checks=[{}])
    assert "usher does not run `checks`" in usher.run("test", status=2).stderr


def test_tests_are_found_deep_in_a_hidden_folder_of_tests(usher):
    write_suite(usher, [requires("p", "true", PODS)], [pod("a")], [expects("p", "pass")])
    usher.write("p/.kyverno-test/more/kyverno-test.yaml", {
        "policies": ["../../policy.yaml"], "resources": ["../resources.yaml"],
        "results": [expects("p", "fail")]})
    usher.write("p/.kyverno-test/other.yaml", {"kind": "PolicyTest"})
    assert "1 passed, 1 failed" in usher.run("test", status=1).stdout


def test_an_empty_test_file_is_an_error(usher):
    write_suite(usher, [requires("p", "true")], [pod("a")], [expects("p", "pass")])
    usher.write("q/kyverno-test.yaml", "")
    assert "q/kyverno-test.yaml holds no test" in usher.run("test", status=2).stderr


@pytest.mark.parametrize("keys, result, error", [
    ({"name": "old"}, {}, "write `metadata.name`"),
    ({"resource": ["r.yaml"]}, {}, "did you mean 'resources'"),
    ({"apiVersion": "kyverno.io/v1", "result": []}, {}, "did you mean 'results'"),
    ({"context": "absent.yaml"}, {}, "absent.yaml"),
    ({"exceptions": ["https://a.test/e.yaml"]}, {}, "usher reads no URLs"),
    ({}, {"policy": "teem"}, "none of the test's policies is 'teem'"),
    ({}, {"result": "passed"}, "did you mean 'pass'"),
    ({}, {"patchedResources": "absent.yaml"}, "absent.yaml")])
def test_a_mistake_is_reported_at_its_line(usher, keys, result, error):
    write_suite(usher, [requires("team", "true")], [labelled("ConfigMap", "a")],
                [{**expects("team", "pass"), **result}], **keys)
    refusal = usher.run("test", status=2).stderr
    assert refusal.startswith(f"{FILE}:") and error in refusal
