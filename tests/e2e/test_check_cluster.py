"""`usher check` beside a real API server, with its usual plugins and the workload controllers."""

import json
import re
import signal

import pytest
import yaml

from support.admission import (apply_configuration, in_force, json_patch, mutating_policy, rule,
                               validating_policy)
from support.api import reference
from support.cluster import Cluster
from support.recorder import Recorder
from support.system import ROOT, Process, find_tool, wait_until
from support.usher import Usher

DATA = ROOT / "tests/e2e/data/check"
MANIFESTS = list(yaml.safe_load_all((DATA / "manifests.yaml").read_text()))
TEXTS = (DATA / "manifests.yaml").read_text().split("\n---\n")
CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,replicationcontroller,serviceaccount"
EVERYTHING = [rule("*", "*", "*")]
EACH = "object.spec.containers.all(c, %s)"

# Each rule decides on something that the manifest does not say. Its name is also its message.
RULES = {
    ("", "v1", "pods"): {
        "pull-policy": EACH % "c.imagePullPolicy != 'Always'",
        "protocol": EACH % "c.?ports.orValue([]).all(p, p.protocol == 'TCP')",
        "cpu": EACH % "c.resources.?requests.cpu.orValue('1m') in ['1m', '100m', '250m', '500m']",
        "host-port": EACH % "c.?ports.orValue([]).all(p, !has(p.hostPort))",
        "token": "!object.metadata.?labels.tokens.hasValue() || "
                 "object.spec.?volumes.orValue([]).all(v, !has(v.projected))",
        "name": "size(object.metadata.name) <= 30",
        "account": "object.spec.serviceAccountName in ['default', 'quiet']"},
    ("apps", "v1", "deployments"): {"replicas": "object.spec.replicas >= 2",
                                    "strategy": "has(object.spec.strategy.rollingUpdate)"},
    ("apps", "v1", "statefulsets"): {"replicas": "object.spec.replicas >= 2"},
    ("batch", "v1", "jobs"): {"retries": "object.spec.backoffLimit < 6"},
    ("batch", "v1", "cronjobs"): {"concurrency": "object.spec.concurrencyPolicy != 'Allow'"},
    ("", "v1", "services"): {
        "target-port": "object.spec.?ports.orValue([]).all(p, p.targetPort >= 1024)",
        "node-port": "object.spec.?ports.orValue([]).all(p, !has(p.nodePort))"},
    ("", "v1", "configmaps"): {"data": "has(object.data)"},
    ("", "v1", "secrets"): {
        "password": "object.type == 'Opaque' && size(object.data.password) > 12"},
    ("", "v1", "namespaces"): {
        "team": "object.metadata.labels['kubernetes.io/metadata.name'].startsWith('team-')"},
    ("", "v1", "persistentvolumeclaims"): {
        "class": "object.spec.storageClassName == 'standard' && "
                 "object.spec.resources.requests.storage == '1Gi'"},
    ("networking.k8s.io", "v1", "networkpolicies"): {
        "egress": "'Egress' in object.spec.policyTypes"},
    ("autoscaling", "v2", "horizontalpodautoscalers"): {"minimum": "object.spec.minReplicas > 1"},
    ("check.usher.internal", "v1", "dials"): {"level": "object.spec.level <= 10"},
}
SIDECAR = mutating_policy(
    "sidecar", [rule("", "v1", "pods", ["CREATE"])],
    {"matchResources": {"objectSelector": {"matchLabels": {"sidecar": "yes"}}}},
    mutations=[apply_configuration(
        "Object{spec: Object.spec{containers: "
        "[Object.spec.containers{name: 'proxy', image: 'proxy:1'}]}}")])
VALIDATIONS = [
    document for resource, rules in RULES.items() for document in validating_policy(
        resource[2], [rule(*resource)],
        validations=[{"expression": text, "message": name} for name, text in rules.items()])]
# Offline, this shows what validation sees. In the cluster a webhook does.
SPY = validating_policy("spy", EVERYTHING, auditAnnotations=[
    {"key": "object", "valueExpression": "string(usher.toJSON(object))"},
    {"key": "user", "valueExpression": "string(request.userInfo.username)"}])


