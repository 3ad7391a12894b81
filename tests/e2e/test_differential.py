"""Puts random expressions and mutations to usher and to a real API server, and wants one answer.

DIFFERENTIAL_CASES (default 400) and DIFFERENTIAL_SEED (default 1) give a longer or another run.
Three quarters of the cases are expressions.
"""

import copy
import json
import os
import random
import re

import pytest

from differential.expressions import Generator, shown
from differential.grammar import SPEC
from differential.mutations import CUSTOM_SHAPE, POD_SHAPE, POD_SPEC, POD_VALUES, mutations
from support.admission import in_force, mutating_policy, rule, validating_policy
from support.api import reference

CASES = int(os.environ.get("DIFFERENTIAL_CASES", 400))
SEED = int(os.environ.get("DIFFERENTIAL_SEED", 1))
BATCH = 100
RELEASE = ["--kubernetes-version", "1.34"]
COST_LIMIT = 1_000_000
OVER_LIMIT = "operation cancelled: actual cost limit exceeded"

SAMPLES = rule("differential.test", "v1", "samples", ["CREATE"])
PODS = rule("", "v1", "pods", ["CREATE"])
CRD = {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition",
                   "samples.differential.test"),
       "spec": {"group": "differential.test", "scope": "Namespaced",
                "names": {"kind": "Sample", "plural": "samples"},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": {
                    "openAPIV3Schema": {"type": "object",
                                        "x-kubernetes-preserve-unknown-fields": True}}}]}}


@pytest.fixture(scope="module", autouse=True)
def samples(cluster):
    with cluster.crd(CRD):
        yield


def batches(count):
    return [pytest.param(f"{SEED}/{start}", min(BATCH, count - start), id=str(start))
            for start in range(0, count, BATCH)]


