"""Small servers on loopback that stand between a client and the API server, or in its place.

The proxies never look a name up: whatever is asked for, they connect to one port of 127.0.0.1.
"""

import base64
import contextlib
import json
import selectors
import socket
import socketserver
import ssl
import threading
from http.server import BaseHTTPRequestHandler


class Listener(socketserver.ThreadingTCPServer):
    """Use it in a `with`. With a `certificate`, it speaks TLS."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, handler, certificate=None, host="127.0.0.1"):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), handler)
        self.port, self.connections, self.asked = self.server_address[1], [], []
        self._context = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self.present(certificate)

    def present(self, certificate):
        """Sets the certificate for new connections."""
        self._context.load_cert_chain(certificate.cert, certificate.key)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.cut()

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError):
            if self._context:
                request = self._context.wrap_socket(request, server_side=True)
            with request:
                self.connections.append(request)
                super().finish_request(request, client_address)

    def cut(self):
        """Breaks every connection."""
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)


def relay(client, port):
    # Unlike select, poll takes descriptors above 1,023, which a long test reaches.
    with socket.create_connection(("127.0.0.1", port)) as server, selectors.PollSelector() as poll:
        poll.register(client, selectors.EVENT_READ, server)
        poll.register(server, selectors.EVENT_READ, client)
        while True:
            for source, _ in poll.select():
                if not (data := source.fileobj.recv(65536)):
                    return
                source.data.sendall(data)


class _Connect(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.server.asked.append(self.path)
        login = self.server.login
        wanted = login and "Basic " + base64.b64encode(":".join(login).encode()).decode()
        allowed = self.headers["Proxy-Authorization"] == wanted
        self.send_response(200 if allowed else 407)
        self.end_headers()
        if allowed:
            relay(self.connection, self.server.target)

    def log_message(self, *_):
        pass


class _Socks(socketserver.BaseRequestHandler):
    def read(self, count):
        return self.request.recv(count, socket.MSG_WAITALL)

    def read_counted(self):
        return self.read(self.read(1)[0])

    def logs_in(self):
        self.read(1)
        method = 2 if self.server.login else 0
        offered = method in self.read_counted()
        self.request.sendall(bytes([5, method if offered else 255]))
        if not offered or not self.server.login:
            return offered
        self.read(1)
        right = (self.read_counted().decode(), self.read_counted().decode()) == self.server.login
        self.request.sendall(bytes([1, 0 if right else 1]))
        return right

    def handle(self):
        if not self.logs_in():
            return
        is_name = self.read(4)[3] == 3
        host = self.read_counted().decode() if is_name else socket.inet_ntoa(self.read(4))
        self.server.asked.append(f"{host}:{int.from_bytes(self.read(2), 'big')}")
        self.request.sendall(bytes([5, 0, 0, 1, 127, 0, 0, 1, 0, 0]))
        relay(self.request, self.server.target)


def proxy(scheme, target_port, login=None, certificate=None):
    """`scheme` is http, https (which needs the certificate) or socks5. `login` is a pair."""
    listener = Listener(_Socks if scheme == "socks5" else _Connect,
                        certificate if scheme == "https" else None)
    listener.target, listener.login = target_port, login
    return listener


class Scripted(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append((self.command, self.path, self.headers))
        self.server.answer(self)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def reply(self, status, body, headers=None):
        data = body if isinstance(body, (bytes, str)) else json.dumps(body)
        data = data.encode() if isinstance(data, str) else data
        self.send_response(status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in {**usual, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def scripted(answer, certificate=None, host="127.0.0.1"):
    """An HTTP server that calls answer(request), which may call request.reply(status, body)."""
    listener = Listener(Scripted, certificate, host)
    listener.answer = answer
    return listener
