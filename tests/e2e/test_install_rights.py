"""When `usher install` adds the controller, and what its roles allow. No cluster is needed."""

import itertools

import pytest
import yaml

from support import gatekeeper
from support.admission import (CONFIG_MAPS, apply_configuration, kyverno_policy, legacy_policy,
                               rule, validating_policy)
from support.chart import assert_same, template
from support.installer import by_name

NEW_NAMESPACES = [rule("", "v1", "namespaces", ["CREATE"])]
JOBS = [rule("batch", "v1", "jobs")]
READ = "get list watch"
WORKLOADS = ["replicationcontrollers", "apps/daemonsets", "apps/deployments", "apps/replicasets",
             "apps/statefulsets", "batch/cronjobs", "batch/jobs"]
WRITING = {"create", "update", "patch", "delete"}


def generating(objects, name="p", to="object.metadata.name"):
    return kyverno_policy("Generating", name, NEW_NAMESPACES,
                          generate=[{"expression": f"generator.Apply({to}, [{objects}])"}])


def literal(api_version, kind):
    return (f"{{'apiVersion': dyn('{api_version}'), 'kind': dyn('{kind}'), "
            "'metadata': dyn({'name': 'x'})}")


def deleting(rules, namespace=None, name="p"):
    return kyverno_policy("Deleting", name, rules, namespace, schedule="0 * * * *")


def refusing(rules, binding=None, expression="false", **spec):
    return validating_policy("p", rules, binding, validations=[{"expression": expression}], **spec)


def derived(usher, documents, *flags):
    """The controller's verbs by "[NAMESPACE:][GROUP/]RESOURCE", less Namespaces; and warnings."""
    result = usher.run("install", "--print-rbac", "-o", "values", "-p",
                       usher.write("p.yaml", *documents), *flags)
    rules = {}
    for item in yaml.safe_load(result.stdout)["rbac"]["controllerRules"]:
        (group,), (resource,) = item["apiGroups"], item["resources"]
        place = f"{item['namespace']}:" if "namespace" in item else ""
        rules[f"{place}{group}{'/' * bool(group)}{resource}"] = " ".join(item["verbs"])
    assert rules.pop("namespaces") == READ
    return rules, result.stderr


def printed(usher, *flags):
    return by_name(usher.run("install", "--print", *flags).stdout)


def grants(objects, account):
    """Each (group, resource, name, verb) that a ServiceAccount is given, wherever."""
    roles = [objects[title.replace("Binding", "")] for title, obj in objects.items()
             if obj.get("subjects", [{}])[0].get("name") == account]
    return {grant for role in roles for item in role["rules"] for grant in itertools.product(
        item["apiGroups"], item["resources"], item.get("resourceNames", [""]), item["verbs"])}


def test_the_controller_is_installed_only_when_something_needs_it(usher):
    patch = [apply_configuration("Object{metadata: Object.metadata{labels: {'a': 'b'}}}")]
    documents = {
        "validates": kyverno_policy("Validating", "p", JOBS, validations=[{"expression": "true"}]),
        "mutates": kyverno_policy("Mutating", "p", JOBS, mutations=patch),
        "existing": kyverno_policy("Mutating", "p", JOBS, mutations=patch,
                                   evaluation={"mutateExisting": {"enabled": True}}),
        "generates": generating(literal("v1", "LimitRange")), "deletes": deleting(JOBS)}
    for name, document in documents.items():
        path, needed = usher.write(f"{name}.yaml", document), name not in ("validates", "mutates")
        chosen = ["--set-file", f"policies.{name}={path}"]
        values = usher.run("install", "--print-rbac", "-o", "values", "-p", path).stdout
        objects = assert_same(usher, ["-p", path], values, *chosen)
        assert any("-controller" in title for title in objects) == needed
        assert ("usher-controller" in template(usher, {}, *chosen).stdout) == needed
        # The values alone serve for a policy that the chart never sees.
        assert ("usher-controller" in template(usher, values).stdout) == needed
    for flag, needed in (("--reports", True), ("--adopt=gatekeeper", True),
                         ("--ttl-resource=pods", True), ("--adopt=native", False),
                         ("--workloads=deny", False), ("--decision-events", False)):
        assert ("Deployment usher-controller" in printed(usher, flag)) == needed


