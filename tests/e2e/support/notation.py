"""Signs images as Notation does, with JWS. Neither Debian nor conda-forge has Notation itself."""

import base64
import datetime
import json
from dataclasses import replace
from pathlib import Path

from support.certs import der_base64, make_ca, make_code_signer, openssl
from support.images import INDEX, MANIFEST
from support.system import unique_name

SIGNATURE = "application/vnd.cncf.notary.signature"
SCHEME = "io.cncf.notary.signingScheme"


def add_referrer(image, artifact_type, content, media_type="application/json", first=""):
    """Pushes an artifact about an image, lists it at the fallback tag, and gives it as an Image.

    `first` is JSON text that goes before the manifest's own members.
    """
    registry, path = image.registry, image.path
    manifest = json.dumps({
        "schemaVersion": 2, "mediaType": MANIFEST, "artifactType": artifact_type,
        "config": registry.put_blob(path, b"{}", "application/vnd.oci.empty.v1+json"),
        "layers": [registry.put_blob(path, content, media_type)], "subject": image.descriptor})
    descriptor = registry.put_manifest(path, manifest.replace("{", "{" + first, 1).encode())
    listed = json.loads(registry.get_manifest(path, image.signature_tag()) or "{}")
    entries = [*listed.get("manifests", []), {**descriptor, "artifactType": artifact_type}]
    registry.put_manifest(path, {"schemaVersion": 2, "mediaType": INDEX, "manifests": entries},
                          image.signature_tag())
    return replace(image, tag=None, descriptor=descriptor)


def _url_base64(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def _fixed_width(der):
    """The two integers of a P-256 signature in DER, whose lengths each take one byte."""
    r, s = der[4:4 + der[3]], der[6 + der[3]:]
    return b"".join(int.from_bytes(number, "big").to_bytes(32, "big") for number in (r, s))


class Notary:
    """A CA, whose certificate `ca.cert` is the trust store, and a signer under it."""

    def __init__(self, folder):
        name = unique_name("notary")
        self.ca = make_ca(folder, f"{name}-ca")
        self._signer, self._input = make_code_signer(folder, self.ca, name), Path(folder, name)
        self._chain = [der_base64(self._signer.cert), der_base64(self.ca.cert)]

    def sign(self, image, annotations=None):
        """`image` may also be what add_referrer gave."""
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds")
        protected, payload = (_url_base64(json.dumps(part).encode()) for part in (
            {"alg": "ES256", "crit": [SCHEME], "cty": "application/vnd.cncf.notary.payload.v1+json",
             SCHEME: "notary.x509", "io.cncf.notary.signingTime": now},
            {"targetArtifact": {**image.descriptor,
                                **({"annotations": annotations} if annotations else {})}}))
        self._input.write_text(f"{protected}.{payload}")
        signature = _fixed_width(openssl("dgst", "-sha256", "-sign", self._signer.key, self._input))
        envelope = {"payload": payload, "protected": protected, "header": {"x5c": self._chain},
                    "signature": _url_base64(signature)}
        add_referrer(image, SIGNATURE, json.dumps(envelope).encode(), "application/jose+json")
        return image
