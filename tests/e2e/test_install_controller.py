"""An installation with the controller, whose pods run under the roles that were installed."""

import re

import yaml

from support import gatekeeper
from support.admission import (CONFIG_MAPS, apply_configuration, kyverno_policy, legacy_policy,
                               rule)
from support.api import reference
from support.engines import engine_crds, engine_webhooks, install_crds
from support.image_policies import pod_with, secret_for, verifying
from support.installer import stamp_policy, wait_until_gone
from support.kubelet import IMAGE
from support.mock_registry import MockRegistry
from support.network import NODE
from support.releases import RELEASES, Release
from support.system import wait_until
from support.usher import Usher

CRD = "apiextensions.k8s.io/v1", "CustomResourceDefinition"


def giving(here, name="limits", kind="LimitRange"):
    """Gives each namespace that has the label `for` an object, and keeps it in step."""
    made = (f"{{'apiVersion': dyn('v1'), 'kind': dyn('{kind}'), "
            f"'metadata': dyn({{'name': '{name}'}})}}")
    policy = kyverno_policy(
        "Generating", name, [rule("", "v1", "namespaces")],
        evaluation={"synchronize": {"enabled": True}, "generateExisting": {"enabled": True}},
        generate=[{"expression": f"generator.Apply(object.metadata.name, [{made}])"}])
    policy["spec"]["matchConstraints"]["objectSelector"] = {"matchLabels": {"for": here.name}}
    return policy


def needing_a_label(name="labelled", expression="has(object.metadata.labels)"):
    policy = kyverno_policy("Validating", name, CONFIG_MAPS, validationActions=["Deny"],
                            validations=[{"expression": expression, "message": f"{name} says no"}])
    policy["spec"]["matchConditions"] = [{"name": "own", "expression":
                                          f"object.metadata.name == '{name}'"}]
    return policy


def wait_for(here, obj):
    wait_until(lambda: here.api.try_get(obj).ok, f"the {obj['kind']} {obj['metadata']['name']}")
    return here.api.get(obj)


def wait_for_report(here, namespace):
    report = reference("wgpolicyk8s.io/v1alpha2", "PolicyReport", f"{here.name}.{here.namespace}",
                       namespace)
    wait_until(lambda: wait_for(here, report)["summary"].get("fail") == 1, "the failure's report")
    return report


def controller_logs(here):
    return "".join(pod.process.log for pod in here.pods if "-controller-" in pod.name)


def test_from_the_release_to_a_controller_and_back(here, usher):
    stamp = ["--replicas=1", "-p", usher.write("stamp.yaml", *stamp_policy(1))]
    release = Release(RELEASES["0.1.0"])
    here.usher = Usher(usher.folder, release.binary)
    with release.running():
        here.install(*stamp, "--image", f"{IMAGE}:released")
    here.usher, team = usher, here.cluster.namespace({"for": here.name})
    here.api.create(reference("v1", "ConfigMap", "labelled", team))
    usher.write("a.yaml", giving(here), needing_a_label())
    usher.write("b.yaml", giving(here, "robot", "ServiceAccount"))
    progress = here.install(*stamp, "-p", "a.yaml", "-p", "b.yaml", "--reports").stderr
    assert "created    CustomResourceDefinition policyreports.wgpolicyk8s.io" in progress
    limits = wait_for(here, reference("v1", "LimitRange", "limits", team))
    robot = wait_for(here, reference("v1", "ServiceAccount", "robot", team))
    report = wait_for_report(here, team)
    assert "RBAC" not in controller_logs(here)
    # The controller may write this ConfigMap, so it must never hold policies.
    status = wait_for(here, here.own("ConfigMap", "-status"))
    reply = here.api.try_patch(status, {"metadata": {"labels": {"usher.internal/policy": "true"}}})
    assert "kept for usher's controller" in reply.text

    # One policy moves to another ConfigMap, one goes, and so do the reports.
    usher.write("c.yaml", giving(here))
    assert "and with it the objects" in here.install(*stamp, "-p", "c.yaml").stdout
    assert here.api.try_get(report).status == 404
    wait_until(lambda: here.api.try_get(robot).status == 404, "the removed policy's object to go")

    result = here.install(*stamp)
    assert "The objects that it generated stay" in result.stdout
    assert "and with it the objects" not in result.stdout
    assert result.stderr.index("deleted    ClusterRoleBinding") < result.stderr.index("-policy-c\n")
    wait_until(lambda: not re.search("-controller|-status|-state-", " ".join(here.leftovers())),
               "the controller to go")
    assert here.api.get(limits) == limits


