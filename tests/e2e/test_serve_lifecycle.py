"""Starting `usher serve`, reloading its policies, and shutting it down."""

import os
import re
import signal
import socket
import threading
from types import SimpleNamespace

import pytest

from support.system import PATIENCE, Process, free_port
from support.usher import find_usher, review_of, usher_environment
from support.wire import Wire, config_map, forbid, head, metrics, post, review_bytes

RELOADED = "loaded the policies"


def allows(server, key):
    return server.review("/validate", review_of(config_map(**{key: ""})))["allowed"]


def refuses_to_start(usher, *args):
    return usher.run("serve", "--cert-dir", "certs", "--port", "0", *args, status=2).stderr


def with_namespace_selector():
    policies = forbid("bad")
    policies[1]["spec"]["matchResources"] = {"namespaceSelector": {"matchLabels": {"a": "b"}}}
    return policies


def test_port_zero_and_the_default_folder(tmp_path):
    env = usher_environment(HOME=tmp_path, XDG_STATE_HOME="")
    process = Process([find_usher(), "serve", "--port", "0"], tmp_path / "log", env)
    try:
        process.wait_for_log("listening")
        port = int(re.search(r" port=(\d+)", process.log)[1])
        server = SimpleNamespace(port=port, ca_file=tmp_path / ".local/state/usher/ca.crt")
        with Wire(server) as wire:
            assert wire.ask(head(path="/readyz", method="GET")).text == "ok"
    finally:
        assert process.stop(signal.SIGINT) == 0
    assert "there are no policies, so every request is allowed" in process.log


def test_a_busy_port_is_named(usher, serve):
    port = serve().port
    error = usher.run("serve", "--cert-dir", "certs", "--port", port, status=2).stderr
    assert f"cannot listen on 127.0.0.1:{port}: address already in use" in error


def test_bind_listens_only_there(serve):
    server = serve("--bind", "127.0.0.1", "--bind", "127.0.0.2")
    with Wire(server, host="127.0.0.2", name="localhost") as wire:
        assert wire.ask(head(path="/readyz", method="GET")).text == "ok"
    with pytest.raises(ConnectionRefusedError):
        Wire(server, host="127.0.0.3")


@pytest.mark.parametrize("args, text", [
    (["--bind", "localhost:80"], "cannot bind 'localhost:80': it is not an IP address"),
    (["--threads", "0"], "--threads"),
    (["--mode", "audit"], "--mode"),
    (["--max-body", "0"], "--max-body must be more than 0"),
    (["--max-body", "2Gi"], "--max-body can be at most"),
    (["--max-bodies-in-flight", "1Mi"], "no room for one body"),
    (["--client-ca", ""], "--client-ca is empty"),
    (["--dns-name", "https://a"], "--dns-name: 'https://a' is neither"),
    (["-p", "absent.yaml"], "cannot read absent.yaml"),
])
def test_bad_flags(usher, args, text):
    assert text in refuses_to_start(usher, *args)


def test_a_broken_policy_is_shown_in_place(usher):
    usher.write("policy.yaml", *forbid("bad", validations=[{"expression": "objet.data"}]))
    error = refuses_to_start(usher, "-p", "policy.yaml")
    assert re.search(r"^policy.yaml:\d+:\d+: error: .*objet", error, re.M) and "^" in error


@pytest.mark.parametrize("policies, need", [
    (with_namespace_selector(), "Namespace labels"),
    (forbid("bad", validations=[{"expression": "authorizer.path('/').check('get').allowed()"}]),
     "the authorizer"),
    (forbid("bad", paramKind={"apiVersion": "v1", "kind": "Secret"},
            binding={"paramRef": {"name": "p", "parameterNotFoundAction": "Allow"}}), "params"),
], ids=["namespaces", "authorizer", "params"])
def test_a_policy_that_needs_a_cluster_is_not_skipped(usher, policies, need):
    # An object of another kind beside the policy does not stand in for a cluster.
    usher.write("policy.yaml", *policies, config_map())
    error = refuses_to_start(usher, "-p", "policy.yaml")
    assert f"policy 'forbid' needs {need}" in error and "--with" in error


def test_with_stands_in_for_the_cluster_and_is_reloaded(usher, serve):
    def write_namespace(**labels):
        return usher.write("cluster.yaml", {"apiVersion": "v1", "kind": "Namespace",
                                            "metadata": {"name": "default", "labels": labels}})

    policy = usher.write("policy.yaml", *with_namespace_selector())
    server = serve("-p", policy, "--with", write_namespace())
    assert allows(server, "bad")
    write_namespace(a="b")
    server.wait_until(lambda: not allows(server, "bad"), "the new label counted")


