"""`usher controller` deletes by DeletingPolicy and by the TTL label, and deletes nothing else."""

import json
import time

import pytest

from support import stored
from support.admission import CONFIG_MAPS, kyverno_policy, policy_exception, rule
from support.api import reference
from support.api_proxy import ApiProxy, status_of
from support.controller import READ_NAMESPACES, Controller, ControllerAccount, adoption_rules
from support.controller import rule as rbac
from support.engines import engine_crds, engine_webhooks, serving
from support.stored import POLICY_FILE, own_objects, start

EVERY_SECOND, YEARLY = "* * * * * * *", "0 0 1 1 *"
TTL = "cleanup.kyverno.io/ttl"
MAY_DELETE = [READ_NAMESPACES, rbac("", "configmaps secrets", "get list watch delete")]


@pytest.fixture
def account(cluster):
    with ControllerAccount(cluster, MAY_DELETE) as made:
        yield made


def make(cluster, space, name, labels=None, kind="ConfigMap", annotations=None, **data):
    return stored.make(cluster, space, kind, name, labels, annotations, data=data)


def names(cluster, space, resource="configmaps"):
    listed = cluster.api.request("GET", f"/api/v1/namespaces/{space}/{resource}").json["items"]
    return {item["metadata"]["name"] for item in listed}


def sweeping(space, when="object.data.state == 'done'", schedule=EVERY_SECOND, rules=CONFIG_MAPS,
             namespace=None, **spec):
    policy = kyverno_policy("Deleting", "sweep", rules, namespace, schedule=schedule,
                            conditions=[{"name": "when", "expression": when}], **spec)
    policy["spec"]["matchConstraints"].update(own_objects(space))
    return policy


def reasons(cluster, space):
    return {event["reason"] for event in
            cluster.api.request("GET", f"/api/v1/namespaces/{space}/events").json["items"]}


def test_it_deletes_what_matches_and_keeps_the_rest(cluster, usher, account, space):
    for name, data in {"done": {"state": "done"}, "busy": {"state": "busy"}, "odd": {"a": "b"},
                       "excused": {"state": "done"}}.items():
        make(cluster, space, name, **data)
    own = make(cluster, account.namespace, "own", {"test": space}, state="done")
    system = make(cluster, "kube-system", space, {"test": space}, state="done")
    excuse = policy_exception("keep", account.namespace, "DeletingPolicy", "sweep",
                              "object.metadata.name == 'excused'")
    with start(usher, account, sweeping(space), excuse) as controller:
        controller.wait_until(lambda: controller.metric("problems") == 1, "the error was counted")
        make(cluster, space, "later", state="done")
        controller.wait_until(lambda: controller.metric("actions_total") == 2, "two were deleted")
        assert names(cluster, space) == {"busy", "odd", "excused"}
        assert cluster.api.try_get(own).ok and cluster.api.try_get(system).ok
        assert f"ConfigMap {space}/odd: " in controller.log and "no such key" in controller.log
        cluster.api.delete(reference("v1", "ConfigMap", "odd", space))
        controller.wait_until(lambda: controller.metric("problems") == 0, "the error was gone")
    cluster.api.delete(system)


def test_an_object_that_changes_after_it_was_read_is_judged_again(cluster, usher, account, space):
    revived, touched = (make(cluster, space, name, state="done") for name in ("revived", "touched"))
    edits = {"revived": (revived, {"state": "busy"}), "touched": (touched, {"note": "x"})}
    sent = []

    def edit_first(request):
        if request.command == "DELETE":
            sent.append(json.loads(request.body))
            if edit := edits.pop(request.route.rsplit("/", 1)[1], None):
                cluster.api.patch(edit[0], {"data": edit[1]})

    with ApiProxy(cluster, edit_first) as proxy:
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with start(usher, account,
                   sweeping(space, deletionPropagationPolicy="Background")) as controller:
            controller.wait_until(lambda: controller.metric("actions_total"), "one was deleted")
    assert names(cluster, space) == {"revived"}
    assert len(sent) == 3 and all(options["preconditions"].keys() == {"uid", "resourceVersion"}
                                  and options["propagationPolicy"] == "Background"
                                  for options in sent)


