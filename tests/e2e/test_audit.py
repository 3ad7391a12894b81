"""`usher audit` with no --fix: what it lists, how it evaluates, and what it says."""

import base64
import json
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from support.admission import CONFIG_MAPS, rule, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.audit import Auditor, adding, config_map, effects, requiring, with_unavailable_api
from support.system import unique_name
from support.widgets import widget, widget_crd

OWNED = "has(object.data.owner)"
SECRETS = [rule("", "v1", "secrets")]


@pytest.fixture
def audit(usher, cluster):
    return Auditor(usher, cluster)


@pytest.fixture(scope="module")
def shop(cluster):
    """Two namespaces with one label, the flags that choose them, and three ConfigMaps."""
    mark = unique_name("audit")
    first, second = sorted(cluster.namespace({mark: "yes"}) for _ in range(2))
    with cluster.objects(config_map("good", first, {"tier": "web"}, owner="ann"),
                         config_map("bad", first, {"tier": "web"}, size="1"),
                         config_map("worse", second, size="9")):
        yield first, second, ("--namespace-selector", mark)


def lists(asked, resource):
    """The queries of the requests to list a resource."""
    urls = [urlsplit(path) for _, path, _ in asked]
    return [parse_qs(url.query) for url in urls if url.path.endswith(f"/{resource}")]


def test_the_text_lists_offenders_and_sums_up_by_policy_and_namespace(audit, shop):
    first, second, chosen = shop
    policies = [*requiring("owned", OWNED), *adding("sized", "/data/size", "'1'")]
    with audit.relayed() as relayed:
        text = relayed.run(*chosen, "--exclude-namespace", second, policies=policies,
                           status=1).stdout
    assert text == f"""\
ConfigMap {first}/bad
  denied by owned: owned failed
ConfigMap {first}/good
  would be changed by sized
  + data.size: "1"
ConfigMap {second}/worse (not enforced: the namespace is excluded)
  would be changed by sized
  denied by owned: owned failed
  - data.size: "9"
  + data.size: "1"

POLICY  NAMESPACE      OBJECTS  DENIED  TO CHANGE
owned   {first}        2       1          0
owned   {second}        1       1          0  not enforced
sized   {first}        2       0          1
sized   {second}        1       0          1  not enforced

2 policies, 3 objects: 2 denied, 2 to change
"""
    assert {method for method, _, _ in relayed.asked} == {"GET"}


def test_validations_see_the_creation_of_the_object_as_it_is_stored(audit, shop):
    policies = [
        *requiring("created", "request.operation == 'CREATE' && oldObject == null"),
        *requiring("timed", "usher.now() >= timestamp(object.metadata.creationTimestamp)"),
        *adding("owner", "/data/owner", "request.operation + string(object == oldObject)"),
        *requiring("owned", OWNED)]
    report = audit.report("-n", shop[1], policies=policies, status=1)
    assert effects(report) == {"worse": [("owned", "denied"), ("owner", "wouldChange")]}
    assert report["results"][0]["patch"][0]["value"] == "UPDATEtrue"


def test_every_policy_and_every_action_gets_its_own_message(audit, shop):
    policies = [*requiring("a", OWNED), *requiring("b", OWNED),
                *requiring("c", OWNED, binding={"validationActions": ["Warn"]}),
                *requiring("d", OWNED, binding={"validationActions": ["Audit"]}),
                *requiring("e", "object.data.owner == ''", failurePolicy="Ignore")]
    (result,) = audit.report("-n", shop[1], policies=policies, status=1)["results"]
    assert [(p["effect"], p["message"]) for p in result["policies"][:4]] == [
        ("denied", "a failed"), ("denied", "b failed"), ("warned", "c failed"),
        ("warned", "d failed")]
    assert result["policies"][4]["effect"] == "ignoredError"
    assert "no such key: owner" in result["policies"][4]["message"]
    assert audit.report("-n", shop[1], policies=policies[4:])["totals"]["warned"] == 1


