"""Installing, upgrading and removing usher, by its own commands and by Helm, with real pods."""

import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.admission import rule, settle, validating_policy
from support.api import reference
from support.argo import workflow, workflow_crd
from support.installer import (CONFIG_MAPS, Installation, kill, stamp_policy, to_stamp,
                               wait_until_gone)
from support.kubelet import IMAGE
from support.pod_cluster import MUTUAL_TLS
from support.system import PATIENCE, wait_until
from support.usher import usher_environment


@pytest.fixture(scope="module")
def kubeflow(pod_cluster):
    with pod_cluster.crd(workflow_crd()):
        yield pod_cluster.namespace({"control-plane": "kubeflow"})


def ttl_in(here, namespace):
    spec = here.api.create(workflow("train", namespace), dryRun="All")["spec"]
    return spec.get("ttlStrategy", {}).get("secondsAfterCompletion")


def stamp_in(here, namespace="default"):
    return here.api.create(to_stamp(namespace), dryRun="All").get("data", {}).get("stamp")


def names_of(here, resource):
    listed = here.api.request("GET", f"/api/v1/namespaces/{here.namespace}/{resource}").json
    return {item["metadata"]["name"].removeprefix(here.name) for item in listed["items"]}


def test_argo_that_may_not_delete_is_a_warning(here, kubeflow):
    labels = {"app": "argo"}
    pod = {"containers": [{"name": "main", "image": "argoproj/workflow-controller"}]}
    controller = here.api.create({**reference("apps/v1", "Deployment", "argo", kubeflow), "spec": {
        "replicas": 0, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod}}})
    report = here.install("--pack", "argo-ttl").stdout
    here.api.delete(controller)
    assert "warning[argo-cannot-delete-workflows]" in report and "is installed" in report
    assert f"--serviceaccount={kubeflow}:default" in report


def test_one_command_with_the_defaults(pod_cluster, usher, kubeflow):
    here = Installation(pod_cluster, usher, "usher", "usher-system")
    here.flags = ["--kubeconfig", pod_cluster.kubeconfig]
    result = here.install("--pack", "argo-ttl")
    assert ttl_in(here, kubeflow) == 86400
    assert "Notice: Argo will now delete workflows" in result.stdout
    covered, left_out = result.stdout.splitlines()[-2:]
    assert covered.startswith("Namespaces covered: default") and kubeflow in covered
    assert left_out == "Left out: kube-system, usher-system"
    assert "created    Deployment usher" in result.stderr and "warning" not in result.stderr
    assert {pod.spec["nodeName"] for pod in here.pods} == {"node-a", "node-b"}
    assert all(pod.get("/readyz", 10250)[0] == 200 for pod in here.pods)

    again = here.install("--pack", "argo-ttl").stderr.splitlines()
    assert {line.split()[0] for line in again} == {"unchanged"}

    deleted = here.uninstall().stderr.splitlines()
    assert deleted[:2] == [f"deleted    {phase}WebhookConfiguration usher"
                           for phase in ("Validating", "Mutating")]
    wait_until(lambda: here.api.try_get(reference("v1", "Namespace", "usher-system")).status == 404,
               "the namespace to go")
    assert here.leftovers() == [] and ttl_in(here, kubeflow) is None
    assert "is not installed" in here.uninstall().stdout


def test_on_8443_in_a_namespace_of_the_users(here, kubeflow):
    home = here.api.create(reference("v1", "Namespace", here.namespace))
    here.install("--pack", "argo-ttl", "--set", "argo-ttl.default=10h", "--port", 8443)
    assert ttl_in(here, kubeflow) == 36000
    assert all(pod.get("/readyz", 8443)[0] == 200 for pod in here.pods)
    here.uninstall()
    wait_until_gone(here)
    assert here.api.get(home)["metadata"] == home["metadata"]


def helm_install_argo_ttl(here, kubeflow, port):
    notes = here.helm_install("--set", f"port={port},packs.argo-ttl.default=1000000,"
                                       "packs.argo-ttl.max=30d")
    assert "Notice: Argo will now delete workflows" in notes
    settle(here.cluster, *here.configurations)
    assert ttl_in(here, kubeflow) == 1000000
    assert all(pod.get("/readyz", port)[0] == 200 for pod in here.wait_for_pods())


def helm_uninstall(here):
    here.helm("uninstall", here.name)
    assert [here.api.try_get(obj).status for obj in here.configurations] == [404, 404]
    wait_until_gone(here)


def test_by_helm_on_8443(here, kubeflow):
    helm_install_argo_ttl(here, kubeflow, 8443)
    for refusal in (here.install(status=2), here.uninstall(status=2)):
        assert f"belongs to the Helm release {here.name}" in refusal.stderr
    helm_uninstall(here)


