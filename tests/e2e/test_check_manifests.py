"""`usher check` on manifests: defaults that stay out of the output, templates, updates, lint."""

import copy
import json

import pytest
import yaml

from support.admission import (apply_configuration, json_patch, mutating_policy, rule,
                               validating_policy)
from support.api import reference

PODS = [rule("", "v1", "pods")]
ALL = [rule("*", "*", "*", ["*"])]


def pod(name="web", image="app:1", **spec):
    return {**reference("v1", "Pod", name),
            "spec": {"containers": [{"name": "app", "image": image}], **spec}}


def workload(kind, image="app:1"):
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod(image=image)["spec"]}
    spec = {"template": template}
    if kind == "CronJob":
        spec = {"schedule": "* * * * *", "jobTemplate": {"spec": spec}}
    return {**reference("batch/v1" if "Job" in kind else "apps/v1", kind, "web"), "spec": spec}


def requires(usher, expression, rules=ALL):
    policy = validating_policy("p", rules, validations=[{"expression": expression}])
    return "-p", usher.write("policy.yaml", *policy)


def mutates(usher, *mutations, rules=PODS):
    return "-p", usher.write("mutation.yaml", *mutating_policy("m", rules, mutations=mutations))


def add(path, value):
    return json_patch(f"[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]")


@pytest.mark.parametrize("mutations, change", [
    ([add("/spec/containers/0/resources/limits", "{'cpu': '1'}")],
     lambda spec: spec["containers"][0].update(resources={"limits": {"cpu": "1"}})),
    ([add("/spec/securityContext/runAsNonRoot", "true")],
     lambda spec: spec.update(securityContext={"runAsNonRoot": True})),
    ([add("/spec/tolerations/-", "{'key': 'spot'}")],
     lambda spec: spec.update(tolerations=[{"key": "spot"}])),
    ([add("/spec/volumes", "object.spec.volumes + [{'name': 'tmp'}]"),
      add("/spec/volumes/1/emptyDir/medium", "'Memory'")],
     lambda spec: spec.update(volumes=[{"name": "tmp", "emptyDir": {"medium": "Memory"}}])),
    ([add("/spec/containers/0", "{'name': 'a', 'image': 'a:1', 'imagePullPolicy': 'IfNotPresent'}"),
      add("/spec/containers/1/image", "'app:2'")],
     lambda spec: spec.update(containers=[
         {"name": "a", "image": "a:1", "imagePullPolicy": "IfNotPresent"},
         {"name": "app", "image": "app:2"}])),
    ([add("/spec/containers/0/image", "'app:latest'")],
     lambda spec: spec["containers"][0].update(image="app:latest")),
    ([apply_configuration("Object{spec: Object.spec{dnsPolicy: 'Default'}}")],
     lambda spec: spec.update(dnsPolicy="Default")),
    ([apply_configuration("Object{spec: Object.spec{dnsPolicy: 'ClusterFirst'}}")], lambda _: None),
])
def test_the_output_has_what_a_policy_wrote_and_no_default(usher, mutations, change):
    manifest = pod(hostNetwork=False, nodeSelector={})
    wanted = copy.deepcopy(manifest)
    change(wanted["spec"])
    flags = mutates(usher, *mutations)
    (result,) = usher.check(*flags, "-", stdin=manifest)
    assert result["object"] == wanted and bool(result["patch"]) == (wanted != manifest)
    printed = usher.run("check", *flags, "-oyaml", "-", stdin=manifest).stdout
    assert yaml.safe_load(printed) == wanted


