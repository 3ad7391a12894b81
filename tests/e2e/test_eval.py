"""`usher eval`."""

import json

import pytest

from support.api import reference
from support.usher import review_of


def evaluate(usher, *args, **options):
    return json.loads(usher.run("eval", *args, **options).stdout)


@pytest.mark.parametrize("expression, value", [
    ("-1 + 3", 2),
    ("[1, 2].map(n, {'n': n})", [{"n": 1}, {"n": 2}]),
    ("9007199254740993", 9007199254740993),
    ("quantity('1Gi').isGreaterThan(quantity('900M'))", True),
    ("timestamp('2024-07-01T12:00:00Z').getHours('Europe/Paris')", 14),
    ("[object, oldObject]", [None, None]),
])
def test_it_needs_no_object(usher, expression, value):
    assert evaluate(usher, expression) == value


def test_a_dialect_has_its_own_variables_and_functions(usher):
    pod = usher.write("pod.yaml", reference("v1", "Pod", "a"))
    expression = "request.object.metadata.name.orValue('b')"
    assert evaluate(usher, expression, "--dialect", "kyverno", "--object", pod) == "a"
    assert "undefined field 'object'" in usher.run("eval", expression, status=2).stderr
    for flags, said in [(["--dialect", "kiverno"], "did you mean 'kyverno'"),
                        (["--dialect", "kyverno", "--params", pod], "have no `params`")]:
        assert said in usher.run("eval", "1", *flags, status=2).stderr


def test_the_files_make_the_request(usher):
    config_map = reference("v1", "ConfigMap", "a")
    new, old = (usher.write(f"{v}.yaml", {**config_map, "data": {"v": v}}) for v in ("new", "old"))
    facts = ("[request.operation, request.namespace, string(object.?data.v.orValue('')), "
             "string(oldObject.?data.v.orValue(''))]")
    assert evaluate(usher, facts, "--object", new) == ["CREATE", "default", "new", ""]
    assert evaluate(usher, facts, "--object", new, "--old", old, "-n", "shop") == [
        "UPDATE", "shop", "new", "old"]
    assert evaluate(usher, facts, "--old", old) == ["DELETE", "default", "", "old"]
    assert evaluate(usher, "params.data.v", "--params", old) == "old"
    review = review_of(reference("v1", "Pod", "a", "shop"), subResource="status")
    assert evaluate(usher, "request.subResource", "--object", "-", stdin=review) == "status"


@pytest.mark.parametrize("user, groups", [
    ("ann", []), ("ann", ["dev", "ops"]), ("ann", ["system:authenticated"]),
    ("system:serviceaccount:shop:web", []), ("system:serviceaccount:shop:web", ["dev"])])
def test_a_user_has_the_groups_that_impersonation_gives(usher, cluster, user, groups):
    flags = ["--as", user, *(f"--as-group={group}" for group in groups)]
    real = json.loads(cluster.kubectl("auth", "whoami", "-ojson", *flags).stdout)
    assert evaluate(usher, "request.userInfo", *flags) == real["status"]["userInfo"]


def test_the_authorizer_answers_from_with(usher):
    rbac = "rbac.authorization.k8s.io"
    files = usher.write(
        "rbac.yaml",
        {**reference(f"{rbac}/v1", "ClusterRole", "reader"),
         "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]},
        {**reference(f"{rbac}/v1", "ClusterRoleBinding", "readers"),
         "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "reader"},
         "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "dev"}]})
    ask = ("authorizer.group('').resource('pods').check('get').allowed()", "--with", files)
    assert evaluate(usher, *ask, "--as-group", "dev") is True
    assert evaluate(usher, *ask, "--as-group", "ops") is False


@pytest.mark.parametrize("args, status, message", [
    (["{'a': 1}.b"], 1, "no such key: b"),
    (["'a'.startWith('a')"], 2, "<expression>:1:"),
    (["[2, 1].sort()", "--kubernetes-version", "1.34"], 2, "sort"),
    (["object", "--object", "two.yaml"], 2, "--object takes one object, but two.yaml holds 2"),
    (["1", "+", "1"], 2, "unexpected argument '+'"),
])
def test_a_failure_prints_no_value(usher, args, status, message):
    usher.write("two.yaml", reference("v1", "Pod", "a"), reference("v1", "Pod", "b"))
    result = usher.run("eval", *args, status=status)
    assert message in result.stderr and result.stdout == ""
