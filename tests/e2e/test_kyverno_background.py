"""What `check` and `test` say of policies that audit, generate or delete, and of exceptions."""

import json
import re
import shlex
from xml.etree import ElementTree

import pytest
import yaml

from support.admission import json_patch, kyverno_policy, policy_exception, rule, validating_policy
from support.api import reference
from support.system import ROOT

NOW = "--now=2025-01-31T12:00:00Z"
PODS, NAMESPACES = [rule("", "v1", "pods")], [rule("", "v1", "namespaces")]
PASSWORD = "aHVudGVyMg=="
SOURCE = {"apiVersion": "v1", "kind": "Secret", "data": {"password": PASSWORD},
          "metadata": {"name": "pull", "namespace": "vault", "resourceVersion": "7"}}


def when(expression):
    return [{"name": "when", "expression": expression}]


def pod(name, image="app:1", **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata},
            "spec": {"containers": [{"name": "app", "image": image}]}}


def finished(name, **metadata):
    return {**pod(name, **metadata), "status": {"phase": "Succeeded"}}


POLICIES = [
    kyverno_policy("Generating", "copy", NAMESPACES, generate=[
        {"expression": "generator.Apply(object.metadata.name, "
                       "[resource.Get('v1', 'secrets', 'vault', 'pull')])"},
        {"expression": "object.metadata.labels.team != ''"}]),
    kyverno_policy("Deleting", "sweep", PODS, schedule="30 2 * * *",
                   conditions=when("object.status.phase == 'Succeeded'")),
    kyverno_policy("Validating", "tags", PODS, validationActions=["Audit"], validations=[
        {"expression": "object.spec.containers.all(c, c.image.contains(':'))",
         "message": "pin it\n"}]),
    policy_exception("keep", "ops", "DeletingPolicy", "sweep", "object.metadata.name == 'kept'"),
]
INPUTS = [reference("v1", "Namespace", "shop"), finished("done"), finished("kept"),
          {**reference("apps/v1", "Deployment", "web"),
           "spec": {"template": {"spec": pod("web", "app")["spec"]}}}]
REMARKS = [
    ("note", "would generate: Secret shop/pull, a clone of Secret vault/pull, "
             "by GeneratingPolicy 'copy' (p.json:1)"),
    ("warning", "error: GeneratingPolicy 'copy' (p.json:1) stopped: no such key: team"),
    ("warning", "would be deleted: by DeletingPolicy 'sweep' (p.json:2), "
                "on the schedule '30 2 * * *', next at 2025-02-01T02:30:00Z"),
    ("note", "excepted: DeletingPolicy 'sweep': rule is skipped due to policy exception: "
             "ops/keep (p.json:4)"),
    ("note", "audit: ValidatingPolicy 'tags' (autogen, p.json:3) failed: pin it"),
]


@pytest.fixture
def run(usher):
    usher.write("p.json", *POLICIES)
    usher.write("cluster.yaml", SOURCE)
    usher.write("in.yaml", *INPUTS)
    return lambda *args: usher.run("check", "-p", "p.json", "--with", "cluster.yaml", NOW,
                                   "in.yaml", *args)


def expect_remarks(text):
    """Each is there once, though both the Deployment and its pod fail the audit."""
    lines = re.findall(r"^  ((?:would|error|excepted|audit)\b.*)", text, re.MULTILINE)
    assert lines == [remark for _, remark in REMARKS]
    assert "password: (hidden)" in text and PASSWORD not in text


def test_text_yaml_and_junit_have_the_same_remarks(run):
    text = run().stdout
    expect_remarks(text)
    assert text.endswith("4 allowed, 0 denied; 1 with audited failures; 1 with exceptions; "
                         "1 to generate; 1 to delete; 1 with policy errors\n")
    as_yaml = run("-oyaml")
    expect_remarks(as_yaml.stderr)
    assert list(yaml.safe_load_all(as_yaml.stdout)) == INPUTS
    junit = ElementTree.fromstring(run("-ojunit").stdout)
    expect_remarks("\n".join(output.text for output in junit.iter("system-out")))


def test_sarif(run):
    results = json.loads(run("-osarif").stdout)["runs"][0]["results"]
    assert [(one["level"], one["message"]["text"].split(": ", 1)[1]) for one in results] == REMARKS


def test_json(run):
    namespace, done, kept, web = json.loads(run("-ojson").stdout)["results"]
    assert namespace["generated"] == [
        {**SOURCE, "type": "Opaque", "metadata": {"name": "pull", "namespace": "shop"}}]
    secret = {"apiVersion": "v1", "kind": "Secret", "name": "pull"}
    assert namespace["policies"] == [{
        "policy": "copy", "binding": "", "effect": "passed", "error": "no such key: team",
        "generates": [{**secret, "namespace": "shop",
                       "cloneOf": {**secret, "namespace": "vault"}}]}]
    assert [result["deleted"] for result in (namespace, done, kept)] == [False, True, False]
    assert done["policies"][-1]["deletes"] == {"schedule": "30 2 * * *",
                                               "nextRun": "2025-02-01T02:30:00Z"}
    assert kept["policies"][-1]["excepted"].endswith("ops/keep")
    assert namespace["violations"] == []
    assert web["violations"] == [{"policy": "tags", "binding": "autogen", "action": "Audit",
                                  "actions": ["Audit"], "message": "pin it\n", "isError": False}]


