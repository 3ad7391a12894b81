"""What `usher serve` asks of registries, when, and how often."""

import contextlib
import json
import re
import signal
import socket

import pytest

from support.admission import in_force
from support.controller import ControllerAccount
from support.controller import rule as grant
from support.image_policies import (PODS, UNPINNED, linux_only, pod_review, pod_with, secret_for,
                                    signed_by)
from support.images import PASSWORD, USER
from support.mock_registry import basic, status
from support.system import unique_name, wait_until
from support.usher import patch_of
from support.wire import Wire, forbid, metrics, post, review_bytes, wait_for_metric

WAITING = "usher_reviews_waiting_for_registries"
IN_FLIGHT = "usher_image_fetches_in_flight"
VERIFICATIONS = "usher_image_verifications_total"
MISSES = 'usher_image_cache_lookups_total{result="miss"}'
# The API server would allow this long, and no test waits for it.
PATIENT = "/validate?timeout=30s"
# It leaves 4 MiB for the cache.
LITTLE_MEMORY = ["--threads", 1, "--max-memory", "128Mi"]


@pytest.fixture
def start(serve, usher, mirror):
    """start(*documents, flags=...) gives a server that may reach the mirror."""
    def started(*documents, flags=()):
        return serve("-p", usher.write("policy.yaml", *documents), *mirror.flags, *flags)
    return started


def refusal(server, review, path=PATIENT):
    """The message of the denial, or None."""
    response = server.review(path, review)
    return None if response["allowed"] else response["status"]["message"]


def send(stack, server, review, path=PATIENT):
    """Gives the connection, with the reply still to be read."""
    return stack.enter_context(Wire(server)).send(post(json.dumps(review).encode(), path=path))


def response_of(wire):
    reply = wire.reply()
    assert reply.status == 200 and "Connection" not in reply.headers, reply.text
    return reply.json["response"]


def silent_hosts(stack, count):
    """Each takes connections and never answers."""
    listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
    return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def wait_for_brief_answers_to_end(server, mirror):
    """A missing image is asked about again once its absence has ended."""
    missing = unique_name("missing")
    wait_until(lambda: refusal(server, pod_review(f"{mirror.host}/{missing}"))
               and len(mirror.paths(f"HEAD /v2/{missing}/")) > 1, "an absence to end")


# ---- Sharing ----

def test_200_pods_of_a_new_image_cost_one_verification(start, mirror, images, cosign):
    one, many = (mirror.copy(images.signed("bundle")) for _ in range(2))
    server = start(signed_by(images.key, cosign.public_key("theirs")), flags=["--threads", 3])

    def review_at_once(wires, path, image, method):
        held, body = mirror.hold(method), json.dumps(pod_review(image)).encode()
        for wire in wires:
            wire.send(post(body, path=f"{path}?timeout=30s"))
        wait_for_metric(server, WAITING, len(wires))
        held.release()
        responses = [response_of(wire) for wire in wires]
        assert all(response["allowed"] for response in responses), responses[0]
        return responses

    def admit(wires, image):
        for response in review_at_once(wires, "/mutate", image, "HEAD"):
            assert patch_of(response)[0]["value"] == image.pinned
        review_at_once(wires, "/validate", image.pinned, "GET")
        return sorted(path.replace(image.path, "") for path in mirror.paths(image.path))

    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(server)) for _ in range(200)]
        alone = admit(wires[:1], one)
        assert len(alone) == len(set(alone)), "neither a phase nor a signer repeats a request"
        assert admit(wires, many) == alone
    counts = metrics(server)
    assert counts[VERIFICATIONS] == 4
    assert counts["usher_registry_requests_total"] == len(mirror.asked)


def test_images_are_fetched_side_by_side_but_only_a_few_from_each_host(start, mirror, registry):
    server, held = start(linux_only(), flags=registry.flags), mirror.hold()
    with contextlib.ExitStack() as stack:
        wire = send(stack, server, pod_review(*(mirror.push() for _ in range(12))))
        held.wait_for(8)
        wait_for_metric(server, "usher_image_fetches_queued", 4)
        assert not refusal(server, pod_review(registry.push()))
        assert held.count == 8
        held.release()
        assert response_of(wire)["allowed"]


