"""Awkward mutations, made in-tree and then by `usher serve`: the client must get one answer.

This covers the last step, in which the API server applies usher's patch.
"""

import re

from support.admission import apply_configuration, in_force, json_patch, mutating_policy, rule
from support.api import reference
from support.widgets import widget, widget_crd

GROUP = "patches.example.com"
CRD = widget_crd(GROUP, x={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
                 count={"type": "integer"})
RULES = [rule(GROUP, "v1", "widgetry"), rule("", "v1", "pods"), rule("", "v1", "secrets")]
POD = {**reference("v1", "Pod", "probe"), "spec": {"containers": [
    {"name": "a", "image": "a", "resources": {"limits": {"cpu": "1"}}}]}}
SECRET = {**reference("v1", "Secret", "probe"), "data": {"a": "Yg=="}}
RESOURCES = "/spec/containers/0/resources"


def holding(x):
    return widget(GROUP, "probe", x=x)


def patch(*operations):
    """Each is an op, a path and any value, with spaces between them."""
    def literal(op, path, value=None):
        return f"JSONPatch{{op: '{op}', path: '{path}'{f', value: {value}' if value else ''}}}"
    return json_patch(f"[{', '.join(literal(*text.split(' ', 2)) for text in operations)}]")


def merge(field, members):
    return apply_configuration(f"Object{{{field}: Object.{field}{{{members}}}}}")


ADMITTED = [
    (holding({"a": None, "": {"": 1}, "-": {"0": 1}, "l": [None, 1, None]}),
     patch("remove /spec/x/a", "add /spec/x// 2", "add /spec/x/-/- null", "remove /spec/x/l/0")),
    (holding({"a": None, "l": [None]}),
     patch("replace /spec/x/a {'b': 1}", "add /spec/x/l/0 [1]", "add /spec/x/~0~1 1")),
    (holding({"a": 1, "l": [1, 2]}), patch("replace /spec/x/a null", "replace /spec/x/l/0 null")),
    (holding({"big": 12345678901234567890, "e": 1e21, "zero": "\0<"}),
     json_patch("[JSONPatch{op: 'copy', from: '/spec/x', path: '/spec/x/copy'}]")),
    (holding({}), patch("add /spec/x/a 9007199254740993", "add /spec/x/b duration('1m')")),
    (holding({}), merge("spec", "count: 9007199254740993, x: Object.spec.x{a: 1e19, b: 1e-7}")),
    (holding({}), patch("add /spec/unknown 1", "add /metadata/unknown 1")),
    (holding({}), merge("metadata", "finalizers: [], labels: {'a': optional.none()}")),
    (SECRET, patch("add /stringData {'k': 'v'}", r"add /data/b b'\xff'", "add /data/c [1, 2]")),
    (POD, patch(f"remove {RESOURCES}/requests", f"replace {RESOURCES}/limits/cpu 0.5")),
    (POD, patch("add /spec/serviceAccount 'a'", "remove /spec/securityContext")),
    (POD, patch("add /spec/hostNetwork true",
                "add /spec/containers/0/ports [{'containerPort': 80}]")),
]
REFUSED = [
    (holding({}), patch("add /spec/count null")),
    (holding({}), patch("replace /metadata/namespace 'kube-public'")),
    (SECRET, patch("add /data/b 'not base64'")),
    (SECRET, patch("add /data/b 'YQ=a'")),
    (SECRET, patch("add /data/b [256]")),
    (SECRET, patch("add /metadata/creationTimestamp 1")),
    (SECRET, patch("add /metadata/creationTimestamp 'today'")),
    (SECRET, patch("add /metadata/creationTimestamp '2025-01-31T09:30:00Z and more'")),
    (SECRET, patch("add /metadata/creationTimestamp '2025-13-31T09:30:00Z'")),
    (SECRET, merge("metadata", "finalizers: ['a/b', 'a/b']")),
    (SECRET, merge("metadata", "finalizers: [optional.none()]")),
    (SECRET, merge("metadata", "finalizers: [Object.metadata.finalizers{}]")),
    (POD, merge("spec", "containers: ['a']")),
    (POD, merge("spec", "volumes: [Object.spec.volumes{}]")),
    (POD, merge("spec", "hostNetwork: 1")),
    (POD, patch("add /spec/nodename 'a'")),
]
CASES = ADMITTED + REFUSED


def answer(reply):
    if not reply.ok:
        return reply.status, re.sub(r"^admission webhook .*? the request: ", "", reply.message)
    obj = reply.json
    for key in ("uid", "creationTimestamp", "managedFields"):
        obj["metadata"].pop(key, None)
    return reply.status, obj


def test_the_client_cannot_tell_usher_from_in_tree(cluster, usher, serve):
    policies = []
    for index, (_, mutation) in enumerate(CASES):
        # A request picks its policy by the name of its field manager.
        own = f"request.options.?fieldManager.orValue('') == '{index}'"
        policies += mutating_policy(f"case-{index}", RULES, mutations=[mutation],
                                    matchConditions=[{"name": "own", "expression": own}])
    server = serve("-p", usher.write("p.yaml", *policies), "--with", usher.write("crd.yaml", CRD))

    def answers(*objects):
        with in_force(cluster, *objects):
            return [answer(cluster.api.try_create(obj, dryRun="All", fieldManager=index))
                    for index, (obj, _) in enumerate(CASES)]

    with cluster.crd(CRD):
        in_tree, ours = answers(*policies), answers(server.configuration("Mutating", RULES))
    assert [pair for pair in zip(ours, in_tree) if pair[0] != pair[1]] == []
    assert [status == 201 for status, _ in ours] == [case in ADMITTED for case in CASES]
