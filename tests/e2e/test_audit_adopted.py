"""`usher audit --adopt` and `--compare`."""

import json
from xml.etree import ElementTree

import pytest

from support.admission import in_force, policy_exception, rule
from support.api import reference
from support.audit import Auditor, config_map, effects, requiring
from support.engines import (constraint_crd, engine_crds, forbidding, forbidding_constraint,
                             forbidding_template, minimal_crd, pattern_policy, rego_template,
                             serving)

BAD = {"bad": "yes"}
NOT_BAD = "!object.metadata.?labels.bad.hasValue()"


@pytest.fixture(scope="module")
def crds(cluster):
    kinds = ("ValidatingPolicy", "PolicyException", "ClusterPolicy")
    with serving(cluster, *engine_crds("kyverno", *kinds), *engine_crds("gatekeeper"),
                 constraint_crd("NoLabel"), constraint_crd("OnlyRego"),
                 minimal_crd("kyverno.io", "PolicyException", "policyexceptions", "v2",
                             namespaced=True),
                 minimal_crd("mutations.gatekeeper.sh", "Assign", "assign", "v1alpha1"),
                 minimal_crd("wgpolicyk8s.io", "PolicyReport", "policyreports", "v1alpha2",
                             namespaced=True)):
        yield


@pytest.fixture
def audit(usher, cluster):
    return Auditor(usher, cluster)


@pytest.fixture
def namespace(cluster):
    """Has the ConfigMaps `good`, `bad` and `worse`, of which the last two have the label `bad`."""
    name = cluster.namespace()
    for obj in (config_map("good", name), config_map("bad", name, BAD),
                config_map("worse", name, BAD)):
        cluster.api.create(obj)
    return name


def statuses(report):
    return {(entry["kind"], entry["name"]): entry["status"] for entry in report["adopted"]}


def test_missing_crds_are_named(audit):
    result = audit.run("--adopt", "kyverno", status=2)
    assert "serves no kind of Kyverno's policies" in result.stderr
    assert "usher install --adopt kyverno" in result.stderr


def test_the_api_servers_own_policies(cluster, audit, usher, namespace):
    here = {"matchResources": {"namespaceSelector": {
        "matchLabels": {"kubernetes.io/metadata.name": namespace}}}}
    with in_force(cluster, *requiring("in-tree", NOT_BAD, binding=here)):
        flags = ("--adopt", "native", "-n", namespace)
        assert effects(audit.report(*flags, status=1)) == dict.fromkeys(
            ("bad", "worse"), [("in-tree", "denied")])
        both = audit.report(*flags, policies=requiring("own", "true"), status=1)
        assert [(row["policy"], row["denied"]) for row in both["summary"]] == [
            ("in-tree", 2), ("own", 0)]
        for own in ("true", "object.metadata.name != 'bad'"):
            totals = audit.report(*flags, policies=requiring("own", own), status=1)["totals"]
            assert (totals["objects"], totals["denied"]) == (3, 2)
        assert "--fix cannot go" in audit.run(*flags, "--fix", status=2).stderr


def test_the_api_servers_own_policies_see_webhook_configurations(cluster, audit):
    api_version = "admissionregistration.k8s.io/v1"
    stored = reference(api_version, "ValidatingWebhookConfiguration", "audited")
    policy = requiring("hooks", "object.metadata.name != 'audited'",
                       [rule(*api_version.split("/"), "validatingwebhookconfigurations")])
    with cluster.objects(stored, *policy):
        assert effects(audit.report("--adopt", "native", status=1))["audited"] == [
            ("hooks", "denied")]


def test_preview_of_kyverno(crds, cluster, audit, namespace):
    legacy = {**reference("kyverno.io/v2", "PolicyException", "old", namespace), "spec": {}}
    exception = policy_exception("old", namespace, "ValidatingPolicy", "no-bad",
                                 "object.metadata.name == 'worse'")
    flags = ("--adopt", "kyverno", "-n", namespace)
    with cluster.objects(forbidding("no-bad"), pattern_policy("teams"), legacy, exception):
        result = audit.run(*flags, status=2)
        assert "  ClusterPolicy teams\n    at: spec.rules[0].name\n    why: " in result.stdout
        assert "this exception is not in force" in result.stderr
        report = audit.report(*flags, "--skip-unsupported", "--exception-namespace", namespace,
                              status=1)
        assert effects(report) == {"bad": [("no-bad", "denied")], "worse": [("no-bad", "excepted")]}
        assert sorted((entry["name"], entry["status"]) for entry in report["adopted"]) == [
            ("no-bad", "runs"), ("teams", "unsupported"), (f"{namespace}/old", "runs"),
            (f"{namespace}/old", "unsupported")]

        rules = [("", "configmaps", ["list"]), ("", "namespaces", ["get", "list"])]
        with audit.allowed_only(*rules) as limited:
            report = limited.report(*flags, status=2)
        errors = report["errors"]
        assert "ValidatingPolicy.policies.kyverno.io" in [
            skip["policy"] for skip in report["notChecked"]]
        assert any("cannot list validatingpolicies.policies.kyverno.io" in error["message"]
                   and "you need the RBAC rule" in error["fix"] for error in errors)
        assert not any("mutatingpolicies" in error["message"] for error in errors)


