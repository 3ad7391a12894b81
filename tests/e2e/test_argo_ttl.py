"""The argo-ttl pack: through a real API server, in-tree, and against its rules written out."""

import copy
import itertools
import json

import pytest
import yaml

from support.admission import in_force
from support.argo import COMPLETED, OLD_FIELD, STORED, WORKFLOWS, workflow, workflow_crd
from support.usher import review_of

DEFAULT, MAX = 86400, 604800
ENABLED = {"mutateme": "enabled"}


def ttl(seconds, typed):
    """What is stored for a TTL. A typed CRD prunes the old field."""
    return {"ttlStrategy": {"secondsAfterCompletion": seconds},
            **({} if typed else {OLD_FIELD: seconds})}


def use_workflows(cluster):
    """Does with kubectl what users and Argo do, and returns what was stored at each step."""
    labelled, plain = cluster.namespace(ENABLED), cluster.namespace()
    # A dry run waits until in-tree mutation has the schema of the new CRD.
    assert cluster.api.dry_run(workflow("first", labelled)).ok

    def stored(namespace, name):
        printed = cluster.kubectl("get", "workflow", name, "-n", namespace, "-ojson").stdout
        found = json.loads(printed)
        del found["spec"]["entrypoint"]
        return {key: found[key] for key in ("spec", "status") if key in found}

    def create(namespace, name, **spec):
        cluster.kubectl("create", "-f", "-", stdin=workflow(name, namespace, **spec))
        return stored(namespace, name)

    def update(name, completed, **status):
        patch = {"metadata": {"labels": {COMPLETED: completed}}, "status": status}
        cluster.kubectl("patch", "workflow", name, "-n", labelled, "--type=merge",
                        "-p", json.dumps(patch))
        return stored(labelled, name)

    template = {STORED: {"ttlStrategy": {"secondsAfterCompletion": 60}}}
    return {
        "none": create(labelled, "none"),
        "long": create(labelled, "long", ttlStrategy={"secondsAfterCompletion": MAX + 1}),
        "short": create(labelled, "short", ttlStrategy={"secondsAfterCompletion": 300}),
        "unlabelled": create(plain, "none"),
        "status": update("short", "false", phase="Running"),
        "templated": create(labelled, "templated", workflowTemplateRef={"name": "nightly"}),
        "running": update("templated", "false", phase="Running", **template),
        "finished": update("templated", "true", phase="Succeeded"),
    }


def expected_workflows(typed):
    ref = {"workflowTemplateRef": {"name": "nightly"}}
    return {
        "none": {"spec": ttl(DEFAULT, typed)},
        "long": {"spec": ttl(MAX, typed)},
        "short": {"spec": ttl(300, typed)},
        "unlabelled": {"spec": {}},
        "status": {"spec": ttl(300, typed), "status": {"phase": "Running"}},
        "templated": {"spec": ref},
        "running": {"spec": ref, "status": {"phase": "Running", STORED: ttl(60, typed=True)}},
        "finished": {"spec": {**ref, **ttl(60, typed)},
                     "status": {"phase": "Succeeded", STORED: ttl(60, typed)}},
    }


@pytest.fixture(scope="class", params=[False, True], ids=["schemaless", "typed"])
def typed(request, cluster):
    with cluster.crd(workflow_crd(request.param)):
        yield request.param


def shown_pack(usher, *flags):
    return usher.run("pack", "show", "argo-ttl", "--kubernetes-version", "1.34", *flags).stdout


class TestInACluster:
    def test_as_a_webhook(self, cluster, serve, typed):
        server = serve("--pack", "argo-ttl")
        assert server.port != 10250
        with in_force(cluster, server.configuration("Mutating", WORKFLOWS,
                                                    namespaceSelector={"matchLabels": ENABLED})):
            assert use_workflows(cluster) == expected_workflows(typed)

    def test_in_tree(self, cluster, usher, typed):
        shown = shown_pack(usher, "--namespace-selector", "mutateme=enabled")
        cluster.kubectl("apply", "--dry-run=server", "-f", "-", stdin=shown)
        with in_force(cluster, *yaml.safe_load_all(shown)):
            assert use_workflows(cluster) == expected_workflows(typed)


