"""`usher audit --fix`: the plan, the question, and all that can happen to a patch."""

import json
import os
import pty
import queue
import signal
import subprocess

import pytest
import yaml

from support.admission import CONFIG_MAPS, GROUP, in_force, json_patch, mutating_policy, rule
from support.api import reference
from support.api_proxy import status_of
from support.audit import Auditor, adding, config_map, effects, requiring
from support.system import PATIENCE, read_terminal, unique_name
from support.widgets import widget, widget_crd

DOUBLED = adding("doubled", "/data/twice", "object.data.once + object.data.once")
FIXED, REFUSED = [("doubled", "fixed")], [("doubled", "refused")]
FIX = ("--fix", "--yes")


@pytest.fixture
def audit(usher, cluster):
    return Auditor(usher, cluster)


class Maps:
    """The ConfigMaps a, b and c in a namespace of their own."""

    def __init__(self, cluster, labels=None):
        self.api, self.namespace = cluster.api, cluster.namespace(labels)
        self.flags = ("-n", self.namespace)
        for name in "abc":
            self.api.create(config_map(name, self.namespace, once=name))

    def __getitem__(self, name):
        return reference("v1", "ConfigMap", name, self.namespace)

    def doubles(self):
        items = self.api.request("GET", self.api.url(self["a"], named=False)).json["items"]
        return [item["data"].get("twice") for item in items]


@pytest.fixture
def maps(cluster):
    return Maps(cluster)


def patched_name(request):
    return request.command == "PATCH" and request.path.partition("?")[0].rpartition("/")[2]


def test_with_no_terminal_and_no_yes_the_plan_is_shown_and_nothing_changes(audit, maps):
    policies = [{**DOUBLED[0], "metadata": {"name": "doubled", "annotations": {
        "usher.internal/notice": "Mind the gap."}}}, DOUBLED[1]]
    result = audit.run(*maps.flags, "--fix", "--rate", 7, "-o", "json", policies=policies, status=2)
    assert result.stderr.startswith(f"""\
This changes 3 objects in the context test, at most 7 a second:

RESOURCE    NAMESPACE      OBJECTS
configmaps  {maps.namespace}        3

For example:
ConfigMap {maps.namespace}/a
  would be changed by doubled
  + data.twice: aa

Notice: Mind the gap.

usher: error: nothing was changed: there is no terminal on which to ask
""")
    assert not result.stdout and maps.doubles() == [None] * 3


@pytest.mark.parametrize("answer, status, doubles",
                         [("", 2, [None] * 3), ("y", 0, ["aa", "bb", "cc"])])
def test_on_a_terminal_it_asks_and_shows_progress(audit, maps, answer, status, doubles):
    ours, theirs = pty.openpty()
    process = audit.start(*maps.flags, "--fix", policies=DOUBLED, stdin=theirs,
                          stdout=subprocess.DEVNULL, stderr=theirs)
    os.close(theirs)
    assert "planning configmaps: " in read_terminal(ours, until="Go on? [y/N]")
    os.write(ours, f"{answer}\n".encode())
    rest = read_terminal(ours)
    os.close(ours)
    assert (process.wait(PATIENCE), maps.doubles()) == (status, doubles)
    assert ("fixing configmaps: " if answer else "nothing was changed") in rest


def test_validations_see_the_object_as_the_fix_left_it(audit, maps):
    policies = [*DOUBLED, *requiring("short", "object.data.twice != 'bb'")]
    report = audit.report(*maps.flags, *FIX, policies=policies, status=1)
    assert effects(report) == {"a": FIXED, "b": [*FIXED, ("short", "denied")], "c": FIXED}


def test_excluded_namespaces_and_those_that_the_plan_lacked_are_left_alone(audit, cluster):
    mark = unique_name("audit")
    kept, fixed, late = Maps(cluster, {mark: ""}), Maps(cluster, {mark: ""}), []
    listings = []

    def add_after_the_plan(request):
        listings.extend([request.path] * request.path.startswith("/api/v1/configmaps"))
        if len(listings) == 2 and not late:
            late.append(Maps(cluster, {mark: ""}))

    with audit.relayed(add_after_the_plan) as relayed:
        result = relayed.run("--namespace-selector", mark, "--exclude-namespace", kept.namespace,
                             *FIX, policies=DOUBLED)
    assert f"{kept.namespace}        3  excluded, and left alone" in result.stderr
    assert result.stdout.endswith("9 objects: 6 to change, 3 fixed\n")
    assert kept.doubles() == late[0].doubles() == [None] * 3
    assert fixed.doubles() == ["aa", "bb", "cc"]