def test_warn_mode_and_a_namespaced_policy(cluster, usher, account, space):
    other = cluster.namespace()
    make(cluster, space, "mine", state="done")
    make(cluster, other, "theirs", {"test": space}, state="done")
    trying = sweeping(space)
    trying["metadata"]["annotations"] = {"usher.internal/mode": "warn"}
    with start(usher, account, trying) as controller:
        controller.wait_until(lambda: controller.metric("previewed_actions") == 2, "the preview")
        assert names(cluster, space) == {"mine"}
        usher.write(POLICY_FILE, sweeping(space, namespace=space))
        controller.wait_until(lambda: not names(cluster, space), "its own object was deleted")
        make(cluster, space, "next", state="done")
        controller.wait_until(lambda: not names(cluster, space), "another run")
    assert names(cluster, other) == {"theirs"}


def test_a_failed_lookup_deletes_nothing_and_shows_no_secret(cluster, usher, account, space):
    make(cluster, space, "token", kind="Secret", key="aHVudGVyMg==")
    make(cluster, space, "orphan", state="done")
    unowned = sweeping(space, f"resource.Get('v1', 'pods', '{space}', 'owner') == null")
    quoting = sweeping(space, "{'a': true}[object.data.key]", rules=[rule("", "v1", "secrets")])
    quoting["metadata"]["name"] = "quote"
    with start(usher, account, unowned, quoting) as controller:
        for policy in ("sweep", "quote"):
            controller.wait_until(lambda: controller.metric("problems", policy=policy), "a problem")
        assert names(cluster, space) == {"orphan"} and names(cluster, space, "secrets")
        assert "resources: [pods]" in controller.log.replace('"', "").replace("\\", "")
        assert "aHVudGVyMg" not in controller.log
        account.set_rules([*MAY_DELETE, rbac("", "pods", "list watch")])
        controller.wait_until(lambda: not names(cluster, space), "the permission took effect")


def test_an_adopted_policy_makes_up_for_missed_runs_once_its_engine_has_gone(cluster, usher, space):
    for name in "abcde":
        make(cluster, space, name, state="done")
    failures = [status_of(500, "InternalError")]

    def fail_once(request):
        if request.command == "DELETE" and failures:
            request.reply(500, failures.pop())
            return True

    with (serving(cluster, *engine_crds("kyverno", "DeletingPolicy")),
          ControllerAccount(cluster, MAY_DELETE + adoption_rules("kyverno")) as account,
          ApiProxy(cluster, fail_once) as proxy):
        policy = cluster.api.create(sweeping(space, schedule=YEARLY))
        status = cluster.api.url(policy, subresource="status")
        assert cluster.api.request("PUT", status, {
            **policy, "status": {"lastExecutionTime": "2020-06-01T00:00:00Z"}}).ok
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        flags = [*account.flags, "--pack", "argo-ttl", "--adopt", "kyverno", "--max-deletions", "3"]
        webhooks = cluster.api.create(engine_webhooks("kyverno"))
        with Controller(usher.folder, *flags) as controller:
            try:
                controller.wait_until(lambda: controller.metric("old_engine_running")
                                      and controller.metric("leader"), "it saw the engine")
                assert len(names(cluster, space)) == 5
            finally:
                cluster.api.delete(webhooks)
            controller.wait_until(lambda: "DeletionLimit" in reasons(cluster, "default"),
                                  "the Event")
            controller.wait_until(lambda: not cluster.api.get(policy)["status"][
                "lastExecutionTime"].startswith("2020"), "the run was recorded")
        # The deletion that failed may have been carried out, so it counts towards the limit.
        assert len(names(cluster, space)) == 3
        with Controller(usher.folder, *flags) as controller:
            controller.wait_until(lambda: controller.metric("reconciles_total",
                                                            reconciler="cleanup"), "a pass")
        assert len(names(cluster, space)) == 3


