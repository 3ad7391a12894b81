"""Moves this process into a network namespace of its own, which has only a loopback device.

So no name or address in a test, such as an image's registry, can reach a real host.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
from pathlib import Path

# Two more addresses of the loopback device, for servers that must not look like local ones.
PUBLIC_ADDRESS, PRIVATE_ADDRESS = "198.51.100.10", "10.99.0.10"

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, SIOCSIFADDR, SIOCSIFNETMASK = 0x8914, 0x8916, 0x891C
IFF_UP = 1


def is_isolated():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        try:
            probe.bind((PUBLIC_ADDRESS, 0))
        except OSError:
            return False
    return len(Path("/proc/self/net/route").read_text().splitlines()) <= 1


def _unshare():
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    if unshare(CLONE_NEWNET) == 0:
        return
    # Without root, a user namespace grants the right. The user keeps its own ids in it.
    user, group = os.geteuid(), os.getegid()
    if unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0:
        raise PermissionError(errno.EPERM, os.strerror(ctypes.get_errno()))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _set_up_loopback():
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        for number, address in enumerate((PUBLIC_ADDRESS, PRIVATE_ADDRESS)):
            for request, value in ((SIOCSIFADDR, address), (SIOCSIFNETMASK, "255.255.255.255")):
                fcntl.ioctl(control, request, struct.pack(
                    "16sH2x4s16x", f"lo:{number}".encode(), socket.AF_INET,
                    socket.inet_aton(value)))


def isolate():
    """Call it before any thread starts. It does nothing where namespaces are not allowed."""
    if is_isolated():
        return
    with contextlib.suppress(PermissionError):
        _unshare()
        _set_up_loopback()
