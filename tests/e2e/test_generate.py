"""What `usher controller` does for a GeneratingPolicy when something happens in the cluster."""

import contextlib
import json

import pytest

from support.admission import json_patch, mutating_policy, policy_exception, rule
from support.api import reference
from support.engines import serving
from support.generating import (COPY_OF_DATA, LABEL, RULES, GeneratingSite, beside_trigger,
                                clone_of, encoded, generating, kyverno_labels, made_for,
                                with_labels)
from support.reports import WGPOLICY, WRITE_REPORTS, report_crds
from support.system import unique_name, wait_until

SYNC = ["synchronize"]
BOTH_WAYS = pytest.mark.parametrize("flags", [SYNC, []], ids=["synchronize", "plain"])


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with GeneratingSite(cluster, tmp_path_factory.mktemp("generate")) as made:
        made.start()
        yield made


@pytest.fixture
def name():
    return unique_name("policy")


@pytest.fixture
def team(cluster):
    return cluster.namespace()


def version(obj):
    return obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]


def assert_kept(site, *objects):
    site.catch_up()
    assert [version(site.api.get(obj)) for obj in objects] == list(map(version, objects))


def assert_absent(site, *objects):
    site.catch_up()
    assert not any(map(site.find, objects))


def source_secret(site, **data):
    return site.api.create({**reference("v1", "Secret", "pull", site.cluster.namespace()),
                            "data": encoded(**data)})


def clone_policy(name, source, flags):
    return generating(name, clone_of(source["metadata"]["namespace"], "pull"), flags=flags)


# ---- The table of events ----

@BOTH_WAYS
def test_a_generated_object_is_edited_or_deleted(site, name, team, flags):
    site.put(generating(name, COPY_OF_DATA, flags=flags))
    trigger = site.trigger(name, team)
    made = site.wait_for(made_for(trigger), data={"a": "1"})
    assert made["metadata"]["labels"] == kyverno_labels(name, trigger)
    edited = site.api.patch(made, {"data": {"a": "2", "b": "3"},
                                   "metadata": {"annotations": {"note": "mine"}}})
    if flags:
        assert site.wait_for(made, data={"a": "1"})["metadata"]["annotations"] == {"note": "mine"}
    else:
        assert_kept(site, edited)
    site.api.delete(made)
    if flags:
        site.wait_for(made, data={"a": "1"})
    else:
        assert_absent(site, made)


@BOTH_WAYS
def test_the_trigger_is_updated(site, name, team, flags):
    one_for_each_key = ("generator.Apply(object.metadata.namespace, object.data.map(key, "
                        "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': key}, "
                        "'data': {'value': object.data[key]}}))")
    site.put(generating(name, one_for_each_key, operations=["CREATE", "UPDATE"], flags=flags))
    a, b, c = (reference("v1", "ConfigMap", key, team) for key in "abc")
    trigger = site.trigger(name, team, a="1", b="1")
    first, dropped = site.wait_for(a), site.wait_for(b)
    site.api.patch(trigger, {"data": {"a": "2", "b": None, "c": "1"}})
    assert site.wait_for(a, data={"value": "2"})["metadata"]["uid"] == first["metadata"]["uid"]
    site.wait_for(c)
    site.wait_until_gone(b) if flags else assert_kept(site, dropped)


@BOTH_WAYS
def test_the_trigger_stops_matching_or_is_deleted(site, name, team, flags):
    site.put(generating(name, COPY_OF_DATA, flags=flags,
                        matchConditions=[{"name": "on", "expression": "object.data.a == '1'"}]))
    triggers = [site.trigger(name, team) for _ in range(3)]
    made = [site.wait_for(made_for(trigger)) for trigger in triggers]
    site.api.patch(triggers[0], {"metadata": {"labels": {"for": None}}})
    site.api.patch(triggers[1], {"data": {"a": "2"}})
    site.api.delete(triggers[2])
    site.wait_until_gone(*made) if flags else assert_kept(site, *made)


@BOTH_WAYS
def test_a_delete_as_the_trigger_is_refused(site, usher, name, flags):
    policy = generating(name, COPY_OF_DATA, operations=["DELETE"], flags=flags)
    result = usher.run("controller", *site.account.flags, "--port=0",
                       "-p", usher.write("p.yaml", policy), status=2)
    assert "it has a DELETE as its trigger" in result.stderr and "remove DELETE" in result.stderr


