"""A controller that follows policy ConfigMaps, and the generating policies that tests give it."""

import base64
import contextlib
import json

from support.admission import kyverno_policy, rule
from support.api import reference
from support.controller import READ_NAMESPACES, Controller, ControllerAccount
from support.controller import rule as rbac_rule
from support.system import unique_name

LABEL = "generate.kyverno.io/"
RULES = [READ_NAMESPACES,
         rbac_rule("", "configmaps secrets serviceaccounts services persistentvolumeclaims",
                   "get list watch create update delete")]


def generating(name, *entries, operations=("CREATE",), resource="configmaps", namespace=None,
               flags=(), **spec):
    """Is triggered by objects with the label for=NAME. `flags` are switches of `evaluation`.

    An entry is an expression, or an object as a template.
    """
    generate = [{"expression": entry} if isinstance(entry, str) else
                {"template": {"interpolate": "cel", "value": json.dumps(entry)}}
                for entry in entries]
    policy = kyverno_policy("Generating", name, [rule("", "v1", resource, operations)], namespace,
                            generate=generate, **spec)
    policy["spec"]["matchConstraints"]["objectSelector"] = {"matchLabels": {"for": name}}
    policy["spec"].setdefault("evaluation", {}).update({flag: {"enabled": True} for flag in flags})
    return policy


def beside_trigger(kind="ConfigMap", suffix="-made", **fields):
    """A template for an object that is named after its trigger, in the same namespace."""
    return {**reference("v1", kind, f"(( object.metadata.name )){suffix}",
                        "(( object.metadata.namespace ))"), **fields}


COPY_OF_DATA = beside_trigger(data="(( object.data ))")


def clone_of(namespace, name):
    return ("generator.Apply(object.metadata.namespace, "
            f"[resource.Get('v1', 'secrets', '{namespace}', '{name}')])")


def encoded(**data):
    return {key: base64.b64encode(text.encode()).decode() for key, text in data.items()}


def made_for(trigger, kind="ConfigMap", suffix="-made"):
    """The object that beside_trigger gives for the trigger."""
    metadata = trigger["metadata"]
    return reference("v1", kind, metadata["name"] + suffix, metadata["namespace"])


def kyverno_labels(policy, trigger):
    metadata = trigger["metadata"]
    return {"app.kubernetes.io/managed-by": "kyverno", f"{LABEL}policy-name": policy,
            f"{LABEL}trigger-group": "", f"{LABEL}trigger-version": "v1",
            f"{LABEL}trigger-kind": trigger["kind"], f"{LABEL}trigger-name": metadata["name"],
            f"{LABEL}trigger-namespace": metadata.get("namespace", ""),
            f"{LABEL}trigger-uid": metadata["uid"]}


def with_labels(obj, labels):
    return {**obj, "metadata": {**obj["metadata"], "labels": labels}}


class GeneratingSite:
    """An installation that has only a controller. Use it in a `with`, and then `start` it."""

    def __init__(self, cluster, folder, rules=RULES):
        self.cluster, self.api, self.folder = cluster, cluster.api, folder
        self.account = ControllerAccount(cluster, rules)
        self.controller = None
        self._stack, self._running = contextlib.ExitStack(), contextlib.ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.account)
        self._stack.enter_context(self._running)
        self.home, self.kubeconfig = self.account.namespace, self.account.kubeconfig
        self.config = self.api.create(reference("v1", "ConfigMap", "usher-config", self.home))
        self._marker, self._marker_namespace = unique_name("marker"), self.cluster.namespace()
        self.put(generating(self._marker, beside_trigger()))
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, *flags, rate=1000):
        self.controller = self._running.enter_context(Controller(
            self.folder, "--kubeconfig", self.kubeconfig, "--usher-namespace", self.home,
            "--rate", rate, *flags))

    def stop(self):
        self._running.close()

    def kill(self):
        self.controller.kill()
        self.stop()
        self.account.free_lease()

    @contextlib.contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    def source(self, name):
        return with_labels(reference("v1", "ConfigMap", name, self.home),
                           {"usher.internal/policy": "true"})

    def put(self, policy, *others, source=None):
        """Writes the documents to the ConfigMap `source`, by default named after the policy."""
        text = "\n---\n".join(map(json.dumps, (policy, *others)))
        self.api.apply({**self.source(source or policy["metadata"]["name"]),
                        "data": {"policy.yaml": text}})

    def trigger(self, policy, namespace, name=None, **data):
        obj = reference("v1", "ConfigMap", name or unique_name("trigger"), namespace)
        return self.api.create({**with_labels(obj, {"for": policy}), "data": data or {"a": "1"}})

    def find(self, obj):
        reply = self.api.try_get(obj)
        assert reply.status in (200, 404), reply.text
        return reply.json if reply.ok else None

    def wait_for(self, obj, condition=lambda stored: True, **fields):
        """Gives the object once it exists, has those fields, and meets the condition."""
        def poll():
            stored = self.find(obj)
            return (stored and all(stored.get(key) == value for key, value in fields.items())
                    and condition(stored) and stored)
        return self.controller.wait_until(poll, f"{obj['metadata']['name']} had {fields}")

    def wait_until_gone(self, *objects):
        self.controller.wait_until(lambda: not any(map(self.find, objects)), "objects were deleted")

    def catch_up(self):
        """Returns once the controller has done some later work, to show what it has not done."""
        for _ in range(3):
            self.wait_for(made_for(self.trigger(self._marker, self._marker_namespace)))

    def state(self):
        listed = self.api.request("GET", f"/api/v1/namespaces/{self.home}/configmaps").json
        return [row for item in listed["items"] if "-state-" in item["metadata"]["name"]
                for row in json.loads(item["data"]["entries.json"])]

    def is_recorded(self, policy):
        return any(row[0] == "generate" and row[1].endswith(f":{policy}") for row in self.state())

    def wait_until_recorded(self, policy):
        self.controller.wait_until(lambda: self.is_recorded(policy), f"{policy} had a record")

    def problems_of(self, policy, *texts):
        """The lines of the log that report a problem of the policy, and have the texts."""
        return [line for line in self.controller.log.splitlines()
                if all(text in line for text in (policy, "is failing", *texts))]

    def wait_for_problem(self, policy, *texts):
        self.controller.wait_until(lambda: self.problems_of(policy, *texts), f"a problem: {texts}")

    def writes_of(self, policy):
        """How many objects this process has created, updated and deleted for the policy."""
        return sum(f"policy={policy} " in line and "d an object" in line
                   for line in self.controller.log.splitlines())
