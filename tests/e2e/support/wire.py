"""What the tests of `usher serve` share: a bare connection, metrics, and two small policies."""

import http.client
import json
import socket
import ssl

from support.admission import json_patch, mutating_policy, rule, validating_policy
from support.https import Reply
from support.system import PATIENCE
from support.usher import review_of

CONFIG_MAPS = [rule("", "v1", "configmaps")]


def forbid(key, name="forbid", **spec):
    """Denies a ConfigMap that has this key in its data."""
    validation = {"expression": f"!('{key}' in object.data)", "message": f"no {key}"}
    return validating_policy(name, CONFIG_MAPS, **{"validations": [validation], **spec})


def stamp():
    """Adds the key `stamp` to a ConfigMap's data."""
    patch = json_patch("[JSONPatch{op: 'add', path: '/data/stamp', value: 'yes'}]")
    return mutating_policy("stamp", CONFIG_MAPS, mutations=[patch])


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {"name": "settings", "namespace": "default"}, "data": data}


def review_bytes(size=None, uid="test", **data):
    """The review of a ConfigMap, filled to `size` bytes if that is given."""
    def encode(filler):
        return json.dumps(review_of(config_map(filler=filler, **data), uid=uid)).encode()
    return encode("x" * (size - len(encode(""))) if size else "")


def zeros(count, **data):
    """A review that grows the most when it is parsed: two bytes become a value of sixteen."""
    return review_bytes(**data).replace(b'"data"', b'"list": [' + b"0," * count + b'0], "data"')


def head(length=None, path="/validate", method="POST", **fields):
    """A request's head. A field's underscores become dashes."""
    if length is not None:
        fields["Content_Length"] = length
    lines = [f"{method} {path} HTTP/1.1", "Host: localhost",
             *(f"{name.replace('_', '-')}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def post(body, **options):
    return head(len(body), **options) + body


def chunked(body, size):
    pieces = [body[at:at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


class Wire:
    """One verified TLS connection that sends exactly the bytes it is given."""

    def __init__(self, server, host="127.0.0.1", name=None, identity=None, ca_file=None):
        context = ssl.create_default_context(cafile=ca_file or server.ca_file)
        if identity:
            context.load_cert_chain(identity.cert, identity.key)
        plain = socket.create_connection((host, server.port), PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = context.wrap_socket(plain, server_hostname=name or host)
        self._file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)
        return self

    def reply(self, has_body=True):
        status = int(self._file.readline().split()[1])
        headers = http.client.parse_headers(self._file)
        length = int(headers.get("Content-Length", 0)) if has_body else 0
        return Reply(status, headers, self._file.read(length).decode())

    def ask(self, data):
        return self.send(data).reply()

    def begin(self, length):
        """Sends a review's head, and returns once the server is waiting for its body."""
        assert self.ask(head(length, Expect="100-continue")).status == 100
        return self

    def is_closed(self):
        """Waits until the server sends more, or closes."""
        return self._file.read(1) == b""


def metrics(server):
    """Each sample's value, by its name with its labels."""
    lines = server.client.request("GET", "/metrics").text.splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def wait_for_metric(server, name, value):
    server.wait_until(lambda: metrics(server).get(name) == value, f"{name} was {value}")
