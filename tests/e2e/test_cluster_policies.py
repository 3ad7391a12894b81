"""Policies as ConfigMaps: loading them, the policy validator, and what a broken ConfigMap does."""

import re

import pytest
import yaml

from support.admission import rule, validating_policy
from support.api import reference, succeeded
from support.replicas import CONFIG_MAPS, LABEL, PHASES, appending, refusing, sample
from support.system import ROOT, wait_until
from support.usher import review_of
from support.wire import metrics, wait_for_metric

ARGO_TTL = (ROOT / "packs/argo-ttl/policy.yaml").read_text()
MISSPELT = yaml.safe_dump_all(validating_policy(
    "names", CONFIG_MAPS, validations=[{"expression": "object.metadata.name.startWith('a')"}]))
NOT_YAML = "kind: [unclosed\n"


def test_a_policy_comes_changes_and_goes(site):
    namespace = site.workplace()
    site.start()
    assert "webhooks" not in site.configuration("Mutating")
    for letter in "ab":
        with site.changing():
            site.put("policy", *appending("one", letter))
        assert site.trail(namespace) == letter
    with site.changing():
        site.api.patch(site.config_map("policy"), {"metadata": {"labels": {LABEL: None}}})
    assert site.trail(namespace) == ""
    assert "webhooks" not in site.configuration("Mutating")


def test_the_validator_refuses_with_a_position(site, cluster):
    site.put("first", *refusing("taken"))
    site.start()
    line = next(n for n, text in enumerate(MISSPELT.splitlines(), 1) if "startWith" in text)
    cases = [
        ({"good.yaml": yaml.safe_dump_all(refusing("fine")), "names.yaml": MISSPELT},
         rf"new/names.yaml:{line}:\d+: .*startWith.*did you mean 'startsWith'"),
        ({"x.yaml": NOT_YAML}, r"new/x.yaml:\d+:\d+: "),
        ({"README": "Ask the platform team."}, r"new/README:1:1: "),
        ({"x.yaml": yaml.safe_dump_all(refusing("taken"))},
         r"new/x.yaml:4:9: the ConfigMap 'first' already has a ValidatingAdmissionPolicy 'taken'"),
        ({"policy.yaml": ARGO_TTL, "settings": '{"default":"1h","max":"soon"}'},
         r"new/settings:1:23: .*max must be"),
        ({"policy.yaml": ARGO_TTL, "settings": '{"defualt":1}'},
         r"new/settings:1:2: .*did you mean 'default'"),
        ({"policy.yaml": ARGO_TTL, "settings": "[1]"}, r"new/settings:1:1: .*one object"),
    ]
    for data, pattern in cases:
        reply = site.api.try_create(site.config_map("new", **data))
        assert reply.status == 422 and re.search(pattern, reply.message), reply.text
    result = cluster.kubectl("apply", "-f", "-", stdin=site.config_map("first", **cases[0][0]),
                             check=False)
    assert result.returncode == 1 and f"first/names.yaml:{line}:" in result.stderr


def test_the_validator_sees_what_was_written_a_moment_ago(site):
    site.start(kubeconfig=site.account("deaf", reading=["get", "list"]))
    site.put("first", *refusing("moving"))
    assert site.api.try_create(site.config_map("second", *refusing("moving"))).status == 422
    site.api.delete(site.config_map("first"))
    site.put("second", *refusing("moving"))


def test_the_validator_answers_a_probe_only_in_a_dry_run(site):
    site.start()
    probe = site.config_map("probe", **{"x.yaml": NOT_YAML})
    probe["metadata"]["annotations"] = {"usher.internal/probe": "abc"}
    reply = site.api.dry_run(probe)
    assert reply.ok and reply.warnings == ["usher: probe abc arrived"]
    assert site.api.try_create(probe).status == 422


def test_the_validator_warns_of_what_is_excluded(site):
    site.start()
    system = {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}}
    unseen = [rule("admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations"),
              rule("authentication.k8s.io", "v1", "tokenreviews")]
    warnings = site.put("aims", *refusing("unseen", unseen), sample("default"), *refusing(
        "system", binding={"matchResources": {"namespaceSelector": system}}))
    for words in ("this ConfigMap is ignored", "not enforced in kube-system", "to no webhook",
                  "token and access reviews"):
        assert sum(words in warning for warning in warnings) == 1, warnings
    wait_until(lambda: sorted(event[2] for event in site.events()) == sorted(warnings), "Events")


def test_the_validator_keeps_to_its_memory(site):
    # That leaves 1 MiB for ConfigMaps that wait, and 1 MiB for checking one.
    replica = site.start("--max-memory", "32Mi")

    def matching(name, pattern):
        check = {"expression": f"object.metadata.name.matches(r'{pattern}')"}
        return site.config_map(name, *validating_policy(name, CONFIG_MAPS, validations=[check]))

    assert site.api.dry_run(matching("wrong", "(")).status == 422
    assert site.api.dry_run(matching("small", r"\pL+")).warnings == []
    assert site.api.dry_run(matching("large", r"\pL{1000}")).warnings == [
        "usher could not check this policy: that needs a higher memory limit"]
    wide = {**site.config_map("wide"), "data": {f"k{i}": "" for i in range(30_000)}}
    reply = replica.client.request("POST", "/validate/guard", review_of(wide))
    assert reply.status == 500 and "too many ConfigMaps" in reply.text
    assert site.api.dry_run(matching("wrong", "(")).status == 422


