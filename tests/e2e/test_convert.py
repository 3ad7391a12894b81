"""`usher convert`: its output and exit status, and that a real API server, given the output, does
what usher does with the originals."""

import re
import string

import pytest
import yaml

from support.admission import CONFIG_MAPS, in_force, kyverno_policy, rule, validating_policy
from support.api import Api, reference
from support.system import ROOT, unique_name
from support.widgets import widget_crd

DATA = ROOT / "tests" / "e2e" / "data" / "convert"
GOOD = kyverno_policy("Validating", "good", CONFIG_MAPS, validations=[{"expression": "false"}])
LOOKUP = kyverno_policy("Validating", "lookup", CONFIG_MAPS, validations=[
    {"expression": "resource.Get('v1', 'configmaps', 'a', 'b') != null"}])


def documents(result):
    return list(yaml.safe_load_all(result.stdout))


# ---- The command ----

def test_what_cannot_move_is_named_and_the_rest_is_printed(usher):
    native = validating_policy("good", CONFIG_MAPS, validations=[{"expression": "true"}])
    usher.write("policies.yaml", LOOKUP, GOOD, *native)
    result = usher.run("convert", "policies.yaml", status=2)
    assert re.search(r"policies.yaml:\d+:\d+: error: the ValidatingPolicy 'lookup' cannot move: "
                     r"it calls resource.Get", result.stderr)
    assert "# Missing: the ValidatingPolicy 'lookup' cannot move" in result.stdout
    assert result.stderr.endswith("Converted 1 of 2 documents to 1 native policy; 1 cannot move; "
                                  "2 more already native, and not printed.\n")
    assert [each["metadata"]["name"] for each in documents(result)] == ["good-2", "good-2"]

    skipping = usher.run("convert", "policies.yaml", "--skip-unsupported")
    assert skipping.stdout == result.stdout
    assert "warning: the ValidatingPolicy 'lookup' cannot move" in skipping.stderr


def test_an_invalid_policy_is_never_skipped(usher):
    broken = kyverno_policy("Validating", "broken", CONFIG_MAPS,
                            validations=[{"expression": "1 +"}])
    result = usher.run("convert", "-", "--skip-unsupported", stdin=broken, status=2)
    assert "'broken' cannot move: Syntax error" in result.stderr and result.stdout == ""


def test_a_change_of_meaning_is_a_warning_and_a_comment(usher):
    policy = kyverno_policy("Validating", "p", [rule("", "v1", "pods")], validations=[
        {"expression": "false", "message": "a\nkind: b"}])
    result = usher.run("convert", "-", stdin=policy)
    change = "the line breaks in a message become spaces"
    assert result.stderr.count(f"warning: the ValidatingPolicy 'p' changes: {change}") == 1
    assert result.stdout.count(f"# From the ValidatingPolicy 'p'\n# Changed: {change}\n") == 3


def test_native_policies_alone_are_an_error(usher):
    native = validating_policy("p", CONFIG_MAPS, validations=[{"expression": "true"}])
    result = usher.run("convert", usher.write("native.yaml", *native), status=2)
    assert "every policy is native" in result.stderr


# ---- In a real API server ----

def samples(group, namespaces):
    variants = {"plain": {}, "bare": {}, "web": {"labels": {"tier": "web", "env": "prod"}},
                "db": {"labels": {"tier": "db", "owner": "me"},
                       "annotations": {"example.com/kept": "yes"}}}
    for name, metadata in variants.items():
        pod = {"metadata": {"labels": {"app": name, **metadata.get("labels", {})}},
               "spec": {"containers": [{"name": name, "image": "app:1"}]}}
        job = {"template": {**pod, "spec": {**pod["spec"], "restartPolicy": "Never"}}}
        bodies = [
            ("v1", "ConfigMap", {}), ("v1", "Pod", {"spec": pod["spec"]}),
            (f"{group}/v1", "Widget", {}),
            ("apps/v1", "Deployment", {"spec": {"selector": {"matchLabels": {"app": name}},
                                                "template": pod}}),
            ("batch/v1", "CronJob", {"spec": {"schedule": "@daily", "jobTemplate": {"spec": job}}})]
        yield {**reference("v1", "Namespace", name), "metadata": {"name": name, **metadata}}
        for namespace in namespaces:
            for version, kind, body in bodies:
                yield {"apiVersion": version, "kind": kind, **body,
                       "metadata": {"name": name, "namespace": namespace, **metadata}}


