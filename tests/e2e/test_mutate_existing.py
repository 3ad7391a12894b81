"""`usher controller` changes stored objects for a MutatingPolicy with mutateExisting."""

import re

import pytest

from support.admission import CONFIG_MAPS, apply_configuration, json_patch, kyverno_policy, rule
from support.api_proxy import ApiProxy, status_of
from support.controller import READ_NAMESPACES, Controller, ControllerAccount
from support.controller import rule as rbac
from support.pages import Page
from support.stored import make, own_objects, start
from support.workloads import workload

ACCOUNTS = [rule("", "v1", "serviceaccounts")]
MAY_PATCH = [READ_NAMESPACES,
             rbac("", "configmaps secrets serviceaccounts", "get list watch patch")]


@pytest.fixture
def account(cluster):
    with ControllerAccount(cluster, MAY_PATCH) as made:
        yield made


def note(expression):
    return apply_configuration(
        f"Object{{metadata: Object.metadata{{annotations: {{'note': {expression}}}}}}}")


def appending(expression):
    return note(f"object.metadata.?annotations.?note.orValue('') + {expression}")


def noted(cluster, obj):
    return cluster.api.get(obj)["metadata"].get("annotations", {}).get("note")


def changing(space, mutation, rules=CONFIG_MAPS, targets=None, name="change", **spec):
    selector = own_objects(space)
    policy = kyverno_policy("Mutating", name, rules, mutations=[mutation],
                            evaluation={"mutateExisting": {"enabled": True}}, **spec)
    policy["spec"]["matchConstraints"].update(selector)
    if targets:
        policy["spec"]["targetMatchConstraints"] = (
            {"expression": targets} if isinstance(targets, str)
            else {"resourceRules": targets, **selector})
    return policy


def state(cluster, account):
    """The text of the controller's own ConfigMaps."""
    return cluster.api.request("GET", f"/api/v1/namespaces/{account.namespace}/configmaps").text


def test_stored_objects_are_changed_and_no_other_write_is_lost(cluster, usher, account, space):
    old, spared = (make(cluster, space, "ConfigMap", name, data={"size": "1"})
                   for name in ("old", "spared"))
    edits = [{"size": "2"}]

    def edit_first(request):
        if request.command == "PATCH" and request.route.endswith("/old") and edits:
            cluster.api.patch(old, {"data": edits.pop()})

    policy = changing(space, note("object.data.size"), targetMatchConditions=[
        {"name": "not-spared", "expression": "object.metadata.name != 'spared'"}])
    with ApiProxy(cluster, edit_first) as proxy:
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with start(usher, account, policy) as controller:
            assert controller.wait_until(lambda: noted(cluster, old), "the change") == "2"
            new = make(cluster, space, "ConfigMap", "new", data={"size": "3"})
            controller.wait_until(lambda: noted(cluster, new) == "3", "a new object was changed")
            controller.wait_until(lambda: controller.metric("actions_total") == 2, "two changes")
    assert cluster.api.get(old)["data"] == {"size": "2"} and cluster.api.get(spared) == spared


def test_a_change_that_never_ends_is_refused_and_warn_mode_changes_nothing(cluster, usher, account,
                                                                           space):
    stored = make(cluster, space, "ConfigMap", "one", data={"log": ""})
    endless = changing(space, json_patch(
        "[JSONPatch{op: 'add', path: '/data/log', value: object.data.log + 'x'}]"), name="endless")
    trying = changing(space, note("'a'"))
    trying["metadata"]["annotations"] = {"usher.internal/mode": "warn"}
    with start(usher, account, endless, trying) as controller:
        controller.wait_for_log("every run would change the object again")
        controller.wait_until(lambda: controller.metric("previewed_actions") == 1, "the preview")
    assert cluster.api.get(stored) == stored


