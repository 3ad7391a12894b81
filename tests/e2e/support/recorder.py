"""A webhook that keeps the reviews that the API server sends it, and by default allows them."""

import itertools
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.admission import webhook_configuration
from support.certs import make_ca, make_leaf


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.reviews.append(review)
        response = {"uid": review["request"]["uid"], "allowed": True}
        if denial := self.server.denial_of(review["request"]):
            response |= {"allowed": False, "status": {"message": denial}}
        body = json.dumps({"apiVersion": review["apiVersion"], "kind": "AdmissionReview",
                           "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Recorder:
    """Use it in a `with`. `reviews` grows before the write that caused it is answered."""

    def __init__(self, folder, denial_of=lambda request: None, make_socket=socket.socket):
        self.ca = make_ca(folder, "recorder-ca")
        leaf = make_leaf(folder, self.ca, "recorder")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(leaf.cert, leaf.key)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._server.socket.close()
        self._server.socket = context.wrap_socket(make_socket(), server_side=True)
        self._server.server_bind()
        self._server.server_activate()
        self.reviews = self._server.reviews = []
        self._server.denial_of = denial_of
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reviews_without_retries(self, write_of):
        """One review for each write, which `write_of(request)` must tell from the one before it.

        The API server first tries an update on the object in its watch cache. If that object is
        stale, it runs admission again, so a test cannot count on one review for each update.
        """
        runs = itertools.groupby(self.reviews, key=lambda review: write_of(review["request"]))
        return [list(attempts)[-1] for _, attempts in runs]

    def configuration(self, phase, rules, **fields):
        """For in_force."""
        return webhook_configuration(phase, self.url, self.ca.cert, rules, **fields)
