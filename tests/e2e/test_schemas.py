"""Merging, decoding and defaulting, compared with a real API server on random objects of all kinds.

Each policy ends with a mutation that fails, with an error that quotes the object. That shows it as
the next mutation would see it, and needs no object to be valid.

USHER_SCHEMA_SEED picks other objects, and USHER_SCHEMA_SAMPLES says how many of each kind.
"""

import json
import os
import random
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from support.admission import apply_configuration, in_force, json_patch, mutating_policy, rule
from support.api import reference
from support.samples import Sampler, cel_object, cel_value, spoil
from support.system import KUBERNETES_RELEASE, ROOT, environment, find_tool, wait_until
from support.usher import review_of

SEED = int(os.environ.get("USHER_SCHEMA_SEED", "1"))
SAMPLES = int(os.environ.get("USHER_SCHEMA_SAMPLES", "2"))
# These have the most rules, so they get more samples.
FAVOURED = {"Pod": 8, "Gadget": 8, "Service": 4, "Deployment": 2, "StatefulSet": 2, "Job": 2}

TABLES = ROOT / "src" / "k8s" / "schema"
GADGET_FILE = Path(__file__).parent / "data" / "gadget-crd.yaml"
EVERYTHING = [rule("*", "*", "*")]
QUOTE = json_patch("[JSONPatch{op: object['<%s>'.format([object])]}]")


@dataclass
class Kind:
    api_version: str
    name: str
    resource: str
    namespaced: bool
    definitions: dict = None

    @property
    def sample_count(self):
        return SAMPLES * FAVOURED.get(self.name, 1)

    @property
    def constraints(self):
        group, _, version = self.api_version.rpartition("/")
        return {"resourceRules": [rule(group, version, self.resource)], "matchPolicy": "Exact"}

    @property
    def schema(self):
        group, _, version = self.api_version.rpartition("/")
        gvk = {"group": group, "version": version, "kind": self.name}
        return next((schema for schema in self.definitions.values()
                     if gvk in schema.get("x-kubernetes-group-version-kind", [])), None)

    def body(self, rng, rich, **options):
        """All but the apiVersion, the kind and the metadata."""
        sample = Sampler(rng, self.definitions, rich, **options).members(self.schema)
        return {k: v for k, v in sample.items() if k not in ("kind", "metadata")}

    def named(self, body, name="sample"):
        metadata = {"name": name, **({"namespace": "default"} if self.namespaced else {})}
        return {**body, "apiVersion": self.api_version, "kind": self.name, "metadata": metadata}


@pytest.fixture(scope="module")
def kinds(cluster):
    """Every kind with a schema that can be created, and a custom one."""
    def load(kind):
        root = "apis" if "/" in kind.api_version else "api"
        reply = cluster.api.request("GET", f"/openapi/v3/{root}/{kind.api_version}")
        kind.definitions = reply.json["components"]["schemas"] if reply.ok else {}
        return kind.schema and kind

    rows = [line.split() for line in (TABLES / "kinds.table").read_text().splitlines()[1:]]
    found = [Kind(row[0], row[1], row[2], row[3] == "namespaced") for row in rows
             if "/" not in row[2] and row[4] != "-" and row[1] != "ComponentStatus"]
    with cluster.crd(yaml.safe_load(GADGET_FILE.read_text())):
        custom = Kind("test.usher.internal/v1", "Gadget", "gadgets", True)
        yield [wait_until(lambda k=kind: load(k), "a schema") for kind in [*found, custom]]


def outcome(message):
    """The quoted object, or else the error without what varies."""
    if quoted := re.search(r"no such key: <(.*)>$", message, re.DOTALL):
        obj = json.loads(quoted[1])
        obj.get("metadata", {}).pop("managedFields", None)
        return obj
    # The server lists several faults in the order of a Go map.
    return sorted(re.split(r"\n  |, (?=\.)|(?<=structs: )", message))


def differences(ours, theirs, path=""):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in sorted({*ours, *theirs}):
            yield from differences(ours.get(key, ...), theirs.get(key, ...), f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs)):
            yield from differences(*pair, f"{path}[{index}]")
    elif ours != theirs or type(ours) is not type(theirs):
        yield f"{path}: usher has {ours!r:.500}, the server {theirs!r:.500}"


def expect_agreement(names, results, answers):
    assert len(results) == len(answers)
    found = [f"{name} {line}" for name, result, answer in zip(names, results, answers)
             for line in differences(outcome(result["message"]), answer)]
    assert not found, "\n".join(found)


def test_the_tables_are_what_the_script_writes(cluster, tmp_path):
    path = os.pathsep.join([str(Path(find_tool("kubectl")).parent), os.environ["PATH"]])
    subprocess.run([sys.executable, ROOT / "scripts" / "generate-schemas", "--output", tmp_path,
                    "--kubeconfig", cluster.kubeconfig], env=environment(PATH=path), check=True)
    for name in ("kinds.table", "types.table"):
        assert (tmp_path / name).read_text().splitlines() == \
            (TABLES / name).read_text().splitlines()