@BOTH_WAYS
def test_a_source_is_edited_or_deleted(site, name, team, flags):
    source = source_secret(site, a="1", b="1")
    site.api.patch(source, {"metadata": {"labels": {"old": "x"}}})
    site.put(clone_policy(name, source, flags))
    site.trigger(name, source["metadata"]["namespace"])
    site.trigger(name, team)
    clone = site.wait_for(reference("v1", "Secret", "pull", team), data=source["data"])
    assert not site.problems_of(name)
    assert clone["metadata"]["labels"][f"{LABEL}source-uid"] == source["metadata"]["uid"]
    site.api.patch(source, {"data": {**encoded(a="2"), "b": None},
                            "metadata": {"labels": {"old": None}}})
    if flags:
        assert "old" not in site.wait_for(clone, data=encoded(a="2"))["metadata"]["labels"]
    site.api.delete(source)
    site.wait_until_gone(clone) if flags else assert_kept(site, clone)


@BOTH_WAYS
def test_the_policy_is_edited(site, name, team, flags):
    site.put(generating(name, beside_trigger(data={"a": "1", "b": "1"}),
                        beside_trigger("ServiceAccount"), flags=flags))
    trigger = site.trigger(name, team)
    made = [site.wait_for(made_for(trigger, kind)) for kind in ("ConfigMap", "ServiceAccount")]
    site.put(generating(name, beside_trigger(data={"a": "2"}), flags=flags))
    if flags:
        assert version(site.wait_for(made[0], data={"a": "2"}))[0] == version(made[0])[0]
        site.wait_until_gone(made[1])
    else:
        assert_kept(site, *made)
    site.wait_for(made_for(site.trigger(name, team)), data={"a": "2"})


def test_the_policy_is_deleted(site, team):
    """Each way in one test, since a deletion takes some seconds to confirm."""
    source = source_secret(site, a="1")
    names = {way: unique_name(way) for way in
             ("data", "while-down", "orphan", "plain", "clone", "moved", "broken", "misspelt")}
    flags = {"orphan": [*SYNC, "orphanDownstreamOnPolicyDelete"], "plain": []}
    made = {}
    for way, name in names.items():
        site.put(clone_policy(name, source, SYNC) if way == "clone" else
                 generating(name, COPY_OF_DATA, flags=flags.get(way, SYNC)))
        trigger = site.trigger(name, team)
        made[way] = site.wait_for(reference("v1", "Secret", "pull", team) if way == "clone" else
                                  made_for(trigger))
    with site.down():
        site.api.delete(site.source(names["while-down"]))
        site.put(generating(names["broken"], "does not compile", flags=SYNC))
        site.put({**generating(names["misspelt"], COPY_OF_DATA), "kind": "GeneratingPolcy"})
    for way in ("moved", "data", "orphan", "plain", "clone"):
        site.api.delete(site.source(names[way]))
    site.put(generating(names["moved"], COPY_OF_DATA, flags=SYNC), source=unique_name("other"))
    site.wait_until_gone(made.pop("data"), made.pop("while-down"))
    for way in "orphan", "plain", "clone":
        wait_until(lambda: not site.is_recorded(names[way]), "the deleted policy to be forgotten")
    assert_kept(site, *made.values())
    for way in "broken", "misspelt":
        site.api.delete(site.source(names[way]))


def test_what_only_looks_like_a_deleted_policy(cluster, usher, tmp_path, name, team):
    """Each site has a policy that goes out of sight, and they all wait at once."""
    names = {way: unique_name(way) for way in ("ignored", "file", "uninstalled", "deleted")}
    with contextlib.ExitStack() as stack:
        sites = {way: stack.enter_context(GeneratingSite(cluster, tmp_path)) for way in names}
        made = {}
        for way, site in sites.items():
            policy = generating(names[way], COPY_OF_DATA, flags=[*SYNC, "generateExisting"])
            mistaken = {**policy, "apiVersion": "policies.kyvrno.io/v1"}
            other = generating(name, COPY_OF_DATA)
            site.put(policy)
            site.start(*(["-p", usher.write("p.yaml", policy, other)] if way == "file" else []))
            made[way] = site.wait_for(made_for(site.trigger(names[way], team)))
            if way == "file":
                site.kill()
                site.start("-p", usher.write("p.yaml", mistaken, other))
            elif way == "ignored":
                site.put(mistaken)
            elif way == "uninstalled":
                site.kill()
                for obj in site.config, site.source(names[way]):
                    site.api.delete(obj)
                site.start()
            else:
                site.api.delete(site.source(names[way]))
        sites["deleted"].wait_until_gone(made.pop("deleted"))
        sites["deleted"].catch_up()
        assert [way for way, obj in made.items() if not sites[way].find(obj)] == []


