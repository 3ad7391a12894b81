"""Everything that one thread changes while others read it, under load.

`scripts/test races` runs these with ThreadSanitizer, whose report ends the server with a status
that fails the test. Elsewhere they still show that no request meets a half-made change.
"""

import itertools
import json
import signal

from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.certs import make_ca, make_leaf
from support.image_policies import pod_review, signed_by
from support.load import repeating
from support.replicas import appending, path_of
from support.system import unique_name, wait_until
from support.usher import review_of
from support.wire import (CONFIG_MAPS, Wire, config_map, forbid, metrics, post, review_bytes, stamp,
                          zeros)
from support.workloads import HASH, no_host_pid, owned_by, pod, workload

ROUNDS = 5


def watch(server):
    assert metrics(server) and server.client.answers("/readyz?verbose")


def test_policies_and_certificates_are_reloaded_under_load(serve, usher, tmp_path):
    def write(round_number):
        # Patterns are shared between threads, and time zones are read on first use.
        check = {"expression": "!object.data.exists(key, key.matches('^b.d$')) && "
                               "timestamp(0).getHours('Asia/Tokyo') == 9",
                 "message": f"round {round_number}"}
        usher.write("next.yaml", *stamp(), *forbid("", f"p{round_number}", validations=[check]))
        (tmp_path / "next.yaml").replace(tmp_path / "policy.yaml")
        return make_leaf(tmp_path, ca)

    def ask():
        with Wire(server) as wire:
            assert "patch" in wire.ask(post(review_bytes(), path="/mutate")).text
            # The second waits for body memory, and the third for the large arena.
            for body in review_bytes(bad=""), review_bytes(600_000, bad=""), zeros(50_000, bad=""):
                assert "denied request: round" in wire.ask(post(body)).text

    ca = make_ca(tmp_path)
    leaf = write(0)
    server = serve("-p", tmp_path / "policy.yaml", "--tls-cert", leaf.cert, "--tls-key", leaf.key,
                   "--threads", "3", "--max-memory", "48Mi", "--max-body", "1Mi",
                   "--max-bodies-in-flight", "1Mi", ca_file=ca.cert)
    with repeating(ask, ask, ask, ask, lambda: watch(server)):
        for number in range(1, ROUNDS + 1):
            write(number)
            server.send_signal(signal.SIGHUP)
            server.wait_until(lambda: f"round {number}" in json.dumps(
                server.review("/validate", review_of(config_map(bad="")))), "the reload")
            server.wait_for_log("loaded the certificate", number + 1)


def test_caches_are_updated_under_load(serve, usher, cluster):
    home, label = cluster.namespace(), unique_name("race")
    sources = ["namespaceObject.metadata.labels", "params.data",
               f"usher.list('v1', 'ConfigMap', '{home}', '{label}')[0].data",
               "usher.get('v1', 'Namespace', '', request.namespace).value().metadata.labels"]
    message = " + '/' + ".join(f"string({source}.round)" for source in sources)
    reports = validating_policy(
        "reports", [rule("", "v1", "secrets")],
        {"paramRef": {"name": "param", "namespace": home, "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        validations=[{"expression": "authorizer.path('/').check('put').allowed()",
                      "messageExpression": f"'rounds ' + {message}"}])
    patches = mutating_policy("patches", CONFIG_MAPS, mutations=[json_patch(
        "[JSONPatch{op: 'add', path: '/data/in', value: namespaceObject.metadata.name}]")])

    def write(number):
        for name in "param", "other":
            obj = {**reference("v1", "ConfigMap", name, home), "data": {"round": str(number)}}
            obj["metadata"]["labels"] = {label: "yes"}
            cluster.api.apply(obj)
        cluster.api.patch(reference("v1", "Namespace", home),
                          {"metadata": {"labels": {"round": str(number)}}})

    def rounds():
        # Each new user is a question for the API server, for which the review is pending.
        review = review_of(reference("v1", "Secret", "s", home),
                           userInfo={"username": f"user-{next(users) // 4}"})
        return server.review("/validate", review)["status"]["message"].split("rounds ")[1]

    write(0)
    users = itertools.count()
    server = serve("-p", usher.write("p.yaml", *reports, *patches), "--threads", "3",
                   "--kubeconfig", cluster.kubeconfig)
    with repeating(rounds, rounds, rounds, lambda: watch(server)):
        for number in range(1, ROUNDS + 1):
            write(number)
            server.send_signal(signal.SIGHUP)
            fresh = review_of(config_map(a="b"), namespace=cluster.namespace())
            assert "patch" in server.review("/mutate", fresh)
            server.wait_until(lambda: rounds() == "/".join([str(number)] * 4), "the caches")


