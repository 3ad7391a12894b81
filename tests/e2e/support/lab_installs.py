"""Brings up a product's manifests in support/lab.py, healthy, with a stand-in for each server."""

import gzip
import json

from support.api import reference
from support.lab import CONFIGURATIONS, Webhook, bundle
from support.system import ROOT, wait_until

REAL_INSTALLS = ROOT.parent / "shared" / "cases" / "installs"
CRD = "CustomResourceDefinition"


def real_installs():
    """The objects of all the products in ../shared."""
    return [item for path in sorted(REAL_INSTALLS.glob("*.json.gz"))
            for item in json.loads(gzip.decompress(path.read_bytes()))["items"]]


def _clients(obj):
    conversion = obj.get("spec", {}).get("conversion", {}).get("webhook")
    return [each["clientConfig"] for each in obj.get("webhooks", [conversion]) if each]


def _start_server(lab, objects, namespace, name):
    """Creates the pods of the Deployment behind a Service, each answering on any path."""
    def find(kind, test):
        return next(obj for obj in objects if obj["kind"] == kind
                    and obj["metadata"]["namespace"] == namespace and test(obj))
    hook = Webhook(lab, namespace)
    hook.service = find("Service", lambda obj: obj["metadata"]["name"] == name)
    hook.host = f"{name}.{namespace}.svc"
    selector = hook.service["spec"]["selector"].items()
    workload = find("Deployment",
                    lambda obj: selector <= obj["spec"]["template"]["metadata"]["labels"].items())
    template, replica_set = workload["spec"]["template"], f"{workload['metadata']['name']}-5d9"
    target = next(port["targetPort"] for port in hook.service["spec"]["ports"]
                  if port["port"] == 443)
    named = {port.get("name"): port["containerPort"]
             for each in template["spec"]["containers"] for port in each.get("ports", [])}
    for number in range(workload["spec"].get("replicas", 1)):
        hook.add_pod(named.get(target, target), path=None, spec=template["spec"], metadata={
            "name": f"{replica_set}-{number}",
            "labels": {**template["metadata"]["labels"], "pod-template-hash": "5d9"},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "uid": "1",
                                 "name": replica_set, "controller": True}]})
    hook.publish()
    return hook


def install(lab, objects):
    """Returns the Webhook of each server, by its namespace."""
    servers = set()
    for client in (client for obj in objects for client in _clients(obj)):
        client["caBundle"] = bundle(lab.webhook_ca)
        servers.add((client["service"]["namespace"], client["service"]["name"]))
    namespaces = {obj["metadata"].get("namespace") for obj in objects} - {None}
    given = {obj["metadata"]["name"]: obj for obj in objects if obj["kind"] == "Namespace"}
    for name in namespaces | set(given):
        lab.api.create(given.get(name, reference("v1", "Namespace", name)))
    for obj in objects:
        if obj["kind"] not in ("Namespace", *CONFIGURATIONS):
            lab.api.create(obj)
    hooks = {namespace: _start_server(lab, objects, namespace, name)
             for namespace, name in sorted(servers)}

    def all_are_served():
        lab.api.forget_discovery()
        return all(lab.api.discover(f"{spec['group']}/{version['name']}", spec["names"]["kind"])
                   for spec in (obj["spec"] for obj in objects if obj["kind"] == CRD)
                   for version in spec["versions"] if version["served"])
    wait_until(all_are_served, "the CRDs to be served")
    for obj in objects:
        if obj["kind"] in CONFIGURATIONS:
            lab.api.create(obj)
    lab.settle()
    return hooks
