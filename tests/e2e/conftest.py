"""Fixtures of the end-to-end tests. USHER names the binary under test (default: build/usher)."""

import contextlib

import pytest
import yaml

from support.api_proxy import ApiProxy
from support.cluster import Cluster
from support.images import Cosign, Registry, SharedImages
from support.installer import Installation
from support.isolation import is_isolated, isolate
from support.lab import Lab
from support.mock_registry import MockRegistry
from support.pod_cluster import PodCluster
from support.recorder import Recorder
from support.replicas import Site
from support.system import unavailable
from support.usher import Server, Usher


def pytest_configure():
    isolate()
    # yaml.safe_load then parses in C, which is many times faster.
    yaml.SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@pytest.fixture(scope="session")
def own_network():
    """For each test that names a registry, which must not run where the name could reach one."""
    if not is_isolated():
        unavailable("tests of registries need a network namespace, and so user namespaces")


@pytest.fixture(scope="session")
def registry(own_network, tmp_path_factory):
    """A real registry on loopback, with no TLS and no login."""
    with Registry(tmp_path_factory.mktemp("registry")) as shared:
        yield shared


@pytest.fixture(scope="session")
def private_registry(own_network, tmp_path_factory):
    """Another, with a CA of its own and Basic authentication."""
    with Registry(tmp_path_factory.mktemp("private-registry"), private=True) as shared:
        yield shared


@pytest.fixture(scope="session")
def cosign(own_network, tmp_path_factory):
    return Cosign(tmp_path_factory.mktemp("cosign"))


@pytest.fixture(scope="session")
def images(registry, cosign):
    """Signed and unsigned images in `registry`."""
    return SharedImages(registry, cosign)


@pytest.fixture
def mirror(registry, tmp_path):
    """A mock in front of `registry`, which can hold requests, fail them and list them."""
    with MockRegistry(tmp_path, upstream=registry) as own:
        yield own


@pytest.fixture
def usher(tmp_path):
    """Runs commands in the test's own folder."""
    return Usher(tmp_path)


@pytest.fixture
def serve(tmp_path):
    """serve(*args) gives a ready `usher serve`, which is stopped after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(Server(tmp_path, *args, **options))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """The control plane that all tests share, since one takes seconds to start.

    Leave it as you found it. A test that needs other flags or a restart makes its own Cluster.
    """
    with Cluster(tmp_path_factory.mktemp("cluster")) as shared:
        yield shared


@pytest.fixture
def space(cluster):
    """The name of a fresh namespace in the shared cluster."""
    return cluster.namespace()


@pytest.fixture
def recorder(tmp_path):
    with Recorder(tmp_path) as webhook:
        yield webhook


@pytest.fixture(scope="session")
def shared_lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as shared:
        yield shared


@pytest.fixture(scope="module")
def lab(shared_lab):
    """A cluster with no webhooks yet, for one module to fill: see support/lab.py."""
    shared_lab.restart_after_params()
    yield shared_lab
    shared_lab.clear()


@pytest.fixture
def site(cluster, tmp_path):
    """An installation in the shared cluster, with no replica yet."""
    with Site(cluster, tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def pod_cluster(tmp_path_factory):
    """A cluster that runs pods, for the tests of one file."""
    with PodCluster(tmp_path_factory.mktemp("pods")) as own:
        yield own
    assert not own.kubelet.faults


@pytest.fixture
def here(pod_cluster, usher):
    """A fresh name and namespace in that cluster, to install usher under."""
    installation = Installation(pod_cluster, usher)
    yield installation
    installation.discard()


@pytest.fixture
def api_proxy(cluster):
    """A proxy in front of the shared cluster's API server."""
    with ApiProxy(cluster) as proxy:
        yield proxy
