"""What `usher install` says when what it has applied does not work."""

import contextlib
import re
import shlex
import signal
import sys

from support.admission import in_force, rule, validating_policy
from support.api import reference
from support.certs import make_ca
from support.installer import CONFIG_MAPS, stamp_policy, to_stamp
from support.network import CONTROL_PLANE
from support.pod_cluster import NODES
from support.replicas import refusing_webhooks
from support.system import Process, wait_until

HOLD_PORT = """
import signal, socket
with socket.create_server(("127.0.0.1", 9446)):
    print("listening")
    signal.pause()
"""


def report_of(here, problem, *flags):
    """The report of a run that names this problem, and no other."""
    def run():
        report = here.install(*flags, "--timeout", "1s", status=1).stdout
        named = re.findall(r"^error\[(.*?)\]", report, re.MULTILINE)
        print(report)
        return named == [problem] and report
    return wait_until(run, f"a report of {problem}")


def test_image_not_pulled_and_then_fixed(here):
    report = report_of(here, "image-not-pulled", "--image", "registry.test/typo:1")
    assert "cannot pull the image registry.test/typo:1" in report and "  fix  " in report
    assert "is installed" in here.install().stdout


def test_a_failed_upgrade_leaves_the_old_pods_at_work(here, usher):
    policy = usher.write("stamp.yaml", *stamp_policy(1))
    here.install("-p", policy)
    report_of(here, "image-not-pulled", "-p", policy, "--image", "typo", "--port", 8443,
              "--allow-from", "10.0.0.0/8")
    assert here.api.dry_run(to_stamp()).json["data"] == {"stamp": "1"}
    ingress = here.api.get(here.own("NetworkPolicy", "", "networking.k8s.io/v1"))["spec"]["ingress"]
    assert [entry["ports"][0]["port"] for entry in ingress] == [8443, 10250]
    assert [entry["from"] for entry in ingress] == [[{"ipBlock": {"cidr": "10.0.0.0/8"}}]] * 2


def test_a_webhook_that_the_cluster_refuses(here, usher):
    wide = stamp_policy(2, "wide")
    wide[0]["spec"]["matchConstraints"]["resourceRules"] = [rule("*", "*", "*")]
    policies = usher.write("policies.yaml", *stamp_policy(1), *wide)
    with in_force(here.cluster, *refusing_webhooks(here.name, "'*' in r.resources")):
        report = report_of(here, "registration-refused", "-p", policies)
        assert "policy 'wide' with binding 'wide'" in report and "no such webhooks" in report
        wait_until(lambda: here.api.dry_run(to_stamp()).json.get("data") == {"stamp": "1"},
                   "the other policy to be in force")


def test_pod_security(here):
    namespace = reference("v1", "Namespace", here.namespace)
    namespace["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "baseline"}
    here.api.create(namespace)
    report = report_of(here, "pod-security", "--host-network", "--port", 9444)
    assert "hostNetwork=true" in report and "enforce=privileged" in report


def test_quota(here):
    here.api.create(reference("v1", "Namespace", here.namespace))
    quota = here.api.create({**here.own("ResourceQuota"), "spec": {"hard": {"pods": "0"}}})
    wait_until(lambda: here.api.get(quota)["status"].get("used"), "the quota to count")
    assert "exceeded quota" in report_of(here, "quota")


def test_unschedulable(here):
    report = report_of(here, "unschedulable", "--host-network", "--port", 9445, "--replicas", 3)
    assert "didn't have free ports" in report and "fewer replicas" in report


def test_crash_loop(here, usher):
    with contextlib.ExitStack() as stack:
        for node in NODES:
            with here.cluster.kubelet.paused():
                host = here.cluster.kubelet.node_host(node)
            rival = Process([*host.enter, sys.executable, "-uc", HOLD_PORT], usher.folder / node)
            stack.callback(rival.stop)
            rival.wait_for_log("listening")
        report = report_of(here, "crash-loop", "--host-network", "--port", 9446)
    assert "last with status 2" in report and "has that port: choose another" in report


def test_the_users_secret_is_missing_or_for_another_name(here, usher):
    assert "it does not exist" in report_of(here, "secret-unusable", "--cert-secret", "mine")
    here.add_secret("mine", "other.test")
    assert f"no subjectAltName for {here.name}.{here.namespace}.svc" in report_of(
        here, "secret-unusable", "--cert-secret", "mine")


def test_port_blocked_and_nothing_fails_closed(here, usher, monkeypatch):
    monkeypatch.setattr(here.cluster.kubelet, "prepare",
                        lambda pod: pod.host.ip(f"route add blackhole {CONTROL_PLANE}"))
    flags = ["-p", usher.write("stamp.yaml", *stamp_policy(1)), "--port", 8443]
    here.install(*flags, "--timeout", "0", status=1)
    pods = here.wait_for_pods()
    report = report_of(here, "port-blocked", *flags)
    assert "Open TCP port 8443 from the control plane" in report and "10250" in report
    assert "packets to" in report and "  evidence  " in report and "--port moves" in report
    assert {webhook["failurePolicy"] for webhook in here.webhooks} == {"Ignore"}

    for pod in pods:
        pod.host.ip(f"route del blackhole {CONTROL_PLANE}")
    here.install(*flags)
    assert here.api.dry_run(to_stamp()).json["data"] == {"stamp": "1"}

    with here.cluster.kubelet.paused():
        for pod in pods:
            pod.process.stop(signal.SIGKILL)
        assert "connection refused" in report_of(here, "port-not-listening", *flags)
        for configuration in here.configurations:
            here.api.patch(configuration, {"webhooks": None})
        assert "none is registered yet" in report_of(here, "port-not-listening", *flags)


def test_client_ca_that_the_api_server_has_no_certificate_from(here, usher):
    report = report_of(here, "tls-handshake-failed", "--client-ca", make_ca(usher.folder).cert)
    assert "demands a client certificate" in report
    assert "twin" not in here.cluster.kubectl("get", "mutatingwebhookconfigurations").stdout


def test_a_refused_probe_is_not_blamed_on_the_network(here):
    named = validating_policy("named", CONFIG_MAPS,
                              validations=[{"expression": "!has(object.metadata.generateName)"}])
    with in_force(here.cluster, *named):
        assert "ValidatingAdmissionPolicy 'named'" in report_of(here, "probe-refused")


def test_missing_permissions_are_found_before_anything_is_written(here, usher):
    user = here.cluster.write_kubeconfig("dev", {"token": here.cluster.token, "as": "dev"})
    here.flags[1] = user
    assert 'User "dev" cannot' in here.install(status=2).stderr
    assert here.api.try_get(reference("v1", "Namespace", here.namespace)).status == 404


def test_the_suggested_command_removes_this_installation(here, usher):
    report = report_of(here, "image-not-pulled", "--image", "registry.test/typo:1")
    _, *words = shlex.split(report.splitlines()[-1])
    assert f"is removed from {here.namespace}" in usher.run(*words, "--yes").stdout
