"""`usher audit` shows what the controller would create, update and delete, and it then does so."""

import json
import re

import pytest

from support.admission import CONFIG_MAPS, apply_configuration, kyverno_policy, rule
from support.api import reference
from support.audit import Auditor, requiring
from support.controller import READ_NAMESPACES
from support.controller import rule as rbac
from support.generating import (COPY_OF_DATA, GeneratingSite, beside_trigger, clone_of, encoded,
                                generating, made_for, with_labels)
from support.system import unique_name

TTL = "cleanup.kyverno.io/ttl"
KINDS = {"ConfigMap": "configmaps", "Secret": "secrets", "ServiceAccount": "serviceaccounts"}
RULES = [READ_NAMESPACES,
         rbac("", " ".join(KINDS.values()), "get list watch create update patch delete")]
EXISTING = ["generateExisting"]


@pytest.fixture
def auditor(usher, cluster):
    return Auditor(usher, cluster)


@pytest.fixture
def team(cluster):
    return cluster.namespace()


@pytest.fixture
def site(cluster, tmp_path):
    with GeneratingSite(cluster, tmp_path, RULES) as made:
        yield made


def make(cluster, kind, namespace, name, labels, **fields):
    return cluster.api.create({**with_labels(reference("v1", kind, name, namespace), labels),
                               **fields})


def selecting(kind, name, rules=CONFIG_MAPS, **spec):
    policy = kyverno_policy(kind, name, rules, **spec)
    policy["spec"]["matchConstraints"]["objectSelector"] = {"matchLabels": {"for": name}}
    return policy


def deleting(name, schedule="0 0 1 1 *", rules=CONFIG_MAPS):
    return selecting("Deleting", name, rules, schedule=schedule,
                     conditions=[{"name": "done", "expression": "object.data.state == 'done'"}])


def noting(name, expression, **spec):
    note = f"Object{{metadata: Object.metadata{{annotations: {{'note': {expression}}}}}}}"
    evaluation = {"mutateExisting": {"enabled": True},
                  "admission": {"enabled": "targetMatchConstraints" in spec}}
    return selecting("Mutating", name, mutations=[apply_configuration(note)], evaluation=evaluation,
                     **spec)


def previewed(report):
    return {(result["kind"], result["name"], finding["effect"])
            for result in report["results"] for finding in result["policies"]}


def stored(cluster, namespace):
    return {(kind, item["metadata"]["name"]): item["metadata"]["resourceVersion"]
            for kind, resource in KINDS.items() for item in cluster.api.request(
                "GET", f"/api/v1/namespaces/{namespace}/{resource}").json["items"]}


def changes(before, after):
    return {(*key, "wouldCreate" if key not in before else
             "wouldDelete" if key not in after else "wouldUpdate")
            for key in {*before, *after} if before.get(key) != after.get(key)}


def test_the_controller_does_exactly_what_the_preview_shows(cluster, auditor, site, team):
    sync, once, clone, old, sweep, note, restart = (unique_name("p") for _ in range(7))
    vault = cluster.namespace()
    source = make(cluster, "Secret", vault, "pull", {}, data=encoded(key="first-password"))
    triggers = {name: site.trigger(policy, team, name) for name, policy in (
        ("edited", sync), ("gone", sync), ("unlabelled", sync), ("settled", sync), ("once", once),
        ("cloning", clone), ("older", old), ("noted", note), ("settings", restart))}
    make(cluster, "ConfigMap", team, "finished", {"for": sweep}, data={"state": "done"})
    make(cluster, "ConfigMap", team, "running", {"for": sweep}, data={"state": "busy"})
    make(cluster, "Secret", team, "expired", {TTL: "2020-01-01"})
    make(cluster, "Secret", team, "fresh", {TTL: "2999-01-01"})
    make(cluster, "ServiceAccount", team, "app", {"for": restart})
    site.put(generating(sync, COPY_OF_DATA, flags=["synchronize", *EXISTING]),
             generating(once, COPY_OF_DATA, flags=EXISTING), generating(old, COPY_OF_DATA),
             generating(clone, clone_of(vault, "pull"), flags=["synchronize", *EXISTING]),
             deleting(sweep, "* * * * * * *"), noting(note, "'seen'"),
             noting(restart, "request.object.data.a", targetMatchConstraints={
                 "resourceRules": [rule("", "v1", "serviceaccounts")],
                 "objectSelector": {"matchLabels": {"for": restart}}}))

    def preview():
        return previewed(auditor.report("--usher-namespace", site.home, "-n", team,
                                        "--ttl-resource", "secrets"))

    def compare(expected):
        before = stored(cluster, team)
        assert preview() == expected and stored(cluster, team) == before
        site.start("--ttl-resource", "secrets")
        site.controller.wait_until(lambda: changes(before, stored(cluster, team)) >= expected,
                                   "it had done all that the preview showed")
        site.catch_up()
        site.controller.wait_until(lambda: not preview(), "nothing was left to do")
        site.stop()
        assert changes(before, stored(cluster, team)) == expected

    compare({*(("ConfigMap", f"{name}-made", "wouldCreate")
               for name in ("edited", "gone", "unlabelled", "settled", "once")),
             ("Secret", "pull", "wouldCreate"), ("ConfigMap", "noted", "wouldUpdate"),
             ("ServiceAccount", "app", "wouldUpdate"), ("ConfigMap", "finished", "wouldDelete"),
             ("Secret", "expired", "wouldDelete")})

    site.api.patch(made_for(triggers["edited"]), {"data": {"a": "mine"}})
    site.api.delete(triggers["gone"])
    site.api.patch(triggers["unlabelled"], {"metadata": {"labels": None}})
    site.api.delete(made_for(triggers["once"]))  # only the state says that this one stays deleted
    site.api.patch(source, {"data": encoded(key="second-password")})
    site.api.patch(triggers["settings"], {"data": {"a": "2"}})
    site.trigger(old, team, "younger")
    compare({("ConfigMap", "edited-made", "wouldUpdate"), ("ConfigMap", "gone-made", "wouldDelete"),
             ("ConfigMap", "unlabelled-made", "wouldDelete"), ("Secret", "pull", "wouldUpdate"),
             ("ServiceAccount", "app", "wouldUpdate"),
             ("ConfigMap", "younger-made", "wouldCreate")})


