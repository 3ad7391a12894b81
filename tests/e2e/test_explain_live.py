"""`usher explain` on live objects, and with the policies behind usher's own webhooks."""

import base64
import json

import pytest

from support.admission import (CONFIG_MAPS, json_patch, kyverno_policy, legacy_policy,
                               mutating_policy, policy_exception, rule, validating_policy)
from support.api import reference
from support.engines import engine_crds, reading_rules, serving
from support.gatekeeper import cel, constraint, template
from support.replicas import Site, refusing, sample
from support.system import wait_until

PODS = [rule("", "v1", "pods", ["CREATE"])]
NOT_BAD = {"expression": "!object.metadata.?labels.bad.hasValue()", "message": "it is bad"}
KIND = "ValidatingAdmissionPolicy"


def warning(annotation, documents):
    documents[0]["metadata"]["annotations"] = {f"usher.internal/{annotation}": "warn"}
    return documents


def policies():
    label = "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'a'}]"
    never = [{"name": "never", "expression": "object.metadata.namespace == 'nowhere'"}]
    legacy = {"name": "rule", "match": {"resources": {"kinds": ["ConfigMap"]}},
              "validate": {"cel": {"expressions": [NOT_BAD]}}}
    reads_secret = {"expression": "usher.get('v1', 'Secret', 'default', 'x').hasValue() || true"}
    return [
        *mutating_policy("team", PODS, mutations=[json_patch(label)]),
        *refusing("strict", PODS), *refusing("excused", PODS),
        *refusing("conditional", PODS, matchConditions=never),
        *warning("mode", refusing("trial", PODS)), refusing("unbound", PODS)[0],
        *warning("workloads", refusing("early", PODS, binding={"validationActions": ["Audit"]})),
        policy_exception("all", "any", KIND, "excused"),
        policy_exception("old", "any", KIND, "strict", expiresAt="2001-01-01T00:00:00Z"),
        kyverno_policy("Validating", "copied", [rule("", "v1", "pods")],
                       validations=[{"expression": "true"}]),
        *validating_policy("blind", CONFIG_MAPS, validations=[reads_secret]),
        *refusing("maps"),
        legacy_policy("legacy", legacy, validationFailureAction="Enforce"),
        template("Fine", cel({"expression": "true"})),
        *warning("workloads", [
            constraint("Fine", "pods", match={"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]})]),
    ]


@pytest.fixture(scope="module")
def installed(cluster, tmp_path_factory):
    """An installation, with a Deployment `web` in `installed.shop` whose pods it denies."""
    with (serving(cluster, *engine_crds("kyverno", "ValidatingPolicy")),
          Site(cluster, tmp_path_factory.mktemp("site")) as site):
        site.grant(reading_rules("kyverno"))
        site.api.create(kyverno_policy("Validating", "adopted", PODS, validations=[NOT_BAD],
                                       validationActions=["Warn"]))
        site.shop = site.workplace()
        site.grant([{"apiGroups": [""], "resources": ["secrets"],
                     "verbs": ["get", "list", "watch"]}], namespace="default")
        site.api.create(reference("v1", "ServiceAccount", "default", site.shop))
        pod = {"metadata": {"labels": {"bad": "x"}},
               "spec": {"containers": [{"name": "app", "image": "nginx"}]}}
        site.api.create({**reference("apps/v1", "Deployment", "web", site.shop),
                         "spec": {"selector": {"matchLabels": {"bad": "x"}}, "template": pod}})
        site.put("policies", *policies())
        site.start("--adopt", "kyverno")
        yield site


@pytest.fixture
def explain(installed, usher):
    def run(*args, status, kubeconfig=installed.cluster.kubeconfig):
        return usher.run("explain", *args, "-n", installed.shop, "--kubeconfig", kubeconfig,
                         status=status)
    return run


def results(output):
    return json.loads(output.stdout)["results"]


def by_name(result):
    found = [policy for step in result["steps"] for policy in step.get("policies", [])]
    assert len({policy["name"] for policy in found}) == len(found)
    return {policy["name"]: policy for policy in found}


def test_a_deployment_is_followed_to_its_pod(explain):
    workload, pod = results(explain("deploy/web", "-o", "json", status=1))
    assert (workload["operation"], workload["allowed"]) == ("UPDATE", True)
    assert by_name(workload)["copied"]["outcome"] == "allowed"
    assert by_name(workload)["strict"]["skip"]["by"] == "resourceRules"
    assert any("'unbound'" in note and "no binding" in note for note in workload["notes"])

    assert (pod["workload"], pod["allowed"]) == ("Deployment/web", False) and pod["dryRun"]["made"]
    assert pod["user"].endswith(":replicaset-controller")
    seen = by_name(pod)
    assert {name: policy["outcome"] for name, policy in seen.items()} == {
        "team": "mutated", "strict": "denied", "excused": "excepted", "conditional": "skipped",
        "trial": "warned", "copied": "allowed", "fine": "allowed", "legacy": "skipped",
        "blind": "skipped", "maps": "skipped", "early": "warned", "adopted": "warned"}
    assert seen["team"]["patch"][0]["path"] == "/metadata/labels/team"
    assert seen["strict"]["reason"] == "strict says no"
    assert "'any/old' does not apply: it has expired" in seen["strict"]["notes"][0]
    assert seen["conditional"]["skip"]["condition"] == "never"

    text = explain("deploy/web", status=1).stdout
    assert "usher's policy 'strict' denied the request" in text
    assert "fail-" not in text and "ignore-" not in text


def test_a_policy_that_judges_templates(explain):
    for flags, outcome in ([], "skipped"), (["--operation", "CREATE"], "warned"):
        early = by_name(results(explain("deploy/web", *flags, "-o", "json", status=1))[0])["early"]
        assert (early["outcome"], early["template"]) == (outcome, True)


def test_a_failed_call_is_not_taken_for_the_policies_answer(explain, installed):
    with installed.unreachable():
        pod = results(explain("deploy/web", "-o", "json", status=1))[1]
    assert [step["type"] for step in pod["steps"] if step["outcome"] == "failed"] == [
        "mutating-webhook"]
    assert by_name(pod)["team"]["outcome"] == by_name(pod)["strict"]["outcome"] == "not-reached"


def test_the_forms_of_a_name(explain, usher):
    forms = ["deployment", "Deployment", "deployments.apps", "deploy.apps", "Deployment.v1.apps"]
    found = results(explain(*(f"{form}/web" for form in forms), "--read-only", "-o", "json",
                            status=1))
    assert [result["kind"] for result in found] == ["Deployment", "Pod"] * len(forms)
    assert "no Deployment 'api' in the namespace" in explain("deploy/api", status=2).stderr
    assert "kubectl api-resources" in explain("deplo/web", status=2).stderr
    usher.write("deploy/web", sample("default"))
    assert "of ConfigMap" in explain("deploy/web", status=0).stdout


def test_a_policy_that_reads_a_secret_leaves_the_others_their_answer(explain, installed, usher):
    path = usher.write("map.yaml", sample(installed.shop, bad="x"))
    seen = by_name(results(explain(path, "-o", "json", status=1))[0])
    assert seen["legacy"]["outcome"] == seen["maps"]["outcome"] == "denied"
    assert seen["blind"]["outcome"] == "called" and "Secret" in seen["blind"]["unchecked"]


def test_a_live_secret_is_not_shown(explain, installed):
    installed.api.create({**reference("v1", "Secret", "db", installed.shop),
                          "stringData": {"pin": "hunter2"}})
    output = explain("secret/db", "-o", "json", status=0).stdout
    assert "hunter2" not in output and base64.b64encode(b"hunter2").decode() not in output


def test_a_user_who_cannot_read_the_policies_gets_their_names(explain, installed, usher):
    kubeconfig = installed.account("dev", reading=["watch"])
    installed.grant([{"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"],
                      "verbs": ["list"]},
                     {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}], "dev")
    path = usher.write("map.yaml", sample(installed.shop, bad="x"))
    text = wait_until(lambda: "denied the request" in (
        output := explain(path, kubeconfig=kubeconfig, status=None).stdout) and output, "the role")
    assert "'blind', " in text and "needs get, list on configmaps" in text and "fail-" not in text


def test_other_engines_policies_in_files(usher):
    chart = usher.write("chart.yaml", *policies()[-3:],
                        legacy_policy("patterns", {"name": "r", "validate": {"pattern": {}},
                                                   "match": {"resources": {"kinds": ["Pod"]}}}))
    output = usher.run("explain", "-", "--with", chart, "-o", "json",
                       stdin=sample("shop", bad="x"), status=1)
    assert {name: policy["outcome"] for name, policy in by_name(results(output)[0]).items()} == {
        "legacy": "denied", "fine": "skipped"}
    assert "'patterns'" in output.stderr
