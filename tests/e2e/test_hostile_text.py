"""What a user wrote stays text, wherever usher puts it."""

import json
import re
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest

from support.admission import json_patch, mutating_policy
from support.usher import patch_of, review_of
from support.wire import CONFIG_MAPS, Wire, config_map, forbid, head, metrics, post

# Ends a line, a header, a quoted string, a tag and a C string; steers a terminal; is a format.
HOSTILE = 'a\r\nX-Forged: 1\n"} b=\\ \x00\x1b[2J\x7f\x85\u2028\u202e</a>]]>&%s%n~1/'
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u202e]")


def quoting(name="quotes", **binding):
    quote = {"expression": "false", "messageExpression": "string(object.data.text)"}
    return forbid("", name, validations=[quote], binding=binding)


def hostile_review(**data):
    return review_of(config_map(**data), name=HOSTILE, namespace=HOSTILE, uid=HOSTILE)


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_event_is_one_line_of_the_log(serve, usher, form):
    server = serve("-p", usher.write("p.yaml", *quoting()), "--log-format", form)
    before = len(server.log_path.read_bytes())
    assert server.review("/validate", hostile_review(text="x"))["uid"] == HOSTILE
    server.wait_for_log("denied")
    [line] = [line for line in server.log_path.read_bytes()[before:].decode().splitlines()
              if "listening" not in line]
    assert not CONTROL.search(line)
    if form == "json":
        assert [json.loads(line)[key] for key in ("name", "namespace", "uid")] == [HOSTILE] * 3
    else:
        unquoted = re.sub(r'"(\\.|[^"\\])*"', "", line)
        assert re.findall(r" (\w+)=", unquoted) == [
            "route", "policy", "binding", "operation", "kind", "namespace", "name", "uid"]


def test_no_header_or_metric_comes_from_a_request(serve, usher):
    server = serve("-p", usher.write("p.yaml", *quoting()))
    for path in "/forged%0d%0aForged:1", "/validate/forged", "/validate-forged", "/readyz/forged", \
            "/readyz?verbose&exclude=<forged>", "/forged\u202e\x85":
        with Wire(server) as wire:
            reply = wire.ask(post(json.dumps(hostile_review(text="forged")).encode(), path=path)
                             if "valid" in path else head(path=path, method="GET", Forged="1"))
        assert "forged" not in str(reply.headers).lower()
        if reply.headers["Content-Type"] != "application/json":
            assert reply.headers["X-Content-Type-Options"] == "nosniff"
            assert not CONTROL.search(reply.text)
    assert not [name for name in metrics(server) if "forged" in name.lower()]
    assert not CONTROL.search(server.log)


@pytest.mark.parametrize("mode", ["enforce", "warn"])
def test_every_warning_can_be_a_header(serve, usher, mode):
    add = json_patch("[JSONPatch{op: 'add', value: 'v', "
                     "path: '/data/' + jsonpatch.escapeKey(object.data.text)}]")
    policies = usher.write("p.yaml", *quoting("warns", validationActions=["Warn"]), *quoting(),
                           *mutating_policy("adds", CONFIG_MAPS, mutations=[add]))
    server = serve("-p", policies, "--mode", mode, "--warn-mutations")
    # A message with a line feed would be replaced as a whole.
    review = hostile_review(text=HOSTILE.replace("\n", ""))
    warnings = [warning for path in ("/mutate", "/validate")
                for warning in server.review(path, review).get("warnings", [])]
    # As in the API server, the Warn binding's warning is dropped.
    assert len(warnings) == (2 if mode == "warn" else 1)
    assert all("X-Forged" in text and not CONTROL.search(text) for text in warnings)


