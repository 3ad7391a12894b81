"""Random changes and kills of the controller: the cluster ends as `usher check` predicts.

    GENERATE_SEED=7 GENERATE_ROUNDS=200 scripts/test e2e tests/e2e/test_generate_random.py

Each round makes some changes without waiting, and then waits for the predicted state. The seed
decides the changes, but not how far the controller has come when it is killed.

Three policies synchronize. A fourth does not, and lacks generateExisting, so its objects are as
`usher check` predicts for each trigger when it was created, or else as the test left them.
"""

import os
import random

from support.api import reference
from support.generating import (COPY_OF_DATA, LABEL, GeneratingSite, beside_trigger, clone_of,
                                encoded, generating, made_for)
from support.system import unique_name, wait_until

SEED = int(os.environ.get("GENERATE_SEED", 15))
ROUNDS = int(os.environ.get("GENERATE_ROUNDS", 5))
CHANGES_IN_A_ROUND = 20
ONE_FOR_EACH_KEY = (
    "generator.Apply(object.metadata.namespace, object.data.map(key, {'apiVersion': 'v1', "
    "'kind': 'ConfigMap', 'metadata': {'name': object.metadata.name + '-' + key}, "
    "'data': {'value': object.data[key]}}))")


class World:
    """Makes the changes, and remembers each object as the test last wrote it."""

    def __init__(self, site, usher):
        self.site, self.api, self.usher, self.random = site, site.api, usher, random.Random(SEED)
        self.vault, *self.teams = (site.cluster.namespace() for _ in range(5))
        self.names = {job: unique_name(job) for job in ("keys", "fixed", "clone")}
        self.policies, self.own, self.history = {}, {}, []
        for team in self.teams:
            self.write({**reference("v1", "ConfigMap", "bystander", team), "data": {"a": "1"}})
        once = unique_name("once")
        self.write_down(older := site.trigger(once, self.vault))
        self.once, self.new_triggers = generating(once, COPY_OF_DATA), []
        self.settled = [identity(older)]
        site.put(self.once)
        self.change_a_source()
        for job in self.names:
            self.change_a_policy(job)

    def data(self):
        keys = self.random.sample("abc", self.random.randint(1, 3))
        return {key: str(self.random.randrange(100)) for key in keys}

    def write(self, obj):
        key = identity(obj)
        if key in self.own and self.random.random() < 0.3:
            self.api.delete(self.own.pop(key))
            if self.random.random() < 0.6:
                return
        self.own[key] = self.api.update(obj) if key in self.own else self.api.create(obj)

    def write_down(self, obj):
        self.own[identity(obj)] = self.api.get(obj)

    def add_a_trigger_of_the_fourth(self):
        trigger = self.site.trigger(self.once["metadata"]["name"], self.random.choice(self.teams),
                                    **self.data())
        self.write_down(trigger)
        self.new_triggers.append(trigger)

    def settle_the_fourth(self):
        """From now on its objects are the test's own, which usher must not change or put back."""
        self.site.catch_up()
        # A policy's first record saves the whole state.
        self.site.put(generating(witness := unique_name("witness"), COPY_OF_DATA))
        self.site.wait_until_recorded(witness)
        for trigger in self.new_triggers:
            self.write_down(made_for(trigger))
            self.settled += [identity(trigger), identity(made_for(trigger))]
        self.new_triggers = []

    def change_what_is_settled(self):
        if self.settled and (key := self.random.choice(self.settled)) in self.own:
            if self.random.random() < 0.5:
                self.api.delete(self.own.pop(key))
            else:
                self.own[key] = self.api.patch(self.own[key], {"data": self.data()})

    def change_a_source(self):
        self.write({**reference("v1", "Secret", "pull", self.vault),
                    "data": encoded(**self.data())})

    def change_a_trigger(self):
        """A namespace has one trigger of each name, so no two want the same object."""
        job = self.random.choice(list(self.names))
        trigger = reference("v1", "ConfigMap", job, self.random.choice(self.teams))
        matches = self.random.random() < 0.8
        trigger["metadata"]["labels"] = {"for": self.names[job] if matches else "nothing"}
        self.write({**trigger, "data": self.data()})

    def change_a_policy(self, job=None):
        job = job or self.random.choice(list(self.names))
        if job in self.policies and self.random.random() < 0.1:
            self.api.delete(self.site.source(self.names[job]))
            del self.policies[job]
            return
        fixed = [beside_trigger(data=self.data()), beside_trigger("ServiceAccount"),
                 beside_trigger("Secret", data=encoded(**self.data()))]
        entries = {"keys": [ONE_FOR_EACH_KEY], "clone": [clone_of(self.vault, "pull")],
                   "fixed": self.random.sample(fixed, self.random.randint(1, 3))}[job]
        condition = self.random.choice(["true", "true", "'a' in object.data"])
        self.policies[job] = generating(
            self.names[job], *entries, operations=["CREATE", "UPDATE"],
            flags=["synchronize", "generateExisting"],
            matchConditions=[{"name": "when", "expression": condition}])
        self.site.put(self.policies[job])

    def change_a_generated_object(self):
        """The choices are drawn first, so that they do not depend on what exists at the moment."""
        index, deletes, data = self.random.randrange(1000), self.random.random() < 0.4, self.data()
        unsynchronized = {identity(made_for(trigger)) for trigger in self.new_triggers}
        if generated := sorted(item for item in self.generated().items()
                               if item[0] not in unsynchronized):
            obj = generated[index % len(generated)][1]
            if deletes or obj["kind"] == "ServiceAccount":
                self.api.delete(obj)
            else:
                self.api.try_patch(obj, {"data": encoded(**data)})

    def kill_the_controller(self):
        self.site.kill()
        for _ in range(self.random.randrange(4)):
            self.change(may_kill=False)
        self.site.start()

    def change(self, may_kill=True):
        changes = {self.change_a_trigger: 10, self.change_a_source: 2, self.change_a_policy: 2,
                   self.change_a_generated_object: 4, self.kill_the_controller: 1.5 * may_kill,
                   self.add_a_trigger_of_the_fourth: 2, self.change_what_is_settled: 3}
        (chosen,) = self.random.choices(list(changes), list(changes.values()))
        self.history.append(chosen.__name__)
        chosen()

    def stored(self):
        return {identity(obj): obj for namespace in (self.vault, *self.teams)
                for kind in ("ConfigMap", "Secret", "ServiceAccount")
                for item in self.api.request(
                    "GET", f"/api/v1/namespaces/{namespace}/{kind.lower()}s").json["items"]
                for obj in [{"apiVersion": "v1", "kind": kind, **item}]}

    def generated(self):
        return {key: obj for key, obj in self.stored().items() if key not in self.own}

    def predicted(self):
        triggers = [obj for key, obj in self.own.items()
                    if obj["kind"] == "ConfigMap" and key not in self.settled]
        sources = [obj for obj in self.own.values() if obj["kind"] == "Secret"]
        results = self.usher.check(
            "-p", self.usher.write("policies.yaml", self.once, *self.policies.values()),
            *(["--with", self.usher.write("sources.yaml", *sources)] if sources else []),
            self.usher.write("triggers.yaml", *triggers))
        return {identity(obj): obj.get("data") for result in results for obj in result["generated"]}

    def differences(self, predicted):
        """The clones of a deleted policy stay as they were, so nothing predicts them."""
        found = {key: obj.get("data") for key, obj in self.generated().items()
                 if "clone" in self.policies
                 or f"{LABEL}source-uid" not in obj["metadata"]["labels"]}
        return {key: (predicted.get(key, "absent"), found.get(key, "absent"))
                for key in {*predicted, *found}
                if predicted.get(key, "absent") != found.get(key, "absent")}


def identity(obj):
    return obj["kind"], obj["metadata"]["namespace"], obj["metadata"]["name"]


def test_the_cluster_ends_as_check_predicts(cluster, usher, tmp_path):
    with GeneratingSite(cluster, tmp_path) as site:
        world, most = World(site, usher), 0
        site.start()
        site.wait_until_recorded(world.once["metadata"]["name"])
        for number in range(ROUNDS):
            for _ in range(CHANGES_IN_A_ROUND):
                world.change()
            predicted = world.predicted()
            most = max(most, len(predicted))
            try:
                wait_until(lambda: not world.differences(predicted), "the predicted state")
            finally:
                if differences := world.differences(predicted):
                    print(f"seed {SEED}, round {number}: predicted and found: {differences}\n"
                          f"after {world.history[-40:]}\n{site.controller.log[-4000:]}")
            stored = world.stored()
            assert {key: stored.get(key) for key in world.own} == world.own
            world.settle_the_fourth()
        assert most > 0
