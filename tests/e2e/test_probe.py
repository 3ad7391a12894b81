"""`usher probe` against small servers that are broken in one way each."""

import contextlib
import http.server
import json
import shlex
import socket
import ssl
import threading

import pytest

from support.certs import Certificate, make_ca, make_leaf, openssl
from support.lab_servers import WebhookServer
from support.system import Process, free_port
from support.usher import usher_environment

PAGES = {
    "/healthz?verbose": (200, "[+]ping ok\n[+]log excluded: ok\nhealthz check passed\n"),
    "/readyz?verbose": (500, "[+]ping ok\n[-]etcd failed: reason \x1b[2Jwithheld\n"),
    "/moved": (302, ""),
    "/busy": (503, "try later"),
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body = PAGES.get(self.path, (404, "no such page"))
        self.send_response(status)
        self.send_header("Location", "/healthz")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(leaf, port=0):
    """With no `leaf` it speaks plain HTTP."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        if leaf:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(leaf.cert, leaf.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.asked, server.url = [], f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def ca(tmp_path):
    return make_ca(tmp_path)


@pytest.fixture
def server(tmp_path, ca):
    with serving(make_leaf(tmp_path, ca)) as running:
        yield running


def probe(usher, *args, status=1):
    return json.loads(usher.run("probe", "-o", "json", *args, status=status).stdout)["results"][0]


def test_a_healthy_server(usher, ca, server):
    result = probe(usher, server.url, "--ca", ca.cert, status=0)
    assert result["healthy"] and result["verified"] and "cause" not in result
    assert [check["name"] for check in result["checks"]] == ["ping", "log"]
    assert result["certificate"]["names"] == ["localhost", "127.0.0.1"]


def test_failing_checks_are_listed_and_one_bad_target_fails_the_run(usher, ca, server):
    text = usher.run("probe", server.url, server.url + "/readyz", "--ca", ca.cert, status=1).stdout
    assert text.startswith(f"ok      {server.url}/healthz?verbose, 2 checks pass")
    assert f"FAILED  {server.url}/readyz?verbose" in text
    assert "1 of its 2 checks fails" in text and "- etcd failed: reason" in text
    assert "ping" not in text and "\x1b" not in text


@pytest.mark.parametrize("path, cause", [("/moved", "redirect"), ("/busy", "unhealthy"),
                                         ("/nope", "not-found")])
def test_statuses(usher, ca, server, path, cause):
    assert probe(usher, server.url + path, "--ca", ca.cert)["cause"] == cause
    assert server.asked == [path]


def test_an_untrusted_server_is_sent_nothing(usher, tmp_path, server):
    assert "the system's roots" in probe(usher, server.url)["summary"]
    (tmp_path / "other").mkdir()
    result = probe(usher, server.url, "--ca", make_ca(tmp_path / "other").cert)
    assert result["cause"] == "unknown-authority" and not result["verified"]
    assert "of the same name but with another key" in result["evidence"][0]
    assert server.asked == []


def test_a_wrong_name_is_fixed_by_the_printed_command(usher, tmp_path, ca):
    with serving(make_leaf(tmp_path, ca, hosts=("*.example", "api.example"))) as server:
        result = probe(usher, server.url, "--ca", ca.cert)
        assert result["summary"] == (
            "the certificate is for *.example, api.example, not for 127.0.0.1")
        usher.run(*shlex.split(result["command"])[1:])
        assert "also, the certificate is for" in probe(usher, server.url)["evidence"][0]


@pytest.mark.parametrize("days, usage, cause", [(-1, "serverAuth", "expired"),
                                                (1, "clientAuth", "wrong-usage")])
def test_an_expired_or_wrong_usage_certificate(usher, tmp_path, ca, days, usage, cause):
    leaf = make_leaf(tmp_path, ca)
    extensions = usher.write("ext", f"subjectAltName=IP:127.0.0.1\nextendedKeyUsage={usage}\n")
    openssl("req", "-new", "-key", leaf.key, "-subj", "/CN=old", "-out", tmp_path / "csr")
    openssl("x509", "-req", "-in", tmp_path / "csr", "-CA", ca.cert, "-CAkey", ca.key,
            "-days", days, "-extfile", extensions, "-out", tmp_path / "unfit.crt")
    with serving(Certificate(tmp_path / "unfit.crt", leaf.key)) as server:
        assert probe(usher, server.url, "--ca", ca.cert)["cause"] == cause


def test_a_server_that_demands_a_client_certificate(usher, tmp_path, ca):
    client = make_leaf(tmp_path, ca, "client")
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    args = [f"127.0.0.1:{listener.getsockname()[1]}", "--ca", ca.cert]
    with contextlib.closing(WebhookServer(listener, make_leaf(tmp_path, ca), client_ca=ca)):
        assert probe(usher, *args)["cause"] == "client-certificate"
        assert probe(usher, *args, "--cert", client.cert, "--key", client.key)["status"] == 404


def test_plain_http(usher, ca):
    with serving(None) as server:
        assert "answers in plain text" in probe(usher, server.url, "--ca", ca.cert)["summary"]
        result = probe(usher, server.url.replace("https", "http"), "--wait", "1h")
        assert result["cause"] == "plain-http" and result["attempts"] == 0
        assert server.asked == []


def test_refused_and_silent(usher, ca):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        target = f"kube-scheduler:{listener.getsockname()[1]}"
        result = probe(usher, target, "--ca", ca.cert, "--wait", "2s")
        assert result["cause"] == "refused" and result["attempts"] > 1
        listener.listen()
        assert probe(usher, target, "--ca", ca.cert, "--timeout", "300ms")["cause"] == "timeout"


def test_waiting_outlasts_a_missing_file_and_a_closed_port(usher, tmp_path):
    port = free_port()
    waiting = Process([usher.path, "probe", f"127.0.0.1:{port}", "--ca", tmp_path / "ca.crt",
                       "--wait", "5m"], tmp_path / "probe.log", usher_environment())
    try:
        waiting.wait_for_log("waiting for its files")
        leaf = make_leaf(tmp_path, make_ca(tmp_path))
        waiting.wait_for_log("nothing listens")
        with serving(leaf, port=port):
            waiting.wait_until(lambda: waiting.popen.poll() is not None, "it ended")
    finally:
        assert waiting.stop() == 0, waiting.log


@pytest.mark.parametrize("args, error", [
    (["--ca", "missing.crt"], "missing.crt"),
    (["--ca", "empty.crt"], "empty.crt is empty"),
    (["--ca", "junk.crt"], "junk.crt"),
    (["--ca", ""], "--ca is empty"),
    (["--key", "tls.key"], "--key needs --cert"),
    (["--timeout", "0"], "--timeout"),
    (["kube-schedular"], "did you mean 'kube-scheduler'"),
])
def test_bad_usage_makes_no_connection(usher, server, args, error):
    usher.write("empty.crt", "")
    usher.write("junk.crt", "junk")
    assert error in usher.run("probe", server.url, *args, status=2).stderr
    assert server.asked == []
