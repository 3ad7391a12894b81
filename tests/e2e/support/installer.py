"""Runs `usher install` and Helm, and looks at what they leave in a cluster."""

import contextlib
import os
import re
import signal
import subprocess
import threading

import yaml

from support.admission import CONFIG_MAPS, GROUP, json_patch, mutating_policy
from support.api import reference
from support.certs import make_ca, make_leaf
from support.kubelet import IMAGE
from support.system import PATIENCE, ROOT, environment, find_tool, unique_name, wait_until

CHART = ROOT / "deploy" / "chart"
CLUSTER_KINDS = "clusterroles,clusterrolebindings,mutatingwebhookconfigurations," \
                "validatingwebhookconfigurations"
NAMESPACED_KINDS = "deployments,replicasets,pods,services,endpointslices,configmaps,secrets," \
                   "serviceaccounts,roles,rolebindings,networkpolicies,poddisruptionbudgets,leases"


def helm(folder, *args, kubeconfig=os.devnull, check=True):
    homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR")
    env = environment(KUBECONFIG=kubeconfig, **dict.fromkeys(homes, folder / "helm"))
    result = subprocess.run([find_tool("helm"), *map(str, args)], capture_output=True, text=True,
                            env=env, cwd=folder, timeout=PATIENCE)
    assert (result.returncode == 0) == check, f"helm {args}: {result.stdout}{result.stderr}"
    return result


def by_name(text):
    """The objects in YAML, by "KIND NAME"; a policy's Role has "NAMESPACE/" before its name."""
    def title(kind, name, namespace="", **_):
        repeats = name.endswith(("-reader", "-controller-policies"))
        return f"{kind} {namespace}/{name}" if repeats else f"{kind} {name}"

    objects = [obj for obj in yaml.safe_load_all(text) if obj]
    named = {title(obj["kind"], **obj["metadata"]): obj for obj in objects}
    assert len(named) == len(objects)
    return named


def pack_settings(tree=ROOT):
    """For each pack in a source tree, sample values for the settings that the pack requires."""
    samples = {"seconds": 600, "int": 3, "bool": True, "string": "a<b",
               "object": {"name": "x", "image": "x"}, "images": ["r.test/*"]}
    return {path.parent.name: {
        key: setting.get("example") or samples[setting["type"]]
        for document in yaml.safe_load_all(path.read_text())
        for key, setting in yaml.safe_load(document["metadata"].get("annotations", {})
                                           .get("usher.internal/settings", "{}")).items()
        if setting.get("required") or "example" in setting}
        for path in sorted(tree.glob("packs/*/policy.yaml"))}


def stamp_policy(value, name="stamp"):
    """Fails closed, and puts `value` in each ConfigMap that has the label `stamp`."""
    patch = json_patch(f"[JSONPatch{{op: 'add', path: '/data', value: {{'stamp': '{value}'}}}}]")
    wanted = {"matchExpressions": [{"key": "stamp", "operator": "Exists"}]}
    return mutating_policy(name, CONFIG_MAPS, {"matchResources": {"objectSelector": wanted}},
                           failurePolicy="Fail", mutations=[patch])


def to_stamp(namespace="default"):
    obj = reference("v1", "ConfigMap", unique_name("stamp"), namespace)
    obj["metadata"]["labels"] = {"stamp": "yes"}
    return obj


def kill(pods):
    for pod in pods:
        pod.process.stop(signal.SIGKILL)


def wait_until_gone(here):
    kill(here.pods)  # which would otherwise go on serving for some seconds
    wait_until(lambda: not here.leftovers(), "all of it to go")


def config_map_versions(api, namespace):
    items = api.request("GET", f"/api/v1/namespaces/{namespace}/configmaps").json["items"]
    return {item["metadata"]["name"]: item["metadata"]["resourceVersion"] for item in items}


