"""`usher explain --with`, which needs no cluster."""

import json
import re

import pytest

from support.admission import GROUP, json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.usher import review_of

PODS = [rule("", "v1", "pods", ["*"])]
POD = {"apiVersion": "v1", "kind": "Pod",
       "metadata": {"name": "web", "namespace": "shop", "labels": {"app": "web"}},
       "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
SHOP = {"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": "shop", "labels": {"tier": "1"}}}


def webhook(name="hook", phase="Validating", rules=PODS, **fields):
    return {**reference(f"{GROUP}/v1", f"{phase}WebhookConfiguration", name),
            "webhooks": [{"name": f"{name}.a.test", "rules": rules, **fields}]}


def label(key, value="'yes'"):
    return [json_patch(f"[JSONPatch{{op: 'add', path: '/metadata/labels/{key}', value: {value}}}]")]


def selecting(**labels):
    return {"objectSelector": {"matchLabels": labels}}


@pytest.fixture
def explain(usher):
    def run(objects, *args, subject=POD, status=0):
        result = usher.run("explain", "-", "--with", usher.write("with.yaml", SHOP, *objects),
                           "-o", "json", *args, stdin=subject, status=status)
        return json.loads(result.stdout)["results"][0]
    return run


def path(result):
    return [(step["name"].split(".")[0], step["outcome"]) for step in result["steps"]]


@pytest.mark.parametrize("objects, reason, skip", [
    ([webhook(rules=[])], "no rule lists the resource 'pods'", {"by": "rules"}),
    ([webhook(rules=[rule("", "v1", "nodes"), rule("", "v1", "pods", ["DELETE"])])],
     "rule 2 lists the resource, but not the operation 'CREATE'",
     {"by": "rules", "rule": rule("", "v1", "pods", ["DELETE"])}),
    ([webhook(**selecting(app="db"))], "do not meet 'app=db'",
     {"by": "objectSelector", "term": "app=db", "labels": {"app": "web"}}),
    ([webhook(namespaceSelector={"matchLabels": {"tier": "2"}})], "do not meet 'tier=2'",
     {"by": "namespaceSelector", "term": "tier=2",
      "labels": {"tier": "1", "kubernetes.io/metadata.name": "shop"}}),
    ([webhook(matchConditions=[{"name": "bad", "expression": "object.nope"},
                               {"name": "no", "expression": "1 > 2"}])], "'no' is false",
     {"by": "matchConditions", "condition": "no", "expression": "1 > 2"}),
    (validating_policy("p", PODS, validations=[{"expression": "false"}])[:1], "no binding",
     {"by": "binding"}),
    (validating_policy("p", PODS)[1:], "does not exist", {"by": "binding"}),
    (validating_policy("p", PODS, {"matchResources": {"excludeResourceRules": PODS}},
                       validations=[{"expression": "false"}]), "in the binding, rule 1 of exclude",
     {"by": "excludeResourceRules", "rule": PODS[0]}),
    (validating_policy("p", PODS, {"paramRef": {"name": "no", "parameterNotFoundAction": "Allow"}},
                       paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
                       validations=[{"expression": "false"}]), "no params", {"by": "paramRef"}),
])
def test_why_it_is_skipped(explain, objects, reason, skip):
    result = explain(objects)
    (step,) = result["steps"]
    assert step["outcome"] == "skipped" and reason in step["reason"] and step["skip"] == skip
    assert result["allowed"] is True


def test_order_and_the_object_so_far(explain):
    defaulted = label("pull", "object.spec.containers[0].imagePullPolicy")
    result = explain([
        webhook("last", **selecting(other="yes")), webhook("b", "Mutating"),
        webhook("a", "Mutating", **selecting(pull="IfNotPresent")),
        *mutating_policy("one", PODS, mutations=defaulted, reinvocationPolicy="IfNeeded"),
        # The selectors of all policies are settled before any of them runs.
        *mutating_policy("two", PODS, {"matchResources": selecting(pull="IfNotPresent")},
                         mutations=label("two"))])
    assert path(result) == [("one", "mutated"), ("two", "skipped"), ("a", "called"),
                            ("b", "called"), ("one", "allowed"), ("last", "skipped")]
    assert result["steps"][-1]["notes"] == ["this leaves out any change by a.a.test"]
    assert result["allowed"] is None


