"""The knative-service pack through a real API server: as a webhook, and in-tree."""

import pytest
import yaml

from support.admission import in_force
from support.api import reference
from support.packs import assert_outcome, cases_of, dry_run, loose_crd, shown
from support.system import ROOT
from support.usher import review_of

GROUP = "serving.knative.dev"
SOURCE = ROOT / "packs" / "knative-service" / "policy.yaml"


@pytest.fixture(scope="module")
def user(cluster):
    """Serves Knative Services, and gives the name of the tests' user."""
    with cluster.crd(loose_crd(GROUP, "Service", "v1")):
        review = cluster.api.create(
            {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
        yield review["status"]["userInfo"]["username"]


def service(namespace, **container):
    return {**reference(f"{GROUP}/v1", "Service", "hello", namespace),
            "spec": {"template": {"spec": {"containers": [{"image": "hello:1", **container}]}}}}


def test_a_service_is_defaulted_and_then_takes_status_updates(cluster, serve, user):
    api, server = cluster.api, serve("--pack", "knative-service")
    rules = next(yaml.safe_load_all(SOURCE.read_text()))["spec"]["matchConstraints"]
    hooks = [server.configuration(phase, rules["resourceRules"])
             for phase in ("Mutating", "Validating")]
    with in_force(cluster, *hooks):
        made = api.create(service(cluster.namespace()))
        assert made["spec"]["template"]["spec"]["containers"][0]["name"] == "user-container"
        assert made["spec"]["traffic"] == [{"latestRevision": True, "percent": 100}]
        assert made["metadata"]["annotations"][f"{GROUP}/creator"] == user

        for status in ({"observedGeneration": 1}, {"url": "http://hello.example"}):
            api.patch(made, {"status": status}, subresource="status")
        # This review holds the field that Knative's own webhook did not know.
        later = api.patch(made, {"metadata": {"labels": {"team": "a"}}})
        managers = later["metadata"]["managedFields"]
        assert "status" in [manager.get("subresource") for manager in managers]
        assert later["status"] == {"observedGeneration": 1, "url": "http://hello.example"}
        assert later["spec"] == made["spec"]

        refused = api.try_patch(made, {"spec": {"template": {"spec": {"timeoutSeconds": 601}}}})
        assert refused.status == 422 and "spec.template.spec.timeoutSeconds" in refused.message


def test_it_does_not_match_status(usher):
    bad = service("default", name="queue-proxy")
    for subresource, allowed in (("", False), ("status", True)):
        (result,) = usher.check("--pack", "knative-service", "-",
                                stdin=review_of(bad, "UPDATE", bad, subResource=subresource))
        assert result["allowed"] == allowed
    assert result["policies"] == []


def test_its_cases_hold_in_tree(cluster, usher, user):
    api, cases, empty = cluster.api, cases_of("knative-service", user), cluster.namespace()
    for case in cases:
        metadata = case["object"]["metadata"]
        metadata["namespace"] = empty
        if "oldObject" in case:
            metadata["namespace"] = cluster.namespace()
            case["oldObject"]["metadata"]["namespace"] = metadata["namespace"]
            stored = api.create(case["oldObject"])
            metadata["resourceVersion"] = stored["metadata"]["resourceVersion"]
    unmutated = [dry_run(api, case) for case in cases]
    with in_force(cluster, *shown(usher, "knative-service")):
        for case, plain in zip(cases, unmutated):
            assert_outcome(case, dry_run(api, case), plain)
