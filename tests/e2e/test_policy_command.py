"""`usher policy`, and warn mode for one policy, against replicas that register themselves."""

import json

import pytest
import yaml

from support.admission import (CONFIG_MAPS, in_force, json_patch, kyverno_policy, legacy_policy,
                               mutating_policy, policy_exception, rule)
from support.api import reference
from support.engines import engine_crds, engine_webhooks, reading_rules, serving
from support.gatekeeper import cel, constraint, template
from support.installer import config_map_versions
from support.replicas import appending, refusing, refusing_webhooks, sample
from support.usher import QUESTION
from support.wire import metrics

MODE = "usher.internal/mode"


class PolicyCommand:
    def __init__(self, site, usher):
        self.site, self.usher = site, usher
        self.flags = ["--kubeconfig", site.cluster.kubeconfig, "--name", site.name, "-n",
                      site.namespace]

    def __call__(self, *args, status=0):
        return self.usher.run("policy", *args, *self.flags, status=status)

    def apply(self, documents, *args, status=0):
        return self("apply", self.usher.write("p.yaml", *documents), *args, status=status)

    def answer(self, answer, *args, **options):
        return self.usher.answer(answer, "policy", *args, *self.flags, **options)

    def entries(self):
        return {entry["name"]: entry
                for entry in json.loads(self("list", "-o", "json").stdout)["policies"]}

    def states(self):
        return {name: entry["state"] for name, entry in self.entries().items()}

    def text(self, name):
        return self.site.api.get(self.site.config_map(name))["data"]["policy.yaml"]

    def stored(self):
        return config_map_versions(self.site.api, self.site.namespace)


@pytest.fixture
def policy(site, usher):
    return PolicyCommand(site, usher)


def in_mode(mode, document, *others):
    document["metadata"]["annotations"] = {MODE: mode}
    return [document, *others]


def test_one_policy_goes_from_warn_to_enforce_and_back(site, policy):
    site.put("others", *appending("a", "a"), *appending("z", "z"))
    replica = site.start()
    namespace = site.workplace()
    for obj in (sample(namespace, "good"), sample(namespace, "bad", bad="yes")):
        site.api.create(obj)
    both = [*appending("m", "m"), *refusing("no")]

    with site.stream(namespace) as trails:
        shown = policy.apply(both, "--mode", "warn").stdout
        assert "Of 2 stored objects, 1 would be refused" in shown and "no says no" in shown
        reply = site.api.dry_run(sample(namespace, bad="yes"))
        assert reply.json["data"]["trail"] == "az" and reply.warnings == [
            "MutatingAdmissionPolicy 'm' would have changed /data/trail",
            "this request would have been denied: ValidatingAdmissionPolicy 'no' (in warn mode): "
            "no says no"]
        assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Ignore"]
        assert trails == {"az"}
        assert metrics(replica)['usher_policy_results_total{policy="no",result="warned"}'] == 1

        assert "'no': from warn to enforce" in policy.apply(both, "--mode", "enforce").stdout
        assert site.trail(namespace) == "amz"
        assert "no says no" in site.api.dry_run(sample(namespace, bad="yes")).json["message"]
        assert [entry["failurePolicy"] for entry in site.entries("Validating")] == ["Fail"]
        policy.apply(both, "--mode", "warn")
        assert site.trail(namespace) == "az"
    assert trails <= {"az", "amz"}
    assert {name: entry["mode"] for name, entry in policy.entries().items()} == {
        "a": "enforce", "m": "warn", "no": "warn", "z": "enforce"}


def test_a_policy_in_warn_mode_leaves_the_order_of_the_others(site):
    site.put("others", *appending("m", "m"), *appending("z", "z", failurePolicy="Ignore"))
    site.put("tried", *in_mode("warn", *appending("a", "a")))
    site.start()
    assert site.groups("Mutating") == [["a/a"], ["m/m"], ["z/z"]]
    assert site.trail(site.workplace()) == "mz"
    for data in ({}, {"more.yaml": yaml.safe_dump_all(refusing("no"))}):
        reply = site.api.try_patch(site.config_map("others"),
                                   {"metadata": {"annotations": {MODE: "warn"}}, "data": data})
        assert "means nothing on a ConfigMap" in reply.warnings[0]


def test_audit_does_not_fix_with_a_mutation_in_warn_mode(cluster, usher):
    namespace = cluster.namespace()
    obj = cluster.api.create(sample(namespace))
    documents = [document for name in ("tried", "enforced") for document in mutating_policy(
        name, CONFIG_MAPS, mutations=[json_patch(
            f"[JSONPatch{{op: 'add', path: '/data/{name}', value: 'yes'}}]")])]
    path = usher.write("p.yaml", *in_mode("warn", *documents), *in_mode("warn", *refusing("no")))
    shown = usher.run("audit", "--kubeconfig", cluster.kubeconfig, "-n", namespace, "-p", path,
                      "--fix", "--yes").stdout
    assert "'tried' would have changed /data/tried" in shown
    assert cluster.api.get(obj)["data"] == {"trail": "", "enforced": "yes"}