def sample(name, burn=0):
    """Its `pad` makes the expressions below cost `burn` more."""
    def text_costing(cost):
        return "a" * max(10 * cost - 5, 0)
    pad = {"outer": text_costing(1000), "inner": text_costing(burn // 1000),
           "rest": text_costing(burn % 1000)}
    return {**reference("differential.test/v1", "Sample", name, "default"), "spec": SPEC,
            "pad": pad}


def probe(name, expression, kind):
    """Concerns only the object `name`, and for that fails with the value in its error."""
    return (f"object.metadata.name != '{name}' || object.pad.outer.contains(object.pad.inner) && "
            f"object.pad.rest.startsWith('') && {{'': true}}['=' + {shown(expression, kind)}]")


def outcome(message):
    return message.rpartition("resulted in error: ")[2]


def refused_in_tree(cluster, expressions):
    policy, _ = validating_policy("differential", [SAMPLES],
                                  validations=[{"expression": text} for text in expressions])
    try:
        reply = cluster.api.dry_run(policy)
    except ConnectionError:
        # A few expressions make the API server panic, which takes the others with it.
        return set(expressions) if len(expressions) == 1 else (
            refused_in_tree(cluster, expressions[::2])
            | refused_in_tree(cluster, expressions[1::2]))
    causes = [] if reply.ok else reply.json["details"]["causes"]
    return {expressions[int(re.search(r"\[(\d+)\]", cause["field"])[1])] for cause in causes}


def evaluate(usher, name, expression):
    """The error and the cost, or None if usher refuses the expression."""
    result = usher.run("eval", *RELEASE, "--cost", "--object", "-", expression,
                       stdin=sample(name), status=None)
    if result.returncode == 2:
        return None
    answer = json.loads(result.stdout)
    return answer.get("error", ""), answer["cost"]


def compare_evaluation(cluster, name, error, cost):
    """Pads the cost up to the limit and one past it, so the API server shows its own count."""
    def ask(burn):
        return outcome(cluster.api.dry_run(sample(name, burn)).json.get("message", ""))
    at_limit = ask(COST_LIMIT - cost)
    if at_limit == OVER_LIMIT:
        return f"costs more in-tree than usher's {cost}"
    # Whether a Go value is held by pointer shows in the name of its type.
    if at_limit.replace("*cel.", "cel.") != error:
        return f"in-tree: {at_limit!r}, usher: {error!r}"
    if error.startswith("internal error"):
        return None  # a panic, which ends the count early
    return ask(COST_LIMIT - cost + 1) != OVER_LIMIT and f"costs less in-tree than usher's {cost}"


@pytest.mark.parametrize("seed, count", batches(CASES - CASES // 4))
def test_expressions_agree_in_refusal_value_error_and_cost(cluster, usher, seed, count):
    generator, written, probes = Generator(random.Random(seed)), {}, {}
    for name in (f"case-{index}" for index in range(count)):
        kind = generator.type(nesting=2) if generator.random.random() < 0.7 else "bool"
        written[name] = generator.expression(kind, depth=generator.random.randint(1, 4))
        probes[name] = probe(name, written[name], kind)
    refused = refused_in_tree(cluster, list(probes.values()))
    accepted = [{"expression": text} for text in probes.values() if text not in refused]
    assert len(accepted) > count / 2

    faults = {}
    with in_force(cluster, *validating_policy("differential", [SAMPLES], validations=accepted)):
        for name, text in probes.items():
            answer = evaluate(usher, name, text)
            if (answer is None) != (text in refused):
                faults[name] = "refused only " + ("in-tree" if answer else "by usher")
            elif answer:
                faults[name] = compare_evaluation(cluster, name, *answer)
    report = [f"{written[name]}\n    {fault}" for name, fault in faults.items() if fault]
    assert not report, "\n".join(report)


def mutation_case(rng, name):
    """An object, and a policy that concerns it alone."""
    generator = Generator(rng)
    if rng.random() < 0.5:
        obj, resources = {**reference("v1", "Pod", name, "default"), "spec": POD_SPEC}, PODS
        changes = mutations(rng, POD_SPEC, POD_SHAPE, lambda: rng.choice(POD_VALUES))
    else:
        obj = {**reference("differential.test/v1", "Sample", name, "default"), "spec": SPEC}
        resources = SAMPLES
        changes = mutations(rng, SPEC, CUSTOM_SHAPE, lambda: generator.leaf(generator.type(), {}))
    obj["metadata"]["labels"] = {"app": "web"}
    return obj, mutating_policy(name, [{**resources, "resourceNames": [name]}], mutations=changes,
                                failurePolicy=rng.choice(["Fail", "Fail", "Ignore"]),
                                reinvocationPolicy=rng.choice(["Never", "Never", "IfNeeded"]))


def recorded(cluster, recorder, obj):
    """The review that a webhook gets after in-tree mutation, or else the refusal.

    None if the API server panics, as it does on a patch that adds below a null that it wrote.
    """
    recorder.reviews.clear()
    try:
        reply = cluster.api.dry_run(obj)
    except ConnectionError:
        return None
    # A 422 is the kind's own validation, which comes after mutation.
    return recorder.reviews[-1] if reply.ok or reply.status == 422 else reply.json


def comparable(obj):
    obj = copy.deepcopy(obj)
    del obj["metadata"]["managedFields"]
    return json.dumps(obj, sort_keys=True)


def comparable_refusal(status):
    """In-tree lists several faults in random order, or in that of a Go struct."""
    first, *faults = re.split(r"\n|, |(?<=structs): |(?<=decoding error): ", status["message"])
    return "\n".join([f"{status['code']} {first}", *sorted(faults)])


def compare_mutation(usher, policy, review, in_tree):
    files = ["-p", usher.write("policy.json", *policy), "--with", usher.write("crd.json", CRD)]
    (result,) = usher.check(*RELEASE, *files, "-", stdin=review)
    got = comparable(result["object"]) if result["allowed"] else comparable_refusal(result)
    want = comparable(in_tree["request"]["object"]) if "request" in in_tree else (
        comparable_refusal(in_tree))
    start = max(len(os.path.commonprefix([got, want])) - 60, 0)
    return got != want and (f"{json.dumps(policy[0]['spec'])}\n    in-tree: {want[start:][:300]}"
                            f"\n      usher: {got[start:][:300]}")


@pytest.mark.parametrize("seed, count", batches(CASES // 4))
def test_mutations_agree_in_object_and_error(cluster, usher, recorder, seed, count):
    rng = random.Random(seed)
    cases = [mutation_case(rng, f"case-{index}") for index in range(count)]
    cases = [(obj, policy) for obj, policy in cases if cluster.api.dry_run(policy[0]).ok]
    assert len(cases) > count / 2

    webhook = recorder.configuration("Mutating", [SAMPLES, PODS], reinvocationPolicy="IfNeeded")
    with in_force(cluster, webhook):
        before = [recorded(cluster, recorder, obj) for obj, _ in cases]
        with in_force(cluster, *(document for _, policy in cases for document in policy)):
            after = [recorded(cluster, recorder, obj) for obj, _ in cases]
    faults = [compare_mutation(usher, policy, review, in_tree)
              for (_, policy), review, in_tree in zip(cases, before, after) if in_tree]
    assert len(faults) > count / 2
    assert not any(faults), "\n".join(filter(None, faults))
