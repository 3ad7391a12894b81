"""`usher check -o yaml`, `-o sarif` and `-o junit`, on one set of inputs with every outcome."""

import json
from xml.etree import ElementTree

import pytest
import yaml

from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.api import reference

CONFIG_MAPS = [rule("", "v1", "configmaps")]
FILE = "my app/in #1.yaml"


def config_map(name, **data):
    return {**reference("v1", "ConfigMap", name), "data": {"a": "on", **data}}


def forbids(name, action, rules=CONFIG_MAPS, expression=None):
    return validating_policy(name, rules, {"validationActions": [action]}, validations=[
        {"expression": expression or f"!has(object.data.{name})",
         "messageExpression": f"string(object.?data.{name}.orValue('no'))"}])


DEPLOYMENT = {**reference("apps/v1", "Deployment", "web"),
              "spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app"}]}}}}
INPUTS = [config_map("plain"), config_map("denied", deny="see [this](elsewhere) & <that>"),
          config_map("warned", warn="careful"), config_map("audited", audit="noted"),
          config_map("mutated", b="0644"), reference("v1", "Secret", "unmatched"), DEPLOYMENT]


@pytest.fixture
def run(usher):
    usher.write("policies.yaml", *forbids("deny", "Deny"), *forbids("warn", "Warn"),
                *forbids("audit", "Audit"),
                *forbids("pods", "Deny", [rule("", "v1", "pods")], "false"),
                *mutating_policy("copy", CONFIG_MAPS, mutations=[json_patch(
                    "has(object.data.b) ? [JSONPatch{op: 'copy', from: '/data/b', path: '/data/c'}]"
                    " : []")]))
    usher.write(FILE, *INPUTS)
    usher.write("broken.yaml", "a: b\nc: [\n")
    return lambda *args, status: usher.run("check", "-p", "policies.yaml", *args, status=status)


def test_yaml_has_only_what_would_be_stored(run):
    result = run("-oyaml", FILE, status=1)
    stored = [obj for obj in INPUTS if obj["metadata"]["name"] != "denied"]
    stored[3] = config_map("mutated", b="0644", c="0644")
    assert list(yaml.safe_load_all(result.stdout)) == stored
    for told in ("ConfigMap default/denied: denied", "careful", "pod template of", "7 objects: "):
        assert told in result.stderr
    assert "default/plain" not in result.stderr


def test_yaml_passes_on_unchanged_what_is_in_an_excluded_namespace(run):
    result = run("-oyaml", "--exclude-namespace=default", FILE, status=1)
    assert list(yaml.safe_load_all(result.stdout)) == INPUTS


@pytest.mark.parametrize("output, stream", [
    ("yaml", "stderr"), ("sarif", "stdout"), ("junit", "stdout")])
def test_an_error_that_is_ignored_is_reported(usher, output, stream):
    usher.write("policy.yaml", *mutating_policy(
        "lax", CONFIG_MAPS, failurePolicy="Ignore",
        mutations=[json_patch("[JSONPatch{op: 'remove', path: '/data/b'}]")]))
    result = usher.run("check", "-ppolicy.yaml", "-o", output, "-", stdin=config_map("a"))
    assert "ignored error: policy 'lax'" in getattr(result, stream)


def test_sarif_doubles_braces_and_has_an_audit_beside_a_warning(usher, run):
    usher.write("both.yaml", config_map("both", warn="{0}", audit="noted"))
    (only,) = json.loads(run("-osarif", "both.yaml", status=0).stdout)["runs"]
    warning, note = (r for r in only["results"] if r["ruleId"] != "usher/warning")
    assert warning["message"]["text"].endswith("{{0}}") and note["ruleId"] == "audit"
    assert only["columnKind"] == "unicodeCodePoints"


def test_a_policy_that_does_not_load_is_in_the_report_that_ci_reads(usher, run):
    usher.write("more.yaml", *forbids("typo", "Deny", expression="objekt.a"))
    (only,) = json.loads(run("-pmore.yaml", "-osarif", FILE, status=2).stdout)["runs"]
    place = only["results"][0]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "more.yaml" and place["region"]["startLine"] > 1
    root = ElementTree.fromstring(run("-pmore.yaml", "-ojunit", FILE, status=2).stdout)
    assert "objekt" in root.find("testsuite/testcase/error").get("message")


def test_sarif_has_a_result_for_each_thing_to_look_at(usher, run):
    log = json.loads(run("-osarif", FILE, "broken.yaml", status=2).stdout)
    (only,) = log["runs"]
    assert log["version"] == "2.1.0" and not only["invocations"][0]["executionSuccessful"]
    results, rules = only["results"], only["tool"]["driver"]["rules"]
    assert [(r["ruleId"], r["level"]) for r in results if r["ruleId"] != "usher/warning"] == [
        ("deny", "error"), ("warn", "warning"), ("audit", "note"), ("copy", "note"),
        ("pods", "error"), ("usher/error", "error")]
    assert all(rules[r["ruleIndex"]]["id"] == r["ruleId"] for r in results)
    place = results[0]["locations"][0]["physicalLocation"]
    lines = (usher.folder / FILE).read_text().splitlines()
    assert place["artifactLocation"]["uri"] == "my%20app/in%20%231.yaml"
    assert lines[place["region"]["startLine"] + 2] == "  name: denied"
    assert results[0]["message"]["text"].endswith(r"see \[this\](elsewhere) & <that>")


def test_sarif_of_a_clean_run_is_still_a_log(usher, run):
    usher.write("good.yaml", INPUTS[0])
    (only,) = json.loads(run("-osarif", "good.yaml", status=0).stdout)["runs"]
    assert [r for r in only["results"] if r["ruleId"] != "usher/warning"] == []
    assert only["invocations"][0]["executionSuccessful"]


def test_junit_has_a_case_for_each_object_and_template(run):
    root = ElementTree.fromstring(run("-ojunit", FILE, "broken.yaml", status=2).stdout)
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == [
        "9", "2", "1", "1"]
    assert [suite.get("name") for suite in root] == [FILE, "broken.yaml"]
    failed = {case.get("name"): case.find("failure").get("message")
              for case in root.iter("testcase") if case.find("failure") is not None}
    assert list(failed) == ["ConfigMap default/denied", "pod template of Deployment default/web"]
    assert failed["ConfigMap default/denied"].endswith("see [this](elsewhere) & <that>")
