"""What `serve --register` writes into its two webhook configurations."""

import json
import signal

import pytest

from support import argo
from support.admission import in_force, json_patch, mutating_policy, rule, validating_policy
from support.api import reference, succeeded
from support.replicas import CONFIG_MAPS, PHASES, appending, refusing, sample
from support.system import ROOT, unique_name, wait_until
from support.widgets import widget, widget_crd
from support.wire import metrics, wait_for_metric

EVERYTHING = [rule("*", "*", "*", ["CREATE"])]


def condition(expression):
    return [{"name": "only", "expression": expression}]


def selecting(**labels):
    return {"matchResources": {"objectSelector": {"matchLabels": labels}}}


def test_a_running_workflows_updates_never_reach_usher(site, cluster):
    pack = (ROOT / "packs/argo-ttl/policy.yaml").read_text()
    site.put(f"{site.name}-pack-argo-ttl", **{"policy.yaml": pack, "settings": '{"default":"2h"}'})
    with cluster.crd(argo.workflow_crd()):
        replica = site.start()
        made = site.api.create(argo.workflow("train", site.workplace()))
        assert made["spec"]["ttlStrategy"] == {"secondsAfterCompletion": 7200}
        assert replica.calls("mutate") == 1
        for step in range(5):
            site.api.patch(made, {"status": {"step": step}})
        assert replica.calls("mutate") == 1
        site.api.patch(made, {"metadata": {"labels": {argo.COMPLETED: "true"}}})
        # The API server runs admission again if it has to retry the update.
        assert replica.calls("mutate") > 1
    [entry] = site.entries("Mutating")
    assert entry["rules"] == [{**argo.WORKFLOWS[0], "scope": "*"}]
    assert (entry["failurePolicy"], entry["timeoutSeconds"]) == ("Ignore", 5)
    assert site.entries("Validating") == []


def test_each_policy_runs_once_whatever_its_group(site):
    site.put("all", *appending("a", "a"), *appending("b", "b", failurePolicy="Ignore"),
             *appending("c", "c"), *appending("d", "d", binding=selecting(extra="yes")),
             *appending("e", "", reinvocationPolicy="IfNeeded"))
    site.start()
    assert site.groups("Mutating") == [["a/a", "c/c"], ["b/b"], ["d/d"], ["e/e"]]
    assert [entry["reinvocationPolicy"] for entry in site.entries("Mutating")] == [
        "Never", "Never", "Never", "IfNeeded"]
    namespace = site.workplace()
    assert site.trail(namespace) == "acb"
    assert site.trail(namespace, extra="yes") == "acbd"


def outcome(reply):
    """What the client sees, without the prefix that the API server adds to a webhook's denial."""
    if reply.ok:
        return reply.json["metadata"].get("annotations"), sorted(reply.warnings)
    return reply.status, "says no" in reply.message, "no such key" in reply.message


def annotating(name, rules, value, **spec):
    patch = f"[JSONPatch{{op: 'add', path: '/metadata/annotations/{name}', value: {value}}}]"
    return mutating_policy(name, rules, mutations=[json_patch(patch)], **spec)


def mixed_set(group, site_name):
    erring = condition("object.metadata.labels.level == 'high'")
    spares = [{"name": "spares", "expression": "!('system:nodes' in request.userInfo.groups)"}]
    both = refusing("both-selectors", binding=selecting(second="yes"))
    both[0]["spec"]["matchConstraints"]["objectSelector"] = {"matchLabels": {"first": "yes"}}
    named = [{**CONFIG_MAPS[0], "resourceNames": ["special"]}]
    documents = [
        *both,
        *refusing("errs-closed", matchConditions=erring, binding=selecting(kind="closed")),
        *refusing("errs-open", matchConditions=erring, failurePolicy="Ignore",
                  binding=selecting(kind="open")),
        *refusing("errs-warns", matchConditions=erring,
                  binding={"validationActions": ["Warn"], **selecting(kind="warns")}),
        *refusing("errs-by-name", named, matchConditions=erring, binding=selecting(kind="named")),
        *refusing("by-whom", matchConditions=[*erring, *spares], binding=selecting(kind="whom")),
        *annotating("errs-mutating", CONFIG_MAPS, "'yes'", matchConditions=erring,
                    binding=selecting(kind="mutating")),
        *annotating("high", CONFIG_MAPS, "'yes'", matchConditions=erring, failurePolicy="Ignore"),
        *annotating("as-v2", [rule(group, "v2", "widgetry")], "object.apiVersion"),
        *(document for version in ("v1", "v2") for document in validating_policy(
            f"sees-{version}", [rule(group, version, "widgetry")], {"validationActions": ["Warn"]},
            validations=[{"expression": "false",
                          "messageExpression": "string(object.apiVersion)"}])),
    ]
    for document in documents[1::2]:
        document["spec"].setdefault("matchResources", {})["namespaceSelector"] = {
            "matchLabels": {"site": site_name}}
    return documents