def test_policies_that_undo_each_other_are_slowed_and_reported(cluster, usher, account, space):
    make(cluster, space, "ConfigMap", "one")
    with start(usher, account, *(changing(space, note(repr(name)), name=name)
                                 for name in "ab")) as controller:
        controller.wait_for_log("changed again and again")
        assert controller.metric("problems") > 0 and controller.metric("actions_total") < 30


def test_each_update_of_a_trigger_has_one_run_also_across_restarts(cluster, usher, account, space):
    trigger = make(cluster, space, "ConfigMap", "settings", data={"v": "1"})
    target = make(cluster, space, "ServiceAccount", "web")
    policy = changing(space, appending("request.object.data.v"),
                      [rule("", "v1", "configmaps", ["UPDATE"])], ACCOUNTS)

    def has_recorded(version):
        return f"{trigger['metadata']['uid']}/{version}" in state(cluster, account)

    def update(controller, value, expected):
        version = cluster.api.patch(trigger, {"data": {"v": value}})["metadata"]["resourceVersion"]
        controller.wait_until(lambda: has_recorded(version), "the run was recorded")
        assert noted(cluster, target) == expected

    with start(usher, account, policy) as controller:
        controller.wait_until(lambda: has_recorded(""), "it had seen the trigger")
        make(cluster, space, "ConfigMap", "only-created", data={"v": "c"})
        update(controller, "2", "2")
    cluster.api.patch(trigger, {"data": {"v": "3"}})
    with start(usher, account, policy) as controller:
        controller.wait_until(lambda: noted(cluster, target) == "23", "the missed update")
        update(controller, "4", "234")
    with start(usher, account, policy) as controller:
        update(controller, "5", "2345")


def test_targets_by_rules_and_by_an_expression(cluster, usher, account, space):
    listed = make(cluster, space, "Secret", "listed")
    named, other = (make(cluster, space, "ServiceAccount", name) for name in ("named", "other"))
    by_rules = changing(space, note("'listed'"), targets=[rule("", "v1", "secrets", [])],
                        name="by-rules")
    by_name = changing(space, note("request.object.metadata.name"), name="by-name", targets=(
        "resource.Get('v1', 'serviceaccounts', object.metadata.namespace, object.data.account)"))
    with start(usher, account, by_rules, by_name) as controller:
        controller.wait_until(lambda: noted(cluster, listed), "the first run needed no trigger")
        later = make(cluster, space, "Secret", "later")
        triggers = [make(cluster, space, "ConfigMap", f"for-{name}", data={"account": name})
                    for name in ("missing", "named")]
        controller.wait_until(lambda: noted(cluster, later) and noted(cluster, named), "the runs")
        assert controller.metric("problems") == 0
    assert noted(cluster, named) == "for-named"
    assert [cluster.api.get(obj) for obj in (other, *triggers)] == [other, *triggers]


def test_the_page_s_policy_restarts_deployments(cluster, usher, account, space):
    Page(usher, "cleaning-up.md")
    settings = make(cluster, space, "ConfigMap", "settings")
    settings = cluster.api.patch(settings, {"metadata": {"labels": {"restarts": "true"}}})
    web, other = (cluster.api.create(workload("Deployment", name, space)) for name in ("a", "b"))
    cluster.api.patch(web, {"metadata": {"labels": {"settings": "settings"}}})
    account.set_rules([*MAY_PATCH, rbac("apps", "deployments", "get list watch patch")])
    with Controller(usher.folder, *account.flags, "-p",
                    usher.folder / "restart.yaml") as controller:
        controller.wait_until(lambda: settings["metadata"]["uid"] in state(cluster, account),
                              "it had seen the trigger")
        version = cluster.api.patch(settings, {"data": {"a": "b"}})["metadata"]["resourceVersion"]
        marks = controller.wait_until(
            lambda: cluster.api.get(web)["spec"]["template"]["metadata"].get("annotations"),
            "a run")
    assert marks == {"settings-version": version} and cluster.api.get(other) == other