def test_a_trace_hides_a_cloned_secret(run):
    text = run("--trace-policy", "copy").stdout
    assert "generate: done" in text and "generate: error" in text
    assert PASSWORD not in text


def test_a_misspelt_field_in_a_template_has_its_line(usher):
    document = kyverno_policy("Generating", "g", NAMESPACES, generate=[{"template": {
        "interpolate": "cel", "value": "kind: Secret\ntype: (( object.metadata.nam ))"}}])
    column = usher.write("p.json", document).read_text().index("nam ))") + 1
    assert f"p.json:1:{column}: warning:" in usher.run("check", "-p", "p.json").stderr


def test_a_denial_by_another_dialect_is_shown_too(usher):
    usher.write("p.json", *validating_policy("a", PODS, validations=[{"expression": "false"}]),
                kyverno_policy("Validating", "b", PODS,
                               validations=[{"expression": "false", "message": "no"}]))
    text = usher.run("check", "-p", "p.json", "-", stdin=pod("web"), status=1).stdout
    assert "  also denied: ValidatingPolicy 'b' (p.json:3) failed: no\n" in text


def test_a_stored_object_keeps_its_age_and_is_not_mutated(usher):
    usher.write(
        "p.yaml",
        kyverno_policy("Mutating", "mark", PODS, mutations=[json_patch(
            "[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}]")]),
        kyverno_policy("Deleting", "marked", PODS, schedule="@daily",
                       conditions=when("has(object.metadata.labels)")),
        kyverno_policy("Deleting", "old", PODS, schedule="@daily",
                       conditions=when("object.metadata.creationTimestamp < '2025'")))
    usher.write("in.yaml", pod("new"), pod("stored", creationTimestamp="2024-01-01T00:00:00Z"))
    results = usher.check("-p", "p.yaml", NOW, "in.yaml")
    assert [[one["policy"] for one in result["policies"] if "deletes" in one]
            for result in results] == [["marked"], ["old"]]


def test_a_policy_test_can_expect_all_of_it(usher):
    usher.write("p.json", *POLICIES)
    shop = {"apiVersion": "v1", "kind": "Namespace",
            "metadata": {"name": "shop", "labels": {"team": "a"}}}
    right = [(shop, {"generated": [{"metadata": {"namespace": "shop", "resourceVersion": None}}]}),
             (finished("done"), {"deleted": True, "excepted": False, "generated": []}),
             (finished("kept"), {"deleted": False, "excepted": True, "violations": []}),
             (pod("web", "app"), {"allowed": True, "violations": ["pin"]})]
    wrong = [(shop, {"generated": []}), (shop, {"generated": [{}, {}]}),
             (shop, {"generated": [{"kind": "ConfigMap"}]}),
             (shop, {"generated": [{"data": None}]}),
             (finished("done"), {"deleted": False}), (finished("done"), {"excepted": True}),
             (pod("web", "app"), {"violations": []})]
    usher.write("test.yaml", {
        "apiVersion": "usher.internal/v1", "kind": "PolicyTest", "policies": ["p.json"],
        "defaults": {"cluster": SOURCE},
        "tests": [{"name": str(number), "object": obj, "expect": expect}
                  for number, (obj, expect) in enumerate(right + wrong)]})
    report = json.loads(usher.run("test", "-ojson", "test.yaml", status=1).stdout)
    assert [test["passed"] for test in report["tests"]] == (
        [True] * len(right) + [False] * len(wrong))


def test_the_page_shows_what_is_printed(usher):
    page = (ROOT / "docs/kyverno-background.md").read_text()
    for name, text in re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        usher.write(name, f"# {name}\n{text}")
    examples = re.findall(r"^\$ usher (.*)\n((?:(?!\.\.\.).*\n)+)", page, re.MULTILINE)
    assert len(examples) == 2
    for command, shown in examples:
        assert usher.run(*shlex.split(command)).stdout[:len(shown)] == shown


@pytest.mark.parametrize("spec, verb", [
    ({}, "had an error"),
    ({"validationActions": ["Warn"]}, "had an error"),
    ({"failurePolicy": "Ignore"}, "had an error that is ignored")])
def test_an_error_in_a_copy_for_workloads_has_the_line_that_was_written(usher, spec, verb):
    text = yaml.safe_dump(kyverno_policy(
        "Validating", "hosts", PODS, matchConditions=when("true") + when("object.spec.os != 1"),
        validations=[{"expression": "true"}], **spec))
    usher.write("p.yaml", text)
    usher.write("in.yaml", INPUTS[-1])
    result = usher.run("check", "-p", "p.yaml", "in.yaml", status=0 if spec else 1)
    line = text[:text.index("object.spec.os")].count("\n") + 1
    assert (f"  error: ValidatingPolicy 'hosts' (autogen, p.yaml:{line}) {verb}: failed to load "
            "context: no such key: os\n") in result.stdout
