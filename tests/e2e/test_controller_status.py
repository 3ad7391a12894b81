"""What `usher controller` says of adopted policies: their status, Events and constraint CRDs."""

import json

import pytest

from support import gatekeeper
from support.api import reference
from support.api_proxy import ApiProxy
from support.controller import (READ_NAMESPACES, Controller, ControllerAccount, adoption_rules,
                                rule)
from support.engines import (REAL_CRDS, constraint_crd, engine_crds, engine_webhooks, remove_crds,
                             serving)
from support.generating import GeneratingSite, beside_trigger, generating, with_labels
from support.system import unique_name, wait_until

KINDS = ("ValidatingPolicy", "GeneratingPolicy", "NamespacedValidatingPolicy", "ClusterPolicy")
RULES = {"resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                            "resources": ["podtemplates"]}]}


class Adopter:
    """A controller that adopts both engines, behind a proxy that sees its requests."""

    def __init__(self, cluster, account, proxy, controller):
        self.cluster, self.account, self.proxy = cluster, account, proxy
        self.controller = controller

    def status(self, obj, condition):
        """Waits for a status of the object's current version that meets the condition."""
        def met():
            stored = self.cluster.api.get(obj)
            status = stored.get("status", {})
            is_current = f'"observedGeneration": {stored["metadata"]["generation"]}'
            return is_current in json.dumps(status) and condition(status) and status
        return self.controller.wait_until(met, "the status was written")

    def writes(self, obj):
        name = obj["metadata"]["name"]
        return [path for method, path, _ in self.proxy.asked if method != "GET" and name in path]

    def events(self, obj):
        asked = f"/api/v1/events?fieldSelector=involvedObject.name={obj['metadata']['name']}"
        return self.cluster.api.request("GET", asked).json["items"]

    def catch_up(self):
        """Returns once the controller has dealt with all that has been written before."""
        with self.cluster.objects(validating()) as [marker]:
            self.status(marker, is_ready)


@pytest.fixture(scope="module")
def crds(cluster):
    with serving(cluster, *engine_crds("kyverno", *KINDS), *engine_crds("gatekeeper")):
        yield


@pytest.fixture
def adopter(cluster, crds, tmp_path):
    with ControllerAccount(cluster, adoption_rules("kyverno", "gatekeeper")) as account, \
            ApiProxy(cluster) as proxy, \
            Controller(tmp_path, "--usher-namespace", account.namespace,
                       "--kubeconfig", proxy.kubeconfig(account.kubeconfig),
                       "--adopt", "kyverno", "--adopt", "gatekeeper") as controller:
        yield Adopter(cluster, account, proxy, controller)


def validating(expression="true", kind="ValidatingPolicy", namespace=None):
    return {**reference("policies.kyverno.io/v1", kind, unique_name("policy"), namespace),
            "spec": {"matchConstraints": RULES, "validations": [{"expression": expression}]}}


def legacy(validate):
    only = {"name": "one", "match": {"any": [{"resources": {"kinds": ["PodTemplate"]}}]},
            "validate": validate}
    return {**reference("kyverno.io/v1", "ClusterPolicy", unique_name("legacy")),
            "spec": {"rules": [only]}}


def is_ready(status):
    return status["conditionStatus"]["ready"]


def column(cluster, obj, name):
    """A cell of the table that `kubectl get` prints."""
    table = cluster.api.request("GET", cluster.api.url(obj), None,
                                {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}).json
    names = [each["name"].upper() for each in table["columnDefinitions"]]
    return table["rows"][0]["cells"][names.index(name)]


def test_a_status_is_written_once_for_each_change(cluster, adopter):
    own = validating(kind="NamespacedValidatingPolicy", namespace=cluster.namespace())
    with cluster.objects(validating(), own) as [policy, _]:
        adopter.status(policy, is_ready)
        adopter.status(own, is_ready)
        cluster.api.patch(policy, {"metadata": {"annotations": {"team": "shop"}}})
        adopter.catch_up()
        assert len(adopter.writes(policy)) == len(adopter.writes(own)) == 1
        cluster.api.patch(policy, {"metadata": {"annotations": {"usher.internal/mode": "warn"}}})
        adopter.status(policy, lambda status: "warn mode" in status["conditionStatus"]["message"])


def test_an_invalid_policy_says_why_and_keeps_its_last_good_version(cluster, adopter):
    with cluster.objects(validating(), validating()) as [policy, other]:
        adopter.status(policy, is_ready)
        cluster.api.patch(policy, {"spec": {"validations": [{"expression": "1 +"}]}})
        status = adopter.status(policy, lambda status: not is_ready(status))["conditionStatus"]
        assert status["conditions"][0]["reason"] == "Invalid"
        assert "spec.validations[0].expression" in status["message"]
        assert "last good version" in status["message"]
        [event] = wait_until(lambda: adopter.events(policy), "the Event")
        assert (event["type"], event["reason"]) == ("Warning", "Broken")
        adopter.status(other, is_ready)
        summary = reference("v1", "ConfigMap", "usher-status", adopter.account.namespace)
        wait_until(lambda: policy["metadata"]["name"] in cluster.api.try_get(summary).text,
                   "the error in usher-status")
        cluster.api.patch(policy, {"spec": {"validations": [{"expression": "1 < 2"}]}})
        adopter.status(policy, is_ready)


@pytest.mark.skipif(not REAL_CRDS.exists(), reason="the real CRDs are not in ../shared")
def test_kubectl_get_shows_readiness_with_the_real_crds(cluster, adopter):
    runs = legacy({"cel": {"expressions": [{"expression": "true"}]}})
    pattern = legacy({"pattern": {"metadata": {"name": "?*"}}})
    with cluster.objects(validating(), runs, pattern) as [policy, _, _]:
        for obj in (policy, runs, pattern):
            adopter.status(obj, lambda status: True)
        assert column(cluster, policy, "READY") == "true"
        assert [column(cluster, runs, name) for name in ("READY", "VALIDATE")] == ["True", 1]
        assert column(cluster, pattern, "READY") == "False"
        assert "cannot run" in column(cluster, pattern, "MESSAGE")
        assert cluster.api.get(pattern)["status"]["conditions"][0]["reason"] == "Unsupported"
        wait_until(lambda: adopter.events(pattern), "the Event")


def test_a_template_gets_its_crd_only_once_gatekeeper_has_gone(cluster, adopter):
    kind, controller = "StatusLabels", adopter.controller
    template = gatekeeper.template(kind, gatekeeper.cel("true"), schema={"type": "object"})
    crd, constraint = constraint_crd(kind), gatekeeper.constraint(kind, unique_name("labels"))
    webhooks = cluster.api.create(engine_webhooks("gatekeeper"))
    try:
        controller.wait_for_log("the old engine still runs")
        template = cluster.api.create(template)
        adopter.catch_up()
        assert not adopter.writes(template) and cluster.api.try_get(crd).status == 404
        assert controller.metric("old_engine_running", engine="gatekeeper") == 1
        assert controller.log.count("the old engine still runs") == 1

        cluster.api.delete(webhooks)
        adopter.status(template, lambda status: status["created"])
        [owner] = cluster.api.get(crd)["metadata"]["ownerReferences"]
        assert (owner["kind"], owner["uid"]) == ("ConstraintTemplate", template["metadata"]["uid"])
        cluster.kubectl("apply", "-f", "-", stdin=constraint)
        adopter.status(constraint, lambda status: status["byPod"][0]["enforced"])
        assert column(cluster, constraint, "ENFORCED") is True

        # With no garbage collector, the constraint outlives its template.
        cluster.api.delete(template)
        status = adopter.status(constraint, lambda status: not status["byPod"][0]["enforced"])
        assert status["byPod"][0]["errors"][0]["message"]
        sent = [method for method, path, _ in adopter.proxy.asked
                if method != "GET" and "customresourcedefinitions" in path]
        assert sent == ["POST"]
    finally:
        cluster.api.delete(webhooks)
        cluster.api.delete(template)
        remove_crds(cluster, crd)


def test_a_template_with_only_rego_gets_an_error_and_no_crd(cluster, adopter):
    template = gatekeeper.template("StatusRego", schema={"type": "object"})
    template["spec"]["targets"][0]["rego"] = "package statusrego"
    with cluster.objects(template):
        status = adopter.status(template, lambda status: True)
        assert not status["created"] and status["byPod"][0]["errors"][0]["code"] == "Unsupported"
        assert cluster.api.try_get(constraint_crd("StatusRego")).status == 404


def test_a_missing_permission_is_named_and_the_status_follows_once_it_is_granted(cluster, adopter):
    rules = adoption_rules("kyverno", "gatekeeper")
    adopter.account.set_rules(each for each in rules if each["verbs"] != ["patch"])
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {
        "user": adopter.account.user, "resourceAttributes": {
            "group": "policies.kyverno.io", "resource": "validatingpolicies",
            "subresource": "status", "verb": "patch"}}}
    wait_until(lambda: not cluster.api.create(review)["status"]["allowed"], "RBAC to change")
    with cluster.objects(validating()) as [policy]:
        adopter.controller.wait_for_log("resources: [validatingpolicies/status]")
        assert adopter.controller.metric("problems") == 1
        adopter.account.set_rules(rules)
        adopter.status(policy, is_ready)
        wait_until(lambda: adopter.controller.metric("problems") == 0, "the problem to end")