# ---- Working from state ----

def test_which_stored_triggers_count(site, team):
    plain, existing, updates = (unique_name("policy") for _ in range(3))
    old = {name: site.trigger(name, team) for name in (plain, existing, updates)}
    with site.down():
        site.put(generating(plain, COPY_OF_DATA, flags=SYNC))
        site.put(generating(existing, COPY_OF_DATA, flags=["generateExisting"]))
        site.put(generating(updates, COPY_OF_DATA, operations=["UPDATE"]))
        new = site.trigger(plain, team)
    site.wait_for(made_for(new))
    site.wait_for(made_for(old[existing]))
    created = site.trigger(updates, team)
    assert_absent(site, made_for(old[plain]), made_for(old[updates]), made_for(created))
    for trigger in old[plain], old[updates]:
        site.api.patch(trigger, {"data": {"a": "2"}}, fieldManager="editor")
    site.wait_for(made_for(old[updates]), data={"a": "2"})
    assert_absent(site, made_for(old[plain]))


def test_a_policy_from_a_file_is_as_old_as_its_first_run(cluster, usher, tmp_path, name, team):
    with GeneratingSite(cluster, tmp_path) as site:
        flags = "-p", usher.write("p.yaml", generating(name, COPY_OF_DATA))
        old = site.trigger(name, team)
        site.start(*flags)
        site.wait_for(made_for(site.trigger(name, team)))
        site.kill()
        while_down = site.trigger(name, team)
        site.start(*flags)
        site.wait_for(made_for(while_down))
        site.wait_for(made_for(site.trigger(name, team)))
        assert not site.find(made_for(old))


def test_a_restart_misses_nothing_and_repeats_nothing(site, name, team):
    plain = unique_name("plain")
    site.put(generating(name, COPY_OF_DATA, flags=SYNC))
    site.put(generating(plain, COPY_OF_DATA, flags=["generateExisting"]))
    changed, deleted = site.trigger(name, team), site.trigger(name, team)
    unwanted = made_for(site.trigger(plain, team))
    for obj in made_for(changed), made_for(deleted), unwanted:
        site.wait_for(obj)
    site.catch_up()
    with site.down():
        site.api.patch(changed, {"data": {"a": "2"}})
        site.api.delete(deleted)
        site.api.delete(unwanted)
    site.wait_for(made_for(changed), data={"a": "2"})
    site.wait_until_gone(made_for(deleted))
    assert_absent(site, unwanted)


def test_what_kyverno_generated_is_taken_over_unchanged(site, name, team):
    trigger = site.trigger(name, team)
    service = {"spec": {"ports": [{"port": 80}], "selector": {"app": "web"}}}
    made = [site.api.create({**with_labels(made_for(trigger, kind), kyverno_labels(name, trigger)),
                             **fields}, fieldManager="background-controller")
            for kind, fields in (("ConfigMap", {"data": {"a": "1"}}), ("Service", service))]
    site.put(generating(name, COPY_OF_DATA, beside_trigger("Service", **service), flags=SYNC))
    site.wait_until_recorded(name)
    assert_kept(site, *made)
    site.api.patch(trigger, {"data": {"a": "2"}})
    site.wait_for(made[0], data={"a": "2"})
    site.api.delete(trigger)
    site.wait_until_gone(*made)


def test_an_error_keeps_a_clone_whose_source_was_restored(site, name, team):
    source, trigger = source_secret(site, a="1"), site.trigger(name, team)
    labels = {**kyverno_labels(name, trigger), f"{LABEL}source-uid": "before-the-restore"}
    clone = site.api.create(with_labels(reference("v1", "Secret", "pull", team), labels))
    site.put(generating(name, "object.data.missing == ''",
                        clone_of(source["metadata"]["namespace"], "pull"), flags=SYNC))
    site.wait_for_problem(name, "may quote a Secret")
    assert_kept(site, clone)


