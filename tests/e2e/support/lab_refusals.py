"""Scenes for support/lab.py in which every webhook answers, and requests fail all the same.

Each scene has a Namespace of its own name. Its webhooks are the configurations NAME, NAME-2, NAME-3
and so on, which the API server calls in that order.
"""

from support import lab_faults as faults
from support.admission import rule
from support.api import reference
from support.lab import Lab, bundle, pod_in
from support.lab_responses import add, annotate, deny, patching
from support.lab_servers import respond

PODS = [rule("", "v1", "pods", ["CREATE"])]
DEPLOYMENTS = [rule("apps", "v1", "deployments")]
SCALES = [rule("apps", "v1", "deployments/scale", ["UPDATE"])]
RESTRICTED = {"runAsNonRoot": True, "allowPrivilegeEscalation": False,
              "capabilities": {"drop": ["ALL"]}}
SMALL = {"limits": {"cpu": "10m", "memory": "16Mi"}}
MOUNT = {"name": "certs", "mountPath": "/certs"}


class TokenLab(Lab):
    """As in a real cluster, pods get the token volume."""

    disabled_plugins = ""

    def site(self, name, labels=None):
        made = super().site(name, labels)
        self.api.create(reference("v1", "ServiceAccount", "default", name))
        return made


def obj(review):
    return review["request"]["object"]


