"""The steady writes of the fault test, which create and update Secrets.

Each write leaves an annotation with its number, and so does each mutation of it. One list at the
end therefore shows every write that was stored, whatever its reply was.
"""

import itertools
import time
from urllib.parse import urlencode

from support.api import reference, succeeded
from support.fault_changes import BURST_BINDINGS, CONNECTION_ERRORS, MUTATING, attempt
from support.fault_checker import CACHE_DELAY, TRAITS, Write

MAX_WRITES_PER_OBJECT = 6


class Writers:
    def __init__(self, changes):
        self.changes, self.api = changes, changes.api
        self.writes, self._numbers = [], itertools.count()
        self.last_allowed = 0  # when an allowed write that succeeded was last sent

    def _draw_trait(self, chance):
        if chance.random() < 0.4:
            return "none"
        if self.changes.history.latest("burst") and chance.random() < 0.3:
            return "burst"
        return chance.choice([trait for trait in TRAITS if trait != "burst"])

    def _draw_level(self, chance):
        """The highest level that is too low now, or that no cache may still allow."""
        moment = time.monotonic() - chance.choice([0, CACHE_DELAY])
        return self.changes.history.since("minimum", moment)[0].value - 1

    def _send(self, chance, namespace, name=None):
        """Creates a Secret, or updates the one that is named."""
        number = next(self._numbers)
        trait, level = self._draw_trait(chance), self._draw_level(chance)
        secret = reference("v1", "Secret", name or f"secret-{number}", namespace)
        secret["metadata"]["labels"] = {"write": str(number), "trait": trait, "level": str(level)}
        secret["metadata"]["annotations"] = {f"write-{number}": ""}
        write = Write(number, "update" if name else "create", namespace, secret["metadata"]["name"],
                      trait, level, time.monotonic())
        self.writes.append(write)
        try:
            reply = self.api.try_patch(secret, secret) if name else self.api.try_create(secret)
            write.status = reply.status
            if reply.ok:
                write.revision = int(reply.json["metadata"]["resourceVersion"])
            else:
                write.message = reply.text.partition('"message":')[2][:300]
        except CONNECTION_ERRORS as error:
            write.message = repr(error)
        write.ended = time.monotonic()
        if write.succeeded and trait == "none":
            self.last_allowed = max(self.last_allowed, write.sent)
        return write

    def _draw_namespace(self, chance):
        team, is_guarded = chance.randrange(BURST_BINDINGS), chance.random() < 0.7
        is_new, usual = chance.random() < 0.06, chance.choice(self.changes.namespaces)
        return (is_new and attempt(lambda: self.changes.new_namespace(team, is_guarded))) or usual

    def write_an_object(self, chance):
        """Creates an object, and updates it a few times.

        A write that fails is the object's last. If it was stored all the same, the object's final
        resourceVersion is then that of the write.
        """
        write = self._send(chance, self._draw_namespace(chance))
        for _ in range(chance.randrange(MAX_WRITES_PER_OBJECT)):
            if not write.succeeded or self.changes.over.wait(0.1):
                return
            write = self._send(chance, write.namespace, write.name)

    def _stored_metadata(self):
        query = {"labelSelector": "write", "limit": 500, "continue": ""}
        while True:
            page = succeeded(self.api.request("GET", f"/api/v1/secrets?{urlencode(query)}"))
            yield from (item["metadata"] for item in page["items"])
            if not (token := page["metadata"].get("continue")):
                return
            query["continue"] = token

    def find_stored(self):
        """Completes the records of the writes that were stored."""
        by_number = {str(write.number): write for write in self.writes}
        for metadata in self._stored_metadata():
            annotations = metadata["annotations"]
            for kind, number in (key.split("-") for key in annotations):
                if kind == "write":
                    write = by_number[number]
                    write.revision = write.revision or int(metadata["resourceVersion"])
                    write.stamps = {name: annotations.get(f"{name}-{number}") for name in MUTATING}
        lost = [write for write in self.writes if write.succeeded and not write.stamps]
        assert not lost, f"writes succeeded and are not stored: {lost[:5]}"
