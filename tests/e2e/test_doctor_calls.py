"""`usher doctor` on webhooks that the API server cannot reach or does not trust.

All the faults are set up in one cluster, and doctor is run three times: by default, with every
optional probe, and with read-only permissions. The tests only read those results. Tests that paste
a fix are in test_doctor_fixes.py.
"""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support import lab_faults as faults
from support.admission import rule
from support.api import reference
from support.lab import Diagnosis, bundle
from support.lab_faults import MOUNTS_TLS, OWNED, READER, deny_ingress, store_secret
from support.lab_servers import certificate, respond
from support.network import CONTROL_PLANE
from support.system import wait_until

DELETES = [rule("", "v1", "configmaps", ["DELETE"])]
SIDECAR = {"initContainers": [{"name": "istio-proxy", "image": "proxy", "restartPolicy": "Always"}]}

# The error that a default run must report for each configuration, or None if it is healthy.
EXPECTED = {
    "sound": None, "sound-mutating": None, "sound-ignore": None, "sound-url": None,
    "sound-denies": None, "sound-pair": None, "sound-own-root": None,
    "sound-rotating": None, "sound-policed": None, "sound-meshed": None, "sound-old-event": None,
    "sound-deletes": None, "sound-pods": None, "sound-secrets": None, "sound-updates": None,
    "sounds.lab.test": None, "dormants.lab.test": None,
    "no-service": "service-missing", "moved": "service-missing", "no-host": "service-missing",
    "orphans.lab.test": "service-missing",
    "no-port": "service-port-missing",
    "external-name": "no-ready-endpoints",  # only since this API server dials endpoints
    "no-pods": "no-ready-endpoints", "scaled-down": "no-ready-endpoints",
    "crashing": "no-ready-endpoints", "misnamed-port": "no-ready-endpoints",
    "other-port": "port-not-listening", "half-moved": "port-not-listening",
    "url-refuses": "port-not-listening", "ignored-refusal": "port-not-listening",
    "strays": "service-selects-wrong-pods",
    "firewalled": "port-blocked",
    "policed": "network-policy-blocks",
    "overlay": "pod-network-unreachable",
    "no-tunnel": "tunnel-down",
    "proxied": "proxy-intercepts",
    "meshed": "mesh-intercepts",
    "plain": "tls-handshake-failed", "hangs-up": "tls-handshake-failed",
    "silent": "tls-handshake-failed", "wants-client": "tls-handshake-failed",
    "no-bundle": "ca-bundle-missing", "placeholder": "ca-bundle-missing",
    "url-no-bundle": "ca-bundle-missing",
    "wrong-ca": "ca-mismatch", "client-usage": "ca-mismatch", "distrusts.lab.test": "ca-mismatch",
    "expired": "cert-expired", "expired-ca": "cert-expired", "too-early": "cert-expired",
    "wrong-name": "cert-name-mismatch", "common-name": "cert-name-mismatch",
    "kubelet": "cert-name-mismatch",
    "url-silent": "call-failed",
}


def crd(group, plural, kind, versions, **spec):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"),
            "spec": {"group": group, "scope": "Namespaced",
                     "names": {"plural": plural, "kind": kind},
                     "versions": [{"name": name, "served": True, "storage": name == versions[0],
                                   "schema": schema} for name in versions], **spec}}


