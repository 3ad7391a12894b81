"""`usher controller --reports`, under the documented permissions and with the real report CRDs."""

import datetime
import json

import pytest
import yaml

from support.admission import (CONFIG_MAPS, in_force, json_patch, kyverno_policy, policy_exception,
                               rule)
from support.api import reference
from support.api_proxy import ApiProxy, status_of
from support.audit import Auditor, adding, config_map, requiring
from support.controller import Controller, ControllerAccount
from support.controller import rule as grant
from support.engines import install_crds, minimal_crd, pattern_policy, remove_crds, serving
from support.reports import (AUDIT_PODS, OPENREPORTS, WGPOLICY, WRITE_REPORTS, ReportingCluster,
                             findings, is_idle, report_crds, report_metric, report_reference)
from support.system import wait_until
from support.workloads import owned_by

RULES = [*WRITE_REPORTS, *AUDIT_PODS, grant("", "configmaps secrets", "get list watch")]
HAS_OWNER = "has(object.data) && 'owner' in object.data"


@pytest.fixture(scope="module")
def reporting(tmp_path_factory):
    with ReportingCluster(tmp_path_factory.mktemp("reports")) as own:
        install_crds(own, *report_crds(WGPOLICY))
        yield own


class Scene:
    """An installation that has only ConfigMaps, and whose policies see only its own namespaces."""

    def __init__(self, cluster, account, folder):
        self.cluster, self.api, self.account, self.folder = cluster, cluster.api, account, folder
        self.selector = f"scene={account.namespace}"
        self.api.create(config_map("usher-config", account.namespace,
                                   namespaceSelector=self.selector))

    def namespace(self, **labels):
        return self.cluster.namespace({"scene": self.account.namespace, **labels})

    def put(self, name, *documents):
        text = {"policy.yaml": yaml.safe_dump_all(documents)}
        return self.api.apply(config_map(name, self.account.namespace,
                                         {"usher.internal/policy": "true"}, **text))

    def controller(self, *flags):
        return Controller(self.folder, "--reports", *self.account.flags, *flags)

    def report(self, namespace, api=WGPOLICY):
        reply = self.api.try_get(report_reference(self.account, namespace, api))
        return reply.json if reply.ok else None

    def wait_for(self, namespace, *wanted, api=WGPOLICY):
        """Waits until the report lists just these, and gives it."""
        seen = [None]

        def has_them():
            seen[0] = self.report(namespace, api)
            return seen[0] and findings(seen[0]) == sorted(wanted)

        try:
            wait_until(has_them, f"the results {wanted}")
        except pytest.fail.Exception as failure:
            pytest.fail(f"{failure}; the report is {seen[0]}")
        return seen[0]

    def lists(self, resource):
        return [(request.namespace, request.name) for request in self.cluster.requests(self.account)
                if request.verb == "list" and request.resource == resource
                and request.namespace != self.account.namespace]


@pytest.fixture
def scene(reporting, tmp_path):
    with ControllerAccount(reporting, RULES) as account:
        yield Scene(reporting, account, tmp_path)


def pod(name, namespace, privileged=False):
    container = {"name": "main", "image": "app", "securityContext": {"privileged": privileged}}
    return {**reference("v1", "Pod", name, namespace), "spec": {"containers": [container]}}


def workload(kind, name, namespace, privileged, replicas=2):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(name, namespace, privileged)["spec"]}
    return {**reference("apps/v1", kind, name, namespace),
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels},
                     "template": template}}


def deploy(api, name, namespace, privileged, pods_privileged):
    """A Deployment with its ReplicaSet and two pods."""
    deployment = api.create(workload("Deployment", name, namespace, privileged))
    replica_set = api.create(owned_by(
        deployment, workload("ReplicaSet", f"{name}-1", namespace, privileged)))
    for number in range(2):
        api.create(owned_by(replica_set, pod(f"{name}-1-{number}", namespace, pods_privileged)))
    return deployment, replica_set


def annotated(document, labels=None, **annotations):
    document["metadata"].update(labels=labels or {}, annotations={
        f"policies.kyverno.io/{key}": value for key, value in annotations.items()})
    return document


