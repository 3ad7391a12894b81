"""A folder that is laid out as gatekeeper-library is, with `usher check` and `usher test`."""

import json
from xml.etree import ElementTree

import pytest

from support.api import reference
from support.gatekeeper import cel, constraint, template

SCHEMA = {"type": "object",
          "properties": {"labels": {"type": "array", "items": {"type": "string"}}}}
CEL = cel({"expression": "request.operation == 'UPDATE' || size(variables.missing) == 0",
           "messageExpression": "'missing: ' + variables.missing.join(', ')"},
          {"expression": "!variables.anyObject.?spec.dnsPolicy.hasValue()",
           "message": "it has a dnsPolicy"},
          variables=[{"name": "missing", "expression":
                      "variables.params.labels.filter(key, !(key in "
                      "variables.anyObject.metadata.?labels.orValue({})))"}])
REGO = {"engine": "Rego", "source": {"rego": "package labels"}}


def labels_template(*code):
    return template("Labels", *code, schema=SCHEMA)


def owned(label="owner", **spec):
    return constraint("Labels", "owned", parameters={"labels": [label]}, **spec)


def config_map(**metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings", **metadata}}


def review(**request):
    return {"apiVersion": "admission.k8s.io/v1beta1", "kind": "AdmissionReview", "request": request}


def case(name, file, *assertions, **keys):
    return {"name": name, "object": f"samples/{file}.yaml", "assertions": list(assertions), **keys}


def gator_test(name, *cases, constraint="constraint", template="template", **keys):
    return {"name": name, "template": f"{template}.yaml",
            "constraint": f"samples/{constraint}.yaml", "cases": list(cases), **keys}


def write_suite(usher, *tests):
    head = {"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite"}
    usher.write("labels/suite.yaml", {**head, "tests": list(tests)})


def report_of(usher, *args, status):
    return json.loads(usher.run("test", "-o", "json", *args, status=status).stdout)


@pytest.fixture(autouse=True)
def library(usher):
    usher.write("labels/template.yaml", labels_template(CEL, REGO))
    usher.write("labels/kustomization.yaml", {"resources": ["template.yaml"]})
    samples = {
        "constraint": owned(),
        "in-prod": owned(match={"namespaceSelector": {"matchLabels": {"env": "prod"}}}),
        "not-in-gator": owned(enforcementAction="scoped", scopedEnforcementActions=[
            {"action": "deny", "enforcementPoints": [{"name": "audit.gatekeeper.sh"}]}]),
        "wrong": owned(1),
        "bare": config_map(),
        "in-team": config_map(namespace="team"),
        "pod": {**reference("v1", "Pod", "web"), "spec": {"containers": []}},
        "team": {"apiVersion": "v1", "kind": "Namespace",
                 "metadata": {"name": "team", "labels": {"env": "prod"}}},
        "update": review(operation="UPDATE", object=config_map()),
        "delete": review(operation="DELETE", subResource="status", oldObject=config_map()),
    }
    for name, document in samples.items():
        usher.write(f"labels/samples/{name}.yaml", document)


def write_passing_suite(usher):
    write_suite(
        usher,
        gator_test("plain",
                   case("default", "bare", {}),
                   case("counts", "bare", {"violations": 1, "message": "^missing: owner$"},
                        {"violations": "no", "message": "dnsPolicy"}, {"violations": True}),
                   case("no defaults", "pod", {"violations": 1}),
                   case("update", "update", {"violations": False}),
                   case("delete", "delete", {"message": "owner"}),
                   {"name": "later", "skip": True}),
        gator_test("selector",
                   case("inventory", "in-team", {"message": "owner"},
                        inventory=["samples/team.yaml"]),
                   case("no Namespace", "in-team", {"message": "but missing Namespace$"}),
                   case("no namespace", "bare", {"message": "owner"}), constraint="in-prod"),
        gator_test("scoped", case("elsewhere", "bare", {"violations": 0}),
                   constraint="not-in-gator"),
        gator_test("schema", constraint="wrong", invalid=True))


def test_a_suite_runs_as_it_is(usher):
    write_passing_suite(usher)
    report = report_of(usher, status=0)
    assert report["summary"] == {"passed": 10, "failed": 0, "errors": 0, "skipped": 1, "leftOut": 0}
    assert [each["name"] for each in report["skipped"]] == ["plain/later"]
    assert [each["triggered"] for each in report["coverage"]] == [True, False]


def test_check_takes_the_policies_of_such_a_folder_and_not_its_samples(usher):
    write_passing_suite(usher)
    result = usher.run("check", "-p", "labels", "-o", "json", "-", stdin=config_map(), status=1)
    assert json.loads(result.stdout)["results"][0]["message"] == "[owned] missing: owner"
    assert result.stderr.count("the one in labels/samples/constraint.yaml is in force") == 2


def test_a_failure_shows_the_violations(usher):
    write_suite(usher,
                gator_test("plain", case("count", "bare", {"violations": 2}),
                           case("words", "bare", {"message": "team"})),
                gator_test("scoped", case("unmatched", "bare", {}), constraint="not-in-gator"),
                gator_test("valid", invalid=True))
    text = usher.run("test", "--trace", status=1).stdout
    for part in ("expected 2 violations, but found 1", "  missing: owner\n",
                 "expected a violation matching 'team', but found 0",
                 "does not list this enforcement point", "but it is valid", "0 passed, 4 failed"):
        assert part in text
    junit = ElementTree.fromstring(usher.run("test", "-o", "junit", status=1).stdout)
    assert len(junit.findall(".//failure")) == 4


def test_a_suite_that_checks_nothing_says_so(usher):
    write_suite(usher, gator_test("bare"),
                gator_test("both", case("unrun", "bare", {}), constraint="wrong", invalid=True))
    assert "2 of the passes unchecked" in usher.run("test").stdout
    usher.write("labels/headless.yaml", {"kind": "Suite", "tests": [gator_test("headless")]})
    assert "apiVersion" in usher.run("test", status=2).stderr


def test_what_cannot_run_never_passes(usher):
    usher.write("labels/rego.yaml", labels_template(REGO))
    usher.write("labels/broken.yaml", labels_template(cel("(")))
    usher.write("labels/expand.yaml",
                reference("expansion.gatekeeper.sh/v1beta1", "ExpansionTemplate", "pods"))
    fine = case("fine", "bare", {})
    unsupported = [gator_test("rego", fine, fine, template="rego"),
                   gator_test("expansion", fine, expansion="expand.yaml")]
    write_suite(usher, *unsupported,
                gator_test("template", template="broken", constraint="wrong", invalid=True),
                gator_test("cases", case("regex", "bare", {"message": "("}), case("empty", "bare"),
                           case("count", "bare", {"violations": -1}), case("file", "nothing", {})))
    report = report_of(usher, status=2)
    assert report["tests"] == []
    assert [(each["name"], part in each["message"]) for each, part in zip(report["errors"], (
        "only Rego", "ExpansionTemplate", "broken.yaml:", "missing closing )", "one assertion",
        "yes, no or a count", "nothing.yaml"))] == [(name, True) for name in (
            "rego", "expansion", "template", "cases/regex", "cases/empty", "cases/count",
            "cases/file")]

    write_suite(usher, *unsupported, gator_test("plain", fine))
    summary = report_of(usher, "--skip-unsupported", status=0)["summary"]
    assert (summary["passed"], summary["skipped"]) == (1, 3)
