"""Chosen mutations, run in-tree and by `usher check` on the review that a webhook receives.

These are the corners that the random objects of test_schemas.py seldom reach.
"""

from pathlib import Path

import yaml

from support.admission import apply_configuration, in_force, json_patch, mutating_policy, rule
from support.api import reference
from support.samples import cel_object, cel_value
from support.system import KUBERNETES_RELEASE

GADGET_FILE = Path(__file__).parent / "data" / "gadget-crd.yaml"
RULES = [rule("", "v1", "pods"), rule("", "v1", "secrets"),
         rule("test.usher.internal", "v1", "gadgets")]


def pod(**spec):
    return {**reference("v1", "Pod", "p"), "spec": {"containers": [{"name": "app"}], **spec}}


def gadget(**spec):
    return {**reference("test.usher.internal/v1", "Gadget", "g"), "spec": spec}


def merge(**body):
    return apply_configuration(cel_object(body))


def add(path, value):
    return json_patch(f"[JSONPatch{{op: 'add', path: '{path}', value: {cel_value(value)}}}]")


def named(names):
    return [{"name": name} for name in names]


def in_container(**fields):
    return merge(spec={"containers": [{"name": "app", **fields}]})


def requesting(name, cpu, **fields):
    return {"name": name, "resources": {"requests": {"cpu": cpu}}, **fields}


DIGEST = "sha256:" + "a" * 64
IMAGES = ["", "a", "A", "a:", "a:latest", "a:Latest", "a:latest:latest", "a/b", "A/b", "a/B", "a b",
          "a//b", "a:80/b", "a:x/b", "localhost/b", "[::1]:80/b", "a_b.c/d", "a-.b/c", "a--b", "a.",
          "a___b", "a" * 64, "g" * 64, "a" * 247, "a" * 248, "a.b/" + "c" * 255, "a.b/" + "c" * 256,
          f"a@{DIGEST}", f"a:latest@{DIGEST}", f"a:1@{DIGEST}", "a:latest@md5:" + "a" * 32]
BAD_BYTES = ["a", "abc", "a=", "ab=", "ab==c", "a b", [256]]
TIMES = ["", "2024-1-1", "2024-02-30T00:00:00Z", "2024-01-01T24:00:00Z", "2024-01-01T00:00:00",
         "2024-01-01T00:00:00Zz", "2024-01-01T00:00:00+25:00", "0001-01-01T00:00:00Z"]
SECRET = reference("v1", "Secret", "s")

CASES = [
    *[(pod(volumes=named("abcdef")), merge(spec={"volumes": named(order)}))
      for order in ("n", "nb", "na", "fa", "ebn", "nfmaz", "cnb", "fedcba", "bdnxcy")],
    (pod(), merge(spec={"initContainers": [{"name": f"c{index}", "image": image}
                                           for index, image in enumerate(IMAGES)]})),
    *[(pod(), add("/status/startTime", time)) for time in TIMES],
    *[(SECRET, add("/data", {"k": text})) for text in BAD_BYTES],
    (SECRET, merge(data={"k": "a!"})),
    (pod(), in_container(args=[])),
    (pod(), in_container(ports=[{"containerPort": 2 ** 32 + 80}])),
    (pod(), in_container(ports=[{"containerPort": 80.0},
                                {"containerPort": 80, "protocol": "TCP"}])),
    (pod(), in_container(resources={"limits": {"cpu": "lots"}})),
    (pod(), in_container(resources={"limits": {"cpu": True}})),
    (pod(), in_container(livenessProbe={"tcpSocket": {"port": 1.5}})),
    (pod(hostNetwork=True), in_container(ports=[{"containerPort": 80}])),
    (pod(), merge(metadata={"labels": {"a": None}, "finalizers": ["a", "a"]})),
    (pod(), merge(kind="Other", metadata={"labels": {"a": None}})),
    (pod(), add("/spec/containers/0", {"z": 1, "name": "b", "Image": "x", "env": [{"y": 1}]})),
    (pod(), add("/spec/containers/0", {"tty": 1, "name": 2, "x": 3})),
    (pod(), add("/spec/containers/0", {"name": 2, "resources": {"limits": {"cpu": "1x"}}})),
    (pod(), add("/spec/containers/0/ports", [None, {"containerPort": 2 ** 31}])),
    (pod(), add("/spec/containers/0/livenessProbe", {"tcpSocket": {"port": True}})),
    (pod(containers=[requesting("a", "1"), requesting("b", "500m")],
         initContainers=[requesting("c", "1", restartPolicy="Always"), requesting("d", "2")]),
     merge(spec={"resources": {"limits": {"cpu": "8", "memory": "1Gi", "other": "1"}}})),
    # For an empty list that the CRD declares, see test_stored_objects.py.
    (gadget(), merge(spec={"loose": {"list": []}})),
    (gadget(tags=["a"]), merge(spec={"tags": []})),
    (gadget(), merge(spec={"routes": [{"path": "/"}]})),
    (gadget(), merge(spec={"tags": [["a"]]})),
    (gadget(), merge(spec={"anything": [1]})),
    (gadget(anything={"a": 1}), merge(spec={"anything": {"b": [1]}})),
    (gadget(loose={"x": [1], "y": {"a": 1}, "z": 1}),
     merge(spec={"loose": {"x": None, "y": None, "z": {"a": 1}, "inner": {"new": 1}}})),
    (gadget(pools={"a": {"zones": ["x"]}}), merge(spec={"pools": {"a": {"zones": ["y"]}}})),
    (gadget(size="big"), merge(spec={"enabled": True})),
    (gadget(), merge(metadata={"colour": "red"})),
    (gadget(), add("/spec", {"size": None, "note": None, "enabled": None, "args": [None], "x": 1,
                             "pools": {"a": None}})),
]


def test_chosen_mutations_give_the_servers_object_or_error(cluster, usher, recorder):
    def received(obj, manager):
        """The review that follows the policies, or else the error."""
        recorder.reviews.clear()
        reply = cluster.api.try_create(obj, dryRun="All", fieldManager=manager)
        return recorder.reviews[0] if recorder.reviews else reply.message

    def comparable(obj):
        return {**obj, "metadata": {**obj["metadata"], "managedFields": None}}

    policies = [obj for index, (_, mutation) in enumerate(CASES) for obj in mutating_policy(
        f"case-{index}", RULES, mutations=[mutation], matchConditions=[{
            "name": "chosen", "expression": f"request.options.fieldManager == 'case-{index}'"}])]
    reviews, answers = [], []
    with cluster.crd(yaml.safe_load(GADGET_FILE.read_text())), \
            in_force(cluster, *policies, recorder.configuration("Mutating", RULES)):
        for index, (obj, _) in enumerate(CASES):
            reviews.append(received(obj, "none"))
            reviews[-1]["request"]["options"]["fieldManager"] = f"case-{index}"
            answer = received(obj, f"case-{index}")
            answers.append(answer if isinstance(answer, str)
                           else comparable(answer["request"]["object"]))

    results = usher.check("-p", usher.write("policies.json", *policies), "--with", GADGET_FILE,
                          "--kubernetes-version", KUBERNETES_RELEASE,
                          usher.write("reviews.json", *reviews))
    ours = [comparable(r["object"]) if r["allowed"] else r["message"] for r in results]
    found = [f"{mutation}\n usher: {got}\n server: {want}"
             for (_, mutation), got, want in zip(CASES, ours, answers, strict=True) if got != want]
    assert not found, "\n".join(found)
