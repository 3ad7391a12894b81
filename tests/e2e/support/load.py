"""Traffic for `usher serve`, and what it does to the process."""

import contextlib
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def memory(server, field="VmRSS"):
    """In bytes. VmHWM is the most that was ever resident."""
    status = Path(f"/proc/{server.popen.pid}/status").read_text()
    return 1024 * int(re.search(rf"^{field}:\s*(\d+)", status, re.M)[1])


def descriptors(server):
    return len(os.listdir(f"/proc/{server.popen.pid}/fd"))


@contextlib.contextmanager
def repeating(*actions):
    """Calls each action again and again, on a thread of its own, until the block ends."""
    over = threading.Event()

    def repeat(action):
        action()
        while not over.wait(0.01):
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        threads = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            over.set()
            for thread in threads:
                thread.result()
