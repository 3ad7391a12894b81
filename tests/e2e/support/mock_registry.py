"""The one mock registry, for what docker-registry cannot do.

    with MockRegistry(folder, upstream=registry, auth="bearer") as mock:
        image = mock.view(images.signed("bundle"))   # or mock.copy(...), or mock.push()
        mock.on("/blobs/", status(429, {"Retry-After": "1"}), times=1)
        held = mock.hold("/manifests/")              # held.wait_for(1); held.release()
        usher("verify", "--image", image, *mock.flags, ...)
        mock.paths()                                 # what was asked for
"""

import base64
import json
import re
import threading
from dataclasses import dataclass, replace
from email.message import Message
from urllib.parse import parse_qs, urlsplit

from support.certs import make_ca, make_leaf
from support.images import (INDEX, MANIFEST, PASSWORD, USER, RegistryContent, descriptor_of,
                            digest_of)
from support.middlemen import Listener, Scripted
from support.system import PATIENCE, unique_name


def basic(user, password):
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def error_body(code, message):
    return {"errors": [{"code": code, "message": message}]}


# An action takes the request, and answers it or leaves that to the mock by returning PASS.
PASS = object()


def status(code, headers=None, body=""):
    return lambda request: request.reply(code, body, headers)


def redirect(base, code=307, query=""):
    """To the same path at `base`, such as another mock's `url`."""
    return lambda request: request.reply(code, "", {"Location": base + request.path + query})


def endless(code=200, headers=None):
    """A body that goes on until the client hangs up."""
    def action(request):
        request.send_response(code)
        for name, value in {"Transfer-Encoding": "chunked", **(headers or {})}.items():
            request.send_header(name, value)
        request.end_headers()
        while True:
            request.wfile.write(b"8000\r\n" + b" " * 0x8000 + b"\r\n")
    return action


class Hold:
    """An action that keeps requests waiting. `count` is how many have come."""

    def __init__(self):
        self.count, self._released, self._changed = 0, False, threading.Condition()

    def __call__(self, _request):
        with self._changed:
            self.count += 1
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._released)
        return PASS

    def wait_for(self, count=1):
        with self._changed:
            assert self._changed.wait_for(lambda: self.count >= count, PATIENCE), \
                f"{self.count} requests came, and not {count}"

    def release(self):
        """Lets them, and all later ones, be answered as usual."""
        with self._changed:
            self._released = True
            self._changed.notify_all()


@dataclass
class Request:
    method: str
    path: str  # with its query
    headers: Message
    body: bytes


class _Handler(Scripted):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(Request(self.command, self.path, self.headers, self.body))
        self.server.answer(self)

    do_HEAD = do_POST = do_GET