def test_system_namespaces_are_fixed_only_when_named(audit, cluster, maps):
    mark, home = unique_name("audit"), cluster.namespace()
    made = [config_map(mark, namespace, {mark: ""}, once="x")
            for namespace in ("kube-system", home, maps.namespace)]
    flags = ("--object-selector", mark, "--usher-namespace", home, *FIX)

    def fixed():
        return ["twice" in cluster.api.get(obj)["data"] for obj in made]

    with cluster.objects(*made):
        report = audit.report(*flags, policies=DOUBLED)
        assert {r["namespace"] for r in report["results"] if not r["enforced"]} == {
            "kube-system", home}
        assert fixed() == [False, False, True]
        assert "outside the excluded namespaces" in audit.run(*flags, policies=DOUBLED).stderr
        named = audit.run(*flags, "-n", "kube-system", policies=DOUBLED)
        assert "--fix acts there because -n names it" in named.stderr
        assert fixed() == [True, False, True]


def test_an_object_that_is_being_deleted_is_not_written_to(audit, cluster, maps):
    cluster.api.patch(maps["b"], {"metadata": {"finalizers": ["usher.test/hold"]}})
    cluster.api.request("DELETE", cluster.api.url(maps["b"]))
    assert effects(audit.report(*maps.flags, *FIX, policies=DOUBLED)) == {"a": FIXED, "c": FIXED}
    assert maps.doubles() == ["aa", None, "cc"]


def test_an_installation_s_mode_and_name_are_not_ignored(audit, usher, cluster, maps):
    home = cluster.namespace()
    printed = usher.run("install", "--print", "-n", home, "--name", "other", "--mode", "warn",
                        "-p", usher.write("doubled.yaml", *DOUBLED)).stdout
    flags = (*maps.flags, "--usher-namespace", home)
    with cluster.objects(*(o for o in yaml.safe_load_all(printed) if o["kind"] == "ConfigMap")):
        assert "add --name other" in audit.run(*flags, *FIX, status=2).stderr
        assert "mode 'warn'" in audit.run(*flags, "--name", "other", *FIX, status=2).stderr
        report = audit.report(*flags, "--name", "other")
    assert maps.doubles() == [None] * 3
    assert [entry["enforced"] for entry in report["results"] + report["summary"]] == [False] * 4


def test_the_plan_has_a_sample_of_every_policy(audit, cluster, maps):
    cluster.api.create(config_map("d", maps.namespace, once="d"))
    policies = [made for name in "abcd" for made in adding(
        f"for-{name}", f"/data/{name}", "'x'",
        matchConditions=[{"name": "own", "expression": f"object.metadata.name == '{name}'"}])]
    plan = audit.run(*maps.flags, "--fix", policies=policies, status=2).stderr
    assert plan.count("would be changed by for-") == 4


def test_an_object_that_changes_or_goes_before_its_patch_is_scanned_again(audit, cluster, maps):
    cluster.api.create(config_map("d", maps.namespace, once="d"))
    rivals = {"a": lambda: cluster.api.patch(maps["a"], {"data": {"once": "z"}}),
              "b": lambda: cluster.api.delete(maps["b"]),
              "c": lambda: cluster.api.patch(maps["c"], {"data": {"twice": "cc"}}),
              # The patch no longer applies at all, which is not a 409.
              "d": lambda: cluster.api.patch(maps["d"], {"data": None})}

    def get_there_first(request):
        rivals.pop(patched_name(request), lambda: None)()

    policies = [{**DOUBLED[0], "spec": {**DOUBLED[0]["spec"], "matchConditions": [
        {"name": "has-data", "expression": "has(object.data)"}]}}, DOUBLED[1]]
    with audit.relayed(get_there_first) as relayed:
        report = relayed.report(*maps.flags, *FIX, policies=policies)
    assert effects(report) == {"a": FIXED} and not rivals
    assert cluster.api.get(maps["a"])["data"] == {"once": "z", "twice": "zz"}
    assert "data" not in cluster.api.get(maps["d"])


