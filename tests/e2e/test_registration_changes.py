"""Registration while policies change, replicas lag, and others write to the configurations."""

import base64
import signal

from support.admission import rule
from support.replicas import (PHASES, appending, force_reconcile, path_of, refusing, sample,
                              versions)
from support.system import wait_until
from support.usher import patch_of, review_of
from support.wire import metrics

AKS_TERM = {"key": "control-plane", "operator": "DoesNotExist"}


def edit_entries(site, phase, change):
    def attempt():
        configuration = site.configuration(phase)
        for entry in configuration["webhooks"]:
            change(entry)
        return site.api.try_update(configuration).ok
    wait_until(attempt, "an update with no conflict")


def test_no_write_fails_or_is_mutated_twice_while_policies_move_between_groups(site):
    labelled = {"matchResources": {"objectSelector": {"matchLabels": {"app": "web"}}}}
    forms = [appending("moving", "m", binding=labelled), appending("moving", "m"),
             appending("moving", "m", failurePolicy="Ignore"), appending("renamed", "m"),
             appending("moving", "m", matchConditions=[{"name": "any", "expression": "true"}])]
    site.put("steady", *appending("steady", "s"), *refusing("check"))
    site.put("moving", *forms[-1])
    site.start()
    site.start(kubeconfig=site.account("deaf", reading=["get", "list"]))
    site.balancer.cut()
    with site.stream(site.workplace(), app="web") as trails:
        wait_until(lambda: all(replica.calls("mutate") for replica in site.replicas), "calls")
        for form in forms:
            with site.changing():
                site.put("moving", *form)
        # Now change the policy faster than the replicas and the API server can follow.
        for form in [*forms[:3], forms[1], forms[3], appending("again", "m"), forms[1]] * 2:
            site.put("moving", *form)
        site.put("moving", *appending("last", "m"))
        wait_until(lambda: "last/last" in site.annotation("record", "Mutating"), "the last form")
        site.wait()
    assert {"".join(sorted(trail)) for trail in trails} == {"ms"}


def test_a_retired_group_keeps_its_policies_and_a_new_one_is_fetched(site):
    site.put("policy", *appending("old", "o"))
    site.start()
    deaf = site.launch(kubeconfig=site.account("deaf", reading=["get", "list"]))
    deaf.wait_until(deaf.is_ready, "it was ready")
    [old] = site.entries("Mutating")
    with site.changing():
        site.put("policy", *appending("new", "n"))
    [new] = site.entries("Mutating")
    assert new["name"] == old["name"]
    review = review_of(sample(site.workplace()))
    for replica in site.replicas:
        for entry, letter in ((new, "n"), (old, "o")):
            response = replica.client.request("POST", path_of(entry), review).json["response"]
            assert [step["value"] for step in patch_of(response)] == [letter]


def test_a_replica_that_never_saw_a_retired_group_answers_for_it(site):
    site.put("first", *appending("first", "1"))
    site.start()
    [old] = site.entries("Mutating")
    with site.changing():
        site.put("second", *appending("second", "2"))
    review = review_of(sample(site.workplace()))

    def trails():
        late = site.admit(site.launch())
        response = late.client.request("POST", path_of(old), review).json["response"]
        return [step["value"] for step in patch_of(response)]

    assert trails() == ["1"]
    with site.changing():
        site.put("first", *appending("renamed", "r", failurePolicy="Ignore"))
    assert trails() == ["1"]


def test_replicas_agree_and_one_that_lags_undoes_nothing(site):
    site.put("policy", *appending("one"), *refusing("two"))
    site.start()
    deaf = site.launch(kubeconfig=site.account("deaf", reading=["get", "list"]))
    deaf.wait_until(deaf.is_ready, "it was ready")
    with site.changing():
        site.put("policy", *appending("one"),
                 *refusing("three", [rule("apps", "v1", "deployments")]))
    before = versions(site)
    for replica in [*site.replicas, site.start()] * 2:
        force_reconcile(replica)
    assert versions(site) == before
    assert metrics(deaf)["usher_registration_writes_total"] == 0


def test_a_replica_that_is_shutting_down_writes_nothing(site):
    site.put("policy", *appending("one"))
    replica = site.start("--shutdown-delay", "10m")
    replica.send_signal(signal.SIGTERM)
    replica.wait_for_log("shutting down")
    site.api.delete(site.secret)
    edit_entries(site, "Mutating", lambda entry: entry.update(timeoutSeconds=1))
    before = versions(site)
    for _ in range(3):  # each pass begins after the one before it has ended
        force_reconcile(replica)
    assert metrics(replica)["usher_repairs_total"] == 0
    site.stop(replica)
    assert versions(site) == before
    assert site.api.try_get(site.secret).status == 404


def test_what_others_add_stays(site):
    site.put("policy", *appending("one"))
    replica = site.start()
    foreign = {**site.entries("Mutating")[0], "name": "theirs.example.com", "rules": []}
    edit_entries(site, "Mutating",
                 lambda entry: entry["namespaceSelector"]["matchExpressions"].append(AKS_TERM))
    replica.wait_for_log("another writer has narrowed an entry")
    site.api.patch(site.references["Mutating"], {"webhooks": [*site.entries("Mutating"), foreign]})
    with site.changing():
        site.put("more", *appending("two"))
    own, theirs = site.entries("Mutating")
    assert AKS_TERM in own["namespaceSelector"]["matchExpressions"]
    assert theirs["name"] == foreign["name"]
    assert site.trail(site.workplace()) == "xx"
    assert metrics(replica)["usher_repairs_total"] == 0


def test_what_others_take_away_is_put_back(site, cluster):
    def tamper(entry):
        entry["clientConfig"]["caBundle"] = base64.b64encode(cluster.ca.cert.read_bytes()).decode()
        del entry["rules"], entry["namespaceSelector"]

    site.put("policy", *appending("one"), *refusing("two"))
    site.start()
    before = [site.configuration(phase)["webhooks"] for phase in PHASES]
    for damage in (lambda entry: entry["clientConfig"].pop("caBundle"), tamper, None):
        for phase in PHASES:
            if damage:
                edit_entries(site, phase, damage)
            else:
                site.api.patch(site.references[phase], {"webhooks": None})
        wait_until(lambda: [site.configuration(phase).get("webhooks")
                            for phase in PHASES] == before, "the entries to be as they were")
    site.wait()
    assert site.trail(site.workplace()) == "x"


def test_it_slows_down_against_a_writer_that_insists(site):
    site.put("policy", *appending("one"))
    replica = site.start()
    for _ in range(4):
        edit_entries(site, "Mutating", lambda entry: entry.update(timeoutSeconds=9))
        wait_until(lambda: site.entries("Mutating")[0]["timeoutSeconds"] == 5, "a repair")
    replica.wait_for_log("usher is slowing down")
    # A change of policy does not wait for the delay between repairs.
    edit_entries(site, "Mutating", lambda entry: entry.update(timeoutSeconds=9))
    with site.changing():
        site.put("more", *appending("two"))
    assert site.trail(site.workplace()) == "xx"