def test_work_that_fails_is_shown_everywhere_and_counts_outlast_a_restart(cluster, crds, usher):
    name, team = unique_name("failing"), cluster.namespace()
    rules = [READ_NAMESPACES, *adoption_rules("kyverno"),
             rule("", "podtemplates serviceaccounts", "get list watch")]
    policy = generating(name, beside_trigger("ServiceAccount"), resource="podtemplates",
                        flags=["generateExisting"])

    def make_trigger(number):
        cluster.api.create({
            **with_labels(reference("v1", "PodTemplate", f"t{number}", team), {"for": name}),
            "template": {"spec": {"containers": [{"name": "main", "image": "app"}]}}})

    def listed():
        result = usher.run("policy", "list", "-n", site.home, "-o", "json",
                           "--kubeconfig", cluster.kubeconfig)
        [entry] = [each for each in json.loads(result.stdout)["policies"] if each["name"] == name]
        return entry.get("background", {})

    with GeneratingSite(cluster, usher.folder, rules) as site, cluster.objects(policy):
        cluster.api.patch(site.config, {"data": {"adopt": "kyverno"}})
        for number in range(8):
            make_trigger(number)
        site.start()
        own = Adopter(cluster, site.account, None, site.controller)
        wait_until(lambda: listed().get("problemCount") == 8, "the problems to be listed")
        assert len(listed()["problems"]) == 5
        status = own.status(policy, lambda status: not is_ready(status))
        assert "resources: [serviceaccounts]" in status["conditionStatus"]["message"]
        wait_until(lambda: len(own.events(policy)) == 5, "the Events")

        site.account.set_rules([*rules, rule("", "serviceaccounts", "create")])
        wait_until(lambda: listed().get("created") == 8 and "problems" not in listed(), "recovery")
        own.status(policy, is_ready)
        assert site.controller.metric("actions_total", policy=name, action="created") == 8
        with site.down():
            make_trigger(8)
        wait_until(lambda: listed()["created"] == 9, "the count to go on")