def test_a_rule_needs_each_resource_in_only_one_group_and_version(site, name, team):
    policy = generating(name, COPY_OF_DATA, flags=SYNC)
    (matched,) = policy["spec"]["matchConstraints"]["resourceRules"]
    matched.update(apiGroups=["apps", ""], apiVersions=["v1beta1", "v1"])
    site.put(policy)
    made = site.wait_for(made_for(site.trigger(name, team)))
    assert not site.problems_of(name)
    matched.update(resources=["configmap", "secrets"])
    site.put(policy)
    site.wait_for_problem(name, "does not serve its trigger", "configmap")
    assert_kept(site, made)


def test_names_that_do_not_fit_in_a_label(site, team):
    name, short = unique_name("p" * 70), unique_name("short")
    policy = generating(short, COPY_OF_DATA, flags=SYNC)
    policy["metadata"]["name"] = name
    site.put(policy)
    triggers = [site.trigger(short, team, "t" * 70 + end) for end in "ab"]
    made = [site.wait_for(made_for(trigger)) for trigger in triggers]
    site.api.delete(triggers[0])
    site.wait_until_gone(made[0])
    assert_kept(site, made[1])


@BOTH_WAYS
def test_a_trigger_that_is_too_large_to_cache(site, name, team, flags):
    site.put(generating(name, COPY_OF_DATA, operations=["CREATE", "UPDATE"], flags=flags))
    trigger = site.trigger(name, team, a="1" * 10000)
    site.wait_for(made_for(trigger), data=trigger["data"])
    site.wait_for(made_for(trigger), data=site.api.patch(trigger, {"data": {"b": "2"}})["data"])


def test_a_namespace_as_the_trigger(site, cluster, name):
    into = {**reference("v1", "ConfigMap", "welcome", "(( object.metadata.name ))")}
    site.put(generating(name, into, resource="namespaces", flags=SYNC))
    namespace = cluster.namespace({"for": name})
    made = site.wait_for(reference("v1", "ConfigMap", "welcome", namespace))
    site.api.patch(reference("v1", "Namespace", site.home), {"metadata": {"labels": {"for": name}}})
    site.api.delete(reference("v1", "Namespace", namespace))
    site.wait_until_gone(made)
    site.api.patch(reference("v1", "Namespace", site.home), {"metadata": {"labels": {"for": None}}})
    assert site.writes_of(name) <= 2


# ---- No endless writes ----

def test_what_the_server_and_others_fill_in_causes_no_writes(site, cluster, name, team):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    site.put(generating(
        name, beside_trigger("Service", spec={"ports": [{"port": 80}]}), COPY_OF_DATA,
        beside_trigger("PersistentVolumeClaim", spec=claim),
        beside_trigger("Secret", stringData={"password": "(( random('[a-z]{20}') ))",
                                             "a": "(( object.data.a ))"}), flags=SYNC))
    stamps = mutating_policy(
        name, [rule("", "v1", "configmaps")],
        matchConditions=[{"name": "made", "expression": f"request.namespace == '{team}' && "
                                                        "request.name.endsWith('-made')"}],
        mutations=[json_patch("[JSONPatch{op: 'add', path: '/data/a', value: 'mutated'}]")])
    probe = {**reference("v1", "ConfigMap", "probe-made", team), "data": {"a": "1"}}
    with cluster.objects(*stamps):
        wait_until(lambda: site.api.dry_run(probe).json["data"] == {"a": "mutated"}, "the mutation")
        trigger = site.trigger(name, team)
        made = [site.wait_for(made_for(trigger, kind))
                for kind in ("Secret", "Service", "ConfigMap", "PersistentVolumeClaim")]
        made[3] = site.api.patch(made[3], {"spec": {"volumeName": "bound"}})
        assert_kept(site, *made)
        site.kill()
        site.start()
        assert_kept(site, *made)
        assert site.writes_of(name) == 0
    site.api.patch(trigger, {"data": {"a": "2"}})
    secret = site.wait_for(made[0], lambda stored: stored["data"]["a"] == encoded(a="2")["a"])
    assert secret["data"]["password"] == made[0]["data"]["password"]


def test_a_fight_is_slowed_and_reported(site, name, team):
    site.put(generating(name, COPY_OF_DATA, flags=SYNC))
    edited, extended = (made_for(site.trigger(name, team)) for _ in range(2))
    for _ in range(10):
        site.api.patch(site.wait_for(edited, data={"a": "1"}), {"data": {"a": "theirs"}})
    site.wait_for_problem(name, "GenerateLoop", "slowing down", edited["metadata"]["name"])
    site.wait_for(extended)

    def add_until_it_stays():
        site.api.patch(extended, {"data": {"theirs": "x"}})
        return "keeps adding fields" in site.controller.log
    wait_until(add_until_it_stays, "usher to give way")
    assert_kept(site, site.api.get(extended))