def test_by_helm_with_upgrades(here, kubeflow, usher):
    helm_install_argo_ttl(here, kubeflow, 10250)
    policy = usher.write("stamp.yaml", *stamp_policy(1))
    upgrade = ["--set", "packs.argo-ttl.default=1h", "--set-file"]
    here.helm_install(*upgrade, f"policies.old={policy}")
    wait_until(lambda: (ttl_in(here, kubeflow), stamp_in(here)) == (3600, "1"), "the new values")

    # Renaming a file changes no webhook, so any new generation would be Helm's doing.
    before = [here.api.get(configuration) for configuration in here.configurations]
    here.helm_install(*upgrade, f"policies.new={policy}")
    assert [here.api.get(obj)["metadata"]["generation"] for obj in before] == [
        obj["metadata"]["generation"] for obj in before]
    assert "-policy-old" not in names_of(here, "configmaps") and stamp_in(here) == "1"
    helm_uninstall(here)


def test_upgrade_prunes_its_own_and_nothing_else(here, usher):
    team = here.cluster.namespace({"team": "a"})
    param = {**reference("v1", "ConfigMap", "limit", team), "data": {"most": "1"}}
    limit = validating_policy(
        "limit", CONFIG_MAPS,
        {"paramRef": {"name": "limit", "namespace": team, "parameterNotFoundAction": "Deny"},
         "matchResources": {"objectSelector": {"matchLabels": {"limited": "yes"}}}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        validations=[{"expression": "size(object.data) <= int(params.data.most)"}])
    large = {**reference("v1", "ConfigMap", "large", team), "data": {"a": "", "b": ""}}
    large["metadata"]["labels"] = {"limited": "yes"}
    role = reference("rbac.authorization.k8s.io/v1", "ClusterRole", here.name)
    reader = [reference(role["apiVersion"], kind, f"{here.name}-reader", team)
              for kind in ("Role", "RoleBinding")]

    misspelt = usher.write("limit.yaml", yaml.safe_dump_all(limit).replace(team, "nowhere"))
    assert "reads from that namespace, so create" in here.install("-p", misspelt, status=2).stderr
    assert here.api.try_get(role).status == 404
    result = here.install("-p", usher.write("old.yaml", *stamp_policy(1)), "--pack", "argo-ttl",
                          "-p", usher.write("limit.yaml", *limit, param),
                          "--namespace-selector", "team=a")
    assert f"Namespaces covered: {team}\n" in result.stdout
    assert (stamp_in(here, team), stamp_in(here)) == ("1", None)
    assert "failed expression: size" in here.api.dry_run(large).message
    assert [rule["resources"] for rule in here.api.get(role)["rules"][1:]] == [["namespaces"]]
    assert here.api.get(reader[0])["rules"][0]["resources"] == ["configmaps"]

    # A copy of one of the installer's, as a user might start from, labels and all.
    mine = here.api.get(here.own("ConfigMap", "-policy-old"))
    mine["metadata"] = {"name": "mine", "namespace": here.namespace,
                        "labels": mine["metadata"]["labels"]}
    mine["data"] = {"policy.yaml": mine["data"]["policy.yaml"].replace("stamp", "other")}
    here.api.create(mine)

    assert "the ConfigMap 'mine' already has" in here.install(
        "-p", usher.write("other.yaml", *stamp_policy(1, "other")), status=2).stderr
    assert "would remove all that are installed" in here.install(status=2).stderr
    here.install("-p", usher.write("renamed.yaml", *stamp_policy(2)))
    assert stamp_in(here) == "2" and here.api.dry_run(large).ok
    assert names_of(here, "configmaps") == {"-config", "-policy-renamed", "mine",
                                            "kube-root-ca.crt"}
    assert {here.api.try_get(obj).status for obj in (param, *reader)} == {404}
    assert len(here.api.get(role)["rules"]) == 1

    assert "The namespace stays, because it holds ConfigMap mine." in here.uninstall().stdout
    assert names_of(here, "configmaps") == {"mine", "kube-root-ca.crt"}


def test_with_every_replica_dead(here, usher):
    everything = validating_policy("all", [rule("*", "*", "*", ["*"])],
                                   validations=[{"expression": "true"}])
    here.install("-p", usher.write("all.yaml", *everything))
    dead = here.pods
    pod = {"spec": {"containers": [{"name": "c", "image": "none"}]}}
    with here.cluster.kubelet.paused():
        kill(dead)
        assert "failed calling webhook" in here.api.dry_run(
            {**reference("v1", "Pod", "p", "default"), **pod}).message
        assert here.api.dry_run({**reference("v1", "Pod", "p", "kube-system"), **pod}).ok
        assert here.api.dry_run(reference("coordination.k8s.io/v1", "Lease", "l", "default")).ok
        for gone in dead:
            here.api.delete(gone.stored)
    here.wait_for_pods(besides=dead)
    wait_until(lambda: here.api.dry_run(to_stamp()).ok, "the new pods to be called")

    kill(here.pods)
    here.uninstall()
    assert here.api.dry_run(to_stamp()).ok
    wait_until_gone(here)


def test_on_the_hosts_network_with_a_certificate_of_the_users(here, usher):
    here.api.create(reference("v1", "Namespace", here.namespace))
    secret = here.add_secret("mine", f"{here.name}.{here.namespace}.svc")
    flags = ["-p", usher.write("stamp.yaml", *stamp_policy(1)), "--cert-secret", "mine",
             "--host-network", "--port", 9443]
    here.install(*flags)
    assert stamp_in(here) == "1" and names_of(here, "secrets") == {"mine"}
    # There are as many replicas as nodes, so no new pod can start until an old one has gone.
    here.install(*flags, "--image", f"{IMAGE}:2")
    assert stamp_in(here) == "1"
    here.uninstall()
    assert here.api.get(secret) == secret


def test_client_ca_admits_the_api_server_alone(pod_cluster, usher):
    here = Installation(pod_cluster, usher, MUTUAL_TLS, MUTUAL_TLS)
    here.install("-p", usher.write("stamp.yaml", *stamp_policy(1)),
                 "--client-ca", pod_cluster.client_ca.cert)
    assert stamp_in(here) == "1"
    assert here.pods[0].get("/mutate", method="POST")[0] == 403
    here.discard()


def test_printed_manifests_work_and_can_be_taken_over(here, usher):
    flags = ["-p", usher.write("stamp.yaml", *stamp_policy(1)), "--port", 443, "--pack=argo-ttl"]
    printed = here.install(*flags, "--print", "--set=argo-ttl.default=1h", "--object-selector=!a")
    here.cluster.kubectl("apply", "-f", "-", stdin=printed.stdout)
    wait_until(lambda: stamp_in(here) == "1", "the policy to act")
    here.install(*flags, "--mode", "warn")
    assert "objectSelector" not in here.api.get(here.own("ConfigMap", "-config"))["data"]
    assert "settings" not in here.api.get(here.own("ConfigMap", "-pack-argo-ttl"))["data"]
    reply = here.api.dry_run(to_stamp())
    assert "data" not in reply.json and reply.warnings


def test_with_no_controllers_and_a_pod_made_by_hand(here, usher):
    deployment = here.own("Deployment", "", "apps/v1")
    with here.cluster.without_controllers(), ThreadPoolExecutor() as pool:
        installing = pool.submit(here.install, "-p", usher.write("stamp.yaml", *stamp_policy(1)))
        wait_until(lambda: here.api.try_get(deployment).ok, "the Deployment")
        template = here.api.get(deployment)["spec"]["template"]
        pod = {**here.own("Pod"), "spec": {**template["spec"], "nodeName": "node-a"}}
        pod["metadata"]["labels"] = template["metadata"]["labels"]
        here.api.create(pod)
        (running,) = here.wait_for_pods(1)
        endpoints = {**here.own("EndpointSlice", "", "discovery.k8s.io/v1"), "addressType": "IPv4",
                     "endpoints": [{"addresses": [running.host.address]}],
                     "ports": [{"name": "https", "port": 10250}]}
        endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": here.name}
        here.api.create(endpoints)
        assert "is installed" in installing.result().stdout and stamp_in(here) == "1"
        here.uninstall()
        assert here.leftovers() == [f"pod/{here.name}",
                                    f"endpointslice.discovery.k8s.io/{here.name}"]


def answer_uninstall(here, answer):
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    result = subprocess.run([here.usher.path, "uninstall", *here.flags], stdin=theirs, text=True,
                            capture_output=True, env=usher_environment(), timeout=PATIENCE)
    os.close(ours)
    os.close(theirs)
    return result


def test_nothing_is_taken_or_deleted_unasked(here, usher):
    here.install("--image", "elsewhere", "--timeout", "0", status=1)
    second = Installation(here.cluster, usher, here.name)
    for refusal in (second.install(status=2), second.uninstall(status=2)):
        assert f"belongs to the installation {here.name} in {here.namespace}" in refusal.stderr
    assert here.api.try_get(reference("v1", "Namespace", second.namespace)).status == 404

    lodger = Installation(here.cluster, usher, namespace=here.namespace)
    assert f"already holds the installation {here.name}" in lodger.install(status=2).stderr

    third = Installation(here.cluster, usher, "system-reader", "default")
    with here.cluster.objects(third.own("ServiceAccount")) as (account,):
        assert "exists, and usher did not make it" in third.install(status=2).stderr
        assert "is not installed" in third.uninstall().stdout
        assert here.api.get(account) == account

    assert "add --yes" in usher.run("uninstall", *here.flags, stdin="y\n", status=2).stderr
    declined = answer_uninstall(here, b"\n")
    assert declined.returncode == 2 and f"  Namespace {here.namespace}\n" in declined.stderr
    assert here.api.try_get(here.configurations[0]).ok
    assert answer_uninstall(here, b"y\n").returncode == 0
    assert here.api.try_get(here.configurations[0]).status == 404


def test_doctor_has_nothing_against_an_installation(here, usher, kubeflow):
    here.install("--pack", "argo-ttl", "-p", usher.write("stamp.yaml", *stamp_policy("a")))
    said = usher.run("doctor", here.name, "-n", kubeflow, "--kubeconfig", here.cluster.kubeconfig)
    assert "0 errors, 0 warnings" in said.stdout