def test_a_key_is_one_step_of_a_pointer(serve, usher):
    rewrite = json_patch("[JSONPatch{op: 'replace', path: '/data', "
                         "value: object.data.transformMap(key, value, 'new')}]")
    policy = usher.write("p.yaml", *mutating_policy("rewrites", CONFIG_MAPS, mutations=[rewrite]))
    steps = {"../metadata/name": "..~1metadata~1name", "~": "~0", "~1": "~01", "": "", "-": "-",
             HOSTILE: HOSTILE.replace("~", "~0").replace("/", "~1")}
    review = review_of(config_map(**dict.fromkeys(steps, "old")))
    patch = patch_of(serve("-p", policy).review("/mutate", review))
    assert sorted(operation["path"] for operation in patch) == sorted(
        f"/data/{step}" for step in steps.values())


def test_a_manifest_cannot_steer_the_terminal(usher):
    manifest = config_map(text=HOSTILE.replace("\n", ""), **{HOSTILE: HOSTILE})
    manifest["metadata"] = {"name": HOSTILE, "namespace": HOSTILE}
    copy = json_patch("[JSONPatch{op: 'copy', from: '/data', path: '/metadata/annotations'}]")
    policies = usher.write("p.yaml", *quoting(),
                           *mutating_policy("copies", CONFIG_MAPS, mutations=[copy]))
    result = usher.run("check", "-p", policies, usher.write("m.json", manifest), status=1)
    assert "X-Forged" in result.stdout and "\nX-Forged" not in result.stdout + result.stderr
    assert not CONTROL.search(result.stdout + result.stderr)


# With a link, which SARIF allows in a message, and a character that XML cannot hold.
MESSAGE = HOSTILE.replace("\n", "") + '[x](y)\uffff<testcase name="forged"/>!'


def expect_one_failure(form, output):
    """Gives the one result."""
    if form == "sarif":
        [result] = [result for result in json.loads(output)["runs"][0]["results"]
                    if result["level"] == "error"]
        assert "X-Forged" in result["message"]["text"]
        assert not re.search(r"(?<!\\)\]\(", result["message"]["text"])
        return result
    [case] = ElementTree.fromstring(output.encode()).iter("testcase")
    [failure] = case
    assert failure.tag == "failure" and '<testcase name="forged"/>' in failure.text
    return case


@pytest.mark.parametrize("form", ["sarif", "junit"])
def test_a_manifest_cannot_forge_a_result(usher, form):
    manifest, file = config_map(text=MESSAGE), 'a b"<#?%\n.json'
    manifest["metadata"]["name"] = MESSAGE
    usher.write(file, manifest)
    output = usher.run("check", "-p", usher.write("p.yaml", *quoting()), "-o", form, file, status=1)
    result = expect_one_failure(form, output.stdout)
    if form == "sarif":
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert unquote(urlsplit(uri).path) == file
    else:
        assert result.get("file") == file


@pytest.mark.parametrize("form", ["text", "sarif", "junit"])
def test_a_stored_object_cannot_forge_a_result(usher, cluster, form):
    stored = config_map(text=MESSAGE)
    home = stored["metadata"]["namespace"] = cluster.namespace()
    cluster.api.create(stored)
    output = usher.run("audit", "-p", usher.write("p.yaml", *quoting()), "-n", home, "-o", form,
                       "--kubeconfig", cluster.kubeconfig, status=1)
    if form == "text":
        assert "X-Forged" in output.stdout and not CONTROL.search(output.stdout + output.stderr)
    else:
        expect_one_failure(form, output.stdout)


def test_a_policy_test_cannot_forge_a_result(usher):
    usher.write("policy.yaml", *quoting())
    case = {"name": MESSAGE, "object": config_map(text=MESSAGE), "expect": {"allowed": True}}
    usher.write("test.yaml", {"apiVersion": "usher.internal/v1", "kind": "PolicyTest",
                              "tests": [case]})
    expect_one_failure("junit", usher.run("test", ".", "-o", "junit", status=1).stdout)
    text = usher.run("test", ".", status=1)
    assert "X-Forged" in text.stdout and not CONTROL.search(text.stdout + text.stderr)