def test_policies_follow_a_swapped_link(usher, serve, tmp_path):
    """The layout of a mounted ConfigMap."""
    volume = tmp_path / "volume"
    for version in "old", "new":
        os.utime(usher.write(f"volume/..{version}/policy.yaml", *forbid(version)), (0, 0))
    (volume / "..data").symlink_to("..old")
    (volume / "policy.yaml").symlink_to("..data/policy.yaml")
    server = serve("-p", volume)
    assert (allows(server, "old"), allows(server, "new")) == (False, True)
    (volume / "..next").symlink_to("..new")
    (volume / "..next").replace(volume / "..data")
    server.wait_until(lambda: allows(server, "old"), "the old policy was gone")
    assert not allows(server, "new")

    added = usher.write("volume/more.yaml", *forbid("more", name="more"))
    server.wait_until(lambda: not allows(server, "more"), "a new file counted")
    added.unlink()
    server.wait_until(lambda: allows(server, "more"), "a deleted file was forgotten")


def test_the_last_good_policies_stay(usher, serve):
    path = usher.write("policy.yaml", *forbid("bad"))
    server = serve("-p", path)
    for documents, logged in [
        (forbid("bad", validations=[{"expression": "1 +"}]), f"position={path}:"),
        (with_namespace_selector(), "needs Namespace labels"),
        ([""], "there is no policy"),
    ]:
        usher.write("policy.yaml", *documents)
        server.wait_for_log(logged)
        assert not allows(server, "bad") and server.client.answers("/readyz")
    failing = 'usher_reload_failing{what="policies"}'
    assert metrics(server)[failing] == 1

    usher.write("policy.yaml", *forbid("worse"))
    server.wait_until(lambda: allows(server, "bad"), "the mended file counted")
    server.wait_until(lambda: metrics(server)[failing] == 0, "the failure was forgotten")


def test_no_request_fails_during_reloads(usher, serve):
    server = serve("-p", usher.write("policy.yaml", *forbid("bad")), "--threads", "2")
    done, verdicts = threading.Event(), []

    def keep_asking():
        while not done.is_set():
            verdicts.append(None)
            with Wire(server) as wire:
                for _ in range(20):
                    assert "no bad" in wire.ask(post(review_bytes(bad=""))).text
            verdicts.append("denied")

    clients = [threading.Thread(target=keep_asking) for _ in range(3)]
    for client in clients:
        client.start()
    try:
        for count in range(2, 12):
            server.send_signal(signal.SIGHUP)
            server.wait_for_log("loaded the certificate", count)
    finally:
        done.set()
        for client in clients:
            client.join()
    assert server.log.count(RELOADED) == 11
    assert verdicts.count("denied") == verdicts.count(None) > 0


def test_policies_from_a_pipe_are_not_read_again(usher, serve, tmp_path):
    text, pipe = usher.write("policy.yaml", *forbid("bad")).read_text(), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    server = serve("-p", pipe)
    server.send_signal(signal.SIGHUP)
    server.wait_for_log("cannot reload what came through a pipe")
    assert not allows(server, "bad")


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def test_sigterm_finishes_open_requests(usher, serve):
    server = serve("-p", usher.write("policy.yaml", *forbid("bad")))
    body = review_bytes(bad="")
    with Wire(server) as busy, Wire(server) as idle:
        assert idle.ask(post(body)).status == 200
        busy.begin(len(body)).send(body[:10])
        server.send_signal(signal.SIGTERM)
        assert idle.is_closed() and not is_listening(server)
        reply = busy.ask(body[10:])
        assert "no bad" in reply.text and reply.headers["Connection"] == "close"
    assert server.popen.wait(PATIENCE) == 0


def test_a_request_that_races_sigterm_is_answered(serve):
    server = serve()
    with Wire(server) as wire:
        assert wire.ask(post(review_bytes())).status == 200
        server.send_signal(signal.SIGSTOP)
        server.send_signal(signal.SIGTERM)
        wire.send(post(review_bytes()))
        server.send_signal(signal.SIGCONT)
        assert wire.reply().status == 200
    assert server.popen.wait(PATIENCE) == 0


def test_a_pod_has_a_shutdown_delay(serve):
    pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": free_port()}
    server = serve("--bind", "127.0.0.1", env=pod)
    server.send_signal(signal.SIGTERM)
    server.wait_for_log("delay_ms=5000")


def test_the_shutdown_delay_and_a_second_signal(serve):
    server = serve("--shutdown-delay", "1h")
    server.send_signal(signal.SIGTERM)
    server.wait_for_log("shutting down")
    ready = server.client.request("GET", "/readyz")
    assert ready.status == 500
    assert ready.text.endswith("[-]shutdown failed: reason withheld\nreadyz check failed\n")
    assert server.client.answers("/livez")
    with Wire(server) as wire, Wire(server) as unfinished:
        reply = wire.ask(post(review_bytes()))
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
        unfinished.begin(100_000)
        assert server.stop() == 0