def converted(plural, client, versions=("v1", "v2")):
    return crd("lab.test", plural, plural[:-1].title(), versions, conversion={
        "strategy": "Webhook",
        "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}})


def by_url(lab, name, url=None, ca_bundle=None, fields=None, **server):
    address = lab.new_address()
    if server:
        lab.serve(address, 443, cert=lab.certificate([address]), **server)
    client = {"url": url or f"https://{address}/hook",
              "caBundle": bundle(lab.webhook_ca) if ca_bundle is None else ca_bundle}
    return lab.site(name).register(clientConfig=client, **(fields or {}))


def with_certificate(lab, name, hosts=None, fields=None, pod=None, **options):
    cert = lab.certificate([f"web.{name}.svc"] if hosts is None else hosts, **options)
    return lab.backend(name, cert=cert, **(pod or {})).register(**(fields or {}))


def seen_only_in_an_event(lab, name, cause):
    """A fault that needs a cloud to reproduce. doctor can neither probe the webhook (its endpoint
    has no pod) nor dry-run it (it matches only DELETE), so the Event is the only evidence."""
    hook = lab.backend(name, listen=None).register(rules=DELETES)
    lab.api.try_delete(hook.pods[0], gracePeriodSeconds=0)
    lab.event(name, f'Error creating: Internal error occurred: failed calling webhook "{name}.lab.'
                    f'test": failed to call webhook: Post "https://{hook.host}:443/hook?timeout=10s'
                    f'": {cause}')
    return hook


def sound_webhooks(lab):
    yield lab.webhook("sound")
    yield lab.webhook("sound-mutating", "Mutating")
    yield lab.webhook("sound-ignore", failurePolicy="Ignore")
    yield lab.webhook("sound-pair", replicas=2)
    yield lab.webhook("sound-deletes", rules=DELETES)
    hook = lab.webhook("sound-pods", rules=[rule("", "v1", "pods", ["CREATE"])],
                       objectSelector={"matchLabels": {"checked": "yes"}})
    lab.api.patch(reference("v1", "Namespace", hook.name),
                  {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    yield hook
    yield lab.webhook("sound-denies", answer=lambda review: respond(review, allowed=False, status={
        "message": 'failed calling webhook "sound.lab.test": connection refused'}))
    yield by_url(lab, "sound-url", path="/hook")

    hook = lab.webhook("sound-secrets", rules=[rule("", "v1", "secrets", ["UPDATE", "DELETE"])])
    lab.api.create({**reference("v1", "Secret", "real", hook.name), "stringData": {"a": "hunter2"}})
    yield hook
    hook = lab.webhook("sound-updates", rules=[rule("", "v1", "configmaps", ["UPDATE"])])
    lab.api.create(reference("v1", "ConfigMap", "stored", hook.name))
    yield hook

    hook = lab.backend("sound-own-root")
    yield hook.register(clientConfig=hook.client(bundle(hook.cert)))
    hook, old = lab.backend("sound-rotating"), certificate(lab.folder, days=(-400, -1))
    yield hook.register(clientConfig=hook.client(bundle(old, lab.webhook_ca)))
    hook = lab.webhook("sound-policed")  # as under a network plugin that enforces nothing
    deny_ingress(hook)
    yield hook
    yield lab.backend("sound-meshed", spec=SIDECAR, metadata={"annotations": {
        "traffic.sidecar.istio.io/excludeInboundPorts": "15090,9443"}}).register()
    hook = lab.webhook("sound-old-event")
    lab.event(hook.name, f'failed calling webhook "{hook.name}.lab.test": No agent available',
              lastTimestamp=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 300)))
    yield hook


def unwired_webhooks(lab):
    yield faults.no_service(lab)
    hook = lab.backend("moved")
    lab.api.create({**reference("v1", "Service", "rare", "moved"),
                    "spec": {"ports": [{"port": 1}]}})
    yield hook.register(clientConfig=hook.client(namespace="gone", name="rare"))
    yield by_url(lab, "no-host", "https://nowhere.invalid/hook")
    yield faults.no_port(lab)
    hook, address = lab.site("external-name"), lab.new_address()
    lab.serve(address, 443, cert=hook.cert)
    lab.api.create({**reference("v1", "Service", "web", hook.name),
                    "spec": {"type": "ExternalName", "externalName": address}})
    yield hook.register()
    yield lab.backend("no-pods", replicas=0).register()
    hook = lab.backend("scaled-down", replicas=0).register()
    lab.api.create(faults.deployment("web", hook.name, replicas=0))
    yield hook
    yield lab.backend("crashing", ready=False, listen=None, status={"containerStatuses": [{
        "name": "web", "image": "web", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}],
    }).register()
    yield faults.misnamed_port(lab)


def unreachable_webhooks(lab):
    yield from faults.dropping_packets(lab)
    yield faults.other_port(lab)
    yield faults.strays(lab)
    yield lab.backend("ignored-refusal", listen=None).register(failurePolicy="Ignore")
    yield by_url(lab, "url-refuses")
    yield by_url(lab, "url-silent", raw=lambda connection: time.sleep(30),
                 fields={"timeoutSeconds": 1})

    yield seen_only_in_an_event(lab, "overlay", "Address is not allowed")
    yield seen_only_in_an_event(lab, "no-tunnel", "No agent available")
    lab.serve(CONTROL_PLANE, 3128, raw=lambda connection: connection.recv(4096) and (
        connection.sendall(b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n")))
    yield by_url(lab, "proxied", "https://hooks.lab.test/hook")

    def hang_up(connection):
        connection.recv(4096)
    yield lab.backend("meshed", spec=SIDECAR, metadata=OWNED, raw=hang_up).register()
    yield lab.backend("hangs-up", raw=hang_up).register()
    yield lab.backend("plain", raw=lambda connection: connection.recv(4096) and (
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n"))).register()
    yield lab.backend("silent", raw=lambda connection: time.sleep(30)).register(timeoutSeconds=3)
    yield lab.backend("wants-client", client_ca=lab.webhook_ca).register()


def untrusted_webhooks(lab):
    hook = lab.backend("no-bundle")
    yield hook.register(clientConfig=hook.client(""),
                        annotations={"cert-manager.io/inject-ca-from": "no-bundle/tls"})
    hook = lab.backend("placeholder")
    yield hook.register(clientConfig=hook.client("Cg=="))
    yield by_url(lab, "url-no-bundle", ca_bundle="", path="/hook")

    yield faults.wrong_ca(lab)
    yield with_certificate(lab, "client-usage", usage="clientAuth")
    yield with_certificate(lab, "expired", days=(-30, -1))
    yield with_certificate(lab, "too-early", days=(2, 30))
    old = certificate(lab.folder, days=(-400, -1))
    hook = lab.backend("expired-ca", cert=lab.certificate(["web.expired-ca.svc"], old))
    yield hook.register(clientConfig=hook.client(bundle(old)))
    yield with_certificate(lab, "wrong-name", ["web.wrong-name.svc.cluster.local"])
    cert = lab.certificate([], name="web.common-name.svc")
    yield lab.backend("common-name", cert=cert).register()
    yield with_certificate(lab, "kubelet", ["node-0"], pod={"listen": 10250, "target_port": 10250})


def hidden_faults(lab):
    """A default run cannot see these."""
    ignore = {"failurePolicy": "Ignore"}
    yield with_certificate(lab, "ignored-name", ["other.svc"], ignore)
    yield by_url(lab, "ignored-url", fields=ignore)
    yield with_certificate(lab, "expiring", days=(-80, 10))
    hook = lab.backend("odd-replica")
    hook.add_pod(cert=lab.certificate([hook.host], certificate(lab.folder)))
    hook.publish()
    yield hook.register(**ignore)
    hook = with_certificate(lab, "stale", days=(-1, 100),
                            pod={"spec": MOUNTS_TLS, "metadata": OWNED})
    store_secret(hook, hook.cert, lab.webhook_ca)
    yield hook
    hook, ending = lab.site("expiring-ca"), certificate(lab.folder, days=(-300, 5))
    hook.add_service()
    hook.add_pod(cert=lab.certificate([hook.host], ending))
    hook.publish()
    yield hook.register(clientConfig=hook.client(bundle(ending)))


@pytest.fixture(scope="module")
def scene(lab):
    hooks = {hook.name: hook for make in (sound_webhooks, unwired_webhooks, unreachable_webhooks,
                                          untrusted_webhooks, hidden_faults) for hook in make(lab)}
    converter = lab.backend("converter")
    definitions = [converted("sounds", converter.client()),
                   converted("orphans", converter.client(name="gone")),
                   converted("dormants", converter.client(name="gone"), ["v1"]),
                   converted("distrusts", converter.client(bundle(certificate(lab.folder)))),
                   crd("security.istio.io", "peerauthentications", "PeerAuthentication", ["v1"])]
    with lab.objects(*definitions):
        wait_until(lambda: lab.api.discover("security.istio.io/v1", "PeerAuthentication"), "a CRD")
        for name in ("meshed", "sound-meshed"):
            lab.api.create({**reference("security.istio.io/v1", "PeerAuthentication", "all", name),
                            "spec": {"mtls": {"mode": "STRICT"}}})
        reader, audited = lab.account(READER), len(lab.audit())
        lab.settle()

        def doctor(*args, kubeconfig=lab.kubeconfig):
            return Diagnosis(lab.usher("doctor", "-o", "json", *args, kubeconfig=kubeconfig))
        as_reader = doctor(kubeconfig=reader)
        with ThreadPoolExecutor() as pool:  # both wait out the same dropped packets
            runs = {"default": pool.submit(doctor, kubeconfig=lab.doctor_kubeconfig),
                    "deep": pool.submit(doctor, "--twin", "--dial", "--read-secrets")}
        yield SimpleNamespace(hooks=hooks, audit=lab.audit()[audited:], reader=as_reader,
                              **{name: run.result() for name, run in runs.items()})


def call_faults(seen, name):
    """The errors of a configuration, without those that are reported on top of a root cause."""
    return [fault for fault in seen.ids(name) if fault not in ("self-deadlock", "blocks-deletion")]


@pytest.mark.parametrize("run", ["default", "deep"])
@pytest.mark.parametrize("name", EXPECTED)
def test_each_webhook_gets_its_root_cause_and_no_other_error(scene, run, name):
    seen, fault = getattr(scene, run), EXPECTED[name]
    if (run, name) == ("deep", "url-silent"):
        fault = "tls-handshake-failed"  # dialling shows that it takes the connection
    assert call_faults(seen, name) == ([fault] if fault else []), (
        json.dumps([seen.findings(name), seen.unchecked(name)], indent=1))
    if fault:
        finding = seen.finding(name, fault)
        assert finding["evidence"] and finding["effect"] and finding["fix"]


def test_the_healthy_are_shown_as_healthy_only_with_proof(scene):
    proven = {hook["configuration"] for hook in scene.default.json["webhooks"] if "proof" in hook}
    unprovable = {"sound-deletes", "sound-secrets", "dormants.lab.test"}
    assert {name for name, fault in EXPECTED.items() if not fault} - proven == unprovable
    assert "deleting" in scene.default.unchecked("sound-deletes")["ca-mismatch"]
    assert "ca-mismatch" not in scene.deep.unchecked("sound-deletes")
    assert scene.default.status == 1


@pytest.mark.parametrize("name, words", [
    ("no-service", "kubectl delete validatingwebhookconfiguration no-service"),
    ("moved", "a Service of that name in moved"),
    ("orphans.lab.test", "kubectl patch crd orphans.lab.test"),
    ("no-pods", "its selector (app=web) matches no pod"),
    ("scaled-down", "kubectl -n scaled-down scale deployment/web --replicas=1"),
    ("crashing", "pod web-0 has its container web in CrashLoopBackOff"),
    ("misnamed-port", "the name 'webhook', which no container declares"),
    ("firewalled", ":9876 are dropped, while port 10250 on the same pod is reachable"),
    ("half-moved", "moving targetPort back would not help"),
    ("strays", "web-1 (dashboard)"),
    ("ignored-refusal", "pass unchecked"),
    ("other-port", "are refused"),
    ("meshed", "PeerAuthentication meshed/all is STRICT"),
    ("plain", "does not speak TLS"),
    ("silent", "says nothing"),
    ("wants-client", "demands a client certificate"),
    ("no-bundle", "there is no Certificate no-bundle/tls"),
    ("placeholder", "white space"),
    ("wrong-ca", "caBundle was last written by"),
    ("expired-ca", "the CA in its caBundle expired"),
    ("too-early", "Check the clocks"),
    ("wrong-name", "web.wrong-name.svc among its subject alternative names"),
    ("kubelet", "it is the kubelet that answers"),
])
def test_a_finding_gives_the_particulars(scene, name, words):
    assert words in json.dumps(scene.default.finding(name, EXPECTED[name]))


@pytest.mark.parametrize("name, severity, fault", [
    ("ignored-name", "error", "cert-name-mismatch"), ("odd-replica", "error", "ca-mismatch"),
    ("ignored-url", "error", "port-not-listening"),
    ("expiring", "warning", "cert-expiring"), ("stale", "warning", "cert-expiring")])
def test_a_fault_that_needs_a_handshake_is_unchecked_without_dial(scene, name, severity, fault):
    assert fault in scene.deep.ids(name, severity), scene.deep.unchecked(name)
    assert fault not in scene.default.ids(name, None)
    assert name == "odd-replica" or fault in scene.default.unchecked(name) or (
        "failing-open" in scene.default.ids(name))


def test_warnings(scene):
    assert "cert-expiring" in scene.default.ids("expiring-ca", "warning")
    assert "service-missing" in scene.default.ids("dormants.lab.test", "warning")
    for name in ("sound", "sound-rotating", "sound-own-root", "sound-policed", "sound-meshed"):
        assert set(scene.deep.ids(name, None)) <= {"single-replica"}


def test_a_read_only_user_gets_no_false_alarm_and_is_told_the_missing_permissions(scene):
    seen = scene.reader
    for name, fault in EXPECTED.items():
        assert call_faults(seen, name) in ([], [fault]), name
    for name in ("no-service", "no-port", "crashing", "no-bundle", "expired-ca", "meshed"):
        assert call_faults(seen, name) == [EXPECTED[name]]
    assert "network-policy-blocks" in seen.ids("policed", "warning")
    assert seen.unchecked("firewalled")["port-blocked"] == "needs get on pods/proxy in firewalled"
    assert seen.unchecked("expired")["cert-expired"] == "needs create on configmaps in expired"
    assert "ok" not in {hook["status"] for hook in seen.json["webhooks"]}


def test_a_default_run_writes_nothing(scene):
    assert len(scene.audit) > len(EXPECTED)
    for entry in scene.audit:
        target, url = entry.get("objectRef", {}), entry["requestURI"]
        assert entry["verb"] in ("get", "list", "create", "patch"), url
        assert target.get("resource") != "secrets" or entry["verb"] == "create", url
        if entry["verb"] in ("create", "patch"):
            assert ("dryRun=All" in url or target["resource"].endswith("reviews")
                    or (target["resource"], target.get("subresource")) == ("pods", "proxy")), url
        if entry["verb"] == "list" and target["resource"] == "pods":
            assert target.get("namespace") and "limit=" in url, url


def test_no_secret_is_sent_or_shown(scene):
    reviews = [review for hook in scene.hooks.values() for review in hook.reviews]
    assert scene.hooks["sound-secrets"].reviews
    sent = json.dumps([review for review in reviews if review["request"].get("dryRun")])
    shown = json.dumps([scene.default.json, scene.deep.json])
    for secret in ("hunter2", base64.b64encode(b"hunter2").decode(), "PRIVATE KEY"):
        assert secret not in sent and secret not in shown
