"""Pointing usher at the folder of another engine's user: the migration report, and what lies in
such a folder beside the policies."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from support.admission import kyverno_policy, policy_exception, rule
from support.system import ROOT

PODS = [rule("", "v1", "pods", ["CREATE"])]
UNSUPPORTED = "ClusterPolicy 'require-limits'"


def pod(image):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "sample"},
            "spec": {"containers": [{"name": "main", "image": image}]}}


def namespace(level):
    return {"apiVersion": "v1", "kind": "Namespace",
            "metadata": {"name": "default", "labels": {"level": level}}}


def validating(name, expression, **spec):
    return kyverno_policy("Validating", name, PODS,
                          validations=[{"expression": expression}], **spec)


@pytest.fixture
def write(usher):
    return lambda path, document: usher.write(path, json.dumps(document, indent=1))


@pytest.fixture
def mixed(usher):
    """Policies of every dialect, of which two do not run."""
    for name in ("from-kyverno", "from-gatekeeper"):
        shutil.copytree(ROOT / "examples" / name, usher.folder / "policies" / name)
    shutil.copy(ROOT / "examples/no-latest-tag/policy.yaml", usher.folder / "policies")


def report(usher, *flags, status):
    return json.loads(usher.run("check", "-p", "policies", "-o", "json", *flags,
                                status=status).stdout)


def test_the_report_lists_every_document(usher, mixed, write):
    write("policies/broken.json", validating("broken", "object.spec.containers.al(c, true)"))
    write("policies/quiet.json", validating("quiet", "true", validationActions=["Audit"]))
    write("policies/sweep.json", kyverno_policy("Deleting", "sweep", PODS, schedule="@daily"))
    write("policies/by-user.json", kyverno_policy(
        "Mutating", "by-user", PODS, evaluation={"mutateExisting": {"enabled": True}},
        matchConditions=[{"name": "user", "expression": "request.userInfo.username != 'a'"}]))
    result = report(usher, status=2)
    assert {(entry["kind"], entry["name"]): (entry["status"], entry.get("effect"))
            for entry in result["policies"]} == {
        ("ValidatingAdmissionPolicy", "no-latest-tag"): ("runs", "denies"),
        ("ValidatingAdmissionPolicyBinding", "no-latest-tag"): ("runs", "denies"),
        ("ValidatingPolicy", "require-team"): ("runs", "denies"),
        ("ValidatingPolicy", "quiet"): ("runs", "audits"),
        ("ValidatingPolicy", "broken"): ("invalid", None),
        ("DeletingPolicy", "sweep"): ("runs", "deletes"),
        ("MutatingPolicy", "by-user"): ("partial", "mutates"),
        ("ClusterPolicy", "no-host-network"): ("runs", "denies"),
        ("ClusterPolicy", "require-limits"): ("unsupported", None),
        ("PolicyException", "usher-system/node-agent"): ("runs", "excuses"),
        ("ConstraintTemplate", "maxreplicas"): ("runs", "denies"),
        ("ConstraintTemplate", "nonodeport"): ("unsupported", None),
        ("MaxReplicas", "ten-replicas"): ("runs", "denies"),
    }
    limits, = (entry for entry in result["policies"] if entry["name"] == "require-limits")
    assert limits["at"] == "policies/from-kyverno/policies/require-limits.yaml:8"
    assert "validate.pattern" in limits["reason"] and "ValidatingPolicy" in limits["fix"]
    assert len(result["errors"]) == 3


def test_the_report_says_when_an_exception_has_expired(usher, write):
    write("policies/policy.json", validating("any", "true"))
    write("policies/exception.json", policy_exception("e", None, "ValidatingPolicy", "any",
                                                      expiresAt="2030-01-01T00:00:00Z"))
    effects = [report(usher, "--now", f"{year}-06-01T00:00:00Z", status=0)["policies"][0]["effect"]
               for year in (2029, 2030)]
    assert effects == ["excuses", "has expired"]


def test_skipping_excuses_only_what_is_unsupported(usher, mixed, write):
    result = report(usher, "--skip-unsupported", status=0)
    assert (result["errors"], len(result["warnings"])) == ([], 2)
    write("policies/broken.json", validating("broken", "1 +"))
    error, = report(usher, "--skip-unsupported", status=2)["errors"]
    assert error["message"].startswith("ValidatingPolicy 'broken': ")


def test_the_formats_for_ci_hold_what_does_not_run(usher, mixed):
    sarif = usher.run("check", "-p", "policies", "-o", "sarif", status=2).stdout
    assert any(UNSUPPORTED in result["message"]["text"]
               for result in json.loads(sarif)["runs"][0]["results"])
    junit = usher.run("check", "-p", "policies", "-o", "junit", status=2).stdout
    assert len(ElementTree.fromstring(junit).findall(".//error")) == 2


@pytest.mark.parametrize("command", [["check", "pod.json"], ["serve", "--port", "0"], ["audit"],
                                     ["install", "--image", "registry.example/usher:1", "--print"]])
def test_no_command_skips_a_policy_in_silence(usher, write, command):
    write("pod.json", pod("nginx:1"))
    legacy = ROOT / "examples/from-kyverno/policies/require-limits.yaml"
    result = usher.run(*command, "-p", ROOT / "examples/no-latest-tag/policy.yaml", "-p", legacy,
                       status=2)
    assert f"require-limits.yaml:8:11: error: usher cannot run the {UNSUPPORTED}" in result.stderr
    assert "--skip-unsupported" in result.stderr


def test_the_objects_of_a_test_are_not_the_clusters(usher, write):
    write("policies/policy.json",
          validating("strict", "namespaceObject.metadata.?labels.level.orValue('') == 'open'"))
    write("policies/fixture.json", namespace("open"))
    write("pod.json", pod("nginx:1"))
    usher.run("check", "-p", "policies", "pod.json")
    write("policies/kyverno-test.yaml", {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test",
                                         "metadata": {"name": "t"}, "resources": ["fixture.json"]})
    usher.run("check", "-p", "policies", "pod.json", status=1)


def test_samples_that_conflict_are_left_out_unless_a_policy_reads_them(usher, write):
    write("policies/policy.json", validating("any", "true"))
    write("policies/good.json", pod("nginx:1"))
    write("policies/bad.json", pod("nginx"))
    assert "a second, different Pod 'sample'" in usher.run("check", "-p", "policies").stderr
    write("policies/policy.json", validating("few", "resource.List('v1', 'pods', '').size() < 9"))
    usher.run("check", "-p", "policies", status=2)


def test_a_file_that_cannot_be_read_does_not_hide_the_report(usher, write):
    write("policies/policy.json", validating("any", "true"))
    usher.write("policies/chart/templates/policy.yaml", "{{- if .Values.enabled }}\n")
    write("policies/headless.json", {"kind": "ValidatingPolicy", "metadata": {"name": "a"}})
    write("policies/open.json", namespace("open"))
    write("policies/shut.json", namespace("shut"))
    result = report(usher, "--skip-unsupported", status=2)
    assert [entry["name"] for entry in result["policies"]] == ["any"]
    assert [error["source"].split(":")[0] for error in result["errors"]] == [
        "policies/chart/templates/policy.yaml", "policies/headless.json", "policies/shut.json"]
    assert "helm template" in result["errors"][0]["fix"]
    assert "1 runs; 3 other errors" in usher.run("check", "-p", "policies", status=2).stdout
    assert "headless.json" in usher.run("convert", "policies", status=2).stderr
    write("pod.json", pod("nginx:1"))
    assert usher.run("check", "-p", "policies", "pod.json", status=2).stdout == ""


def test_the_other_files_of_a_library_get_few_warnings(usher, write):
    for name in "abc":
        write(f"policies/{name}/policy.json", validating(name, "true"))
        write(f"policies/{name}/artifacthub-pkg.yml", {"name": name})
        write(f"policies/{name}/kustomization.yaml", {"resources": ["policy.json"]})
    write("policies/a/kyverno-test.yaml", {"variables": "values.yaml"})
    write("policies/a/values.yaml", {"globalValues": {}})
    write("policies/enforce/kustomization.yaml", {"resources": ["../a"], "patches": [{}]})
    packages, plain, patches = (each["message"] for each in report(usher, status=0)["warnings"])
    assert packages.endswith("(and 2 more in files called artifacthub-pkg.yml)")
    assert plain.endswith("(and 2 more in files called kustomization.yaml)")
    assert patches.endswith("without this kustomization's `patches`")


def test_many_warnings_take_one_line_each(usher, write):
    for name in "abcdef":
        write(f"policies/{name}.json", validating(name, "has(object.spec.typo)"))
    lines = usher.run("check", "-p", "policies").stderr.splitlines()
    assert len(lines) >= 6 and all("spec.typo" in line for line in lines)


def test_an_exception_beside_its_test_gets_a_warning(usher, write):
    write("policies/policy.json", validating("never", "false"))
    write("policies/tests/kyverno-test.yaml", {"exceptions": ["exception.json"]})
    write("policies/tests/exception.json",
          policy_exception("all", "default", "ValidatingPolicy", "never"))
    warning, = report(usher, status=0)["warnings"]
    assert "'default/all' is in force" in warning["message"]


def test_a_policy_that_acts_nowhere_has_no_effect(usher, mixed, write):
    off = {"enabled": False}
    write("policies/off.json",
          validating("off", "true", evaluation={"admission": off, "background": off}))
    for point in ("audit", "gator"):
        write(f"policies/{point}.json", {
            "apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": "MaxReplicas",
            "metadata": {"name": point},
            "spec": {"enforcementAction": "scoped", "scopedEnforcementActions": [
                {"action": "deny", "enforcementPoints": [{"name": f"{point}.gatekeeper.sh"}]}]}})
    effects = {entry["name"]: entry.get("effect") for entry in report(usher, status=2)["policies"]}
    assert [effects[name] for name in ("off", "audit", "gator")] == [
        "has no effect", "audits", "has no effect"]
