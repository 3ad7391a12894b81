"""`usher serve --adopt`: other engines' objects as policies, with and without --register."""

import contextlib

import pytest

from support.admission import policy_exception, settle
from support.api import reference, succeeded
from support.api_proxy import ApiProxy, status_of
from support.engines import (constraint_crd, engine_crds, forbidding, forbidding_constraint,
                             forbidding_legacy, forbidding_template, install_crds, pattern_policy,
                             reading_rules, rego_template, remove_crds, serving)
from support.replicas import force_reconcile, path_of, refusing, sample, versions
from support.system import unique_name, wait_until
from support.usher import review_of
from support.wire import metrics

TYPO = {"validations": [{"expression": "object.metadata.name.startWith('a') && 'b'.siz() > 0"}]}


@pytest.fixture(scope="module", autouse=True)
def crds(cluster):
    kinds = ("ValidatingPolicy", "NamespacedValidatingPolicy", "PolicyException", "ClusterPolicy")
    with serving(cluster, *engine_crds("kyverno", *kinds), *engine_crds("gatekeeper")):
        yield


@pytest.fixture
def put(cluster):
    """put(obj) applies an object, which is deleted after the test, and gives the warnings."""
    with contextlib.ExitStack() as stack:
        def apply(obj):
            reply = cluster.api.try_apply(obj)
            succeeded(reply)
            url = cluster.api.url(obj)
            stack.callback(cluster.api.request, "DELETE", url)
            return " ".join(reply.warnings)
        yield apply


def adopt(site, engine, **config):
    site.grant(reading_rules(engine))
    site.configure(adopt=engine, **config)


def denial(site, namespace, label="bad"):
    reply = site.api.dry_run(sample(namespace, **{label: "yes"}))
    return "" if reply.ok else reply.message


def wait_for_denial(site, namespace, text, label="bad"):
    wait_until(lambda: text in denial(site, namespace, label), f"a denial with '{text}'")


def wait_until_allowed(site, namespace, label="bad"):
    wait_until(lambda: not denial(site, namespace, label), "the write to be allowed")


def wait_for_event(site, obj, reason, text):
    namespace, name = obj["metadata"].get("namespace", "default"), obj["metadata"]["name"]
    url = f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name}"
    wait_until(lambda: any(event["reason"] == reason and text in event["message"]
                           for event in succeeded(site.api.request("GET", url))["items"]),
               f"an Event with '{text}'")


def failing_lists(resource):
    def intercept(request):
        if request.route.endswith(resource):
            request.reply(503, status_of(503, "ServiceUnavailable"))
            return True
    return intercept


def test_kyverno_objects_are_checked_and_enforced(site, put):
    namespace, trusted = site.workplace(), site.workplace()
    policy = forbidding(unique_name("p"))
    name = policy["metadata"]["name"]
    put(policy)
    adopt(site, "kyverno", exceptionNamespaces=trusted)
    replica = site.start()
    assert f"Policy {name} failed: no bad" in denial(site, namespace)
    assert not put(forbidding_legacy(unique_name("legacy"), "old"))
    wait_for_denial(site, namespace, "no old", "old")

    # A write to the status compiles nothing and registers nothing.
    site.wait()
    loads, registered = replica.log.count("loaded the policies"), versions(site)
    site.api.patch(policy, {"status": {"conditionStatus": {"ready": True}}}, subresource="status")
    site.api.patch(policy, {"metadata": {"finalizers": []}})
    force_reconcile(replica)
    assert (replica.log.count("loaded the policies"), versions(site)) == (loads, registered)

    reply = site.api.try_apply(forbidding(name, **TYPO))
    assert reply.status == 422
    assert f"ValidatingPolicy/{name}: spec.validations[0].expression, at `" in reply.message
    assert "validate.pattern" in site.api.dry_run(pattern_policy("old")).message

    elsewhere = policy_exception("mine", namespace, "ValidatingPolicy", name)
    assert f"--exception-namespace {namespace}" in put(elsewhere)
    wait_for_event(site, elsewhere, "Doubtful", "is not in force")
    assert denial(site, namespace)
    for place in (trusted, site.namespace):
        exception = policy_exception("ours", place, "ValidatingPolicy", name)
        assert not put(exception)
        wait_until_allowed(site, namespace)
        site.api.delete(exception)
        wait_for_denial(site, namespace, "no bad")

    site.api.delete(policy)
    wait_until_allowed(site, namespace)
    with site.changing():
        site.configure()
    assert [entry["name"] for entry in site.configuration("Validating")["webhooks"]] == [
        "guard.usher.internal"]


