"""The policies of the fault test, and the changes to them and to what they read.

Each change is recorded in a History, with the moment at which it is known to be in force.
"""

import contextlib
import hashlib
import http.client
import json
import math
import threading
import time

from support.admission import (in_force, json_patch, mutating_policy, rule, settle,
                               validating_policy)
from support.api import reference, succeeded
from support.fault_checker import Edition, History, Version
from support.system import PATIENCE, unique_name, wait_until
from support.usher import review_of

SECRETS = [rule("", "v1", "secrets")]
EDITED = ("first", "second", "stamp")
MUTATING = ("stamp", "wildcard")
# More than the 256 webhooks past which usher merges them.
BURST_BINDINGS = 300
CONNECTION_ERRORS = (OSError, http.client.HTTPException)
TRAIT = "object.metadata.labels.trait"
WITH_PARAMS = {"paramKind": {"apiVersion": "v1", "kind": "ConfigMap"}}


def attempt(action):
    """What `action` gives, or None if the API server or a replica failed it."""
    with contextlib.suppress(AssertionError, *CONNECTION_ERRORS):
        return action()
    return None


def selecting(**labels):
    return {"matchResources": {"namespaceSelector": {"matchLabels": labels}}}


def having(label):
    return {"objectSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]}}


def denying(name, condition, binding=None, **spec):
    check = {"expression": f"!({condition})", "message": f"{name} says no"}
    return validating_policy(name, SECRETS, binding, validations=[check], **spec)


def documents_of(name, value):
    """The policy and bindings for a value of one of the variables that are policies."""
    if name == "burst":
        policy, binding = denying(name, f"{TRAIT} == 'burst'")
        return [policy, *({**binding, "metadata": {"name": f"burst-{team}"},
                           "spec": {**binding["spec"], **selecting(team=str(team), guarded="true")}}
                          for team in range(BURST_BINDINGS))]
    binding = selecting(guarded="true") if value.is_selective else {}
    if name not in MUTATING:
        return denying(name, f"{TRAIT} == '{name}-{value.letter}'", binding)
    path = f"'/metadata/annotations/{name}-' + object.metadata.labels.write"
    patch = json_patch(f"[JSONPatch{{op: 'add', path: {path}, value: '{value.letter}'}}]")
    if name == "wildcard":
        return mutating_policy(name, [rule("*", "*", "*")], {"matchResources": having("write")},
                               mutations=[patch])
    return mutating_policy(name, SECRETS, binding, mutations=[patch])


def fixed_policies(home):
    """The policies that never change. `home` is the namespace of the param."""
    param = {"paramRef": {"name": "param", "namespace": home, "parameterNotFoundAction": "Deny"}}
    marks = ("params.data.mark", "namespaceObject.metadata.annotations.mark",
             "usher.get('v1', 'ConfigMap', request.namespace, 'param').value().data.mark")
    return [
        *denying("selected", f"{TRAIT} == 'selected'", selecting(guarded="true")),
        *denying("inspected",
                 f"{TRAIT} == 'inspected' && 'guarded' in namespaceObject.metadata.labels"),
        *denying("frozen", f"{TRAIT} == 'frozen' && "
                 "usher.get('v1', 'ConfigMap', request.namespace, 'freeze').hasValue()"),
        *denying("level", f"{TRAIT} == 'level' && "
                 "int(object.metadata.labels.level) < int(params.data.minimum)",
                 param, **WITH_PARAMS),
        # A replica denies under this policy once all three of its caches have the latest mark.
        *denying("marked", " && ".join(f"{mark} == object.metadata.labels.mark" for mark in marks),
                 {**param, "matchResources": having("mark")}, **WITH_PARAMS)]


def digest_of(sources):
    """As in the annotation usher.internal/sources."""
    text = json.dumps({name: {"data": data} for name, data in sources.items()}, sort_keys=True,
                      separators=(",", ":"))
    for character in "<>&":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return hashlib.sha256(text.encode()).hexdigest()[:32]


class RunIsOver(Exception):
    pass


class Changes:
    """Each variable is changed by one thread. Once `over` is set, a change raises RunIsOver."""

    def __init__(self, site, over):
        self.site, self.api, self.over, self.history = site, site.api, over, History()
        self.home = site.workplace()
        self.namespaces = [self.new_namespace(team, is_guarded=team % 2 == 0)
                           for team in (0, 1, BURST_BINDINGS - 2, BURST_BINDINGS - 1)]
        self.param = self.api.create({**reference("v1", "ConfigMap", "param", self.home),
                                      "data": {"minimum": "1", "mark": ""}})
        self.history.start_with("minimum", 1)
        for name in (*EDITED, "wildcard", "burst"):
            self.history.start_with(name, None)
        site.grant([{"apiGroups": [""], "resources": ["configmaps"],
                     "verbs": ["get", "list", "watch"]}])
        config = self.api.get(reference("v1", "ConfigMap", f"{site.name}-config", site.namespace))
        fixed = self.api.apply(site.config_map("fixed", *fixed_policies(self.home)))
        self._sources = {obj["metadata"]["name"]: obj["data"] for obj in (config, fixed)}
        self._sources_lock, self._unconfirmed = threading.Lock(), []

    def telling_labels(self):
        """For a `with`: an in-tree policy that tells what the API server's own cache has."""
        check = {"expression": "false",
                 "messageExpression": "'guarded=' + string('guarded' in "
                                      "namespaceObject.metadata.labels)"}
        return in_force(self.site.cluster, *validating_policy(
            "labels", [rule("", "v1", "limitranges")], {"matchResources": having("tell")},
            validations=[check]))

    def new_namespace(self, team, is_guarded):
        """Its label is in force at once, since no cache can have an earlier version."""
        name = self.site.workplace(team=str(team), **({"guarded": "true"} if is_guarded else {}))
        self.history.start_with(f"label {name}", is_guarded)
        self.history.start_with(f"freeze {name}", False)
        return name

    def persist(self, action, what):
        """Repeats `action` through any fault until it gives something true."""
        def poll():
            if self.over.is_set():
                raise RunIsOver
            return attempt(action)
        return wait_until(poll, what, 2 * PATIENCE)

    def revision(self):
        """etcd's revision, which a list of any kind gives."""
        path = "/api/v1/namespaces/default/limitranges"
        listed = self.persist(lambda: succeeded(self.api.request("GET", path)), "a list")
        return int(listed["metadata"]["resourceVersion"])

    def _begin(self, variable, value):
        version = Version(value, revision=self.revision(), begun=time.monotonic())
        self.history.versions[variable].append(version)
        return version

    def _change(self, variable, value, write, has_arrived=lambda: True):
        version = self._begin(variable, value)
        self.persist(write, f"a write of {variable}")
        self.persist(has_arrived, f"{variable} to be in force")
        version.in_force = time.monotonic()

    def _put_or_delete(self, obj, is_wanted):
        reply = self.api.try_apply(obj) if is_wanted else self.api.try_delete(obj)
        return reply.ok or (not is_wanted and reply.status == 404)

    # ---- Policies ----

    def confirm_policies(self):
        """Whether all policy changes so far are in force. If so, it records that they are."""
        with self._sources_lock:
            digest, versions = digest_of(self._sources), list(self._unconfirmed)
        annotations = self.site.configuration("Validating")["metadata"].get("annotations", {})
        if (annotations.get("usher.internal/sources") != digest
                or annotations.get("usher.internal/registration") != "complete"):
            return False
        settle(self.site.cluster, *self.site.references.values())
        now = time.monotonic()
        with self._sources_lock:
            for version in versions:
                version.in_force = min(version.in_force, now)
            self._unconfirmed = [v for v in self._unconfirmed if v.in_force == math.inf]
        return True

    def set_policy(self, name, value):
        """Adds, edits or, with None, deletes a policy, and waits until that is in force."""
        obj = self.site.config_map(name, *(documents_of(name, value) if value else ()))
        with self._sources_lock:
            version = self._begin(name, value)
            self.persist(lambda: self._put_or_delete(obj, value), f"a write of the policy {name}")
            self._sources.pop(name, None)
            if value:
                self._sources[name] = obj["data"]
            self._unconfirmed.append(version)
        self.persist(lambda: version.in_force < math.inf or self.confirm_policies(),
                     f"the policy {name} to be in force as {value}")

    def change_a_policy(self, chance):
        name = chance.choice(EDITED)
        if not (old := self.history.latest(name)):
            self.set_policy(name, Edition(chance.choice("ab"), chance.random() < 0.3))
            return
        other_expression = old._replace(letter="b" if old.letter == "a" else "a")
        other_selector = old._replace(is_selective=not old.is_selective)
        self.set_policy(name, *chance.choices([other_expression, other_selector, None], [4, 1, 1]))

    # ---- What policies read ----

    def change_a_label(self, chance):
        name = chance.choice(self.namespaces)
        is_guarded = not self.history.latest(f"label {name}")
        patch = {"metadata": {"labels": {"guarded": "true" if is_guarded else None}}}
        question = {**reference("v1", "LimitRange", "question", name), "spec": {"limits": []}}
        question["metadata"]["labels"] = {"tell": "labels"}
        self._change(f"label {name}", is_guarded,
                     lambda: self.api.patch(reference("v1", "Namespace", name), patch),
                     lambda: f"guarded={json.dumps(is_guarded)}" in self.api.dry_run(question).text)

    def raise_the_minimum(self, _):
        """The param only grows, so that no old value can pass for the current one."""
        minimum = self.history.latest("minimum") + 1
        self._change("minimum", minimum,
                     lambda: self.api.patch(self.param, {"data": {"minimum": str(minimum)}}))

    def change_a_freeze(self, chance):
        name = chance.choice(self.namespaces)
        is_frozen = not self.history.latest(f"freeze {name}")
        freeze = reference("v1", "ConfigMap", "freeze", name)
        self._change(f"freeze {name}", is_frozen, lambda: self._put_or_delete(freeze, is_frozen))

    # ---- Catching up ----

    def mark(self):
        """Writes a new mark to the param, to a looked-up object and to a Namespace."""
        mark, home = unique_name("mark"), reference("v1", "Namespace", self.home)
        self.persist(lambda: self.api.patch(self.param, {"data": {"mark": mark}}) and
                     self.api.patch(home, {"metadata": {"annotations": {"mark": mark}}}), "a mark")
        return mark

    def has_seen(self, replica, mark):
        secret = reference("v1", "Secret", "question", self.home)
        secret["metadata"]["labels"] = {"mark": mark}
        review = review_of(secret, namespace=self.home)
        paths = [entry["clientConfig"]["url"].removeprefix(self.site.url)
                 for entry in self.site.entries("Validating")
                 if "mark" in json.dumps(entry.get("objectSelector"))]
        answers = [replica.client.request("POST", path, review) for path in paths]
        return any("marked says no" in answer.text for answer in answers)

    def pending(self):
        """The variables and versions that are not yet known to be in force."""
        return [(variable, version) for variable, versions in self.history.versions.copy().items()
                for version in versions[-1:] if version.in_force == math.inf]