class UsualCluster(Cluster):
    disabled_plugins = ""


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    with UsualCluster(tmp_path_factory.mktemp("usual")) as cluster:
        manager = Process([
            find_tool("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}",
            "--leader-elect=false", "--secure-port=0", f"--controllers={CONTROLLERS}",
            "--use-service-account-credentials", f"--flex-volume-plugin-dir={cluster.folder}/flex"],
            cluster.folder / "controllers.log")
        try:
            cluster.kubectl("create", "-f", DATA / "cluster.yaml")
            cluster.api.create(reference("v1", "Node", "node-a"))
            cluster.api.patch(reference("v1", "Node", "node-a"), {"spec": {"taints": None}})
            for home in ("default", "limited"):
                account = reference("v1", "ServiceAccount", "default", home)
                wait_until(lambda: cluster.api.try_get(account).ok, "a default account")
            yield cluster
        finally:
            manager.stop(signal.SIGKILL)


@pytest.fixture(scope="module")
def watched(usual, tmp_path_factory):
    """What validation has seen in that cluster, with the sidecar policy in force."""
    with Recorder(tmp_path_factory.mktemp("recorder")) as recorder:
        with in_force(usual, *SIDECAR, recorder.configuration("Validating", EVERYTHING)):
            yield recorder.reviews


def check(usher, policies, *args, stdin=""):
    return usher.check("-p", usher.write("policies.yaml", *SIDECAR, *policies), "--with",
                       DATA / "cluster.yaml", "--as", "admin", *args, stdin=stdin)


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    return check(Usher(tmp_path_factory.mktemp("spied")), SPY, DATA / "manifests.yaml")


def seen_by(result):
    return json.loads(result["auditAnnotations"]["spy/object"])


def without_chance(obj):
    """An object without the values that a cluster picks at random, and without bookkeeping."""
    obj = json.loads(json.dumps(obj))
    metadata = obj["metadata"]
    annotations = metadata.pop("annotations", {})
    for key in ("kubectl.kubernetes.io/last-applied-configuration", "kubernetes.io/limit-ranger"):
        annotations.pop(key, None)
    metadata.pop("managedFields", None)
    text = json.dumps([obj, annotations])
    for pattern, stand_in in [
            (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID"),
            (r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME"), (r'(127|10)\.96\.\d+\.\d+', "IP"),
            (r'([pP]ort|"resourceVersion)": (3\d{4}|"\d+")', r'\1": 0'),
            (r'(?<=[-"])([bcdfghjklmnpqrstvwxz2-9]{5}|[bcdf4-9x]{8,10})(?=[-"])', "RANDOM"),
            (r'"node-(a|RANDOM)"', '"NODE"')]:
        text = re.sub(pattern, stand_in, text)
    return json.loads(text)


def send(cluster, text, *flags):
    """kubectl's `apply` takes no object without a name."""
    verb = "create" if "generateName" in text else "apply"
    return cluster.kubectl(verb, *flags, "-f", "-", stdin=text, check=False)


def test_verdicts_agree_with_a_dry_run(usher, usual, watched):
    results = check(usher, VALIDATIONS, DATA / "manifests.yaml")
    assert len(results) == len(MANIFESTS) >= 40
    with in_force(usual, *VALIDATIONS):
        for text, manifest, result in zip(TEXTS, MANIFESTS, results):
            answer = send(usual, text, "--dry-run=server")
            verdict = manifest["metadata"]["annotations"]["verdict"]
            assert (answer.returncode == 0) == result["allowed"] == (verdict == "allowed"), (
                text, answer.stderr, result.get("message"))
            if verdict != "allowed":
                assert result["message"].endswith(f"denied request: {verdict}")
                assert result["message"].split(" is forbidden: ")[1] in answer.stderr


@pytest.mark.parametrize("index", range(len(MANIFESTS)), ids=[
    f"{m['kind']}-{m['metadata'].get('name', 'generated')}" for m in MANIFESTS])
def test_validation_sees_the_same_object(usual, watched, spied, index):
    assert usual.api.dry_run(MANIFESTS[index]).ok
    real = next(review["request"] for review in reversed(watched) if review["request"]["dryRun"])
    assert without_chance(seen_by(spied[index])) == without_chance(real["object"])


def test_the_mutated_manifests_give_the_cluster_the_same_objects(usher, usual, watched, spied):
    """The output holds the whole change, though it has none of the defaults."""
    (index,) = [i for i, result in enumerate(spied) if result["patch"]]
    result = spied[index]
    assert result["patch"] == [{"op": "add", "path": "/spec/containers/1",
                                "value": {"name": "proxy", "image": "proxy:1"}}]
    assert (without_chance(usual.api.dry_run(result["object"]).json)
            == without_chance(usual.api.dry_run(MANIFESTS[index]).json))


POD = {**reference("v1", "Pod", ""), "spec": {"containers": [
    {"name": "a", "image": "nginx", "resources": {"limits": {"cpu": 0.5}}}]}}
SECRET = {**reference("v1", "Secret", ""), "stringData": {"a": "1", "b": "2"}}
FIRST = "/spec/containers/0"
# Mutations of fields that the API server has already defaulted or converted, which cannot
# simply be copied into the manifest.
CHANGES = {
    "secret-changed": (SECRET, "op: 'replace', path: '/data/a', value: 'bmV3'"),
    "secret-removed": (SECRET, "op: 'remove', path: '/data/a'"),
    "secret-plain": (SECRET, "op: 'add', path: '/stringData', value: {'b': '3', 'c': '4'}"),
    "renamed": (POD, f"op: 'replace', path: '{FIRST}/name', value: 'b'"),
    "copied": (POD, f"op: 'copy', from: '{FIRST}', path: '/spec/containers/1'",
               "op: 'replace', path: '/spec/containers/1/name', value: 'b'"),
    "token-moved": (POD, f"op: 'add', path: '{FIRST}/volumeMounts/0/subPath', value: 'token'"),
    "pruned": ({**reference("check.usher.internal/v1", "Dial", ""), "spec": {}},
               "op: 'add', path: '/spec/note', value: 'a'", "op: 'add', path: '/spec/x', value: 1"),
}


def test_the_yaml_output_needs_no_policy_to_give_the_same_objects(usher, usual):
    manifests = [{**obj, "metadata": {"name": name}} for name, (obj, *_) in CHANGES.items()]
    patches = ", ".join(f"'{name}': [" + ", ".join("JSONPatch{%s}" % step for step in steps) + "]"
                        for name, (_, *steps) in CHANGES.items())
    policy = mutating_policy(
        "changes", [rule(group, "v1", "*", ["CREATE"]) for group in ("", "check.usher.internal")],
        mutations=[json_patch("{%s}[?object.metadata.?name.orValue('')].orValue([])" % patches)])

    def stored(text):
        answer = usual.kubectl("create", "--dry-run=server", "-oyaml", "-f", "-", stdin=text)
        return [without_chance(obj) for obj in yaml.safe_load_all(answer.stdout)]
    path = usher.write("in.yaml", *manifests)
    output = usher.run("check", "-p", usher.write("policy.yaml", *policy), "--with",
                       DATA / "cluster.yaml", "-oyaml", path)
    assert f"{len(CHANGES)} mutated" in output.stderr
    without_policy = stored(output.stdout)
    with in_force(usual, *policy):
        # The server learns of a custom kind's schema in its own time.
        wait_until(lambda: usual.api.dry_run(manifests[-1]).ok, "the policy to know the schema")
        assert stored(path.read_text()) == without_policy


def workloads():
    names = ("web", "db", "agent", "bare", "legacy", "migrate")
    return [pytest.param(index, id=manifest["kind"]) for index, manifest in enumerate(MANIFESTS)
            if manifest["metadata"].get("name") in names and "template" in manifest["spec"]]


@pytest.mark.parametrize("index", workloads())
def test_a_template_becomes_the_pod_that_the_controller_sends(usual, watched, spied, index):
    manifest, (template,) = MANIFESTS[index], spied[index]["templates"]
    usual.api.create(manifest)

    def first_pod():
        return next((r["request"] for r in watched if r["request"]["kind"]["kind"] == "Pod" and
                     r["request"]["name"].startswith(manifest["metadata"]["name"] + "-")), None)
    real = wait_until(first_pod, "the controller to create a pod")
    assert without_chance(seen_by(template)) == without_chance(real["object"])
    assert template["auditAnnotations"]["spy/user"] == real["userInfo"]["username"]


def edited(name, kind, old, new):
    (text,) = [text for text, manifest in zip(TEXTS, MANIFESTS)
               if (manifest["metadata"].get("name"), manifest["kind"]) == (name, kind)]
    assert old in text
    text = text.replace(f"name: {name}", f"name: {name}-edited", 1)
    text = re.sub(r"  (uid|creationTimestamp): .*\n", "", text)
    return pytest.param(text, text.replace(old, new), id=f"{kind}-{name}")


@pytest.mark.parametrize("before, after", [
    edited("recreated", "Deployment", "  replicas: 3\n", ""),
    edited("untagged-pulls-always", "Pod", "image: nginx", "image: 'nginx:1'"),
    edited("plain", "Service", "{port: 8080}", "{port: 8080, name: a}, {port: 9090, name: b}"),
    edited("exported", "ConfigMap", 'enabled: "on", ', ""),
    edited("six-retries", "Job", "spec:\n  template", "spec:\n  parallelism: 0\n  template"),
    edited("low", "Dial", "level: 1.0", "level: 2"),
])
def test_an_update_is_what_kubectl_apply_would_send(usher, usual, watched, before, after):
    assert send(usual, before).returncode == 0
    name = yaml.safe_load(before)["metadata"]["name"]
    usual.api.patch(yaml.safe_load(before), {"metadata": {"annotations": {"by": "another"}}})
    answer = send(usual, after, "--dry-run=server")
    assert answer.returncode == 0, answer.stderr
    real = next(r["request"] for r in reversed(watched)
                if r["request"]["dryRun"] and r["request"].get("name") == name)
    (result,) = check(usher, SPY, "--old", usher.write("old.yaml", real["oldObject"]), "-",
                      stdin=after)
    assert result["operation"] == real["operation"] == "UPDATE"
    assert without_chance(seen_by(result)) == without_chance(real["object"])
    assert result["object"] == yaml.safe_load(after)


TEMPLATED = {**reference("apps/v1", "Deployment", ""), "spec": {
    "selector": {"matchLabels": {"a": "b"}},
    "template": {"metadata": {"labels": {"a": "b"}}, "spec": POD["spec"]}, "replicas": 0}}


@pytest.mark.parametrize("verb, obj, change", [
    ("apply", TEMPLATED, {"strategy": {"type": "Recreate"}}),
    ("apply", {**POD, "spec": {**POD["spec"], "tolerations": [{"operator": "Exists", "key": "k"}]}},
     {}),
    ("create", POD, {"activeDeadlineSeconds": 5}),
])
def test_an_update_keeps_what_the_manifest_never_had(usher, usual, watched, verb, obj, change):
    before = {**obj, "metadata": {"name": f"by-{verb}"}}
    after = {**before, "spec": {**before["spec"], **change}}
    usual.kubectl(verb, "-f", "-", stdin=before)
    usual.api.patch({**before, "metadata": {**before["metadata"], "namespace": "default"}},
                    {"metadata": {"annotations": {"by": "another"}}})
    usual.kubectl("apply", "--dry-run=server", "-f", "-", stdin=after)
    real = next(r["request"] for r in reversed(watched) if r["request"]["dryRun"])
    (result,) = check(usher, SPY, "--old", usher.write("old.yaml", real["oldObject"]), "-",
                      stdin=after)
    seen, wanted = (without_chance(each) for each in (seen_by(result), real["object"]))
    assert seen == wanted and seen[1]["by"] == "another"
    assert any("last-applied" in line for line in result["assumptions"]) == (verb == "create")