def test_an_item_that_is_renamed_or_edited_gains_no_default(usher):
    manifest = pod()
    manifest["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
    first = "/spec/containers/0"
    flags = mutates(usher, add(f"{first}/name", "'main'"), add(f"{first}/ports/0/name", "'http'"))
    (result,) = usher.check(*flags, "-", stdin=manifest)
    assert result["object"]["spec"] == {"containers": [
        {"name": "main", "image": "app:1", "ports": [{"containerPort": 80, "name": "http"}]}]}


def test_a_map_that_was_a_default_keeps_what_a_policy_left_of_it(usher):
    options = {"type": "object", "default": {"a": 1, "b": 2},
               "additionalProperties": {"type": "integer"}}
    crd = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "boxes.a.io")
    crd["spec"] = {
        "group": "a.io", "scope": "Cluster", "names": {"kind": "Box", "plural": "boxes"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {
            "type": "object", "properties": {"more": options, "less": options}}}}]}
    flags = mutates(usher, add("/more/c", "3"),
                    json_patch("[JSONPatch{op: 'remove', path: '/less/a'}]"), rules=ALL)
    box = reference("a.io/v1", "Box", "a")
    (result,) = usher.check(*flags, "--with", usher.write("crd.yaml", crd), "-", stdin=box)
    assert result["object"] == {**box, "more": {"a": 1, "b": 2, "c": 3}, "less": {"b": 2}}


def test_a_list_that_was_a_default_is_written_whole(usher):
    manifest = {**reference("networking.k8s.io/v1", "NetworkPolicy", "a"), "spec": {}}
    (result,) = usher.check(*mutates(usher, add("/spec/policyTypes/-", "'Egress'"), rules=ALL), "-",
                            stdin=manifest)
    assert result["object"]["spec"] == {"policyTypes": ["Ingress", "Egress"]}


def test_only_validation_sees_a_generated_name(usher):
    manifest = {**pod(), "metadata": {"generateName": "run-"}}
    notes = mutates(usher, add("/spec/hostname", "object.metadata.?name.orValue('none')"))
    named = requires(usher, "object.metadata.name.matches('^run-.....$') && "
                            "request.name == object.metadata.name && has(object.metadata.uid)")
    (result,) = usher.check(*notes, *named, "-", stdin=manifest)
    assert result["allowed"] and result["object"]["spec"]["hostname"] == "none"
    assert result["object"]["metadata"] == {"generateName": "run-"}


def test_the_output_says_what_it_assumed(usher):
    flags = requires(usher, "request.userInfo.username != ''")
    text = "\n".join(usher.check(*flags, "-", stdin=pod())[0]["assumptions"])
    assert "defaults of Kubernetes" in text and "(--as" in text and "(-n" in text
    text = "\n".join(usher.check(*flags, "--as=a", "-nb", "-", stdin=pod())[0]["assumptions"])
    assert "(--as" not in text and "(-n" not in text


# ---- Templates ----

@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"])
def test_a_pod_policy_runs_on_a_template(usher, kind):
    flags = requires(usher, "object.spec.containers.all(c, c.imagePullPolicy != 'Always') && "
                            "object.metadata.labels.app == 'web' && request.namespace == 'shop'",
                     PODS)
    text = usher.write("in.yaml", workload(kind), workload(kind, "app")).read_text()
    good, bad = usher.check(*flags, "-n", "shop", "in.yaml")
    assert good["templates"][0]["allowed"] and good["templates"][0]["policies"]
    (template,) = bad["templates"]
    assert bad["allowed"] and not template["allowed"] and template["kind"] == "Pod"
    line = int(template["source"].split(":")[1])
    assert text.splitlines()[line - 1].strip() == "template:"

    shown = usher.run("check", *flags, "-n", "shop", "in.yaml", status=1).stdout
    assert f"in.yaml:{line}: pod template of {kind} shop/web: denied\n" in shown
    assert shown.endswith("2 allowed, 0 denied; 1 pod template denied\n")
    shown = usher.run("check", *flags, "--no-expand", "in.yaml").stdout
    assert "template" not in shown and shown.endswith("2 matched by no policy\n")


def test_a_template_is_taken_after_the_workloads_mutation_and_its_own_stays_apart(usher):
    pins = mutating_policy("pin", [rule("apps", "v1", "deployments")],
                           mutations=[add("/spec/template/spec/containers/0/image", "'app:2'")])
    flags = mutates(usher, add("/spec/subdomain", "object.spec.containers[0].image"))
    (result,) = usher.check(*flags, "-p", usher.write("pin.yaml", *pins), "-",
                            stdin=workload("Deployment"))
    assert result["object"] == workload("Deployment", "app:2")
    assert result["templates"][0]["patch"] == [
        {"op": "add", "path": "/spec/subdomain", "value": "app:2"}]


