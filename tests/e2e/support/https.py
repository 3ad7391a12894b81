"""A small HTTPS client that verifies the server and keeps one connection for each thread."""

import http.client
import json
import select
import ssl
import threading
from dataclasses import dataclass

from support.system import PATIENCE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def ok(self):
        return 200 <= self.status < 300

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def message(self):
        """The message of a Kubernetes Status."""
        return self.json["message"]

    @property
    def warnings(self):
        """The texts of the headers `Warning: 299 - "TEXT"`."""
        lines = self.headers.get_all("Warning", [])
        return [json.loads(line.split(" ", 2)[2].encode("latin-1")) for line in lines]


class Client:
    def __init__(self, port, ca_file, headers=None, host="127.0.0.1", timeout=PATIENCE):
        self.host, self.port, self.ca_file, self.headers = host, port, ca_file, headers or {}
        self.timeout, self._local = timeout, threading.local()

    def _connection(self):
        kept = getattr(self._local, "connection", None)
        # An idle connection is readable only if the server has closed it.
        if kept and kept.sock:
            poll = select.poll()
            poll.register(kept.sock, select.POLLIN)
            if not poll.poll(0):
                return kept
        self.close()
        context = ssl.create_default_context(cafile=self.ca_file)
        self._local.connection = http.client.HTTPSConnection(
            self.host, self.port, context=context, timeout=self.timeout)
        return self._local.connection

    def close(self):
        if kept := getattr(self._local, "connection", None):
            kept.close()

    def request(self, method, path, body=None, headers=None):
        """`body` is sent as it is if it is bytes or text, and otherwise as JSON."""
        if not isinstance(body, (bytes, str, type(None))):
            body = json.dumps(body)
        if isinstance(body, str):
            body = body.encode()
        headers = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        connection = self._connection()
        try:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read().decode(errors="replace"))
        except BaseException:
            connection.close()
            raise

    def answers(self, path):
        """Whether a GET succeeds: for waiting on a server that may not listen yet."""
        try:
            return self.request("GET", path).ok
        except (OSError, http.client.HTTPException):
            return False
