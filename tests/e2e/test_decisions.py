"""`usher serve --log-decisions` and `--decision-events`."""

import json
import os
import select
import subprocess
from types import SimpleNamespace

from support import workloads
from support.admission import (CONFIG_MAPS, json_patch, mutating_policy, policy_exception, rule,
                               validating_policy)
from support.api import reference, succeeded
from support.api_proxy import ApiProxy, status_of
from support.https import Client
from support.replicas import refusing, sample
from support.system import PATIENCE, wait_until
from support.usher import find_usher, review_of, usher_environment
from support.wire import metrics, wait_for_metric

PODS = [rule("", "v1", "pods", ["CREATE"])]
ECHO = validating_policy("echo", CONFIG_MAPS, validations=[
    {"expression": "false", "messageExpression": "string(object.data.trail)"}])
FAILED = 'usher_decision_events_dropped_total{reason="failed"}'


def decisions(log):
    return [line for line in map(json.loads, log.splitlines()) if "decision" in line]


def template(**labels):
    return {"metadata": {"labels": {"app": "web", **labels}},
            "spec": {"containers": [{"name": "app", "image": "nginx"}]}}


def deployment_and_pod(api, namespace, name, **labels):
    """Does the controllers' work, but for creating the pod."""
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template(**labels)}
    deployment = api.create({**reference("apps/v1", "Deployment", name, namespace), "spec": spec})
    replica_set = {**reference("apps/v1", "ReplicaSet", f"{name}-5d8f", namespace), "spec": spec}
    replica_set = api.create(workloads.owned_by(deployment, replica_set))
    pod = {"apiVersion": "v1", "kind": "Pod", **template(**labels, **{"pod-template-hash": "5d8f"})}
    pod["metadata"].update(generateName=f"{name}-5d8f-", namespace=namespace)
    return deployment, workloads.owned_by(replica_set, pod)


def events(api, namespace):
    return succeeded(api.request("GET", f"/api/v1/namespaces/{namespace}/events"))["items"]


def test_a_line_has_all_the_facts_whatever_the_level(usher, serve):
    policies = usher.write("policies.yaml", *refusing("strict"))
    server = serve("-p", policies, "--log-decisions", "--log-level", "error")
    for labels in {}, {"bad": "x"}:
        server.review("/validate", review_of(sample("shop", **labels), dryRun=True,
                                             userInfo={"username": "ann"}))
    assert server.log.split(" ", 1)[1] == (
        "info  denied route=validate policy=strict binding=strict operation=CREATE kind=ConfigMap "
        "namespace=shop name=sample uid=test decision=denied policy_kind=ValidatingAdmissionPolicy "
        'user=ann dry_run=true message="strict says no"\n')


def test_scaling_is_logged_under_its_workload(usher, serve):
    policies = refusing("strict", [rule("apps", "v1", "deployments/scale")])
    server = serve("-p", usher.write("policies.yaml", *policies), "--log-decisions")
    scale = reference("autoscaling/v1", "Scale", "web", "shop")
    scale["metadata"]["labels"] = {"bad": "x"}
    deployments = {"group": "apps", "version": "v1", "resource": "deployments"}
    server.review("/validate", review_of(scale, resource=deployments, subResource="scale"))
    server.wait_for_log("workload=Deployment/web")


def test_an_event_finds_its_cron_job_after_a_failed_read(usher, serve, cluster):
    api, namespace, failures = cluster.api, cluster.namespace(), [500]
    cron_job = api.create(workloads.workload("CronJob", "nightly", namespace))
    job = api.create(workloads.owned_by(
        cron_job, workloads.workload("Job", "nightly-29000001", namespace)))
    pod = workloads.owned_by(job, workloads.pod("run", namespace))
    pod["metadata"]["labels"]["bad"] = "x"

    def fail_once(request):
        if "/jobs/" in request.route and failures:
            request.reply(failures.pop(), status_of(500, "InternalError"))
            return True
        return False

    with ApiProxy(cluster, fail_once) as proxy:
        server = serve("-p", usher.write("policies.yaml", *refusing("strict", PODS)),
                       "--decision-events", "--kubeconfig", proxy.kubeconfig())
        server.review("/validate", review_of(pod))
        [event] = wait_until(lambda: events(api, namespace), "the Event")
    assert not failures and event["involvedObject"]["uid"] == cron_job["metadata"]["uid"]


def test_events_need_a_cluster(usher):
    assert "needs a cluster" in usher.run("serve", "--decision-events", status=2).stderr


