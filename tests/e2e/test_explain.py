"""`usher explain` against a real API server that calls real webhooks. Each case has a namespace."""

import base64
import json

import pytest

from support.admission import in_force, json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.lab import bundle
from support.lab_servers import respond

CONFIG_MAPS = [rule("", "v1", "configmaps", ["*"])]
SECRET = "hunter2-hunter2"


def config_map(namespace, name="subject", **labels):
    made = reference("v1", "ConfigMap", name, namespace)
    made["metadata"]["labels"] = {"app": "web", **labels}
    return made


def within(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def labels_with(key):
    return lambda review: respond(
        review, [{"op": "add", "path": f"/metadata/labels/{key}", "value": "yes"}])


def count_labels(review):
    count = len(review["request"]["object"]["metadata"]["labels"])
    return respond(review, [{"op": "add", "path": "/data", "value": {"labels": str(count)}}])


def deny(review):
    return respond(review, allowed=False, status={"message": "not \x1b[2Jtoday"})


@pytest.fixture(scope="module")
def hooks(lab):
    made = {}

    def add(name, *args, **options):
        made[name] = lab.webhook(f"x-{name}", *args, **options)

    chain = {"namespaceSelector": within("x-chain-1")}
    add("chain-1", "Mutating", count_labels, reinvocationPolicy="IfNeeded")
    add("chain-2", "Mutating", labels_with("second"), **chain)
    add("chain-3", "Mutating", labels_with("third"), **chain,
        objectSelector={"matchLabels": {"second": "yes"}})
    add("chain-4", answer=lambda review: respond(review, warnings=["mind the gap"]), **chain)
    add("deny-1", "Mutating", deny)
    add("deny-2", namespaceSelector=within("x-deny-1"))
    add("bad-patch", "Mutating", labels_with("no/such"), failurePolicy="Ignore")
    add("crash", answer=lambda review: (500, "boom"), failurePolicy="Ignore")
    add("all", rules=[*CONFIG_MAPS, rule("", "v1", "secrets", ["*"])])
    add("user", matchConditions=[
        {"name": "ann", "expression": "request.userInfo.username == 'ann'"},
        {"name": "may", "expression": "authorizer.path('/metrics').check('get').allowed()"}])
    add("cog", "Mutating", rules=[rule("explain.test", "v1", "cogs")], answer=lambda review: (
        respond(review, [{"op": "add", "path": "/colour", "value": "red"}])))
    add("real", answer=deny, matchConditions=[{"name": "real", "expression": "!request.dryRun"}])
    add("aks", "Mutating", labels={"control-plane": "kubeflow"})
    selector = {**within("x-aks"),
                "matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]}
    lab.kubectl("patch", "mutatingwebhookconfiguration", "x-aks",
                "--field-manager=admissionsenforcer", "-p", json.dumps(
                    {"webhooks": [{"name": "x-aks.lab.test", "namespaceSelector": selector}]}))
    for policy in ("Fail", "Ignore"):
        lab.backend(f"x-cert-{policy.lower()}", cert=lab.certificate(["wrong.test"]),
                    answer=labels_with("lost")).register("Mutating", failurePolicy=policy)
    remote, address = lab.site("x-url"), lab.new_address()
    lab.serve(address, 9443, cert=lab.certificate([address]), answer=lambda review: (
        deny if review["request"]["name"] == "bad" else respond)(review))
    remote.register(clientConfig={"url": f"https://{address}:9443/hook",
                                  "caBundle": bundle(lab.webhook_ca)})
    # Two webhooks of one name: the denial message does not say which of them denied.
    for number, answer in enumerate((respond, deny)):
        lab.backend(f"x-twin-{number}", answer=answer).register(
            name="x-twin.lab.test", namespaceSelector=within("x-twin-0"))
    # Of these two, only the URL in the API server's message says whose certificate is wrong.
    for name, options in {"x-alike-0": {}, "x-alike-1": {"cert": lab.certificate(["a"])}}.items():
        lab.backend(name, **options).register(name="x-alike.lab.test",
                                              namespaceSelector=within("x-alike-0"))
    lab.site("x-down").register()
    lab.site("x-policy")
    lab.settle()
    return made


class Explained(dict):
    def step(self, name):
        return next(step for step in self["steps"] if step["name"] in (name, f"{name}.lab.test"))

    @property
    def path(self):
        return [(step["name"].removesuffix(".lab.test"), step["outcome"])
                for step in self["steps"] if step["outcome"] != "skipped"]


@pytest.fixture
def explain(lab, hooks, usher):
    def run(obj, *args, status=0, **options):
        result = lab.usher("explain", usher.write("object.yaml", obj), "-o", "json", *args,
                           statuses=(status,), **options)
        return Explained(json.loads(result.stdout)["results"][0])
    return run


def test_the_steps_add_up_to_what_the_server_does(explain):
    seen = explain(config_map("x-chain-1"))
    assert seen.path == [("x-chain-1", "mutated"), ("x-chain-2", "mutated"),
                         ("x-chain-3", "mutated"), ("x-chain-1", "mutated"),
                         ("x-chain-4", "warned")]
    assert seen.step("x-chain-2")["patch"] == [
        {"op": "add", "path": "/metadata/labels/second", "value": "yes"}]
    assert seen["dryRun"] == {"made": True, "code": 201, "warnings": ["mind the gap"], "patch": []}
    assert seen["allowed"] and seen["user"] == "doctor" and seen["object"]["data"]["labels"] == "3"


def test_a_denial_ends_the_path(lab, hooks, usher, explain):
    seen = explain(config_map("x-deny-1"), status=1)
    assert seen.path == [("x-deny-1", "denied"), ("x-deny-2", "not-reached")]
    assert seen.step("x-deny-1")["reason"] == seen["message"] and hooks["deny-2"].reviews == []
    text = lab.usher("explain", usher.folder / "object.yaml").stdout
    assert "Denied, in a server-side dry run" in text and "today" in text and "\x1b" not in text


def test_webhooks_of_one_name_are_told_apart(lab, usher, explain):
    seen = explain(config_map("x-alike-0"), status=1)
    assert [(step["configuration"], step["outcome"]) for step in seen["steps"]
            if step["name"] == "x-alike.lab.test"] == [("x-alike-0", "allowed"),
                                                       ("x-alike-1", "failed")]
    text = lab.usher("explain", usher.folder / "object.yaml").stdout
    assert "that is x-alike.lab.test (validating, x-alike-1)" in text


def test_failures_and_the_failure_policy(explain):
    seen = explain(config_map("x-bad-patch"), status=1)
    assert seen.path == [("x-bad-patch", "failed")]
    seen = explain(config_map("x-crash"))
    assert seen.path == [("x-crash", "failed-open")] and "boom" in seen.step("x-crash")["reason"]


def test_the_dry_run_overrules_a_direct_review(explain):
    step = explain(config_map("x-cert-fail"), status=1).step("x-cert-fail")
    assert (step["outcome"], step["learntFrom"]) == ("failed", "dry-run")
    assert "x509" in step["reason"]
    seen = explain(config_map("x-cert-ignore"))
    assert "failing open" in seen.step("x-cert-ignore")["notes"][0]
    assert seen["dryRun"]["patch"] == [{"op": "remove", "path": "/metadata/labels/lost"}]


def test_a_dry_run_proves_nothing_about_a_webhook_that_skips_dry_runs(explain):
    seen = explain(config_map("x-real"), status=1)
    assert seen.path == [("x-real", "denied")] and not seen["dryRun"]["made"]


def test_webhooks_that_cannot_be_asked(explain):
    assert explain(config_map("x-url")).step("x-url")["learntFrom"] == "dry-run"
    assert explain(config_map("x-url", "bad"), status=1).path == [("x-url", "denied")]
    assert explain(config_map("x-down"), status=1).path == [("x-down", "failed")]


def test_a_denial_is_not_attributed_to_another_webhook_of_the_same_name(explain):
    seen = explain(config_map("x-twin-0"), status=1)
    assert seen.path == [("x-twin", "allowed"), ("x-twin", "denied")]


def test_a_custom_resource_in_another_version(lab, hooks, explain):
    schema = {"type": "object", "properties": {"size": {"type": "integer", "default": 3},
                                               "colour": {"type": "string"}}}
    crd = {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "cogs.explain.test"),
           "spec": {"group": "explain.test", "scope": "Namespaced",
                    "names": {"kind": "Cog", "plural": "cogs"},
                    "versions": [{"name": name, "served": True, "storage": name == "v1",
                                  "schema": {"openAPIV3Schema": schema}} for name in ("v1", "v2")]}}
    with lab.crd(crd):
        seen = explain(reference("explain.test/v2", "Cog", "cog", "x-cog"))
    assert seen.step("x-cog")["patch"] == [{"op": "add", "path": "/colour", "value": "red"}]
    by_server, direct = (review["request"] for review in hooks["cog"].reviews)
    for field in ("kind", "resource", "requestKind", "requestResource", "name", "operation"):
        assert direct[field] == by_server[field]
    assert direct["object"]["apiVersion"] == "explain.test/v1" and direct["object"]["size"] == 3
    assert seen["dryRun"]["patch"] == []


def test_the_term_that_aks_added(explain):
    skip = explain(config_map(None), "-n", "x-aks").step("x-aks")["skip"]
    assert (skip["by"], skip["term"]) == ("namespaceSelector", "!control-plane")
    assert skip["labels"]["control-plane"] == "kubeflow" and skip["manager"] == "admissionsenforcer"
    assert "admissions.enforcer/disabled" in skip["advice"]


def test_as_another_user(hooks, explain):
    assert explain(config_map("x-user")).step("x-user")["skip"]["condition"] == "ann"
    seen = explain(config_map("x-user"), "--as", "ann")
    assert seen.step("x-user")["skip"]["condition"] == "may"
    assert seen["dryRun"]["reason"] == "needs create on configmaps in x-user"
    seen = explain(config_map("x-user"), "--as", "ann", "--as-group", "system:masters")
    assert seen.path == [("x-user", "allowed")] and seen["dryRun"]["made"]
    users = [review["request"]["userInfo"]["username"] for review in hooks["user"].reviews]
    assert users == ["ann", "ann"]


def test_nothing_is_stored_or_deleted_and_no_secret_is_sent(lab, hooks, explain):
    secret = {**reference("v1", "Secret", "subject", "x-all"), "stringData": {"password": SECRET}}
    lab.kubectl("apply", "-f", "-", stdin=secret)
    stored = lab.api.create(config_map("x-all"))
    hooks["all"].servers[0].reviews.clear()
    start = len(lab.audit())
    for obj in (secret, config_map("x-all", changed="yes")):
        for operation in ("CREATE", "UPDATE", "DELETE"):
            seen = explain(obj, "--operation", operation)
            assert seen.path == [("x-all", "allowed")] and SECRET not in json.dumps(seen)
    requests = [review["request"] for review in hooks["all"].reviews]
    assert all(request["dryRun"] for request in requests)
    assert requests[-1]["object"] is None and requests[-1]["oldObject"] == stored
    for text in (SECRET, base64.b64encode(SECRET.encode()).decode()):
        assert text not in json.dumps(requests)
    for entry in lab.audit()[start:]:
        uri = entry["requestURI"]
        assert entry["verb"] in ("get", "list") or (entry["verb"] != "delete" and (
            "dryRun=All" in uri or "/proxy/" in uri or uri.endswith("reviews"))), entry
    assert lab.api.get(stored) == stored


def test_read_only_reaches_no_webhook(hooks, explain):
    before = len(hooks["deny-1"].reviews)
    seen = explain(config_map("x-deny-1"), "--read-only")
    assert seen["allowed"] is None and seen.path == [("x-deny-1", "called"), ("x-deny-2", "called")]
    assert len(hooks["deny-1"].reviews) == before


def test_missing_permissions_are_named(lab, explain):
    readable = {"apiGroups": ["*"], "verbs": ["get", "list"],
                "resources": ["mutatingwebhookconfigurations", "services", "endpointslices"]}
    seen = explain(config_map("x-deny-1"), kubeconfig=lab.account(readable))
    assert seen["allowed"] is None
    assert seen.step("x-deny-1")["unchecked"] == "needs create on pods/proxy in x-deny-1"
    assert seen.step("x-aks")["unchecked"] == "needs get on namespaces"
    assert "needs list on validatingwebhookconfigurations" in seen["unchecked"][-1]
    explain(config_map("x-deny-1"), kubeconfig=lab.account(), status=2)


def test_built_in_admission_and_validation(lab, usher, explain):
    pod = {**reference("v1", "Pod", "web", "x-policy"),
           "spec": {"containers": [{"name": "web", "image": "web"}]}}
    assert "/spec/tolerations" in [each["path"] for each in explain(pod)["dryRun"]["patch"]]
    seen = explain(config_map("x-all", name="Not A Name"), status=1)
    assert seen.path == [("x-all", "not-reached")]
    assert explain(config_map("x-nowhere"), status=1)["message"].endswith("not found")
    result = lab.usher("explain", usher.write("a.yaml", config_map("x-policy")),
                       "--operation", "UPDATE", statuses=(2,))
    assert "no stored object" in result.stderr


def test_policies_with_params_from_the_cluster(lab, explain):
    here = {"matchResources": {"namespaceSelector": within("x-policy")}}
    limits = {**reference("v1", "ServiceAccount", "limits", "x-policy"),
              "automountServiceAccountToken": False}
    mutating = mutating_policy("x-team", CONFIG_MAPS, here, mutations=[json_patch(
        "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'a'}]")])
    validating = validating_policy(
        "x-limit", CONFIG_MAPS,
        {**here, "paramRef": {"name": "limits", "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "v1", "kind": "ServiceAccount"},
        matchConditions=[{"name": "web", "expression": "object.metadata.labels.app == 'web'"}],
        validations=[{"expression": "object.metadata.labels.team != 'a' || "
                                    "params.automountServiceAccountToken"}])
    with in_force(lab, limits, *mutating, *validating):
        seen = explain(config_map("x-policy"), status=1)
        assert seen.path == [("x-team", "mutated"), ("x-limit", "denied")]
        assert seen.step("x-limit")["reason"] == seen["message"]
        seen = explain(config_map("x-policy", app="db"))
        skip = seen.step("x-limit")["skip"]
        assert skip["condition"] == "web" and skip["manager"] and seen["dryRun"]["patch"] == []
