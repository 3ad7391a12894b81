"""The Secret of `serve --register`: making, renewing, rotating and recovering it."""

import base64

import pytest

from support.api import reference
from support.certs import make_ca, make_leaf
from support.replicas import PHASES, appending
from support.system import wait_until


def count(pem):
    return pem.count("BEGIN CERTIFICATE")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def serve_stored(site):
    wait_until(lambda: {replica.certificate() for replica in site.replicas}
               == {site.stored()["tls.crt"]}, "every replica to serve the Secret's certificate")


@pytest.fixture
def stream(site):
    """Gives a function that starts fail-closed writes, none of which may fail until the end."""
    site.put("policy", *appending("one"))
    return lambda: site.stream(site.workplace())


def test_replicas_that_race_end_up_with_one_ca(site):
    replicas = [site.launch() for _ in range(4)]
    for replica in replicas:
        site.admit(replica)
    site.wait()
    serve_stored(site)
    assert sum(replica.log.count("made a CA") for replica in replicas) == 1
    assert site.bundle() == site.stored()["ca.crt"]
    owners = site.api.get(site.secret)["metadata"]["ownerReferences"]
    assert {owner["uid"] for owner in owners} == {
        site.configuration(phase)["metadata"]["uid"] for phase in PHASES}


def test_no_write_fails_through_a_renewal_and_a_rotation(site, stream):
    # Renewal comes when a third of the lifetime is left, which must outlast a stall of the machine.
    flags = ["--cert-lifetime", "15s", "--ca-lifetime", "24s", "--ca-overlap", "4s"]
    for replica in [site.launch(*flags), site.launch(*flags)]:
        site.admit(replica)
    first = site.stored()
    site.wait()
    with stream() as trails:
        site.replicas[0].wait_until(lambda: any("renewed the certificate" in replica.log
                                                for replica in site.replicas), "a renewal")
        serve_stored(site)
        wait_until(lambda: site.bundle("Mutating") != first["ca.crt"], "a new CA")
        site.start(*flags)
        wait_until(lambda: all(first["ca.crt"] not in site.bundle(phase) for phase in PHASES),
                   "the old CA to go")
        site.wait()
        serve_stored(site)
    assert trails == {"x"}


def test_a_rotation_can_be_asked_for(site, stream):
    site.start("--ca-overlap", "4s")
    old = site.stored()["ca.crt"]
    with stream() as trails:
        site.api.patch(site.secret, {"metadata": {"annotations": {"usher.internal/rotate-ca": ""}}})
        wait_until(lambda: old not in site.bundle("Mutating"), "the old CA to go")
        site.wait()
    assert trails == {"x"}
    assert site.bundle("Mutating") == site.stored()["ca.crt"]
    assert not site.api.get(site.secret)["metadata"].get("annotations")


def test_a_deleted_or_corrupted_secret_is_put_back_as_it_was(site, stream):
    site.start()
    site.start()
    before = site.stored()
    with stream() as trails:
        for key in (None, "tls.key", "ca.crt"):
            if key:
                site.api.patch(site.secret, {"data": {key: encoded("junk")}})
            else:
                site.api.delete(site.secret)
            wait_until(lambda: site.api.try_get(site.secret).ok and site.stored() == before,
                       "the Secret to be back")
    assert trails == {"x"}


def test_a_secret_that_was_lost_while_no_replica_ran_is_made_anew(site, stream):
    site.stop(site.start())
    site.api.delete(site.secret)
    site.start()
    assert site.trail(site.workplace()) == "x"


def test_the_secret_is_not_put_back_after_an_uninstall(site):
    replica = site.start()
    for obj in (*site.references.values(), site.secret):
        site.api.delete(obj)
    for _ in range(2):  # each reply waits for a reconcile pass that began after the request
        replica.client.request("POST", "/mutate/unknown", {"request": {
            "uid": "1", "operation": "CREATE", "object": reference("v1", "Pod", "p")}})
    assert site.api.try_get(site.secret).status == 404


def put_theirs(site, name, hosts=("127.0.0.1",), **changes):
    ca = make_ca(site.folder, f"{name}-ca")
    leaf = make_leaf(site.folder, ca, name, hosts)
    data = {"tls.crt": leaf.cert.read_text(), "tls.key": leaf.key.read_text(),
            "ca.crt": ca.cert.read_text(), **changes}
    site.secret = reference("v1", "Secret", "theirs", site.namespace)
    site.api.apply({**site.secret, "data": {key: encoded(text) for key, text in data.items()}})
    return data


def test_a_secret_of_the_users_may_change_its_ca(site, stream):
    own, flags = site.secret, ["--cert-secret", "theirs", "--ca-overlap", "5s"]
    replica = site.launch(*flags)
    replica.wait_for_log("cannot use the Secret")
    assert not replica.is_ready()
    first = put_theirs(site, "first")
    site.admit(replica)
    site.start(*flags)
    assert site.bundle() == first["ca.crt"]
    with stream() as trails:
        put_theirs(site, "misnamed", hosts=["localhost"])
        replica.wait_for_log("has no subjectAltName for 127.0.0.1")
        put_theirs(site, "keyless", **{"tls.key": first["tls.key"]})
        replica.wait_for_log("cannot use the Secret", times=3)
        assert site.bundle() == first["ca.crt"]
        second = put_theirs(site, "second")
        wait_until(lambda: count(site.bundle("Mutating")) == 2, "both CAs to be published")
        serve_stored(site)
        wait_until(lambda: site.bundle("Mutating") == second["ca.crt"], "the old CA to go")
        site.wait()
    assert trails == {"x"}
    assert site.stored() == second and site.api.try_get(own).status == 404