def test_check_and_convert_keep_the_mode(usher):
    usher.write("native.yaml", *in_mode("warn", *appending("m")), *in_mode("warn", *refusing("no")))
    obj = usher.write("o.yaml", sample("default", bad="yes"))
    [result] = usher.check("-p", "native.yaml", obj)
    assert result["allowed"] and [violation["action"] for violation in result["violations"]] == [
        "Warn"]
    assert {(item["effect"], item["mode"]) for item in result["policies"]} == {("warned", "warn")}
    written = yaml.safe_load(usher.run("check", "-p", "native.yaml", obj, "-o", "yaml").stdout)
    assert written["data"] == {"trail": ""}
    assert "it is in warn mode" in usher.run("check", "-p", "native.yaml", obj, "--trace").stdout

    usher.write("v.yaml", *in_mode("warn", kyverno_policy(
        "Validating", "v", CONFIG_MAPS, validations=[{"expression": "false"}])))
    converted = usher.run("convert", "v.yaml", "native.yaml")
    assert [*yaml.safe_load_all(converted.stdout)][1]["spec"]["validationActions"] == ["Warn"]
    assert "'no' is in warn mode, which the API server would ignore" in converted.stderr
    usher.write("m.yaml", *in_mode("warn", kyverno_policy(
        "Mutating", "m", CONFIG_MAPS, mutations=appending("m")[0]["spec"]["mutations"])))
    assert "has no such mode for a mutation" in usher.run("convert", "m.yaml", status=2).stderr


def test_only_that_policy_changes_in_a_shared_config_map(site, policy, usher):
    first = "# Keep this.\n" + yaml.safe_dump_all(refusing("first"))
    text = f"{first}---\n{yaml.safe_dump_all(refusing('second'))}"
    site.put("shared", **{"policy.yaml": text})
    site.start()
    changed = refusing("second")
    changed[0]["spec"]["validations"][0]["message"] = "a new message"
    path, before = usher.write("p.yaml", *changed), policy.stored()

    shown = policy("apply", "-p", path, "--dry-run").stdout
    assert "- spec.validations[0].message: second says no" in shown
    assert "+ spec.validations[0].message: a new message" in shown and "first" not in shown
    assert "nothing was changed" in policy.answer("n", "apply", path, status=2)
    for wrong, error in ((in_mode("wran", *refusing("second")), "did you mean 'warn'"),
                         ([constraint("Nothing", "c")], "has no template"),
                         ([sample("default")], "there is no policy")):
        assert error in policy("apply", usher.write("wrong.yaml", *wrong), status=2).stderr
    assert policy.stored() == before

    raced = policy.answer("y", "apply", path, status=2, meanwhile=lambda: site.api.patch(
        site.config_map("shared"), {"data": {"more.yaml": yaml.safe_dump_all(refusing("third"))}}))
    assert "changed the ConfigMap shared meanwhile" in raced and policy.text("shared") == text

    assert "usher has registered the change" in policy.answer("y", "apply", path)
    assert policy.text("shared").startswith(first) and "a new message" in policy.text("shared")
    assert "Nothing changes" in policy("apply", path).stdout
    assert QUESTION not in policy.answer("n", "delete", "second", "third", "--yes")
    assert site.api.get(site.config_map("shared"))["data"] == {"policy.yaml": first}
    assert "did you mean 'first'" in policy("delete", "frist", status=2).stderr
    policy("delete", "first")
    assert "shared" not in policy.stored() and site.entries("Validating") == []


def test_a_pack_keeps_its_settings_and_goes_as_a_whole(site, policy):
    site.start()
    policy("apply", "--pack", "pod-security", "--set", "pod-security.level=restricted")
    assert "from enforce to warn" in policy("apply", "--pack", "pod-security", "--mode=warn").stdout
    stored = site.api.get(site.config_map(f"{site.name}-pack-pod-security"))
    assert stored["data"]["settings"] == '{"level":"restricted"}'
    assert {(entry["source"]["pack"], entry["mode"], entry["state"])
            for entry in policy.entries().values()} == {("pod-security", "warn", "registered")}
    policy("delete", "pod-security")
    assert policy.entries() == {}


