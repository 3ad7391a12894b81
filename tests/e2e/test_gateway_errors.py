"""A gateway in front of the API server answers each request of a command in turn with its own page.

The command must then conclude what it concludes without the fault, or else name the request.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.admission import in_force, rule, validating_policy
from support.api import reference
from support.api_proxy import ApiProxy, status_of
from support.lab_servers import respond

PAGES = {
    "404": lambda request: request.reply(404, "404 page not found\n",
                                         {"Content-Type": "text/plain"}),
    "empty": lambda request: request.reply(200, {}),
}
NAMESPACE = "gateway-sound"


def config_map(name):
    return reference("v1", "ConfigMap", name, NAMESPACE)


@pytest.fixture(scope="module")
def scene(lab):
    """A webhook and a policy that work, and a webhook whose Service is missing."""
    lab.webhook(NAMESPACE, "Mutating", respond)
    lab.site("gateway-leftover").register()
    lab.api.create(config_map("param"))
    lab.settle()
    with in_force(lab, *validating_policy(
            "gateway-policy", [rule("", "v1", "configmaps")],
            paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
            validations=[{"expression": "object.metadata.name != 'forbidden'"}],
            binding={"paramRef": {"name": "param", "namespace": NAMESPACE,
                                  "parameterNotFoundAction": "Deny"},
                     "matchResources": {"namespaceSelector": {
                         "matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}}})):
        yield


@pytest.fixture
def run(lab, scene, usher):
    """Runs a command while `page` answers one (method, route). Also gives all that were asked."""
    def through_gateway(args, failing=None, page=None):
        asked = set()

        def intercept(request):
            asked.add((request.command, request.route))
            if (request.command, request.route) == failing:
                page(request)
            elif request.route == "/metrics":  # the real ones are most of the cost of a run
                request.reply(200, "apiserver_current_inflight_requests 1\n")
            else:
                return False
            return True

        with ApiProxy(lab, intercept) as proxy:
            return usher.run(*args, "--kubeconfig", proxy.kubeconfig(), status=None), asked
    return through_gateway


def fail_each_request(run, args, page, conclusions):
    """`conclusions` gives the set of claims that a command's JSON output makes."""
    sound, asked = run(args)
    expected = conclusions(json.loads(sound.stdout))

    def fault_of(failing):
        result, _ = run(args, failing, page)
        claims = conclusions(json.loads(result.stdout)) if result.stdout else set()
        told = result.stdout + result.stderr
        is_named = failing[1].partition("/proxy")[0] in told
        if claims - expected or (claims != expected and not is_named):
            return failing, claims ^ expected, result.stderr
        return None

    with ThreadPoolExecutor(2) as pool:
        assert [fault for fault in pool.map(fault_of, sorted(asked)) if fault] == []
    return expected


def diagnosis(output):
    return {*((finding["configuration"], finding["id"]) for finding in output["findings"]),
            *((hook["configuration"], "answers") for hook in output["webhooks"]
              if hook.get("proof"))}


def explanation(output):
    return {claim for result in output["results"] for claim in (
        ("allowed", result.get("allowed")),
        *((step["name"], step["outcome"]) for step in result["steps"]
          if not step.get("unchecked") and step["outcome"] != "skipped")) if claim[1] is not None}


def test_doctor_neither_invents_a_fault_nor_drops_one_in_silence(run):
    found = fail_each_request(run, ["doctor", "-o", "json"], PAGES["404"], diagnosis)
    assert {("gateway-leftover", "service-missing"), (NAMESPACE, "answers")} <= found


def test_doctor_does_not_take_a_page_for_metrics_without_failures(run, lab):
    with lab.temporary_webhooks():
        lab.webhook("gateway-ignored", failurePolicy="Ignore")
        lab.settle()
        result, _ = run(["doctor", "gateway-ignored"], ("GET", "/metrics"), PAGES["empty"])
    assert "not checked: GET /metrics: the reply is not" in result.stdout


# With --read-only there is no dry run, so the verdict rests on what was read.
@pytest.mark.parametrize("page, name, flags, allowed", [
    ("empty", "fine", [], True), ("404", "forbidden", ["--read-only"], False)])
def test_explain_gives_no_verdict_on_the_strength_of_an_error(run, usher, page, name, flags,
                                                              allowed):
    args = ["explain", usher.write("object.yaml", config_map(name)), "-o", "json", *flags]
    assert ("allowed", allowed) in fail_each_request(run, args, PAGES[page], explanation)


def test_a_list_that_is_not_found_does_not_prove_a_name_unknown(run):
    policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
    result, _ = run(["doctor", "gateway-policy"], ("GET", policies),
                    lambda request: request.reply(404, status_of(404, "NotFound")))
    assert policies in result.stdout + result.stderr and "is called" not in result.stderr


def test_an_object_that_cannot_be_read_is_not_called_missing(run, usher):
    args = ["explain", usher.write("object.yaml", config_map("param")), "--operation", "UPDATE"]
    result, _ = run(args, ("GET", f"/api/v1/namespaces/{NAMESPACE}/configmaps/param"), PAGES["404"])
    assert result.returncode == 2 and "cannot read the stored object" in result.stderr