def test_a_pod_with_too_many_images_is_refused_even_under_ignore(start, mirror, images):
    server = start(signed_by(images.key, failurePolicy="Ignore"))
    signed = mirror.copy(images.signed("legacy"))
    names = [f"{signed.repository}:v{n}@{signed.digest}" for n in range(100)]
    assert not refusal(server, pod_review(*names))
    assert "at most 100 images" in refusal(server, pod_review(*names, mirror.push().pinned))


def test_junk_in_place_of_a_signature_is_no_outage(start, mirror, images):
    server = start(signed_by(images.key, failurePolicy="Ignore"))
    theirs = images.signed_by_another("legacy")
    tag = theirs.signature_tag(".sig")
    manifest = json.loads(images.registry.get_manifest(theirs.path, tag))
    layer, = manifest["layers"]
    for layers in ([layer] * 201, [{**layer, "size": 1 << 30}], [{**layer, "size": 1}],
                   [{**layer, "digest": "junk"}], [{**layer, "digest": f"sha256:{'0' * 64}"}]):
        image = mirror.copy(theirs)
        mirror.put_manifest(image.path, {**manifest, "layers": layers}, tag)
        message = refusal(server, pod_review(image.pinned))
        assert message and "could not fetch every signature" in message, layers[0]
    mirror.on("/blobs/", status(500))
    assert not refusal(server, pod_review(mirror.copy(theirs).pinned))


# ---- What is kept ----

def test_a_hit_asks_nothing_but_skips_no_condition_and_no_moved_tag(start, mirror, images, cosign):
    tagged = mirror.copy(images.signed("legacy"))
    image = tagged.pinned
    policy = signed_by(cosign.public_key("theirs"), images.key, validationConfigurations=UNPINNED)
    policy["spec"]["validations"].append(
        {"expression": "!('bad' in object.metadata.labels)", "message": "labelled bad"})
    theirs = signed_by(cosign.public_key("theirs"), name="theirs", matchConditions=[
        {"name": "theirs", "expression": "'theirs' in object.metadata.labels"}])
    server = start(policy, theirs)
    assert not refusal(server, pod_review(tagged))
    asked, before = len(mirror.asked), metrics(server)
    mirror.push(tagged.path)
    wait_for_brief_answers_to_end(server, mirror)
    # The first signer has not signed, but that costs nothing while the second has.
    assert not refusal(server, pod_review(image))
    assert len(mirror.paths("/v2/(?!missing)")) == asked
    assert metrics(server)[VERIFICATIONS] == before[VERIFICATIONS]
    assert "labelled bad" in refusal(server, pod_review(image, bad="yes"))
    assert "not signed" in refusal(server, pod_review(image, theirs="yes"))
    assert "not signed" in refusal(server, pod_review(tagged)), "the tag has been moved"


@pytest.mark.parametrize("signer", [None, "theirs"])
def test_a_signature_that_is_pushed_after_a_refusal_is_found(start, mirror, images, cosign, signer):
    image = mirror.copy(images.signed("legacy"), signatures=bool(signer))
    server = start(signed_by(cosign.public_key("theirs") if signer else images.key))
    assert "not signed" in refusal(server, pod_review(image.pinned))
    if signer:
        cosign.sign(images.registry.copy(image, image.path, signatures=False), "bundle", signer)
    else:
        mirror.copy_signatures(images.signed("legacy"), image.path)
    wait_until(lambda: not refusal(server, pod_review(image.pinned)), "the new signature")


def test_old_signatures_outlast_an_outage_but_prove_no_absence(start, mirror, images, cosign):
    image = mirror.copy(images.signed("legacy")).pinned
    theirs = signed_by(cosign.public_key("theirs"), name="theirs", matchConditions=[
        {"name": "theirs", "expression": "'theirs' in object.metadata.labels"}])
    server = start(signed_by(images.key), theirs)
    assert "not signed" in refusal(server, pod_review(image, theirs="yes"))
    mirror.on("", status(403))
    review = pod_review(image, theirs="yes")
    message = wait_until(lambda: "403 Forbidden" in (said := refusal(server, review)) and said,
                         "the signatures to be fetched again")
    assert "not signed" not in message and "Policy signed" not in message
    assert not refusal(server, pod_review(image))


