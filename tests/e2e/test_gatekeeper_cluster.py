"""Constraints beside a real API server: what it makes of their parameters, and what it sends."""

import json

from support.api import reference
from support.gatekeeper import cel, constraint, template
from support.replicas import sample
from support.widgets import widget, widget_crd

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
PAIR = {"type": "object", "properties": {"a": STRING, "b": {**INTEGER, "default": 7}}}
KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["b"]}
# Each parameter's schema, and values to try for it.
PARAMETERS = {
    "text": ({**STRING, "minLength": 1, "maxLength": 2, "pattern": "^[^x]+$"},
             ["éé", "", "abc", "x", 1, None]),
    "choice": ({**STRING, "enum": ["a"], "default": "a"}, ["a", "b", None]),
    "count": ({**INTEGER, "minimum": 0, "maximum": 8, "exclusiveMaximum": True, "multipleOf": 2},
              [0, 8, -2, 3, 2.5, "2", True]),
    "ratio": ({"type": "number", "nullable": True}, [1, 0.5, None, "1"]),
    "port": ({"x-kubernetes-int-or-string": True}, [1, "a", 1.5, []]),
    "names": ({"type": "array", "items": STRING, "maxItems": 2, "x-kubernetes-list-type": "set"},
              [[], ["a", "a"], ["a", "b", "c"], [None], "a"]),
    "pairs": ({"type": "array", "items": PAIR, **KEYED},
              [[{"a": "x", "c": 1}], [{}, {"b": 7}], [{}, {"b": 8}]]),
    "needs": ({**PAIR, "required": ["a", "b"]}, [{"a": ""}, {}, {"a": None}]),
    "either": ({**PAIR, "oneOf": [{"required": ["a"]}, {"properties": {"b": {"minimum": 8}}}]},
               [{"a": ""}, {"b": 8}, {"a": "", "b": 8}, {}]),
    "table": ({"type": "object", "additionalProperties": PAIR, "maxProperties": 1},
              [{"k": {"c": 1}}, {"k": 1}, {"k": {}, "l": {}}, {"k": None}]),
    "closed": ({"type": "object"}, [{"c": 1}, []]),
    "open": ({**PAIR, "x-kubernetes-preserve-unknown-fields": True}, [{"c": {"d": None}}]),
}


def test_parameters_fare_as_in_a_custom_resource(usher, cluster):
    group = "parameters.example.com"
    schema = {"type": "object", "properties": {key: row[0] for key, row in PARAMETERS.items()}}
    tried = {f"{key}-{number}": {key: value}
             for key, row in PARAMETERS.items() for number, value in enumerate(row[1])}
    with cluster.crd(widget_crd(group, parameters=schema)):
        replies = {name: cluster.api.dry_run(widget(group, name, parameters=parameters))
                   for name, parameters in tried.items()}
    stored = {name: reply.json for name, reply in replies.items() if reply.ok}

    same = template("Same", cel("variables.params == object.spec.parameters"), schema=schema)
    constraints = {name: constraint("Same", name, match={"name": name}, parameters=parameters)
                   for name, parameters in tried.items()}
    usher.write("all.yaml", same, *constraints.values())
    listed = json.loads(usher.run("check", "-p", "all.yaml", "-o", "json", status=2).stdout)
    running = [each["name"] for each in listed["policies"][1:] if each["status"] == "runs"]
    assert running == list(stored)

    usher.write("valid.yaml", same, *(constraints[name] for name in stored))
    usher.write("stored.yaml", *stored.values())
    results = json.loads(usher.run("check", "-p", "valid.yaml", "-o", "json", "stored.yaml").stdout)
    assert [len(each["policies"]) for each in results["results"]] == [1] * len(stored)


def test_the_webhook_is_sent_all_that_a_constraint_matches(site):
    group = "matching.example.com"
    namespace, exempt = site.workplace(env="prod"), site.workplace(env="prod")
    deployment = {**reference("apps/v1", "Deployment", "web", namespace), "spec": {
        "selector": {"matchLabels": {"app": "web"}}, "replicas": 0,
        "template": {"metadata": {"labels": {"app": "web"}},
                     "spec": {"containers": [{"name": "web", "image": "web:1"}]}}}}
    site.api.create(deployment)

    def refusing(name, groups, kinds, **match):
        return constraint("Never", name,
                          match={"kinds": [{"apiGroups": groups, "kinds": kinds}], **match})

    in_audit = [{"action": "deny", "enforcementPoints": [{"name": "audit.gatekeeper.sh"}]}]
    site.put("never", template("Never", cel("false")),
             refusing("prod", [""], ["Namespace", "ConfigMap"], excludedNamespaces=[exempt],
                      namespaceSelector={"matchLabels": {"env": "prod"}}),
             refusing("scale", ["autoscaling"], ["Scale"]),
             refusing("custom", [group], ["Widget"]),
             constraint("Never", "any",
                        match={"name": "*-refused", "excludedNamespaces": [exempt]}),
             constraint("Never", "later", enforcementAction="scoped",
                        scopedEnforcementActions=in_audit))
    site.start()
    registered = json.dumps(site.configuration("Validating"))
    assert "custom" in registered and "later" not in registered
    scale = {**reference("autoscaling/v1", "Scale", "web", namespace), "spec": {"replicas": 1}}
    with site.cluster.crd(widget_crd(group)):
        replies = [
            ("prod", site.api.dry_run(sample(namespace))),
            ("prod", site.api.try_patch(reference("v1", "Namespace", namespace),
                                        {"metadata": {"labels": {"env": None}}}, dryRun="All")),
            ("scale", site.api.request(
                "PUT", site.api.url(deployment, subresource="scale", dryRun="All"), scale)),
            ("custom", site.api.dry_run(widget(group, "w", namespace))),
            ("any", site.api.dry_run(reference("v1", "Secret", "is-refused", namespace)))]
    for name, reply in replies:
        assert reply.message.endswith(f"denied the request: [{name}] failed expression: false")
    assert site.api.dry_run(reference("v1", "Secret", "fine", namespace)).ok
    with site.unreachable():
        assert site.api.dry_run(sample(exempt)).ok
        assert site.api.dry_run(sample(namespace)).status == 500
