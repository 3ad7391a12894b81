"""`usher check`: its inputs, its two outputs and its exit status."""

import json
import shutil

import pytest

from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.argo import workflow
from support.system import ROOT
from support.usher import review_of

CONFIG_MAPS = [rule("", "v1", "configmaps", ["*"])]


def config_map(name, namespace=None, **data):
    return {**reference("v1", "ConfigMap", name, namespace), "data": data}


def requires(usher, expression, binding=None, **spec):
    """The flags for a policy on ConfigMaps."""
    validations = [{"expression": expression, "message": "refused"}]
    policy = validating_policy("p", CONFIG_MAPS, binding, validations=validations, **spec)
    return "-p", usher.write("policy.yaml", *policy)


def mutates(usher, expression, **spec):
    policy = mutating_policy("m", CONFIG_MAPS, mutations=[json_patch(expression)], **spec)
    return "-p", usher.write("mutation.yaml", *policy)


@pytest.fixture
def examples(usher):
    shutil.copytree(ROOT / "examples", usher.folder / "examples")


def test_text_shows_each_mutation_as_a_diff(usher, examples):
    text = usher.run("check", "--pack", "argo-ttl", "examples/argo-ttl/workflows.yaml").stdout
    assert text.startswith("""\
examples/argo-ttl/workflows.yaml:2: Workflow kubeflow/train: allowed, mutated by argo-ttl
  + spec.ttlStrategy:
  +   secondsAfterCompletion: 86400
  + spec.ttlSecondsAfterFinished: 86400
examples/argo-ttl/workflows.yaml:15: Workflow kubeflow/keep-for-a-year: allowed, mutated by argo-ttl
  - spec.ttlStrategy.secondsAfterCompletion: 31536000
  + spec.ttlStrategy.secondsAfterCompletion: 604800
  + spec.ttlSecondsAfterFinished: 604800

Assumed:
""")
    assert text.endswith("\n1 policy, 2 objects: 2 allowed, 0 denied; 2 mutated\n")


def test_text_shows_a_denial(usher, examples):
    text = usher.run("check", "-p", "examples/no-latest-tag/policy.yaml",
                     "examples/no-latest-tag/pods.yaml", status=1).stdout
    assert "pods.yaml:1: Pod default/pinned: allowed\n" in text
    assert "pods.yaml:10: Pod default/floating: denied\n" in text
    assert "denied request: pin a version of nginx\n" in text
    assert text.endswith("2 objects: 1 allowed, 1 denied\n")


def test_text_shows_warnings_ignored_errors_and_what_nothing_matched(usher):
    warns = requires(usher, "false", {"validationActions": ["Warn"]})
    fails = mutates(usher, "[JSONPatch{op: 'add', path: object.nope}]", failurePolicy="Ignore")
    manifests = usher.write("in.yaml", config_map("a"), reference("v1", "Namespace", "b"))
    text = usher.run("check", *warns, *fails, manifests).stdout
    assert "  warning: Validation failed for ValidatingAdmissionPolicy 'p'" in text
    assert "  ignored error: policy 'm': " in text and "no such key: nope" in text
    assert "Namespace b: allowed, no policy matched" in text
    assert text.endswith("; 1 with warnings; 1 matched by no policy\n")


def test_text_from_an_object_cannot_drive_the_terminal(usher):
    copies = mutates(usher, "[JSONPatch{op: 'add', path: '/data/b', value: object.data.a}]")
    text = usher.run("check", *copies, "-", stdin=config_map("\x1b[2J", a="\x1b[2J\n\x9b")).stdout
    assert "data.b" in text and "\x1b" not in text and "\x9b" not in text


def test_json_has_a_result_for_each_object_in_order(usher):
    usher.write("in.yaml", config_map("good", "shop", ok="1"), config_map("bad", no="1"))
    good, bad = usher.check(*requires(usher, "has(object.data.ok)"), "in.yaml")
    assert good | {"assumptions": []} == {
        "source": "in.yaml:1", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop",
        "name": "good", "allowed": True, "enforced": True, "warnings": [], "assumptions": [],
        "policies": [{"policy": "p", "binding": "p", "effect": "passed"}],
        "operation": "CREATE", "patch": [], "object": config_map("good", "shop", ok="1"),
        "violations": [], "generated": [], "deleted": False, "templates": []}
    assert (bad["source"], bad["allowed"], bad["code"]) == ("in.yaml:9", False, 422)
    assert bad["message"].endswith("'p' with binding 'p' denied request: refused")
    assert bad["violations"] == [{"policy": "p", "binding": "p", "action": "Deny",
                                  "actions": ["Deny"], "message": "refused", "isError": False}]