def test_pods_count_under_their_workloads_as_in_an_audit(scene, usher):
    api, shop, calm = scene.api, scene.namespace(), scene.namespace()
    web, replica_set = deploy(api, "web", shop, True, True)
    deploy(api, "injected", shop, False, True)
    deploy(api, "fine", shop, False, False)
    api.create(workload("Deployment", "idle", shop, True, replicas=0))
    bare = api.create(pod("bare", shop, True))
    only = api.create(pod("only", calm))
    flags = ["--pack", "pod-security", "--namespace-selector", scene.selector]
    failing = [f"fail pod-security Deployment/{name}" for name in ("web", "injected", "idle")]
    with scene.controller(*flags) as controller:
        report = scene.wait_for(shop, *failing, "fail pod-security Pod/bare")
        assert report["summary"] == {"pass": 1, "fail": 4, "warn": 0, "error": 0, "skip": 0}
        by_name = {result["resources"][0]["name"]: result for result in report["results"]}
        assert by_name["web"]["resources"][0]["uid"] == web["metadata"]["uid"]
        assert by_name["injected"]["properties"]["foundIn"] == "Pod"
        audit = Auditor(usher, scene.cluster).report(*flags, status=1)
        assert {result["name"]: [found["message"] for found in result["policies"]]
                for result in audit["results"]} == {
                    name: [result["message"]] for name, result in by_name.items()}
        assert scene.wait_for(calm)["summary"]["pass"] == 1

        # Another replica changes no report, and no change of a pod costs a list.
        api.create(owned_by(replica_set, pod("web-1-2", shop, True)))
        api.delete(only)
        wait_until(lambda: not scene.report(calm), "the empty report to go")
        api.delete(bare)
        later = scene.wait_for(shop, *failing)
        assert later["results"] == [r for r in report["results"] if r is not by_name["bare"]]
        controller.wait_until(lambda: is_idle(controller), "it was idle")
        assert report_metric(controller, "report_results") == 4
    assert scene.lists("pods") == [(None, None)]
    writes = scene.cluster.report_writes(scene.account)
    assert sorted((write.verb, write.namespace) for write in writes) == sorted(
        [("create", shop), ("create", calm), ("delete", calm), ("update", shop)])


def test_a_second_controller_takes_over_and_writes_nothing_twice(scene):
    namespaces = [scene.namespace() for _ in range(3)]
    scene.put("owned", *requiring("owned", HAS_OWNER))
    scene.put("by-user", *requiring("by-user", "request.userInfo.username == 'me'"))
    for namespace in namespaces:
        scene.api.create(config_map("a", namespace))
    with scene.controller() as first:
        first.wait_until(lambda: is_idle(first), "it was idle")
        before = scene.cluster.reports(scene.account)
        assert set(before) == {None, *namespaces}
        with scene.controller() as second:
            first.kill()
            scene.api.create(config_map("b", namespaces[0]))
            changed = scene.wait_for(namespaces[0], "fail owned ConfigMap/a",
                                     "fail owned ConfigMap/b")
            second.wait_until(lambda: is_idle(second), "it was idle")
    assert changed["results"][0] == before[namespaces[0]]["results"][0]
    assert scene.cluster.reports(scene.account) == {**before, namespaces[0]: changed}
    verbs = [write.verb for write in scene.cluster.report_writes(scene.account)]
    assert verbs == ["create"] * 4 + ["update"]


