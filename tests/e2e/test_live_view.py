"""`usher serve --kubeconfig`: Namespaces, params, schemas and access from a real API server."""

import contextlib
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support.admission import (apply_configuration, in_force, json_patch, mutating_policy, rule,
                               validating_policy)
from support.api import reference
from support.cluster import Cluster
from support.driver import write_kubeconfig
from support.middlemen import scripted
from support.system import PATIENCE, unique_name, wait_until
from support.usher import patch_of, review_of
from support.widgets import PARTS, widget, widget_crd

SECRETS = [rule("", "v1", "secrets")]
MAP_PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}


def telling(expression, binding=None, rules=SECRETS, **spec):
    """A policy that denies, with the value of the expression as its message."""
    return validating_policy("tells", rules, binding, **spec, validations=[
        {"expression": "false", "messageExpression": f"string({expression})"}])


def param_ref(**fields):
    return {"paramRef": {"parameterNotFoundAction": "Deny", **fields}}


TELLS_TEAM = telling("namespaceObject.metadata.labels.team")
TELLS_PARAM = telling("params.data.word", param_ref(name="settings"), **MAP_PARAMS)
MAY_DELETE_PODS = validating_policy("asks", SECRETS, validations=[{"expression": """
    authorizer.group('').resource('pods').namespace(request.namespace).check('delete').allowed()
    && authorizer.path('/version').check('get').allowed()"""}])


def secret(namespace):
    return reference("v1", "Secret", "s", namespace)


def settings(namespace, word, name="settings"):
    return {**reference("v1", "ConfigMap", name, namespace), "data": {"word": word}}


def told(server, namespace, **request):
    """The message of the denial, or "" if it is allowed."""
    response = server.review("/validate", review_of(secret(namespace), **request))
    return "" if response["allowed"] else response["status"]["message"]


def wait_to_be_told(server, namespace, ending):
    server.wait_until(lambda: told(server, namespace).endswith(ending), f"it said {ending!r}")


def states(server):
    text = server.client.request("GET", "/metrics").text
    return dict(re.findall(r'^usher_cache_state{.*kind="(.*)",state="(.*)"} 1$', text, re.M))


@pytest.fixture
def live(cluster, usher, serve):
    return lambda *documents, kubeconfig=cluster.kubeconfig, **options: serve(
        "-p", usher.write("policies.yaml", *documents), "--kubeconfig", kubeconfig, **options)


@pytest.fixture
def behind(cluster, tmp_path):
    """behind(intercept) gives a kubeconfig for a relay to the API server, whose watches never tell
    of a change. It passes a request on unless intercept(request) is true."""
    def relay(request, intercept):
        if "watch=1" in request.path:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            request.rfile.read(1)
        elif not intercept(request):
            reply = cluster.api.request(request.command, request.path, request.body or None,
                                        {"Accept": request.headers["Accept"]})
            request.reply(reply.status, reply.text)

    with contextlib.ExitStack() as stack:
        def start(intercept=lambda request: False):
            server = stack.enter_context(scripted(lambda request: relay(request, intercept)))
            return write_kubeconfig(tmp_path / "relay",
                                    {"server": f"http://127.0.0.1:{server.port}"}, {})
        yield start


def test_a_cluster_is_read_only_when_asked_for(cluster, usher):
    policies = usher.write("policies.yaml", *TELLS_TEAM)
    env = {"KUBECONFIG": cluster.kubeconfig, "HOME": usher.folder}
    assert "no cluster to ask" in usher.run("serve", "-p", policies, status=2, env=env).stderr
    assert "needs --kubeconfig" in usher.run("serve", "--context", "a", status=2, env=env).stderr


def test_namespaces_made_just_before_their_first_object(cluster, live):
    server = live(*TELLS_TEAM)

    def create_both(team):
        return cluster.api.dry_run(secret(cluster.namespace({"team": team}))).message

    teams = [f"team{number}" for number in range(40)]
    with in_force(cluster, server.configuration("Validating", SECRETS)), \
            ThreadPoolExecutor(4) as pool:
        assert [message.split()[-1] for message in pool.map(create_both, teams)] == teams