def test_its_condition_keeps_running_workflows_from_a_webhook(cluster, usher, recorder):
    conditions = next(yaml.safe_load_all(shown_pack(usher)))["spec"]["matchConditions"]
    configuration = recorder.configuration("Mutating", WORKFLOWS, matchConditions=conditions)
    with cluster.crd(workflow_crd()), in_force(cluster, configuration):
        run = cluster.api.create(workflow("run", cluster.namespace()))
        steps = [None, {"a": "b"}, {COMPLETED: "false"}, {COMPLETED: "true"}]
        for step, labels in enumerate(steps):
            cluster.api.patch(run, {"metadata": {"labels": labels}, "status": {"step": step}})
    reviews = recorder.reviews_without_retries(lambda request: request["object"].get("status"))
    assert [review["request"]["object"].get("status") for review in reviews] == [None, {"step": 3}]


def by_the_rules(obj, operation):
    """The pack's documented behaviour, written a second time."""
    obj = copy.deepcopy(obj)
    spec, stored = obj["spec"], (obj.get("status") or {}).get(STORED)
    own = spec.get("ttlStrategy") is not None or spec.get(OLD_FIELD) is not None
    if operation == "CREATE" and spec.get("workflowTemplateRef") is not None and not own:
        return obj
    source = spec if own else stored or {}
    strategy = {} if source.get("ttlStrategy") is None else source["ttlStrategy"]
    if not isinstance(strategy, dict):
        return obj
    names = ("secondsAfterCompletion", "secondsAfterSuccess", "secondsAfterFailure")
    values = {name: strategy.get(name) for name in names} | {OLD_FIELD: source.get(OLD_FIELD)}
    values = {name: value for name, value in values.items() if value is not None}
    if any(type(value) is not int for value in values.values()):
        return obj
    either = values.get(names[0], values.get(OLD_FIELD, DEFAULT))
    values = {names[0]: either, OLD_FIELD: either} | values
    for target in (spec, stored):
        if target is not None:
            kept = target.get("ttlStrategy")
            target["ttlStrategy"] = kept if isinstance(kept, dict) else {}
            for name, value in values.items():
                (target if name == OLD_FIELD else target["ttlStrategy"])[name] = min(value, MAX)
    return obj


def combinations():
    """Finished workflows with every mix of the ways to have a TTL, or to lack one."""
    strategies = [None, {}, "1h", [], {"secondsAfterCompletion": 0, "future": "kept"},
                  {"secondsAfterCompletion": None, "secondsAfterSuccess": None},
                  {"secondsAfterSuccess": -1, "secondsAfterFailure": MAX + 1},
                  {"secondsAfterCompletion": 2**62, "secondsAfterFailure": 5},
                  {"secondsAfterSuccess": 1.5}, {"secondsAfterFailure": True}]
    olds = [{}, *({OLD_FIELD: value} for value in (None, 7, MAX + 1, "7"))]
    ttls = [{**strategy, **old} for old in olds
            for strategy in [{}, *({"ttlStrategy": value} for value in strategies)]]
    refs = [{}, {"workflowTemplateRef": None}, {"workflowTemplateRef": {"name": "nightly"}}]
    no_stored = [{}, {"status": None}, {"status": {STORED: None}}]
    mixes = [({**own, **ref}, status) for own in ttls for ref, status in zip(refs, no_stored)]
    mixes += [(own, {"status": {STORED: stored}})
              for own in ({}, {"ttlStrategy": None}, {"ttlStrategy": {}}, {OLD_FIELD: 9})
              for stored in ttls]
    for number, (spec, status) in enumerate(mixes):
        obj = {**workflow(f"run-{number}", "default", **spec), **status}
        obj["metadata"]["labels"] = {COMPLETED: "true"}
        yield obj


def as_text(obj):
    """So that true is not 1."""
    return json.dumps({key: obj.get(key) for key in ("spec", "status")}, sort_keys=True)


def test_every_combination_follows_the_rules_once_and_with_no_error(usher):
    def admit(cases):
        reviews = [review_of(obj, operation, obj if operation == "UPDATE" else None)
                   for obj, operation in cases]
        return usher.check("--pack", "argo-ttl", usher.write("reviews.json", *reviews))

    cases = list(itertools.product(combinations(), ["CREATE", "UPDATE"]))
    results = admit(cases)
    for case, result in zip(cases, results, strict=True):
        assert as_text(result["object"]) == as_text(by_the_rules(*case)), case
        assert not any("error" in outcome for outcome in result["policies"]), case
    again = admit((result["object"], case[1]) for case, result in zip(cases, results))
    assert [result["patch"] for result in again] == [[]] * len(cases)


def test_every_combination_follows_the_rules_in_tree(cluster, usher):
    with cluster.crd(workflow_crd()), in_force(cluster, *yaml.safe_load_all(shown_pack(usher))):
        for obj in combinations():
            stored = cluster.api.create(obj, dryRun="All")
            assert as_text(stored) == as_text(by_the_rules(obj, "CREATE")), obj