# ---- A slow registry ----

def test_a_slow_image_lets_no_other_in_under_ignore(start, mirror, images):
    theirs, slow = mirror.copy(images.signed_by_another("legacy")).pinned, mirror.push()
    server = start(signed_by(images.key, failurePolicy="Ignore"))
    assert "not signed" in refusal(server, pod_review(theirs))
    wait_for_brief_answers_to_end(server, mirror)
    held = mirror.hold(slow.path)
    message = refusal(server, pod_review(slow.pinned, theirs), "/validate?timeout=1s")
    held.release()
    assert message and "not signed" in message


def test_a_slow_registry_is_named_in_time_and_the_retry_finds_its_answer(
        start, mirror, images, cluster, space):
    image = mirror.copy(images.signed("bundle"))
    server = start(signed_by(images.key), flags=["--kubeconfig", cluster.kubeconfig])
    only_here = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space}}}
    pod, held = pod_with(image, namespace=space), mirror.hold()
    # usher answers with a tenth of the timeout left, which must be enough on a busy machine.
    with in_force(cluster, server.configuration("Mutating", PODS, timeoutSeconds=5, **only_here),
                  server.configuration("Validating", PODS, **only_here)):
        message = cluster.api.dry_run(pod).message
        assert f"the registry {mirror.host} did not answer in time" in message
        assert server.client.answers("/readyz")
        held.release()
        wait_for_metric(server, IN_FLIGHT, 0)
        mirror.hold("HEAD")
        reply = cluster.api.dry_run(pod)
    assert reply.ok and reply.json["spec"]["containers"][0]["image"] == image.pinned, reply.text


def test_all_the_steps_of_a_late_answer_are_finished_for_the_retry(start, mirror, images):
    image, held = mirror.copy(images.signed("legacy")), mirror.hold()
    server = start(signed_by(images.key, validationConfigurations=UNPINNED))
    with contextlib.ExitStack() as stack:
        late = response_of(send(stack, server, pod_review(image), "/validate?timeout=100ms"))
    message = late["status"]["message"]
    assert mirror.host in message and "not signed" not in message
    held.release()
    wait_for_metric(server, VERIFICATIONS, 1)
    misses = metrics(server)[MISSES]
    assert not refusal(server, pod_review(image))
    assert metrics(server)[MISSES] == misses


def test_waiting_reviews_leave_room_for_the_others(start, mirror):
    cached, slow = mirror.push(), mirror.push()
    limits = ["--max-connections", 12, "--max-body", "1Mi", "--max-bodies-in-flight", "1Mi"]
    server = start(linux_only(), *forbid("bad"), flags=["--threads", 1, *limits])
    assert not refusal(server, pod_review(cached.pinned))
    held, large = mirror.hold(), pod_review(slow)
    large["request"]["object"]["metadata"]["annotations"] = {"filler": "x" * 700_000}
    with contextlib.ExitStack() as stack:
        # It has most of the memory for bodies, so it gives that up early.
        assert mirror.host in response_of(send(stack, server, large))["status"]["message"]
    with contextlib.ExitStack() as stack:
        waiting = [send(stack, server, pod_review(slow)) for _ in range(6)]
        wait_for_metric(server, WAITING, 6)
        extra = send(stack, server, pod_review(slow))
        assert mirror.host in response_of(extra)["status"]["message"]
        assert extra.ask(post(review_bytes(900_000))).json["response"]["allowed"]
        assert not refusal(server, pod_review(cached.pinned))
        assert metrics(server)[WAITING] == 6
        held.release()
        assert all(response_of(wire)["allowed"] for wire in waiting)


def test_many_silent_registries_make_way_for_one_that_answers(start, mirror):
    server = start(linux_only(), flags=["--plain-http", "127.0.0.1"])
    with contextlib.ExitStack() as stack:
        hosts = silent_hosts(stack, 70)
        send(stack, server, pod_review(*(f"{host}/app" for host in hosts)))
        wait_for_metric(server, IN_FLIGHT, 64)
        assert not refusal(server, pod_review(mirror.push()))
        server.wait_for_log("is slow, and other registries are waiting")