def test_labels_follow_the_cluster(cluster, live):
    namespace = cluster.namespace({"team": "red"})
    server = live(*TELLS_TEAM)
    assert told(server, namespace).endswith("red")
    cluster.api.patch(reference("v1", "Namespace", namespace),
                      {"metadata": {"labels": {"team": "blue"}}})
    wait_to_be_told(server, namespace, "blue")
    assert "cache of v1 Namespace: current" in server.client.request("GET", "/readyz?verbose").text


def test_a_namespace_that_the_cache_lacks_is_fetched_and_holds_up_nobody(cluster, live, behind):
    asked, may_answer = threading.Event(), threading.Event()

    def hold(request):
        if request.path.startswith("/api/v1/namespaces/"):
            asked.set()
            may_answer.wait(PATIENCE)

    old = cluster.namespace({"team": "old"})
    server = live(*TELLS_TEAM, kubeconfig=behind(hold))
    new = cluster.namespace({"team": "new"})
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(told, server, new)
        assert asked.wait(PATIENCE)
        assert told(server, old).endswith("old")
        may_answer.set()
        assert pending.result().endswith("new")
    assert 'namespaces "absent" not found' in told(server, "absent")


def test_a_silent_api_server_fails_the_request_that_needs_it(live, behind):
    server = live(*TELLS_TEAM, kubeconfig=behind(
        lambda request: "/namespaces/" in request.path and [request.rfile.read(1)]))
    reply = server.client.request("POST", "/validate", review_of(secret("absent")))
    assert reply.status == 500 and "timed out" in reply.text


def test_params_follow_the_cluster(cluster, live):
    namespace = cluster.namespace()
    server = live(*TELLS_PARAM)
    assert "no params found" in told(server, namespace)
    cluster.api.create(settings(namespace, "one"))
    wait_to_be_told(server, namespace, "one")
    cluster.api.update(settings(namespace, "two"))
    wait_to_be_told(server, namespace, "two")
    cluster.api.delete(settings(namespace, "two"))
    wait_to_be_told(server, namespace, "parameterNotFoundAction")


def test_threads_read_a_param_while_it_changes(cluster, usher, serve):
    namespace, last = cluster.namespace(), 60
    cluster.api.create(settings(namespace, "0"))
    server = serve("-p", usher.write("policies.yaml", *TELLS_PARAM), "--threads", 3,
                   "--kubeconfig", cluster.kubeconfig)
    wait_to_be_told(server, namespace, " 0")

    def read_to_the_end(_):
        seen = []
        wait_until(lambda: seen.append(int(told(server, namespace).split()[-1]))
                   or seen[-1] == last, "the last change")
        return seen

    with ThreadPoolExecutor(6) as pool:
        readers = pool.map(read_to_the_end, range(6))
        for number in range(last + 1):
            cluster.api.update(settings(namespace, str(number)))
        assert all(seen == sorted(seen) for seen in readers)


def test_params_are_watched_only_where_bindings_look(cluster, usher, live):
    user, namespace = unique_name("user"), cluster.namespace()
    cluster.api.create(settings(namespace, "one"))
    cluster.kubectl("create", "rolebinding", "r", "-n", namespace, "--clusterrole=cluster-admin",
                    "--user", user)
    policy, binding = telling("params.data.word", param_ref(name="settings", namespace=namespace),
                              **MAP_PARAMS)
    server = live(policy, binding,
                  kubeconfig=cluster.write_kubeconfig(user, {"token": cluster.token, "as": user}))
    wait_to_be_told(server, "default", "one")

    anywhere = {**TELLS_PARAM[1], "metadata": {"name": "wide"}}
    usher.write("policies.yaml", policy, binding, anywhere)
    wait_until(lambda: "    cache of v1 ConfigMap: forbidden\n" in
               server.client.request("GET", "/readyz?verbose").text, "a wider cache")


def test_params_that_cannot_be_listed_do_not_keep_it_unready(live):
    server = live(*telling("'unreached'", param_ref(name="a"), paramKind={
        "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview"}))
    assert states(server) == {"TokenReview": "failing"}
    assert re.search("cannot watch TokenReview: GET .*: 405", told(server, "default"))


