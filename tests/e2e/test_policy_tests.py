"""`usher test`. Many tests share a run, since starting the binary is most of what they cost."""

import json
import textwrap
from xml.etree import ElementTree

import pytest
import yaml

from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.api import reference

HEAD = {"apiVersion": "usher.internal/v1", "kind": "PolicyTest"}
PODS = [rule("", "v1", "pods")]
POD = {**reference("v1", "Pod", "web"), "spec": {"containers": [{"name": "web", "image": "web:1"}]}}


def mode(name):
    return f"(object.metadata.?labels.?mode.orValue('') == '{name}')"


def in_mode(name):
    return {"set": {"metadata.labels.mode": name}}


POLICIES = [
    *validating_policy("gate", PODS, validations=[
        {"expression": f"!{mode('deny')}", "message": "no entry", "reason": "Forbidden"},
        {"expression": f"!{mode('break')} || object.spec.nodeName == ''"}],
        auditAnnotations=[{"key": "seen", "valueExpression": "string(object.metadata.name)"}]),
    *validating_policy("advice", PODS, {"validationActions": ["Warn"]}, failurePolicy="Ignore",
                       validations=[{"expression": f"!{mode('warn')}", "message": "take care"},
                                    {"expression": f"!{mode('slip')} || 1 / 0 == 1"}]),
    *mutating_policy("place", PODS, mutations=[json_patch(
        f"{mode('move')} ? [JSONPatch{{op: 'add', path: '/spec/nodeName', value: 'n1'}}] : []")]),
]


def suite(*tests, **keys):
    """Tests are numbered unless they have names, and send POD unless there are other defaults."""
    return {**HEAD, "defaults": {"object": POD}, **keys,
            "tests": [{"name": str(number), **test} for number, test in enumerate(tests)]}


def report_of(usher, *args, status):
    return json.loads(usher.run("test", "-o", "json", *args, status=status).stdout)


def test_each_expectation_holds_when_it_should_and_only_then(usher):
    deny, warn, move, slip = map(in_mode, ("deny", "warn", "move", "slip"))
    other = {"object": reference("v1", "ConfigMap", "c")}
    moved = {"from": POD, "set": {**move["set"], "spec.nodeName": "n1"}}
    whole = ("pods \"web\" is forbidden: ValidatingAdmissionPolicy 'gate' with binding 'gate' "
             "denied request: no entry")
    # The request, what is expected, and a part of the failure if there must be one.
    rows = [
        ({}, {"allowed": True}, None),
        ({}, {"allowed": False}, "to be denied, but it was allowed"),
        (deny, {"allowed": False, "code": 403, "deniedBy": "gate", "message": "no entry\n"}, None),
        (deny, {"message": whole}, None),
        (deny, {"unchanged": True}, "to be allowed, but it was denied"),
        (deny, {"code": 422}, "- code: 422\n  + code: 403"),
        (deny, {"deniedBy": "advice"}, "+ deniedBy: gate"),
        (deny, {"message": "no"}, "+ message: no entry"),
        (deny, {"messageContains": ["no", "entry"], "messageLacks": "exit"}, None),
        (deny, {"messageContains": ["no", "gate"]}, "message to contain 'gate'"),
        (deny, {"messageLacks": "entry"}, "message not to contain 'entry'"),
        (warn, {"warnings": ["care"]}, None),
        (warn, {"warnings": []}, "take care"),
        (warn, {"warnings": ["other"]}, "- warnings[0]: other"),
        ({}, {"warnings": ["care"]}, "- warnings[0]: care"),
        ({}, {"auditAnnotations": {"gate/seen": "web", "gate/other": None}}, None),
        ({}, {"auditAnnotations": {"gate/seen": None}}, "unexpected auditAnnotations"),
        ({}, {"auditAnnotations": {"gate/other": "a"}}, "unexpected auditAnnotations"),
        (move, {"fields": {"spec.nodeName": "n1", "spec.dnsPolicy": None}}, None),
        (move, {"fields": {"spec.nodeName": "n2"}}, "- spec.nodeName: n2\n  + spec.nodeName: n1"),
        (move, {"fields": {"spec.nodeName": None}}, "+ spec.nodeName: n1"),
        ({}, {"fields": {"spec.nodeName": "n1"}}, "- spec.nodeName: n1"),
        ({}, {"fields": {"spec.dnsPolicy": "ClusterFirst"}}, "a cluster would fill that in"),
        ({}, {"fields": {"spec.containers[3].name": "a"}}, "spec.containers has 1 item"),
        ({}, {"fields": {"spec.containers.image": None}}, "is a list, not a map"),
        (move, {"object": moved, "unchanged": False}, None),
        (move, {"object": POD}, "+ spec.nodeName: n1"),
        ({}, {"object": POD, "unchanged": True}, None),
        (move, {"unchanged": True}, "+ spec.nodeName: n1"),
        ({}, {"unchanged": False}, "changed, but it was not"),
        (other, {"matched": False}, None),
        (other, {"allowed": True}, "no policy matched"),
        ({}, {"matched": False}, "expected no policy to match"),
        (in_mode("break"), {"allowed": False, "error": "no such key"}, None),
        (in_mode("break"), {"allowed": False}, "'gate' had an error"),
        (slip, {"error": "division by zero"}, None),
        (slip, {"allowed": True}, "'advice' had an error"),
        (slip, {"error": "no such key"}, "another error"),
        ({}, {"error": "no such key"}, "no policy had one"),
    ]
    usher.write("policy.yaml", *POLICIES)
    usher.write("test.yaml", suite(*({**request, "expect": expect} for request, expect, _ in rows)))
    results = report_of(usher, status=1)["tests"]
    assert len(results) == len(rows)
    for (_, expect, complaint), result in zip(rows, results):
        said = [each["message"] + each.get("details", "") for each in result["failures"]]
        assert result["passed"] == (complaint is None), (expect, said)
        assert result["passed"] or len(said) == 1 and complaint in said[0], (expect, said)