def test_objects_are_evaluated_again_when_what_they_depend_on_changes(scene):
    api, (team, other) = scene.api, (scene.namespace(), scene.namespace())
    home, secrets = scene.account.namespace, [rule("", "v1", "secrets")]
    for namespace in team, other:
        api.create(reference("v1", "Secret", "s", namespace))
    param = api.create(config_map("limits", home, allow="yes"))
    policies = [
        *requiring("labelled", "!('strict' in namespaceObject.metadata.labels)", secrets),
        *requiring("limited", "params.data.allow == 'yes'", secrets,
                   {"paramRef": {"name": "limits", "namespace": home,
                                 "parameterNotFoundAction": "Deny"}},
                   paramKind={"apiVersion": "v1", "kind": "ConfigMap"}),
        *requiring("looking", "!usher.get('v1', 'ConfigMap', request.namespace, 'ban').hasValue()",
                   secrets)]
    source = scene.put("all", *policies)
    labelled, limited, looking = (f"fail {name} Secret/s"
                                  for name in ("labelled", "limited", "looking"))
    with scene.controller():
        assert scene.wait_for(team)["summary"]["pass"] == 3
        api.patch(reference("v1", "Namespace", team), {"metadata": {"labels": {"strict": "yes"}}})
        api.create(config_map("ban", team))
        scene.wait_for(team, labelled, looking)
        assert set(scene.lists("secrets")) == {(None, None), (team, "s")}

        api.patch(param, {"data": {"allow": "no"}})
        scene.wait_for(other, limited)

        # The exception is replaced by one that expires, which then happens with no further change.
        excuse = policy_exception("excuse", home, "ValidatingAdmissionPolicy", "limited")
        scene.put("excuse", excuse)
        (skipped,) = scene.wait_for(other, "skip limited Secret/s")["results"]
        assert skipped["properties"]["exceptions"] == f"{home}/excuse"
        soon = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=2)
        excuse["spec"]["expiresAt"] = soon.strftime("%Y-%m-%dT%H:%M:%SZ")
        scene.put("excuse", excuse)
        scene.wait_for(other, limited)

        api.delete(source)
        wait_until(lambda: not {team, other} & set(scene.cluster.reports(scene.account)),
                   "the reports to go")


def test_objects_are_evaluated_again_when_a_file_or_a_crd_gives_a_param(scene, usher):
    namespace, home, group = scene.namespace(), scene.account.namespace, "late.example.com"
    scene.account.set_rules([*RULES, grant(group, "*", "get list watch")])
    scene.api.create(config_map("c", namespace))
    scene.api.create(reference("v1", "Secret", "s", namespace))

    def with_param(name, expression, api_version, kind):
        return requiring(name, expression, paramKind={"apiVersion": api_version, "kind": kind},
                         binding={"paramRef": {"name": "limits", "namespace": home,
                                               "parameterNotFoundAction": "Allow"}})

    policies = [*with_param("filed", "params.data.allow == 'yes'", "v1", "ConfigMap"),
                *with_param("late", "false", f"{group}/v1", "Limit"),
                kyverno_policy("Validating", "looking", [rule("", "v1", "secrets")], validations=[
                    {"expression": f"resource.List('{group}/v1', 'bans', '').items.size() > 0"}])]
    path = usher.write("p.yaml", *policies, config_map("limits", home, allow="yes"))
    with scene.controller("-p", path, "--namespace-selector", scene.selector):
        errors = ["error late ConfigMap/c", "error looking Secret/s"]
        scene.wait_for(namespace, *errors)
        usher.write("p.yaml", *policies, config_map("limits", home, allow="no"))
        scene.wait_for(namespace, "fail filed ConfigMap/c", *errors)
        with serving(scene.cluster, minimal_crd(group, "Ban", "bans", "v1"),
                     minimal_crd(group, "Limit", "limits", "v1", namespaced=True)):
            scene.wait_for(namespace, "fail filed ConfigMap/c", "fail looking Secret/s")


