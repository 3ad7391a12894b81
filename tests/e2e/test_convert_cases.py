"""Converts other engines' own test policies, puts each in force in a real API server, and compares
the server's verdicts with those that the cases expect.

The cases are kept outside the repository. CONVERT_POLICIES (default 1) is how many policies of each
file are tried, or `all`. Run it with -s to see the counts.
"""

import collections
import contextlib
import gzip
import json
import os
import random
import re
from collections.abc import Iterator
from typing import Any

import pytest
import yaml

from support.admission import CONFIG_MAPS, in_force, validating_policy
from support.api import reference
from support.cluster import Cluster
from support.https import Reply
from support.system import ROOT, unique_name, wait_until
from support.usher import Usher

Json = Any

CASES = ROOT.parent / "shared" / "cases" / "engines"
FILES = ["kyverno", "kyverno-legacy-cel", "kyverno-features", "gatekeeper"]
POLICIES = os.environ.get("CONVERT_POLICIES", "1")

AGREES = "cases agree"
DEFAULTED = "cases differ, as the original policy does once the server has defaulted the object"
DISAGREES = "cases disagree"

pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="there is no ../shared with the cases")


class CaseCluster(Cluster):
    # These plugins refuse a pod that names a class which does not exist.
    disabled_plugins = "ServiceAccount,Priority,RuntimeClass"


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    # The server stops watching ConfigMaps for good once no policy has them as params.
    keeper = validating_policy(
        "keeper", CONFIG_MAPS, {"paramRef": {"name": "none", "parameterNotFoundAction": "Allow"}},
        paramKind={"apiVersion": "v1", "kind": "ConfigMap"}, validations=[{"expression": "true"}])
    with CaseCluster(tmp_path_factory.mktemp("convert")) as own, own.objects(*keeper):
        yield own