def outcomes(site, group, namespace, stored):
    def annotated(obj):
        obj["metadata"]["annotations"] = {"start": "yes"}
        return obj

    replies = {}
    for kind in ("closed", "open", "warns", "named", "whom", "mutating"):
        for name in ("plain", "special"):
            for more in ({}, {"level": "low"}, {"level": "high"}, {"level": "high", "bad": "1"}):
                obj = annotated(sample(namespace, name, kind=kind, **more))
                replies[kind, name, json.dumps(more)] = site.api.dry_run(obj)
    for version in ("v1", "v2"):
        replies[version] = site.api.dry_run(annotated(widget(group, "w", namespace, version)))
    # The old labels meet the policy's selector, and the new ones the binding's.
    relabel = {"metadata": {"labels": {"first": None, "second": "yes", "bad": "1"}}}
    replies["relabelled"] = site.api.try_patch(stored, relabel, dryRun="All")
    return {case: outcome(reply) for case, reply in replies.items()}


def test_a_mixed_set_has_the_outcomes_that_it_has_in_tree(site, cluster):
    group, namespace = unique_name("mixed") + ".example.com", site.workplace()
    documents = mixed_set(group, site.name)
    stored = site.api.create(sample(namespace, "stored", first="yes"))
    with cluster.crd(widget_crd(group, ("v1", "v2"))):
        with in_force(cluster, *documents):
            in_tree = outcomes(site, group, namespace, stored)
        site.put("mixed", *documents)
        site.start()
        assert outcomes(site, group, namespace, stored) == in_tree
    assert in_tree["relabelled"] == (422, True, False)
    assert in_tree["v1"][0]["as-v2"] == f"{group}/v2"
    assert [warning[-2:] for warning in in_tree["v1"][1]] == ["v1", "v2"]
    pushed = {members[0].split("/")[0] for phase in PHASES
              for members, entry in zip(site.groups(phase), site.entries(phase))
              if "matchConditions" in entry}
    assert pushed == {"by-whom", "errs-mutating", "errs-open", "high"}


def test_a_mutating_selector_sees_the_labels_that_an_earlier_webhook_added(site):
    """Unlike in-tree, as docs/differences.md says."""
    label = json_patch("[JSONPatch{op: 'add', path: '/metadata/labels/added', value: 'yes'}]")
    site.put("both", *mutating_policy("a", CONFIG_MAPS, mutations=[label]),
             *appending("b", "b", binding=selecting(added="yes")))
    site.start()
    assert site.trail(site.workplace(), any="label") == "b"


def test_warnings_never_fail_closed(site):
    site.put("warns", *refusing("warns", binding={"validationActions": ["Warn", "Audit"]}))
    site.put("denies", *refusing("denies"), *appending("adds"))
    site.start()
    assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Fail", "Ignore"]
    with site.changing():
        site.configure(mode="warn")
    assert all(entry["failurePolicy"] == "Ignore"
               for phase in PHASES for entry in site.entries(phase))
    reply = site.api.dry_run(sample(site.workplace(), bad="yes"))
    assert succeeded(reply)["data"]["trail"] == ""
    assert all(words in "".join(reply.warnings)
               for words in ("would have changed", "would have been denied", "warns says no"))


def test_fail_closed_webhooks_wait_for_a_probe(site):
    site.put("first", *refusing("first"))
    namespace = site.workplace()
    with site.unreachable():
        replica = site.launch()
        site.wait("probing")
        assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Ignore"]
        assert site.api.dry_run(sample(namespace)).ok
    site.admit(replica)
    site.wait()
    assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Fail"]

    # Until its own probe succeeds, a new replica keeps the Fail webhook and adds no binding to it.
    site.stop(replica)
    site.put("second", *refusing("second"))
    replica = site.launch()
    site.wait("probing")
    assert site.groups("Validating") == [["first/first"], ["second/second"]]
    assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Fail", "Ignore"]
    site.admit(replica)
    site.wait()
    assert site.groups("Validating") == [["first/first", "second/second"]]


def without_conditions(site):
    """Makes the API server drop matchConditions, as releases before 1.28 do."""
    patch = ("object.webhooks.transformList(i, w, has(w.matchConditions), "
             "JSONPatch{op: 'remove', path: '/webhooks/' + string(i) + '/matchConditions'})")
    rules = [rule("admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations")]
    own = condition(f"object.metadata.name == '{site.name}' && has(object.webhooks)")
    return mutating_policy(site.name, rules, matchConditions=own, mutations=[json_patch(patch)])