def test_the_queues_of_silent_registries_leave_room_for_another(start, mirror):
    server = start(linux_only(), flags=["--plain-http", "127.0.0.1", *LITTLE_MEMORY])
    with contextlib.ExitStack() as stack:
        hosts = silent_hosts(stack, 5)
        for batch in range(20):
            many = pod_review(*(f"{hosts[n % 5]}/app:{batch}-{n}" for n in range(100)))
            assert refusal(server, many, "/validate?timeout=10ms")
        assert not refusal(server, pod_review(mirror.push()))
        assert metrics(server)["usher_image_fetches_queued"] < 1900


def test_a_review_cannot_keep_answers_without_limit(start, mirror):
    server = start(linux_only(), flags=LITTLE_MEMORY)
    config = {"os": "linux", "filler": "x" * 200_000}
    large = [mirror.push(config=config).pinned for _ in range(100)]
    assert "need too much memory" in refusal(server, pod_review(*large))
    wait_until(lambda: not refusal(server, pod_review(*large[-3:])), "the memory to be free")


def test_it_stops_with_fetches_in_flight(start, mirror):
    server, held = start(linux_only()), mirror.hold()
    many = pod_review(*(f"{mirror.host}/app:v{n}" for n in range(20)))
    assert mirror.host in refusal(server, many, "/validate?timeout=100ms")
    with contextlib.ExitStack() as stack:
        send(stack, server, many)
        wait_for_metric(server, WAITING, 1)
        held.wait_for(8)
        # The first signal would let the review wait, and the second ends it.
        server.send_signal(signal.SIGTERM)
        server.wait_for_log("shutting down")
        assert server.stop() == 0


def test_nothing_is_started_until_a_policy_asks(start, mirror):
    def threads():
        with open(f"/proc/{server.popen.pid}/status") as lines:
            return next(int(line.split()[1]) for line in lines if line.startswith("Threads:"))

    server = start(linux_only(), *forbid("bad"))
    before = threads()
    with Wire(server) as wire:
        assert wire.ask(post(review_bytes())).ok
    assert threads() == before and metrics(server)["usher_image_cache_bytes"] == 0
    assert not refusal(server, pod_review(mirror.push()))
    assert threads() == before + 1


# ---- Credentials ----

def test_one_tenant_cannot_read_through_the_secret_of_another(start, mirror, cluster):
    image, (ours, theirs) = mirror.push().pinned, (cluster.namespace() for _ in range(2))
    cluster.api.create(secret_for(mirror, "pull", ours))
    cluster.api.create(secret_for(mirror, "pull", theirs, "a-wrong-password"))
    mirror.auth = "basic"

    def refusal_in(namespace, *secrets):
        return refusal(server, pod_review(image, namespace=namespace, secrets=secrets))

    with ControllerAccount(cluster, [grant("", "namespaces", "get list watch")]) as account:
        server = start(linux_only(), flags=["--kubeconfig", account.kubeconfig,
                                            "--pod-pull-secrets", "--log-level", "debug"])
        assert re.search("grant usher the RBAC rule.*secrets", refusal_in(ours, "pull"))
        account.set_rules([grant("", "namespaces", "get list watch"), grant("", "secrets", "get")])
        wait_until(lambda: not refusal_in(ours, "gone", "no/name", "pull"), "the permission")
        message = wait_until(lambda: "RBAC" not in (said := refusal_in(theirs, "pull")) and said,
                             "the permission")
        assert f"{theirs}/pull" in message and ours not in message
        assert "401 Unauthorized" in refusal_in(theirs)
        cluster.api.apply(secret_for(mirror, "pull", theirs))
        wait_until(lambda: not refusal_in(theirs, "pull"), "the rotated Secret")
    for secret in PASSWORD, "a-wrong-password", basic(USER, PASSWORD).split()[1]:
        assert secret not in server.log + message


def test_with_no_cluster_secrets_come_from_files(start, usher, mirror):
    image, mirror.auth = mirror.push(), "bearer"
    given = usher.write("secret.yaml", secret_for(mirror, "pull", "team"))
    server = start(linux_only(), flags=["--with", given, "--pod-pull-secrets"])
    assert not refusal(server, pod_review(image, namespace="team", secrets=["pull"]))
    assert "other/pull was not given with --with" in refusal(
        server, pod_review(image, namespace="other", secrets=["pull"]))
