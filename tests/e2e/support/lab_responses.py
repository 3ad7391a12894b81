"""Responses for the webhook servers of support/lab.py: broken ones, and their correct counterparts.

Each function takes a review, and can be passed as `answer` to Lab.webhook.
"""

import copy

from support.lab_servers import respond

SIDECAR = {"name": "proxy", "image": "proxy:1"}


def _object(review):
    return review["request"]["object"]


def deny(review, message="not on my watch"):
    return respond(review, allowed=False, status={"code": 400, "message": message})


def edited(change):
    """A sound answer, edited in place by `change`."""
    def answer(review):
        sound = respond(review)
        change(sound)
        return sound
    return answer


def patching(*operations):
    return lambda review: respond(review, list(operations))


def add(path, value):
    return {"op": "add", "path": path, "value": value}


def annotate(review):
    """Creates the map, escapes the key, and leaves a DELETE alone."""
    if not _object(review):
        return respond(review)
    has_map = "annotations" in _object(review)["metadata"]
    return respond(review, [*([] if has_map else [add("/metadata/annotations", {})]),
                            add("/metadata/annotations/lab.test~1seen", "yes")])


def inject_blindly(review):
    return respond(review, [add("/spec/containers/-", SIDECAR)])


def inject(review):
    names = [container["name"] for container in _object(review)["spec"]["containers"]]
    return respond(review) if SIDECAR["name"] in names else inject_blindly(review)


def forget_uid_in_denials(review):
    containers = _object(review)["spec"]["containers"]
    if not any(each["securityContext"].get("privileged") for each in containers):
        return respond(review)
    denial = deny(review)
    del denial["response"]["uid"]
    return denial


def crash_without_object(review):
    return respond(review) if _object(review) else (500, "nil pointer dereference")


def speak_v1beta1(review):
    return {"response": {"uid": review["request"]["uid"], "allowed": True}}


MANAGER_FIELDS_OF_2020 = {"manager", "operation", "apiVersion", "time", "fieldsType", "fieldsV1"}


def strict(*newer_fields):
    """Decodes managedFields into a struct that has only these, and refuses the rest."""
    def answer(review):
        for entry in _object(review)["metadata"].get("managedFields", []):
            for field in set(entry) - MANAGER_FIELDS_OF_2020 - set(newer_fields):
                return deny(review, "mutation failed: cannot decode incoming new object: json: "
                                    f'unknown field "{field}"')
        return respond(review)
    return answer


def forget_sidecars(review):
    """As one that was built before init containers had a restartPolicy."""
    spec = copy.deepcopy(_object(review)["spec"])
    for container in spec.get("initContainers", []):
        container.pop("restartPolicy", None)
    return respond(review, [{"op": "replace", "path": "/spec", "value": spec}])


def keep_only_known_fields(review):
    known = ("apiVersion", "kind", "metadata", "data")
    return respond(review, [{"op": "remove", "path": f"/{field}"}
                            for field in _object(review) if field not in known])
