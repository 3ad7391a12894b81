"""The deepest and the widest objects, through everything that walks them.

The wide ones are so wide that quadratic work would outlast the tests' patience.
"""

import base64
import json

import pytest

from support.admission import (apply_configuration, json_patch, mutating_policy, rule,
                               validating_policy)
from support.usher import Usher, release_binary
from support.wire import Wire, post

# With the object and its spec, as deep as an API server takes.
DEEP = 9998
WIDE = 100_000
THINGS, PODS = [rule("example.com", "v1", "things")], [rule("", "v1", "pods")]
SMALL_STACK = ["prlimit", "--stack=131072"]


def nested(leaf, depth=DEEP, in_lists=False):
    """As text, which Python's own parser could not read."""
    if in_lists:
        return "[" * depth + leaf + "]" * depth
    return '{"a":' * depth + leaf + "}" * depth


def thing(**spec):
    members = ",".join(f'"{key}":{text}' for key, text in spec.items())
    return ('{"apiVersion":"example.com/v1","kind":"Thing",'
            f'"metadata":{{"name":"t","namespace":"default"}},"spec":{{{members}}}}}')


def ask(server, path, obj, old="null"):
    operation = "CREATE" if old == "null" else "UPDATE"
    body = f'{{"request":{{"operation":"{operation}","object":{obj},"oldObject":{old}}}}}'
    with Wire(server) as wire:
        return wire.ask(post(body.encode(), path=path))


def patch_text(reply):
    assert reply.status == 200 and "patch" in reply.text, reply.text[:500]
    return base64.b64decode(reply.json["response"]["patch"]).decode()


def deep_policies(usher, action="Deny"):
    # A patch is a tree of its own, with levels around the value, so it gets a part of the object.
    merge = apply_configuration("Object{spec: Object.spec{merged: object.spec.maps}}")
    patch = json_patch("[JSONPatch{op: 'copy', from: '/spec/lists', path: '/spec/copied'}, "
                       "JSONPatch{op: 'replace', path: '/spec/other', value: object.spec.lists}, "
                       "JSONPatch{op: 'replace', path: object.spec.path, value: 3}]")
    checks = ["object == oldObject",
              "[object.spec.maps, oldObject.spec.maps].distinct().size() == 1",
              "usher.parseJSON(usher.toJSON(object)).value() == object",
              "object.spec.lists.flatten(99999) == [1]", "'%s'.format([object.spec.lists]) != ''"]
    return usher.write(
        "policies.yaml", *mutating_policy("deep", THINGS, mutations=[merge, patch]),
        *validating_policy("deep", THINGS, {"validationActions": [action]},
                           validations=[{"expression": text} for text in checks]))


DEEPEST = thing(maps=nested("1"), merged=nested("2"), lists=nested("1", in_lists=True),
                other=nested("2", in_lists=True), path=f'"/spec/maps{"/a" * DEEP}"')


@pytest.fixture(params=["under test", "static"])
def program(request):
    return release_binary("usher-static") if request.param == "static" else None


def test_the_deepest_object_is_mutated_and_validated(serve, usher, program):
    server = serve("-p", deep_policies(usher), program=program, prefix=SMALL_STACK)
    operations = [f'"replace","path":"/spec/maps{"/a" * DEEP}","value":3',
                  f'"replace","path":"/spec/merged{"/a" * DEEP}","value":1',
                  f'"replace","path":"/spec/other{"/0" * DEEP}","value":1',
                  f'"add","path":"/spec/copied","value":{nested("1", in_lists=True)}']
    expected = "[" + ",".join(f'{{"op":{operation}}}' for operation in operations) + "]"
    assert (patch_text(ask(server, "/mutate", DEEPEST)) == expected) is True
    assert ask(server, "/validate", DEEPEST, DEEPEST).json["response"] == {
        "uid": "", "allowed": True}
    changed = DEEPEST.replace(":2}", ":4}")
    assert "object == oldObject" in ask(server, "/validate", changed, DEEPEST).text

    # The review takes four levels of the 10,016.
    assert ask(server, "/mutate", thing(a=nested("1", 10_012))).status == 200
    refused = ask(server, "/mutate", thing(a=nested("1", 10_013)))
    assert refused.status == 400 and "nested more than" in refused.text