def test_list_shows_each_state(site, policy, cluster):
    site.put("good", *refusing("good"), template("Gate", cel({"expression": "true"})),
             *in_mode("warn", constraint("Gate", "tried")), constraint("Gate", "strict"),
             refusing("unbound")[0], policy_exception(
                 "old", "x", "ValidatingAdmissionPolicy", "good", expiresAt="2020-01-01T00:00:00Z"))
    site.put("was-good", *refusing("was-good"))
    replica = site.start()
    pattern = {"name": "r", "match": {"resources": {"kinds": ["Pod"]}},
               "validate": {"pattern": {"spec": {}}}}
    with site.changing(), site.unreachable():
        site.put("was-good", *in_mode("wran", *refusing("was-good")))
        site.put("garbage", **{"policy.yaml": "kind: ["})
        site.put("patterns", legacy_policy("patterns", pattern))
    with in_force(cluster, *refusing_webhooks(site.name, "'secrets' in r.resources")):
        refused = policy.apply(mutating_policy("wide", [rule("", "v1", "secrets")], mutations=[
            json_patch("[JSONPatch{op: 'remove', path: '/type'}]")]), status=1)
        assert "its webhook was refused" in refused.stderr and "no such webhooks" in refused.stderr
        assert policy.states() == {
            "good": "registered", "gate": "registered", "tried": "registered",
            "strict": "registered", "unbound": "inactive", "x/old": "registered",
            "was-good": "invalidWithLastGood", "garbage": "invalid", "patterns": "unsupported",
            "wide": "refused"}
        site.stop(replica)
    entries = policy.entries()
    assert [entries[name]["mode"] for name in ("gate", "tried")] == ["mixed", "warn"]
    assert entries["gate"]["dialect"] == "gatekeeper"
    assert entries["x/old"]["effect"] == "has expired"
    shown = policy("list").stdout
    assert "invalid, running its last good version" in shown and "not 'wran'" in shown

    late = policy.apply(refusing("late"), "--timeout", "0", status=1)
    assert "stored, but usher has not registered it" in late.stderr
    assert policy.states()["late"] == "pending"
    assert "deletes all of it" in policy("delete", "garbage", status=2).stderr
    policy("delete", "ConfigMap/garbage", "gate", "--timeout", "0", status=1)
    assert not {"garbage", "gate", "tried", "strict"} & set(policy.states())


def test_an_adopted_object_is_left_to_kubectl(site, policy, cluster):
    def checking(expression):
        return kyverno_policy("Validating", site.name, CONFIG_MAPS,
                              validations=[{"expression": expression}])

    deleting = kyverno_policy("Deleting", "sweep", [rule("", "v1", "limitranges")],
                              schedule="0 0 * * *")
    tenants = policy_exception("mine", site.workplace(), "ValidatingPolicy", site.name)
    site.api.create(sample(site.workplace()))
    site.configure(adopt="kyverno")
    site.grant(reading_rules("kyverno"))
    crds = engine_crds("kyverno", "ValidatingPolicy", "DeletingPolicy", "PolicyException")
    with serving(cluster, *crds), cluster.objects(checking("true"), deleting, tenants,
                                                  engine_webhooks("kyverno")):
        entries = policy.entries()
        assert entries[site.name]["source"] == {"type": "adopted"}
        assert entries["sweep"]["state"] == "leftToEngine"
        exception = entries[f"{tenants['metadata']['namespace']}/mine"]
        assert exception["state"] == "inactive"
        assert "--exception-namespace" in exception["problems"][0]["message"]
        result = policy.apply([checking("false")], status=2)
        assert "1 would be refused" in result.stdout and " apply -f " in result.stderr
        assert (f"kubectl delete validatingpolicy.policies.kyverno.io {site.name}"
                in policy("delete", site.name, status=2).stderr)
        stored = site.api.get(reference("policies.kyverno.io/v1", "ValidatingPolicy", site.name))
        assert stored["spec"]["validations"] == [{"expression": "true"}]


def test_a_missing_installation_is_named(cluster, usher):
    result = usher.run("policy", "list", "--kubeconfig", cluster.kubeconfig, status=2)
    assert "usher is not installed in usher-system" in result.stderr


def test_apply_counts_background_work(site, policy):
    namespace = site.workplace()
    site.start()
    site.api.create(sample(namespace, "stale", stale="yes"))
    sweep = kyverno_policy("Deleting", "sweep", CONFIG_MAPS, namespace, schedule="0 0 1 1 *")
    shown = policy.apply([sweep], "--dry-run", "--mode", "warn").stdout
    assert "0 objects would be created, 0 changed and 1 deleted" in shown
    assert f"ConfigMap {namespace}/stale would be deleted" in shown and "Not tried" not in shown


def test_with_no_server_the_change_is_stored_and_that_is_said(site, policy):
    result = policy.apply(refusing("early"), status=1)
    assert "stored, but no replica of usher has ever registered" in result.stderr
    assert policy.states() == {"early": "pending"}


def test_enforcing_says_what_keeps_a_policy_in_warn_mode(site, policy):
    gate, strict = template("Gate", cel({"expression": "true"})), constraint("Gate", "strict")
    site.put("gate", *in_mode("warn", gate), strict)
    result = policy.apply([strict], "--mode", "enforce", "--dry-run")
    assert "'strict' stays in warn mode until the ConstraintTemplate 'gate'" in result.stderr
    both = policy.apply([gate, strict], "--mode", "enforce", "--dry-run")
    assert "stays in warn mode" not in both.stderr