class Scene:
    """One server, at one pod's address, that answers for all the scene's webhooks."""

    def __init__(self, lab, name, by_url=False):
        self.lab, self.name, self.by_url, self.hooks = lab, name, by_url, []
        self.site = lab.site(name)
        self.site.add_service()
        self._address = self.site.add_pod(listen=None)["status"]["podIP"]
        self._cert = lab.certificate([self.site.host, self._address])
        self.site.publish()
        self._ports = []

    def webhook(self, answer, rules=PODS, phase="Mutating", by_url=None, **fields):
        """Registers one more webhook, with a port of its own."""
        lab, number = self.lab, len(self.hooks) + 1
        name, port = self.name + (f"-{number}" if number > 1 else ""), 9442 + number
        server = lab.serve(self._address, port, cert=self._cert, answer=answer)
        self._ports.append({"name": f"p{number}", "port": port, "targetPort": port})
        lab.api.patch(self.site.service, {"spec": {"ports": self._ports}})
        self.site.publish()
        client = self.site.client(port=port)
        if self.by_url if by_url is None else by_url:
            client = {"url": f"https://{self._address}:{port}/hook",
                      "caBundle": bundle(lab.webhook_ca)}
        self.hooks.append(server)
        lab.api.create({
            **reference("admissionregistration.k8s.io/v1", f"{phase}WebhookConfiguration", name),
            "webhooks": [{"name": f"{name}.lab.test", "clientConfig": client, "rules": rules,
                          "sideEffects": "None", "admissionReviewVersions": ["v1"],
                          "namespaceSelector": faults.named(self.name), **fields}]})
        return self

    def validator(self, answer, rules=PODS, **fields):
        return self.webhook(answer, rules, "Validating", **fields)

    def create(self, api_version, kind, name="it", metadata=None, **body):
        made = {**reference(api_version, kind, name, self.name), **body}
        made["metadata"].update(metadata or {})
        return self.lab.api.create(made)

    def deployment(self, labels=None, annotations=None, **container):
        made = faults.deployment("shop", self.name, labels, **container)
        made["spec"]["template"]["metadata"]["annotations"] = annotations
        self.stored = self.lab.api.create(made)
        return self

    def enforce(self, level="restricted"):
        self.lab.api.patch(reference("v1", "Namespace", self.name), {
            "metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}})
        return self

    def quota(self, hard, used="0"):
        """No controller runs here, so this writes the status too."""
        quota = self.create("v1", "ResourceQuota", spec={"hard": hard})
        self.lab.api.patch(quota, {"status": {"hard": hard, "used": dict.fromkeys(hard, used)}},
                           subresource="status")
        return self

    def limit_range(self, **limits):
        self.create("v1", "LimitRange", spec={"limits": [{"type": "Container", **limits}]})
        return self

    def delete_with_finalizer(self, api_version="v1", kind="ConfigMap", **body):
        self.stored = self.create(api_version, kind, metadata={"finalizers": ["lab.test/keep"]},
                                  **body)
        assert self.lab.api.try_delete(self.stored).ok
        return self

    def new_pod(self, **spec):
        pod = pod_in(self.name)
        return self.lab.api.dry_run({**pod, "spec": {**pod["spec"], **spec}})

    def scale(self, replicas=2):
        return self.lab.api.try_patch(self.stored, {"spec": {"replicas": replicas}},
                                      subresource="scale", dryRun="All")

    def update(self):
        return self.lab.api.try_patch(self.stored, {"metadata": {"labels": {"a": "b"}}},
                                      dryRun="All")

    def finalize(self):
        return self.lab.api.try_patch(self.stored, {"metadata": {"finalizers": None}}, dryRun="All")


# ---- Answers ----

def append(holder, path, item):
    """The operation that adds to a list which may be missing."""
    return add(f"{path}/-", item) if path.split("/")[-1] in holder else add(path, [item])


def sidecar(name="proxy", **fields):
    """Adds a container once. Unless `fields` override it, every namespace's rules accept that."""
    container = {"name": name, "image": "proxy:1", "securityContext": RESTRICTED,
                 "resources": SMALL, **fields}

    def answer(review):
        names = [each["name"] for each in obj(review)["spec"]["containers"]]
        return respond(review, None if name in names else [add("/spec/containers/-", container)])
    return answer


def mount(with_volume=True, looks=True):
    def answer(review):
        spec, patch = obj(review)["spec"], []
        first = spec["containers"][0]
        if with_volume and "certs" not in [each["name"] for each in spec.get("volumes", [])]:
            patch.append(append(spec, "/spec/volumes", {"name": "certs", "emptyDir": {}}))
        if not looks or MOUNT not in first.get("volumeMounts", []):
            patch.append(append(first, "/spec/containers/0/volumeMounts", MOUNT))
        return respond(review, patch)
    return answer


def append_volume(review):
    """Takes it for granted that the pod has volumes."""
    names = [each["name"] for each in obj(review)["spec"].get("volumes", [])]
    volume = {"name": "certs", "emptyDir": {}}
    return respond(review, None if "certs" in names else [add("/spec/volumes/-", volume)])


def label(key, value):
    return lambda review: respond(review, [add("/metadata/labels", {
        **obj(review)["metadata"].get("labels", {}), key: value})])


def when(condition, answer):
    return lambda review: answer(review) if condition(review) else respond(review)


def denying(message):
    return lambda review: deny(review, message)


def is_kind(kind):
    return lambda review: review["request"]["kind"]["kind"] == kind


def is_update(review):
    return review["request"]["operation"] == "UPDATE"


def is_nameless(review):
    return "name" not in obj(review)["metadata"]


def opts_in(review):
    return "inject" in obj(review)["metadata"].get("annotations", {})


def has_proxy(review):
    return "proxy" in [each["name"] for each in obj(review)["spec"]["containers"]]


def limit_replicas(review):
    too_many = obj(review)["spec"].get("replicas", 0) > 5
    return deny(review, "expected at most 5 replicas, got more") if too_many else respond(review)


NUMBER_LABEL = label("version", 1)
DANGLING_MOUNT = mount(with_volume=False)
PRIVILEGED = sidecar(securityContext={"privileged": True})
GREEDY = sidecar(resources={"limits": {"cpu": "2", "memory": "16Mi"}})
NO_DECODER = denying("unable to decode autoscaling/v1, Kind=Scale into *v1.Deployment")
HARMLESS = annotate
REPLACE_VOLUMES = patching(add("/spec/volumes", [{"name": "certs", "emptyDir": {}}]))