def replacement(rng, kind, condition):
    body = kind.body(rng, 0.6, nulls=0.05)
    if rng.random() < 0.3:
        spoil(rng, body)
    value = cel_value(kind.named(body, "replaced"))
    return json_patch(f"{condition} ? [JSONPatch{{op: 'replace', path: '', value: {value}}}] : []")


def configuration(rng, kind, condition):
    fault = rng.choice(["atomic", "spoilt", None, None, None, None])
    # Some empty lists in a custom resource are a known difference: see docs/differences.md.
    body = kind.body(rng, 0.25 if fault == "atomic" else 0.5, mergeable=fault != "atomic",
                     nulls=0.05, min_items=int(kind.name == "Gadget"))
    if fault == "spoilt":
        spoil(rng, body)
    return apply_configuration(f"{condition} ? {cel_object(body)} : Object{{}}")


def admitted_sample(cluster, rng, kind, name="sample", **options):
    """A manifest, and what policies see of it. The server's own plugins refuse some before that."""
    for _ in range(100):
        manifest = kind.named(kind.body(rng, 0.5, **options), name)
        if isinstance(seen := outcome(cluster.api.dry_run(manifest).message), dict):
            return manifest, seen
    pytest.fail(f"no {kind.name} reached the policies: {seen}")


@pytest.mark.parametrize("mutation_for", [replacement, configuration])
def test_a_mutation_gives_the_servers_object_or_error(cluster, usher, kinds, mutation_for):
    rng, policies, cases = random.Random(SEED), [], []
    for index, kind in enumerate(kinds):
        # A request picks its mutation by the name of its field manager.
        managers = [f"{kind.name}-{number}" for number in range(kind.sample_count)]
        mutations = [mutation_for(rng, kind, f"request.options.?fieldManager.orValue('') == '{m}'")
                     for m in managers]
        policies += mutating_policy(f"kind-{index}", [], mutations=[*mutations, QUOTE],
                                    matchConstraints=kind.constraints)
        cases += [(manager, kind) for manager in managers]

    reviews, answers = [], []
    with in_force(cluster, *policies):
        for manager, kind in cases:
            manifest, seen = admitted_sample(cluster, rng, kind)
            reviews.append(review_of(seen, options={"fieldManager": manager}))
            reply = cluster.api.try_create(manifest, dryRun="All", fieldManager=manager)
            answers.append(outcome(reply.message))

    results = usher.check("-p", usher.write("policies.json", *policies), "--with", GADGET_FILE,
                          "--kubernetes-version", KUBERNETES_RELEASE,
                          usher.write("reviews.json", *reviews))
    expect_agreement([manager for manager, _ in cases], results, answers)
    assert len(answers) / 2 < sum(isinstance(answer, dict) for answer in answers) < len(answers)


# What the server's own admission plugins add before any policy runs.
FROM_PLUGINS = re.compile(r"^\.(spec\.(tolerations|priority|preemptionPolicy|taints)|"
                          r"metadata\.finalizers):")


def test_a_manifest_is_read_as_admission_would_see_it(cluster, usher, kinds):
    rng, manifests, answers = random.Random(SEED), [], {}
    samples = {"name": "samples", "expression": "request.?name.orValue('').startsWith('sample')"}
    quote_all = mutating_policy("quote", EVERYTHING, mutations=[QUOTE], matchConditions=[samples])
    # In --with, a CustomResourceDefinition is a source of schemas, and is kept as written.
    kinds = [kind for kind in kinds if kind.name != "CustomResourceDefinition"]
    with in_force(cluster, *quote_all):
        for kind in (kind for kind in kinds for _ in range(kind.sample_count)):
            name = f"sample-{len(manifests)}"
            manifest, answers[name] = admitted_sample(cluster, rng, kind, name, nulls=0.05)
            manifests.append(manifest)

    # Objects in --with are read whole. These policies copy each of them into one resource.
    copy = json_patch("[JSONPatch{op: 'add', path: '/' + params.metadata.name, value: params}]")
    policies = [obj for name, answer in answers.items() for obj in mutating_policy(
        name, EVERYTHING, {"paramRef": {"name": name, "parameterNotFoundAction": "Deny"}},
        mutations=[copy], paramKind={key: answer[key] for key in ("apiVersion", "kind")})]
    [result] = usher.check("-p", usher.write("policies.json", *policies), "--with", GADGET_FILE,
                           "--with", usher.write("manifests.json", *manifests), "-",
                           stdin=reference("test.usher.internal/v1", "Album", "album"))

    assert result["allowed"], result["message"]
    found = []
    for name, answer in answers.items():
        # As in-tree, a built-in param has lost these two.
        ours = {**result["object"][name], **{key: answer[key] for key in ("apiVersion", "kind")}}
        found += [f"{answer['kind']} {line}" for line in differences(ours, answer)
                  if not FROM_PLUGINS.match(line)]
    assert not found, "\n".join(found)
