"""Runs `usher controller`, and makes the ServiceAccount that it runs under."""

import contextlib
import re
import signal
import ssl
import urllib.error
import urllib.request
from pathlib import Path

from support.api import reference, succeeded
from support.system import PATIENCE, Process, free_port, unique_name
from support.usher import find_usher, usher_environment

RBAC = "rbac.authorization.k8s.io"


def rule(group, resources, verbs, names=()):
    """An RBAC rule. `resources` and `verbs` are words separated by spaces."""
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(),
            **({"resourceNames": list(names)} if names else {})}


def own_rules(name="usher"):
    """What docs/controller.md says that every controller needs in its own namespace."""
    kept = [f"{name}-status", *(f"{name}-state-{shard}" for shard in range(16))]
    return [rule("", "configmaps", "get list watch"),
            rule("", "configmaps", "create update patch delete", kept),
            rule("", "events", "create"),
            rule("coordination.k8s.io", "leases", "get create update", [f"{name}-controller"])]


READ_NAMESPACES = rule("", "namespaces", "get list watch")


def adoption_rules(*engines):
    """What it needs in the whole cluster for --adopt with each of `engines`."""
    rules = [rule("admissionregistration.k8s.io",
                  "validatingwebhookconfigurations mutatingwebhookconfigurations", "list watch"),
             rule("", "events", "create")]
    groups = {"kyverno": ["policies.kyverno.io", "kyverno.io"],
              "gatekeeper": [f"{part}.gatekeeper.sh" for part in
                             ("templates", "constraints", "mutations", "expansion", "config")]}
    for group in (group for engine in engines for group in groups[engine]):
        rules += [rule(group, "*", "get list watch"), rule(group, "*/status", "patch")]
    if "gatekeeper" in engines:
        rules.append(rule("apiextensions.k8s.io", "customresourcedefinitions", "create"))
    return rules


class ControllerAccount:
    """A ServiceAccount in a fresh namespace, with own_rules there and `rules` in the cluster.

    Use it in a `with`, and give `flags` to a Controller. `role` is its ClusterRole.
    """

    def __init__(self, cluster, rules=(), name="usher"):
        self.cluster, self.name, self._rules = cluster, name, list(rules)
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        api, self.namespace = self.cluster.api, self.cluster.namespace()
        account = api.create(reference("v1", "ServiceAccount", "controller", self.namespace))
        self.user = f"system:serviceaccount:{self.namespace}:controller"
        self._grant("Role", own_rules(self.name), self.namespace)
        self.role = self._grant("ClusterRole", self._rules, None)
        asked = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}}
        token = succeeded(api.request("POST", api.url(account, subresource="token"), asked))
        self.token = token["status"]["token"]
        self.kubeconfig = self.cluster.write_kubeconfig(self.namespace, {"token": self.token})
        self.flags = ["--kubeconfig", self.kubeconfig, "--usher-namespace", self.namespace,
                      "--name", self.name]
        self.lease = reference("coordination.k8s.io/v1", "Lease", f"{self.name}-controller",
                               self.namespace)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _grant(self, kind, rules, namespace):
        role = {**reference(f"{RBAC}/v1", kind, self.namespace, namespace), "rules": rules}
        binding = {**reference(f"{RBAC}/v1", f"{kind}Binding", self.namespace, namespace),
                   "roleRef": {"apiGroup": RBAC, "kind": kind, "name": self.namespace},
                   "subjects": [{"kind": "User", "name": self.user}]}
        return self._stack.enter_context(self.cluster.objects(role, binding))[0]

    def set_rules(self, rules):
        """Replaces the rules of its ClusterRole."""
        self.cluster.api.patch(self.role, {"rules": list(rules)})

    def free_lease(self):
        """After Controller.kill, lets the next one lead without waiting."""
        self.cluster.api.try_patch(self.lease, {"spec": {"holderIdentity": ""}})


class Controller(Process):
    """`usher controller` on a free port.

    It is ready at the start of a `with` block, as the leader or as a standby. Unless it was killed,
    it must end cleanly at the end of the block.
    """

    def __init__(self, folder, *args, env=None, program=None):
        self.port, self._was_killed = free_port(), False
        log = Path(folder, unique_name("controller") + ".log")
        super().__init__([program or find_usher(), "controller", "--port", self.port, *args], log,
                         usher_environment(**(env or {})))

    def __enter__(self):
        try:
            self.wait_until(lambda: self.get("/readyz")[0] == 200, "it was ready")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.send_signal(signal.SIGCONT)
        status = self.stop()
        assert status == 0 or self._was_killed, (
            f"usher controller ended with status {status}:\n{self.log[-6000:]}")

    def kill(self):
        self._was_killed = True
        self.stop(signal.SIGKILL)

    def get(self, path, body=None):
        """The status and the text of the answer; status 0 if there is none."""
        context = ssl.create_default_context()  # no file has the CA of its certificate
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=context))
        try:
            with opener.open(f"https://127.0.0.1:{self.port}{path}", body, PATIENCE) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as reply:
            return reply.code, reply.read().decode()
        except OSError:
            return 0, ""

    def metric(self, name, **labels):
        """The sum of the samples of usher_controller_NAME that have those labels."""
        samples = re.findall(rf"^usher_controller_{name}(\{{.*\}})? (\S+)$",
                             self.get("/metrics")[1], re.M)
        return sum(float(value) for has, value in samples
                   if all(f'{label}="{text}"' in has for label, text in labels.items()))

    def wait_until_leader(self):
        self.wait_until(lambda: self.metric("leader") == 1, "it was the leader")