def test_policies_that_trigger_each_other_come_to_an_end(site, name, team):
    again = with_labels(beside_trigger(suffix="x"), {"for": name})
    site.put(generating(name, again, evaluation={"skipBackgroundRequests": False}))
    site.trigger(name, team, "x")
    site.wait_for_problem(name, "GenerateLoop", "chain of 5")
    assert site.writes_of(name) == 5

    by_default = unique_name("policy")
    site.put(generating(by_default, with_labels(beside_trigger(), {"for": by_default})))
    made = site.wait_for(made_for(site.trigger(by_default, team)))
    assert_absent(site, made_for(made))


# ---- Nothing is lost ----

def test_a_taken_name_is_left_alone_until_it_is_free(site, name, team):
    theirs = site.api.create({**reference("v1", "ConfigMap", "t-made", team), "data": {"mine": ""}})
    site.put(generating(name, COPY_OF_DATA, flags=SYNC))
    trigger = site.trigger(name, team, "t")
    site.wait_for_problem(name, "GeneratedNameTaken", f"ConfigMap {team}/t-made is left alone")
    site.api.delete(trigger)
    assert_kept(site, theirs)
    site.trigger(name, team, "t")
    site.api.delete(theirs)
    site.wait_for(theirs, data={"a": "1"})


def test_errors_delete_nothing_and_show_no_secret(site, name, team):
    source = source_secret(site, a="hunter2-hunter2")
    vault = source["metadata"]["namespace"]
    site.put(clone_policy(name, source, SYNC))
    site.trigger(name, team)
    clone = site.wait_for(reference("v1", "Secret", "pull", team))
    site.put(generating(name, clone_of(site.cluster.namespace(), "pull"), flags=SYNC))
    site.wait_for_problem(name, "the object to clone does not exist")
    quotes = f"{{'a': true}}[resource.Get('v1', 'secrets', '{vault}', 'pull').data.a] == true"
    site.put(generating(name, quotes, clone_of(vault, "pull"), flags=SYNC))
    site.wait_for_problem(name, "may quote a Secret")
    assert_kept(site, clone)

    clone = site.api.patch(clone, {"immutable": True})
    site.put(clone_policy(name, source, SYNC))
    site.api.patch(source, {"data": encoded(a="hunter3-hunter3")})
    site.wait_for_problem(name, "cannot update Secret", "FieldValueForbidden at data", "immutable")
    assert_kept(site, clone)
    shown = site.controller.log + json.dumps(
        [site.api.request("GET", f"/api/v1/namespaces/{site.home}/{resource}").json
         for resource in ("events", "configmaps")])
    assert not [text for text in ("hunter", encoded(a="hunter")["a"]) if text in shown]
    site.api.delete(clone)
    site.wait_for(clone, data=encoded(a="hunter3-hunter3"))


def test_a_stale_cache_deletes_nothing(cluster, tmp_path, api_proxy, name, team):
    with GeneratingSite(cluster, tmp_path) as site:
        site.put(generating(name, COPY_OF_DATA, flags=SYNC))
        site.start()
        trigger = site.trigger(name, team)
        made = site.wait_for(made_for(trigger))
        site.kill()
        site.kubeconfig = api_proxy.kubeconfig(site.kubeconfig)

        def hide_the_trigger(request):
            if request.query.get("labelSelector") == f"for={name}":
                request.path = request.path.replace(name, "nothing")
        api_proxy.intercept = hide_the_trigger
        site.start()
        asked_for = site.api.url(trigger)
        wait_until(lambda: any(path == asked_for for _, path, _ in api_proxy.asked), "its question")
        assert_kept(site, made)


def test_forged_labels_reach_no_other_object(site, name, team):
    old = site.trigger(name, team)
    site.put(generating(name, COPY_OF_DATA, beside_trigger("ServiceAccount"), flags=SYNC))
    trigger = site.trigger(name, team)
    made = site.wait_for(made_for(trigger))
    site.api.create(with_labels(made_for(old), kyverno_labels(name, old)))
    site.wait_for(made_for(old), data={"a": "1"})
    copy = site.api.create(with_labels(reference("v1", "ConfigMap", "backup", team),
                                       made["metadata"]["labels"]))
    assert_absent(site, made_for(old, "ServiceAccount"))
    assert_kept(site, made, copy, trigger, old)


