"""The policies of Kyverno and Gatekeeper in policy ConfigMaps, and in `usher audit`."""

import datetime
import json

import yaml

from support.admission import CONFIG_MAPS, kyverno_policy, legacy_policy, policy_exception, rule
from support.api import Api, reference, succeeded
from support.audit import Auditor, config_map, effects
from support.releases import RELEASES, Release
from support.replicas import refusing, sample
from support.system import ROOT, wait_until
from support.wire import metrics

GATEKEEPER = ROOT / "tests/e2e/data/mixed/gatekeeper"
TEMPLATE = yaml.safe_load((GATEKEEPER / "template.yaml").read_text())
NOT_BAD = [{"expression": "!object.metadata.?labels.bad.hasValue()", "message": "it is bad"}]
EVERYTHING = [rule("*", "*", "*/*")]


def validating(name, rules=CONFIG_MAPS, **spec):
    return kyverno_policy("Validating", name, rules, validations=NOT_BAD, **spec)


def exception(kind, name, **spec):
    return policy_exception(f"for-{name}", "any", kind, name, **spec)


def constraint(name="no-keys", most=0, **spec):
    match = {"kinds": [{"apiGroups": [""], "kinds": ["ConfigMap"]}]}
    return {**reference("constraints.gatekeeper.sh/v1beta1", "MostKeys", name),
            "spec": {"match": match, "parameters": {"most": most}, **spec}}


def wait_for_event(site, reason, name, text):
    wait_until(lambda: any(event[:2] == (reason, name) and text in event[2]
                           for event in site.events()), f"an Event with '{text}'")


def test_a_constraint_and_its_template_in_any_order(site):
    namespace, replica = site.workplace(), site.start()
    with site.changing():
        assert "MostKeys" in site.put("constraint", constraint())[0]
    wait_for_event(site, "Broken", "constraint", "MostKeys")
    with site.changing():
        assert not site.put("template", TEMPLATE)
    assert "[no-keys] more than 0 keys" in site.api.dry_run(sample(namespace)).message
    assert metrics(replica)["usher_broken_configmaps"] == 0
    assert site.api.try_apply(site.config_map("constraint", constraint(most="x"))).status == 422

    with site.changing(), site.unreachable():
        site.put("template", **{"policy.yaml": "{"})
    assert "more than 0 keys" in site.api.dry_run(sample(namespace)).message
    site.stop(replica)
    replica = site.start()
    assert "/template is broken" in site.api.dry_run(sample(namespace)).message

    with site.changing():
        site.api.delete(site.config_map("template"))
    assert site.api.dry_run(sample(namespace)).ok
    assert metrics(replica)["usher_broken_configmaps"] == 1


def test_an_exception_expires_while_usher_runs(site):
    namespace = site.workplace()
    site.put("exception", exception("ValidatingPolicy", "same"))
    site.put("policy", validating("same"),
             *refusing("same", binding={"validationActions": ["Warn"]}))
    replica = site.start()
    assert site.api.dry_run(sample(namespace, bad="yes")).ok

    end = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=2)
    with site.changing():
        site.put("exception", exception("ValidatingPolicy", "same", expiresAt=end.isoformat()))
    wait_until(lambda: not site.api.dry_run(sample(namespace, bad="yes")).ok, "the expiry")
    assert datetime.datetime.now(datetime.timezone.utc) >= end
    counted = {name.removeprefix("usher_policy_results_total") for name, count in
               metrics(replica).items() if name.startswith("usher_policy_results") and count}
    assert counted == {'{policy="same",result="warned"}', *(
        f'{{policy="same",result="{result}",kind="ValidatingPolicy"}}'
        for result in ("excepted", "denied"))}