def test_preview_of_gatekeeper(crds, cluster, audit, namespace):
    mutator = {**reference("mutations.gatekeeper.sh/v1alpha1", "Assign", "dns"), "spec": {}}
    with cluster.objects(forbidding_template("NoLabel"), forbidding_constraint("NoLabel", "cel"),
                         rego_template("OnlyRego"), forbidding_constraint("OnlyRego", "rego"),
                         mutator):
        report = audit.report("--adopt", "gatekeeper", "-n", namespace, status=2)
    assert effects(report) == dict.fromkeys(("bad", "worse"), [("nolabel", "denied")])
    assert statuses(report) == {
        ("ConstraintTemplate", "nolabel"): "runs", ("NoLabel", "cel"): "runs",
        ("ConstraintTemplate", "onlyrego"): "unsupported", ("OnlyRego", "rego"): "unsupported",
        ("Assign", "dns"): "unsupported"}
    assert len(report["errors"]) == 3


def test_an_installation_includes_what_it_adopts(crds, site, audit):
    namespace = site.workplace()
    site.api.create(config_map("bad", namespace, BAD))
    site.configure(adopt="kyverno", mode="warn")
    with site.cluster.objects(forbidding("no-bad")):
        report = audit.report("--name", site.name, "--usher-namespace", site.namespace, status=1)
    assert effects(report) == {"bad": [("no-bad", "denied")]}
    assert not report["results"][0]["enforced"]


def differences(report):
    return sorted((one["name"], one["usher"], one["engine"])
                  for one in report["comparison"]["differences"])


def test_compare_with_kyvernos_reports(crds, cluster, audit, namespace):
    def recorded(name, result, manager="kyverno"):
        made = {**reference("wgpolicyk8s.io/v1alpha2", "PolicyReport", manager + name, namespace),
                "scope": {"kind": "ConfigMap", "namespace": namespace, "name": name},
                "results": [{"source": "KyvernoValidatingPolicy", "policy": "no-bad",
                             "result": result}]}
        made["metadata"]["labels"] = {"app.kubernetes.io/managed-by": manager}
        return made

    flags = ("--adopt", "kyverno", "--compare", "-n", namespace)
    with cluster.objects(forbidding("no-bad"), recorded("bad", "pass", "usher")):
        assert "nothing to compare with" in audit.run(*flags, status=2).stderr
        with cluster.objects(recorded("good", "pass"), recorded("bad", "fail")):
            assert audit.report(*flags)["comparison"] == {
                "agreed": 2, "unknown": 1, "differences": []}
            assert "<failure" not in audit.run(*flags, "-o", "junit").stdout
            # A native policy of the same name has no part in it.
            assert not differences(audit.report(*flags, policies=requiring("no-bad", "false")))
        with cluster.objects(recorded("good", "fail"), recorded("bad", "pass"),
                             recorded("gone", "fail")):
            assert differences(audit.report(*flags, status=1)) == [
                ("bad", "fail", "pass"), ("gone", "none", "fail"), ("good", "pass", "fail")]
            text, sarif, junit, html = (audit.run(*flags, "-o", form, status=1).stdout
                                        for form in ("text", "sarif", "junit", "html"))
    assert [result["message"]["text"].split(": ")[1]
            for result in json.loads(sarif)["runs"][0]["results"]
            if result["level"] == "error"] == [
        "Fails only in usher", "Fails only in the old engine",
        "Fails in the old engine, and usher did not judge it"]
    failed = ElementTree.fromstring(junit).findall(".//*[failure]")
    assert [case.get("name") for case in failed] == [
        f"ConfigMap {namespace}/{name}: no-bad" for name in ("bad", "good", "gone")]
    assert "0 the same, 3 different" in html and f"ConfigMap {namespace}/gone" in html
    assert f"Fails only in usher:\n  ConfigMap {namespace}/bad: no-bad: " in text


def test_compare_with_gatekeepers_status(crds, cluster, audit, namespace):
    def record(total, *names):
        listed = [{"kind": "ConfigMap", "namespace": namespace, "name": name} for name in names]
        cluster.api.patch(constraint, {"status": {"totalViolations": total, "violations": listed}},
                          subresource="status")

    constraint = forbidding_constraint("NoLabel", "cel")
    flags = ("--adopt", "gatekeeper", "--compare", "-n", namespace)
    with cluster.objects(forbidding_template("NoLabel"), constraint):
        record(2, "bad", "worse")
        assert audit.report(*flags)["comparison"] == {"agreed": 3, "unknown": 0, "differences": []}
        record(2, "bad")
        assert audit.report(*flags)["comparison"] == {"agreed": 1, "unknown": 1, "differences": []}
        record(1, "bad")
        assert differences(audit.report(*flags, status=1)) == [("worse", "fail", "pass")]
