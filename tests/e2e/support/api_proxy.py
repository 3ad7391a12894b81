"""A proxy in front of a real API server, which can fail as proxies and networks do.

It ends TLS with the API server's own certificate, and passes on each client's own token.
"""

import contextlib
import http.client
import json
import ssl
from urllib.parse import parse_qsl, urlsplit

from support.middlemen import Listener, Scripted
from support.system import unique_name

HOP_BY_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}
NOT_FOUND_PAGE = "<html><body><h1>404 Not Found</h1></body></html>"


def status_of(code, reason, **fields):
    return {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code,
            "reason": reason, "message": reason, **fields}


def end_to_end(headers):
    return [(name, value) for name, value in headers if name.lower() not in HOP_BY_HOP]


class _Request(Scripted):
    """What `intercept` is given. One of these serves a connection, request after request."""

    upstream, is_silent = None, False

    @property
    def route(self):
        return urlsplit(self.path).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.path).query))

    @property
    def is_watch(self):
        return self.query.get("watch") in ("1", "true")

    def handle(self):
        if self.server.is_down:
            return
        self.path = ""
        self.server.handlers.add(self)
        try:
            with contextlib.suppress(http.client.HTTPException):
                super().handle()
        finally:
            self.server.handlers.discard(self)
            if self.upstream:
                self.upstream.close()

    def hang(self):
        """Sends nothing more, and keeps the connection open until the client closes it."""
        while self.rfile.read1(1 << 16):
            pass
        raise ConnectionAbortedError

    def reply_with_404_page(self):
        self.reply(404, NOT_FOUND_PAGE, {"Content-Type": "text/html"})
        return True

    def ask_upstream(self):
        """The API server's response to this request, with its body still to be read."""
        if not self.upstream:
            self.upstream = http.client.HTTPSConnection("127.0.0.1", self.server.cluster.port,
                                                        context=self.server.trust)
        self.upstream.request(self.command, self.path, self.body or None,
                              dict(end_to_end(self.headers.items())))
        return self.upstream.getresponse()

    def _send(self, data):
        if self.is_silent or self.server.is_hung:
            self.hang()
        self.wfile.write(data)

    def forward(self):
        response = self.ask_upstream()
        head = "".join(f"{name}: {value}\r\n" for name, value in end_to_end(response.getheaders()))
        head = f"HTTP/1.1 {response.status} {response.reason}\r\n{head}".encode("latin-1")
        if not response.chunked:
            body = response.read()
            self._send(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            return
        self._send(head + b"Transfer-Encoding: chunked\r\n\r\n")
        while piece := response.read1(1 << 16):
            self._send(b"%x\r\n%s\r\n" % (len(piece), piece))
        self._send(b"0\r\n\r\n")


class ApiProxy(Listener):
    """Use it in a `with`. `asked` lists the requests as (method, path, headers).

    Each request is first given to `intercept(request)`, which a test may replace at any time. If
    that returns true, it has answered, as with `request.reply(status, body)`.
    """

    def __init__(self, cluster, intercept=lambda request: False):
        super().__init__(_Request, cluster.serving)
        self.cluster, self.intercept = cluster, intercept
        self.trust = ssl.create_default_context(cafile=cluster.ca.cert)
        self.handlers, self.is_down, self.is_hung = set(), False, False

    def answer(self, request):
        if request.is_silent or self.is_hung:
            request.hang()
        if not self.intercept(request):
            request.forward()

    def kubeconfig(self, original=None):
        """The path of a copy of a kubeconfig, by default the administrator's, that leads here."""
        config = json.loads((original or self.cluster.kubeconfig).read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.port}"
        path = self.cluster.folder / f"{unique_name('proxied')}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def silence(self, which=lambda request: request.is_watch):
        """Makes the chosen open connections go silent for good, while they stay open.

        That is what a client sees when one of several API servers hangs. New connections work.
        """
        for handler in self.handlers.copy():
            handler.is_silent |= bool(which(handler))

    @contextlib.contextmanager
    def down(self):
        """Breaks every connection, and closes each new one at once."""
        self.is_down = True
        self.cut()
        try:
            yield
        finally:
            self.is_down = False

    @contextlib.contextmanager
    def hung(self):
        """Answers on no connection, old or new. One that has missed an answer stays silent."""
        self.is_hung = True
        try:
            yield
        finally:
            self.is_hung = False
