"""The certificate that `usher serve` presents, and those that it asks of clients."""

import shutil
import signal
import ssl

import pytest

from support.certs import make_ca, make_leaf, openssl
from support.https import Client
from support.wire import Wire, head, metrics, post, review_bytes

HEALTH = head(path="/healthz", method="GET")


@pytest.fixture
def ca(tmp_path):
    return make_ca(tmp_path)


def presented(server, **options):
    with Wire(server, **options) as wire:
        return wire.socket.getpeercert()


def common_name(server):
    return dict(part[0] for part in presented(server)["subject"])["commonName"]


def test_its_own_certificate_is_kept_and_gains_names(serve, tmp_path):
    folder = tmp_path / "new" / "certs"

    def start(*args):
        return serve("--cert-dir", folder, *args, ca_file=folder / "ca.crt")

    first = presented(start())
    assert (folder / "tls.key").stat().st_mode & 0o777 == 0o600
    assert presented(start()) == first
    ca_text = (folder / "ca.crt").read_text()
    named = start("--dns-name", "usher.tools.svc", "--dns-name", "127.0.0.9")
    assert ("IP Address", "127.0.0.9") in presented(named, name="usher.tools.svc")["subjectAltName"]
    assert (folder / "ca.crt").read_text() == ca_text


def test_its_own_certificate_covers_the_bound_addresses(serve):
    server = serve("--bind", "127.0.0.1", "--bind", "127.0.0.7")
    client = Client(server.port, server.ca_file, host="127.0.0.7")
    assert client.request("GET", "/readyz").ok
    client.close()


def test_somebody_elses_certificate_in_the_folder_is_used(usher, serve, ca, tmp_path):
    leaf = make_leaf(tmp_path, ca)
    before = leaf.cert.read_text()
    bound = ["--bind", "127.0.0.1", "--bind", "127.0.0.7"]
    assert common_name(serve("--cert-dir", tmp_path, *bound, ca_file=ca.cert)) == "tls"
    error = usher.run("serve", "--cert-dir", ".", "--dns-name", "a.svc", status=2).stderr
    assert "./tls.crt does not cover a.svc, and usher did not make it" in error
    assert leaf.cert.read_text() == before


def test_an_rsa_key_and_an_intermediate(serve, ca, tmp_path):
    middle, leaf = tmp_path / "middle", tmp_path / "leaf"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    openssl(*request, "-subj", "/CN=middle", "-CA", ca.cert, "-CAkey", ca.key, "-addext",
            "keyUsage=keyCertSign", "-keyout", f"{middle}.key", "-out", middle)
    openssl(*request, "-subj", "/CN=leaf", "-CA", middle, "-CAkey", f"{middle}.key", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", f"{leaf}.key", "-out", leaf)
    leaf.write_text(leaf.read_text() + middle.read_text())
    server = serve("--tls-cert", leaf, "--tls-key", f"{leaf}.key", ca_file=ca.cert)
    assert common_name(server) == "leaf"


@pytest.mark.parametrize("making", [
    "ecparam -name secp384r1 -genkey", "genrsa -traditional", "genpkey -algorithm ed25519"])
def test_a_key_in_each_form_and_in_one_file_with_its_certificate(serve, ca, tmp_path, making):
    key, both = tmp_path / "key", tmp_path / "both"
    openssl(*making.split(), "-out", key)
    openssl("req", "-x509", "-key", key, "-subj", "/CN=leaf", "-CA", ca.cert, "-CAkey", ca.key,
            "-addext", "subjectAltName=IP:127.0.0.1", "-out", both)
    both.write_text(both.read_text() + key.read_text())
    assert common_name(serve("--tls-cert", both, "--tls-key", both, ca_file=ca.cert)) == "leaf"


@pytest.mark.parametrize("args, text", [
    ("--tls-cert tls.crt", "--tls-cert needs --tls-key"),
    ("--tls-cert tls.crt --tls-key absent.key", "cannot read absent.key: no such file"),
    ("--tls-cert tls.crt --tls-key ca.key",
     "the private key in ca.key does not match the certificate in tls.crt"),
    ("--tls-cert tls.key --tls-key tls.crt", "are the certificate and the key swapped?"),
    ("--tls-cert tls.crt --tls-key locked.key", "the private key in locked.key is encrypted"),
    ("--tls-cert tls.crt --tls-key tls.key --cert-dir .", "--cert-dir is for a certificate"),
    ("--tls-cert tls.crt --tls-key tls.key --client-ca ca.key", "ca.key holds no PEM certificate"),
    ("--cert-dir tls.crt", "cannot make the folder tls.crt"),
])
def test_a_bad_pair_is_named(usher, ca, tmp_path, args, text):
    key = make_leaf(tmp_path, ca).key
    openssl("pkey", "-in", key, "-aes128", "-passout", "pass:word", "-out", tmp_path / "locked.key")
    assert text in usher.run("serve", "--port", "0", *args.split(), status=2).stderr


def test_certificates_follow_a_swapped_link_and_survive_a_broken_one(serve, ca, tmp_path):
    for name in "old", "new":
        (tmp_path / name).mkdir()
        make_leaf(tmp_path / name, ca, subject=f"/CN={name}")
    live = tmp_path / "live"
    live.symlink_to("old")
    server = serve("--tls-cert", live / "tls.crt", "--tls-key", live / "tls.key", ca_file=ca.cert)
    with Wire(server) as kept:
        assert common_name(server) == "old"
        (tmp_path / "next").symlink_to("new")
        (tmp_path / "next").replace(live)
        server.wait_until(lambda: common_name(server) == "new", "the new certificate was served")
        assert kept.ask(post(review_bytes())).status == 200

    shutil.copy(tmp_path / "old" / "tls.key", live / "tls.key")
    server.send_signal(signal.SIGHUP)
    server.wait_for_log("does not match the certificate")
    assert common_name(server) == "new"
    ends = ssl.cert_time_to_seconds(presented(server)["notAfter"])
    assert metrics(server)["usher_certificate_expiry_timestamp_seconds"] == ends


def test_a_client_that_distrusts_the_certificate_shows_in_the_log(serve, ca):
    server = serve()
    with pytest.raises(ssl.SSLCertVerificationError):
        Wire(server, ca_file=ca.cert)
    server.wait_for_log("unknown ca")


def test_client_ca_guards_the_reviews_alone(serve, ca, tmp_path):
    server = serve("--client-ca", ca.cert)
    stranger = make_leaf(tmp_path, make_ca(tmp_path, "other"), "stranger")
    for identity, status, text in [(make_leaf(tmp_path, ca), 200, "allowed"),
                                   (None, 403, "none was presented"),
                                   (stranger, 403, "issuer")]:
        with Wire(server, identity=identity) as wire:
            assert wire.ask(HEALTH).text == "ok"
            for path in "/validate", "/mutate-pods":
                reply = wire.ask(post(review_bytes(), path=path))
                assert reply.status == status and text in reply.text
