"""`usher doctor` as a command: its output, its exit status, and what it may do to a cluster."""

import json
import os
import pty
import re
import signal
import threading

import pytest
import yaml

from support.admission import GROUP
from support.api import reference
from support.lab import Diagnosis
from support.lab_servers import respond
from support.system import PATIENCE, ROOT

CONFIGURATIONS = f"/apis/{GROUP}/v1/mutatingwebhookconfigurations"
HOSTILE = "\x1b]0;owned\x07\r\n$(touch owned) \u202e"


@pytest.fixture(scope="module")
def hooks(lab):
    hostile = lab.backend("hostile", ready=False, listen=None, status={"containerStatuses": [{
        "name": "web", "image": "web", "state": {"waiting": {"reason": HOSTILE}}}]})
    made = [lab.webhook("fine", replicas=2), hostile.register(), lab.site("leftover").register()]
    lab.settle()
    return {hook.name: hook for hook in made}


@pytest.fixture(autouse=True)
def only_the_shared_hooks_remain(lab, hooks):
    with lab.temporary_webhooks():
        yield


def twins(lab):
    return [item["metadata"] for item in lab.api.request("GET", CONFIGURATIONS).json["items"]
            if "usher.internal/twin" in item["metadata"].get("labels", {})]


def on_a_terminal(lab, *args, **env):
    ours, theirs = pty.openpty()
    process = lab.start_usher(*args, env={"TERM": "xterm", **env}, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert process.wait(PATIENCE) == 1
    return shown.decode()


def test_the_text_has_what_needs_action_and_counts_the_rest(lab, hooks):
    text = lab.usher("doctor", statuses=[1]).stdout
    assert text.startswith("error[") and "fine" not in text
    assert "webhooks: 1 healthy, 2 with findings\n" in text
    assert re.search(r"^ok +fine", lab.usher("doctor", "fine").stdout, re.MULTILINE)


def test_verbose_text_has_a_table_then_findings_then_what_was_not_checked(lab, hooks):
    result = lab.usher("doctor", "--verbose", statuses=[1])
    assert re.search(r"^ok +fine\.lab\.test +validating +Fail +fine/web:443 \(2/2\)$",
                     result.stdout, re.MULTILINE), result.stdout
    assert re.search(r"^error +leftover\.lab\.test .* service-missing", result.stdout, re.MULTILINE)
    places = [result.stdout.index(text) for text in (
        "STATUS", "error[service-missing]: the Service leftover/web does not exist",
        "kubectl delete validatingwebhookconfiguration leftover ", "not checked: ", "2 errors")]
    assert places == sorted(places) and result.stderr == ""


def test_what_the_cluster_says_cannot_drive_the_terminal(lab, hooks):
    text = lab.usher("doctor", "hostile").stdout
    (evidence, *_) = [line for line in lab.doctor("hostile").finding(
        "hostile", "no-ready-endpoints")["evidence"] if "owned" in line]
    for shown in (text, evidence):
        assert "owned" in shown and not re.search("[\x00-\x09\x0b-\x1f\u202e]", shown)


def test_a_terminal_gets_progress_and_colour_unless_it_declines(lab, hooks):
    shown = on_a_terminal(lab, "doctor", "leftover", NO_COLOR="")
    assert "\x1b[1;31merror" in shown and "reading the configuration: " in shown
    assert not re.search(r"\x1b\[[0-9;]*m", on_a_terminal(lab, "doctor", "leftover", NO_COLOR="1"))


@pytest.mark.parametrize("name", ["fine", "fine.lab.test"])
def test_a_name_picks_a_configuration_or_a_webhook(lab, hooks, name):
    seen = Diagnosis(lab.usher("doctor", name, "-o", "json"))
    assert seen.status == 0 and seen.json["findings"] == []
    assert [(hook["webhook"], hook["status"]) for hook in seen.json["webhooks"]] == [
        ("fine.lab.test", "ok")]


@pytest.mark.parametrize("args, words", [
    (["leftovr"], "did you mean 'leftover'?"),
    (["-n", "hostil"], "there is no namespace 'hostil'"),
    (["--twin", "--read-only"], "--read-only forbids"),
    (["-o", "xml"], "json"),
])
def test_bad_usage(lab, hooks, args, words):
    result = lab.usher("doctor", *args, statuses=[2])
    assert words in result.stderr and result.stdout == ""


def test_it_is_unable_with_no_permissions_or_no_cluster(lab, hooks, tmp_path):
    nobody = lab.account()
    result = lab.usher("doctor", kubeconfig=nobody, statuses=[2])
    assert "nothing could be checked: needs list on mutatingwebhook" in result.stderr
    closed = tmp_path / "closed"
    closed.write_text(nobody.read_text().replace(f":{lab.port}", ":1"))
    assert "cannot reach" in lab.usher("doctor", kubeconfig=closed, statuses=[2]).stderr


def test_commands_go_to_the_cluster_that_was_named(lab, hooks, tmp_path):
    odd = tmp_path / "it's a $file"
    odd.write_text(lab.kubeconfig.read_text())
    hook = lab.site("misnamed").register()
    seen = lab.doctor(hook.name, "--kubeconfig", odd, "--context", "test")
    (command,) = seen.finding(hook.name, "service-missing")["commands"]
    assert "--context test" in command
    lab.paste(f"KUBECONFIG=/dev/null; {command}")
    assert lab.api.try_get(hook.configuration).status == 404


def test_read_only_makes_no_dry_run_and_sends_no_review(lab, hooks):
    audited, reviews = len(lab.audit()), len(hooks["fine"].reviews)
    seen = Diagnosis(lab.usher("doctor", "--read-only", "-o", "json"))
    assert "service-missing" in seen.ids("leftover")
    assert "--read-only" in seen.unchecked("fine")["ca-mismatch"]
    assert len(hooks["fine"].reviews) == reviews
    for entry in lab.audit()[audited:]:
        assert entry["verb"] in ("get", "list") or entry["requestURI"].endswith("reviews")


def test_the_documented_role_is_enough_to_read(lab, hooks):
    (role,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/doctor.md").read_text(), re.DOTALL)
    seen = lab.doctor("--read-only", kubeconfig=lab.account(*yaml.safe_load(role)["rules"]))
    assert not [entry for entry in seen.json["unchecked"] if re.match("needs ", entry["reason"])]


def test_a_missing_permission_for_metrics_is_named(lab, hooks):
    hook = lab.site("uncounted").register(failurePolicy="Ignore")
    account = lab.account({"apiGroups": [GROUP], "resources": ["*"], "verbs": ["list"]})
    seen = lab.doctor(hook.name, "--read-only", kubeconfig=account)
    assert seen.unchecked(hook.name)["failing-open"] == "needs get on the URL /metrics"


def test_a_twin_makes_a_new_handshake_and_is_deleted_by_its_uid(lab, hooks):
    hook = lab.webhook("kept-alive")
    lab.settle()
    assert hook.write().ok
    hook.servers[0].present(lab.certificate([hook.host], days=(-9, -1)))
    assert hook.write().ok, "the old connection is still in use"
    audited = len(lab.audit())
    seen = lab.doctor(hook.name, "--twin")
    assert "through its twin" in json.dumps(seen.finding(hook.name, "cert-expired"))
    (deletion,) = [entry for entry in lab.audit()[audited:] if entry["verb"].startswith("delete")]
    assert deletion["objectRef"]["name"].startswith("0-usher-twin-")
    assert deletion["requestObject"]["preconditions"]["uid"] and twins(lab) == []


def test_no_twin_is_made_by_a_user_who_could_not_delete_it(lab, hooks):
    account = lab.account({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
                          {"apiGroups": [GROUP], "resources": ["*"], "verbs": ["create"]})
    seen = lab.doctor("fine", "--twin", kubeconfig=account)
    assert "needs create and delete" in seen.unchecked("fine")["ca-mismatch"] and twins(lab) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_twin_does_not_outlast_a_signal_unnoticed(lab, hooks, number):
    called, over = threading.Event(), threading.Event()

    def hold_the_twin(review):
        if "usher.internal/twin" in json.dumps(review):
            called.set()
            over.wait(PATIENCE)
        return respond(review)
    hook = lab.webhook(f"interrupted-{number:d}", answer=hold_the_twin)
    process = lab.start_usher("doctor", hook.name, "--twin")
    assert called.wait(PATIENCE) and len(twins(lab)) == 1
    assert lab.api.dry_run(reference("v1", "ConfigMap", "bystander", "default")).ok
    process.send_signal(number)
    process.communicate(timeout=PATIENCE)
    over.set()
    assert process.returncode == -number
    if number == signal.SIGKILL:
        lab.paste(re.search("kubectl delete .*", lab.usher("doctor", "fine").stderr)[0])
    assert twins(lab) == []