def test_the_request_is_the_one_that_the_test_describes(usher):
    facts = {
        "operation": "request.operation", "sub": "request.?subResource.orValue('')",
        "namespace": "request.namespace", "now": "string(usher.now())",
        "user": "request.userInfo.username + ':' + request.userInfo.groups.join(',')",
        "extra": "request.userInfo.?extra.?a.orValue([]).join()",
        "new": "object == null ? 'none' : object.spec.containers[0].image",
        "old": "oldObject == null ? 'none' : oldObject.spec.containers[0].image",
        "pull": "(object == null ? oldObject : object).spec.containers[0].?imagePullPolicy"
                ".orValue('')",
        "maps": "usher.list('v1', 'ConfigMap', '').map(c, c.metadata.name + c.data.v).join(',')"}
    usher.write("policy.yaml", *validating_policy(
        "p", [rule("", "v1", "pods", ["*"]), rule("", "v1", "pods/status")], auditAnnotations=[
            {"key": key, "valueExpression": f"string({text})"} for key, text in facts.items()]))

    def config_map(name, value):
        return {**reference("v1", "ConfigMap", name), "data": {"v": value}}

    def case(request, **found):
        return {**request,
                "expect": {"auditAnnotations": {f"p/{key}": found[key] for key in found}}}

    image = "spec.containers[0].image"
    usher.write("pod.yaml", POD)
    usher.write("stray.yaml", config_map("stray", "0"))
    usher.write("data/maps.yaml", config_map("a", "1"), config_map("b", "1"))
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
              "request": {"object": POD, "namespace": "given"}}
    usher.write("test.yaml", suite(
        case({}, operation="CREATE", namespace="shop", new="web:1", old="none", maps="a1,b1",
             pull="IfNotPresent", now="2030-01-01T00:00:00Z", user="usher:system:authenticated"),
        case({"set": {image: "a"}, "update": {image: "b"}}, operation="UPDATE", old="a", new="b"),
        case({"update": {}}, operation="UPDATE", old="web:1", new="web:1"),
        case({"operation": "UPDATE", "subresource": "status"}, sub="status", old="web:1"),
        case({"oldObject": {"from": "pod.yaml", "set": {image: "a"}}}, old="a", new="web:1"),
        case({"operation": "DELETE"}, operation="DELETE", old="web:1", new="none"),
        case({"namespace": "blog", "now": "2031-01-01T00:00:00Z"},
             namespace="blog", now="2031-01-01T00:00:00Z"),
        case({"user": {"username": "u", "groups": ["g"], "extra": {"a": ["b"]}}},
             user="u:g,system:authenticated", extra="b"),
        case({"cluster": [config_map("b", "2"), config_map("c", "2")]}, maps="a1,b2,c2"),
        case({}, maps="a1,b1"),
        case({"object": review}, namespace="given", pull=None),
        defaults={"object": "pod.yaml", "namespace": "shop", "cluster": "data",
                  "now": "2030-01-01T00:00:00Z"}))
    assert usher.run("test").stdout == "11 tests: 11 passed, 0 failed\n"