def test_each_deployment_s_selectors_miss_the_other_s_pods(usher):
    for objects in (printed(usher, "--reports"), by_name(template(
            usher, {"reports": True, "podLabels": {"app.kubernetes.io/name": "usher"}}).stdout)):
        pods = {name: objects[f"Deployment {name}"]["spec"]["template"]["metadata"]["labels"]
                for name in ("usher", "usher-controller")}
        for obj in objects.values():
            spec = obj.get("spec", {})
            if selector := spec.get("selector") or spec.get("podSelector"):
                wanted = selector.get("matchLabels", selector).items()
                assert [name for name, labels in pods.items() if wanted <= labels.items()] == [
                    obj["metadata"]["name"]]


def test_the_server_writes_no_object_of_a_user_s_and_the_controller_no_policy(usher):
    path = usher.write("p.yaml", generating(literal("v1", "LimitRange")), deleting(JOBS))
    objects = printed(usher, "-p", path, "--adopt=kyverno", "--adopt=gatekeeper", "--reports",
                      "--decision-events", "--ttl-resource=pods")
    assert {(resource, name) for _, resource, name, verb in grants(objects, "usher")
            if verb in WRITING} == {
        ("events", ""), ("secrets", "usher-tls"), ("mutatingwebhookconfigurations", "usher"),
        ("validatingwebhookconfigurations", "usher"), ("subjectaccessreviews", "")}
    granted = grants(objects, "usher-controller")
    assert {name for _, resource, name, verb in granted
            if resource == "configmaps" and verb in WRITING} == {
        "usher-status", *(f"usher-state-{n}" for n in range(16))}
    assert not [grant for grant in granted if grant[1] == "secrets" or grant[0] == "*"]
    assert {verb for _, resource, _, verb in granted
            if resource == "customresourcedefinitions"} == {"create"}


def test_background_rights_are_in_roles_where_the_text_confines_them(usher):
    rules, warnings = derived(usher, [
        deleting(JOBS, "team"),
        generating("resource.Get('v1', 'limitranges', 'source', 'x')", "copies"),
        generating(literal("v1", "ResourceQuota"), "fixed", to="'there'")])
    assert set(rules) == {"team:batch/jobs", "source:limitranges", "limitranges",
                          "there:resourcequotas"}
    assert "delete" in rules["team:batch/jobs"] and "create" in rules["limitranges"]
    assert not WRITING & set(rules["source:limitranges"].split())
    assert "the controller may" not in warnings


def test_the_ttl_label_gets_only_the_listed_resources(usher):
    assert derived(usher, refusing(CONFIG_MAPS), "--ttl-resource=jobs.batch")[0] == {
        "batch/jobs": f"delete {READ}"}


def kinds(*names, group=""):
    return {"kinds": [{"apiGroups": [group], "kinds": list(names)}]}


REFUSAL = gatekeeper.template("Refusal", gatekeeper.cel("false"))


@pytest.mark.parametrize("documents, resources", [
    (refusing([rule("", "v1", "pods")]),
     ["pods", *WORKLOADS, "limitranges", "serviceaccounts", "scheduling.k8s.io/priorityclasses"]),
    (refusing([rule("", "v1", "pods/exec", ["CONNECT"]), rule("", "v1", "secrets", ["DELETE"]),
               rule("", "v1", "secrets/status"), *JOBS]), ["batch/jobs"]),
    (refusing(JOBS)[:1], []),
    (refusing(JOBS, expression="request.userInfo.username == 'a'"), []),
    (refusing([rule("*", "*", "*")], {"matchResources": {"resourceRules": JOBS}}), ["batch/jobs"]),
    (refusing(CONFIG_MAPS + JOBS, {"matchResources": {"excludeResourceRules": [
        rule("", "*", "configmaps", ["*"])]}}), ["batch/jobs"]),
    (refusing(JOBS, expression="usher.get('v1', 'Service', 'team', 'x').hasValue()"),
     ["batch/jobs", "team:services"]),
    ([kyverno_policy("Validating", "p", JOBS, evaluation={"admission": {"enabled": False}},
                     validations=[{"expression": "resource.List('v1', 'services', '') != null"}])],
     ["batch/jobs", "services"]),
    ([kyverno_policy("Validating", "p", JOBS, evaluation={"background": {"enabled": False}},
                     validations=[{"expression": "false"}])], []),
    ([REFUSAL, gatekeeper.constraint("Refusal", "a", match=kinds("Service")),
      gatekeeper.constraint("Refusal", "b", match=kinds("Proxy", group="a.test"))],
     ["services", "a.test/proxies"]),
    ([legacy_policy("p", {"name": "r", "match": {"any": [{"resources": {"kinds": ["Service"]}}]},
                          "validate": {"cel": {"expressions": [{"expression": "false"}]}}})],
     ["*/services"]),
])
def test_reports_watch_what_the_audited_policies_match_and_read(usher, documents, resources):
    rules, _ = derived(usher, documents, "--reports")
    assert set(rules) == set(resources) and set(rules.values()) <= {READ, "list watch"}