@pytest.mark.parametrize("output", ["text", "json", "yaml", "sarif", "junit", "html"])
def test_each_format_has_the_work_and_no_secret(cluster, auditor, team, output):
    name, vault = unique_name("p"), cluster.namespace()
    make(cluster, "Secret", vault, "pull", {}, data=encoded(key="first-password"))
    for trigger in ("a", "b"):
        make(cluster, "ConfigMap", team, trigger, {"for": name}, data={"state": "done"})
    cut = f"(( resource.Get('v1', 'secrets', '{vault}', 'pull').data.key.substring(2) ))"
    policies = [generating(name, beside_trigger(data={"cut": cut}), flags=EXISTING), deleting(name)]
    with auditor.relayed() as relayed:
        text = relayed.run("-o", output, "--max-deletions", 1, policies=policies).stdout
    assert encoded(key="first-password")["key"][2:] not in text
    assert "a-made" in text and "-01-01T00:00:00Z" in text and "leaves 1 to later runs" in text
    assert re.search("2 to delete|wouldDelete.?: ?2", text) and "not checked:" not in text.lower()
    assert {method for method, *_ in relayed.asked} == {"GET"}


def test_a_failed_list_or_an_error_is_no_empty_preview(cluster, auditor, team):
    name = unique_name("p")
    make(cluster, "ConfigMap", team, "no-state", {"for": name})
    report = auditor.report(policies=[deleting(name)])
    assert previewed(report) == {("ConfigMap", "no-state", "ignoredError")}
    assert report["background"][0]["errors"] == 1

    secrets = deleting(name, rules=[rule("", "v1", "secrets")])
    with auditor.allowed_only(("", "configmaps", ["list"])) as limited:
        alone = limited.report(policies=[secrets], status=2)
        mixed = limited.report("-n", team, policies=[secrets, *requiring("fine", "true")])
    for report, notes in ((alone, "errors"), (mixed, "warnings")):
        assert "cannot list secrets" in report[notes][0]["message"]
        assert [skip["policy"] for skip in report["notChecked"]] == [name]
        assert not report["background"][0]["complete"]
        assert "state cannot be read" in report["background"][0]["notes"][0]
    assert "does not serve gizmos" in auditor.run("--ttl-resource", "gizmos", status=2).stderr


def test_fix_does_no_background_work(cluster, auditor, team):
    name = unique_name("p")
    make(cluster, "ConfigMap", team, "finished", {"for": name}, data={"state": "done"})
    before = stored(cluster, team)
    report = auditor.report("--fix", "-y", "-n", team, policies=[
        deleting(name), generating(name, COPY_OF_DATA, flags=EXISTING), *requiring("fine", "true")])
    assert "background" not in report and stored(cluster, team) == before
    assert "cannot go with" in auditor.run("--fix", "--ttl-resource", "pods", status=2).stderr


def test_an_installation_s_own_flags_count(cluster, auditor, site, team):
    for name in "ab":
        make(cluster, "Secret", team, name, {TTL: "2020-01-01"})
    labels = {"app": "usher"}
    deployment = reference("apps/v1", "Deployment", "usher-controller", site.home)
    cluster.api.create({**deployment, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [
            {"name": "usher", "image": "usher",
             "args": ["controller", "--ttl-resource", "secrets", "--max-deletions=1"]}]}}}})
    work = auditor.report("--usher-namespace", site.home, "-n", team)["background"][-1]
    assert (work["policy"], work["wouldDelete"]) == (TTL, 2) and "which is 1" in json.dumps(work)