def test_an_unread_log_delays_nothing_and_every_line_is_accounted_for(usher, tmp_path):
    total = 600
    command = [find_usher(), "serve", "--port=0", "--cert-dir", tmp_path, "-p",
               usher.write("echo.yaml", *ECHO), "--log-decisions", "--log-format", "json"]
    hostile = {**sample("shop"), "data": {"trail": '"\x1b\u202e' * 1000}}
    review = review_of(hostile, userInfo={"username": "ann\n{}" + "x" * 5000})
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=usher_environment()) as process:
        try:
            port = next(line["port"] for line in map(json.loads, process.stderr) if "port" in line)
            client = Client(port, tmp_path / "ca.crt")
            for _ in range(total):
                assert not client.request("POST", "/validate", review).json["response"]["allowed"]
            dropped = metrics(SimpleNamespace(client=client))["usher_decision_lines_dropped_total"]
            client.close()
            assert dropped > 0
            log = b""
            while b"were not logged" not in log[-100_000:]:
                assert select.select([process.stderr], [], [], PATIENCE)[0]
                assert (piece := os.read(process.stderr.fileno(), 1 << 20))
                log += piece
        finally:
            process.terminate()
        log += process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0
    assert max(map(len, log.splitlines())) < 4096 and log.isascii() and b"\x1b" not in log
    assert dropped == total - len(decisions(log))
    assert dropped == sum(json.loads(line).get("dropped", 0) for line in log.splitlines())


def test_an_installation_records_decisions_on_the_workload(site):
    api, namespace = site.api, site.workplace()
    api.create(reference("v1", "ServiceAccount", "default", namespace))
    label = "[JSONPatch{op: 'add', path: '/metadata/labels/team', value: 'a'}]"
    # The access review makes usher evaluate each review twice.
    asks = [{"name": "asks", "expression": "authorizer.path('/x').check('get').allowed() || true"}]
    every_event = [rule("", "v1", "events")]
    site.put("policies", *refusing("strict", PODS, matchConditions=asks),
             *refusing("excused", PODS),
             policy_exception("all", "any", "ValidatingAdmissionPolicy", "excused"),
             *mutating_policy("team", PODS, mutations=[json_patch(label)]),
             *validating_policy("chatty", every_event, {"validationActions": ["Audit"]},
                                validations=[{"expression": "false"}]))
    site.grant([{"apiGroups": ["authorization.k8s.io"], "resources": ["subjectaccessreviews"],
                 "verbs": ["create"]}])
    replica = site.start("--log-decisions", "--decision-events", "--log-format", "json")

    assert not api.dry_run(deployment_and_pod(api, namespace, "tried", bad="x")[1]).ok
    lines = {line["decision"]: line for line in decisions(replica.log)}
    assert len(decisions(replica.log)) == 3
    assert all(line["workload"] == "Deployment/tried" and line["dry_run"] is True and line["user"]
               for line in lines.values())
    assert lines["mutated"]["paths"] == "/metadata/labels/team"
    assert lines["excepted"]["message"].endswith("any/all")
    assert lines["denied"]["message"] == "strict says no"

    assert not api.try_create(deployment_and_pod(api, namespace, "early", bad="x")[1]).ok
    wait_for_metric(replica, FAILED, 3)
    assert "resources: [events]" in replica.log and "resources: [replicasets]" in replica.log

    site.grant([{"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
                {"apiGroups": ["apps"], "resources": ["replicasets"], "verbs": ["get"]}])
    user = f"system:serviceaccount:{site.namespace}:usher"
    wait_until(lambda: site.cluster.kubectl("auth", "can-i", "patch", "events", "-A", "--as", user,
                                            check=False).returncode == 0, "the permission")
    deployment, pod = deployment_and_pod(api, namespace, "web", bad="x")
    for _ in range(20):
        assert not api.try_create(pod).ok
    wait_until(lambda: [event["count"] for event in events(api, namespace)] == [20] * 3, "Events")
    assert {(event["reason"], event["type"], event["involvedObject"]["uid"])
            for event in events(api, namespace)} == {
        (reason, kind, deployment["metadata"]["uid"]) for reason, kind in (
            ("PolicyDenied", "Warning"), ("PolicyMutated", "Normal"), ("PolicyExcepted", "Normal"))}
    described = site.cluster.kubectl("describe", "deploy", "web", "-n", namespace).stdout
    assert "policy 'strict' denied CREATE of Pod web-5d8f-" in described
    assert metrics(replica)[FAILED] == 3

    # An Event that has expired is created again.
    succeeded(api.request("DELETE", f"/api/v1/namespaces/{namespace}/events"))
    assert not api.try_create(pod).ok
    wait_until(lambda: [event["count"] for event in events(api, namespace)] == [21] * 3, "Events")