def test_validation_sees_the_mutation_and_the_result_has_no_assumed_namespace(usher):
    adds = mutates(usher, "[JSONPatch{op: 'add', path: '/data/in', "
                          "value: object.metadata.namespace}]")
    (result,) = usher.check(*adds, *requires(usher, "object.data['in'] == 'shop'"), "-n", "shop",
                            "-", stdin=config_map("a", b="c"))
    assert result["allowed"]
    assert result["patch"] == [{"op": "add", "path": "/data/in", "value": "shop"}]
    assert result["object"] == config_map("a", b="c", **{"in": "shop"})


def test_a_review_is_taken_as_given(usher):
    flags = requires(usher, "request.operation == 'DELETE' && oldObject.data.a == 'b' && "
                            "request.userInfo.username == 'ann' && request.namespace == 'shop'")
    review = review_of(None, "DELETE", config_map("a", "shop", a="b"), userInfo={"username": "ann"})
    (result,) = usher.check(*flags, "--as", "bob", "-n", "other", "-", stdin=review)
    assert result["allowed"] and result["policies"] and result["object"] is None


def test_an_excluded_namespace_gets_its_verdict_marked_as_not_enforced(usher):
    flags = (*requires(usher, "false"), "--exclude-namespace", "shop", "-")
    (result,) = usher.check(*flags, stdin=config_map("a", "shop"))
    assert (result["allowed"], result["enforced"]) == (False, False)
    text = usher.run("check", *flags, stdin=config_map("a", "shop"), status=1).stdout
    assert "denied (not enforced" in text


def test_what_an_installation_leaves_out_is_marked_too(usher):
    flags = (*requires(usher, "false"), "-")
    (result,) = usher.check(*flags, stdin=config_map("a", "kube-system"))
    assert (result["allowed"], result["enforced"]) == (False, False)
    text = usher.run("check", *flags, stdin=config_map("a", "usher-system"), status=1).stdout
    assert "denied (not enforced: an installation leaves" in text


def test_a_namespace_comes_from_with_or_is_said_to_be_assumed(usher):
    flags = ("--pack", "argo-ttl", "--namespace-selector", "mutateme=enabled", "-")
    (unknown,) = usher.check(*flags, stdin=workflow("run", "ml"))
    assert unknown["patch"] == [] and any("ml" in text for text in unknown["assumptions"])
    namespace = reference("v1", "Namespace", "ml")
    namespace["metadata"]["labels"] = {"mutateme": "enabled"}
    (known,) = usher.check("--with", usher.write("ns.yaml", namespace), *flags,
                           stdin=workflow("run", "ml"))
    assert known["patch"] and len(known["assumptions"]) == len(unknown["assumptions"]) - 1


def test_params_may_stand_beside_the_policies(usher):
    ref = {"paramRef": {"name": "limits", "parameterNotFoundAction": "Deny"}}
    flags = requires(usher, "object.data.size == params.data.size", ref,
                     paramKind={"apiVersion": "v1", "kind": "ConfigMap"})
    params = usher.write("params.yaml", config_map("limits", "default", size="S"))
    manifests = usher.write("in.yaml", config_map("a", size="S"), config_map("b", size="L"))
    assert [r["allowed"] for r in usher.check(*flags, "-p", params, manifests)] == [True, False]


def test_a_folder_gives_its_manifests_by_name_and_notes_what_it_skips(usher):
    usher.write("app/b.YML", config_map("b"))
    usher.write("app/a/list.json", {"apiVersion": "v1", "kind": "List",
                                    "items": [config_map("a1"), config_map("a2")]})
    usher.write("app/Chart.yaml", {"apiVersion": "v2", "name": "app"})
    usher.write("app/notes.txt", "{")
    result = usher.run("check", *requires(usher, "true"), "-ojson", "app")
    assert [r["name"] for r in json.loads(result.stdout)["results"]] == ["a1", "a2", "b"]
    assert "app/Chart.yaml:1:1: warning: skipped: this is not a Kubernetes object" in result.stderr


