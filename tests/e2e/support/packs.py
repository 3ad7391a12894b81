"""For tests of packs. The cases in tests/packs/PACK.jsonl are model-written, one a line.

`expect` maps JSON Pointers to what stands there after mutation (null: nothing). `settings` go to
the pack, and `cluster` holds the other objects that exist. A denial must name `field` (one, or a
list), and must not hold `absent`.
"""

import contextlib
import json

import yaml

from support.api import reference
from support.system import ROOT

FOLDER = ROOT / "tests" / "packs"


def cases_of(pack, user="tester"):
    text = (FOLDER / f"{pack}.jsonl").read_text().replace('"tester"', json.dumps(user))
    return [json.loads(line) for line in text.splitlines()]


def setting_flags(pack, settings):
    return [f"--set={pack}.{key}={json.dumps(value)}" for key, value in settings.items()]


def look_up(node, pointer):
    for step in pointer.split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError):
            return None
    return node


def assert_outcome(case, allowed, message, obj):
    name = case["name"]
    assert allowed == case["allowed"], f"{name}: {message}"
    found = {pointer: look_up(obj, pointer) for pointer in case["expect"]}
    assert found == case["expect"], f"{name}: {found}"
    fields = case.get("field", [])
    for field in [fields] if isinstance(fields, str) else fields:
        # An error quotes its expression, which may well name the field.
        assert field in message and "resulted in error" not in message, f"{name}: {message}"
    assert "absent" not in case or case["absent"] not in message, f"{name}: {message}"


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
    """A kubeconfig with just the rights that the installer gives for those policies."""
    home = cluster.namespace()
    rights = usher.run("install", "--print-rbac", *flags, "--name", home, "-n", home)
    with cluster.objects(*yaml.safe_load_all(rights.stdout)):
        yield cluster.write_kubeconfig(
            home, {"token": cluster.token, "as": f"system:serviceaccount:{home}:{home}"})