def grouped(items: list[Json], field: str) -> list[list[Json]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[json.dumps(item[field])].append(item)
    return list(groups.values())


# ---- Preparing the server ----

def serve_kind(server: Cluster, obj: Json) -> None:
    """Gives a custom kind a CRD that takes any object."""
    group, _, version = obj["apiVersion"].rpartition("/")
    if "." not in group or server.api.discover(obj["apiVersion"], obj["kind"]):
        return
    plural = re.sub("(?<![aeiou])y$", "ie", obj["kind"].lower()).removesuffix("s") + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    created = server.api.try_create({
        **reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"),
        "spec": {"group": group, "scope": "Namespaced",
                 "names": {"kind": obj["kind"], "plural": plural},
                 "versions": [{"name": version, "served": True, "storage": True,
                               "schema": schema}]}})
    if created.ok:
        wait_until(lambda: server.api.discover(obj["apiVersion"], obj["kind"]), "the CRD")


def prepare(server: Cluster, cases: list[Json]) -> list[Json]:
    """Makes the Namespaces and CRDs that the cases need. Returns the params to create."""
    given = {obj["metadata"]["name"]: obj for obj in cases[0]["with"] if obj["kind"] == "Namespace"}
    params = [obj for obj in cases[0]["with"] if obj["kind"] == "ConfigMap"]
    objects = [case["object"] for case in cases]
    for name in {obj["metadata"].get("namespace") or "default" for obj in objects + params}:
        namespace = given.get(name, reference("v1", "Namespace", name))
        if server.api.try_create(namespace).status == 409:
            server.api.update(namespace)
    for obj in objects:
        serve_kind(server, obj)
    return params


def send(server: Cluster, case: Json) -> Reply:
    if case.get("operation") == "UPDATE":
        return server.api.try_patch(case["object"], {}, dryRun="All")
    return server.api.dry_run(case["object"])


def without_policy(server: Cluster, case: Json, stack: contextlib.ExitStack) -> Json:
    """The object as the server would store it, or a text that says why it would not."""
    obj = case["object"]
    if "userInfo" in case:
        return "it is for another user"
    if not server.api.discover(obj["apiVersion"], obj["kind"]):
        return "its version is not served"
    reply = server.api.dry_run(obj)
    if not reply.ok:
        return "its name is taken" if reply.status == 409 else "its object is invalid"
    if case.get("operation") == "UPDATE":
        # Another case may create an object of the same name.
        obj["metadata"]["name"] = unique_name("stored")
        stack.enter_context(server.objects(obj))
    return reply.json


# ---- Judging ----

def comparable(node: Json) -> Json:
    """Drops what is empty, and what the server makes up anew for each request."""
    if isinstance(node, dict):
        return {key: value for key, item in node.items()
                if not re.search("uid$|creationTimestamp|managedFields", key)
                and (value := comparable(item)) is not None} or None
    if isinstance(node, list):
        return [value for item in node if (value := comparable(item)) is not None] or None
    return node


def contains(got: Json, want: Json) -> bool:
    if isinstance(want, dict):
        return isinstance(got, dict) and all(contains(got.get(key), want[key]) for key in want)
    if isinstance(want, list):
        return isinstance(got, list) and len(got) == len(want) and all(map(contains, got, want))
    return bool(got == want)


def is_violation(reply: Reply) -> bool:
    denied = not reply.ok and "denied request" in reply.text
    assert reply.ok or denied or reply.status == 500, reply.text
    return not reply.ok


def agrees(reply: Reply, case: Json, wanted_object: Json) -> bool:
    want = case["expect"]
    violates = is_violation(reply)
    if violates != want.get("violates", not want.get("allowed")):
        return False
    if "contains" in want:
        return contains(comparable(reply.json), comparable(want["contains"]))
    return "object" not in want or comparable(reply.json) == comparable(wanted_object)


def original_agrees(usher: Usher, case: Json, stored: Json, reply: Reply) -> bool:
    """Whether usher, running the original on what the server showed the policy, says the same."""
    flags = ["--with", usher.write("with.json", *case["with"])] if case["with"] else []
    result, = usher.check("-p", "policies.json", *flags, "-", stdin=stored)
    violates = not result["allowed"] or bool(result["violations"])
    if violates or "violates" in case["expect"] or not reply.ok:
        return violates == is_violation(reply)
    return contains(comparable(reply.json), comparable(result["object"]))


def judge(server: Cluster, usher: Usher, native: list[Json], cases: list[Json]) -> Iterator[str]:
    """Gives the outcome of each case. They all have the same policies and cluster."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(server.objects(*prepare(server, cases)))
        stored = [without_policy(server, case, stack) for case in cases]
        wanted = [server.api.dry_run(case["expect"]["object"]).json
                  if "object" in case["expect"] else None for case in cases]
        stack.enter_context(in_force(server, *native))
        for case, before, after in zip(cases, stored, wanted):
            if isinstance(before, str):
                yield f"cases cannot be judged, because {before}"
            elif agrees(reply := send(server, case), case, after):
                yield AGREES
            elif not case.get("defaults") and original_agrees(usher, case, before, reply):
                print("defaulted:", case["name"])
                yield DEFAULTED
            else:
                print("disagrees:", case["name"], case["expect"], reply.text[:1000])
                yield DISAGREES


def convert(server: Cluster, usher: Usher, cases: list[Json]) -> list[Json] | str:
    """The native documents, or why there are none."""
    command = ["convert", usher.write("policies.json", *cases[0]["policies"]),
               "--kubernetes-version=1.34"]
    result = usher.run(*command, status=None)
    if result.returncode != 0:
        refusal = re.search("cannot move: (.*)", result.stderr)
        assert refusal, result.stderr
        return refusal[1]
    for document in yaml.safe_load_all(result.stdout):
        server.api.create(document, dryRun="All", fieldValidation="Strict")
    # The cases expect no exclusions, and an action that a client can see.
    native = list(yaml.safe_load_all(usher.run(*command, "--ignore-engine-exclusions").stdout))
    for document in native:
        if "validationActions" in document["spec"] and "violates" in cases[0]["expect"]:
            document["spec"]["validationActions"] = ["Deny"]
    return native


@pytest.mark.parametrize("name", FILES)
def test_converted_policies_give_the_verdicts_of_the_cases(server: Cluster, usher: Usher,
                                                           name: str) -> None:
    lines = gzip.decompress((CASES / f"{name}.jsonl.gz").read_bytes()).splitlines()
    policies = grouped([json.loads(line) for line in lines], "policies")
    random.Random(1).shuffle(policies)
    counts: collections.Counter[str] = collections.Counter()
    for cases in policies:
        native = convert(server, usher, cases)
        if isinstance(native, str):
            counts[f"policies cannot move, because {native}"] += 1
            continue
        counts["policies are converted"] += 1
        for alike in grouped(cases, "with"):
            counts.update(judge(server, usher, native, alike))
        if str(counts["policies are converted"]) == POLICIES:
            break
    print(name, *(f"{count:6} {what}" for what, count in sorted(counts.items())), sep="\n")
    assert counts[AGREES] > 0 and counts[DISAGREES] == 0
