"""For the tests of policies that change or delete stored objects.

The cluster is shared, so each test's policies select only the objects that the test has made.
"""

from support.api import reference
from support.controller import Controller

POLICY_FILE = "policies.yaml"


def own_objects(space):
    """The part of matchConstraints that selects what `make` has made for this namespace."""
    return {"objectSelector": {"matchLabels": {"test": space}}}


def make(cluster, space, kind, name, labels=None, annotations=None, **fields):
    """Creates an object of the core group."""
    obj = {**reference("v1", kind, name, space), **fields}
    obj["metadata"].update(labels={"test": space, **(labels or {})}, annotations=annotations)
    return cluster.api.create(obj)


def start(usher, account, *documents, flags=()):
    """A controller that has the documents in POLICY_FILE."""
    return Controller(usher.folder, *account.flags, "-p", usher.write(POLICY_FILE, *documents),
                      *flags)