def test_a_policy_deletes_only_as_it_is_written_now(cluster, usher, space):
    """The watches of the policies stall, so only a fresh read shows a change."""
    def stall(request):
        if request.is_watch and "kyverno.io" in request.route:
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                                b"Transfer-Encoding: chunked\r\n\r\n")
            request.hang()

    def when(expression):
        return {"spec": {"conditions": [{"name": "when", "expression": expression}]}}

    with (serving(cluster, *engine_crds("kyverno", "DeletingPolicy", "PolicyException")),
          ControllerAccount(cluster, MAY_DELETE + adoption_rules("kyverno")) as account,
          ApiProxy(cluster, stall) as proxy):
        policy = cluster.api.create(sweeping(space))
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with Controller(usher.folder, *account.flags, "--pack", "argo-ttl", "--adopt",
                        "kyverno") as controller:
            controller.wait_until_leader()
            excuse = cluster.api.create(policy_exception(
                "keep", account.namespace, "DeletingPolicy", "sweep",
                "object.metadata.name == 'excused'"))
            for name in ("excused", "first"):
                make(cluster, space, name, state="done")
            controller.wait_until(lambda: "first" not in names(cluster, space), "a run")
            assert names(cluster, space) == {"excused"}

            cluster.api.patch(policy, when("object.data.state == 'over' &&"))
            make(cluster, space, "second", state="done")
            controller.wait_for_log("nothing is deleted while the DeletingPolicy 'sweep'")
            cluster.api.patch(excuse, {"spec": {"matchConditions": [
                {"name": "when", "expression": "object.metadata.name in ['excused', 'second'"}]}})
            cluster.api.patch(policy, when("true"))
            controller.wait_for_log("nothing is deleted while the PolicyException 'keep'")

            cluster.api.delete(policy)
            cluster.api.delete(excuse)
            controller.wait_until(lambda: not controller.metric("problems"), "the policy had gone")
    assert names(cluster, space) == {"excused", "second"}


def test_a_refused_deletion_ends_the_run_and_shows_no_secret(cluster, usher, account, space):
    make(cluster, space, "token", kind="Secret", key="aHVudGVyMg==")

    def refuse(request):
        if request.command == "DELETE":
            request.reply(403, status_of(403, "Forbidden", message="denied: hunter2"))
            return True

    def has_ended_a_run():
        text = cluster.api.try_get(
            reference("v1", "ConfigMap", "usher-status", account.namespace)).text
        return "lastRunTime" in text and "DeletionFailed" in text

    with ApiProxy(cluster, refuse) as proxy:
        account.flags[1] = proxy.kubeconfig(account.kubeconfig)
        with start(usher, account,
                   sweeping(space, "true", rules=[rule("", "v1", "secrets")])) as controller:
            controller.wait_until(has_ended_a_run, "the run was recorded")
            assert "answered 403" in controller.log and "hunter2" not in controller.log


def test_the_ttl_label(cluster, usher, account, space):
    soon = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime(time.time() + 2))
    for name, ttl in {"past": "2020-01-01", "soon": soon, "short": "1s", "long": "1w2d",
                      "odd": "never"}.items():
        make(cluster, space, name, {TTL: ttl})
    make(cluster, space, "plain")
    make(cluster, space, "unclear", {TTL: "0s"},
         annotations={"cleanup.kyverno.io/propagation-policy": "orphan"})
    make(cluster, space, "unlisted", {TTL: "0s"}, kind="Secret")
    own = make(cluster, account.namespace, "own", {TTL: "0s"})
    with Controller(usher.folder, *account.flags, "--pack", "argo-ttl", "--ttl-resource",
                    "configmaps", "--ttl-resource", "jobs") as controller:
        kept = {"long", "odd", "plain", "unclear"}
        controller.wait_until(lambda: names(cluster, space) == kept, "the expired ones went")
        for text in ("is 'never', which is no duration", "names no way to delete",
                     "--ttl-resource jobs: the cluster does not serve it"):
            assert text in controller.log
        cluster.api.patch(reference("v1", "ConfigMap", "long", space),
                          {"metadata": {"labels": {TTL: "1s"}}})
        controller.wait_until(lambda: names(cluster, space) == kept - {"long"}, "the new label")
    assert names(cluster, space, "secrets") and cluster.api.try_get(own).ok
    for name in ("odd", "unclear"):
        cluster.api.delete(reference("v1", "ConfigMap", name, space))
    cluster.api.delete(own)