def test_an_update_removes_a_field_whoever_wrote_it(usher):
    note = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(POD)}
    stored = {**POD, "metadata": {"name": "web", "uid": "1", "labels": {"a": "b"},
                                  "annotations": note}}
    usher.write("policy.yaml", *validating_policy("labelled", PODS, validations=[
        {"expression": "has(object.metadata.labels)", "message": "no labels"}]))
    usher.write("test.yaml", suite({"object": stored, "update": {"metadata.labels": None},
                                    "expect": {"message": "no labels"}}))
    assert report_of(usher, status=0)["summary"]["passed"] == 1


def test_settings_are_merged_over_the_defaults(usher):
    def ttl(settings, seconds):
        return {"settings": settings,
                "expect": {"fields": {"spec.ttlSecondsAfterFinished": seconds}}}

    workflow = {**reference("argoproj.io/v1alpha1", "Workflow", "w"), "spec": {}}
    usher.write("test.yaml", suite(
        ttl({}, 7200), ttl({"max": 60}, 60), ttl({"max": "9d"}, 7200),
        ttl({"argo-ttl.default": 5}, 5), ttl({"default": None}, 86400), ttl({"maxx": 1}, 1),
        ttl({}, 7200),
        packs=["argo-ttl"], defaults={"object": workflow, "settings": {"default": "2h"}}))
    report = report_of(usher, status=2)
    assert [test["passed"] for test in report["tests"]] == [True] * 6
    (error,) = report["errors"]
    assert error["name"] == "5" and "did you mean 'max'?" in error["message"]


def test_a_mutation_that_never_settles_is_found(usher):
    usher.write("policy.yaml", *mutating_policy("grow", PODS, mutations=[json_patch(
        "[JSONPatch{op: 'add', path: '/spec/hostname', "
        "value: object.spec.?hostname.orValue('') + 'a'}]")]))
    test = {"expect": {"fields": {"spec.hostname": "a"}}}
    usher.write("test.yaml", suite(test), suite(test, idempotent=True))
    lenient, strict = report_of(usher, status=1)["tests"]
    assert lenient["passed"] and "+ spec.hostname: aa" in strict["failures"][0]["details"]


# What follows `tests:` on line 5, the place of the error, and a part of it.
MISTAKES = [
    ("- {name: a, expct: {}}", "5:13", "did you mean 'expect'?"),
    ("- {name: a, expect: {alowed: true}}", "5:22", "did you mean 'allowed'?"),
    ("- {name: a}", "5:3", "expect is required"),
    ("- {name: a, expect: {}}", "5:13", "expects nothing"),
    ("- {name: a, expect: {allowed: }}", "5:22", "would check nothing"),
    ("- {name: a, expect: {fields: {}}}", "5:30", "says nothing"),
    ("- {name: a, expect: {messageContains: ''}}", "5:39", "must be some text"),
    ("- {name: a, expect: {messageLacks: []}}", "5:36", "must not be empty"),
    ("- {name: a, expect: {allowed: 'true'}}", "5:31", "must be a bool"),
    ("- {name: a, expect: {allowed: true, code: 403}}", "5:22", "'code' expects a denial"),
    ("- {name: a, expect: {allowed: false, unchanged: true}}", "5:38", "expects a denial"),
    ("- {name: a, expect: {code: 1, code: 2}}", "5:22", "has another further on"),
    ("- {name: a, expect: {fields: {a: 1, a: 2}}}", "5:31", "has another further on"),
    ("- {name: a, expect: {fields: {a/b: 1}}}", "5:31", "is not a path"),
    ("- {name: a, expect: {object: no.yaml}}", "5:30", "no.yaml: no such file"),
    ("- {name: a, expect: &e {code: 1}}\n- {name: a, expect: *e}", "6:10", "has 'a' twice"),
    ("- {name: a, operation: create, expect: {code: 1}}", "5:24", "did you mean 'CREATE'?"),
    ("- {name: a, now: soon, expect: {code: 1}}", "5:18", "expected a time"),
    ("- {name: a, object: null, expect: {code: 1}}", "5:10", "has no object"),
    ("- {name: a, object: [], expect: {code: 1}}", "5:21", "expected an object or"),
    ("- {name: a, object: {kind: Pod}, expect: {code: 1}}", "5:21", "has no apiVersion"),
    ("- {name: a, object: policy.yaml, expect: {code: 1}}", "5:21", "holds 6 objects"),
    ("- {name: a, object: {from: pod.yaml, st: {}}, expect: {code: 1}}", "5:38", "'set'?"),
    ("- {name: a, set: {spec.nodeNme: null}, expect: {code: 1}}", "5:19", "no spec.nodeNme to"),
    ("- {name: a, object: {apiVersion: v1, kind: Pd}, expect: {code: 1}}", "5:44", "'Pod'?"),
    ("- {name: a, object: {apiVersion: v1, kind: Pod, spek: {}}, expect: {code: 1}}", "5:49",
     "did you mean 'spec'?"),
    ("- {name: a, set: {spec.nodeNme: a}, expect: {code: 1}}", "5:19", "did you mean 'nodeName'?"),
    ("- {name: a, update: {spec.os: {name: 1}}, expect: {code: 1}}", "5:38", "spec.os.name must"),
    ("- {name: a, namespace: b, set: {metadata.namespace: c}, expect: {code: 1}}", "5:24",
     "the object is in the namespace 'c'"),
    ("- {name: a, cluster: [no.yaml], expect: {code: 1}}", "5:23", "no such file"),
    ("- {name: a, settings: {max: 1}, expect: {code: 1}}", "5:24", "settings are for 'packs'"),
    ("- {name: a, update: {}, operation: DELETE, expect: {code: 1}}", "5:13", "cannot go with"),
    ("- {name: a, expect: {code: 1}}\npacks: [argo-tll]", "6:9", "did you mean 'argo-ttl'?"),
    ("- {name: a, expect: {code: 1}}\npolicies: [nowhere]", "6:12", "no such file"),
    ("- {name: a, expect: {code: 1}", "6:1", "mapping that starts on line 5"),
    ("  []", "4:1", "tests must not be empty"),
]


