"""A folder with policies of every dialect, through `usher install` and through the chart."""

import json
import re

import pytest
import yaml

from support.admission import CONFIG_MAPS, kyverno_policy, settle
from support.api import reference
from support.installer import CHART, by_name, helm
from support.releases import RELEASES, Release
from support.system import ROOT, wait_until
from support.widgets import widget, widget_crd

MIXED = ROOT / "tests/e2e/data/mixed"
POLICY_FILES = ["native", "exceptions", "gatekeeper/constraints", "gatekeeper/template",
                "kyverno/legacy", "kyverno/others", "kyverno/team-label/policy"]
CHART_POLICIES = [word for stem in POLICY_FILES for word in (
    "--set-file", f"policies.{stem.replace('/', '-')}={MIXED / stem}.yaml")]
NAMESPACE = {"apiVersion": "v1", "kind": "Namespace",
             "metadata": {"name": "mixed", "labels": {"mixed": "yes"}}}
COLOURS = {**reference("v1", "ConfigMap", "colours", "mixed"), "data": {"red": ""}}
CRD = widget_crd("mixed.test")
TEAM = {"team": "a"}
IN_JSON_MODE = {**reference("policies.kyverno.io/v1", "ValidatingPolicy", "payloads"),
                "spec": {"evaluation": {"mode": "JSON"}, "validations": [{"expression": "true"}]}}


def labelled(api_version, kind, name, labels=None, **fields):
    obj = {**reference(api_version, kind, name, "mixed"), **fields}
    obj["metadata"]["labels"] = labels or {}
    return obj


def samples():
    """Each object, and whether it is allowed."""
    pod = {"containers": [{"name": "app", "image": "app"}]}

    def deployment(name, **labels):
        template = {"metadata": {"labels": {"app": name, **labels}}, "spec": pod}
        return labelled("apps/v1", "Deployment", name,
                        spec={"selector": {"matchLabels": {"app": name}}, "template": template})

    def keys(name, count):
        return labelled("v1", "ConfigMap", name, data=dict.fromkeys("abcd"[:count], ""))

    return [(labelled("v1", "Pod", "bad", spec=pod), False),
            (labelled("v1", "Pod", "good", TEAM, spec=pod), True),
            (labelled("v1", "Pod", "old-pod", spec=pod), True),
            (deployment("bad"), False), (deployment("good", **TEAM), True),
            (labelled("v1", "Secret", "bad"), False), (labelled("v1", "Secret", "old-key"), True),
            (labelled("v1", "ServiceAccount", "app-bad"), False),
            (labelled("v1", "ServiceAccount", "other"), True),
            (widget("mixed.test", "app-widget", "mixed"), False),
            (labelled("v1", "ConfigMap", "red", data={"colour": "red"}), True),
            (labelled("v1", "ConfigMap", "pink", data={"colour": "pink"}), False),
            (keys("two", 2), True), (keys("three", 3), True), (keys("four", 4), False),
            (keys("old-four", 4), True)]


def subdomain(obj):
    spec = obj.get("spec", {})
    return spec.get("template", obj).get("spec", {}).get("subdomain")


def assert_as_check_says(here):
    usher = here.usher
    wait_until(lambda: here.api.get(here.configurations[1])["metadata"]["annotations"].get(
        "usher.internal/registration") == "complete", "the registration")
    settle(here.cluster, *here.configurations)
    results = usher.check("-p", MIXED, usher.write("samples.yaml", *(obj for obj, _ in samples())),
                          "--with", usher.write("with.yaml", NAMESPACE, COLOURS, CRD))
    assert [result["allowed"] for result in results] == [allowed for _, allowed in samples()]
    assert any(result["warnings"] for result in results)
    assert subdomain(results[4]["object"]) == "general"
    for (obj, _), result in zip(samples(), results):
        reply = here.api.dry_run(obj)
        assert (reply.ok, reply.warnings) == (result["allowed"], result["warnings"]), reply.text
        if reply.ok:
            assert subdomain(reply.json) == subdomain(result["object"])
        else:
            assert result["message"] in reply.message and reply.status == result["code"]


def test_install_and_the_chart_give_the_verdicts_of_check(here, usher):
    here.api.create(NAMESPACE)
    here.api.create(COLOURS)
    ignored = here.cluster.namespace({"admission.gatekeeper.sh/ignore": "yes"})
    wait_until(lambda: here.api.try_get(reference("v1", "ServiceAccount", "default", "mixed")).ok,
               "the namespace's account")
    with here.cluster.crd(CRD):
        stderr = here.install("-p", MIXED, "--replicas=1").stderr
        assert "GeneratingPolicy 'welcome' does not fully work in a cluster" in stderr
        assert f"add --exclude-namespace {ignored}" in stderr and "not installed" not in stderr
        assert_as_check_says(here)
        report = json.loads(usher.run("doctor", "--kubeconfig", here.cluster.kubeconfig, here.name,
                                      "-o", "json", status=None).stdout)
        assert not [finding for finding in report["findings"] if finding["severity"] == "error"]
        here.uninstall()

        here.name = here.namespace = f"{here.name}-chart"
        values = usher.run("install", "--print-rbac", "-o", "values", "-p", MIXED).stdout
        notes = here.helm_install(*CHART_POLICIES, "-f", usher.write("rbac.yaml", values),
                                  "--set", "replicaCount=1")
        assert_as_check_says(here)
        command = re.search(r"kubectl (.* get events .*)", notes).group(1).split()
        wait_until(lambda: "GeneratingPolicy 'welcome'" in here.cluster.kubectl(*command).stdout,
                   "the Event that the chart's notes lead to")