def test_a_burst_of_changes_to_a_set_too_large_for_the_annotation(site):
    namespace, pods = site.workplace(), [rule("", "v1", "pods")]
    site.put("many", *(validating(f"{'p' * 240}{n}", pods) for n in range(140)))
    site.put("exception", exception("ValidatingPolicy", "last"))
    replicas = [site.start(), site.start()]
    assert json.loads(site.annotation("record"))["cut"]
    for n in range(20):
        site.put(f"burst-{n}", validating(f"burst-{n}", [rule("", "v1", "secrets")]))
    assert site.api.try_apply(site.config_map("copy", validating("burst-19"))).status == 422
    site.put("last", validating("last"))
    site.api.delete(site.config_map("exception"))
    wait_until(lambda: "it is bad" in site.api.dry_run(sample(namespace, bad="yes")).text,
               "the last policy, without its exception")
    assert all(replica.log.count("loaded the policies") < 15 for replica in replicas)


def client_of(site, namespace):
    """A ServiceAccount that may create anything in its own namespace."""
    account = site.api.create(reference("v1", "ServiceAccount", namespace, site.namespace))
    site.grant([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["create"]}],
               account=namespace, namespace=namespace)
    token = succeeded(site.api.request("POST", site.api.url(account, subresource="token"), {}))
    return Api(site.api.port, site.cluster.ca.cert, token["status"]["token"])


def test_a_namespaced_policy_stays_in_its_namespace(site):
    own, other = site.workplace(), site.workplace()
    tenants = {namespace: client_of(site, namespace) for namespace in (own, other)}
    stamp = {"patchType": "JSONPatch", "jsonPatch": {
        "expression": "[JSONPatch{op: 'add', path: '/data/trail', value: 'stamped'}]"}}
    site.put("tenant",
             kyverno_policy("Validating", "all", EVERYTHING, own,
                            validations=NOT_BAD),
             kyverno_policy("Mutating", "all", CONFIG_MAPS, own, mutations=[stamp]))
    site.start()
    assert "it is bad" in tenants[own].dry_run(sample(own, bad="yes")).message
    assert tenants[own].dry_run(sample(own)).json["data"]["trail"] == "stamped"

    def others_are_unaffected():
        assert tenants[other].dry_run(sample(other, bad="yes")).json["data"]["trail"] == ""
        bad = {"metadata": {"labels": {"bad": "yes"}}}
        assert site.api.try_patch(reference("v1", "Namespace", own), bad, dryRun="All").ok
        role = reference("rbac.authorization.k8s.io/v1", "ClusterRole", "view")
        assert site.api.try_patch(role, bad, dryRun="All").ok

    others_are_unaffected()
    with site.unreachable():
        assert tenants[own].dry_run(sample(own)).status == 500
        others_are_unaffected()
    for tenant in tenants.values():
        tenant.close()


def test_what_kyverno_leaves_out_and_what_an_outage_refuses(site):
    namespace = site.workplace()
    event = {**reference("v1", "Event", "bad", namespace),
             "involvedObject": {"namespace": namespace}}
    event["metadata"]["labels"] = {"bad": "yes"}
    unknown_kind = legacy_policy("widgets", {
        "name": "r",
        "match": {"any": [{"resources": {"kinds": ["Widget"], "operations": ["CREATE"]}}]},
        "validate": {"failureAction": "Enforce", "cel": {"expressions": NOT_BAD}}})
    site.put("policies", validating("p", [{**rule("", "v1", "*"), "scope": "Namespaced"}]))
    client_of(site, namespace).close()
    site.start()

    def as_node():
        headers = {"Impersonate-User": f"system:serviceaccount:{site.namespace}:{namespace}",
                   "Impersonate-Group": "system:nodes"}
        obj = sample(namespace, bad="yes")
        return site.api.request("POST", site.api.url(obj, named=False, dryRun="All"), obj, headers)

    assert not site.api.dry_run(sample(namespace, bad="yes")).ok
    assert site.api.dry_run(event).ok and as_node().ok
    with site.changing():
        site.configure(ignoreEngineExclusions="true")
    assert "it is bad" in site.api.dry_run(event).message and "it is bad" in as_node().message

    # The rule for Widgets has to say "*", and the policy that only audits fails open.
    with site.changing():
        site.put("policies", unknown_kind, validating("p", validationActions=["Audit"]))
    assert {entry["failurePolicy"] for entry in site.entries("Validating")} == {"Fail", "Ignore"}
    with site.unreachable():
        assert site.api.dry_run(sample(namespace, bad="yes")).ok


