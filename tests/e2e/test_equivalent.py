"""`matchPolicy: Equivalent`: usher, given the review that a webhook gets, against in-tree."""

import pytest

from support.admission import in_force, json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.system import unique_name

GROUP = "equivalent.example.com"
CRD = {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{GROUP}"),
       "spec": {"group": GROUP, "scope": "Namespaced",
                "names": {"kind": "Widget", "plural": "widgets"},
                "versions": [
                    {"name": name, "served": name != "v4", "storage": name == "v1",
                     "subresources": {"status": {}, "scale": {
                         "specReplicasPath": ".spec.replicas",
                         "statusReplicasPath": ".status.replicas"}},
                     "schema": {"openAPIV3Schema": {
                         "type": "object", "x-kubernetes-preserve-unknown-fields": True}}}
                    for name in ("v1", "v2", "v3", "v4")]}}
VERSIONS = ("[request.kind.version, request.resource.version, request.requestKind.version, "
            "request.requestResource.version, string(object.apiVersion), "
            "string(oldObject.?apiVersion.orValue('-'))].join(' ')")


def widgets(version):
    return rule(GROUP, version, "widgets/*")


def widget(version, name="probe"):
    return {**reference(f"{GROUP}/{version}", "Widget", name, "default"), "spec": {"replicas": 1}}


def reporter(name, constraints, binding=None, message=VERSIONS, **spec):
    """Warns of the versions that it sees."""
    return validating_policy(
        unique_name(name), [], {"validationActions": ["Warn"], **(binding or {})},
        matchConstraints=constraints,
        validations=[{"expression": "false", "messageExpression": message}], **spec)


def reporters():
    only_v2 = {"resourceRules": [widgets("v2")]}
    return [
        *reporter("other", only_v2),
        *reporter("exact", {**only_v2, "matchPolicy": "Exact"}),
        *reporter("any", {"resourceRules": [widgets("*")]}),
        *reporter("unserved", {"resourceRules": [widgets("v4")]}),
        *reporter("unknown", {"resourceRules": [widgets("v5")]}),
        *reporter("rule-order", {"resourceRules": [widgets("v3"), widgets("v2")]}),
        *reporter("version-order", {"resourceRules": [
            {**widgets("v2"), "apiVersions": ["v3", "v2"]}]}),
        *reporter("excluded", {**only_v2, "excludeResourceRules": [widgets("v3")]}),
        *reporter("binding", only_v2, {"matchResources": {"resourceRules": [widgets("v3")]}}),
        *reporter("exact-binding", only_v2, {"matchResources": {
            "resourceRules": [widgets("v2")], "matchPolicy": "Exact"}}),
        *reporter("condition", only_v2, matchConditions=[
            {"name": "quotes", "expression": f"object[{VERSIONS}] == 1"}]),
    ]


@pytest.fixture(scope="module")
def served(cluster):
    with cluster.crd(CRD):
        yield


def check_reviews(usher, policies, reviews):
    return usher.check("-p", usher.write("policies.yaml", *policies),
                       "--with", usher.write("crd.yaml", CRD), usher.write("in.json", *reviews))


@pytest.mark.parametrize("registered", ["*", "v2"])
def test_validations_see_the_version_that_they_match(cluster, served, usher, recorder, registered):
    api, policies = cluster.api, reporters()
    with cluster.objects(widget("v1", "stored")), in_force(
            cluster, *policies, recorder.configuration("Validating", [widgets(registered)])):
        replies = []
        for version in ("v1", "v2", "v3"):
            stored = widget(version, "stored")
            replies += [
                api.dry_run(widget(version)),
                api.try_patch(stored, {"status": {"a": 1}}, subresource="status", dryRun="All"),
                api.try_patch(stored, {"spec": {"replicas": 2}}, subresource="scale", dryRun="All")]
    reviews = recorder.reviews_without_retries(
        lambda request: (request["requestResource"], request.get("requestSubResource")))
    results = check_reviews(usher, policies, reviews)
    assert all(reply.ok and len(reply.warnings) >= 6 for reply in replies)
    assert ([sorted(result["warnings"]) for result in results]
            == [sorted(reply.warnings) for reply in replies])


def test_a_mutation_is_made_in_its_own_version(cluster, served, usher, recorder):
    records = json_patch("[JSONPatch{op: 'add', path: '/spec/seen', value: %s}]" % VERSIONS)
    policy = mutating_policy(unique_name("records"), [widgets("v2")], mutations=[records])
    with in_force(cluster, recorder.configuration("Mutating", [widgets("*")])):
        cluster.api.dry_run(widget("v1"))
    with in_force(cluster, *policy):
        in_tree = cluster.api.dry_run(widget("v1")).json
    (result,) = check_reviews(usher, policy, recorder.reviews)
    seen = in_tree["spec"]["seen"]
    assert seen == f"v2 v2 v1 v1 {GROUP}/v2 -"
    assert result["patch"] == [{"op": "add", "path": "/spec/seen", "value": seen}]


HPAS = "horizontalpodautoscalers"
HPA = {**reference("autoscaling/v1", "HorizontalPodAutoscaler", "probe", "default"),
       "spec": {"maxReplicas": 2, "targetCPUUtilizationPercentage": 50,
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}
EVENT = {**reference("v1", "Event", "probe", "default"), "message": "hello",
         "involvedObject": {"namespace": "default"}}


@pytest.mark.parametrize("obj, own, other, field, value", [
    (HPA, rule("autoscaling", "v1", HPAS), rule("autoscaling", "v2", HPAS),
     "spec.metrics[0].type", "Resource"),
    (EVENT, rule("", "v1", "events"), rule("events.k8s.io", "v1", "events"), "note", "hello")])
def test_only_the_server_converts_built_in_kinds(cluster, usher, recorder, obj, own, other, field,
                                                 value):
    mine = {"objectSelector": {"matchLabels": {"test": "equivalent"}}}
    obj = {**obj, "metadata": {**obj["metadata"], "labels": {"test": "equivalent"}}}
    policy = reporter("built-in", {"resourceRules": [other], **mine},
                      message=f"string(object.{field})")
    with in_force(cluster, *policy, *(recorder.configuration("Validating", [version], **mine)
                                      for version in (own, other))):
        warnings = cluster.api.dry_run(obj).warnings
    reviews = sorted(recorder.reviews,
                     key=lambda r: r["request"]["kind"] == r["request"]["requestKind"])
    converted, unconverted = check_reviews(usher, policy, reviews)
    assert converted["warnings"] == warnings and warnings[0].endswith(value)
    assert not unconverted["allowed"] and "cannot convert" in unconverted["message"]