def test_previews_follow_their_objects_and_policies(scene):
    api, namespace = scene.api, scene.namespace()
    fixed, gone, _ = (api.create(config_map(name, namespace)) for name in ("fixed", "gone", "left"))
    mutating = kyverno_policy(
        "Mutating", "own", CONFIG_MAPS,
        evaluation={"mutateExisting": {"enabled": True}, "admission": {"enabled": False}},
        mutations=[json_patch("[JSONPatch{op: 'add', path: '/data', value: {'owner': 'a'}}]")])
    deleting = kyverno_policy(
        "Deleting", "sweep", CONFIG_MAPS, schedule="* * * * * * *",
        conditions=[{"name": "left", "expression": "object.metadata.name == 'left'"}])
    for policy in mutating, deleting:
        policy["metadata"]["annotations"] = {"usher.internal/mode": "warn"}
    scene.put("all", mutating, deleting)
    left = ["warn own ConfigMap/left", "warn sweep ConfigMap/left"]
    with scene.controller():
        scene.wait_for(namespace, "warn own ConfigMap/fixed", "warn own ConfigMap/gone", *left)
        api.patch(fixed, {"data": {"owner": "a"}})
        api.delete(gone)
        report = scene.wait_for(namespace, *left)
    with scene.controller() as controller:
        controller.wait_until(lambda: is_idle(controller), "it was idle")
        assert scene.report(namespace) == report
        deleting["spec"]["schedule"] = "0 0 29 2 *"
        scene.put("all", mutating, deleting)
        scene.wait_for(namespace, left[0])


def test_results_have_the_fields_that_dashboards_read_and_no_secret(scene):
    namespace, secrets = scene.namespace(), [rule("", "v1", "secrets")]
    scene.api.create(config_map("c", namespace))
    scene.api.create({**reference("v1", "Secret", "s", namespace), "stringData": {"k": "hunter22"}})

    def failing(name, rules=CONFIG_MAPS, validation=None, **spec):
        validations = [{"expression": "true"}, {"expression": "false", **(validation or {})}]
        return kyverno_policy("Validating", name, rules, validations=validations, **spec)

    trial = failing("trial")
    trial["metadata"]["annotations"] = {"usher.internal/mode": "warn"}
    part = "string(base64.decode(object.data.k)).substring(1, 6)"
    scene.put(
        "all", trial, failing("excused"), *adding("defaulted", "/data", "{'a': 'b'}"),
        annotated(failing("rated", auditAnnotations=[{"key": "team", "valueExpression": "'a'"}]),
                  category="Hygiene", severity="high"),
        annotated(failing("unscored"), scored="false", severity="enormous"),
        annotated(failing("hidden"), {"reports.kyverno.io/disabled": ""}),
        policy_exception("e", scene.account.namespace, "ValidatingPolicy", "excused",
                         reportResult="pass"),
        failing("quoting", secrets, {"message": "weak", "messageExpression": part},
                auditAnnotations=[{"key": "part", "valueExpression": part}]),
        failing("naming", secrets, {"messageExpression": "'bad ' + object.metadata.name"}),
        failing("stumbling", secrets,
                {"messageExpression": f"{{'a': 1}}[{part}] > 0 ? 'high' : 'low'"}),
        failing("erring", secrets, {"expression": f"object.data[{part}] == ''"}))
    with scene.controller() as controller:
        report = scene.wait_for(
            namespace, "fail trial ConfigMap/c", "pass excused ConfigMap/c",
            "fail rated ConfigMap/c", "warn defaulted ConfigMap/c", "warn unscored ConfigMap/c",
            "fail quoting Secret/s", "fail naming Secret/s", "fail stumbling Secret/s",
            "error erring Secret/s")
    results = {result["policy"]: result for result in report["results"]}
    assert results["rated"].pop("timestamp").keys() == {"seconds", "nanos"}
    assert results["rated"].pop("resources")[0]["namespace"] == namespace
    assert results["rated"] == {
        "source": "KyvernoValidatingPolicy", "policy": "rated", "result": "fail", "scored": True,
        "message": "CEL expression validation failed at index 1", "category": "Hygiene",
        "severity": "high", "properties": {"team": "a", "process": "background scan",
                                           "cel.validationIndex": "1", "definedIn": "all"}}
    assert results["unscored"]["scored"] is False and "severity" not in results["unscored"]
    assert results["trial"]["properties"]["enforced"] == "false"
    assert results["defaulted"]["source"] == "usher"
    assert (results["quoting"]["message"], results["naming"]["message"]) == ("weak", "bad s")
    assert "unter" not in json.dumps(report) + controller.log