def test_all_formats_report_the_same(audit, shop):
    first, second, chosen = shop
    policies = [*requiring("owned", OWNED), *requiring("who", "request.userInfo.username == ''")]

    def printed(name):
        return audit.run(*chosen, "-o", name, policies=policies, status=1).stdout

    report = json.loads(printed("json"))
    assert [(row["namespace"], row["objects"], row["denied"]) for row in report["summary"]] == [
        (first, 2, 1), (second, 1, 1)]
    assert yaml.safe_load(printed("yaml")) == report

    def no_key_twice(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    (run,) = json.loads(printed("sarif"), object_pairs_hook=no_key_twice)["runs"]
    assert [(r["ruleId"], r["level"], r["message"]["text"]) for r in run["results"]] == [
        ("owned", "error", f"ConfigMap {first}/bad: denied by owned: owned failed"),
        ("owned", "error", f"ConfigMap {second}/worse: denied by owned: owned failed"),
        ("who", "warning", "not checked: it needs a requesting user (request.userInfo)")]
    assert run["properties"]["summary"] == report["summary"]

    junit = ElementTree.fromstring(printed("junit"))
    assert [junit.get(name) for name in ("tests", "failures", "skipped")] == ["3", "2", "1"]
    failure = junit.find(f"testsuite[@name='owned']/testcase[@name='{first}']/failure")
    assert failure.text == f"ConfigMap {first}/bad: denied by owned: owned failed\n"


def test_a_verdict_is_worded_as_check_words_it(audit, usher, cluster, shop):
    policies = [*requiring("a", OWNED), *requiring("b", OWNED),
                *requiring("c", OWNED, binding={"validationActions": ["Warn"]})]
    (result,) = audit.report("-n", shop[1], policies=policies, status=1)["results"]
    (checked,) = json.loads(usher.run(
        "check", "-p", usher.write("same.yaml", *policies), "-o", "json", "-", status=1,
        stdin=cluster.api.get(config_map("worse", shop[1]))).stdout)["results"]
    del result["policies"]
    assert result == {name: checked[name] for name in result} and result["code"] == 422


def test_an_audit_that_cannot_start_still_gives_ci_a_report(audit):
    def printed(name):
        return audit.run("-o", name, policies=requiring("typo", "objetc"), status=2).stdout

    (run,) = json.loads(printed("sarif"))["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["usher/error"]
    assert ElementTree.fromstring(printed("junit")).get("errors") == "1"


def test_policies_that_cannot_be_evaluated_are_reported_as_not_checked(audit, shop):
    user = "request.userInfo.username"
    variables = [{"name": "a", "expression": user}, {"name": "b", "expression": "variables.a"}]
    policies = [
        *requiring("direct", f"{user} == ''"),
        *requiring("optional", "request.?userInfo.hasValue()"),
        *requiring("whole", "[request].all(r, r.userInfo.username == '')"),
        *requiring("variable", "variables.b == ''", variables=variables),
        *requiring("condition", "false",
                   matchConditions=[{"name": "c", "expression": f"{user} != ''"}]),
        *requiring("access", "authorizer.requestResource.check('get').allowed()"),
        *adding("stamp", "/data/by", user),
        *requiring("update", "false", [rule("", "v1", "configmaps", ["UPDATE"])]),
        *requiring("bound", "false", binding={"matchResources": {
            "resourceRules": [rule("", "v1", "configmaps", ["DELETE"])]}}),
        *adding("create", "/data/a", "''", [rule("", "v1", "configmaps", ["CREATE"])]),
        *requiring("sub", "false", [rule("", "v1", "pods/eviction")]),
        *requiring("absent", "false", [rule("nowhere.test", "v1", "things")]),
        *requiring("nodes", "false", [rule("", "v1", "nodes")]),
        requiring("unbound", "false")[0],
        *validating_policy("worded", CONFIG_MAPS, variables=variables, validations=[
            {"expression": "request.name != ''", "messageExpression": "variables.b"}])]
    report = audit.report("-n", shop[0], policies=policies)
    reasons = {entry["policy"]: entry["reason"] for entry in report["notChecked"]}
    expected = {
        **dict.fromkeys(["direct", "optional", "whole", "variable", "condition", "stamp"],
                        "requesting user (request.userInfo)"),
        "access": "requesting user (authorizer)", "update": "no CREATE", "bound": "no CREATE",
        "create": "no UPDATE", "sub": "only subresources", "absent": "no kind",
        "nodes": "cluster-scoped", "unbound": "no binding"}
    assert reasons.keys() == expected.keys()
    assert not {name: reasons[name] for name in expected if expected[name] not in reasons[name]}
    assert [row["policy"] for row in report["summary"]] == ["worded"]
    assert audit.run("-n", shop[0], policies=policies).stdout.endswith(
        "all passed; not every policy was checked\n")
    assert "no policy could be checked" in audit.run(policies=policies[:2], status=2).stderr


def test_wildcards_reach_each_object_once(audit, cluster):
    namespace = cluster.namespace()
    event = {**reference("v1", "Event", "event", namespace),
             "involvedObject": {"namespace": namespace}}
    scaler = {**reference("autoscaling/v1", "HorizontalPodAutoscaler", "scaler", namespace),
              "spec": {"maxReplicas": 2, "targetCPUUtilizationPercentage": 50,
                       "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "A", "name": "a"}}}
    everything = requiring("all", "false", [rule("*", "*", "*")])
    everything[0]["spec"]["matchConstraints"]["excludeResourceRules"] = [
        {**rule("", "v1", "configmaps"), "resourceNames": ["spared"]}]
    # Each of these holds only for the object in the version that its rule names.
    policies = [
        *everything,
        *requiring("old", "object.spec.targetCPUUtilizationPercentage != 50",
                   [rule("autoscaling", "v1", "horizontalpodautoscalers")], failurePolicy="Ignore"),
        *requiring("new", "size(object.spec.metrics) != 1",
                   [rule("autoscaling", "v2", "horizontalpodautoscalers")], failurePolicy="Ignore"),
        *requiring("regarding", "!has(object.regarding)", [rule("events.k8s.io", "v1", "events")])]
    with cluster.objects(event, scaler, config_map("map", namespace),
                         config_map("spared", namespace)):
        report = audit.report("-n", namespace, policies=policies, status=1)
    assert effects(report) == {
        "map": [("all", "denied")], "event": [("all", "denied"), ("regarding", "denied")],
        "scaler": [("all", "denied"), ("new", "denied"), ("old", "denied")]}


def test_mutations_run_in_one_version_and_say_so_if_they_cannot(audit, cluster):
    group, namespace = f"{unique_name('audit')}.test", cluster.namespace()

    def policy(name, version, match_policy):
        made = adding(name, f"/spec/{name}", "object.apiVersion", [rule(group, version, "*")])
        made[0]["spec"]["matchConstraints"]["matchPolicy"] = match_policy
        return made

    text = {"type": "string"}
    with cluster.crd(widget_crd(group, ("v1", "v2"), a=text, b=text, c=text)):
        cluster.api.create(widget(group, "w", namespace))
        report = audit.report(policies=[*policy("a", "v1", "Equivalent"),
                                        *policy("b", "v2", "Exact"), *policy("c", "v1", "Exact")])
    assert [op["value"] for op in report["results"][0]["patch"]] == [f"{group}/v1", f"{group}/v2"]
    assert [entry["policy"] for entry in report["notChecked"]] == ["c"]


def test_only_what_every_policy_selects_is_left_to_the_server(audit, shop):
    def selecting(name, **labels):
        return requiring(name, OWNED,
                         binding={"matchResources": {"objectSelector": {"matchLabels": labels}}})

    for policies, pushed, denied in (
            ([*selecting("a", tier="web"), *selecting("b", tier="web", x="z")], ["tier=web"], 1),
            ([*selecting("a", tier="web"), *selecting("b")], None, 2)):
        with audit.relayed() as relayed:
            report = relayed.report(*shop[2], policies=policies, status=1)
        assert lists(relayed.asked, "configmaps")[0].get("labelSelector") == pushed
        assert report["totals"]["denied"] == denied


def test_params_lookups_and_namespaces_come_from_the_cluster_or_from_files(audit, usher, shop):
    first, second, _ = shop
    policies = requiring(
        "facts", f"""params.data.owner == 'ann' && namespaceObject.metadata.name == '{second}' &&
            usher.get('v1', 'ConfigMap', '{first}', 'bad').value().data.size == '1' &&
            !usher.get('v1', 'ConfigMap', '{first}', 'no/such').hasValue() &&
            usher.list('v1', 'ConfigMap', '{first}', 'tier=web').map(c, c.metadata.name) ==
                ['bad', 'good']""",
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
        binding={"paramRef": {"name": "good", "namespace": first,
                              "parameterNotFoundAction": "Deny"}})
    assert "1 object: all passed" in audit.run("-n", second, policies=policies).stdout
    other = usher.write("with.yaml", config_map("good", first, {"tier": "web"}, owner="bob"))
    assert "facts failed" in audit.run("-n", second, "--with", other, policies=policies,
                                       status=1).stdout


def test_what_may_not_be_read_is_an_error_that_names_the_permission(audit, shop):
    policies = [*requiring("owned", OWNED), *requiring("secrets", "true", SECRETS),
                *requiring("quiet", "size(usher.list('v1', 'Service', '')) > 0",
                           failurePolicy="Ignore"),
                *requiring("spaces", "namespaceObject != null")]
    with audit.allowed_only(("", "configmaps", ["list"])) as limited:
        report = limited.report("-n", shop[0], policies=policies, status=2)
    assert effects(report) == {
        "bad": [("owned", "denied"), ("quiet", "notChecked"), ("spaces", "notChecked")]}
    assert report["totals"]["notChecked"] == 2
    lead = "you need the RBAC rule {apiGroups: [''], resources: "
    assert [(error["source"], error["fix"].removeprefix(lead)) for error in report["errors"]] == [
        ("configmaps", "[services], verbs: [list]} in the whole cluster"),
        ("configmaps", "[namespaces], verbs: [get]} in the whole cluster"),
        ("secrets", f"[secrets], verbs: [list]}} in the namespace {shop[0]}")]


def test_an_api_that_does_not_answer_is_an_error(audit, cluster, shop):
    with audit.relayed(with_unavailable_api(cluster, "down.test")) as relayed:
        relayed.run("-n", shop[0], policies=requiring("core", "true"))
        wide = requiring("wide", "true", [rule("*", "*", "configmaps")])
        assert "down.test/v1" in relayed.run("-n", shop[0], policies=wide, status=2).stderr


def test_the_installed_policies_are_taken_when_none_is_chosen(audit, cluster, shop):
    first, second, (_, mark) = shop
    home, label = cluster.namespace(), {"usher.internal/policy": ""}
    assert "none are installed" in audit.run("--usher-namespace", home, status=2).stderr
    rules = config_map("rules", home, label, a=yaml.safe_dump_all(requiring("owned", OWNED)))
    config = config_map("usher-config", home, namespaceSelector=mark, excludeNamespaces=second)
    broken = config_map("broken", home, label, a=yaml.safe_dump_all(requiring("typo", "objetc")))
    with cluster.objects(rules, config):
        report = audit.report("--usher-namespace", home, status=1)
        assert [(r["name"], r["enforced"]) for r in report["results"]] == [
            ("bad", True), ("worse", False)]
        narrowed = audit.report("--usher-namespace", home, "--object-selector", "tier",
                                "--exclude-namespace", first, status=1)
        assert [(r["name"], r["enforced"]) for r in narrowed["results"]] == [("bad", False)]
        with cluster.objects(broken):
            partial = audit.report("--usher-namespace", home, status=2)
    assert partial["results"] == report["results"]
    assert "'broken' is broken" in partial["errors"][0]["message"]


def test_the_data_of_secrets_is_never_printed(audit, cluster):
    namespace, values = cluster.namespace(), {"pin": "123", "key": "123-correct-horse\n<staple>"}
    secret = {**reference("v1", "Secret", "keys", namespace), "stringData": values}
    cluster.kubectl("apply", "-f", "-", stdin=secret)
    cluster.api.create(config_map("copy", namespace, a="b"))
    policies = [
        *validating_policy("quotes", SECRETS, validations=[
            {"expression": "false", "messageExpression": "'it is ' + usher.toJSON(object)"}]),
        *adding("replaces", "/data/key", "'bmV3LXZhbHVl'", SECRETS),
        *adding("rewrites", "/metadata/annotations", "{'a': string(object.data.pin)}", SECRETS),
        *adding("copies", "/data/a",
                f"usher.get('v1', 'Secret', '{namespace}', 'keys').value().data.key")]
    hidden = ["correct-horse", '123\\', "bmV3LXZhbHVl", "MTIz",
              base64.b64encode(b"-correct-").decode()]
    for output in ("text", "json", "sarif", "junit"):
        result = audit.run("-n", namespace, "-o", output, policies=policies, status=1)
        assert "(hidden)" in result.stdout and not [t for t in hidden if t in result.stdout]
    plan = audit.run("-n", namespace, "--fix", policies=policies, status=2).stderr
    assert "+ data.key: (hidden)" in plan and not [text for text in hidden if text in plan]


@pytest.mark.parametrize("offers_token", [True, False])
def test_an_expired_continue_token_is_survived(audit, shop, offers_token):
    expired = []

    def expire_once(request):
        token = parse_qs(urlsplit(request.path).query).get("continue")
        if not token or expired:
            return False
        expired.append(token)
        # As the server does it: the same place, in whatever snapshot is the newest.
        place = json.loads(base64.urlsafe_b64decode(token[0] + "=="))
        fresh = base64.urlsafe_b64encode(json.dumps({**place, "rv": -1}).encode()).decode()
        metadata = {"continue": fresh.rstrip("=")} if offers_token else {}
        request.reply(410, status_of(410, "Expired", metadata=metadata))
        return True

    with audit.relayed(expire_once) as relayed:
        report = relayed.report("-n", shop[0], "--chunk-size", 1,
                                policies=requiring("none", "false"), status=1)
    assert expired and list(effects(report)) == ["bad", "good"]


def test_a_page_that_is_too_large_is_asked_for_in_parts(audit, shop):
    def swell(request):
        return "limit=250" in request.path and not request.reply(200, " " * (33 << 20))

    with audit.relayed(swell) as relayed:
        report = relayed.report("-n", shop[0], policies=requiring("all", "true"))
    assert report["totals"]["objects"] == 2
    assert [query["limit"] for query in lists(relayed.asked, "configmaps")] == [["250"], ["62"]]


@pytest.mark.parametrize("output", ["text", "yaml", "json", "sarif", "junit"])
def test_memory_does_not_grow_with_the_number_of_objects(audit, shop, output):
    """Keeping the objects, or only their messages, would take 16 MiB more."""
    message = "x" * 4000
    policies = validating_policy("long", CONFIG_MAPS,
                                 validations=[{"expression": "false", "message": message}])

    def peak(pages):
        def invent(request):
            url = urlsplit(request.path)
            if not url.path.endswith("/configmaps"):
                return False
            page = int(parse_qs(url.query).get("continue", [0])[0]) + 1
            items = [config_map(f"m-{page}-{i}", shop[0], a=message) for i in range(100)]
            request.reply(200, {"items": items,
                                "metadata": {"continue": str(page) if page < pages else ""}})
            return True

        with audit.relayed(invent) as relayed:
            return relayed.measure("-o", output, policies=policies, status=1)[1]

    assert peak(44) < peak(4) + 8 * 1024


@pytest.mark.parametrize("args, complaint", [
    (["-n", ""], "--namespace: '' will not do"),
    (["-n", "no-such-place"], "there is no namespace 'no-such-place'"),
    (["--yes"], "--yes needs --fix"),
    (["--fix", "--rate", "0"], "--rate must be a whole number from 1"),
    (["-o", "xml"], "--output must be"),
])
def test_bad_flags_are_refused(audit, args, complaint):
    result = audit.run("--pack", "argo-ttl", *args, status=2)
    assert complaint in result.stderr and not result.stdout