# ---- Operations ----

def config_map(name, namespace=None, **data):
    return {**reference("v1", "ConfigMap", name, namespace), "data": data}


def test_old_objects_pair_with_manifests_and_the_rest_are_created(usher):
    flags = requires(usher, "oldObject == null || object.data == oldObject.data")
    usher.write("old/all.yaml", config_map("same", "default", a="1"), config_map("gone", a="1"),
                config_map("less", a="1", b="2"), config_map("moved", "elsewhere", a="1"))
    usher.write("new.yaml", config_map("same", a="1"), config_map("less", a="1"),
                config_map("moved", a="2"))
    results = usher.check(*flags, "--old", "old", "new.yaml")
    assert [(r["operation"], r["allowed"]) for r in results] == [
        ("UPDATE", True), ("UPDATE", False), ("CREATE", True)]


def test_an_old_object_gets_its_defaults_too(usher):
    flags = requires(usher, "object.spec == oldObject.spec && "
                            "object.metadata.uid == oldObject.metadata.uid && "
                            "oldObject.spec.containers[0].imagePullPolicy == 'IfNotPresent'")
    (result,) = usher.check(*flags, "--old", usher.write("old.yaml", pod()), "-", stdin=pod())
    assert result["allowed"] and result["patch"] == []


def test_old_objects_that_pair_with_nothing_are_reported(usher):
    result = usher.run("check", *requires(usher, "true"), "--old",
                       usher.write("old.yaml", pod("other")), "-", stdin=pod())
    assert "old.yaml:4:9: warning: no manifest has the kind, namespace and name" in result.stderr


@pytest.mark.parametrize("operation, expression", [
    ("DELETE", "object == null && oldObject.spec.restartPolicy == 'Always'"),
    ("update", "object == oldObject && request.options.kind == 'UpdateOptions'"),
])
def test_an_operation_needs_no_old_object(usher, operation, expression):
    flags = requires(usher, f"request.operation == '{operation.upper()}' && {expression}")
    (result,) = usher.check(*flags, "--operation", operation, "-", stdin=pod())
    assert result["allowed"] and result["policies"] and result["patch"] == []


@pytest.mark.parametrize("flags, old, message", [
    (["--operation=PATCH"], [pod()], "must be CREATE, UPDATE or DELETE"),
    (["--operation=CREATE"], [pod()], "--old goes only with --operation UPDATE"),
    ([], [pod(), pod()], "--old has a second Pod 'web'"),
    ([], [pod(hostNetwork="yes")], "the old object: "),
    ([], [{**pod(), "apiVersion": "v2"}], "only a cluster can convert it"),
])
def test_a_request_that_cannot_be_made_is_refused(usher, flags, old, message):
    result = usher.run("check", *requires(usher, "true"), *flags, "--old",
                       usher.write("old.yaml", *old), "-", stdin=pod(), status=2)
    assert message in result.stderr


# ---- Manifest lint ----

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: app
      image: app:1
