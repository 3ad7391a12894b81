"""Compares the pod-security pack with the PodSecurity plugin of a real API server.

POD_SECURITY_CASES (default 300) and POD_SECURITY_SEED (default 1) give a longer or another run.
"""

import os
import random

import pytest
import yaml

from differential.pods import PodMaker
from support.admission import in_force, policy_exception, rule
from support.api import reference
from support.system import wait_until

CASES = int(os.environ.get("POD_SECURITY_CASES", 300))
SEED = int(os.environ.get("POD_SECURITY_SEED", 1))
PODS_PER_POLICY = 10
# The versions on both sides of each change to the standards, up to that of the API server.
MINORS = [0, 7, 8, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34]


def pack(level, version):
    return ["--set", f"pod-security.level={level}", "--set", f"pod-security.version={version}"]


def plugin_namespace(cluster, level, version):
    return cluster.namespace({"pod-security.kubernetes.io/enforce": level,
                              "pod-security.kubernetes.io/enforce-version": version})


def placed(obj, namespace):
    return {**obj, "metadata": {**obj["metadata"], "namespace": namespace}}


def violation(message):
    """A denial or a warning, without the prefix that says who gave it."""
    return message[message.index("violate"):]


def answer(reply):
    assert reply.ok or reply.status == 403, reply.text
    return None if reply.ok else violation(reply.message)


def valid_pods(cluster, rng, count, version):
    """Pods as the API server shows them to validation, with their defaults."""
    pods = []
    while len(pods) < count:
        pod = PodMaker(rng, f"pod-{len(pods)}").make()
        # The pack's `latest` is newer than the API server's, and relaxes the checks for such pods.
        if version == "latest" and "hostUsers" in pod["spec"]:
            continue
        reply = cluster.api.dry_run(pod)
        assert reply.ok or reply.status == 422, reply.text
        if reply.ok:
            metadata = {"name": pod["metadata"]["name"],
                        "annotations": reply.json["metadata"].get("annotations", {})}
            pods.append({**pod, "metadata": metadata, "spec": reply.json["spec"]})
    return pods


