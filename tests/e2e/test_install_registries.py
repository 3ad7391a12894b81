"""An installation's settings for registries, and the permissions that follow from them."""

import json

import pytest
import yaml

from support.certs import make_ca
from support.chart import assert_same, template
from support.controller import rule
from support.image_policies import pod_with, signed_by
from support.installer import by_name
from support.system import wait_until

TRUSTED_ROOT = json.dumps({"mediaType": "application/vnd.dev.sigstore.trustedroot.v0.1+json"})


def secrets_of(objects):
    """For each role, the names of the Secrets that it may get besides usher's own; "*" for all."""
    found = {title: sorted(name for rule in obj.get("rules", []) if "secrets" in rule["resources"]
                           for name in rule.get("resourceNames", ["*"])
                           if rule["verbs"] == ["get"])
             for title, obj in objects.items()}
    return {title: names for title, names in found.items() if names}


def test_the_command_and_the_chart_write_the_same_settings_and_rules(usher):
    ca, root = make_ca(usher.folder).cert, usher.write("root.json", TRUSTED_ROOT)
    objects = assert_same(
        usher, ["--plain-http", "z.test", "--plain-http", "[fd00::1]:80", "--registry-secret", "z",
                "--registry-secret", "a", "--registry-ca", ca, "--trusted-root", root, "--reports",
                "--pod-pull-secrets"],
        {"reports": True, "registries": {"plainHttp": ["z.test", "[fd00::1]:80"],
                                         "pullSecrets": ["z", "a"], "podPullSecrets": True}},
        "--set-file", f"registries.ca={ca},registries.trustedRoot={root}")
    assert objects["ConfigMap usher-config"]["data"].items() >= {
        "registryPlainHttp": "[fd00::1]:80,z.test", "registrySecrets": "a,z",
        "podPullSecrets": "true", "registryCa": ca.read_text(), "trustedRoot": TRUSTED_ROOT}.items()
    assert secrets_of(objects) == {"Role usher": ["a", "z"], "Role usher-controller": ["a", "z"],
                                   "ClusterRole usher": ["*"], "ClusterRole usher-reports": ["*"]}


def test_every_secret_is_granted_only_on_request_and_with_a_warning(usher):
    plain = usher.run("install", "--print", "--reports", "--image-pull-secret", "own")
    assert secrets_of(by_name(plain.stdout)) == {} and "Secret" not in plain.stderr
    assert "may read every Secret" in usher.run("install", "--print", "--pod-pull-secrets").stderr


@pytest.mark.parametrize("flag, text, message", [
    ("--trusted-root", "{}", "cannot use file: "),
    ("--trusted-root", "", "cannot use file: "),
    ("--trusted-root", TRUSTED_ROOT[:-1] + " " * 65536 + "}", "limit is 64 KiB"),
    ("--registry-ca", "", "file holds no PEM certificate"),
], ids=["malformed", "empty", "large", "no-ca"])
def test_a_bad_file_is_refused(usher, flag, text, message):
    usher.write("file", text)
    assert message in usher.run("install", "--print", flag, "file", status=2).stderr


def test_a_ca_s_private_key_stays_out_of_the_config_map(usher):
    ca = make_ca(usher.folder)
    both = usher.write("both.pem", ca.cert.read_text() + ca.key.read_text())
    assert "private key" in usher.run("install", "--print", "--registry-ca", both, status=2).stderr


def test_the_pods_can_have_a_proxy_and_nothing_limits_their_egress(usher):
    variables = [{"name": "HTTPS_PROXY", "value": "http://proxy.test:3128"}]
    objects = by_name(template(usher, {"extraEnv": variables, "reports": True}).stdout)
    for name in ("usher", "usher-controller"):
        (container,) = objects[f"Deployment {name}"]["spec"]["template"]["spec"]["containers"]
        assert container["env"] == variables
        assert objects[f"NetworkPolicy {name}"]["spec"]["policyTypes"] == ["Ingress"]


def test_a_policy_s_secrets_are_granted_by_name_also_through_the_chart(usher, cosign):
    policy = signed_by(cosign.public_key(), credentials={"secrets": ["b", "a"]})
    path = usher.write("signed.yaml", policy)
    values = yaml.safe_load(usher.run("install", "--print-rbac", "-o", "values", "-p", path).stdout)
    objects = assert_same(usher, ["-p", path], values, "--set-file", f"policies.signed={path}")
    assert secrets_of(objects) == {"Role usher-system/usher-reader": ["a", "b"]}


def test_a_running_server_follows_the_config_and_names_a_missing_permission(
        site, usher, images, private_registry):
    image, space = private_registry.copy(images.signed("bundle")), site.workplace()
    pod = pod_with(image, namespace=space)
    secret = private_registry.pull_secret("pull")
    secret["metadata"]["namespace"] = site.namespace
    site.api.create(secret)
    site.put("signed", signed_by(images.key))
    site.start()
    wait_until(lambda: "certificate" in site.api.try_create(pod, dryRun="All").text, "a refusal")

    settings = {"registryCa": private_registry.ca_file.read_text(), "registrySecrets": "pull"}
    site.configure(**settings)
    advice = f"verbs: [get], resourceNames: ['pull']}} in the namespace {site.namespace}"
    wait_until(lambda: any(name == "signed" and advice in message
                           for _, name, message in site.events()), "an Event with the rule")
    site.grant([rule("", "secrets", "get", ["pull"])], namespace=site.namespace)
    wait_until(lambda: site.api.try_create(pod, dryRun="All").ok, "the pod to be admitted")
    assert not site.put("other", signed_by(images.key, name="other"))

    site.api.create(pod_with(image, name="stored", namespace=space))
    audit = usher.run("audit", "--kubeconfig", site.cluster.kubeconfig, "--name", site.name,
                      "--usher-namespace", site.namespace, "-n", space)
    assert "1 object: all passed" in audit.stdout

    site.configure(**settings, trustedRoot="{}")
    wait_until(lambda: any("trustedRoot: " in message for _, _, message in site.events()),
               "an Event about the trusted root")
    assert site.api.try_create(pod, dryRun="All").ok