def test_an_invalid_object_keeps_its_last_good_version(site, put):
    namespace, name = site.workplace(), unique_name("p")
    adopt(site, "kyverno")
    put(forbidding(name))
    replica = site.start()
    with site.unreachable():
        put(forbidding(name, **TYPO))
    wait_for_event(site, forbidding(name), "Broken", "spec.validations[0].expression")
    put(forbidding(unique_name("other"), "worse"))
    wait_for_denial(site, namespace, "no worse", "worse")
    assert "no bad" in denial(site, namespace)
    assert (metrics(replica)["usher_broken_adopted_objects"],
            metrics(replica)["usher_broken_configmaps"]) == (1, 0)
    reply = site.api.try_patch(forbidding(name), {"metadata": {"labels": {"owner": "me"}}})
    assert reply.ok and "spec.validations[0]" in reply.warnings[0]

    site.stop(replica)
    site.start()
    assert f"the ValidatingPolicy {name} is broken" in denial(site, namespace)
    put(forbidding(name))
    wait_until_allowed(site, namespace, "good")


def test_what_usher_cannot_run_is_refused_only_once_it_enforces_all(site, put):
    adopt(site, "gatekeeper", mode="warn")
    site.start()
    rego = rego_template("OnlyRego")
    reply = site.api.dry_run(rego)
    assert reply.ok and "would have been denied" in reply.warnings[0]
    with site.changing():
        site.configure(adopt="gatekeeper", skipUnsupported="true")
    reply = site.api.dry_run(rego)
    assert reply.ok and "usher skips the ConstraintTemplate 'onlyrego'" in reply.warnings[0]
    with site.changing():
        site.configure(adopt="gatekeeper")
    assert "it has only Rego" in site.api.dry_run(rego).message


def test_constraint_kinds_come_and_go(site, put, usher):
    namespace, crd = site.workplace(), constraint_crd("NoLabel")
    site.grant(reading_rules("gatekeeper"))
    replica = site.start("--adopt", "gatekeeper")
    install_crds(site.cluster, crd)
    try:
        assert "has no template" in put(forbidding_constraint("NoLabel", "first"))
        assert not put(forbidding_template("NoLabel"))
        wait_for_denial(site, namespace, "[first] no bad")
        # Only the replica's flag adopts the engine.
        assert "NoLabel" in usher.run("policy", "list", "--kubeconfig", site.cluster.kubeconfig,
                                      "--name", site.name, "-n", site.namespace).stdout
        reply = site.api.dry_run(forbidding_constraint("NoLabel", "second", label=7))
        assert "NoLabel/second: spec.parameters.label" in reply.message
        put(forbidding_constraint("NoLabel", "first", "worse"))
        wait_for_denial(site, namespace, "[first] no worse", "worse")
    finally:
        remove_crds(site.cluster, crd)
    replica.wait_for_log("a kind that held policies is gone")
    wait_until_allowed(site, namespace, "worse")


def test_stale_or_failing_discovery_loses_no_constraint(site, put):
    namespace, group = site.workplace(), "/apis/constraints.gatekeeper.sh/v1beta1"
    adopt(site, "gatekeeper")

    def stale(request):
        if request.route == group:
            request.reply(200, {"kind": "APIResourceList", "apiVersion": "v1", "resources": [],
                                "groupVersion": group.removeprefix("/apis/")})
            return True

    with serving(site.cluster, constraint_crd("Hidden")), ApiProxy(site.cluster, stale) as proxy:
        put(forbidding_template("Hidden"))
        put(forbidding_constraint("Hidden", "first"))
        replica = site.start(kubeconfig=proxy.kubeconfig(site.kubeconfig))
        assert "[first] no bad" in denial(site, namespace)
        proxy.intercept = failing_lists(group)
        force_reconcile(replica)
        site.wait("incomplete")
        assert "[first] no bad" in denial(site, namespace)
        site.stop(replica)


def test_a_kind_that_cannot_be_listed_is_never_taken_for_empty(site, put, api_proxy):
    namespace, through = site.workplace(), api_proxy.kubeconfig(site.kubeconfig)
    adopt(site, "kyverno")
    put(forbidding(unique_name("p")))
    first = site.start(kubeconfig=through)
    api_proxy.intercept = failing_lists("/validatingpolicies")
    site.put("other", *refusing("other", binding={"validationActions": ["Warn"]}))
    site.wait("incomplete")
    assert "validatingpolicies.policies.kyverno.io" in site.annotation("refused")
    wait_until(lambda: len(site.entries("Validating")) == 2, "the other policy to be registered")
    wait_for_event(site, site.config_map(f"{site.name}-config"), "Refused", "cannot list")
    assert first.is_ready() and "no bad" in denial(site, namespace)

    # A fresh replica that lacks the permission says so, is not ready, and unregisters nothing.
    site.stop(first)
    fresh = site.launch(kubeconfig=site.account("blind"))
    fresh.wait_for_log("cannot list validatingpolicies.policies.kyverno.io")
    assert "grant usher the RBAC rule" in fresh.log and not fresh.is_ready()
    site.balancer.ports.append(fresh.port)
    wait_for_denial(site, namespace, "its kind cannot be read", "good")
    site.grant(reading_rules("kyverno"), "blind")
    fresh.wait_until(fresh.is_ready, "it was ready")
    site.wait()
    assert "no bad" in denial(site, namespace) and not denial(site, namespace, "good")