def test_generated_pods_get_the_verdict_and_message_of_the_plugin(cluster, usher):
    rng = random.Random(SEED)
    versions = [f"v1.{minor}" for minor in MINORS]
    policies = [(level, version) for level in ("baseline", "restricted") for version in versions]
    rng.shuffle(policies)
    policies = [("baseline", "latest"), ("restricted", "latest"), *policies]
    answers = []
    for batch in range(CASES // PODS_PER_POLICY):
        level, version = policies[batch % len(policies)]
        namespace = plugin_namespace(cluster, level, version)
        pods = valid_pods(cluster, rng, PODS_PER_POLICY, version)
        results = usher.check("--pack", "pod-security", *pack(level, version),
                              usher.write("pods.json", *pods))
        for pod, result in zip(pods, results, strict=True):
            answers.append(answer(cluster.api.dry_run(placed(pod, namespace))))
            got = None if result["allowed"] else violation(result["message"])
            assert got == answers[-1], f"{level}:{version}\n{yaml.safe_dump(pod)}"
    denied = sum(map(bool, answers))
    print(f"{len(answers)} pods agree: {denied} denied, with {len(set(answers)) - 1} messages")
    assert 0.2 < denied / len(answers) < 0.9


def test_the_api_server_can_run_the_pack_itself(cluster, usher):
    mine = cluster.namespace({"pod-security": "in-tree"})
    theirs = plugin_namespace(cluster, "restricted", "v1.34")
    shown = usher.run("pack", "show", "pod-security", *pack("restricted", "v1.34"),
                      "--kubernetes-version", "1.34", "--namespace-selector=pod-security=in-tree")
    pods = valid_pods(cluster, random.Random(SEED), CASES // 10, "v1.34")
    with in_force(cluster, *yaml.safe_load_all(shown.stdout)):
        for pod in pods:
            got, want = (answer(cluster.api.dry_run(placed(pod, each))) for each in (mine, theirs))
            assert got == want, yaml.safe_dump(pod)


def test_the_same_requests_are_judged_as_by_the_plugin(cluster, serve):
    api, mine, theirs = cluster.api, cluster.namespace(), cluster.namespace()
    container = {"name": "app", "image": "app:1"}
    spec = {"hostPID": True, "containers": [container],
            "initContainers": [{"name": "setup", "image": "setup:1"}]}
    pod = {**reference("v1", "Pod", "old"), "spec": spec}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": spec}
    job = {"template": {"spec": {**spec, "restartPolicy": "Never"}}}
    selected = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    workloads = [
        *({**reference("apps/v1", kind, "web"), "spec": selected}
          for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
        {**reference("batch/v1", "Job", "web"), "spec": job},
        {**reference("batch/v1", "CronJob", "web"),
         "spec": {"schedule": "@daily", "jobTemplate": {"spec": job}}},
        {**reference("v1", "ReplicationController", "web"), "spec": {"template": template}},
        {**reference("v1", "PodTemplate", "web"), "template": template}]
    updates = [
        (None, {"metadata": {"labels": {"team": "shop"}}}),
        (None, {"spec": {"activeDeadlineSeconds": 60}}),
        (None, {"spec": {"containers": [{**container, "image": "app:2"}]}}),
        (None, {"spec": {"initContainers": [{"name": "setup", "image": "setup:2"}]}}),
        ("ephemeralcontainers", {"spec": {"ephemeralContainers": [
            {"name": "debug", "image": "debug:1", "securityContext": {"privileged": True}}]}}),
        ("resize", {"spec": {"containers": [container]}}),
        ("status", {"status": {"phase": "Running"}})]

    def answers(namespace):
        stored = placed(pod, namespace)
        return ([answer(api.try_patch(stored, patch, subresource=subresource, dryRun="All"))
                 for subresource, patch in updates] +
                [answer(api.try_delete(stored, dryRun="All"))],
                [(answer(reply), [violation(text) for text in reply.warnings])
                 for reply in (api.dry_run(placed(each, namespace)) for each in workloads)])

    server = serve("--pack", "pod-security", "--exclude-namespace", theirs)
    with cluster.objects(placed(pod, mine), placed(pod, theirs)):
        api.patch(reference("v1", "Namespace", theirs),
                  {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}})
        wait_until(lambda: api.dry_run(placed(workloads[0], theirs)).warnings,
                   "the plugin to see the label")
        everything = [rule("*", "*", "*/*", ["*"])]
        with in_force(cluster, server.configuration("Validating", everything)):
            got, want = answers(mine), answers(theirs)
    assert got == want
    assert [bool(each) for each in got[0]] == [False, False, True, True, True, False, False, False]
    assert all(denial is None and len(warnings) == 1 for denial, warnings in got[1])


def large_pod(count, context):
    containers = [{"name": f"c{index}", "image": "app:1", "securityContext": context,
                   "ports": [{"containerPort": 80}], "livenessProbe": {"tcpSocket": {"port": 80}}}
                  for index in range(count)]
    return {**reference("v1", "Pod", "large"), "spec": {
        "containers": containers,
        "volumes": [{"name": f"v{index}", "secret": {"secretName": "a"}}
                    for index in range(count)]}}


def test_a_large_pod_stays_within_the_cost_budget(usher):
    hardened = {"allowPrivilegeEscalation": False, "runAsNonRoot": True, "runAsUser": 1,
                "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
                "seccompProfile": {"type": "RuntimeDefault"}}
    bad = {**hardened, "runAsUser": 0, "capabilities": {"add": ["NET_RAW"]}}
    pods = [large_pod(3000, hardened), *(large_pod(count, bad) for count in (3000, 200, 150))]
    good, *denied = usher.check("--pack", "pod-security", *pack("restricted", "latest"),
                                usher.write("pods.json", *pods))
    assert good["allowed"]
    assert violation(denied[0]["message"]) == (
        'violates PodSecurity "restricted:latest": unrestricted capabilities, runAsUser=0')
    assert '"c149" must not include "NET_RAW"' in denied[2]["message"]


@pytest.mark.parametrize("setting, message", [
    ("level=strict", "pod-security.level must be privileged, baseline or restricted, not 'strict'"),
    ("level=", "must be privileged, baseline or restricted"),
    ("version=1.30", "pod-security.version must be latest, or a version such as v1.34, not '1.30'"),
    ("version=v1.030", "must be latest, or"),
])
def test_a_bad_setting_is_refused(usher, setting, message):
    refusal = usher.run("check", "--pack", "pod-security", f"--set=pod-security.{setting}",
                        status=2)
    assert message in refusal.stderr


def test_an_exception_excuses_one_namespace(usher):
    exception = usher.write("exception.yaml", policy_exception(
        "node-agents", "usher", "ValidatingAdmissionPolicy", "pod-security",
        "request.namespace == 'monitoring'"))
    pod = {**reference("v1", "Pod", "agent"),
           "spec": {"hostPID": True, "containers": [{"name": "agent", "image": "agent:1"}]}}
    pods = usher.write("pods.json", placed(pod, "monitoring"), placed(pod, "shop"))
    results = usher.check("--pack", "pod-security", "-p", exception, pods)
    assert [result["allowed"] for result in results] == [True, False]
