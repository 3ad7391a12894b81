"""Debian's docker-registry, tiny images in it, and signatures by the real cosign.

Images are pushed and copied from Python, which costs far less than starting a program. Each run of
cosign that needs a private key takes a good part of a second, so tests share the signed images.
"""

import base64
import functools
import hashlib
import http.client
import json
import re
import ssl
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from support.certs import make_ca, make_leaf
from support.system import PATIENCE, Process, environment, find_tool, free_port, unique_name

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar"
LAYOUTS = ("legacy", "bundle")

USER, PASSWORD = "reader", "open-sesame"
PASSWORD_BCRYPT = "$2b$04$WNIIcjW9Fpn0cz3jn8wHUONuGta6vGEbiwELWCFLKLzaQqfrEFrsW"

# What the shared images are signed and attested with.
ANNOTATIONS = {"team": "a"}
PREDICATE_TYPE, PREDICATE = "https://example.com/test/v1", {"ok": True}


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def descriptor_of(content, media_type):
    return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}


@dataclass(frozen=True)
class Image:
    """As a string, it is the reference by tag."""
    registry: "Registry"
    path: str
    tag: str
    descriptor: dict

    def __str__(self):
        return f"{self.repository}:{self.tag}"

    @property
    def repository(self):
        return f"{self.registry.host}/{self.path}"

    @property
    def digest(self):
        return self.descriptor["digest"]

    @property
    def by_digest(self):
        return f"{self.repository}@{self.digest}"

    @property
    def pinned(self):
        return f"{self}@{self.digest}"

    def signature_tag(self, suffix=""):
        """`suffix` is ".sig", ".att", or nothing for the index of referrers."""
        return self.digest.replace(":", "-") + suffix


class RegistryContent:
    """Makes and copies images, for a class that can get and put blobs and manifests."""

    def push(self, path=None, tag="v1", config=None, **manifest):
        """A new image, unlike any other. `config` and `manifest` give further fields of those."""
        path = path or unique_name("app")
        layer = self.put_blob(path, unique_name("layer").encode(), LAYER)
        config = {"architecture": "amd64", "os": "linux", "config": {},
                  "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]}, **(config or {})}
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "layers": [layer],
                    "config": self.put_blob(path, json.dumps(config).encode(), CONFIG), **manifest}
        return Image(self, path, tag, self.put_manifest(path, manifest, tag))

    def push_index(self, path=None, tag="v1", architectures=("arm64", "amd64")):
        """An index of new images, each of which is tagged with its architecture."""
        path = path or unique_name("app")
        children = [{**self.push(path, name, {"architecture": name}).descriptor,
                     "platform": {"os": "linux", "architecture": name}} for name in architectures]
        index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": children}
        return Image(self, path, tag, self.put_manifest(path, index, tag))

    def _copy_manifest(self, image, name, path, tag=None):
        content = image.registry.get_manifest(image.path, name)
        if not content:
            return
        manifest = json.loads(content)
        for child in manifest.get("manifests", []):
            self._copy_manifest(image, child["digest"], path)
        for blob in [manifest["config"], *manifest["layers"]] if "config" in manifest else []:
            self.put_blob(path, image.registry.get_blob(image.path, blob["digest"]), None)
        self.put_manifest(path, content, tag)

    def copy_signatures(self, image, path):
        """Copies what cosign has stored about an image, in any registry, into a repository."""
        for tag in map(image.signature_tag, ("", ".sig", ".att")):
            self._copy_manifest(image, tag, path, tag)

    def copy(self, image, path=None, tag=None, signatures=True):
        """Copies an image of any registry into this one. It also serves to move a tag."""
        copied = replace(image, registry=self, path=path or unique_name("app"),
                         tag=tag or image.tag)
        self._copy_manifest(image, image.digest, copied.path, copied.tag)
        if signatures:
            self.copy_signatures(image, copied.path)
        return copied


