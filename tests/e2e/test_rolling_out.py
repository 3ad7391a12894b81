"""An installation with real pods: the task pages, and what `usher install` does to its policies."""

import json
import re
import shlex
import shutil

import pytest

from support.api import reference
from support.installer import Installation, config_map_versions, stamp_policy
from support.kubelet import IMAGE
from support.pages import Page
from support.replicas import refusing
from support.system import ROOT, find_tool, wait_until
from support.usher import QUESTION, Usher

PACK = ("--pack", "pod-security")


@pytest.fixture(scope="module")
def installed(pod_cluster, tmp_path_factory):
    """The default installation, with a pack, and two pods in the namespace shop."""
    usher = Usher(tmp_path_factory.mktemp("rollout"))
    shutil.copytree(ROOT / "examples", usher.folder / "examples")
    here = Installation(pod_cluster, usher, "usher", "usher-system")
    planned = here.install(*PACK, "--dry-run").stdout
    assert "create     Deployment usher" in planned
    assert "add        ValidatingAdmissionPolicy 'pod-security" in planned
    assert here.api.try_get(reference("v1", "Namespace", here.namespace)).status == 404
    here.api.create(reference("v1", "Namespace", "shop"))
    wait_until(lambda: here.api.try_get(reference("v1", "ServiceAccount", "default", "shop")).ok,
               "the namespace's account")
    for name, image in (("web", "nginx:latest"), ("api", "nginx:1.27")):
        here.api.create({**reference("v1", "Pod", name, "shop"), "spec": {
            "schedulerName": "none", "containers": [{"name": "main", "image": image}]}})
    here.install(*PACK)
    yield here
    here.discard()


def page_of(here, name):
    return Page(here.usher, name, [str(find_tool("kubectl")).rpartition("/")[0]],
                KUBECONFIG=here.cluster.kubeconfig, KUBECACHEDIR=here.usher.folder / "kubectl")


def policy(here, *args):
    return here.usher.run("policy", *args, *here.flags)


def listed(here):
    return {entry["name"]: entry
            for entry in json.loads(policy(here, "list", "-o", "json").stdout)["policies"]}


def versions(here):
    return config_map_versions(here.api, here.namespace)


def at_terminal(here, answer, *args, status=0):
    return here.usher.answer(answer, "install", *here.flags, "--image", f"{IMAGE}:1", *args,
                             status=status)


def test_the_page_on_rolling_out(installed):
    page_of(installed, "rolling-out.md").follow()


def test_the_page_on_exceptions(installed):
    policy(installed, "apply", "examples/no-latest-tag/policy.yaml")
    page_of(installed, "exceptions.md").follow()
    policy(installed, "delete", "no-latest-tag")


def test_the_tutorial_keeps_the_pack(installed):
    (command,) = re.findall(r"^usher policy (.*)", page_of(installed, "writing-policies.md").text,
                            re.M)
    missing = ("grant usher the RBAC rule {apiGroups: ['networking.k8s.io'], "
               "resources: [ingresses], verbs: [list,watch]}")
    assert policy(installed, *shlex.split(command)).stderr.count(missing) == 1
    assert missing in listed(installed)["own-hosts"]["problems"][0]["message"]
    assert "With this install" not in installed.install(*PACK).stdout
    wait_until(lambda: listed(installed)["own-hosts"]["problems"] == [], "the permission")
    assert {(entry["source"]["type"], entry["mode"]) for entry in listed(installed).values()} == {
        ("pack", "enforce"), ("configMap", "warn")}
    policy(installed, "delete", "own-hosts")


def test_install_takes_over_and_undoes_what_was_applied(installed):
    path = installed.usher.write("team.yaml", *refusing("team"))
    policy(installed, "apply", path, "--mode", "warn")
    policy(installed, "apply", "--pack", "argo-ttl", "--set", "argo-ttl.default=1h")
    edited = policy(installed, "apply", *PACK, "--set", "pod-security.level=restricted").stdout
    assert "The next install undoes this change" in edited
    flags = (*PACK, "--pack", "argo-ttl", "-p", path)
    planned = installed.install(*flags, "--dry-run").stdout
    assert "'team': from warn to enforce" in planned
    assert planned.count('pack pod-security go from {"level":"restricted"} to the defaults') == 1
    installed.install(*flags)
    assert "usher-applied-team" not in versions(installed)
    assert {entry["source"]["writtenBy"] for entry in listed(installed).values()} == {
        "usher install"}
    for pack in ("pod-security", "argo-ttl"):
        stored = installed.api.get(installed.own("ConfigMap", f"-pack-{pack}"))
        assert "settings" not in stored["data"]
    assert "the ValidatingAdmissionPolicy 'team' is removed" in installed.install(*PACK).stdout


def test_install_asks_before_it_enforces_less(installed):
    path = installed.usher.write("stamp.yaml", *stamp_policy(1))
    assert QUESTION not in at_terminal(installed, "n", *PACK, "-p", path)
    tried = stamp_policy(1)
    tried[1]["metadata"]["annotations"] = {"usher.internal/mode": "warn"}
    before = versions(installed)
    for flags, loss in (
            (["-p", path], "the ValidatingAdmissionPolicy 'pod-security' is removed"),
            ([*PACK, "-p", path, "--mode", "warn"], "the mode goes from enforce to warn"),
            ([*PACK, "-p", path, "--exclude-namespace", "shop"], "in the namespace shop"),
            ([*PACK, "-p", installed.usher.write("tried/stamp.yaml", *tried)],
             "the MutatingAdmissionPolicy 'stamp' is no longer enforced")):
        shown = at_terminal(installed, "", *flags, status=2)
        assert loss in shown and "nothing was changed" in shown
        assert loss in installed.install(*flags, "--dry-run").stdout
    planned = installed.install(*PACK, "--dry-run").stdout
    assert "remove     ConfigMap usher-policy-stamp" in planned and "change  " not in planned
    assert versions(installed) == before

    assert QUESTION not in at_terminal(installed, "n", *PACK, "-p", path, "--mode", "warn", "--yes")
    assert QUESTION in at_terminal(installed, "y", *PACK)
    assert "stamp" not in listed(installed)
