"""doctor and explain on older API servers, for which a proxy in front of the real one stands in."""

import json
import re

import pytest

from support.api import reference
from support.api_proxy import ApiProxy
from support.lab import Diagnosis


def as_release(minor):
    """Lists lack an empty `items`, and metrics that came later are missing."""
    later = [name for name, since in (("request_total", 23), ("fail_open_count", 24))
             if minor < since]

    def intercept(request):
        if request.route == "/version":
            request.reply(200, {"major": "1", "minor": str(minor), "gitVersion": f"v1.{minor}.4"})
        elif request.route == "/metrics":
            lines = request.ask_upstream().read().decode().splitlines(keepends=True)
            request.reply(200, "".join(line for line in lines
                                       if not any(f"_webhook_{name}" in line for name in later)))
        elif request.command == "GET" and "limit" in request.query:
            response = request.ask_upstream()
            body = json.load(response)
            request.reply(response.status, {key: value for key, value in body.items()
                                            if key != "items" or value})
        else:
            return False
        return True
    return intercept


def write_endpoints(hook):
    addresses = [{"ip": pod["status"]["podIP"], "targetRef": {
        "kind": "Pod", "namespace": hook.name, "name": pod["metadata"]["name"]}}
        for pod in hook.pods]
    hook.lab.api.create({**reference("v1", "Endpoints", "web", hook.name), "subsets": [
        {"addresses": addresses, "ports": [{"name": "https", "port": 9443}]}]})
    return hook


@pytest.fixture(scope="module")
def hooks(lab):
    made = [write_endpoints(lab.webhook("older-sound", replicas=2)),
            write_endpoints(lab.webhook("older-ignore", failurePolicy="Ignore")),
            write_endpoints(lab.webhook("older-no-slice", replicas=2)),
            lab.webhook("older-only-slice", replicas=2),
            lab.backend("older-unready", ready=False, listen=None).register()]
    lab.api.delete(reference("discovery.k8s.io/v1", "EndpointSlice", "web", "older-no-slice"))
    lab.settle()
    return {hook.name: hook for hook in made}


@pytest.fixture
def older(lab, hooks, usher):
    with ApiProxy(lab) as proxy:
        def run(minor, *args, forbidden="-"):
            def intercept(request):
                if forbidden not in request.route.split("/"):
                    return as_release(minor)(request)
                request.reply(403, {"kind": "Status", "apiVersion": "v1", "code": 403,
                                    "reason": "Forbidden", "message": f"{forbidden} is forbidden"})
                return True
            proxy.intercept = intercept
            return usher.run(*args, "-o", "json", "--kubeconfig", proxy.kubeconfig(), status=None)
        yield run


@pytest.mark.parametrize("minor", [22, 23])
def test_missing_metrics_are_not_taken_for_no_call(older, minor):
    seen = Diagnosis(older(minor, "doctor", "older-ignore"))
    assert seen.status == 0
    assert "came in Kubernetes 1.24" in seen.unchecked("older-ignore")["failing-open"]
    assert not [entry for entry in seen.json["unchecked"]
                if re.search("no call|is not a list", entry["reason"])]


def test_endpoints_count_and_not_slices(older):
    # The real server behind the proxy routes by slices, so its calls are kept out of this.
    seen = Diagnosis(older(30, "doctor", "--read-only"))
    assert seen.findings("older-sound") == seen.findings("older-no-slice") == []
    assert "routes by Endpoints" in json.dumps(seen.finding("older-only-slice",
                                                            "no-ready-endpoints"))
    assert Diagnosis(older(30, "doctor", "older-only-slice")).findings("older-only-slice") == []


def test_slices_stand_in_for_endpoints_that_cannot_be_read(older):
    seen = Diagnosis(older(30, "doctor", "--read-only", "older-unready", forbidden="endpoints"))
    assert "no-ready-endpoints" in seen.ids("older-unready")


def test_explain_reads_lists_without_items(older, usher):
    path = usher.write("new.json", reference("v1", "ConfigMap", "new", "older-sound"))
    (result,) = json.loads(older(30, "explain", path).stdout)["results"]
    assert result["allowed"] and result["unchecked"] == []
    assert [step["learntFrom"] for step in result["steps"] if step["outcome"] == "allowed"] == [
        "review"]