def test_images_are_fetched_and_settings_change_under_load(site, mirror, images):
    signed = [mirror.copy(images.signed(layout)) for layout in ("legacy", "bundle")]
    secret = site.api.create({**reference("v1", "Secret", "theirs", site.namespace),
                              "type": "kubernetes.io/dockerconfigjson",
                              "stringData": {".dockerconfigjson": '{"auths": {}}'}})
    site.put("signed", signed_by(images.key))
    replica = site.start(*mirror.flags, "--registry-secret", secret["metadata"]["name"])
    site.wait()
    namespace, numbers = site.workplace(), itertools.count()
    path = next(path_of(entry) for entry in site.entries("Validating") if "pods" in str(entry))

    def is_allowed(*names, timeout="30s"):
        review = pod_review(*names, namespace=namespace)
        reply = replica.client.request("POST", f"{path}?timeout={timeout}", review)
        return reply.json["response"]["allowed"]

    def cached():
        assert is_allowed(*(image.pinned for image in signed))

    def late():
        # The review is usually over before its fetch.
        new = f"{mirror.host}/new-{next(numbers)}@{signed[0].digest}"
        assert not is_allowed(signed[0].pinned, new, timeout="2ms")

    with repeating(cached, cached, late, lambda: watch(replica)):
        for number in range(1, ROUNDS + 1):
            before = metrics(replica)["usher_image_verifications_total"]
            site.configure(registryPlainHttp=f"other-{number}.example")
            wait_until(lambda: metrics(replica)["usher_image_verifications_total"] >= before + 2,
                       "the images to be verified under the new settings")


def test_decisions_are_recorded_under_load(serve, usher, cluster):
    api, namespace = cluster.api, cluster.namespace()
    web = api.create(workload("Deployment", "web", namespace))
    replica_set = api.create(owned_by(web, workload("ReplicaSet", f"web-{HASH}", namespace)))
    # The first has its owner looked up, and the second has its template judged.
    objects = [owned_by(replica_set, pod("web-1", namespace, hostPID=True)),
               workload("Deployment", "new", namespace, hostPID=True)]
    server = serve("-p", usher.write("p.yaml", *no_host_pid()), "--threads", "3", "--workloads",
                   "deny", "--log-decisions", "--decision-events", "--kubeconfig",
                   cluster.kubeconfig)
    denied = []

    def ask():
        for obj in objects:
            assert not server.review("/validate", review_of(obj))["allowed"]
            denied.append(obj)

    def counts():
        events = api.request("GET", f"/api/v1/namespaces/{namespace}/events").json["items"]
        return [event["count"] for event in events]

    with repeating(ask, ask, ask, lambda: watch(server)):
        first = wait_until(lambda: len(found := counts()) == len(objects) and found, "the Events")
        wait_until(lambda: all(new > old for new, old in zip(counts(), first)), "their updates")
    server.wait_for_log("decision=denied", len(denied))
    wait_until(lambda: sum(counts()) == len(denied), "the last counts")


def test_config_maps_and_the_secret_change_under_load(site):
    site.put("trail", *appending("trail", "a"))
    replica, namespace = site.start("--ca-overlap", "4s"), site.workplace()
    with site.stream(namespace) as trails, repeating(lambda: watch(replica)):
        for letter in "bc":
            site.put("trail", *appending("trail", letter))
            wait_until(lambda: letter in trails, "the new policy")
        before = replica.certificate()
        site.api.patch(site.secret, {"metadata": {"annotations": {"usher.internal/rotate-ca": ""}}})
        wait_until(lambda: replica.certificate() != before, "a new certificate")
    assert trails <= set("abc")