"""


@pytest.mark.parametrize("text, message, fix", [
    (POD.replace("Pod", "Pods"), "2:7: error: Kubernetes 1.34 has no kind Pods in v1", "'Pod'?"),
    (POD.replace("Pod", "pod"), "2:7: error: Kubernetes 1.34 has no kind pod in v1", "'Pod'?"),
    (POD.replace("v1", "apps/v1"), "1:13: error: Kubernetes 1.34 has no kind Pod", "it is in v1"),
    (POD + "      env: [{name: A, value: yes}]\n",
     "9:30: error: spec.containers[0].env[0].value must be a string, not a", "in quotes"),
    (POD + "      ports: [{containerPort: '80'}]\n", "9:31: error: ", "without quotes"),
    (POD + "      resources: {limits: {memory: 1GB}}\n", "memory must be a quantity", "9:36"),
    (POD.replace("- name", "  name"), "6:3: error: spec.containers must be a list", "'- '"),
    ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", "a tool's settings",
     "kubectl kustomize"),
])
def test_what_a_server_cannot_decode_is_an_error_at_its_place(usher, text, message, fix):
    result = usher.run("check", *requires(usher, "true"), "-", stdin=text, status=2)
    assert message in result.stderr and fix in result.stderr


@pytest.mark.parametrize("text, line, message", [
    (POD + "      comand: [sh]\n", 9, "unknown field spec.containers[0].comand"),
    (POD + "      hostPID: true\n", 9, "does it belong beside 'containers'?"),
    (POD + "  image: app:2\n", 9, "does it belong under 'containers'?"),
    (POD.replace("name: web", "labels: {}"), 3, "has no metadata.name"),
    (POD.replace("web", "Web"), 4, "can be called 'Web'"),
    ("apiVersion: batch/v1beta1\nkind: CronJob\nmetadata: {name: a}\n", 1, "it is in batch/v1"),
])
def test_what_another_release_may_take_is_a_warning_unless_the_release_is_named(
        usher, text, line, message):
    flags = (*requires(usher, "true"), "-ojson", "-")
    result = usher.run("check", *flags, stdin=text)
    report = json.loads(result.stdout)
    assert message in result.stderr and report["warnings"][0]["source"] == f"<stdin>:{line}"
    assert report["results"][0]["object"] == yaml.safe_load(text)
    result = usher.run("check", "--kubernetes-version=1.34", *flags, stdin=text, status=2)
    assert message in result.stderr


def test_a_document_that_does_not_parse_hides_no_other(usher):
    text = "---\n".join([POD, "a: [\n", POD, "a: b: c\n", POD])
    report = json.loads(usher.run("check", *requires(usher, "true"), "-ojson", "-", stdin=text,
                                  status=2).stdout)
    assert [r["source"] for r in report["results"]] == ["<stdin>:1", "<stdin>:12", "<stdin>:23"]
    assert len(report["errors"]) == 2 and report["errors"][1]["source"] == "<stdin>:21"


def test_a_template_that_is_an_alias_has_a_line_of_its_own_file(usher):
    first, second = workload("Deployment"), workload("StatefulSet")
    second["spec"] = first["spec"]
    text = yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [first, second]})
    results = usher.check(*requires(usher, "true", PODS), "-", stdin=text)
    line = text.splitlines().index("    template:") + 1
    assert [r["templates"][0]["source"] for r in results] == [f"<stdin>:{line}"] * 2


def test_a_folder_may_hold_the_files_of_kustomize(usher):
    usher.write("app/kustomization.yaml", {"apiVersion": "kustomize.config.k8s.io/v1beta1",
                                           "kind": "Kustomization", "resources": ["pod.yaml"]})
    usher.write("app/pod.yaml", pod())
    result = usher.run("check", *requires(usher, "true"), "app")
    assert "warning: skipped" in result.stderr and "1 object: 1 allowed" in result.stdout


ANCHORED = """\
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  initContainers: [&app {name: init, image: "app:1"}]
  containers:
    - <<: *app
      name: app
"""


@pytest.mark.parametrize("text", [
    "---\n# Source: chart/templates/empty.yaml\n---\n# Source: chart/templates/pod.yaml\n"
    + ANCHORED + "---\n\n",
    "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n- "
    + ANCHORED.replace("\n", "\n  "),
    ANCHORED.replace("\n", " # note\r\n") + "...\r\n",
    json.dumps(yaml.safe_load(ANCHORED), indent="\t"),
])
def test_the_tool_that_wrote_a_manifest_changes_nothing(usher, text):
    flags = mutates(usher, add("/spec/hostname", "object.spec.containers[0].imagePullPolicy"))
    (result,) = usher.check(*flags, "-", stdin=text)
    assert result["object"] == pod(initContainers=[{"name": "init", "image": "app:1"}],
                                   hostname="IfNotPresent")