def test_too_many_requests_is_waited_out(audit, maps):
    refusals = {"a": {"Retry-After": "0"}, "b": {}}

    def throttle(request):
        headers = refusals.pop(patched_name(request), None)
        return headers is not None and not request.reply(429, status_of(429, "Busy"), headers)

    with audit.relayed(throttle) as relayed:
        relayed.run(*maps.flags, *FIX, policies=DOUBLED)
    assert maps.doubles() == ["aa", "bb", "cc"] and not refusals


def fix_until(audit, maps, disturb, **options):
    """Calls disturb(process) while the first patch is under way. Gives the status and output."""
    started = queue.Queue()

    def intercept(request):
        if patched_name(request) == "a":
            disturb(started.get(timeout=PATIENCE))

    with audit.relayed(intercept) as relayed:
        process = relayed.start(*maps.flags, *FIX, "-o", "json", policies=DOUBLED, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        started.put(process)
        with process:
            process.wait(PATIENCE)
            return (process.returncode, process.stdout.closed or json.load(process.stdout),
                    process.stderr.read())


def with_hangups(disposition):
    return {"preexec_fn": lambda: signal.signal(signal.SIGHUP, disposition)}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_says_what_it_did_and_the_next_does_the_rest(audit, maps, number):
    status, report, _ = fix_until(audit, maps, lambda process: process.send_signal(number),
                                  **with_hangups(signal.SIG_DFL))
    assert status == 2 and "interrupted" in report["errors"][0]["message"]
    assert effects(report) == {"a": FIXED}
    assert effects(audit.report(*maps.flags, *FIX, policies=DOUBLED)) == {"b": FIXED, "c": FIXED}


def test_under_nohup_a_hangup_is_ignored(audit, maps):
    status, _, _ = fix_until(audit, maps, lambda process: process.send_signal(signal.SIGHUP),
                             **with_hangups(signal.SIG_IGN))
    assert (status, maps.doubles()) == (0, ["aa", "bb", "cc"])


def test_a_closed_pipe_stops_the_run_with_an_error(audit, maps):
    status, _, said = fix_until(audit, maps, lambda process: process.stdout.close())
    assert (status, maps.doubles()) == (2, ["aa", None, None])
    assert "some objects were not reached" in said


def test_it_stops_when_the_server_is_gone(audit, cluster, maps):
    cluster.api.create(config_map("d", maps.namespace, once="d"))

    def hang_up(request):
        request.close_connection = request.command == "PATCH"
        return request.close_connection

    with audit.relayed(hang_up) as relayed:
        report = relayed.report(*maps.flags, *FIX, policies=DOUBLED, status=2)
    assert effects(report) == dict.fromkeys("abc", REFUSED)
    assert "no longer takes requests" in report["errors"][-1]["message"]


def test_what_the_server_refuses_or_drops_is_reported_and_the_rest_is_done(audit, cluster, maps):
    here = {"matchResources": {"namespaceSelector": {
        "matchLabels": {"kubernetes.io/metadata.name": maps.namespace}}}}
    guard = requiring(unique_name("guard"), "object.metadata.name != 'a'", binding=here)
    undo = adding(unique_name("undo"), "/data", "{'once': 'b'}", binding=here,
                  matchConditions=[{"name": "b", "expression": "object.metadata.name == 'b'"}])
    pod = {**reference("v1", "Pod", "pod", maps.namespace),
           "spec": {"containers": [{"name": "app", "image": "app"}]}}
    policies = [*DOUBLED, *adding("host", "/spec/hostname", "'h'", [rule("", "v1", "pods")])]
    with cluster.objects(pod), in_force(cluster, *guard, *undo):
        report = audit.report(*maps.flags, *FIX, policies=policies, status=1)
    assert effects(report) == {"a": REFUSED, "b": REFUSED, "c": FIXED, "pod": [("host", "refused")]}
    why = {result["name"]: result["policies"][0].get("message") for result in report["results"]}
    assert guard[0]["metadata"]["name"] in why["a"] and "did not keep" in why["b"]
    assert "pod updates may not change fields" in why["pod"]


def test_a_missing_permission_to_patch_is_named(audit, maps):
    with audit.allowed_only(("", "configmaps", ["list"])) as limited:
        result = limited.run(*maps.flags, *FIX, policies=DOUBLED, status=2)
    assert result.stderr.count("resources: [configmaps], verbs: [patch]") == 1


def test_mutations_that_build_on_one_another_leave_nothing_for_a_second_run(audit, maps):
    policies = [*DOUBLED, *adding("after", "/data/copy", "object.data.twice", matchConditions=[
        {"name": "doubled", "expression": "has(object.data.twice)"}])]
    report = audit.report(*maps.flags, *FIX, policies=policies)
    assert effects(report) == dict.fromkeys("abc", [("after", "fixed"), *FIXED])
    assert audit.report(*maps.flags, *FIX, policies=policies)["results"] == []


def test_a_change_that_another_mutation_blocks_does_not_pass_for_clean(audit, maps):
    policies = [*DOUBLED, *adding("faulty", "/data/x", "object.data.missing")]
    report = audit.report(*maps.flags, *FIX, policies=policies, status=1)
    assert effects(report) == dict.fromkeys("abc", [*REFUSED, ("faulty", "denied")])


@pytest.mark.parametrize("value", ["object.data.once + '!'", "string(usher.now())"])
def test_a_mutation_that_never_becomes_stable_is_not_applied(audit, cluster, maps, value):
    growing = adding("growing", "/data/once", value, CONFIG_MAPS)
    result = audit.run(*maps.flags, *FIX, policies=growing, status=1)
    assert result.stdout.count("every update would change it again") == 3
    assert cluster.api.get(maps["a"])["data"] == {"once": "a"}


def test_a_field_that_the_server_converts_is_written_as_it_is_stored(audit, cluster, maps):
    secret = cluster.api.create(reference("v1", "Secret", "keys", maps.namespace))
    policies = adding("plain", "/stringData", "{'a': 'b'}", [rule("", "v1", "secrets")])
    report = audit.report(*maps.flags, *FIX, policies=policies)
    assert effects(report) == {"keys": [("plain", "fixed")]}
    assert cluster.api.get(secret)["data"] == {"a": "Yg=="}
    assert audit.report(*maps.flags, policies=policies)["results"] == []


def test_what_the_server_would_not_store_is_not_asked_for(audit, cluster):
    group, namespace = f"{unique_name('audit')}.test", cluster.namespace()
    crd = widget_crd(group, known={"type": "string"})
    version = crd["spec"]["versions"][0]
    version["subresources"] = {"status": {}}
    version["schema"]["openAPIV3Schema"]["properties"]["status"] = {"type": "string"}
    rules = [rule(group, "v1", "widgetry")]
    policies = [made for name, path in (("known", "/spec/known"), ("unknown", "/spec/unknown"),
                                        ("status", "/status"))
                for made in adding(name, path, "'x'", rules)]
    with cluster.crd(crd):
        cluster.api.create(widget(group, "w", namespace))
        report = audit.report(*FIX, policies=policies)
        (result,), (warning,) = report["results"], report["warnings"]
        assert "'spec.unknown'" in warning["message"] and "policies.yaml:" in warning["source"]
        assert result["patch"] == [{"op": "add", "path": "/spec/known", "value": "x"}]
        assert [entry["policy"] for entry in result["policies"]] == ["known"]
        assert audit.report(*FIX, policies=policies)["results"] == []
        # A user who may not read the CRD gets the schema from OpenAPI.
        with audit.allowed_only((group, "widgetry", ["list"])) as limited:
            assert limited.report(policies=policies)["results"] == []


def test_resources_that_an_installation_excludes_are_never_fixed(audit, cluster, maps):
    mark = unique_name("audit")
    made = [reference("v1", "ConfigMap", "plain", maps.namespace),
            reference("coordination.k8s.io/v1", "Lease", "lease", maps.namespace),
            reference(f"{GROUP}/v1", "MutatingWebhookConfiguration", f"{mark}-m"),
            reference(f"{GROUP}/v1", "ValidatingWebhookConfiguration", f"{mark}-v")]
    for obj in made:
        obj["metadata"]["labels"] = {mark: ""}
    flags = ("--object-selector", mark)

    def marking(group):
        return adding("seen", "/metadata/labels/seen", "'yes'", [rule(group, "*", "*")])

    def fixed():
        return ["seen" in cluster.api.get(obj)["metadata"]["labels"] for obj in made]

    with cluster.objects(*made):
        listed = audit.report(*flags, policies=marking("*"))["results"]
        assert {result["name"]: result["enforced"] for result in listed} == {
            "plain": True, "lease": False, f"{mark}-m": False, f"{mark}-v": False}
        only_leases = marking("coordination.k8s.io")
        assert "(not enforced: the resource is" in audit.run(*flags, policies=only_leases).stdout
        assert "it matches only resources that an installation excludes" in audit.run(
            *flags, *FIX, policies=only_leases, status=2).stdout

        result = audit.run(*flags, *FIX, policies=marking("*"))
        assert "This changes 1 object " in result.stderr and fixed() == [True, False, False, False]
        for group in (GROUP, "coordination.k8s.io"):
            assert f"the API group {group} is left out" in result.stderr
        audit.run(*flags, *FIX, "--include-leases", policies=marking("*"))
        assert fixed() == [True, True, False, False]
    assert "needs --policy or --pack" in audit.run("--include-leases", status=2).stderr


def test_a_mutation_that_fails_on_its_own_result_is_an_error(audit, maps):
    def renaming(failure_policy):
        patch = json_patch("[JSONPatch{op: 'move', from: '/data/once', path: '/data/twice'}]")
        return mutating_policy("doubled", CONFIG_MAPS, mutations=[patch],
                               failurePolicy=failure_policy)

    report = audit.report(*maps.flags, *FIX, policies=renaming("Fail"), status=2)
    assert effects(report) == dict.fromkeys("abc", REFUSED) and maps.doubles() == [None] * 3
    assert "a mutation fails on the object once" in report["errors"][0]["message"]
    report = audit.report(*maps.flags, *FIX, policies=renaming("Ignore"))
    assert effects(report) == dict.fromkeys("abc", [*FIXED, ("doubled", "ignoredError")])


def refusing_gets_of(name):
    return lambda request: request.route.endswith(f"/{name}") and request.reply_with_404_page()


def test_a_fact_that_only_the_second_evaluation_needs_must_be_read(audit, maps):
    policies = adding("doubled", "/data/twice", """has(object.data.twice) &&
        usher.get('v1', 'ConfigMap', request.namespace, 'hidden').hasValue() ? 'y' : 'x'""")
    with audit.relayed(refusing_gets_of("hidden")) as relayed:
        report = relayed.report(*maps.flags, *FIX, policies=policies, status=2)
    assert report["totals"]["notChecked"] == 3 and maps.doubles() == [None] * 3


@pytest.mark.parametrize("failure", [
    "usher.get('v1', 'ConfigMap', request.namespace, 'hidden').hasValue()", "object.nothing == 1"])
def test_a_patch_whose_result_cannot_be_checked_does_not_count_as_fixed(audit, maps, failure):
    patched = "object.metadata.managedFields.exists(f, f.manager == 'usher-audit')"
    policies = adding("doubled", "/data/twice", f"{patched} && {failure} ? 'y' : 'x'")
    with audit.relayed(refusing_gets_of("hidden")) as relayed:
        report = relayed.report(*maps.flags, *FIX, policies=policies, status=2)
    assert effects(report) == dict.fromkeys("abc", REFUSED)
    assert "what it stored could not be checked" in report["results"][0]["policies"][0]["message"]


def test_a_proxy_s_404_page_is_never_an_answer(audit, cluster, maps):
    def errors(ending, *flags, policies=DOUBLED):
        with audit.relayed(refusing_gets_of(ending)) as relayed:
            return relayed.run(*maps.flags, *flags, policies=policies, status=2).stderr

    assert "cannot tell whether the namespace" in errors(maps.namespace)
    assert "cannot list configmaps" in errors("configmaps")
    assert "cannot read the installed policies" in errors("configmaps", policies=())
    assert "cannot fix some configmaps" in errors("b", *FIX)
    assert maps.doubles() == ["aa", None, "cc"]
    with audit.relayed(refusing_gets_of("usher-pack-argo-ttl")) as relayed:
        assert "cannot tell whether the pack" in relayed.run(
            *maps.flags, "--pack", "argo-ttl", policies=DOUBLED).stderr

    group = f"{unique_name('audit')}.test"
    with cluster.crd(widget_crd(group, known={"type": "string"})):
        cluster.api.create(widget(group, "w", maps.namespace))
        policies = adding("known", "/spec/known", "'x'", [rule(group, "v1", "widgetry")])
        assert "cannot check some widgetry" in errors(f"widgetry.{group}", policies=policies)