def test_adopting_beside_the_engine_and_uninstalling(here, usher):
    api, team = here.api, here.cluster.namespace({"for": here.name})
    existing = engine_crds("kyverno", "ValidatingPolicy", "ClusterPolicy")
    install_crds(here.cluster, *existing)
    specs = [api.get(crd)["spec"] for crd in existing]
    pattern = api.create(legacy_policy("pattern", {
        "name": "r", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "validate": {"pattern": {"spec": {"hostPID": False}}}}))
    api.create(needing_a_label("absent", "resource.List('v1', 'services', 'nowhere') != null"))
    old_engine = api.create(engine_webhooks("kyverno"))
    flags = ["--replicas=1", "--adopt=kyverno", "--adopt=gatekeeper"]

    assert "would not run the ClusterPolicy 'pattern'" in here.install(*flags, status=2).stderr
    assert not here.leftovers()
    result = here.install(*flags, "--mode=warn")
    assert "ClusterPolicy 'pattern'" in result.stderr
    assert "no permissions in the namespace nowhere" in result.stderr
    assert "Adopted from Kyverno: 2 objects" in result.stdout
    assert re.findall(r"While (\w+)'s webhook", result.stdout) == ["Kyverno"]
    assert "Next: 'usher audit --compare'" in result.stdout
    assert "including --adopt gatekeeper --adopt kyverno" in here.install(status=2).stderr

    # These are of the kinds that were added, and two of them lack permissions until the next run.
    api.forget_discovery()
    api.delete(old_engine)
    policies = [api.create(policy) for policy in (
        giving(here), gatekeeper.template("Refusal", gatekeeper.cel("true")),
        needing_a_label("later", "size(resource.List('v1', 'services', 'default').items) == 0"))]
    wait_until(lambda: re.search("RBAC rule.*limitranges", controller_logs(here)), "the advice")
    here.install(*flags, "--skip-unsupported")
    limits = wait_for(here, reference("v1", "LimitRange", "limits", team))
    refused = reference("v1", "ConfigMap", "later", team)
    wait_until(lambda: "later says no" in api.dry_run(refused).text, "the policy to be enforced")
    wait_until(lambda: re.search(r"limits +true", here.cluster.kubectl("get", "gpol").stdout),
               "kubectl to show the status")
    wait_for(here, reference(*CRD, "refusal.constraints.gatekeeper.sh"))

    progress = here.uninstall().stderr
    assert progress.index("-controller\n") < progress.index("-config\n")
    wait_until_gone(here)
    assert api.get(limits) == limits and [api.get(crd)["spec"] for crd in existing] == specs
    assert all(api.try_get(policy).ok for policy in (pattern, *policies))
    api.delete(pattern)


def test_by_helm(here, usher):
    team = here.cluster.namespace({"for": here.name})
    here.api.create(reference("v1", "ConfigMap", "labelled", team))
    path = usher.write("mine.yaml", giving(here), needing_a_label())
    chosen = ["--set-file", f"policies.mine={path}", "--set", "reports=true,replicaCount=1"]
    notes = here.helm_install(*chosen)
    assert "the controller cannot run the GeneratingPolicy 'limits'" in notes

    # kubectl fails for a CRD that exists, and leaves it alone.
    crds = usher.run("install", "--print-crds", "--reports").stdout
    here.cluster.kubectl("create", "-f", "-", stdin=crds, check=False)
    values = usher.run("install", "--print-rbac", "-o", "values", "--reports", "-p", path).stdout
    notes = here.helm_install(*chosen, "-f", usher.write("rbac.yaml", values))
    assert "Warning: rbac" not in notes and "does not serve" not in notes
    limits = wait_for(here, reference("v1", "LimitRange", "limits", team))
    report = wait_for_report(here, team)
    wait_for(here, here.own("ConfigMap", "-status"))

    here.helm("uninstall", here.name)
    wait_until(lambda: not any("-controller-" in pod.name for pod in here.pods), "the pod to end")
    wait_until_gone(here)
    wait_until(lambda: here.api.try_get(report).status == 404, "the report to be collected")
    assert here.api.get(limits) == limits


