"""What an API server stores after calling usher, against what it stores after in-tree mutation."""

from support.admission import apply_configuration, in_force, mutating_policy, rule
from support.widgets import widget, widget_crd

GROUP = "stored.example.com"
RULES = [rule(GROUP, "v1", "widgetry")]
SET = {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}}
CRD = widget_crd(
    GROUP, tags=SET, nullable={**SET, "nullable": True}, defaulted={**SET, "default": ["a"]},
    filled={**SET, "minItems": 1}, pools={"type": "object", "additionalProperties": SET},
    loose={"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    strict={"type": "object", "required": ["tags"], "properties": {"tags": SET}})

# The fields that a mutation writes, and the spec that it meets.
CASES = [
    ("tags: []", {}), ("tags: []", {"tags": []}), ("tags: []", {"tags": ["a"]}), ("parts: []", {}),
    ("nullable: []", {}), ("defaulted: []", {"defaulted": []}), ("filled: []", {}),
    ("pools: Object.spec.pools{a: []}", {}), ("loose: Object.spec.loose{a: []}", {}),
    ("tags: optional.none()", {}), ("strict: Object.spec.strict{tags: []}", {}),
]


def stored_specs(cluster):
    """For each case, the spec as it is read back, or why it was refused."""
    namespace = cluster.namespace()
    replies = [cluster.api.try_create(widget(GROUP, f"case-{index}", namespace, **spec))
               for index, (_, spec) in enumerate(CASES)]
    return [cluster.api.get(reply.json)["spec"] if reply.ok else reply.message for reply in replies]


def test_serve_warns_of_a_merge_that_lacks_its_schema(usher, serve):
    policy = usher.write("p.yaml", *mutating_policy(
        "merges", [*RULES, rule("", "v1", "pods")], mutations=[apply_configuration("Object{}")]))
    (warning,) = (line for line in serve("-p", policy).log.splitlines() if "no schema" in line)
    assert "policy=merges resource=widgetry" in warning
    assert "no schema" not in serve("-p", policy, "--with", usher.write("crd.yaml", CRD)).log


def test_an_empty_list_in_a_custom_resource(cluster, usher, serve):
    policy = mutating_policy("empty-lists", RULES, mutations=[
        apply_configuration(f"object.metadata.name == 'case-{index}' ? "
                            f"Object{{spec: Object.spec{{{fields}}}}} : Object{{}}")
        for index, (fields, _) in enumerate(CASES)])
    server = serve("-p", usher.write("p.yaml", *policy), "--with", usher.write("crd.yaml", CRD))
    with cluster.crd(CRD):
        with in_force(cluster, *policy):
            *in_tree, required_in_tree = stored_specs(cluster)
        with in_force(cluster, server.configuration("Mutating", RULES)):
            *ours, required = stored_specs(cluster)
    assert ours == in_tree
    assert sum(isinstance(spec, str) for spec in ours) == 2
    # A known difference: in-tree admits it, and then reads it back without the required list.
    assert (required["strict"], required_in_tree["strict"]) == ({"tags": []}, {})
