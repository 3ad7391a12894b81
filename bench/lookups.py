"""Does a lookup cost more when other namespaces hold more objects?

Two servers watch one real API server, with policies that differ only in their selector: one caches
1,000 pods in other namespaces and the other 10,000. Both answer the same small review, which lists
the 10 pods of its own namespace. A lookup that went through the whole cache would show in the
ratio of their CPU times.
"""

import json
import re
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import cpu_per_call, interleave, ratios, resident_bytes
from report import Report, show_bytes, show_ratio, show_time
from support.admission import rule, validating_policy
from support.api import reference
from support.cluster import Cluster
from support.usher import Server, Usher, review_of
from workload import Object, compact

FEW, MANY, OWN, NAMESPACES = 1_000, 10_000, 10, 100
HOME = "team-50-home"  # in the middle of the cache's order
SELECTORS = {FEW: "share=few", MANY: "share"}
ROUNDS, REVIEWS_PER_ROUND = 20, 500


def step_pod(number: int, namespace: str, share: str) -> Object:
    """Shaped like a step of an Argo workflow."""
    main = {"name": "main", "image": "registry.example/train:1",
            "command": ["python", "train.py", "--seed", str(number)]}
    env = [{"name": "ARGO_TEMPLATE", "value": json.dumps({"name": "train", "container": main})}]
    executor = {"image": "registry.example/argoexec:3", "env": env,
                "volumeMounts": [{"name": "run", "mountPath": "/var/run/argo"}]}
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": f"train-{number}", "namespace": namespace,
                         "labels": {"share": share, "workflows.argoproj.io/completed": "true"},
                         "annotations": {"workflows.argoproj.io/node-name": f"run-{number}.train"}},
            "spec": {"initContainers": [{"name": "init", **executor}],
                     "containers": [{"name": "wait", **executor}, main],
                     "volumes": [{"name": "run", "emptyDir": {}}]}}


def fill(cluster: Any) -> int:
    """Creates the pods, and returns the size of one as JSON without its managedFields."""
    others = [f"team-{number:02}" for number in range(NAMESPACES)]
    for name in [HOME, *others]:
        cluster.api.create(reference("v1", "Namespace", name))
    pods = [step_pod(n, others[n % NAMESPACES], "few" if n < FEW else "many") for n in range(MANY)]
    pods += [step_pod(n, HOME, "few") for n in range(OWN)]
    with ThreadPoolExecutor(4) as pool:
        *_, last = pool.map(cluster.api.create, pods)
    del last["metadata"]["managedFields"]
    return len(compact(last))


def start(folder: Path, cluster: Any, others: int) -> Any:
    found = f"usher.list('v1', 'Pod', request.namespace, '{SELECTORS[others]}').size()"
    policy = validating_policy("counts", [rule("", "v1", "configmaps")],
                               validations=[{"expression": f"{found} == {OWN}"}])
    return Server(folder, "-p", Usher(folder).write(f"{others}.yaml", *policy), "--threads", 1,
                  "--kubeconfig", cluster.kubeconfig)


def gauge(server: Any, name: str) -> int:
    text = server.client.request("GET", "/metrics").text
    (value,) = re.findall(rf"^{name}{{.*}} (\d+)$", text, re.M)
    return int(value)


def cpu_per_review(server: Any) -> float:
    body = json.dumps(review_of(reference("v1", "ConfigMap", "c", HOME)))

    def review() -> None:
        if not (response := server.review("/validate", body))["allowed"]:
            sys.exit(f"the lookup went wrong: {response}")

    return cpu_per_call(server.popen.pid, review, REVIEWS_PER_ROUND)


def compare(few: Any, many: Any, json_bytes: int, report: Report) -> None:
    for server, others in (few, FEW), (many, MANY):
        if (cached := gauge(server, "usher_cache_objects")) != others + OWN:
            sys.exit(f"{cached} pods are cached, not {others + OWN}")
    times = interleave([few, many], cpu_per_review, ROUNDS)
    table = report.table("Lookups", "Pods cached in other namespaces", "CPU per review", "Ratio",
                         "Resident memory", f"Cache for each pod of {json_bytes:,} bytes")
    for server, others, series in zip((few, many), (FEW, MANY), times):
        table.add(f"{others:,}", show_time(statistics.median(series)),
                  show_ratio(statistics.median(ratios(series, times[0]))),
                  show_bytes(resident_bytes(server.popen.pid)),
                  f"{gauge(server, 'usher_cache_bytes') // (others + OWN):,} bytes")


def run(folder: Path, report: Report) -> None:
    with Cluster(folder) as cluster:
        json_bytes = fill(cluster)
        with start(folder, cluster, FEW) as few, start(folder, cluster, MANY) as many:
            compare(few, many, json_bytes, report)