def test_a_mistake_is_placed_and_hides_no_other_file(usher):
    head = f"{yaml.safe_dump(HEAD)}defaults: {{object: pod.yaml}}\ntests:\n"
    usher.write("policy.yaml", *POLICIES)
    usher.write("pod.yaml", POD)
    usher.write("sound.yaml", suite({"expect": {"allowed": True}}))
    for number, (text, _, _) in enumerate(MISTAKES):
        usher.write(f"{number:02}.yaml", head + text + "\n")
    report = report_of(usher, status=2)
    assert [test["passed"] for test in report["tests"]] == [True]
    assert len(report["errors"]) == len(MISTAKES)
    for number, ((text, place, part), error) in enumerate(zip(MISTAKES, report["errors"])):
        assert error["message"].startswith(f"{number:02}.yaml:{place}: "), (text, error)
        assert part in error["message"], (text, error)


def test_what_was_meant_as_a_test_is_never_passed_over(usher):
    sound = suite({"expect": {"allowed": True}})
    usher.write("a/test.yaml", {**sound, "apiVersion": "usher.internal/v2", "novel": 1})
    usher.write("b/test.yaml", {**sound, "kind": "PolicyTests"})
    usher.write("c/test.yaml", {**sound, "apiVersion": "v1"})
    usher.write("d/test.yaml", sound)
    usher.write("e/test.yaml", suite(*[{"expect": {"allowed": True}}] * 3))
    usher.write("e/policy.yaml", *validating_policy("p", PODS, validations=[{"expression": "1 +"}]))
    usher.write("f/test.yaml", {"tests": sound["tests"]})
    usher.write("chart/tests.yaml", {"suite": "helm", "tests": [{"it": "works", "asserts": []}]})
    usher.write("chart/template.yaml", "a: {{ .Values.a | b }}: [\n")
    usher.write("chart/other.yaml", {"apiVersion": "example.com/v1", "kind": "PolicyTest"})
    errors = [error["message"] for error in report_of(usher, status=2)["errors"]]
    parts = ["cannot read tests of 'usher.internal/v2'", "did you mean 'PolicyTest'?",
             "apiVersion cannot be 'v1'", "no policy beside", "e/policy.yaml:", "apiVersion"]
    assert len(errors) == len(parts) and all(map(str.__contains__, errors, parts)), errors


@pytest.mark.parametrize("args, complaint", [
    (["empty"], "there is no test in 'empty'"),
    (["missing"], "no such file"),
    (["policy.yaml"], "policy.yaml holds no test"),
    (["--run", "nothing"], "no test's name matches"),
    (["--run", "("], "missing closing )"),
    (["--run", "0", "--require-coverage"], "needs all the tests"),
])
def test_running_nothing_is_no_success(usher, args, complaint):
    usher.write("policy.yaml", *POLICIES)
    usher.write("test.yaml", suite({"expect": {"allowed": True}}))
    usher.write("empty/values.yaml", {"a": 1})
    assert complaint in usher.run("test", *args, status=2).stderr