def test_bad_inputs_hide_no_result_and_outrank_a_denial(usher):
    usher.write("half.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n---\nb: [\n")
    usher.write("values.yaml", {"replicas": 2})
    usher.write("app/slip.yaml", "apiVersion: v1\nKind: ConfigMap\nmetadata: {name: a}\n")
    usher.write("review.json", {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"})
    usher.write("good.yaml", config_map("z"))
    result = usher.run("check", *requires(usher, "false"), "-o", "json", "half.yaml", "gone.yaml",
                       "values.yaml", "app", "review.json", "good.yaml", status=2)
    report = json.loads(result.stdout)
    assert [r["name"] for r in report["results"]] == ["a", "z"]
    assert [error["source"] for error in report["errors"]] == [
        "half.yaml:6", "gone.yaml", "values.yaml:1", "app/slip.yaml:2", "review.json:1"]
    assert report["errors"][3]["fix"] == "did you mean 'kind'?"
    assert "cannot read gone.yaml: no such file or directory" in result.stderr


@pytest.mark.parametrize("line_end, encoding", [
    ("\r\n", "utf-8-sig"), ("\r\n", "utf-16"), ("\r", "utf-8")])
def test_the_way_a_file_was_saved_changes_nothing(usher, line_end, encoding):
    text = (ROOT / "examples" / "argo-ttl" / "workflows.yaml").read_text()
    usher.write("in.yaml", text)
    clean = usher.check("--pack", "argo-ttl", "in.yaml")
    usher.write("in.yaml", text.replace("\n", line_end).encode(encoding))
    assert usher.check("--pack", "argo-ttl", "in.yaml") == clean and len(clean) == 2


@pytest.mark.parametrize("text, message", [
    ("apiVersion: v1\nkind: Pod.\n", "<stdin>:2:7: error: 'Pod.' is no kind"),
    ("apiVersion: admission.k8s.io/v1\nkind: admissionReview\n", "written 'AdmissionReview'"),
    ("apiVersion:\u00a0v1\nkind: Pod\n", "line 1 has a no-break space"),
])
def test_a_mistake_in_a_manifest_is_not_a_pass(usher, text, message):
    assert message in usher.run("check", "--pack", "argo-ttl", "-", stdin=text, status=2).stderr


def test_empty_input_is_not_a_pass(usher):
    result = usher.run("check", "--pack", "argo-ttl", "-", stdin="# nothing\n", status=2)
    assert "there are no objects to check" in result.stderr


def test_without_manifests_only_the_policies_are_checked(usher):
    assert usher.run("check", *requires(usher, "true")).stdout == "1 policy, 0 objects\n"
    assert "--policy PATH or --pack NAME" in usher.run("check", status=2).stderr


@pytest.mark.parametrize("old, new, message", [
    ("image.endsWith", "':'.endWith", "did you mean 'endsWith'?"),
    ("kind: ValidatingAdmissionPolicyBinding", "kind: ValidatingAdmisionPolicyBinding",
     "did you mean 'ValidatingAdmissionPolicyBinding'?"),
    ("admissionregistration.k8s.io/v1", "admission.k8s.io/v1", "admissionregistration.k8s.io"),
    ("  validations:", "\tvalidations:", "indent with spaces"),
])
def test_a_broken_policy_is_shown_where_it_was_written(usher, old, new, message):
    source = (ROOT / "examples" / "no-latest-tag" / "policy.yaml").read_text()
    line = source[:source.index(old)].count("\n") + 1
    usher.write("policy.yaml", source.replace(old, new, 1))
    result = usher.run("check", "-p", "policy.yaml", "-", stdin=config_map("a"), status=2)
    assert result.stderr.startswith(f"policy.yaml:{line}:")
    assert "^" in result.stderr and message in result.stderr and result.stdout == ""


def test_a_policy_path_with_no_policy_is_refused(usher):
    usher.write("in.yaml", config_map("a"))
    assert "there is no policy in in.yaml" in usher.run("check", "-p", "in.yaml", status=2).stderr
