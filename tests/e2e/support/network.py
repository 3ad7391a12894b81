"""A network of its own, in which pods have real addresses and from which nothing can leave.

It is a tree of namespaces under one `unshare -rn`, so it needs no root. The tests stay outside:
they run programs in it with `Network.enter`, and are handed sockets that were made in it.
"""

import contextlib
import itertools
import select
import socket
import subprocess
import sys
import threading

from support.system import find_tool, unavailable

# The API server calls pods from the first address. The kubelet probes them from the second, where
# they also find the API server, so that a test can cut off the calls alone.
CONTROL_PLANE, NODE = "10.244.0.1", "10.244.0.2"

HAND_OUT_SOCKETS = """
import socket
line = socket.socket(fileno=0)
while line.recv(1):
    with socket.socket() as made:
        socket.send_fds(line, [b"."], [made.fileno()])
"""


def _run(*command, stdin=None):
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}: {result.stderr}"


class _Namespace:
    """Lasts as long as the process `holder`, which ends when its standard input closes."""

    def __init__(self, holder):
        self.holder = holder
        self.enter = [find_tool("nsenter"), f"--target={holder.pid}", "--user", "--net",
                      "--preserve-credentials"]

    def run(self, *command):
        _run(*self.enter, *command)

    def ip(self, *commands):
        _run(*self.enter, find_tool("ip"), "-batch", "-", stdin="\n".join(commands) + "\n")


class Host(_Namespace):
    """A namespace with one address on the network's bridge: a pod's, or a node's."""

    def __init__(self, network, number):
        super().__init__(subprocess.Popen([*network.enter, "unshare", "--net", "cat"],
                                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
        self.holder.stdin.write(b".")
        assert self.holder.stdout.read(1), "could not make a network namespace"
        self.address = f"10.244.{1 + number // 250}.{1 + number % 250}"
        network.ip(f"link add name pod{number} type veth peer name eth0 netns {self.holder.pid}",
                   f"link set pod{number} master pods up")
        self.ip("link set lo up", f"address add {self.address}/16 dev eth0", "link set eth0 up")

    def close(self):
        self.holder.kill()
        self.holder.communicate()


class Network(_Namespace):
    def __init__(self):
        unshare = [find_tool("unshare"), "--map-root-user", "--net"]
        trial = subprocess.run(
            [*unshare, "--mount", "sh", "-ec", 'mount -t tmpfs none /run; "$0" link add name one '
             'type veth peer name two; "$0" link add name three type bridge', find_tool("ip")],
            capture_output=True, text=True)
        if trial.returncode != 0:
            unavailable(f"pods need user namespaces, veth and a bridge: {trial.stderr.strip()}")
        self._line, theirs = socket.socketpair()
        self._lock, self._numbers, self._listeners = threading.Lock(), itertools.count(), []
        with theirs:
            super().__init__(subprocess.Popen([*unshare, sys.executable, "-c", HAND_OUT_SOCKETS],
                                              stdin=theirs))
        self.socket().close()  # only now is the holder surely inside
        # A bridge with no address of its own changes it whenever a pod comes or goes.
        self.ip("link set lo up", "link add name pods address 02:00:00:00:00:01 type bridge",
                f"address add {CONTROL_PLANE}/16 dev pods", f"address add {NODE}/16 dev pods",
                "link set pods up")

    def close(self):
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
        self._line.close()
        self.holder.wait()

    def socket(self):
        with self._lock:
            self._line.send(b".")
            _, (descriptor,), _, _ = socket.recv_fds(self._line, 1, 1)
        made = socket.socket(fileno=descriptor)
        made.set_inheritable(False)
        return made

    def connect(self, address, port, timeout=None):
        made = self.socket()
        try:
            made.settimeout(timeout)
            made.bind((NODE, 0))
            made.connect((address, port))
        except OSError:
            made.close()
            raise
        return made

    def add_host(self):
        return Host(self, next(self._numbers))

    def publish(self, port):
        """Makes a port of the network's answer on the tests' own loopback too."""
        listener = socket.create_server(("127.0.0.1", port))
        self._listeners.append(listener)

        def accept():
            with contextlib.suppress(OSError):
                while True:
                    threading.Thread(target=self._relay, args=(listener.accept()[0], port),
                                     daemon=True).start()
        threading.Thread(target=accept, daemon=True).start()

    def _relay(self, outer, port):
        with outer, contextlib.suppress(OSError), self.connect(NODE, port) as inner:
            other = {outer: inner, inner: outer}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)