def test_params_beside_the_policy_lie_over_the_clusters(cluster, live):
    namespace = cluster.namespace()
    for name in "ab":
        cluster.api.create(settings(namespace, "cluster", name))
    warns = {"validationActions": ["Warn"], **param_ref(selector={})}
    unserved = {"paramKind": {"apiVersion": "unserved.example.com/v1", "kind": "Limit"}}
    limit = {**reference("unserved.example.com/v1", "Limit", "c", namespace), "word": "file"}
    server = live(*telling("params.metadata.name + params.data.word", warns, **MAP_PARAMS),
                  *validating_policy("limits", SECRETS, warns, **unserved, validations=[
                      {"expression": "false", "messageExpression": "'c' + params.word"}]),
                  settings(namespace, "file", "b"), limit)
    warnings = server.review("/validate", review_of(secret(namespace)))["warnings"]
    assert sorted(text.split()[-1] for text in warnings) == ["acluster", "bfile", "cfile"]


def test_a_param_kind_that_is_not_served_yet(cluster, live):
    group = unique_name("g") + ".example.com"
    server = live(*telling("params.spec.parts[0].name", param_ref(name="w"),
                           paramKind={"apiVersion": f"{group}/v1", "kind": "Widget"}))
    assert "failed to find resource referenced by paramKind" in told(server, "default")
    assert states(server) == {"Widget": "not-served"}
    with cluster.crd(widget_crd(group)):
        cluster.api.create(widget(group, "w", parts=[{"name": "wheel"}]))
        wait_to_be_told(server, "default", "wheel")


def test_only_what_the_loaded_policies_need_is_watched(cluster, usher, live):
    namespace = cluster.namespace({"team": "red"})
    cluster.api.create(settings(namespace, "one"))
    server = live(*telling("'nothing'"))
    assert states(server) == {}
    params, team = (TELLS_PARAM, "ConfigMap", "one"), (TELLS_TEAM, "Namespace", "red")
    for policy, kind, ending in (params, team, params):
        before = told(server, namespace)
        usher.write("policies.yaml", *policy)
        server.send_signal(signal.SIGHUP)
        # The first answer under the new policies is right already.
        after = wait_until(lambda: (now := told(server, namespace)) != before and now, "a reload")
        assert after.endswith(ending)
        wait_until(lambda: states(server) == {kind: "current"}, "the one cache")


def test_the_authorizer_asks_the_cluster_afresh(cluster, live):
    namespace, server = cluster.namespace(), live(*MAY_DELETE_PODS)
    ada = {"userInfo": {"username": "ada", "groups": ["cleaners", "system:authenticated"]}}
    assert "failed expression" in told(server, namespace, **ada)
    cluster.kubectl("create", "rolebinding", "r", "-n", namespace, "--clusterrole=cluster-admin",
                    "--group=cleaners")
    wait_until(lambda: told(server, namespace, **ada) == "", "the binding to count")
    assert told(server, "default", **ada) != ""


def test_a_missing_permission_is_logged_with_its_rule(cluster, live):
    user, namespace = unique_name("user"), cluster.namespace()
    cluster.api.create(settings(namespace, "one"))
    config = cluster.write_kubeconfig(user, {"token": cluster.token, "as": user})
    server = live(*TELLS_PARAM, *MAY_DELETE_PODS, kubeconfig=config)
    admin = {"userInfo": {"username": "ada", "groups": ["system:masters"]}}
    assert told(server, namespace, **admin) != "" and states(server) == {"ConfigMap": "forbidden"}

    role = {**reference("rbac.authorization.k8s.io/v1", "ClusterRole", user),
            "rules": [yaml.safe_load(text)
                      for text in set(re.findall(r"RBAC rule ({.*?})", server.log))]}
    binding = {**reference("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", user),
               "roleRef": {"kind": "ClusterRole", "name": user},
               "subjects": [{"kind": "User", "name": user}]}
    assert len(role["rules"]) == 2
    with cluster.objects(role, binding):
        wait_until(lambda: told(server, namespace, **admin).endswith("one"), "the rules to count")


def adds(group, field):
    return mutating_policy("adds", [rule(group, "v1", "widgetry")], mutations=[apply_configuration(
        f"Object{{spec: Object.spec{{{field}: [Object.spec.{field}{{name: 'b'}}]}}}}")])


def mutate(server, obj):
    response = server.review("/mutate", review_of(obj))
    return patch_of(response) if response["allowed"] else response["status"]["message"]


