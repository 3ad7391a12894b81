"""The whole switch from another engine, as the two pages about switching describe it."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.admission import CONFIG_MAPS, in_force, settle
from support.api import reference, succeeded
from support.audit import Auditor, config_map
from support.engines import (constraint_crd, engine_crds, engine_webhooks, forbidding,
                             forbidding_constraint, forbidding_legacy, forbidding_template,
                             install_crds, minimal_crd)
from support.recorder import Recorder
from support.system import wait_until

LABELS = ("bad", "worse")


def old_denial(request):
    labels = request["object"]["metadata"].get("labels", {})
    return "the old engine says no" if set(labels) & set(LABELS) else None


class Writers:
    """Creates allowed and forbidden ConfigMaps all the while. Each allowed one must succeed."""

    def __init__(self, api, namespace):
        self._api, self._namespace, self._numbers = api, namespace, itertools.count()
        self._over, self.denials = threading.Event(), []

    def _write(self, label):
        while not self._over.wait(0.03):
            obj = config_map(f"{label}-{next(self._numbers)}", self._namespace, {label: "yes"})
            reply = self._api.try_create(obj)
            if label not in LABELS:
                succeeded(reply)
            elif not reply.ok:
                self.denials.append((label, reply.message))

    @contextlib.contextmanager
    def running(self):
        with ThreadPoolExecutor() as pool:
            writers = [pool.submit(self._write, label) for label in ("good", *LABELS)]
            try:
                yield self
            finally:
                self._over.set()
                for writer in writers:
                    writer.result()

    def wait_for_denials(self, texts):
        """Waits until a new write of each forbidden label has been denied with its text."""
        start = len(self.denials)
        wait_until(lambda: all(any(label == wanted and text in message
                                   for label, message in self.denials[start:])
                               for wanted, text in zip(LABELS, texts)), f"denials with {texts}")


class Kyverno:
    name = "kyverno"
    crds = [*engine_crds(name), minimal_crd("wgpolicyk8s.io", "PolicyReport", "policyreports",
                                            "v1alpha2", namespaced=True)]
    policies = [forbidding("no-bad"), forbidding_legacy("no-worse", "worse")]
    later = forbidding("no-later", "later")

    @staticmethod
    def record_failure(api, obj):
        report = {**reference("wgpolicyk8s.io/v1alpha2", "PolicyReport", "old", obj["namespace"]),
                  "scope": obj, "results": [{"source": "KyvernoValidatingPolicy",
                                             "policy": "no-bad", "result": "fail"}]}
        report["metadata"]["labels"] = {"app.kubernetes.io/managed-by": "kyverno"}
        api.create(report)


class Gatekeeper:
    name = "gatekeeper"
    crds = [*engine_crds(name), constraint_crd("NoLabel")]
    policies = [forbidding_template("NoLabel"),
                *(forbidding_constraint("NoLabel", f"no-{label}", label) for label in LABELS)]
    later = forbidding_constraint("NoLabel", "no-later", "later")

    @classmethod
    def record_failure(cls, api, obj):
        api.patch(cls.policies[1], {"status": {"totalViolations": 1, "violations": [obj]}},
                  subresource="status")


@pytest.mark.parametrize("engine", [Kyverno, Gatekeeper], ids=lambda engine: engine.name)
def test_no_forbidden_write_is_stored_during_the_switch(here, tmp_path, engine):
    cluster, api, adopt = here.cluster, here.api, ("--adopt", engine.name)
    namespace = cluster.namespace({"switch": engine.name})
    api.create(config_map("from-before", namespace, {"bad": "yes"}))
    install_crds(cluster, *engine.crds)
    for policy in engine.policies:
        api.create(policy)
    engine.record_failure(api, {"kind": "ConfigMap", "namespace": namespace, "name": "from-before"})
    audit = Auditor(here.usher, cluster)

    with (Recorder(tmp_path, old_denial, cluster.network.socket) as old,
          contextlib.ExitStack() as old_engine):
        webhook = old.configuration("Validating", CONFIG_MAPS, namespaceSelector={
            "matchLabels": {"switch": engine.name}})["webhooks"][0]
        old_engine.enter_context(in_force(cluster, engine_webhooks(engine.name, webhook)))
        with Writers(api, namespace).running() as writers:
            writers.wait_for_denials(["the old engine"] * 2)
            assert audit.report(*adopt, "-n", namespace, status=1)["totals"]["denied"] == 1

            here.install(*adopt, "--mode", "warn")
            warned = api.dry_run(config_map("elsewhere", "default", {"bad": "yes"}))
            assert warned.ok and "no bad" in warned.warnings[0]

            compared = audit.report("--name", here.name, "--usher-namespace", here.namespace,
                                    "--compare", "-n", namespace)["comparison"]
            assert compared["agreed"] > 0 and not compared["differences"]

            here.install(*adopt, "--mode", "enforce")
            old_engine.close()
            settle(cluster, *here.configurations)
            writers.wait_for_denials(["no bad", "no worse"])

            # From now on, `kubectl apply` goes on working as it did.
            cluster.kubectl("apply", "-f", "-", stdin=engine.later)
            wait_until(lambda: not api.dry_run(config_map("x", namespace, {"later": "yes"})).ok,
                       "the new policy to be enforced")

    stored = succeeded(api.request("GET", f"/api/v1/namespaces/{namespace}/configmaps"))["items"]
    assert [obj["metadata"]["name"] for obj in stored
            if old_denial({"object": obj})] == ["from-before"]
    here.uninstall()
    assert all(api.try_get(policy).ok for policy in engine.policies)
