"""Small policies that ask registries, and the reviews of pods for them."""

import json

from support.admission import kyverno_policy, rule
from support.api import reference
from support.images import PASSWORD, USER
from support.usher import review_of

PODS = [rule("", "v1", "pods")]
UNPINNED = {"mutateDigest": False, "verifyDigest": False}


def pod_with(*images, name="web", namespace="default", secrets=(), **labels):
    containers = [{"name": f"c{n}", "image": str(image)} for n, image in enumerate(images)]
    pulled_with = {"imagePullSecrets": [{"name": each} for each in secrets]} if secrets else {}
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "labels": labels},
            "spec": {"containers": containers, **pulled_with}}


def pod_review(*images, **options):
    return review_of(pod_with(*images, **options))


def secret_for(mirror, name, namespace, password=PASSWORD):
    config = {"auths": {mirror.host: {"username": USER, "password": password}}}
    return {**reference("v1", "Secret", name, namespace), "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": json.dumps(config)}}


def linux_only(name="linux", **spec):
    """Reads the metadata of every container's image."""
    check = {"expression": "object.spec.containers.all(c, "
                           "image.GetMetadata(c.image).config.os == 'linux')",
             "message": "not for Linux"}
    return kyverno_policy("Validating", name, PODS, **{"validations": [check], **spec})


def signed_by(*key_files, name="signed", namespace=None, **spec):
    """An ImageValidatingPolicy that wants a signature by any one of the keys, and pins digests."""
    ctlog = {"insecureIgnoreTlog": True}
    attestors = [{"name": f"key{n}", "cosign": {"key": {"data": path.read_text()}, "ctlog": ctlog}}
                 for n, path in enumerate(key_files)]
    names = ", ".join(f"attestors.{attestor['name']}" for attestor in attestors)
    check = {"expression": f"images.containers.all(i, verifyImageSignatures(i, [{names}]) > 0)",
             "message": "not signed"}
    return kyverno_policy("ImageValidating", name, PODS, namespace,
                          **{"attestors": attestors, "validations": [check], **spec})


def verifying(images, registry=None):
    """The flags for the pack verify-images."""
    host = (registry or images.registry).host
    return ["--pack", "verify-images", f"--set=verify-images.images={host}/*",
            f"--set=verify-images.key={images.key.read_text()}",
            "--set=verify-images.ignoreTlog=true"]
