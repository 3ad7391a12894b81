"""Runs tests/tools/registry_driver.c, which puts one registry client at the tests' disposal."""

import itertools
import json

from support.driver import ToolProcess
from support.system import PATIENCE


class RegistryDriver(ToolProcess):
    """`plain` lists the hosts that have no TLS, and `ca` is a Certificate."""

    def __init__(self, folder, plain=(), ca=None, timeout=PATIENCE, env=None):
        options = {"plain": plain, "ca": ca and ca.cert.read_text(),
                   "timeout_ms": int(timeout * 1000)}
        super().__init__("registry_driver", folder, options, env)
        self._ids, self.replies = itertools.count(), {}

    def start(self, image, endpoint="manifest", **fields):
        """Gives the call's id. `configs` are Docker's configs, whose credentials are tried."""
        self.write({"registry": image.registry.host, "path": image.path, "name": image.tag,
                    "endpoint": endpoint, **fields})
        return next(self._ids)

    def cancel(self, call):
        self.write({"cancel": call})

    def reply(self, call):
        while call not in self.replies:
            reply = self.read()
            self.replies[reply["id"]] = reply
        return self.replies[call]

    def get(self, image, *args, outcome="ok", **fields):
        reply = self.reply(self.start(image, *args, **fields))
        assert reply["outcome"] == outcome, json.dumps(reply)
        return reply

    def error(self, image, *args, **fields):
        """The message of a call that must end in "could not tell"."""
        return self.get(image, *args, outcome="failed", **fields)["error"]
