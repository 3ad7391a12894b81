"""`usher pack`, and the refusal of bad settings."""

import pytest
import yaml

from support.argo import workflow
from support.system import ROOT

SOURCE = (ROOT / "packs" / "argo-ttl" / "policy.yaml").read_text()


def show(usher, *flags):
    return usher.run("pack", "show", "argo-ttl", *flags).stdout


def test_list_names_every_pack_with_its_settings_and_notice(usher):
    listed = usher.run("pack", "list").stdout
    for pack in (ROOT / "packs").glob("*/policy.yaml"):
        assert f"{pack.parent.name}: " in listed
    for text in ("default=86400 (seconds)", "onCreate=true (bool)", "Argo will now delete"):
        assert text in listed


def test_show_changes_the_settings_and_nothing_else(usher):
    assert show(usher) == SOURCE
    assert show(usher, "--set", "argo-ttl.max=1d12h", "--set=argo-ttl.onCreate=no") == (
        SOURCE.replace("'604800'", "'129600'").replace("expression: 'true'", "expression: 'false'"))


@pytest.mark.parametrize("release, version", [
    ("1.33", "v1alpha1"), ("1.34", "v1beta1"), ("v1.35.2-gke.1", "v1beta1"), ("1.36", "v1")])
def test_show_picks_the_api_version_of_the_release(usher, release, version):
    documents = yaml.safe_load_all(show(usher, "--kubernetes-version", release))
    assert [d["apiVersion"] for d in documents] == [f"admissionregistration.k8s.io/{version}"] * 2


def test_show_writes_the_selectors_into_the_binding(usher):
    shown = show(usher, "--namespace-selector", "mutateme=enabled", "--object-selector", "!keep",
                 "--exclude-namespace", "a", "--exclude-namespace", "b")
    assert list(yaml.safe_load_all(shown))[1]["spec"]["matchResources"] == {
        "namespaceSelector": {"matchLabels": {"mutateme": "enabled"}, "matchExpressions": [
            {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["a", "b"]}]},
        "objectSelector": {"matchExpressions": [{"key": "keep", "operator": "DoesNotExist"}]}}
    assert "# Puts the policy in force." in shown


def test_what_show_prints_acts_as_the_pack_does(usher):
    setting = ("--set", "argo-ttl.default=90m")
    policy = usher.write("ttl.yaml", show(usher, *setting))
    (as_file,) = usher.check("-p", policy, "-", stdin=workflow("run"))
    (as_pack,) = usher.check("--pack", "argo-ttl", *setting, "-", stdin=workflow("run"))
    assert as_file == as_pack
    assert as_pack["object"]["spec"]["ttlStrategy"] == {"secondsAfterCompletion": 5400}


@pytest.mark.parametrize("command", [
    "pack show argo-ttl", "check --pack argo-ttl", "serve --pack argo-ttl --port 0 --cert-dir ."])
@pytest.mark.parametrize("flags, message", [
    ("--set argo-ttl.default=-1", "argo-ttl.default must be at least 0 seconds, not '-1'"),
    ("--set argo-ttl.max=2147483648", "argo-ttl.max must be at most 2147483647 seconds"),
    ("--set argo-ttl.max=1+1", "must be whole seconds, or a time such as 90m"),
    ("--set argo-ttl.onCreate=1", "argo-ttl.onCreate must be true or false, not '1'"),
    ("--set argo-ttl.defualt=5", "did you mean 'default'?"),
    ("--set argo-ttl.colour=5", "the settings are: default, max, onCreate"),
    ("--set argo-tll.max=5", "did you mean 'argo-ttl'?"),
    ("--set max=5", "--set takes PACK.KEY=VALUE, not 'max=5'"),
    ("--namespace-selector a=b=c", "selector"),
    ("--exclude-namespace a,b", "repeat the flag for each namespace"),
    ("--kubernetes-version 34", "written like 1.34"),
])
def test_bad_choices_are_refused(usher, command, flags, message):
    result = usher.run(*command.split(), *flags.split(), status=2)
    assert message in result.stderr and result.stdout == ""


def test_an_unknown_pack_and_a_release_without_its_kinds_are_refused(usher):
    assert "did you mean 'argo-ttl'?" in usher.run("pack", "show", "argo", status=2).stderr
    too_old = usher.run("pack", "show", "argo-ttl", "--kubernetes-version", "1.30", status=2)
    assert "1.30 has no MutatingAdmissionPolicy" in too_old.stderr


def test_a_setting_for_a_pack_that_is_not_in_use_is_refused(usher):
    assert "add --pack argo-ttl" in usher.run("check", "--set", "argo-ttl.max=5", status=2).stderr
