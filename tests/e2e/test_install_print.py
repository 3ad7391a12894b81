"""`usher install --print`, and what `usher install` refuses before it looks for a cluster."""

import pytest
import yaml

from support.admission import validating_policy
from support.api import reference
from support.certs import make_ca
from support.installer import CONFIG_MAPS, by_name, stamp_policy
from support.system import ROOT


def printed(usher, *args):
    return by_name(usher.run("install", "--print", *args).stdout)


def test_same_bytes_whatever_the_order_and_the_folder(usher):
    first, second = (usher.write(f"mine/{name}.yaml", *stamp_policy(1, name)) for name in "ab")
    settings = ["--set=argo-ttl.max=7d", "--set=argo-ttl.default=60"]
    one = usher.run("install", "--print", "--pack=argo-ttl", *settings, "-p", "mine/")
    two = usher.run("install", "--print", "-p", second, "-p", first, *settings[::-1],
                    "--pack=argo-ttl")
    assert one.stdout == two.stdout
    assert "Notice: Argo will now delete workflows" in one.stderr
    objects = by_name(one.stdout)
    assert objects["ConfigMap usher-pack-argo-ttl"]["data"] == {
        "policy.yaml": (ROOT / "packs/argo-ttl/policy.yaml").read_text(),
        "settings": '{"default":60,"max":"7d"}'}
    assert objects["ConfigMap usher-policy-a"]["data"] == {"policy.yaml": first.read_text()}
    assert not [name for name in objects if name.startswith("Secret")]
    for phase in ("Mutating", "Validating"):
        configuration = objects[f"{phase}WebhookConfiguration usher"]
        assert "webhooks" not in configuration
        assert configuration["metadata"]["annotations"] == {"admissions.enforcer/disabled": "true"}


def test_one_port_moves_everything(usher):
    text = usher.run("install", "--print", "--port", 8443).stdout
    objects = by_name(text)
    (container,) = objects["Deployment usher"]["spec"]["template"]["spec"]["containers"]
    (port,), (target,) = container["ports"], objects["Service usher"]["spec"]["ports"]
    assert container["args"][-2:] == ["--port", "8443"] and "10250" not in text
    assert (port["name"], port["containerPort"]) == (target["targetPort"], 8443)
    assert [container[f"{probe}Probe"]["httpGet"]["port"]
            for probe in ("readiness", "liveness")] == [8443, 8443]
    assert objects["NetworkPolicy usher"]["spec"]["ingress"] == [
        {"ports": [{"port": 8443, "protocol": "TCP"}]}]


def test_the_network_policy_can_be_narrowed(usher):
    objects = printed(usher, "--allow-from", "10.0.0.0/28", "--allow-from", "kube-system")
    (rule,) = objects["NetworkPolicy usher"]["spec"]["ingress"]
    assert rule["from"] == [
        {"ipBlock": {"cidr": "10.0.0.0/28"}},
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}}]
    for flags in (["10.0.0.1"], ["10.0.0.1/8"], ["10.0.0.0/33"], ["a/8"], [""],
                  ["a", "--host-network", "--port=9443"]):
        refusal = usher.run("install", "--print", "--allow-from", *flags, status=2).stderr
        assert "--allow-from " in refusal


def test_print_rbac_gives_only_the_rbac_objects(usher):
    rbac = by_name(usher.run("install", "--print-rbac", "--pack", "kfp-cache").stdout)
    assert list(rbac) == [f"{kind} usher" for kind in (
        "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")]
    assert rbac.items() <= printed(usher, "--pack", "kfp-cache").items()
    assert rbac["ClusterRole usher"]["rules"][1:] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}]


def test_print_rbac_gives_values_for_the_chart(usher):
    def rules(*flags):
        values = usher.run("install", "--print-rbac", "-o", "values", *flags).stdout
        return yaml.safe_load(values)["rbac"]["policyRules"]
    assert rules("--pack", "argo-ttl") == []
    assert rules("--pack", "argo-ttl", "--namespace-selector", "a=b") == [
        {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}]
    assert rules("-p", ROOT / "examples/required-labels/policy.yaml") == [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"],
         "namespace": "usher-system"}]


def test_files_whose_names_would_clash_stay_apart(usher):
    for number, name in enumerate(["a/Policy.yaml", "a_policy.json", "b/policy.yaml", "ü.yaml"]):
        usher.write(f"mine/{name}", *stamp_policy(1, f"p{number}"))
    assert [name for name in printed(usher, "-p", "mine") if "-policy" in name] == [
        f"ConfigMap usher-policy{end}" for end in ("", "-a-policy", "-a-policy-2", "-b-policy")]


