"""Webhook servers for support/lab.py, sound or broken, and certificates with any dates."""

import base64
import contextlib
import datetime
import ipaddress
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from support.certs import Certificate, openssl
from support.system import unique_name

SIGNER = """
[ca]
default_ca = signer
[signer]
database = {home}/index
new_certs_dir = {home}
rand_serial = yes
default_md = sha256
policy = any
copy_extensions = copyall
[any]
commonName = supplied
[req]
distinguished_name = any
"""


def certificate(folder, issuer=None, hosts=(), days=(-1, 365), name=None, usage=None):
    """Valid between two numbers of days from now. With no `issuer` it is a CA."""
    home = Path(folder, unique_name("cert"))
    home.mkdir()
    (home / "index").touch()
    (home / "conf").write_text(SIGNER.format(home=home))
    made = Certificate(home / "tls.crt", home / "tls.key")
    names = []
    for host in hosts:
        try:
            names.append(f"IP:{ipaddress.ip_address(host)}")
        except ValueError:
            names.append(host if host.startswith("URI:") else f"DNS:{host}")
    extensions = [f"basicConstraints=critical,CA:{'FALSE' if issuer else 'TRUE'}",
                  *([f"subjectAltName={','.join(names)}"] if names else []),
                  *([f"extendedKeyUsage={usage}"] if usage else [])]
    openssl("req", "-new", "-config", home / "conf", "-newkey", "ec", "-pkeyopt",
            "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name or home.name}",
            "-keyout", made.key, "-out", home / "request",
            *(word for extension in extensions for word in ("-addext", extension)))
    now = datetime.datetime.now(datetime.timezone.utc)
    start, end = (f"{now + datetime.timedelta(days=count):%Y%m%d%H%M%SZ}" for count in days)
    signer = ["-cert", issuer.cert] if issuer else ["-selfsign"]
    openssl("ca", "-batch", "-notext", "-config", home / "conf", *signer,
            "-keyfile", (issuer or made).key, "-startdate", start, "-enddate", end,
            "-in", home / "request", "-out", made.cert)
    return made


def respond(review, patch=None, **response):
    """A sound answer to an AdmissionReview, which allows unless told otherwise."""
    if patch is not None:
        response = {"patchType": "JSONPatch",
                    "patch": base64.b64encode(json.dumps(patch).encode()).decode(), **response}
    return {"apiVersion": review["apiVersion"], "kind": review["kind"],
            "response": {"uid": review["request"]["uid"], "allowed": True, **response}}


def allow(review):
    """What a healthy webhook does, be it for admission or for conversion."""
    if review["kind"] != "ConversionReview":
        return respond(review)
    request = review["request"]
    objects = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": {
        "uid": request["uid"], "convertedObjects": objects, "result": {"status": "Success"}}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _send(self, status, body):
        kind = "text/plain" if isinstance(body, str) else "application/json"
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self._send(404, "404 page not found")

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.path not in (None, self.path.split("?")[0]):
            return self.do_GET()
        self.server.reviews.append(review)
        answer = self.server.answer(review)
        self._send(*(answer if isinstance(answer, tuple) else (200, answer)))

    def log_message(self, *_):
        pass


class WebhookServer:
    """Serves `path`, or any if it is None, on a bound socket, and keeps the `reviews` that it gets.

    `answer(review)` gives a body (an object, or text), or a pair of a status and a body. With no
    `cert` it speaks plain HTTP, and with `client_ca` it demands a certificate. `raw(connection)`
    takes the place of all that.
    """

    def __init__(self, listener, cert=None, answer=allow, path="/hook", client_ca=None, raw=None):
        self.answer, self.path, self.reviews = answer, path, []
        self._listener, self._raw, self._context, self._connections = listener, raw, None, []
        if cert:
            self.present(cert)
        if client_ca:
            self._context.verify_mode = ssl.CERT_REQUIRED
            self._context.load_verify_locations(client_ca.cert)
        listener.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def present(self, cert):
        """On connections from now on."""
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(cert.cert, cert.key)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept(),
                                 daemon=True).start()

    def _serve(self, connection, address):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            self._connections.append(stack.enter_context(connection))
            if self._raw:
                return self._raw(connection)
            if self._context:
                connection = stack.enter_context(self._context.wrap_socket(
                    connection, server_side=True, do_handshake_on_connect=False))
                self._connections.append(connection)
                try:
                    connection.do_handshake()
                except ssl.SSLError as error:
                    # Closing on unread bytes would reset the connection, and lose the alert.
                    about_certificate = "CERTIFICATE" in (error.reason or "")
                    while about_certificate and socket.socket.recv(connection, 4096):
                        pass
                    return
            _Handler(connection, address, self)

    def close(self):
        """As when the process ends: open connections go too."""
        for each in (self._listener, *self._connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(each, socket.SHUT_RDWR)
        self._listener.close()
