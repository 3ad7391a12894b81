"""Workloads and pods for a cluster with no controllers, and a policy that some of them fail."""

from support.admission import rule
from support.api import reference
from support.audit import requiring

NEW_PODS = [rule("", "v1", "pods", ["CREATE"])]
KINDS = {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "StatefulSet": "apps/v1",
         "DaemonSet": "apps/v1", "Job": "batch/v1", "CronJob": "batch/v1",
         "ReplicationController": "v1"}
HASH = "5d9f"


def no_host_pid(name="no-host-pid", **spec):
    return requiring(name, "!object.spec.?hostPID.orValue(false)", NEW_PODS, **spec)


def template(app, labels=None, **spec):
    return {"metadata": {"labels": {"app": app, **(labels or {})}},
            "spec": {"containers": [{"name": "app", "image": "app:1"}], **spec}}


def workload(kind, name, namespace, labels=None, **pod_spec):
    """`labels` and `pod_spec` go into the template."""
    spec = {"template": template(name, labels, **pod_spec)}
    if KINDS[kind] == "apps/v1":
        spec["selector"] = {"matchLabels": {"app": name}}
    if KINDS[kind] == "batch/v1":
        spec["template"]["spec"]["restartPolicy"] = "Never"
    if kind == "CronJob":
        spec = {"schedule": "0 0 * * *", "jobTemplate": {"spec": spec}}
    return {**reference(KINDS[kind], kind, name, namespace), "spec": spec}


def scaled(obj, replicas):
    return {**obj, "spec": {**obj["spec"], "replicas": replicas}}


def owned_by(owner, obj):
    """`owner` is as stored."""
    owners = [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True,
               "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": owners}}


def pod(name, namespace, **spec):
    made = template(name, {"pod-template-hash": HASH}, **spec)
    made["metadata"].update(name=name, namespace=namespace)
    return {"apiVersion": "v1", "kind": "Pod", **made}
