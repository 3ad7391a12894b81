"""A controller that is killed, paused or cut off as the leader is replaced, and writes no more."""

import contextlib
import signal
import threading

from support.api import reference
from support.api_proxy import ApiProxy, status_of
from support.controller import Controller, ControllerAccount


class Pair:
    """A leader behind a proxy, and a standby, in a namespace of their own."""

    def __init__(self, stack, cluster, folder):
        self.cluster = cluster
        self.account = stack.enter_context(ControllerAccount(cluster))
        self.proxy = stack.enter_context(ApiProxy(cluster))
        namespace = self.account.namespace
        cluster.api.create(reference("v1", "ConfigMap", "usher-config", namespace))
        self.summary = reference("v1", "ConfigMap", "usher-status", namespace)
        self.first = stack.enter_context(Controller(
            folder, "--usher-namespace", namespace,
            "--kubeconfig", self.proxy.kubeconfig(self.account.kubeconfig)))
        self.second = stack.enter_context(Controller(folder, *self.account.flags))

    def break_a_policy(self, name):
        """Gives a leader an Event and a status to write."""
        source = reference("v1", "ConfigMap", name, self.account.namespace)
        source["metadata"]["labels"] = {"usher.internal/policy": "true"}
        self.cluster.api.create({**source, "data": {"policy.yaml": "["}})

    def wait_for_status(self, writer, name):
        writer.wait_until(lambda: name in self.cluster.api.try_get(self.summary).text,
                          "it wrote the status")

    def pause_during_a_write(self):
        """Pauses the leader, and then asks it to send its write again, as a busy server does."""
        is_paused = threading.Event()

        def pause(request):
            if request.command == "PATCH":
                self.first.send_signal(signal.SIGSTOP)
                request.reply(429, status_of(429, "TooManyRequests"), {"Retry-After": "0"})
                is_paused.set()
            return request.command == "PATCH"

        self.proxy.intercept = pause
        self.break_a_policy("early")
        self.first.wait_until(is_paused.is_set, "it wrote the status")
        self.proxy.intercept = lambda request: False

    def writes_of_first(self):
        return [path for method, path, _ in self.proxy.asked
                if method != "GET" and "/leases/" not in path]


def refuse_leases(request):
    if "/leases/" in request.path:
        request.reply(503, status_of(503, "ServiceUnavailable"))
    return "/leases/" in request.path


def test_a_failed_leader_is_replaced_and_writes_no_more(cluster, tmp_path):
    """The three failures run side by side, since each has to wait for a Lease to expire."""
    with contextlib.ExitStack() as stack:
        pairs = killed, paused, cut_off = [Pair(stack, cluster, tmp_path) for _ in range(3)]
        assert [pair.first.metric("leader") for pair in pairs] == [1] * 3
        killed.first.kill()
        cut_off.proxy.intercept = refuse_leases
        paused.pause_during_a_write()
        for pair in pairs:
            pair.second.wait_until_leader()
        assert cut_off.first.metric("leader") == 0
        earlier = {pair: pair.writes_of_first() for pair in pairs}

        paused.first.send_signal(signal.SIGCONT)
        for pair in pairs:
            pair.break_a_policy("late")
        for pair in pairs:
            pair.wait_for_status(pair.second, "late")
        cut_off.proxy.intercept = lambda request: False
        for pair in (paused, cut_off):
            pair.first.wait_for_log("lost the Lease")
            pair.first.wait_until(lambda: pair.first.metric("policy_errors") > 0, "it reloaded")
            assert pair.writes_of_first() == earlier[pair]

        # It stays on as a standby, and can lead again.
        assert paused.second.stop() == 0
        paused.break_a_policy("last")
        paused.wait_for_status(paused.first, "last")
        assert paused.first.metric("lease_acquisitions_total") == 2
