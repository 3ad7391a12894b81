"""Makes random mutations of a pod, and of a custom resource with no schema."""

import json

from support.admission import apply_configuration, json_patch

POD_SPEC = {
    "containers": [
        {"name": "a", "image": "a:1", "args": ["x"], "ports": [{"containerPort": 80}],
         "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}],
         "resources": {"limits": {"cpu": "1"}}},
        {"name": "b", "image": "b"}],
    "volumes": [{"name": "a", "emptyDir": {}}],
    "nodeSelector": {"disk": "ssd"},
}

# A dict is an object, a list holds the shape of its items, a tuple holds the choices for a value,
# and a key that ends in "!" is always set.
_NAMES = ("'a'", "'b'", "'c'", "'d'")
_QUANTITIES = ("{'cpu': '0.5'}", "{'memory': '1024Mi', 'cpu': '2000m'}", "{'cpu': 2}", "{}")
_CONTAINER = {
    "name!": _NAMES, "image": ("'c:latest'", "'c:2'", "''"), "args": ("['y']",),
    "imagePullPolicy": ("'Never'", "optional.none()"), "stdin": ("true", "false"),
    "env": [{"name!": ("'A'", "'B'", "'C'", "'D'"), "value": ("'3'", "''", "object.kind")}],
    "ports": [{"containerPort!": ("80", "443"), "protocol": ("'UDP'", "'TCP'"), "name": _NAMES}],
    "resources": {"limits": _QUANTITIES, "requests": _QUANTITIES},
    "securityContext": {"privileged": ("false",), "runAsUser": ("0", "1000")},
    "readinessProbe": {"httpGet": {"port!": ("80", "'http'")}, "periodSeconds": ("0", "5")},
    "volumeMounts": [{"mountPath!": ("'/a'", "'/b'"), "name!": _NAMES}],
}
_METADATA = {"labels": ("{'app': 'db'}", "{'tier': ''}", "{}"), "finalizers": ("['a/b', 'a/c']",),
             "annotations": ("{'a/b': object.metadata.name}",)}
POD_SHAPE = {"metadata": _METADATA, "spec!": {
    "containers!": [_CONTAINER], "initContainers": [_CONTAINER], "hostNetwork": ("true", "false"),
    "terminationGracePeriodSeconds": ("0", "5", "optional.none()"),
    "volumes": [{"name!": _NAMES, "configMap": {"name": _NAMES}, "emptyDir": {}}],
    "securityContext": {"runAsNonRoot": ("true", "false")}}}
_ANYTHING = ("1", "'a'", "2.5", "true", "[1, 2]", "[]", "{'b': 2}", "optional.none()",
             "object.spec.int")
CUSTOM_SHAPE = {"metadata": _METADATA, "spec!": {
    "int": _ANYTHING, "ints": _ANYTHING, "new": _ANYTHING,
    "counts": {"a": _ANYTHING, "b": _ANYTHING}, "deep": {"a": {"b": [{"d": _ANYTHING}]}},
    "string": {"a": _ANYTHING}}}

POD_VALUES = ("'a'", "'100m'", "''", "0", "8080", "true", "null", "{}", "[]", "['z']", "0.5",
              "{'name': 'c', 'image': 'c'}", "{'name': 'C', 'value': ''}", "{'cpu': '0.1'}",
              "object.spec.containers[0]", "Object.spec.containers{name: 'd'}")


def _field(random, name, shape, path):
    value = _literal(random, shape, f"{path}.{name}")
    if random.random() < 0.9:
        return f"{name}: {value}"
    return f"?{name}: " + random.choice(
        ["optional.of(%s)", "has(object.spec) ? optional.of(%s) : optional.none()",
         "object.?spec.optMap(x, %s)", "object.?missing.optMap(x, %s)"]) % value


def _literal(random, shape, path):
    if isinstance(shape, tuple):
        return random.choice(shape)
    if isinstance(shape, list):
        items = (_literal(random, shape[0], path) for _ in range(random.choice([1, 1, 1, 2])))
        return f"[{', '.join(items)}]"
    keys = [key for key in shape if key.endswith("!") or random.random() < 1.3 / (len(shape) + 1)]
    fields = (_field(random, key.rstrip("!"), shape[key], path) for key in keys)
    return f"{path}{{{', '.join(fields)}}}"


def _pointer(random, spec):
    """Usually of something that exists; else of something new, or of something impossible."""
    path, node = "/spec", spec
    while isinstance(node, (dict, list)) and node and (path == "/spec" or random.random() < 0.7):
        step = random.choice(sorted(node) if isinstance(node, dict) else range(len(node)))
        path, node = f"{path}/{step}", node[step]
    if random.random() < 0.6:
        return path
    steps = ["-", "-", "0", "1", "-1", "9", "-9", "x"] if isinstance(node, list) else [
        "name", "env", "a~1b", "new/deeper", "0", ""]
    return f"{path}/{random.choice(steps)}"


def _operation(random, spec, value):
    op = random.choice(["add"] * 4 + ["replace", "replace", "remove", "move", "copy", "test"])
    fields = [f"op: '{op}'", f"path: {json.dumps(_pointer(random, spec))}"]
    if op in ("move", "copy"):
        fields.append(f"from: {json.dumps(_pointer(random, spec))}")
    elif op != "remove":
        fields.append(f"value: {value()}")
    return f"JSONPatch{{{', '.join(fields)}}}"


def mutations(random, spec, shape, value):
    """One or two mutations of an object that has this `spec`. `value` makes a patch's values."""
    def one():
        if random.random() < 0.5:
            return apply_configuration(_literal(random, shape, "Object"))
        operations = (_operation(random, spec, value) for _ in range(random.choice([1, 1, 2, 3])))
        return json_patch(f"[{', '.join(operations)}]")
    return [one() for _ in range(random.choice([1, 1, 2]))]