def test_a_schema_is_used_as_soon_as_it_exists_and_refreshed(cluster, live):
    group = unique_name("g") + ".example.com"
    server = live(*adds(group, "spares"))
    obj = widget(group, "w", spares=[{"name": "a"}])
    atomic = {"type": "array", "items": PARTS["items"]}
    with cluster.crd(widget_crd(group, spares=PARTS)):
        assert [step["value"] for step in mutate(server, obj)] == [{"name": "b"}]
        cluster.api.patch(widget_crd(group), {"spec": widget_crd(group, spares=atomic)["spec"]})
        wait_until(lambda: "may not mutate atomic" in mutate(server, obj), "the new schema")


def test_a_server_without_openapi_v3(cluster, live, behind):
    group = unique_name("g") + ".example.com"
    labels = apply_configuration("Object{metadata: Object.metadata{labels: {'a': 'b'}}}")
    config = behind(lambda request: "/openapi/" in request.path and [request.reply(404, "")])
    with cluster.crd(widget_crd(group)):
        server = live(*adds(group, "parts"), kubeconfig=config,
                      *mutating_policy("labels", SECRETS, mutations=[labels]))
        assert mutate(server, secret("default"))[0]["value"] == {"a": "b"}
        steps = mutate(server, widget(group, "w", parts=[{"name": "a"}]))
        assert [(step["op"], step["value"]) for step in steps] == [("add", {"name": "b"})]


def test_a_built_in_kind_keeps_its_defaults_between_mutations(live):
    pod = {**reference("v1", "Pod", "p", "default"),
           "spec": {"containers": [{"name": "a", "image": "a:1"}]}}
    server = live(*mutating_policy("two", [rule("", "v1", "pods")], mutations=[
        apply_configuration("""Object{spec: Object.spec{containers: [
            Object.spec.containers{name: 'b', image: 'b:latest'}]}}"""),
        json_patch("""[JSONPatch{op: 'add', path: '/metadata/generateName',
                                 value: object.spec.containers[1].imagePullPolicy}]""")]))
    assert {"op": "add", "path": "/metadata/generateName", "value": "Always"} in mutate(server, pod)


def test_another_served_version_matches_as_equivalent(cluster, live):
    group = unique_name("g") + ".example.com"
    server = live(*telling("object.apiVersion", rules=[rule(group, "v1", "widgetry")]))
    with cluster.crd(widget_crd(group, versions=("v1", "v2"))):
        def message():
            response = server.review("/validate", review_of(widget(group, "w", version="v2")))
            return response.get("status", {}).get("message")
        assert wait_until(message, "discovery to list the kind").endswith(f"{group}/v1")


def test_equivalent_versions_are_tried_in_the_order_of_the_crd(cluster, live):
    group = unique_name("g") + ".example.com"
    rules = [{**rule(group, "v1", "widgetry"), "apiVersions": ["v1", "v2"]}]
    with cluster.crd(widget_crd(group, versions=("v1", "v2", "v3"))):
        server = live(*telling("object.apiVersion", rules=rules))
        review = review_of(widget(group, "w", version="v3"))
        status = wait_until(lambda: server.review("/validate", review).get("status"), "discovery")
    # Discovery lists v2 before v1.
    assert status["message"].endswith(f"{group}/v1")


def test_through_a_restart_of_the_api_server(tmp_path, live):
    with Cluster(tmp_path) as own:
        namespace = own.namespace({"team": "red"})
        own.api.create(settings(namespace, "one"))
        policy = telling("namespaceObject.metadata.labels.team + params.data.word",
                         param_ref(name="settings"), **MAP_PARAMS)
        server = live(*policy, kubeconfig=own.kubeconfig)
        own.stop_server()
        wait_until(lambda: set(states(server).values()) == {"failing"}, "it to notice")
        assert told(server, namespace).endswith("redone") and server.client.answers("/readyz")

        late = live(*policy, kubeconfig=own.kubeconfig, ready_path="/livez")
        assert "[-]cluster failed" in late.client.request("GET", "/readyz").text

        own.start_server()
        own.api.update(settings(namespace, "two"))
        wait_to_be_told(server, namespace, "redtwo")
        wait_until(lambda: late.client.answers("/readyz"), "the late one to be ready")
        wait_to_be_told(late, namespace, "redtwo")