def test_install_fails_if_the_pods_ignore_other_engines(here):
    with Release(RELEASES["0.1.0"]).running():
        here.install("-p", MIXED / "native.yaml", "--replicas=1")
    result = here.install("-p", MIXED / "kyverno/team-label/policy.yaml", "--replicas=1",
                          "--timeout", "2s", status=1)
    assert "error[image-too-old]" in result.stdout


# ---- With no cluster ----

def render(usher, *args, check=True):
    return helm(usher.folder, "template", "usher", CHART, "-n", "usher-system", *args, check=check)


def test_chart_and_command_give_the_same_objects(usher):
    printed = by_name(usher.run("install", "--print", "-p", MIXED,
                                "--ignore-engine-exclusions").stdout)
    del printed["Namespace usher-system"]
    for obj in printed.values():
        obj["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm"
    values = usher.run("install", "--print-rbac", "-o", "values", "-p", MIXED).stdout
    assert by_name(render(usher, *CHART_POLICIES, "-f", usher.write("rbac.yaml", values), "--set",
                          "ignoreEngineExclusions=true").stdout) == printed
    # Only the controller gets a right to the Secret of the generating policy.
    assert [(rule["resources"], rule.get("namespace"))
            for rule in yaml.safe_load(values)["rbac"]["policyRules"]] == [
        (["namespaces"], None), (["configmaps"], "mixed")]


def test_an_unsupported_policy_is_an_error_or_a_warning(usher):
    native = list(yaml.safe_load_all((MIXED / "native.yaml").read_text()))
    both = usher.write("policies/both.yaml", IN_JSON_MODE, *native)
    usher.write("policies/only.yaml", {**IN_JSON_MODE, "metadata": {"name": "too"}})
    for command in (["install", "--print"], ["serve"], ["audit"]):
        stderr = usher.run(*command, "-p", "policies", status=2).stderr
        assert "both.yaml:7" in stderr and "cannot run the ValidatingPolicy 'payloads'" in stderr

    result = usher.run("install", "--print", "-p", "policies", "--skip-unsupported")
    assert result.stderr.count("usher skips the ValidatingPolicy") == 2
    maps = [obj for title, obj in by_name(result.stdout).items() if "-policy-" in title]
    assert [list(yaml.safe_load_all(obj["data"]["policy.yaml"])) for obj in maps] == [native]

    chosen = ["--set-file", f"policies.both={both}"]
    refusal = render(usher, *chosen, check=False).stderr
    assert "cannot run the ValidatingPolicy 'payloads'" in refusal
    rendered = by_name(render(usher, *chosen, "--set", "skipUnsupported=true").stdout)
    assert rendered["ConfigMap usher-config"]["data"]["skipUnsupported"] == "true"


@pytest.mark.parametrize("call, actions, refused", [
    ("http.Get('https://a.example')", ["Audit"], "calls http.Get."),
    ("globalContext.Get('a', '')", ["Deny"], "calls globalContext.Get."),
    ("image.GetMetadata('a')", ["Deny"], None), ("object.spec.http.paths", ["Deny"], None)])
def test_the_chart_refuses_the_calls_that_the_command_refuses(usher, call, actions, refused):
    path = usher.write("p.yaml", kyverno_policy(
        "Validating", "p", CONFIG_MAPS, validationActions=actions,
        validations=[{"expression": f"true &&\n{call} != null"}]))
    usher.run("install", "--print", "-p", path, status=2 if refused else 0)
    result = render(usher, "--set-file", f"policies.p={path}", check=not refused)
    assert not refused or refused in result.stderr


def test_a_large_export_of_kubectl_fits_in_a_config_map(usher):
    policy = kyverno_policy("Validating", "p", CONFIG_MAPS, validations=[{"expression": "true"}])
    filler = "x" * 200_000
    applied = {"kubectl.kubernetes.io/last-applied-configuration": filler}
    items = [{**policy, "metadata": {"name": f"p{n}", "annotations": applied},
              "status": {"autogen": filler}} for n in range(6)]
    path = usher.write("export.yaml", {"apiVersion": "v1", "kind": "List", "items": items})
    stored = by_name(usher.run("install", "--print", "-p", path).stdout)
    documents = yaml.safe_load_all(stored["ConfigMap usher-policy-export"]["data"]["policy.yaml"])
    assert [document["spec"] for document in documents] == [policy["spec"]] * 6


def test_explain_says_which_policy_it_cannot_run(usher):
    secret = usher.write("secret.yaml", labelled("v1", "Secret", "bad"))
    result = usher.run("explain", secret, "--with", MIXED / "native.yaml",
                       "--with", usher.write("json.yaml", IN_JSON_MODE), status=1)
    assert "a Secret needs a team" in result.stdout
    assert "usher skips the ValidatingPolicy 'payloads'" in result.stderr
