"""Folders and lists that have no end are refused, with the cause and the place."""

import itertools
import os

import pytest

from support.admission import CONFIG_MAPS, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.driver import Cache, Driver
from support.system import wait_until

POLICY = validating_policy("any", CONFIG_MAPS, validations=[{"expression": "true"}])
TOO_MANY_PATHS = "by more than 1000 paths"


def make_linked_folders(root):
    """25 folders, each with two links to the next. Gives the first."""
    for number in range(25):
        (root / f"f{number}").mkdir(parents=True)
    for number, name in itertools.product(range(24), "ab"):
        (root / f"f{number}" / name).symlink_to(f"../f{number + 1}")
    return root / "f0"


@pytest.mark.parametrize("words", [
    "check -p p.yaml f0", "check -p f0 m.yaml", "check -p p.yaml --with f0 m.yaml", "test f0",
    "test suite.yaml", "serve -p f0", "install --print-rbac -p f0", "audit -p f0"])
def test_links_that_multiply_are_refused(usher, words):
    make_linked_folders(usher.folder)
    usher.write("p.yaml", *POLICY)
    usher.write("m.yaml", reference("v1", "ConfigMap", "m", "default"))
    usher.write("f24/m.yaml", reference("v1", "ConfigMap", "m", "default"))
    usher.write("suite.yaml", {
        "apiVersion": "usher.internal/v1", "kind": "PolicyTest", "policies": ["f0"],
        "tests": [{"name": "a", "object": "m.yaml", "expect": {"allowed": True}}]})
    result = usher.run(*words.split(), status=2)
    assert f"f24 {TOO_MANY_PATHS}" in result.stdout + result.stderr


def test_serve_keeps_its_policies_when_such_links_appear(usher, serve):
    folder = usher.write("policies/p.yaml", *POLICY).parent
    server = serve("-p", folder)
    (folder / "more").symlink_to(make_linked_folders(usher.folder / "links"))
    server.wait_for_log(TOO_MANY_PATHS)
    assert server.client.answers("/readyz")


@pytest.mark.parametrize("words", ["check -p p.yaml f", "check -p f m.yaml", "test f",
                                   "install --print-rbac -p f"])
def test_a_pipe_or_a_device_in_a_folder_is_skipped_with_a_warning(usher, words):
    for folder in (".", "f"):
        usher.write(f"{folder}/p.yaml", *POLICY)
    usher.write("m.yaml", reference("v1", "ConfigMap", "m", "default"))
    usher.write("f/suite.yaml", {
        "apiVersion": "usher.internal/v1", "kind": "PolicyTest",
        "tests": [{"name": "a", "object": "../m.yaml", "expect": {"allowed": True}}]})
    os.mkfifo(usher.folder / "f/pipe.yaml")
    (usher.folder / "f/zero.yaml").symlink_to("/dev/zero")
    said = usher.run(*words.split()).stderr
    assert all(f"f/{name}.yaml is not a regular file" in said for name in ("pipe", "zero"))


def endless(resource, token=str, names=lambda page: [f"o{page}"], **fields):
    """An `intercept` whose lists of a resource always have another page."""
    pages = itertools.count()

    def intercept(request):
        if not request.route.endswith(f"/{resource}") or request.command != "GET":
            return False
        page = next(pages)
        items = [{"metadata": {"name": name}} for name in names(page)]
        metadata = {"continue": token(page)}
        return not request.reply(200, {"metadata": metadata, "items": items, **fields})
    return intercept


@pytest.mark.parametrize("pages, cause", [
    ({"token": lambda page: "same"}, "repeats a continue token"),
    ({"token": lambda page: str(page % 5)}, "repeats a continue token"),
    ({"names": lambda page: ["same"]}, "repeats a page of objects"),
    ({"names": lambda page: [f"{page}-{n}" for n in range(20_000)]},
     "has sent over 300000 objects"),
])
def test_a_list_without_end_is_refused(api_proxy, tmp_path, pages, cause):
    api_proxy.intercept = endless("pods", **pages)
    with Driver(tmp_path, kubeconfig=api_proxy.kubeconfig()) as client:
        error = client.run(do="list", apiVersion="v1", resource="pods")["error"]
    assert f"the list of /api/v1/pods does not end: the server {cause}" in error


def test_a_server_that_only_ever_offers_a_newer_snapshot_is_refused(api_proxy, tmp_path):
    tokens = itertools.count()
    api_proxy.intercept = lambda request: not request.reply(
        410, status_of(410, "Expired", metadata={"continue": str(next(tokens))}))
    with Driver(tmp_path, kubeconfig=api_proxy.kubeconfig()) as client:
        assert "410" in client.run(do="list", apiVersion="v1", resource="pods", span=True)["error"]


@pytest.mark.parametrize("words, resource, status", [
    ("doctor", "validatingwebhookconfigurations", 0),
    ("explain m.yaml", "validatingwebhookconfigurations", 0),
    ("audit -p p.yaml", "configmaps", 2),
    ("uninstall --yes", "validatingwebhookconfigurations", 2),
])
def test_a_command_names_the_list_that_does_not_end(api_proxy, usher, words, resource, status):
    """doctor and explain report it as a check that they could not make."""
    usher.write("p.yaml", *POLICY)
    usher.write("m.yaml", reference("v1", "ConfigMap", "m", "default"))
    api_proxy.intercept = endless(resource, token=lambda page: "same")
    result = usher.run(*words.split(), "--kubeconfig", api_proxy.kubeconfig(), status=status)
    assert f"{resource} does not end" in " ".join((result.stdout + result.stderr).split())


def test_doctor_holds_only_so_much_of_a_list(api_proxy, usher):
    """Each object gets a copy of the list's apiVersion, so small pages fill the memory."""
    api_proxy.intercept = endless("validatingwebhookconfigurations", apiVersion="v" * 200_000,
                                  names=lambda page: [f"{page}-{n}" for n in range(100)])
    result = usher.run("doctor", "--kubeconfig", api_proxy.kubeconfig())
    assert "the memory limit of 256 MiB" in " ".join((result.stdout + result.stderr).split())


def test_a_cache_reports_a_list_without_end_and_recovers(cluster, api_proxy, tmp_path):
    api_proxy.intercept = endless("configmaps", token=lambda page: "same")
    with Cache(tmp_path, api_proxy.kubeconfig(), apiVersion="v1", kind="ConfigMap",
               namespace=cluster.namespace()) as cache:
        wait_until(lambda: "repeats a continue token" in cache.log, "the cause")
        api_proxy.intercept = lambda request: False
        cache.wait_for("current", [])
