"""What `usher serve` says about its work: logs, metrics and warnings."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from support.system import PATIENCE
from support.usher import review_of, usher_environment
from support.wire import Wire, config_map, forbid, metrics, post, review_bytes, stamp

SECRET = "hunter2"


@pytest.fixture
def start(serve, usher):
    quotes = {"expression": "!('bad' in object.data)",
              "messageExpression": "string(object.data.bad)"}
    # This error names the key that it did not find, which comes from the object.
    errs = {"expression": "!('odd' in object.data) || object.data[object.data.odd] == ''"}
    path = usher.write("policies.yaml", *stamp(), *forbid("bad", validations=[quotes]),
                       *forbid("odd", "erring", validations=[errs], failurePolicy="Ignore"))
    return lambda *args: serve("-p", path, *args)


def send_one_of_each(server):
    for path, data in [("/mutate", {"a": SECRET}), ("/validate", {"a": SECRET}),
                       ("/validate", {"bad": SECRET}), ("/validate", {"odd": SECRET})]:
        with Wire(server) as wire:
            assert wire.ask(post(review_bytes(**data), path=path)).status == 200
    not_a_review = json.dumps({"kind": SECRET, "apiVersion": SECRET})
    assert server.client.request("POST", "/validate", not_a_review).status == 400


def events(server):
    return [json.loads(line) for line in server.log.splitlines()]


@pytest.mark.parametrize("level, admitted", [("info", 0), ("debug", 3)])
def test_logs_name_the_object_but_never_quote_it(start, level, admitted):
    server = start("--log-format", "json", "--log-level", level)
    send_one_of_each(server)
    assert SECRET not in server.log
    messages = [event["msg"] for event in events(server)]
    assert messages.count("allowed") + messages.count("patched") == admitted
    by_message = {event["msg"]: event for event in events(server)}
    assert by_message["denied"].items() >= {
        "level": "info", "policy": "forbid", "operation": "CREATE", "kind": "ConfigMap",
        "namespace": "default", "name": "settings", "uid": "test"}.items()
    assert by_message["a policy could not be evaluated"]["policy"] == "erring"
    assert by_message["refused a request"]["status"] == 400


def test_a_name_cannot_forge_a_line(start):
    server = start()
    server.review("/validate", review_of(config_map(bad="x"), name="a\nforged \x1b[31m"))
    assert r'name="a\nforged \x1b[31m"' in server.log


def test_a_failure_to_start_is_json_too(usher):
    error = usher.run("serve", "--log-format", "json", "--cert-dir", ".", "-p", "absent", status=2)
    assert json.loads(error.stderr)["error"].startswith("cannot read absent")


def test_a_log_that_nobody_reads_stalls_nothing(usher):
    policy = usher.write("policy.yaml", *forbid("bad"))
    command = [usher.path, "serve", "--port=0", "--log-format=json", "--cert-dir", usher.folder,
               "-p", policy]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=usher_environment()) as process:
        try:
            port = next(event["port"] for event in map(json.loads, process.stderr)
                        if event["msg"] == "listening")
            with Wire(SimpleNamespace(port=port, ca_file=usher.folder / "ca.crt")) as wire:
                # Each logs over 2 KiB, and a pipe holds 64.
                for _ in range(45):
                    assert "no bad" in wire.ask(post(review_bytes(uid="u" * 3000, bad=""))).text
            os.read(process.stderr.fileno(), 1 << 20)
        finally:
            process.terminate()
        assert b"standard error was not being read" in process.communicate(timeout=PATIENCE)[1]


def test_metrics_add_up_over_threads(start):
    server = start("--threads", "3")
    for _ in range(2):
        send_one_of_each(server)
    expected = {
        "usher_policies": 3,
        'usher_http_requests_total{route="validate",code="200"}': 6,
        'usher_http_requests_total{route="validate",code="400"}': 2,
        'usher_reviews_total{route="mutate",verdict="patched"}': 2,
        'usher_reviews_total{route="validate",verdict="allowed"}': 4,
        'usher_reviews_total{route="validate",verdict="denied"}': 2,
        'usher_policy_results_total{policy="stamp",result="mutated"}': 2,
        'usher_policy_results_total{policy="forbid",result="denied"}': 2,
        'usher_policy_errors_total{policy="erring"}': 2,
        'usher_policy_errors_total{policy="forbid"}': 0,
        'usher_review_duration_seconds_bucket{route="validate",le="+Inf"}': 6,
        'usher_review_duration_seconds_count{route="mutate"}': 2,
    }
    counts = metrics(server)
    assert {name: counts.get(name) for name in expected} == expected


def test_warn_mode_neither_denies_nor_patches(start):
    server = start("--mode", "warn")
    for path, policy in ("/mutate", "stamp"), ("/validate", "forbid"):
        response = server.review(path, review_of(config_map(bad="x")))
        assert response["allowed"] and "patch" not in response
        assert policy in "".join(response["warnings"])


def test_warn_mutations_says_what_changed(start):
    review = review_of(config_map(a="b"))
    assert "warnings" not in start().review("/mutate", review)
    response = start("--warn-mutations").review("/mutate", review)
    assert "patch" in response and "stamp" in "".join(response["warnings"])
