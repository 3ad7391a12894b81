"""A client for the API server that takes objects and works out their URLs.

`create`, `get`, `update`, `patch` and `apply` must succeed, and give the object. Their `try_` forms
give the Reply, whatever it is. Keyword arguments become the query: `dryRun="All"`.
"""

from urllib.parse import urlencode

from support.https import Client
from support.system import wait_until


def reference(api_version, kind, name, namespace=None):
    """Enough of an object to get, patch or delete it."""
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def succeeded(reply):
    assert reply.ok, f"the API server answered {reply.status}: {reply.text}"
    return reply.json


class Api(Client):
    def __init__(self, port, ca_file, token):
        super().__init__(port, ca_file, {"Authorization": f"Bearer {token}"})
        self._resources = {}

    def forget_discovery(self):
        self._resources.clear()

    def discover(self, api_version, kind):
        """The discovery entry of a kind, with the `root` of its URLs, or None."""
        if (api_version, kind) not in self._resources:
            root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
            reply = self.request("GET", root)
            for entry in reply.json["resources"] if reply.ok else []:
                if "/" not in entry["name"]:
                    self._resources[api_version, entry["kind"]] = {**entry, "root": root}
        return self._resources.get((api_version, kind))

    def url(self, obj, named=True, subresource=None, **query):
        entry = self.discover(obj["apiVersion"], obj["kind"])
        assert entry, f"the API server does not serve {obj['apiVersion']} {obj['kind']}"
        metadata, steps = obj.get("metadata", {}), [entry["root"]]
        if entry["namespaced"]:
            steps += ["namespaces", metadata.get("namespace", "default")]
        steps += [entry["name"], metadata["name"] if named else None, subresource]
        return "/".join(filter(None, steps)) + (f"?{urlencode(query)}" if query else "")

    def _write(self, method, url, body, headers=None):
        # For up to five seconds after a CRD appears, in-tree mutation lacks its schema.
        def attempt():
            reply = self.request(method, url, body, headers)
            return not (reply.status == 503 and "There can be a delay" in reply.text) and reply
        return wait_until(attempt, "the API server to load a schema")

    def try_create(self, obj, **query):
        return self._write("POST", self.url(obj, named=False, **query), obj)

    def try_get(self, obj, **query):
        return self.request("GET", self.url(obj, **query))

    def try_update(self, obj, **query):
        return self._write("PUT", self.url(obj, **query), obj)

    def try_patch(self, obj, merge_patch, **query):
        return self._write("PATCH", self.url(obj, **query), merge_patch,
                           {"Content-Type": "application/merge-patch+json"})

    def try_apply(self, obj, fieldManager="tests", **query):
        return self._write("PATCH", self.url(obj, fieldManager=fieldManager, **query), obj,
                           {"Content-Type": "application/apply-patch+yaml"})

    def try_delete(self, obj, **query):
        return self.request("DELETE", self.url(obj, **query))

    def dry_run(self, obj):
        """The Reply to creating `obj`, which is not stored."""
        return self.try_create(obj, dryRun="All")

    def create(self, obj, **query):
        return succeeded(self.try_create(obj, **query))

    def get(self, obj, **query):
        return succeeded(self.try_get(obj, **query))

    def update(self, obj, **query):
        return succeeded(self.try_update(obj, **query))

    def patch(self, obj, merge_patch, **query):
        return succeeded(self.try_patch(obj, merge_patch, **query))

    def apply(self, obj, **query):
        return succeeded(self.try_apply(obj, **query))

    def delete(self, obj):
        """An object that has gone already is no failure."""
        reply = self.try_delete(obj)
        assert reply.ok or reply.status == 404, reply.text