@pytest.mark.parametrize("documents, powers", [
    ([generating("resource.Get('v1', 'secrets', 'source', 'x')")], ["read Secrets"]),
    ([generating(literal("v1", "ConfigMap"))], ["write ConfigMaps"]),
    ([generating(literal("rbac.authorization.k8s.io/v1", "RoleBinding"))], ["write RBAC objects"]),
    ([deleting([rule("apps", "*", "*")])], ["change or delete every resource"]),
    (refusing([rule("*", "*", "*")]), ["read every resource", "read Secrets"]),
    ([deleting([rule("", "v1", "secrets")], "team")], []),
])
def test_wide_rights_are_warned_of(usher, documents, powers):
    rules, stderr = derived(usher, documents, "--reports")
    lines = [line for line in stderr.splitlines() if "the controller may" in line]
    assert len(lines) == len(powers)
    for line, power in zip(lines, powers):
        assert f"for the policy 'p', the controller may {power}" in line
    assert not {"escalate", "bind", "*"} & set(" ".join(rules.values()).split())


def test_many_policies_share_one_warning(usher):
    _, stderr = derived(usher, [deleting(CONFIG_MAPS, name=name) for name in "abc"])
    assert stderr.count("the controller may") == 1 and "the policy 'a' and 2 more," in stderr


def test_printing_says_what_it_cannot_know_and_gives_crds_only_on_request(usher):
    result = usher.run("install", "--print", "--adopt=kyverno")
    assert "cannot tell whether it would run" in result.stderr and "--print-crds" in result.stderr
    assert "no policy is chosen" not in result.stderr
    assert "kind: CustomResourceDefinition" not in result.stdout
    crds = by_name(usher.run("install", "--print-crds", "--adopt=gatekeeper", "--reports").stdout)
    assert [crd["spec"]["names"]["kind"] for crd in crds.values()] == [
        "ConstraintTemplate", "PolicyReport", "ClusterPolicyReport"]


@pytest.mark.parametrize("flag, status, message", [
    ("--adopt=opa", 2, "--adopt must be gatekeeper, kyverno or native, not 'opa'"),
    ("--workloads=on", 2, "--workloads must be off, warn or deny"),
    ("--ttl-resource=*", 2, "--ttl-resource"), ("--max-deletions=0", 2, "--max-deletions"),
    ("--print-crds", 2, "--print-crds needs"),
    ("--adopt=native", 0, "does nothing without reports"),
    ("--exception-namespace=a", 0, "does nothing unless an engine is adopted"),
    ("--max-deletions=5", 0, "nothing needs the controller")])
def test_bad_and_idle_flags(usher, flag, status, message):
    assert message in usher.run("install", "--print", flag, status=status).stderr


def test_values_of_the_controller_that_only_the_chart_has(usher):
    own = {"replicaCount": 2, "rate": 5, "affinity": {"nodeAffinity": {}},
           "resources": {"limits": {"memory": "128Mi"}}}
    objects = by_name(template(usher, {"reports": True, "controller": own}).stdout)
    spec = objects["Deployment usher-controller"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert spec["replicas"] == 2 and spec["template"]["spec"]["affinity"] == own["affinity"]
    assert container["args"][-2:] == ["--rate", "5"]
    assert container["resources"]["limits"] == {"memory": "128Mi"}