def test_a_replica_whose_watches_lag_follows_the_other(site, put, api_proxy):
    namespace, name = site.workplace(), unique_name("p")
    adopt(site, "kyverno")
    put(forbidding(name))
    api_proxy.intercept = lambda request: (request.is_watch and "kyverno.io" in request.route
                                           and request.hang())
    lagging = site.start(kubeconfig=api_proxy.kubeconfig(site.kubeconfig))
    current = site.launch()
    current.wait_until(current.is_ready, "it was ready")
    put(forbidding(name, "worse"))
    wait_for_denial(site, namespace, "no worse", "worse")
    settle(site.cluster, *site.references.values())
    registered = versions(site)
    force_reconcile(lagging)
    assert versions(site) == registered and not denial(site, namespace)
    site.stop(lagging)


def test_a_new_replica_reads_a_replaced_group_from_history(site, put):
    namespace, first = site.workplace(), forbidding(unique_name("first"))
    adopt(site, "kyverno")
    put(first)
    site.start()
    [old] = site.entries("Validating")
    put(forbidding(unique_name("second"), "worse"))
    site.api.delete(first)
    wait_until_allowed(site, namespace)
    late = site.admit(site.launch())
    reply = late.client.request("POST", path_of(old), review_of(sample(namespace, bad="yes")))
    assert "no bad" in reply.json["response"]["status"]["message"]


def test_a_tenant_affects_only_its_own_namespace(site, put):
    careless, greedy, other = (site.workplace() for _ in range(3))
    adopt(site, "kyverno")
    put(forbidding("own", namespace=careless, **TYPO))
    lookup = [{"expression": "resource.List('v1', 'secrets').items.size() >= 0"}]
    put(forbidding("reads", namespace=careless, validations=lookup))
    for name in "abc":
        put(forbidding(name, namespace=greedy,
                       validations=[{"expression": "false", "message": "x" * 200_000}]))
    put(forbidding("own", namespace=other))
    site.start()
    assert "no bad" in denial(site, other) and not denial(site, other, "good")
    assert not denial(site, site.workplace())
    wait_for_event(site, reference("", "", "c", greedy), "Broken", "more than 512 KiB")
    assert "broken" not in put(forbidding("more", "worse", other))
    wait_for_denial(site, other, "no worse", "worse")


def test_without_register_the_objects_join_the_files(cluster, usher, serve, put, api_proxy):
    def message(label):
        review = review_of(sample("default", **{label: "yes"}))
        return server.review("/validate", review).get("status", {}).get("message", "")

    name = unique_name("p")
    put(forbidding(name, "worse"))
    path = usher.write("own.yaml", *refusing("own"))
    api_proxy.intercept = failing_lists("/validatingpolicies")
    server = serve("--adopt", "kyverno", "-p", path, "--kubeconfig", api_proxy.kubeconfig(),
                   ready_path="/livez")
    server.wait_for_log("cannot list validatingpolicies")
    assert not server.client.answers("/readyz")
    assert server.client.request("POST", "/validate", review_of(sample("default"))).status == 500

    api_proxy.intercept = lambda request: False
    server.wait_until(lambda: server.client.answers("/readyz"), "it was ready")
    assert "no worse" in message("worse") and "own says no" in message("bad")
    put(forbidding(name, **TYPO))
    server.wait_for_log("a policy is broken")
    usher.write("own.yaml", *refusing("renamed"))
    wait_until(lambda: "renamed says no" in message("bad"), "the file to be loaded again")
    assert "no worse" in message("worse")
    cluster.api.delete(forbidding(name))
    wait_until(lambda: not message("worse"), "the policy to go")


@pytest.mark.parametrize("flags, error", [
    (["--adopt", "kyverno"], "--adopt needs a cluster"),
    (["--adopt", "native"], "only for audits"),
    (["--adopt", "opa"], "--adopt must be gatekeeper, kyverno or native, not 'opa'"),
    (["--exception-namespace", "shop"], "--exception-namespace needs --adopt")])
def test_bad_flags(usher, flags, error):
    assert error in usher.run("serve", *flags, status=2).stderr
