"""Does a lookup cost more when other namespaces hold more objects? Run `scripts/bench lookups`.

Two servers watch one real API server, with policies that differ only in their selector: one caches
1,000 pods in other namespaces and the other 10,000. Both answer the same small review, which lists
the 10 pods of its own namespace. A lookup that went through the whole cache would show in the
ratio of their CPU times.
"""

import contextlib
import functools
import json
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import cpu_per_call, describe_machine, describe_ratio, interleave, resident_bytes
from support.admission import rule, validating_policy
from support.api import reference
from support.cluster import Cluster
from support.usher import Server, Usher, review_of

FEW, MANY, OWN, NAMESPACES = 1_000, 10_000, 10, 100
HOME = "team-50-home"  # in the middle of the cache's order
SELECTORS = {FEW: "share=few", MANY: "share"}
ROUNDS, REVIEWS_PER_ROUND = 20, 500

Object = dict[str, Any]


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
    return len(json.dumps(last, separators=(",", ":")))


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


def compare(few: Any, many: Any, json_bytes: int) -> None:
    for server, others in (few, FEW), (many, MANY):
        if (cached := gauge(server, "usher_cache_objects")) != others + OWN:
            sys.exit(f"{cached} pods are cached, not {others + OWN}")
    times = interleave([functools.partial(cpu_per_review, s) for s in (few, many)], ROUNDS)
    resident = [resident_bytes(server.popen.pid) for server in (few, many)]
    print(f"{describe_machine()}; {ROUNDS} interleaved rounds of {REVIEWS_PER_ROUND} reviews")
    for others, series, size in zip((FEW, MANY), times, resident):
        print(f"{others:6} pods in other namespaces: {statistics.median(series) * 1e6:.1f} µs of "
              f"CPU per review, {size / 2**20:.1f} MiB resident")
    print(f"CPU per review, {MANY} against {FEW}: {describe_ratio(times[1], times[0])}")
    print(f"Bytes per cached pod: {gauge(many, 'usher_cache_bytes') // (MANY + OWN)} in the cache, "
          f"{(resident[1] - resident[0]) // (MANY - FEW)} resident, for {json_bytes} of JSON")


def main() -> None:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster = stack.enter_context(Cluster(folder))
        print(f"creating {MANY + OWN} pods", file=sys.stderr)
        json_bytes = fill(cluster)
        few, many = (stack.enter_context(start(folder, cluster, others)) for others in (FEW, MANY))
        compare(few, many, json_bytes)


if __name__ == "__main__":
    main()