@pytest.mark.parametrize("has_conditions", [True, False])
def test_a_wildcard_spares_the_control_plane(site, cluster, has_conditions):
    site.put("everything", *refusing("everything", EVERYTHING))
    namespace = site.workplace()
    with in_force(cluster, *([] if has_conditions else without_conditions(site))):
        replica = site.start()
        second = site.start()
        assert metrics(second)["usher_registration_writes_total"] == 0
    [entry] = site.entries("Validating")
    assert ("matchConditions" in entry) == has_conditions
    assert (entry["rules"][0]["apiGroups"] == ["*"]) == has_conditions
    assert "says no" in site.api.dry_run(sample(namespace, bad="yes")).message
    assert metrics(replica)["usher_repairs_total"] == 0
    site.stop(replica)
    site.stop(second)
    assert "failed calling webhook" in site.api.dry_run(sample(namespace)).message
    spared = [reference("coordination.k8s.io/v1", "Lease", "leader", namespace),
              {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
               "spec": {"token": "none"}},
              {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
               "spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}]
    for obj in spared:
        site.api.create(obj)


def test_with_every_replica_dead_its_own_namespace_and_kube_system_work(site):
    site.configure(namespaceSelector="", objectSelector=f"site={site.name}")
    site.put("closed", *refusing("closed"))
    site.stop(site.start())
    assert site.api.dry_run(sample("default", site=site.name)).status == 500
    for namespace in ("kube-system", site.namespace):
        succeeded(site.api.dry_run(sample(namespace, site=site.name)))


def test_a_condition_that_the_api_server_refuses_stays_with_usher(site):
    too_new = condition("object.metadata.name.includes('judged')")
    site.put("new", *refusing("new", matchConditions=too_new, failurePolicy="Ignore"))
    site.put("old", *refusing("old", matchConditions=condition("false")))
    site.start()
    assert metrics(site.start())["usher_registration_writes_total"] == 0
    assert ["matchConditions" in entry for entry in site.entries("Validating")] == [False, True]
    namespace = site.workplace()
    assert site.api.dry_run(sample(namespace, "other", bad="yes")).ok
    assert "new says no" in site.api.dry_run(sample(namespace, "judged", bad="yes")).message


def test_leases_can_be_asked_for(site):
    leases = [rule("coordination.k8s.io", "v1", "leases")]
    site.start()
    with site.changing():
        [warning] = site.put("leases", *refusing("leases", leases))
    assert "leases/policy.yaml:" in warning and "includeLeases" in warning
    assert site.entries("Validating") == []
    wait_until(lambda: ("Doubtful", "leases", warning) in site.events(), "an Event")
    with site.changing():
        site.configure(includeLeases="true")
    assert site.entries("Validating")[0]["rules"][0]["resources"] == ["leases"]


def test_webhooks_for_the_service_are_stored_as_they_are_written(site, cluster):
    site.url = None
    site.put("open", *appending("open", failurePolicy="Ignore"))
    site.admit(site.launch())
    wait_until(lambda: site.annotation("registration"), "a registration")
    service = site.entries("Mutating")[0]["clientConfig"]["service"]
    assert (service["name"], service["namespace"]) == (site.name, site.namespace)
    second = site.admit(site.launch("--client-ca", cluster.ca.cert))
    wait_for_metric(second, "usher_registration_complete", 1)
    assert metrics(second)["usher_registration_writes_total"] == 0
    assert f"names={site.name}.{site.namespace}.svc" in second.log
    second.send_signal(signal.SIGHUP)
    second.wait_for_log("loaded the certificate", times=2)
    assert second.client.request("POST", service["path"], {}).status == 403


def test_it_never_creates_a_configuration(site):
    site.put("adds", *appending("adds"))
    replica = site.start()
    site.api.delete(site.references["Mutating"])
    site.wait("incomplete")
    assert "there is no MutatingWebhookConfiguration" in replica.log
    assert site.api.try_get(site.references["Mutating"]).status == 404
    site.api.create(site.references["Mutating"])
    site.wait()
    assert site.trail(site.workplace()) == "x"


@pytest.mark.parametrize("flags, words", [
    (["--cert-secret", "x"], "--cert-secret needs --register"),
    (["--register", "usher"], "--register needs a cluster"),
    (["KUBE", "--register", "Usher"], "--register 'Usher'"),
    (["KUBE", "--register", "usher", "--pack", "argo-ttl"], "--pack cannot go with --register"),
    (["KUBE", "--register", "usher", "--mode", "warn"], "ConfigMap NAME-config"),
    (["KUBE", "--register", "usher", "--register-url", "http://localhost"], "must be https://"),
    (["KUBE", "--register", "usher", "--cert-lifetime", "5s"], "must be from 6s"),
    (["KUBE", "--register", "usher", "--ca-lifetime", "1m", "--ca-overlap", "21s"], "a third"),
])
def test_bad_flags(usher, cluster, flags, words):
    flags = [f"--kubeconfig={cluster.kubeconfig}" if flag == "KUBE" else flag for flag in flags]
    assert words in usher.run("serve", *flags, status=2).stderr


def test_doctor_says_that_a_patch_to_a_webhook_would_be_undone(site, cluster, usher, recorder):
    def fix(name):
        report = usher.run("doctor", name, "--read-only", "-o", "json",
                           "--kubeconfig", cluster.kubeconfig, status=None)
        [finding] = [finding for finding in json.loads(report.stdout)["findings"]
                     if finding["id"] == "subresource-not-covered"]
        assert "kubectl" in finding["commands"][0]
        return finding["fix"]

    pods = [rule("", "v1", "pods")]
    site.put("pods", *refusing("pods", pods))
    site.start()
    assert "undoes such a patch" in fix(site.name)
    other = recorder.configuration("Validating", pods)
    with cluster.objects(other):
        assert "undoes" not in fix(other["metadata"]["name"])
