"""Registration in a cluster that refuses some webhooks, and of more than one object can hold."""

import itertools
import json

import pytest

from support.admission import CONFIG_MAPS, in_force, rule, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.replicas import (PHASES, appending, force_reconcile, refusing, refusing_webhooks,
                              sample, versions)
from support.system import wait_until
from support.wire import metrics

EVERYTHING = [{**rule("*", "*", "*"), "scope": "Namespaced"}]
ANY_VERSION = [rule("", "*", "configmaps")]
ONLY_MAPS = [{"name": "maps", "expression": "request.kind.kind == 'ConfigMap'"}]


def appending_for(rules, name, letter, **spec):
    policy, binding = appending(name, letter, **spec)
    policy["spec"]["matchConstraints"]["resourceRules"] = rules
    return policy, binding


def refusals(site):
    return [(name, message) for reason, name, message in site.events() if reason == "Refused"]


def refuse_patches(proxy, is_refused, status=403):
    """`is_refused` is given the path and the patch's webhooks."""
    def intercept(request):
        if request.command == "PATCH" and "webhookconfigurations" in request.route:
            webhooks = json.loads(request.body).get("webhooks") or []
            return is_refused(request.route, webhooks) and [request.reply(
                status, status_of(status, "Forbidden", message="the gateway says no"))]
    proxy.intercept = intercept


def has_rule(webhooks, field, value):
    return any(value in each[field] for webhook in webhooks for each in webhook["rules"])


def test_a_rule_for_all_groups_is_tried_with_the_groups_listed(site, api_proxy):
    refuse_patches(api_proxy, lambda _, webhooks: has_rule(webhooks, "apiGroups", "*"))
    site.put("wide", *appending_for(EVERYTHING, "wide", "w", matchConditions=ONLY_MAPS))
    site.put("others", *appending_for(ANY_VERSION, "narrow", "n"), *refusing("check"))
    kubeconfig = api_proxy.kubeconfig(site.kubeconfig)
    site.start(kubeconfig=kubeconfig)
    namespace = site.workplace()
    assert site.trail(namespace) == "nw"
    assert not site.api.dry_run(sample(namespace, bad="yes")).ok
    listed = site.entries("Mutating")[0]["rules"][-1]["apiGroups"]
    assert {"", "apps"} <= set(listed) and "coordination.k8s.io" not in listed

    before = versions(site)
    for replica in [site.start(kubeconfig=kubeconfig), site.replicas[0]] * 3:
        force_reconcile(replica)
    assert versions(site) == before and refusals(site) == []


def test_a_refused_binding_is_reported_and_the_others_register(site, cluster):
    site.put("wide", *appending_for(EVERYTHING, "wide", "w", matchConditions=ONLY_MAPS))
    site.put("others", *refusing("check"), *(
        document for letter in "abcxz" for document in appending_for(ANY_VERSION, letter, letter)))
    namespace = site.workplace()
    with in_force(cluster, *refusing_webhooks(site.name, "'*' in r.resources")):
        replicas = [site.admit(site.launch()), site.admit(site.launch())]
        site.wait("incomplete")
        assert site.trail(namespace) == "abcxz"
        assert not site.api.dry_run(sample(namespace, bad="yes")).ok
        subject, error = site.annotation("refused").split("\n")
        assert subject == "policy 'wide' with binding 'wide'" and "no such webhooks" in error
        [(source, message)] = wait_until(lambda: refusals(site), "an Event")
        assert source == "wide" and "is not enforced" in message and "no such webhooks" in message
        before = versions(site)
        for replica in replicas * 3:
            force_reconcile(replica)
            assert metrics(replica)["usher_registration_complete"] == 0
        assert versions(site) == before

        # An edit that is refused leaves the binding with the rules that it had.
        site.put("wide", *appending_for(ANY_VERSION, "wide", "w"))
        site.wait()
        assert site.annotation("refused") is None and site.trail(namespace) == "abcwxz"
        site.put("wide", *appending_for(EVERYTHING, "wide", "W", matchConditions=ONLY_MAPS))
        site.wait("incomplete")
        assert site.trail(namespace) == "abcWxz"
        wait_until(lambda: any("old rules" in text for _, text in refusals(site)), "an Event")
    site.put("more", *refusing("more"))
    site.wait()