class Writers:
    """Creates ConfigMaps continuously, and records for each one its stamp or its failure."""

    def __init__(self, api):
        self._api, self._stop, self.outcomes = api, threading.Event(), []
        self._threads = [threading.Thread(target=self._write) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _write(self):
        while not self._stop.wait(0.02):
            try:
                reply = self._api.try_create(to_stamp())
                outcome = reply.json.get("data", {}).get("stamp") if reply.ok else reply.text
            except OSError as error:
                outcome = repr(error)
            self.outcomes.append(outcome)

    @contextlib.contextmanager
    def through(self, *stamps):
        start = len(self.outcomes)
        yield
        end = len(self.outcomes) + 30
        wait_until(lambda: len(self.outcomes) >= end, "some more writes")
        assert set(self.outcomes[start:]) - set(stamps) == set()


class Installation:
    """One name and namespace in a PodCluster."""

    def __init__(self, cluster, usher, name=None, namespace=None):
        self.cluster, self.api, self.usher = cluster, cluster.api, usher
        self.name, self.namespace = name or unique_name("u"), namespace or unique_name("system")
        self.flags = ["--kubeconfig", cluster.kubeconfig, "--name", self.name, "-n", self.namespace]

    def install(self, *args, status=0):
        usual = {"--image": f"{IMAGE}:1", "--timeout": f"{PATIENCE - 20}s"}
        more = [f"{flag}={value}" for flag, value in usual.items() if flag not in args]
        return self.usher.run("install", *self.flags, *more, *args, status=status)

    def uninstall(self, status=0):
        return self.usher.run("uninstall", *self.flags, "--yes", status=status)

    def helm(self, *args, check=True):
        return helm(self.usher.folder, *args, "-n", self.namespace, check=check,
                    kubeconfig=self.cluster.kubeconfig)

    def helm_install(self, *args):
        """Installs or upgrades, and waits as the chart's notes say to."""
        notes = self.helm("upgrade", "--install", self.name, CHART, "--create-namespace", "--set",
                          f"image.repository={IMAGE}", *args).stdout
        probe, command = re.search(r"echo '([^']*)' \|\s*kubectl (.*)", notes).groups()
        wait_until(lambda: "usher: probe helm arrived" in self.cluster.kubectl(
            *command.split(), stdin=probe).stderr, "the dry run of the notes to get its answer")
        return notes

    def add_secret(self, name, host):
        """A Secret of the user's, with a certificate for `host`."""
        ca = make_ca(self.usher.folder)
        leaf = make_leaf(self.usher.folder, ca, hosts=[host])
        files = {"tls.crt": leaf.cert, "tls.key": leaf.key, "ca.crt": ca.cert}
        return self.api.create({**reference("v1", "Secret", name, self.namespace),
                                "stringData": {k: path.read_text() for k, path in files.items()}})

    def own(self, kind, ending="", api_version="v1"):
        return reference(api_version, kind, self.name + ending, self.namespace)

    @property
    def configurations(self):
        return [reference(f"{GROUP}/v1", f"{phase}WebhookConfiguration", self.name)
                for phase in ("Mutating", "Validating")]

    @property
    def webhooks(self):
        return [webhook for configuration in self.configurations
                for webhook in self.api.get(configuration).get("webhooks", [])]

    @property
    def pods(self):
        return self.cluster.kubelet.pods(self.namespace)

    def wait_for_pods(self, count=2, besides=()):
        """Waits until there are exactly `count` pods, all ready, and none is in `besides`."""
        def settled():
            pods = self.pods
            return len(pods) == count and all(p.ready and p not in besides for p in pods) and pods
        return wait_until(settled, f"{count} ready pods")

    def leftovers(self):
        """Whatever has the installation's name in its own, Helm's records aside."""
        listed = self.cluster.kubectl("get", f"{CLUSTER_KINDS},{NAMESPACED_KINDS}", "-o", "name",
                                      "-n", self.namespace).stdout
        return [line for line in listed.split() if line.split("/")[1].startswith(self.name)]

    def discard(self):
        """Clears the way for the next test, whatever state this one ended in."""
        for obj in (*self.configurations, reference("v1", "Namespace", self.namespace)):
            self.api.delete(obj)
        for pod in self.pods:
            if pod.process:
                pod.process.send_signal(signal.SIGKILL)