@pytest.fixture
def compare(cluster, usher):
    """Gives, for a file of policies, its conversion and a function that asks both about samples."""
    group = f"{unique_name('convert')}.example.com"
    names = {"PROD": cluster.namespace({"env": "prod"}), "DEV": cluster.namespace()}
    objects = list(samples(group, names.values()))
    world = usher.write("world.json", widget_crd(group), *(
        cluster.api.get(reference("v1", "Namespace", name)) for name in names.values()))

    def ask():
        for user in "person", "robot-1":
            api = Api(cluster.port, cluster.ca.cert, cluster.token)
            api.headers |= {"Impersonate-User": user, "Impersonate-Group": "system:masters"}
            results = usher.check("-p", "policies.yaml", "--with", world, "--as", user,
                                  "--no-expand", usher.write("objects.json", *objects))
            yield from zip(objects, map(api.dry_run, objects), results, strict=True)
            api.close()

    def prepare(file):
        usher.write("policies.yaml",
                    string.Template((DATA / file).read_text()).substitute(names, GROUP=group))
        return documents(usher.run("convert", "policies.yaml", "--kubernetes-version=1.34")), ask

    with cluster.crd(widget_crd(group)):
        yield prepare


def test_converted_policies_find_the_same_violations(cluster, compare):
    native, ask = compare("validating.yaml")
    # Only warnings let the server report every policy that a request violates.
    meanings = {}
    for binding in native[1::2]:
        origin = binding["metadata"]["annotations"]["usher.internal/converted-from"]
        meanings[binding["metadata"]["name"]] = (origin.partition("/")[2],
                                                 binding["spec"]["validationActions"][0])
        binding["spec"]["validationActions"] = ["Warn"]
    seen = set()
    with in_force(cluster, *native):
        for obj, reply, result in ask():
            assert reply.ok, reply.text
            names = {re.search("binding '(.*?)'", text)[1] for text in reply.warnings}
            want = {(each["binding"] if each["policy"] == "musthavelabels" else each["policy"],
                     each["action"]) for each in result["violations"]}
            assert {meanings[name] for name in names} == want, (obj, reply.warnings)
            seen |= names
    assert seen == set(meanings)


def test_converted_policies_make_the_same_changes(cluster, compare):
    def changes(obj):
        return obj.get("data"), "hostname: prod" in yaml.safe_dump(obj.get("spec"))

    native, ask = compare("mutating.yaml")
    with in_force(cluster, *native):
        pairs = [(changes(reply.json), changes(result["object"])) for _, reply, result in ask()]
    assert [got for got, _ in pairs] == [want for _, want in pairs]
    assert len({str(got) for got, _ in pairs}) == 4


def test_what_the_engine_leaves_out_stays_out(cluster, usher):
    policy = kyverno_policy("Validating", unique_name("all"), [rule("*", "*", "*/*", ["CREATE"])],
                            validations=[{"expression": "false"}])
    native = documents(usher.run("convert", "-", "--object-selector=convert=me", stdin=policy))
    node = Api(cluster.port, cluster.ca.cert, cluster.token)
    node.headers |= {"Impersonate-User": "someone", "Impersonate-Group": "system:nodes"}

    def labelled(kind, namespace=None, version="v1"):
        obj = reference(version, kind, "sample", namespace)
        obj["metadata"]["labels"] = {"convert": "me"}
        return obj

    grant = {**reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", unique_name("edit")),
             "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
             "subjects": [{"kind": "User", "name": "someone"}]}
    webhooks = labelled("ValidatingWebhookConfiguration", version="admissionregistration.k8s.io/v1")
    with in_force(cluster, grant, *native):
        assert "denied request" in cluster.api.dry_run(labelled("ConfigMap", "default")).text
        for obj in labelled("ConfigMap", "kube-system"), labelled("Node"), webhooks:
            assert cluster.api.dry_run(obj).ok, obj
        assert node.dry_run(labelled("ConfigMap", "default")).ok
    node.close()
