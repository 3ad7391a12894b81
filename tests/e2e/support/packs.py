"""For tests of packs. Their cases are in packs/PACK/test.yaml, which `usher test` runs.

Here they are read again, so that the same cases can be put to a real API server.
"""

import contextlib
import copy
import json
import re

import yaml

from support.api import reference
from support.system import ROOT


def steps_of(path):
    steps = re.findall(r'\["(.*?)"\]|\[(\d+)\]|([^.[]+)', path)
    return [int(index) if index else quoted or name for quoted, index, name in steps]


def look_up(node, path):
    for step in steps_of(path):
        try:
            node = node[step]
        except (LookupError, TypeError):
            return None
    return node


def changed(obj, changes):
    """A copy with the `set` or the `update` of a test applied. Each parent must exist."""
    obj = copy.deepcopy(obj)
    for path, value in changes.items():
        *parents, last = steps_of(path)
        node = obj
        for step in parents:
            node = node[step]
        if value is None:
            del node[last]
        elif isinstance(node, list):
            node[last:last + 1] = [copy.deepcopy(value)]
        else:
            node[last] = copy.deepcopy(value)
    return obj


def cases_of(pack, user="tester"):
    """Each test with its whole `object`, `settings` and, if it is an update, `oldObject`."""
    text = re.sub(r"\btester\b", json.dumps(user),
                  (ROOT / "packs" / pack / "test.yaml").read_text())
    cases = []
    for suite in yaml.safe_load_all(text):
        defaults = suite["defaults"]
        for test in suite["tests"]:
            case = {**defaults, **test,
                    "settings": {**defaults.get("settings", {}), **test.get("settings", {})}}
            case["object"] = changed(case["object"], test.get("set", {}))
            if "update" in test:
                case["oldObject"] = case["object"]
                case["object"] = changed(case["object"], test["update"])
            cases.append(case)
    return cases


def setting_flags(pack, settings):
    return [f"--set={pack}.{key}={json.dumps(value)}" for key, value in settings.items()]


def dry_run(api, case):
    write = api.try_update if "oldObject" in case else api.try_create
    return write(case["object"], dryRun="All")


def assert_outcome(case, reply, unmutated):
    """`reply` answers a dry run with the pack in force, and `unmutated` one without the pack."""
    name, expect = case["name"], dict(case["expect"])
    message = "" if reply.ok else reply.message
    assert reply.ok == expect.pop("allowed", True), f"{name}: {message}"
    # An error quotes its expression, which may well name the field.
    assert "resulted in error" not in message, f"{name}: {message}"
    for key, wanted in (("messageContains", True), ("messageLacks", False)):
        parts = expect.pop(key, [])
        for part in [parts] if isinstance(parts, str) else parts:
            assert (part in message) == wanted, f"{name}: {message}"
    fields = expect.pop("fields", {})
    if expect.pop("unchanged", False) or not expect.pop("matched", True):
        fields = {path: look_up(unmutated.json, path)
                  for path in ("metadata.labels", "metadata.annotations", "spec")}
    assert {path: look_up(reply.json, path) for path in fields} == fields, name
    assert not expect, f"{name}: these are not checked here"


def loose_crd(group, kind, *versions):
    """A CRD that keeps every field and has a status subresource. The last version is stored."""
    plural = kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"),
            "spec": {"group": group, "scope": "Namespaced",
                     "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": name, "served": True, "storage": name == versions[-1],
                                   "schema": schema, "subresources": {"status": {}}}
                                  for name in versions]}}


def shown(usher, pack, *flags):
    """The pack's policies and bindings, as Kubernetes 1.34 takes them."""
    text = usher.run("pack", "show", pack, "--kubernetes-version", "1.34", *flags).stdout
    return list(yaml.safe_load_all(text))


@contextlib.contextmanager
def account_for(cluster, usher, *flags):
    """A kubeconfig with just the permissions that the installer gives for those policies."""
    home = cluster.namespace()
    permissions = usher.run("install", "--print-rbac", *flags, "--name", home, "-n", home)
    with cluster.objects(*yaml.safe_load_all(permissions.stdout)):
        yield cluster.write_kubeconfig(
            home, {"token": cluster.token, "as": f"system:serviceaccount:{home}:{home}"})