def test_a_config_map_of_the_release_keeps_its_policies(site):
    namespace, release = site.workplace(), Release(RELEASES["0.1.0"])
    unsupported = validating("payloads", evaluation={"mode": "JSON"})
    with release.running():
        released = site.start()
    with site.changing():
        site.put("mixed", *refusing("native"), unsupported, TEMPLATE, constraint())
    assert site.api.dry_run(sample(namespace)).ok
    site.stop(released)
    site.start()
    wait_until(lambda: not site.api.dry_run(sample(namespace)).ok, "the constraint")
    keyless = {**sample(namespace, bad="yes"), "data": {}}
    assert "native says no" in site.api.dry_run(keyless).message
    wait_for_event(site, "Broken", "mixed", "usher cannot run the ValidatingPolicy 'payloads'")

    other = {**unsupported, "metadata": {"name": "other"}}
    refusal = site.api.try_apply(site.config_map("new", other))
    assert refusal.status == 422 and "new/policy.yaml:" in refusal.message
    with site.changing():
        site.configure(skipUnsupported="true")
    assert "usher skips the ValidatingPolicy 'other'" in site.put("new", other)[0]


def test_audit(usher, cluster):
    namespace, auditor = cluster.namespace(), Auditor(usher, cluster)
    template = {"metadata": {"labels": {"bad": "yes"}},
                "spec": {"containers": [{"name": "app", "image": "app"}]}}
    workload = {"spec": {"selector": {"matchLabels": {"bad": "yes"}}, "template": template}}
    for obj in (config_map("bad", namespace, {"bad": "yes"}), config_map("keys", namespace, a=""),
                config_map("old", namespace, {"bad": "yes"}),
                *({**reference("apps/v1", kind, kind.lower(), namespace), **workload}
                  for kind in ("Deployment", "ReplicaSet"))):
        cluster.api.create(obj)

    def at(point):
        return constraint(point, enforcementAction="scoped", scopedEnforcementActions=[
            {"action": "deny", "enforcementPoints": [{"name": f"{point}.gatekeeper.sh"}]}])

    by_user = legacy_policy("by-user", {
        "name": "r", "validate": {"cel": {"expressions": NOT_BAD}},
        "match": {"any": [{"resources": {"kinds": ["ConfigMap"]},
                           "subjects": [{"kind": "User", "name": "eve"}]}]}}, background=False)
    pods = [rule("", "v1", "pods")]
    stamp = {"patchType": "ApplyConfiguration", "applyConfiguration": {
        "expression": "Object{spec: Object.spec{subdomain: 'a'}}"}}
    is_old = [{"name": "old", "expression": "object.metadata.name == 'old'"}]
    report = auditor.report("-n", namespace, "--fix", "--yes", status=1, policies=[
        validating("maps"), exception("ValidatingPolicy", "maps", matchConditions=is_old),
        validating("pods", pods), validating("off", evaluation={"background": {"enabled": False}}),
        kyverno_policy("Mutating", "stamp", pods, mutations=[stamp]),
        TEMPLATE, at("audit"), at("validation"), by_user])
    # Kyverno reports on a ReplicaSet, but never changes one.
    assert effects(report) == {
        "bad": [("maps", "denied")], "old": [("maps", "excepted")],
        "keys": [("mostkeys", "denied")], "replicaset": [("pods", "denied")],
        "deployment": [("pods", "denied"), ("stamp", "fixed")]}
    assert [item["binding"] for result in report["results"] if result["name"] == "keys"
            for item in result["policies"]] == ["audit"]
    assert {skip["policy"] for skip in report["notChecked"]} == {"off", "by-user"}
