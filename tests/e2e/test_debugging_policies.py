"""`usher check --trace`, and the warnings for fields and resources that do not exist."""

import json
import re
import shutil

import pytest

from support.admission import rule, validating_policy
from support.api import reference
from support.argo import WORKFLOWS, workflow, workflow_crd
from support.installer import pack_settings
from support.packs import setting_flags
from support.system import ROOT

PODS = [rule("", "v1", "pods")]
POD_SPEC = {"containers": [{"name": "web", "image": "web:1"}, {"name": "log", "image": "log"}]}
POD = {**reference("v1", "Pod", "web"), "spec": POD_SPEC}
PINNED = "object.spec.containers.all(c, c.imagePullPolicy != 'Always')"


def policy(name, rules, *expressions):
    return validating_policy(name, rules, validations=[{"expression": e} for e in expressions])


def test_a_json_trace_names_the_element_and_changes_nothing_else(usher):
    # The second container would ask the authorizer, but all() ends at the first.
    asks = ("object.spec.containers.all(c, c.name == 'log' && "
            "authorizer.path('/').check('get').allowed())")
    policies = usher.write("policies.yaml", *policy("pinned", PODS, PINNED, asks),
                           *policy("other", WORKFLOWS, "true"))
    [plain] = usher.check("-p", policies, "-", stdin=POD)
    [traced] = usher.check("-p", policies, "--trace", "-", stdin=POD)
    other, pinned = traced.pop("trace")
    assert traced == plain
    assert other == {"policy": "other", "type": "validating", "matched": False,
                     "reason": "no rule lists the resource 'pods'"}
    step = pinned["steps"][0]
    assert (step["step"], step["index"], step["result"]) == ("validation", 0, "false")
    line = int(step["source"].rpartition(":")[2])
    assert PINNED in policies.read_text().splitlines()[line - 1]
    [element] = step["explanation"]["parts"]
    assert element["expression"] == "c = object.spec.containers[1]"
    assert element["parts"][0]["parts"] == [{"expression": "c.imagePullPolicy",
                                             "value": '"Always"'}]


def test_a_template_has_a_trace_of_its_own(usher):
    labels = {"app": "web"}
    deployment = {**reference("apps/v1", "Deployment", "web"),
                  "spec": {"selector": {"matchLabels": labels},
                           "template": {"metadata": {"labels": labels}, "spec": POD_SPEC}}}
    policies = usher.write("policies.yaml", *policy("pinned", PODS, PINNED))
    text = usher.run("check", "-p", policies, "--trace", "-", stdin=deployment, status=1).stdout
    workload, template = text.split("pod template of")
    assert "pinned: not matched: no rule lists the resource 'deployments'\n" in workload
    assert 'c.imagePullPolicy  => "Always"\n' in template


def test_a_trace_stays_out_of_piped_manifests(usher):
    flags = "check", "--pack", "argo-ttl", "-o", "yaml", "-"
    traced = usher.run(*flags, "--trace", stdin=workflow("train"))
    assert traced.stdout == usher.run(*flags, stdin=workflow("train")).stdout
    assert "mutation 1: changed /spec/ttlStrategy, /spec/ttlSecondsAfterFinished" in traced.stderr


@pytest.mark.parametrize("flags, message", [
    (["--trace-policy", "argo-tll"], "did you mean 'argo-ttl'?"),
    (["--trace", "-o", "sarif"], "SARIF has no place for a trace"),
])
def test_a_trace_that_cannot_be_given_is_refused(usher, flags, message):
    assert message in usher.run("check", "--pack", "argo-ttl", *flags, status=2).stderr


def test_a_misspelt_field_is_a_warning_in_every_format(usher):
    policies = usher.write("ttl.yaml", *policy("ttl", WORKFLOWS, "!has(object.spec.ttlStrategie)"))
    flags = "check", "-p", policies, "--with", usher.write("crd.yaml", workflow_crd(typed=True))
    message = "Workflow has no field 'spec.ttlStrategie'"
    for manifests in [], ["-"]:
        text = usher.run(*flags, *manifests, stdin=workflow("train")).stderr
        line, column = map(int, re.search(rf"ttl.yaml:(\d+):(\d+): warning: {message}\n",
                                          text).groups())
        assert policies.read_text().splitlines()[line - 1][column - 1:].startswith("ttlStrategie")
        assert "did you mean 'ttlStrategy'?" in text
    [warning] = json.loads(usher.run(*flags, "-o", "json").stdout)["warnings"]
    assert warning["message"] == message
    assert message in usher.run(*flags, "-o", "sarif").stdout
    loose = usher.write("loose.yaml", workflow_crd())
    assert usher.run("check", "-p", policies, "--with", loose).stderr == ""


@pytest.mark.parametrize("pack", pack_settings())
def test_a_pack_and_its_copy_get_no_warning(usher, pack):
    settings = setting_flags(pack, pack_settings()[pack])
    crd = usher.write("crd.yaml", workflow_crd(typed=True))
    copy = usher.write("copy.yaml", usher.run("pack", "show", pack, *settings).stdout)
    for choice in ["--pack", pack, *settings], ["-p", copy]:
        assert usher.run("check", *choice, "--with", crd).stderr == ""


def test_the_page_shows_what_is_printed(usher):
    shutil.copytree(ROOT / "examples", usher.folder / "examples")
    page = (ROOT / "docs" / "debugging-policies.md").read_text()
    usher.write("policy.yaml", re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    sessions = re.findall(r"```console\n\$ usher (.*?)\n(.*?)```", page, re.S)
    assert len(sessions) == 2
    for command, shown in sessions:
        result = usher.run(*command.split(), status=None)
        assert shown in result.stderr + result.stdout