def test_a_report_is_repaired_and_those_of_others_are_left_alone(scene):
    api, namespace, empty = scene.api, scene.namespace(), scene.namespace()
    scene.put("owned", *requiring("owned", HAS_OWNER))
    api.create(config_map("a", namespace))
    left_over = api.create({**report_reference(scene.account, empty), "summary": {"fail": 1}})
    foreign = reference(WGPOLICY, "PolicyReport", "usher.elsewhere", empty)
    foreign["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "usher"}
    foreign = api.create(foreign)
    with scene.controller():
        report = scene.wait_for(namespace, "fail owned ConfigMap/a")
        wait_until(lambda: api.try_get(left_over).status == 404, "the left-over report to go")
        api.patch(report, {"results": [], "metadata": {
            "labels": {"app.kubernetes.io/managed-by": None, "theirs": "x"}}})
        repaired = scene.wait_for(namespace, "fail owned ConfigMap/a")
        assert repaired["metadata"]["labels"] == {**report["metadata"]["labels"], "theirs": "x"}
        api.delete(report)
        scene.wait_for(namespace, "fail owned ConfigMap/a")
    assert api.get(foreign) == foreign


def test_what_cannot_be_checked_is_named_and_keeps_its_findings(scene):
    api, namespace, account = scene.api, scene.namespace(), scene.account
    api.create(config_map("c", namespace))
    api.create(reference("v1", "Secret", "s", namespace))
    scene.put("secrets", *requiring("secrets", "false", [rule("", "v1", "secrets")]))
    scene.put("looking", *requiring("looking", "usher.list('v1', 'Secret', '').size() == 0"))
    scene.put("owned", *requiring("owned", HAS_OWNER))
    gone = scene.put("gone", *requiring("gone", "false"))
    kept = ["fail secrets Secret/s", "fail looking ConfigMap/c", "fail owned ConfigMap/c"]
    with scene.controller():
        before = scene.wait_for(namespace, *kept, "fail gone ConfigMap/c")["results"]

    account.set_rules([*WRITE_REPORTS, *AUDIT_PODS, grant("", "configmaps", "get list watch")])
    scene.put("owned", *requiring("owned", "not CEL"))
    scene.put("by-user", *requiring("by-user", "request.userInfo.username == 'me'"))
    leases = scene.put("leases", *requiring(
        "leases", "true", [*CONFIG_MAPS, rule("coordination.k8s.io", "v1", "leases")]))
    api.delete(gone)
    with scene.controller():
        notes = scene.wait_for(None, "error secrets", "error owned", "skip by-user",
                               "skip *")["results"]
        api.delete(leases)
        messages = {note["policy"]: note["message"] for note in notes}
        assert all(message.startswith("not checked: ") for message in messages.values())
        assert "RBAC rule" in messages["secrets"] and "secrets" in messages["secrets"]
        assert "ConfigMap" in messages["owned"] and "requesting user" in messages["by-user"]
        assert "excludes the API group coordination.k8s.io" in messages["*"]
        report = scene.wait_for(namespace, *kept, "error looking ConfigMap/c")
        assert report["metadata"]["annotations"] == {"usher.internal/not-checked": "secrets"}
        assert [r for r in report["results"] if r["result"] == "fail"] == [
            r for r in before if r["policy"] != "gone"]

        account.set_rules(RULES)
        scene.wait_for(None, "error owned", "skip by-user")
        assert "annotations" not in scene.wait_for(namespace, *kept)["metadata"]


def test_changes_during_an_outage_are_found_by_a_new_list(scene):
    api, namespace = scene.api, scene.namespace()
    scene.put("secrets", *requiring("secrets", "false", [rule("", "v1", "secrets")]))
    old = api.create(reference("v1", "Secret", "old", namespace))
    api.create(reference("v1", "Secret", "same", namespace))
    with ApiProxy(scene.cluster) as proxy, Controller(
            scene.folder, "--reports", "--kubeconfig", proxy.kubeconfig(scene.account.kubeconfig),
            *scene.account.flags[2:]):
        scene.wait_for(namespace, "fail secrets Secret/old", "fail secrets Secret/same")
        refused = []

        def expire(request):
            if request.route == "/api/v1/secrets":
                refused.append(request.is_watch)
                request.reply(*((410, status_of(410, "Expired")) if request.is_watch
                                else (500, status_of(500, "InternalError"))))
                return True

        proxy.intercept = expire
        proxy.cut()
        wait_until(lambda: False in refused, "a list to fail")
        api.delete(old)
        api.create(reference("v1", "Secret", "new", namespace))
        proxy.intercept = lambda request: False
        scene.wait_for(namespace, "fail secrets Secret/new", "fail secrets Secret/same")
    assert "delete" not in [write.verb for write in scene.cluster.report_writes(scene.account)]


def test_a_kind_that_a_starting_api_server_does_not_list_yet_keeps_its_results(scene):
    cluster, namespace, group = scene.cluster, scene.namespace(), "slow.example.com"
    scene.account.set_rules([*RULES, grant(group, "*", "list watch")])
    scene.put("things", *requiring("things", "false", [rule(group, "v1", "things")]))
    incomplete = []

    def starting(request):
        if request.path != "/apis":
            return False
        reply = cluster.api.request("GET", "/apis", headers={"Accept": request.headers["Accept"]})
        items = [item for item in reply.json["items"] if item["metadata"]["name"] != group]
        request.reply(200, {**reply.json, "items": items},
                      {"Content-Type": reply.headers["Content-Type"]})
        incomplete.append(request.path)
        return True

    with serving(cluster, minimal_crd(group, "Thing", "things", "v1", namespaced=True)), \
            ApiProxy(cluster) as proxy, Controller(
                scene.folder, "--reports", *scene.account.flags[2:],
                "--kubeconfig", proxy.kubeconfig(scene.account.kubeconfig)) as controller:
        scene.api.create(reference(f"{group}/v1", "Thing", "t", namespace))
        report = scene.wait_for(namespace, "fail things Thing/t")
        with proxy.down():
            controller.wait_for_log("kind=Thing state=failing")
            proxy.intercept = starting
        wait_until(lambda: len(incomplete) >= 3, "discovery to be read again")
        assert scene.report(namespace) == report


def test_the_policies_of_the_api_server_are_reported_in_every_namespace(scene, usher):
    scene.account.set_rules([*RULES, grant("admissionregistration.k8s.io", "*", "list watch")])
    chosen = {"matchResources": {"objectSelector": {"matchLabels": {"native": "yes"}}}}
    stored = config_map("c", "kube-system", {"native": "yes"})
    flags = ["-p", usher.write("p.yaml", pattern_policy("patterns")), "--skip-unsupported"]
    with scene.cluster.objects(stored), scene.controller("--adopt", "native", *flags):
        scene.wait_for(None, "skip patterns")
        with in_force(scene.cluster, *requiring("in-tree", HAS_OWNER, binding=chosen)):
            (result,) = scene.wait_for("kube-system", "fail in-tree ConfigMap/c")["results"]
        assert result["source"] == "ValidatingAdmissionPolicy"
        assert "enforced" not in result["properties"]
        wait_until(lambda: not scene.report("kube-system"), "the report to go")


def test_whichever_api_is_installed_is_written(scene):
    cluster, namespace = scene.cluster, scene.namespace()
    scene.put("all", *requiring("owned", HAS_OWNER),
              *requiring("named", "false", [rule("", "v1", "namespaces")]))
    scene.api.create(config_map("a", namespace))
    wanted = {namespace: "fail owned ConfigMap/a", None: f"fail named Namespace/{namespace}"}
    remove_crds(cluster, *report_crds(WGPOLICY))
    with scene.controller() as controller:
        controller.wait_for_log("policyreports.wgpolicyk8s.io nor reports.openreports.io")
        with serving(cluster, *report_crds(OPENREPORTS)):
            for place, finding in wanted.items():
                scene.wait_for(place, finding, api=OPENREPORTS)
            install_crds(cluster, *report_crds(WGPOLICY))
            for place, finding in wanted.items():
                scene.wait_for(place, finding)
            wait_until(lambda: not cluster.reports(scene.account, OPENREPORTS), "the others to go")
