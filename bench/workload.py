"""What the contestants are given. The two stored reviews are as kube-apiserver 1.34 sent them."""

import copy
import json
from pathlib import Path
from typing import Any

import yaml

from support.admission import json_patch, mutating_policy, rule, validating_policy

Object = dict[str, Any]

FOLDER = Path(__file__).parent / "workloads"
POD_RULES = FOLDER / "baseline.yaml"
WORKFLOW_REVIEW, POD_REVIEW = FOLDER / "workflow.review.json", FOLDER / "pod.review.json"
LARGE_BYTES = 911_000


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def read_review(path: Path) -> Object:
    review: Object = json.loads(path.read_bytes())
    return review


def manifest_of(review: Path) -> Object:
    obj: Object = read_review(review)["request"]["object"]
    del obj["metadata"]["managedFields"]
    obj.pop("status", None)
    return obj


def pod_cases() -> list[tuple[Object, str | None]]:
    """Pods, each with a word that its denial must hold, or None if it breaks no rule."""
    pods = yaml.safe_load_all((FOLDER / "pods.yaml").read_text())
    return [(pod, pod["metadata"].get("annotations", {}).get("denied-for")) for pod in pods]


def _node(workflow: str, number: int) -> Object:
    """A finished step, as Argo records it."""
    def step_id(offset: int) -> str:
        return f"{workflow}-{1_000_000_000 + (number + offset) * 7919}"

    step, key = f"extract({number}:{number})", f"runs/{workflow}/extract/{number}"
    parameters = [{"name": "shard", "value": str(number)}, {"name": "date", "value": "2026-01-14"}]
    artifacts = [{"name": "out", "path": "/tmp/out", "s3": {"key": f"{key}.tgz"}},
                 {"name": "main-logs", "s3": {"key": f"{key}/main.log"}}]
    summary = json.dumps({"shard": number, "rows": 18_000 + number * 7, "rejected": number % 3,
                          "table": "warehouse.orders_2026_01", "partition": "date=2026-01-14",
                          "checksum": f"{number * 2654435761:040x}"})
    results = [{"name": "summary", "value": summary,
                "valueFrom": {"default": "{}", "path": "/scratch/results/summary.json"}}]
    outputs = {"artifacts": artifacts, "exitCode": "0", "parameters": results}
    return {"boundaryID": workflow, "children": [step_id(1)], "displayName": step,
            "finishedAt": "2026-01-15T02:07:41Z", "hostNodeName": f"worker-{number % 40}.example",
            "id": step_id(0), "inputs": {"parameters": parameters}, "message": "",
            "name": f"{workflow}.{step}", "outputs": outputs,
            "phase": "Succeeded", "progress": "1/1",
            "resourcesDuration": {"cpu": 21 + number % 9, "memory": 430 + number % 70},
            "startedAt": "2026-01-15T02:06:58Z", "templateName": "extract",
            "templateScope": f"local/{workflow}", "type": "Pod"}


def write_large_review(path: Path, size: int = LARGE_BYTES) -> Path:
    """The UPDATE that ends the Workflow, with as many steps in both objects as make `size` bytes.

    It is marked as finished, since the pack passes over the updates of a running workflow.
    """
    review = read_review(WORKFLOW_REVIEW)
    request = review["request"]
    new, old = request["object"], copy.deepcopy(request["object"])
    new["metadata"]["labels"]["workflows.argoproj.io/completed"] = "true"
    nodes: Object = {}
    new["status"] = {"nodes": nodes, "phase": "Succeeded"}
    old["status"] = {"nodes": nodes, "phase": "Running"}
    request.update(operation="UPDATE", oldObject=old)
    request["options"]["kind"] = "UpdateOptions"
    total = len(compact(review))
    while total < size:
        node = _node(request["name"], len(nodes))
        nodes[node["id"]] = node
        total += 2 * (len(compact({node["id"]: node})) - 1)
    path.write_bytes(compact(review))
    return path


def write_other_policies(path: Path, count: int) -> Path:
    """Policies for other resources than pods, built in and custom. A quarter of them mutate."""
    built_in = [rule("", "v1", "services"), rule("", "v1", "configmaps"),
                rule("apps", "v1", "deployments"), rule("batch", "v1", "jobs")]
    documents = []
    for n in range(count):
        custom = rule(f"team-{n % 50}.example.com", "v1", f"things{n}")
        rules = [built_in[n // 5 % len(built_in)] if n % 5 == 0 else custom]
        if n % 4 == 0:
            patch = f"[JSONPatch{{op: 'add', path: '/metadata/labels', value: {{'n': '{n}'}}}}]"
            documents += mutating_policy(f"other-{n}", rules, mutations=[json_patch(patch)])
        else:
            labelled = f"'label-{n}' in object.metadata.?labels.orValue({{}})"
            documents += validating_policy(f"other-{n}", rules,
                                           validations=[{"expression": labelled}])
    path.write_bytes(b"\n".join(map(compact, documents)))
    return path


def write_pod_files(folder: Path, count: int) -> set[str]:
    """A YAML file for each pod. Every tenth breaks a rule; gives the names of those files."""
    folder.mkdir()
    pod = manifest_of(POD_REVIEW)
    good = yaml.safe_dump(pod, sort_keys=False)
    pod["spec"]["containers"][-1]["securityContext"]["privileged"] = True
    bad = yaml.safe_dump(pod, sort_keys=False)
    for n in range(count):
        text = (good if n % 10 else bad).replace(pod["metadata"]["name"], f"checkout-{n}")
        (folder / f"{n}.yaml").write_text(text)
    return {f"{n}.yaml" for n in range(0, count, 10)}