def test_a_controller_that_does_not_come_up_and_then_cleans_up(here, usher):
    here.install("--replicas=1")
    quota = here.api.create({**here.own("ResourceQuota"), "spec": {"hard": {"pods": "1"}}})
    wait_until(lambda: here.api.get(quota)["status"].get("used"), "the quota to count")

    flags = ["--replicas=1", "--ttl-resource=jobs", "--timeout", "1s"]
    with here.cluster.without_controllers():  # so that the new Deployment gets no status
        here.install(*flags, status=1)

    def report():
        result = here.install(*flags, status=1)
        return "error[quota]" in result.stdout and result
    result = wait_until(report, "a report of the quota")
    assert "for the controller: 0 of 1 ready" in result.stderr
    assert f"{here.name}-controller-" in result.stdout
    assert "did you mean jobs.batch?" in result.stderr

    here.api.delete(quota)
    team = here.cluster.namespace()
    expired = reference("v1", "LimitRange", "expired", team)
    expired["metadata"]["labels"] = {"cleanup.kyverno.io/ttl": "2020-01-01"}
    expired, stale, changed = map(here.api.create, (
        expired, reference("v1", "Secret", "stale", team), reference("v1", "ConfigMap", "c", team)))
    path = usher.write(
        "p.yaml",
        kyverno_policy("Deleting", "d", [rule("", "v1", "secrets")], team,
                       schedule="* * * * * * *"),
        kyverno_policy("Mutating", "m", [{**CONFIG_MAPS[0], "resourceNames": ["c"]}], team,
                       evaluation={"mutateExisting": {"enabled": True}},
                       mutations=[apply_configuration("Object{data: {'a': 'b'}}")]))
    here.install("--replicas=1", "--ttl-resource=limitranges", "-p", path)
    wait_until(lambda: [here.api.try_get(obj).status for obj in (expired, stale)] == [404, 404]
               and here.api.get(changed).get("data") == {"a": "b"}, "the three writes")
    assert "RBAC" not in controller_logs(here)


def test_what_an_install_must_not_take_away(here):
    """No pod starts here, so nothing refuses an invalid policy."""
    team, flags = here.cluster.namespace(), ["--adopt=kyverno", "--mode=warn", "--image", "none"]
    (crd,) = engine_crds("kyverno", "ValidatingPolicy")
    if not here.api.try_get(crd).ok:
        install_crds(here.cluster, crd)
    policy = needing_a_label("looks", f"resource.List('v1', 'services', '{team}') != null")
    with here.cluster.objects(policy):
        here.install(*flags, "--timeout", "0", status=1)
        here.api.patch(policy, {"spec": {"validations": [{"expression": "1 +"}]}})
        planned = here.install(*flags, "--dry-run").stdout
        assert "'looks' is invalid, and its last good" in planned and "remove " not in planned
        planned = here.install("--pack=argo-ttl", "--dry-run").stdout
        assert "drop       ValidatingPolicy 'looks', which stays in the cluster" in planned
    assert f"remove     Role {team}/{here.name}-reader" in here.install(*flags, "--dry-run").stdout

    users = {**here.own("ConfigMap", "-status"),
             "data": {"p.yaml": yaml.safe_dump_all(stamp_policy(1))}}
    users["metadata"]["labels"] = {"usher.internal/policy": "true"}
    here.api.create(users)
    assert "its name is the controller's" in here.install(*flags, status=2).stderr
    without_controller = here.install("--pack=argo-ttl", "--dry-run").stdout
    assert "add        MutatingAdmissionPolicy 'stamp'" in without_controller


def test_the_server_the_controller_and_explain_all_reach_a_private_registry(here, usher, images):
    api, network, team = here.api, here.cluster.network, here.cluster.namespace()
    with MockRegistry(usher.folder, images.registry, tls=True, names=[NODE],
                      auth="bearer").move_into(network, NODE) as private:
        signed, unsigned = private.copy(images.signed("bundle")), private.push()
        wait_until(lambda: api.try_create(pod_with(unsigned, name="old", namespace=team)).ok,
                   "the namespace's ServiceAccount")
        api.create(reference("v1", "Namespace", here.namespace))
        api.create(secret_for(private, "pull", here.namespace))
        here.install(*verifying(images, private), *private.flags, "--registry-secret", "pull",
                     "--reports")
        pod = pod_with(signed, namespace=team)
        assert signed.pinned in api.dry_run(pod).text
        assert "no signatures found" in api.dry_run(pod_with(unsigned, namespace=team)).message
        (result,) = api.get(wait_for_report(here, team))["results"]
        assert "no signatures found" in result["message"]
        explained = Usher(usher.folder, prefix=network.enter).run(
            "explain", "--kubeconfig", here.cluster.kubeconfig, "-", stdin=pod).stdout
        assert explained.count("is signed by the key") == 1