@pytest.mark.parametrize("output", ["text", "json", "yaml"])
def test_the_deepest_object_is_checked_and_printed(usher, program, output):
    policies, small = deep_policies(usher, "Warn"), Usher(usher.folder, program, SMALL_STACK)
    result = small.run("check", "-p", policies, "-o", output, usher.write("t.json", DEEPEST))
    assert "object == oldObject" in result.stdout + result.stderr
    assert result.stdout.count("[") + result.stdout.count("- ") >= DEEP
    assert len(result.stdout) < 200 * len(DEEPEST)


def test_a_change_to_a_deep_and_wide_list_is_printed(usher):
    patch = json_patch("[JSONPatch{op: 'replace', path: object.spec.path, value: 1}]")
    policy = usher.write("policy.yaml", *mutating_policy("both", THINGS, mutations=[patch]))
    obj = thing(lists=nested(",".join("0" * 10 * WIDE), in_lists=True),
                path=f'"/spec/lists{"/0" * DEEP}"')
    assert "[0][0]: 1" in usher.run("check", "-p", policy, usher.write("t.json", obj)).stdout


def test_the_deepest_yaml_is_read(usher, program):
    small = Usher(usher.folder, program, SMALL_STACK)
    for depth, status in (10_015, 0), (10_016, 2):
        usher.write("t.yaml", "apiVersion: v1\nkind: Thing\nspec:\n" + "- " * depth + "x")
        result = small.run("eval", "size(object.spec)", "--object", "t.yaml", status=status)
    assert "nested more than" in result.stderr


def test_the_deepest_object_gets_its_defaults(serve, usher, program):
    # Schemas are the one built-in type that holds itself.
    rules = [rule("apiextensions.k8s.io", "v1", "customresourcedefinitions")]
    copy = json_patch("[JSONPatch{op: 'copy', from: '/spec/versions/0', path: '/spec/versions/-'}]")
    policy = usher.write("policy.yaml", *mutating_policy("deep", rules, mutations=[copy]))
    schema = '{"not":' * 9990 + "{}" + "}" * 9990
    crd = ('{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",'
           '"metadata":{"name":"a.b.c"},"spec":{"versions":[{"name":"v1","schema":'
           f'{{"openAPIV3Schema":{schema}}}}}]}}}}')
    server = serve("-p", policy, program=program, prefix=SMALL_STACK)
    assert patch_text(ask(server, "/mutate", crd)).count('"not"') == 9990


def test_a_wide_pod_is_merged_defaulted_compared_and_printed(usher):
    def pod(**labels):
        ports = [{"containerPort": i + 1} for i in range(WIDE)]
        return {"apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": "p", "namespace": "default", "labels": labels,
                             "annotations": dict.fromkeys(reversed(labels), "new"),
                             "finalizers": list(labels)},
                "spec": {"containers": [{"name": "a", "image": "a", "ports": ports}]}}

    merge = apply_configuration(
        "Object{metadata: Object.metadata{labels: object.metadata.annotations, "
        "finalizers: object.metadata.finalizers.reverse()}, spec: Object.spec{containers: ["
        "Object.spec.containers{name: 'a', ports: object.spec.containers[0].ports.reverse()}]}}")
    checks = ["object.metadata.labels == object.metadata.annotations",
              "object.metadata.labels.all(key, key in object.metadata.annotations)",
              "object.spec.containers[0].ports[0].protocol == 'TCP'",
              f"object.spec.containers[0].ports[0].containerPort == {WIDE}"]
    policies = usher.write(
        "policies.yaml", *mutating_policy("wide", PODS, mutations=[merge]),
        *validating_policy("wide", PODS, validations=[{"expression": text} for text in checks]))
    manifest = usher.write("pod.json", json.dumps(pod(**{f"k{i}": "old" for i in range(WIDE)})))
    fast = Usher(usher.folder, release_binary("usher-static"))
    assert "allowed, mutated by wide" in fast.run("check", "-p", policies, manifest).stdout
