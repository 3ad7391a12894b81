"""Runs `usher audit`, straight against the API server or through a proxy that can interfere."""

import contextlib
import json
import subprocess

from support.admission import CONFIG_MAPS, json_patch, mutating_policy, validating_policy
from support.api import reference
from support.api_proxy import ApiProxy
from support.system import find_tool, unique_name, wait_until
from support.usher import usher_environment


def config_map(name, namespace, labels=None, **data):
    made = {**reference("v1", "ConfigMap", name, namespace), "data": data}
    made["metadata"]["labels"] = labels or {}
    return made


def requiring(name, expression, rules=CONFIG_MAPS, binding=None, **spec):
    return validating_policy(name, rules, binding, **spec,
                             validations=[{"expression": expression, "message": f"{name} failed"}])


def adding(name, path, value, rules=CONFIG_MAPS, binding=None, **spec):
    """`value` is an expression."""
    patch = json_patch(f"[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]")
    return mutating_policy(name, rules, binding, mutations=[patch], **spec)


def effects(report):
    """Maps the name of each listed object to its results."""
    found = {result["name"]: sorted((p["policy"], p["effect"]) for p in result["policies"])
             for result in report["results"]}
    assert len(found) == len(report["results"]), "an object is listed twice"
    return found


class Auditor:
    def __init__(self, usher, cluster, kubeconfig=None):
        self.usher, self.cluster = usher, cluster
        self.kubeconfig = kubeconfig or cluster.kubeconfig

    def words(self, *args, policies=()):
        chosen = ["-p", self.usher.write("policies.yaml", *policies)] if policies else []
        return ["audit", "--kubeconfig", self.kubeconfig, *chosen, *args]

    def run(self, *args, policies=(), status=0):
        return self.usher.run(*self.words(*args, policies=policies), status=status)

    def report(self, *args, **options):
        return json.loads(self.run("-o", "json", *args, **options).stdout)

    def start(self, *args, policies=(), **streams):
        command = [self.usher.path, *map(str, self.words(*args, policies=policies))]
        return subprocess.Popen(command, env=usher_environment(TERM="xterm"), **streams)

    def measure(self, *args, policies=(), status=0, on_line=lambda line: None):
        """Gives the output, and the peak resident memory in KiB."""
        env = usher_environment()
        # The sanitizer would hold on to what is freed.
        env["ASAN_OPTIONS"] += ":quarantine_size_mb=0"
        peak, lines = self.usher.folder / "peak", []
        # A child of this process would start with the peak of this process.
        command = [find_tool("time"), "--format=%M", f"--output={peak}", self.usher.path,
                   *map(str, self.words(*args, policies=policies))]
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              encoding="utf-8") as process:
            for line in process.stdout:
                on_line(line)
                lines.append(line)
        assert process.returncode == status
        return "".join(lines), int(peak.read_text().split()[-1])

    def _with_kubeconfig(self, change):
        config = json.loads(self.cluster.kubeconfig.read_text())
        change(config)
        return Auditor(self.usher, self.cluster,
                       self.usher.write(f"{unique_name('kubeconfig')}.json", config))

    @contextlib.contextmanager
    def allowed_only(self, *rules):
        """An Auditor with these permissions: (group, resource, verbs)."""
        name, group = unique_name("auditor"), "rbac.authorization.k8s.io"
        role = {**reference(f"{group}/v1", "ClusterRole", name),
                "rules": [{"apiGroups": [g], "resources": [r], "verbs": v} for g, r, v in rules]}
        binding = {**reference(f"{group}/v1", "ClusterRoleBinding", name),
                   "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
                   "subjects": [{"apiGroup": group, "kind": "User", "name": name}]}
        first = {"group": rules[0][0], "resource": rules[0][1], "verb": rules[0][2][0]}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview",
                  "spec": {"user": name, "resourceAttributes": first}}
        with self.cluster.objects(role, binding):
            wait_until(lambda: self.cluster.api.create(review)["status"]["allowed"], "the role")
            yield self._with_kubeconfig(lambda c: c["users"][0]["user"].update({"as": name}))

    @contextlib.contextmanager
    def relayed(self, intercept=lambda request: False):
        """An Auditor behind an ApiProxy. Its `asked` is that of the proxy."""
        with ApiProxy(self.cluster, intercept) as proxy:
            auditor = Auditor(self.usher, self.cluster, proxy.kubeconfig(self.kubeconfig))
            auditor.asked = proxy.asked
            yield auditor


def with_unavailable_api(cluster, group):
    """An `intercept` whose discovery has a group that does not answer."""
    def intercept(request):
        if request.path != "/apis":
            return False
        reply = cluster.api.request("GET", "/apis", headers={"Accept": request.headers["Accept"]})
        groups = reply.json
        groups["items"].append({"metadata": {"name": group},
                                "versions": [{"version": "v1", "freshness": "Stale"}]})
        request.reply(200, groups, {"Content-Type": reply.headers["Content-Type"]})
        return True

    return intercept