def test_every_validating_policy_runs_and_a_denial_stops_the_webhooks(explain):
    fails = {"validations": [{"expression": "false", "message": "no"}]}
    result = explain([
        webhook(), *validating_policy("a", PODS, **fails),
        *validating_policy("b", PODS, {"validationActions": ["Warn"]}, **fails),
        *validating_policy("c", PODS, failurePolicy="Ignore",
                           validations=[{"expression": "object.nope == 1"}])], status=1)
    assert path(result) == [("a", "denied"), ("b", "warned"), ("c", "failed-open"),
                            ("hook", "not-reached")]


def test_operations(usher, explain):
    old = {**POD, "metadata": {**POD["metadata"], "labels": {"app": "old"}}}
    hooks = [webhook(**selecting(app="old"))]
    assert path(explain(hooks, "--old", usher.write("old.yaml", old))) == [("hook", "called")]
    assert path(explain([*hooks, old], "--operation", "delete")) == [("hook", "called")]
    result = explain(hooks, "--operation", "UPDATE")
    assert path(result) == [("hook", "skipped")] and "stands in" in result["notes"][0]
    review = review_of(POD, "UPDATE", POD, subResource="status")
    assert "'pods/status'" in explain(hooks, subject=review)["steps"][0]["reason"]


def test_no_webhook_sees_a_webhook_configuration(explain):
    result = explain([webhook(rules=[rule("*", "*", "*")])], subject=webhook())
    assert result["steps"][0]["skip"] == {"by": "exempt"}


def test_text(usher):
    usher.write("with.yaml", SHOP, *mutating_policy("team", PODS, mutations=label("team", "'a'")),
                webhook(namespaceSelector={"matchLabels": {"tier": "2"}}))
    usher.write("pod.yaml", POD)
    assert usher.run("explain", "pod.yaml", "--with", "with.yaml", "--as", "ann").stdout == """\
pod.yaml:1: CREATE of Pod shop/web, by ann

Mutating policies
  mutated      team (binding team)
               + metadata.labels.team: a

Not called: 1
  skipped      hook.a.test (hook)
               the namespace's labels do not meet 'tier=2'
               labels: tier=1, kubernetes.io/metadata.name=shop

Allowed
  no dry run: there is no cluster
"""


def test_the_text_explains_near_misses_and_counts_the_rest(usher):
    def hook(name, **fields):
        made = webhook(**fields)
        made["metadata"]["name"], made["webhooks"][0]["name"] = name, f"{name}.a.test"
        return made

    def text(*flags):
        return usher.run("explain", "-", "--with", "with.yaml", *flags, stdin=POD).stdout
    far = [hook(f"far-{n}", rules=[rule("far.test", "v1", ["*", "pods", "cogs"][n % 3])])
           for n in range(60)]
    near = [hook("typo", rules=[rule("", "v1", "pod")]),
            hook("core", rules=[rule("core", "v1", "pods")]),
            hook("later", rules=[rule("", "v1", "pods", ["UPDATE"])]),
            hook("picky", **selecting(app="db"))]
    usher.write("with.yaml", SHOP, *far, *near, hook("z-called"))
    short = text()
    assert re.findall(r"^  (\w+) +([\w-]+)\.a\.test", short, re.MULTILINE) == [
        ("called", "z-called"), *(("skipped", name) for name in ("core", "later", "picky", "typo"))]
    assert "Not called: 64\n" in short and "60 are for other resources" in short
    assert "a rule lists 'pod'" in short and text("--verbose").count("  skipped  ") == 64

    usher.write("with.yaml", SHOP, *near, *(hook(f"shy-{n}", **selecting(a="b")) for n in range(9)))
    assert text().count("  skipped  ") == 5 and "8 more nearly match" in text()


def test_a_misspelt_field_does_not_pass_in_silence(usher):
    usher.write("with.yaml", webhook(objectSelecter={}))
    assert "objectSelecter" in usher.run("explain", "-", "--with", "with.yaml", stdin=POD).stderr


@pytest.mark.parametrize("args, stdin, error", [
    (["--operation", "CONNECT"], POD, "give an AdmissionReview"),
    (["--operation", "CREATE", "--old", "with.yaml"], POD, "--old goes only with"),
    (["--old", "with.yaml"], POD, "--old has another"),
    (["--context", "prod"], POD, "--with uses no cluster"),
    (["--with", "broken.yaml"], POD, "broken.yaml:"),
    ([], "", "no object to explain"),
])
def test_bad_input(usher, args, stdin, error):
    usher.write("with.yaml", SHOP)
    usher.write("broken.yaml", *validating_policy("p", PODS, validations=[{"expression": "1 +"}]))
    result = usher.run("explain", "-", "--with", "with.yaml", *args, stdin=stdin, status=2)
    assert error in result.stderr