def test_params_are_installed_and_all_else_is_named(usher):
    policy = validating_policy(
        "limit", CONFIG_MAPS, {"paramRef": {"name": "limit", "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"}, validations=[{"expression": "true"}])
    param = reference("v1", "ConfigMap", "limit", "team")
    secret = {**reference("v1", "Secret", "key", "team"), "stringData": {"key": "hunter2"}}
    usher.write("all.yaml", *policy, param, secret, reference("v1", "Pod", "sample"))
    result = usher.run("install", "--print", "-p", "all.yaml")
    objects = by_name(result.stdout)
    assert objects["ConfigMap limit"]["metadata"]["namespace"] == "team"
    text = objects["ConfigMap usher-policy-all"]["data"]["policy.yaml"]
    assert list(yaml.safe_load_all(text)) == policy and "hunter2" not in result.stdout
    assert "Secret team/key is not installed" in result.stderr
    assert "Pod sample is not installed: no policy takes params of its kind" in result.stderr

    usher.write("all.yaml", *policy, reference("v1", "ConfigMap", "limit"))
    assert "this param needs a metadata.namespace" in usher.run(
        "install", "--print", "-p", "all.yaml", status=2).stderr


def test_a_document_that_is_no_object_stays_out_of_the_config_map(usher):
    usher.write("mine/all.yaml", *stamp_policy(1), {"note": "not an object"})
    text = printed(usher, "-p", "mine")["ConfigMap usher-policy-all"]["data"]["policy.yaml"]
    assert list(yaml.safe_load_all(text)) == stamp_policy(1)


def test_a_policy_that_aims_at_what_is_left_out_is_warned_of(usher):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
    usher.write("system.yaml", *validating_policy(
        "system", CONFIG_MAPS, {"matchResources": {"namespaceSelector": selector}},
        validations=[{"expression": "true"}]))
    command = ["install", "--print", "-p", "system.yaml"]
    assert "kube-system" in usher.run(*command).stderr
    assert usher.run(*command, "--include-kube-system").stderr == ""


def test_a_namespace_that_may_be_shared_gets_no_pod_security_level(usher):
    level = "pod-security.kubernetes.io/enforce"
    assert printed(usher)["Namespace usher-system"]["metadata"]["labels"][level] == "restricted"
    assert level not in printed(usher, "-n", "tools")["Namespace tools"]["metadata"]["labels"]
    assert "Namespace kube-system" not in printed(usher, "-n", "kube-system")


@pytest.mark.parametrize("flags, allowed", [
    ([], True), (["--port", 443], True), (["--client-ca", "ca.crt"], True),
    (["--host-network", "--port", 9443], False)])
def test_pods_meet_the_restricted_level(usher, cluster, flags, allowed):
    make_ca(usher.folder)
    namespace = cluster.namespace({"pod-security.kubernetes.io/enforce": "restricted"})
    spec = printed(usher, *flags)["Deployment usher"]["spec"]["template"]["spec"]
    reply = cluster.api.dry_run({**reference("v1", "Pod", "p", namespace), "spec": spec})
    assert (reply.ok, "violates PodSecurity" in reply.text) == (allowed, not allowed), reply.text


@pytest.mark.parametrize("flags, message", [
    ("--host-network", "cannot use port 10250: the kubelet listens there on every node"),
    ("--host-network --port 443", "only root may listen below 1024"),
    ("-o values", "--output needs --print-rbac"),
    ("--print-rbac -o json", "--output"),
    ("--port 0", "--port"),
    ("--replicas 0", "--replicas"),
    ("--name 1st", "--name: '1st' will not do"),
    (f"--name {'a' * 41}", "at most 40 characters"),
    ("-n a --usher-namespace b", "mean the same, but differ"),
    ("--image https://registry.test/usher", "--image must be like"),
    ("--cert-secret usher-tls", "the Secret that usher itself keeps"),
    ("--include-kube-system --exclude-namespace kube-system", "both included and excluded"),
    ("--client-ca both.pem", "holds a private key"),
    ("--client-ca broken.yaml", "broken.yaml"),
    ("-p broken.yaml", "broken.yaml:"),
    ("-p large.yaml", "a ConfigMap holds only 1048576"),
    ("--pack argo-ttl --set argo-ttl.max=soon", "argo-ttl.max must be"),
])
def test_refusals(usher, flags, message):
    ca = make_ca(usher.folder)
    usher.write("both.pem", ca.cert.read_text() + ca.key.read_text())
    usher.write("broken.yaml", *stamp_policy("'"))
    usher.write("large.yaml", *(document for n in range(20)
                                for document in stamp_policy("x" * 2**16, f"p{n}")))
    result = usher.run("install", "--print", *flags.split(), status=2)
    assert message in result.stderr and result.stdout == ""


def test_policies_are_compiled_before_a_cluster_is_looked_for(usher):
    usher.write("broken.yaml", *stamp_policy("'"))
    assert "broken.yaml:" in usher.run("install", "-p", "broken.yaml", status=2).stderr
    assert "kubeconfig" in usher.run("install", "--pack", "argo-ttl", status=2).stderr