class MockRegistry(Listener, RegistryContent):
    """Use it in a `with`. `flags` are those with which usher reaches it, without credentials.

    It serves its own content, and then that of `upstream`, a Registry. Options, all but the first
    three of which a test may change at any time:
      tls        False, True for a CA of its own in `ca`, or the CA to use
      address    to listen at
      names      further ones for its certificate
      auth       None, "basic" or "bearer"
      logins     the (user, password) pairs that may pull; with None in it, so may anybody
      referrers  whether it has the referrers API. It then hides the tags of the fallback
      page_size  of that API
    """

    def __init__(self, folder, upstream=None, tls=False, address="127.0.0.1", names=(), auth=None,
                 logins=((USER, PASSWORD),), referrers=False, page_size=100):
        name = unique_name("mock")
        self.ca = make_ca(folder, f"{name}-ca") if tls is True else tls
        hosts = [address, "localhost", *names]
        self.certificate = make_leaf(folder, self.ca, name, hosts) if tls else None
        super().__init__(_Handler, self.certificate, address)
        self.host = f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.flags = ["--registry-ca", self.ca.cert] if tls else ["--plain-http", self.host]
        self.upstream, self.auth, self.logins = upstream, auth, list(logins)
        self.referrers, self.page_size = referrers, page_size
        self.realm = f"{self.url}/token"
        self.identity_tokens = []  # that the token service takes in a POST
        self.tokens = {}  # the scopes of each valid token; clear it to revoke them
        self._blobs, self._manifests, self._rules, self._holds = {}, {}, [], []
        self._lock = threading.Lock()

    def __exit__(self, *error):
        for hold in self._holds:
            hold.release()
        super().__exit__(*error)

    def move_into(self, network, address):
        """Listens in a support.network.Network instead. Call it before the `with`."""
        self.socket.close()
        self.socket = network.socket()
        self.socket.bind((address, self.port))
        self.socket.listen()
        self.url = self.url.replace(self.host, f"{address}:{self.port}")
        self.host, self.realm = f"{address}:{self.port}", f"{self.url}/token"
        return self

    def view(self, image):
        """An image of `upstream`, as this mock serves it."""
        return replace(image, registry=self)

    def on(self, pattern, action, times=None):
        """Runs `action`, before any login, for requests whose "METHOD PATH" holds the regex."""
        self._rules.append({"pattern": pattern, "action": action, "times": times})

    def hold(self, pattern=""):
        self._holds.append(Hold())
        self.on(pattern, self._holds[-1])
        return self._holds[-1]

    def clear_rules(self):
        self._rules = []

    def requests(self, pattern=""):
        return [each for each in list(self.asked)
                if re.search(pattern, f"{each.method} {each.path}")]

    def paths(self, pattern=""):
        """Each request so far, as "METHOD PATH"."""
        return [f"{each.method} {each.path}" for each in self.requests(pattern)]

    def put_blob(self, path, content, media_type):
        self._blobs[path, digest_of(content)] = content
        return descriptor_of(content, media_type)

    def put_manifest(self, path, manifest, tag=None):
        """Unlike a real registry, it takes any bytes."""
        content = manifest if isinstance(manifest, bytes) else json.dumps(manifest).encode()
        for name in filter(None, (tag, digest_of(content))):
            self._manifests[path, name] = content
        return descriptor_of(content, _fields(content).get("mediaType", MANIFEST))

    def get_blob(self, path, digest):
        if (path, digest) in self._blobs or not self.upstream:
            return self._blobs.get((path, digest))
        reply = self.upstream.request("GET", f"/v2/{path}/blobs/{digest}", missing_ok=True)
        return reply and reply[1]

    def get_manifest(self, path, name):
        if (path, name) in self._manifests or not self.upstream:
            return self._manifests.get((path, name))
        return self.upstream.get_manifest(path, name)

    def answer(self, request):
        for rule in list(self._rules):
            if self._applies(rule, request) and rule["action"](request) is not PASS:
                return
        self.serve(request)

    def _applies(self, rule, request):
        with self._lock:
            if rule["times"] == 0 or not re.search(rule["pattern"],
                                                   f"{request.command} {request.path}"):
                return False
            rule["times"] = rule["times"] and rule["times"] - 1
            return True

    def serve(self, request):
        """Answers as if there were no rules. Another server may call it, to be the realm."""
        url = urlsplit(request.path)
        query = parse_qs(url.query)
        route = re.fullmatch(r"/v2/(.+)/(manifests|blobs|referrers)/([^/]+)", url.path)
        if url.path == "/token":
            self._issue_token(request, query)
        elif not self._admits(request, route and route[1]):
            self.challenge(request, route and route[1])
        elif route:
            getattr(self, f"_serve_{route[2]}")(request, route[1], route[3], query)
        else:
            request.reply(200 if url.path == "/v2/" else 404, {})

    def _knows(self, authorization):
        return authorization in [login and basic(*login) for login in self.logins]

    def _admits(self, request, path):
        given = request.headers["Authorization"]
        if self.auth == "bearer":
            scopes = self.tokens.get((given or "").removeprefix("Bearer "), ())
            return f"repository:{path}:pull" in scopes
        return not self.auth or self._knows(given)

    def challenge(self, request, path):
        header = 'Basic realm="mock"' if self.auth == "basic" else \
            f'Bearer realm="{self.realm}",service="mock, inc",scope="repository:{path}:pull"'
        request.reply(401, error_body("UNAUTHORIZED", "authentication required"),
                      {"WWW-Authenticate": header})

    def _issue_token(self, request, query):
        field, token = "token", unique_name("token")
        if request.command == "POST":
            field, query = "access_token", parse_qs(request.body.decode())
            known = query["grant_type"] == ["refresh_token"] and "client_id" in query and \
                query["refresh_token"][0] in self.identity_tokens
        else:
            known = self._knows(request.headers["Authorization"])
        if not known or query.get("service") != ["mock, inc"]:
            return request.reply(401, error_body("UNAUTHORIZED", "wrong credentials"))
        self.tokens[token] = " ".join(query["scope"]).split()
        request.reply(200, {field: token, "expires_in": 300})

    def _serve_blobs(self, request, path, digest, _query):
        content = self.get_blob(path, digest)
        if content is None:
            return request.reply(404, error_body("BLOB_UNKNOWN", "blob unknown"))
        request.reply(200, content, {"Content-Type": "application/octet-stream"})

    def _serve_manifests(self, request, path, name, _query):
        is_hidden = self.referrers and re.fullmatch(r"sha256-\w{64}", name)
        content = None if is_hidden else self.get_manifest(path, name)
        media_type = content and _fields(content).get("mediaType", MANIFEST)
        if content is None or media_type not in request.headers.get("Accept", ""):
            return request.reply(404, error_body("MANIFEST_UNKNOWN", "manifest unknown"))
        request.reply(200, content,
                      {"Content-Type": media_type, "Docker-Content-Digest": digest_of(content)})

    def _referrers_of(self, path, digest):
        fallback = _fields(self.get_manifest(path, digest.replace(":", "-")) or b"")
        names = [each["digest"] for each in fallback.get("manifests", [])]
        names += [name for at, name in list(self._manifests) if at == path and ":" in name]
        for name in dict.fromkeys(names):
            content = self.get_manifest(path, name)
            fields = _fields(content or b"")
            if fields.get("subject", {}).get("digest") == digest:
                kind = fields.get("artifactType") or fields.get("config", {}).get("mediaType")
                yield {**descriptor_of(content, fields.get("mediaType", MANIFEST)),
                       "artifactType": kind, "annotations": fields.get("annotations", {})}

    def _serve_referrers(self, request, path, digest, query):
        if not self.referrers:
            return request.reply(404, "404 page not found", {"Content-Type": "text/plain"})
        found, start = list(self._referrers_of(path, digest)), int(query.get("from", [0])[0])
        end, headers = start + self.page_size, {"Content-Type": INDEX}
        if end < len(found):
            headers["Link"] = f'</v2/{path}/referrers/{digest}?from={end}>; rel="next"'
        request.reply(200, {"schemaVersion": 2, "mediaType": INDEX, "manifests": found[start:end]},
                      headers)


def _fields(manifest):
    try:
        fields = json.loads(manifest)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