def test_a_trigger_that_changes_during_a_run_and_is_a_target(cluster, usher, account, space):
    first, second = (make(cluster, space, "ConfigMap", name, data={"v": name}) for name in "ab")
    policy = changing(space, appending("request.object.data.v"),
                      [rule("", "v1", "configmaps", ["UPDATE"])], CONFIG_MAPS)
    edits = ["y"]

    def edit_once(request):
        if request.command == "PATCH" and request.route.endswith("/a") and edits:
            cluster.api.patch(first, {"data": {"v": edits.pop()}})

    def is_at_rest():
        return all(f"{obj['metadata']['uid']}/{cluster.api.get(obj)['metadata']['resourceVersion']}"
                   in state(cluster, account) for obj in (first, second))

    with start(usher, account, policy) as controller:
        controller.wait_until(is_at_rest, "it had seen the triggers")
    cluster.api.patch(first, {"data": {"v": "x"}})
    with ApiProxy(cluster, edit_once) as proxy:
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with start(usher, account, policy) as controller:
            controller.wait_until(is_at_rest, "the runs had ended")
    assert noted(cluster, first) == noted(cluster, second) == "xy"


def test_a_list_that_fails_midway_changes_no_target_twice(cluster, usher, account, space):
    targets = [make(cluster, space, "ServiceAccount", name) for name in "ab"]
    failures = [status_of(403, "Forbidden")]

    def fail_second_page(request):
        if request.route == "/api/v1/serviceaccounts":
            request.path = re.sub(r"limit=\d+", "limit=1", request.path)
            if "continue" in request.query and failures:
                request.reply(403, failures.pop())
                return True

    with ApiProxy(cluster, fail_second_page) as proxy:
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with start(usher, account,
                   changing(space, appending("'x'"), targets=ACCOUNTS)) as controller:
            controller.wait_until(lambda: noted(cluster, targets[1]), "the run went on")
    assert not failures and [noted(cluster, target) for target in targets] == ["x", "x"]


def test_a_target_is_changed_through_a_subresource(cluster, usher, account, space):
    pod = make(cluster, space, "Pod", "web", spec={"containers": [
        {"name": "app", "image": "app", "resources": {"requests": {"cpu": "1"}}}]})
    account.set_rules([*MAY_PATCH, rbac("", "pods", "get list watch"),
                       rbac("", "pods/resize", "patch")])
    policy = changing(space, json_patch(
        "[JSONPatch{op: 'add', path: '/spec/containers/0/resources/requests/cpu', value: '2'}]"),
        targets=[rule("", "v1", "pods/resize")])
    with start(usher, account, policy) as controller:
        controller.wait_until(lambda: controller.metric("actions_total"), "the change")
    assert cluster.api.get(pod)["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "2"}


def test_a_missing_permission_is_named_and_the_run_waits_for_it(cluster, usher, account, space):
    target = make(cluster, space, "ServiceAccount", "web")
    account.set_rules([READ_NAMESPACES, rbac("", "configmaps serviceaccounts", "get list watch")])
    with start(usher, account, changing(space, note("'a'"), targets=ACCOUNTS)) as controller:
        controller.wait_for_log("grant usher the RBAC rule")
        account.set_rules(MAY_PATCH)
        controller.wait_until(lambda: noted(cluster, target) and not controller.metric("problems"),
                              "the run went on")


@pytest.mark.parametrize("value, operations, reason", [
    ("request.userInfo.username", ["CREATE"], "needs the request's user"),
    ("'a'", ["DELETE"], "has a DELETE as its trigger")])
def test_a_policy_that_needs_a_request_is_refused(usher, value, operations, reason):
    policy = changing("any", note(value), [rule("", "v1", "configmaps", operations)], ACCOUNTS)
    done = usher.run("install", "--print", "-p", usher.write("p.yaml", policy), status=2)
    assert reason in done.stderr