@pytest.mark.parametrize("status", [403, 500, 502])
@pytest.mark.parametrize("phase", PHASES)
def test_a_configuration_that_cannot_be_written(site, api_proxy, phase, status):
    site.put("policy", *appending("one", "1"), *refusing("one"))
    site.start(kubeconfig=api_proxy.kubeconfig(site.kubeconfig))
    [other] = set(PHASES) - {phase}
    refuse_patches(api_proxy, lambda path, webhooks: phase.lower() in path and webhooks, status)
    before = site.entries(phase)
    site.put("more", *appending("two", "2"), *refusing("two"))
    site.wait("incomplete")
    assert site.entries(phase) == before
    wait_until(lambda: ["one/one", "two/two"] in site.groups(other), "the other configuration")
    assert f"the {phase}WebhookConfiguration\n" in site.annotation("refused")
    wait_until(lambda: any("the gateway says no" in text for _, text in refusals(site)), "an Event")
    api_proxy.intercept = lambda request: False
    site.wait()
    assert site.trail(site.workplace()) == "12"


def test_a_page_that_differs_each_time_makes_one_event(site, api_proxy):
    ids = itertools.count()

    def intercept(request):
        if request.command == "PATCH" and b'"resources":["*"]' in request.body:
            return [request.reply(400, f"<html>\nrequest {next(ids)} was rejected</html>",
                                  {"Content-Type": "text/html"})]

    api_proxy.intercept = intercept
    site.put("wide", *appending_for(EVERYTHING, "wide", "w"))
    site.admit(site.launch(kubeconfig=api_proxy.kubeconfig(site.kubeconfig)))
    site.wait("incomplete")
    site.put("more", *refusing("more"))
    wait_until(lambda: site.groups("Validating") == [["more/more"]], "a second search")
    # A replica creates its Events in order, so this one comes after any that the search has made.
    site.put("last", *appending_for(EVERYTHING, "last", "l"))
    wait_until(lambda: "last" in dict(refusals(site)), "an Event")
    assert sorted(name for name, _ in refusals(site)) == ["last", "wide"]
    assert "was rejected" in site.annotation("refused").split("\n")[1]


def test_replicas_agree_on_a_refused_binding_whose_config_map_breaks(site, cluster):
    site.put("wide", *appending_for(EVERYTHING, "wide", "w"))
    with in_force(cluster, *refusing_webhooks(site.name, "'*' in r.resources")):
        has_last_good = site.admit(site.launch())
        site.wait("incomplete")
        with site.unreachable():
            site.put("wide", **{"policy.yaml": "kind: ["})
        site.wait()
        replicas = [has_last_good, site.start()]
        before = versions(site)
        for replica in replicas * 3:
            force_reconcile(replica)
        assert versions(site) == before


def team_bindings(binding, count):
    """As the data of a ConfigMap. Each binding has selectors of its own."""
    def of_team(number):
        skip = {"key": f"skip-{number}", "operator": "DoesNotExist"}
        return {**binding, "metadata": {"name": f"team-{number}"},
                "spec": {**binding["spec"], "matchResources": {
                    "namespaceSelector": {"matchLabels": {"team": f"t{number}"}},
                    "objectSelector": {"matchExpressions": [skip]}}}}
    return {"bindings.json": "\n".join(json.dumps(of_team(number)) for number in range(count))}


def test_merging_and_unmerging_apply_each_mutation_once(site):
    policy, binding = appending("teams", "t")
    site.put("policy", policy, *appending("all", "a"))
    site.put("bindings", **team_bindings(binding, 2))
    namespace = site.workplace(team="t1")
    site.start()
    site.start()
    with site.stream(namespace) as trails:
        for count, entries in [(300, 1), (2, 3)]:
            site.put("bindings", **team_bindings(binding, count))
            wait_until(lambda entries=entries: len(site.entries("Mutating")) == entries and
                       site.entries("Mutating")[0]["failurePolicy"] == "Fail", "the new webhooks")
            site.wait()
    assert {"".join(sorted(trail)) for trail in trails} == {"at"}


def test_two_thousand_bindings_with_selectors_of_their_own(site, api_proxy):
    policy, binding = validating_policy("teams", CONFIG_MAPS, validations=[
        {"expression": "!object.metadata.?labels.bad.hasValue()"}])
    site.put("policy", policy)
    site.put("bindings", **team_bindings(binding, 2000))
    namespace, outside = site.workplace(team="t0"), site.workplace(team="none")
    replica = site.start(kubeconfig=api_proxy.kubeconfig(site.kubeconfig))
    [entry] = site.entries("Validating")
    assert entry["failurePolicy"] == "Fail"

    api_proxy.intercept = lambda request: request.is_watch and request.hang()
    api_proxy.silence()
    for number in (1, 256, 257, 1000, 1999):
        site.api.patch(reference("v1", "Namespace", namespace),
                       {"metadata": {"labels": {"team": f"t{number}"}}})
        assert f"'team-{number}'" in site.api.dry_run(sample(namespace, bad="yes")).message
    assert site.api.dry_run(sample(namespace, bad="yes", **{"skip-1999": "yes"})).ok
    before = replica.calls("validate")
    assert site.api.dry_run(sample(outside, bad="yes")).ok
    assert replica.calls("validate") == before