def test_run_selects_by_name_and_reports_no_coverage(usher):
    usher.write("policy.yaml", *POLICIES)
    usher.write("test.yaml", textwrap.dedent(f"""\
        apiVersion: usher.internal/v1
        kind: PolicyTest
        defaults: {{object: {json.dumps(POD)}}}
        tests:
          - {{name: on create, expect: {{allowed: true}}}}
          - {{name: create fails, expect: {{allowed: false}}}}
        """))
    assert usher.run("test", ".", "test.yaml", "--run", "create$", "-v").stdout == (
        "test.yaml:5: passed: on create\n\n1 test: 1 passed, 0 failed; 1 left out by --run\n")


def test_a_trace_shows_why_a_test_failed(usher):
    usher.write("policy.yaml", *validating_policy(
        "p", PODS, validations=[{"expression": "object.spec.containers[0].image != 'web:2'"}],
        matchConditions=[{"name": "named-web", "expression": "object.metadata.name == 'web'"}]))
    usher.write("test.yaml", suite({"expect": {"allowed": False}}, {"expect": {"allowed": True}},
                                   {"set": {"metadata.name": "db"}, "expect": {"allowed": True}}))
    not_denied, passed, unmatched = report_of(usher, "--trace", status=1)["tests"]
    assert "web:1" in not_denied["trace"] and "named-web" in unmatched["trace"]
    assert "trace" not in passed


def test_a_slip_in_a_policy_is_warned_of_once(usher):
    usher.write("policy.yaml", *validating_policy(
        "p", PODS, validations=[{"expression": "!has(object.spec.hostNetwrk)"}]))
    usher.write("test.yaml", *[suite({"expect": {"allowed": True}})] * 2)
    assert usher.run("test").stderr.count("hostNetwork") == 1


def test_coverage_adds_up_over_files_that_load_one_policy(usher):
    def states(status, *flags):
        return {(rule["policy"], rule["index"]): rule["reached"] + rule["triggered"]
                for rule in report_of(usher, *flags, status=status)["coverage"]}

    unused = validating_policy("unused", [rule("", "v1", "secrets")],
                               validations=[{"expression": "false"}])
    usher.write("policy.yaml", *POLICIES, *unused)
    usher.write("test.yaml", suite({**in_mode("deny"), "expect": {"allowed": False}},
                                   {**in_mode("slip"), "expect": {"error": "zero"}}))
    expected = {("gate", 0): 2, ("gate", 1): 1, ("advice", 0): 1, ("advice", 1): 1,
                ("place", 0): 1, ("unused", 0): 0}
    assert states(0) == expected
    usher.write("more/test.yaml", suite({**in_mode("move"), "expect": {"unchanged": False}},
                                        policies=["../policy.yaml"]))
    assert states(1, "--require-coverage") == {**expected, ("place", 0): 2}

    line = (usher.folder / "policy.yaml").read_text().split("\n").index("  - expression: 'false'")
    assert (f"\npolicy.yaml:{line + 1}: no test reaches this validation of unused\n"
            in usher.run("test", "test.yaml").stdout)


def test_junit_and_text_keep_what_users_wrote_as_text(usher):
    name = "<a> & \x1b[2J ]]>"
    usher.write("policy.yaml", *POLICIES)
    usher.write("test.yaml", suite({"expect": {"allowed": True}},
                                   {"name": name, "expect": {"fields": {"spec.nodeName": name}}},
                                   {"object": "none.yaml", "expect": {"allowed": True}}))
    assert "\x1b" not in usher.run("test", status=2).stdout
    for flags, gap in (([], "skipped"), (["--require-coverage"], "failure")):
        tests, coverage = ElementTree.fromstring(
            usher.run("test", "-o", "junit", *flags, status=2).stdout)
        assert [[child.tag for child in case] for case in tests] == [[], ["failure"], ["error"]]
        assert tests[1].get("name") == name.replace("\x1b", "\\x1b")
        assert "- spec.nodeName:" in tests[1][0].text
        assert [case[0].tag for case in coverage] == [gap] * 5


def test_other_commands_pass_over_test_files(usher):
    usher.write("policies/policy.yaml", *POLICIES)
    usher.write("policies/test.yaml", suite({"expect": {"allowed": True}}))
    usher.write("deploy/pod.yaml", POD, suite({"expect": {"allowed": True}}))
    result = usher.run("check", "-o", "json", "-p", "policies", "--with", "policies", "deploy")
    assert [each["kind"] for each in json.loads(result.stdout)["results"]] == ["Pod"]
    printed = usher.run("install", "--print", "-p", "policies")
    assert "test.yaml" not in result.stderr + printed.stderr
    assert "PolicyTest" not in printed.stdout + result.stderr