def test_a_missing_permission_is_named_and_harms_no_other_policy(site):
    params = site.cluster.namespace()
    needy = refusing("needy", [rule("", "v1", "serviceaccounts")],
                     paramKind={"apiVersion": "v1", "kind": "LimitRange"},
                     binding={"paramRef": {"name": "limits", "namespace": params,
                                           "parameterNotFoundAction": "Allow"}})
    site.put("plain", *appending("plain"))
    site.start()
    with site.changing():
        [warning] = site.put("needy", *needy)
    assert ("{apiGroups: [''], resources: [limitranges], verbs: [list,watch]} in the namespace "
            + params) in warning
    assert wait_until(site.events, "an Event") == [("Doubtful", "needy", warning)]
    site.stop(site.replicas[0])
    site.start()
    namespace = site.workplace()
    account = reference("v1", "ServiceAccount", "robot", namespace)
    assert site.trail(namespace) == "x"
    assert "limitranges" in site.api.dry_run(account).message
    site.grant([{"apiGroups": [""], "resources": ["limitranges"], "verbs": ["list", "watch"]}],
               namespace=params)
    wait_until(lambda: site.api.dry_run(account).ok, "the permission to be used")
    with site.changing():
        assert site.put("needy", *needy, **{"more.yaml": ""}) == []

    # A second policy needs that kind in every namespace, which the Role does not allow.
    with site.changing():
        [wider] = site.put("greedy", *refusing(
            "greedy", [rule("", "v1", "secrets")], paramKind=needy[0]["spec"]["paramKind"],
            binding={"paramRef": {"name": "limits", "parameterNotFoundAction": "Allow"}}))
    site.stop(site.replicas[0])
    site.start()
    assert site.api.dry_run(account).ok
    assert "limitranges" in site.api.dry_run(reference("v1", "Secret", "s", namespace)).message
    wait_until(lambda: sorted(site.events()) == [
        ("Doubtful", "greedy", wider), ("Doubtful", "needy", warning)], "an Event for it alone")


@pytest.mark.parametrize("damage", [MISSPELT, NOT_YAML], ids=["misspelt", "not YAML"])
def test_a_broken_policy_is_not_a_missing_one(site, damage):
    accounts = [rule("", "v1", "serviceaccounts")]
    site.put("good", *appending("good", "g"), *refusing("sound"))
    site.put("open", *appending("open", "o", failurePolicy="Ignore"))
    site.put("closed", *refusing("closed", accounts))
    running = site.start()
    namespace = site.workplace()
    account = reference("v1", "ServiceAccount", "robot", namespace)
    before = [site.entries(phase) for phase in PHASES]
    with site.changing(), site.unreachable():
        site.put("open", **{"policy.yaml": damage})
        site.put("closed", **{"policy.yaml": damage})
    wait_for_metric(running, "usher_broken_configmaps", 2)
    wait_until(lambda: sorted(event[:2] for event in site.events()) == [
        ("Broken", "closed"), ("Broken", "open")], "an Event for each")
    assert site.trail(namespace) == "go" and site.api.dry_run(account).ok
    succeeded(site.api.try_patch(site.config_map("open"), {"metadata": {"labels": {"a": "b"}}}))

    fresh = site.start()
    site.stop(running)
    assert [site.entries(phase) for phase in PHASES] == before
    assert metrics(fresh)["usher_registration_writes_total"] == 0
    assert site.trail(namespace) == "g"
    assert "sound says no" in site.api.dry_run(sample(namespace, bad="yes")).message
    assert f"{site.namespace}/closed is broken" in site.api.dry_run(account).message
    assert len(site.events()) == 2

    with site.changing():
        site.put("good", *appending("good", "G"))
    assert site.groups("Validating") == [["closed/closed"]]
    with site.changing():
        site.put("open", *appending("open", "O"))
    with site.changing():
        site.api.delete(site.config_map("closed"))
    assert site.trail(namespace) == "GO" and site.api.dry_run(account).ok
    assert metrics(fresh)["usher_broken_configmaps"] == 0


def test_a_broken_policy_keeps_its_webhook_when_the_state_is_truncated(site):
    wordy = [{"name": "wordy", "expression": f"request.operation != '{'x' * 80000}'"}]
    site.put("large", *(doc for name in "abc" for doc in refusing(name, matchConditions=wordy)))
    site.stop(site.start())
    before = site.entries("Validating")
    assert '"cut":true' in site.annotation("record") and before[0]["failurePolicy"] == "Fail"
    site.put("large", **{"policy.yaml": NOT_YAML})
    site.admit(site.launch())
    site.wait("incomplete")
    assert site.api.dry_run(sample(site.workplace())).status == 500
    assert site.entries("Validating") == before


def test_a_broken_config_leaves_the_last_good_one_in_force(site):
    site.put("policy", *appending("one"))
    site.start()
    before = site.entries("Mutating")
    with site.changing():
        site.configure(namespaceSelector="a in (")
    fresh = site.start()
    assert site.entries("Mutating") == before
    assert metrics(fresh)["usher_broken_configmaps"] == 1
    [(reason, name, message)] = wait_until(site.events, "an Event")
    assert (reason, name) == ("Broken", f"{site.name}-config") and "namespaceSelector" in message


def test_it_is_not_ready_until_it_can_read_its_policies(site):
    replica = site.launch(kubeconfig=site.account("blind", reading=["watch"]))
    replica.wait_for_log("cannot read the installation")
    assert replica.client.answers("/livez")
    assert "policies have not been loaded" in replica.client.request("GET", "/readyz/replica").text
    review = {"request": {"uid": "1", "operation": "CREATE", "object": sample("default")}}
    assert replica.client.request("POST", "/validate", review).status == 503
    # Two reconcilers fail to read the configurations, again and again.
    [line] = [line for line in replica.log.splitlines() if "cannot read the installation" in line]
    assert "install usher again" in line
    assert "resources: [validatingwebhookconfigurations], verbs: [get]" in line