class Registry(Process, RegistryContent):
    """A registry, for a `with` block. A private one has TLS, and wants USER and PASSWORD.

    `flags` are those with which usher reaches it. For a private one, `ca_file` and `config_file`
    are their values. With `storage_url`, it redirects requests for blobs there.
    """

    def __init__(self, folder, private=False, address="127.0.0.1", storage_url=None):
        self.folder, self.private = Path(folder), private
        self.host = f"{address}:{free_port()}"
        config = {"version": "0.1", "log": {"level": "error"}, "http": {"addr": self.host},
                  "storage": {"inmemory": {}, "delete": {"enabled": True}}}
        self.flags, self._headers = ["--plain-http", self.host], {}
        if storage_url:
            config["middleware"] = {
                "storage": [{"name": "redirect", "options": {"baseurl": storage_url}}]}
        if private:
            self._make_private(config, address)
        (self.folder / "registry.yml").write_text(json.dumps(config))
        super().__init__([find_tool("docker-registry"), "serve", self.folder / "registry.yml"],
                         self.folder / "registry.log")

    def _make_private(self, config, address):
        ca = make_ca(self.folder)
        leaf = make_leaf(self.folder, ca, hosts=[address])
        (self.folder / "htpasswd").write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
        config["http"]["tls"] = {"certificate": str(leaf.cert), "key": str(leaf.key)}
        config["auth"] = {"htpasswd": {"realm": "test", "path": str(self.folder / "htpasswd")}}
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        self.ca_file, self.config_file = ca.cert, self.folder / "config.json"
        self.config_file.write_text(json.dumps({"auths": {self.host: {"auth": login}}}))
        self.flags = ["--registry-ca", self.ca_file, "--registry-config", self.config_file]
        self._headers = {"Authorization": f"Basic {login}"}
        self._context = ssl.create_default_context(cafile=self.ca_file)

    def __enter__(self):
        def answers():
            try:
                return self.request("GET", "/v2/")
            except OSError:
                return None
        self.wait_until(answers, "the registry answered")
        return self

    def __exit__(self, *_):
        self.stop()

    def request(self, method, path, body=None, headers=None, missing_ok=False):
        """Gives the headers and the body of the reply, or None for a 404 that is allowed."""
        connection = (http.client.HTTPSConnection(self.host, context=self._context)
                      if self.private else http.client.HTTPConnection(self.host))
        try:
            connection.request(method, path, body, {**self._headers, **(headers or {})})
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        if missing_ok and reply.status == 404:
            return None
        assert reply.status < 300, f"{method} {path}: {reply.status} {content!r}"
        return reply.headers, content

    def usher_requests(self):
        """Each request of usher's so far, as "METHOD PATH"."""
        # The registry logs a request after it has answered, so this waits for a later one.
        mark = unique_name("mark")
        self.request("GET", f"/v2/?{mark}")
        self.wait_for_log(mark)
        return re.findall(r'"(\w+ \S+) HTTP/[\d.]+" .*"usher[^"]*"$', self.log, re.MULTILINE)

    def pull_secret(self, name):
        """The Secret that opens a private registry."""
        return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                "type": "kubernetes.io/dockerconfigjson",
                "stringData": {".dockerconfigjson": self.config_file.read_text()}}

    def put_blob(self, path, content, media_type):
        """Gives the descriptor, as put_manifest does."""
        headers, _ = self.request("POST", f"/v2/{path}/blobs/uploads/")
        upload = headers["Location"].split(self.host, 1)[1]
        self.request("PUT", f"{upload}&digest={digest_of(content)}", content)
        return descriptor_of(content, media_type)

    def put_manifest(self, path, manifest, tag=None):
        """`manifest` is bytes, or an object to write as JSON."""
        content = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
        media_type = json.loads(content).get("mediaType", MANIFEST)
        self.request("PUT", f"/v2/{path}/manifests/{tag or digest_of(content)}", content,
                     {"Content-Type": media_type})
        return descriptor_of(content, media_type)

    def get_blob(self, path, digest):
        return self.request("GET", f"/v2/{path}/blobs/{digest}")[1]

    def get_manifest(self, path, name):
        """Its bytes, or None."""
        reply = self.request("GET", f"/v2/{path}/manifests/{name}", missing_ok=True,
                             headers={"Accept": f"{MANIFEST}, {INDEX}"})
        return reply and reply[1]


class Cosign:
    """Signs with keys of its own, and with no transparency log. `layout` is one of LAYOUTS."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def run(self, *args, **variables):
        result = subprocess.run(
            [find_tool("cosign"), *map(str, args)], cwd=self.folder, capture_output=True, text=True,
            env=environment(HOME=self.folder, COSIGN_PASSWORD="", **variables),
            stdin=subprocess.DEVNULL, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def public_key(self, key="ours"):
        """The path of a public key. Its pair is made when the name is first used."""
        path = self.folder / f"{key}.pub"
        if not path.exists():
            self.run("generate-key-pair", "--output-key-prefix", key)
        return path

    def signing_flags(self, key="ours"):
        return ["--yes", "--key", self.public_key(key).with_suffix(".key"),
                "--use-signing-config=false", "--tlog-upload=false"]

    def _store(self, command, image, layout, key, *flags):
        assert layout in LAYOUTS
        registry = image.registry
        self.run(command, *self.signing_flags(key), *flags, image.by_digest,
                 f"--new-bundle-format={str(layout == 'bundle').lower()}",
                 DOCKER_CONFIG=registry.folder,
                 **({"SSL_CERT_FILE": registry.ca_file} if registry.private else {}))
        return image

    def sign(self, image, layout, key="ours", annotations=None):
        pairs = [f"--annotations={name}={value}" for name, value in (annotations or {}).items()]
        return self._store("sign", image, layout, key, *pairs)

    def attest(self, image, layout, predicate_type, predicate, key="ours"):
        (self.folder / "predicate.json").write_text(json.dumps(predicate))
        return self._store("attest", image, layout, key, "--type", predicate_type,
                           "--predicate", "predicate.json")


class SharedImages:
    """Images that are made when first asked for. Change a copy of one, and never the image."""

    def __init__(self, registry, cosign):
        self.registry, self.cosign = registry, cosign

    @property
    def key(self):
        """The path of the public key that has signed and attested them."""
        return self.cosign.public_key()

    @functools.cache
    def unsigned(self):
        return self.registry.push("unsigned")

    @functools.cache
    def signed(self, layout):
        """It has ANNOTATIONS."""
        return self.cosign.sign(self.registry.push(f"signed-{layout}"), layout,
                                annotations=ANNOTATIONS)

    @functools.cache
    def signed_by_another(self, layout):
        """Its key is cosign.public_key("theirs")."""
        return self.cosign.sign(self.registry.push(f"theirs-{layout}"), layout, key="theirs")

    @functools.cache
    def attested(self, layout):
        """A copy of the signed image, which also has PREDICATE, of PREDICATE_TYPE."""
        copied = self.registry.copy(self.signed(layout), f"attested-{layout}")
        return self.cosign.attest(copied, layout, PREDICATE_TYPE, PREDICATE)