def test_a_namespaced_policy_stays_in_its_namespace(site, cluster, name, team):
    other = cluster.namespace()
    site.put(generating(name, COPY_OF_DATA, flags=SYNC))
    trigger = site.trigger(name, team)
    of_cluster_policy = site.wait_for(made_for(trigger))
    leaves = {**reference("v1", "ConfigMap", "out", "(( object.data.a ))")}
    site.put(generating(name, beside_trigger(suffix="-own"), leaves, namespace=team,
                        flags=[*SYNC, "generateExisting"]), source=unique_name("tenant"))
    inside, outside = site.trigger(name, team, a=other), site.trigger(name, other, a=other)
    own = site.wait_for(made_for(inside, suffix="-own"))
    site.wait_for_problem(name, f"the policy is confined to '{team}'")
    assert_absent(site, made_for(outside, suffix="-own"),
                  reference("v1", "ConfigMap", "out", other))
    assert_kept(site, of_cluster_policy, own)


def test_excluded_and_terminating_namespaces(site, cluster, name, team):
    ending = cluster.namespace()
    site.api.delete(reference("v1", "Namespace", ending))
    targets = [reference("v1", "ConfigMap", name + "-made", namespace)
               for namespace in ("kube-system", site.home, ending, team)]
    site.put(generating(name, *targets, flags=SYNC))
    site.trigger(name, team)
    site.wait_for(targets.pop())
    assert_absent(site, *targets)
    assert not site.problems_of(name)


def test_an_exception_generates_nothing_and_deletes_nothing(site, name, team):
    policy = generating(name, COPY_OF_DATA, flags=SYNC)
    site.put(policy)
    made = site.wait_for(made_for(site.trigger(name, team)))
    loads = site.controller.log.count("loaded the policies")
    site.put(policy, policy_exception(name, site.home, "GeneratingPolicy", name))
    site.controller.wait_for_log("loaded the policies", loads + 1)
    site.catch_up()
    excepted = site.trigger(name, team)
    assert_absent(site, made_for(excepted))
    assert_kept(site, made)


def test_warn_mode_only_logs(site, name, team):
    policy = generating(name, COPY_OF_DATA, flags=SYNC)
    site.put({**policy, "metadata": {"name": name, "annotations": {"usher.internal/mode": "warn"}}})
    made = made_for(site.trigger(name, team))
    site.controller.wait_until(
        lambda: any("would create" in line and made["metadata"]["name"] in line
                    for line in site.controller.log.splitlines()), "it was previewed")
    assert_absent(site, made)
    site.put(policy)
    site.wait_for(made)


def test_warn_mode_is_in_the_reports(cluster, tmp_path, name, team):
    def messages():
        listed = site.api.request("GET", f"/apis/{WGPOLICY}/namespaces/{team}/policyreports").json
        return [result["message"] for report in listed["items"] for result in report["results"]]

    with serving(cluster, *report_crds(WGPOLICY)), \
            GeneratingSite(cluster, tmp_path, RULES + WRITE_REPORTS) as site:
        site.api.patch(site.config, {"data": {"mode": "warn"}})
        site.put(generating(name, COPY_OF_DATA))
        site.start("--reports")
        trigger = site.trigger(name, team, "t")
        wait_until(lambda: messages() == [f"the policy would create ConfigMap {team}/t-made"],
                   "the preview")
        site.api.delete(trigger)
        wait_until(lambda: not messages(), "the preview to go")


def test_a_run_stops_at_the_limit_and_a_missing_permission_is_named(cluster, tmp_path, name, team):
    with GeneratingSite(cluster, tmp_path) as site:
        site.put(generating(name, COPY_OF_DATA, flags=SYNC))
        site.put(generating("quota", beside_trigger("ResourceQuota")))
        site.start("--max-deletions=2")
        site.wait_for_problem("quota", "cannot watch the generated resourcequotas", "RBAC rule")
        triggers = [site.trigger(name, team) for _ in range(4)]
        made = [site.wait_for(made_for(trigger)) for trigger in triggers]
        for trigger in triggers:
            site.api.delete(trigger)
        site.wait_for_problem(name, "limit of 2 deletions")
        site.catch_up()
        assert sum(bool(site.find(obj)) for obj in made) == 2


def test_a_server_says_that_it_does_not_generate(usher, serve, name):
    server = serve("-p", usher.write("p.yaml", generating(name, COPY_OF_DATA)))
    assert "also run `usher controller` with this policy" in server.log
