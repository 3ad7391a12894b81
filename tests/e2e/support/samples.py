"""Random objects that follow an API server's OpenAPI schemas, and their form as CEL literals."""

import json
import re

# Few enough that two objects often agree on the key of a list's item.
WORDS = ["a", "b", "c", ""]
TYPICAL = {
    "image": ["app", "app:latest", "app:1", "example.com:5000/a/b", "App", "a__b/c-d:latest",
              "app@sha256:" + "0" * 64, "app:latest@sha256:" + "0" * 64, "app:latest@sha256:0"],
    "kind": ["User", "Group", "ServiceAccount"],
    "restartPolicy": ["Always", ""],
    "type": ["Container", "Pod", ""],
    "allocationMode": ["ExactCount", "All", ""],
}
SPECIAL = {
    "Quantity": ["0.5", "1000m", "1Gi", "1024Mi", "1.5Gi", "0.1m", "1e3", "0", " 2 ", 2, 0.25],
    "IntOrString": [0, 80, "", "http", "25%"],
    "Time": ["2024-02-29T10:00:00Z", "2024-02-29T01:00:00.5+02:00"],
    "MicroTime": ["2024-02-29T10:00:00.000000Z", "2024-02-29T01:00:00.123456+02:00"],
    "RawExtension": [{"a": 1}],
}
FAULTS = ["text", "2024-13-01T00:00:00Z", "2024-01-01", "ab=c", 1.5, 2 ** 32 + 5, True, ["a"], [1],
          {"a": "b"}]
# Left out of samples: what the request decides, what the server fills from its clock or copies to
# an annotation, and a type that holds itself.
NEVER = {"apiVersion", "managedFields", "taints", "currentCPUUtilizationPercentage",
         "openAPIV3Schema"}
# When one of these is empty, the server gives it its default only the next time that it is read.
NEVER_EMPTY = {"policies", "allocatable"}


class Sampler:
    """`rich` is the chance of each field. With `mergeable`, nothing atomic is made."""

    def __init__(self, rng, definitions, rich, mergeable=False, nulls=0.0, min_items=0):
        self.rng, self.definitions, self.rich = rng, definitions, rich
        self.mergeable, self.nulls, self.min_items = mergeable, nulls, min_items

    def resolve(self, schema):
        """The schema that this one stands for, and the last part of its name."""
        name = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        return {**self.definitions.get(name, {}), **schema}, name.rpartition(".")[2]

    def is_atomic(self, schema):
        schema, name = self.resolve(schema)
        if schema.get("type") == "array":
            return (schema.get("x-kubernetes-list-type", "atomic") == "atomic"
                    or self.is_atomic(schema["items"]))
        return schema.get("x-kubernetes-map-type") == "atomic" or name == "RawExtension"

    def value(self, schema, field=""):
        schema, name = self.resolve(schema)
        kind, choice = schema.get("type"), self.rng.choice
        if name in SPECIAL or schema.get("x-kubernetes-int-or-string"):
            return choice(SPECIAL.get(name, SPECIAL["IntOrString"]))
        if kind == "array":
            return self.items(schema)
        if kind == "object":
            return self.members(schema)
        if schema.get("format") == "byte":
            return choice(["", "YQ==", "YR==", "YWJj"])
        if kind == "string":
            return choice([*schema["enum"], ""] if "enum" in schema else TYPICAL.get(field, WORDS))
        return choice([True, False] if kind == "boolean" else [0, 1, 80])

    def items(self, schema):
        items = [self.value(schema["items"]) for _ in range(self.rng.randint(self.min_items, 3))]
        if schema.get("x-kubernetes-list-type") == "set":
            return list(dict.fromkeys(items))
        if not (keys := schema.get("x-kubernetes-list-map-keys")):
            return items
        first = self.resolve(schema["items"])[0]["properties"][keys[0]]
        pool = [1, 80, 443, 8080] if first["type"] == "integer" else ["a", "b", "c", "d"]
        return [{**item, keys[0]: key} for item, key in zip(items, self.rng.sample(pool, 3))]

    def members(self, schema):
        fields = schema.get("properties", {})
        if isinstance(others := schema.get("additionalProperties"), dict):
            fields = dict.fromkeys(["a", "cpu", "memory"], others)
        members = {}
        for name, inner in fields.items():
            chance = max(self.rich / (1 + len(fields) / 20), 0.9 * (name in ("spec", "template")),
                         0.7 * (name in ("containers", "resources")))
            if name in NEVER or self.rng.random() > chance:
                continue
            if self.rng.random() < self.nulls:
                members[name] = None
            elif not (self.mergeable and self.is_atomic(inner)):
                if (value := self.value(inner, name)) or name not in NEVER_EMPTY:
                    members[name] = value
        return members


def spoil(rng, obj):
    """Gives one value somewhere a wrong type or form, or adds a field that does not exist."""
    slots, todo = [], [obj]
    for holder in todo:
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            slots.append((holder, key))
            if isinstance(holder[key], (dict, list)):
                todo.append(holder[key])
    if slots:
        holder, key = rng.choice(slots)
        misspelt = isinstance(holder, dict) and rng.random() < 0.2
        holder[f"{key}x" if misspelt else key] = rng.choice(FAULTS)


def cel_value(value):
    """Any JSON value, for a JSONPatch."""
    if isinstance(value, dict):
        return "{%s}" % ", ".join(f"{json.dumps(k)}: dyn({cel_value(v)})" for k, v in value.items())
    if isinstance(value, list):
        return "[%s]" % ", ".join(f"dyn({cel_value(item)})" for item in value)
    return json.dumps(value)


def cel_object(value, path="Object"):
    """For an ApplyConfiguration. A map whose keys are no names may only hold strings."""
    if isinstance(value, dict) and all(re.fullmatch(r"[a-zA-Z]\w*", key) for key in value):
        fields = (f"{key}: {cel_object(inner, f'{path}.{key}')}" for key, inner in value.items())
        return path + "{%s}" % ", ".join(fields)
    if isinstance(value, list):
        return "[%s]" % ", ".join(f"dyn({cel_object(item, path)})" for item in value)
    return "optional.none()" if value is None else json.dumps(value)
