"""Pointing usher at the folder of another engine's user: the migration report, and what lies in such
a folder beside the policies."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from support.admission import kyverno_policy
from support.system import ROOT

PODS = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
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
    result = report(usher, status=2)
    assert {(entry["kind"], entry["name"]): (entry["status"], entry.get("effect"))
            for entry in result["policies"]} == {
        ("ValidatingAdmissionPolicy", "no-latest-tag"): ("runs", "denies"),
        ("ValidatingAdmissionPolicyBinding", "no-latest-tag"): ("runs", "denies"),
        ("ValidatingPolicy", "require-team"): ("runs", "denies"),
        ("ValidatingPolicy", "quiet"): ("runs", "audits"),
        ("ValidatingPolicy", "broken"): ("invalid", None),
        ("DeletingPolicy", "sweep"): ("partial", "deletes"),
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
