"""Certificates for test servers and clients, made by the openssl program."""

import base64
import ipaddress
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.system import find_tool


@dataclass
class Certificate:
    cert: Path
    key: Path


def openssl(*args):
    return subprocess.run([find_tool("openssl"), *map(str, args)], check=True,
                          capture_output=True).stdout


def der_base64(cert):
    return base64.b64encode(openssl("x509", "-in", cert, "-outform", "DER")).decode()


def _issue(folder, name, subject, *options):
    made = Certificate(Path(folder, f"{name}.crt"), Path(folder, f"{name}.key"))
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-days", "2", "-subj", subject, "-keyout", made.key, "-out", made.cert, *options)
    return made


def _alternative_name(host):
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"


def make_ca(folder, name="ca", issuer=None):
    return _issue(folder, name, f"/CN={name}", "-addext", "keyUsage=critical,keyCertSign",
                  *(["-CA", issuer.cert, "-CAkey", issuer.key] if issuer else []))


def make_code_signer(folder, ca, name="signer"):
    return _issue(folder, name, f"/CN={name}", "-CA", ca.cert, "-CAkey", ca.key,
                  "-addext", "basicConstraints=critical,CA:FALSE",
                  "-addext", "keyUsage=critical,digitalSignature",
                  "-addext", "extendedKeyUsage=codeSigning")


def make_leaf(folder, ca, name="tls", hosts=("localhost", "127.0.0.1"), subject=None):
    """Good for a server and for a client."""
    return _issue(folder, name, subject or f"/CN={name}", "-CA", ca.cert, "-CAkey", ca.key,
                  "-addext", "basicConstraints=critical,CA:FALSE",
                  "-addext", "subjectAltName=" + ",".join(map(_alternative_name, hosts)))
