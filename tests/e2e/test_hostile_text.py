"""What a user wrote stays text, wherever usher puts it."""

import json
import re
import unicodedata
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
import yaml

from support.admission import GROUP, json_patch, mutating_policy
from support.api import reference
from support.certs import make_ca, make_leaf
from support.middlemen import scripted
from support.system import ROOT, wait_until
from support.usher import patch_of, review_of
from support.wire import CONFIG_MAPS, Wire, config_map, forbid, head, metrics, post

# Ends a line, a header, a quoted string, a tag and a C string; steers a terminal; is a format.
HOSTILE = ('a\r\nX-Forged: 1\n"} b=\\ \x00\x1b[2J\x7f\x85\x9b\u061c\u200b\u2028\u2029\u202e\u2066'
           '\ufeff\U000e0041</a>]]>&%s%n~1/')
# Every control character, format character and separator that Unicode knows, but the line feed.
HIDDEN = "".join(c for c in map(chr, range(1, 0xE0080))
                 if unicodedata.category(c) in ("Cc", "Cf", "Zl", "Zp") and c != "\n")
CONTROL = re.compile(f"[\0{HIDDEN}]")
ORDINARY = "é日本😀عربيעברית"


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


# ---- Every command, in every format ----

# Both ends are visible, because some messages are trimmed.
TEXT = f"({ORDINARY}\rX-Forged{HIDDEN})"
# The same for where the length is limited, as in a file's name.
NAME = f"({ORDINARY}\rX-Forged\t\x1b\x7f\x85\u2028\u202e\U000e0041)"
# Python passes a lone surrogate to the system as one byte, which is not UTF-8.
BAD_FILE = f"{NAME}\udcff.yaml"


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        return [text for item in value for text in strings_in(item)]
    return [value] if isinstance(value, str) else []


def parse(form, output):
    if form == "junit":
        return [(node.attrib, node.text) for node in ElementTree.fromstring(output.encode()).iter()]
    return list(yaml.safe_load_all(output)) if form == "yaml" else json.loads(output)


def expect_text(output):
    assert ORDINARY in output
    assert not CONTROL.findall(output) and "\nX-Forged" not in output


def expect_output(result, form, kept):
    """`kept` is a text that a parser of the format must give back, or None."""
    expect_text(result.stdout + result.stderr)
    if form == "text":
        assert "\ufffd" not in result.stdout + result.stderr
        return
    strings = strings_in(parse(form, result.stdout))
    if kept and form == "junit":
        kept = re.sub("[\0-\x08\x0b\x0c\x0e-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", kept)
    assert not kept or any(kept in text for text in strings)


def write_inputs(usher):
    copy = json_patch("[JSONPatch{op: 'add', path: '/data/copy', value: object.data.text}]")
    annotation = {"key": "text", "valueExpression": "string(object.data.text)"}
    fixed = {"expression": f"true // {ORDINARY}\x85\u202e", "message": NAME.replace("\r", "")}
    usher.write("policies/quotes.yaml", *quoting())
    usher.write("policies/others.yaml", *quoting("warns", validationActions=["Warn"]),
                *mutating_policy("copies", CONFIG_MAPS, mutations=[copy]),
                *forbid("", "notes", validations=[fixed], auditAnnotations=[annotation]))
    manifest = config_map(text=TEXT)
    manifest["metadata"].update(name=NAME, annotations={NAME: NAME})
    usher.write("m.json", manifest)
    usher.write(BAD_FILE, f'kind: ["{ORDINARY}\u202e\u2066\U000e0041" }}\n')
    usher.write("hook.yaml", {
        **reference(f"{GROUP}/v1", "ValidatingWebhookConfiguration", NAME),
        "webhooks": [{"name": NAME, "rules": CONFIG_MAPS,
                      "matchConditions": [{"name": NAME, "expression": "false // \u202e"}]}]})
    suite = {"apiVersion": "usher.internal/v1", "kind": "PolicyTest"}
    usher.write("policies/test.yaml", {**suite, "tests": [
        {"name": TEXT, "object": manifest, "expect": {"allowed": True}},
        {"name": "message", "object": manifest, "expect": {"allowed": False, "message": NAME}}]})


CHECK = ["check", "-p", "policies/quotes.yaml", "-p", "policies/others.yaml"]
EXPLAIN = ["explain", "m.json", "--with", "policies/quotes.yaml", "--with", "policies/others.yaml",
           "--with", "hook.yaml"]
REPORTS = ["text", "json", "yaml", "sarif", "junit"]
# The name, the arguments, the formats, the status, and a text that the output holds whole.
COMMANDS = [
    ("check", [*CHECK, "m.json"], ["text", "json", "sarif", "junit"], 1, TEXT),
    ("check-allowed", ["check", "-p", "policies/others.yaml", "m.json"], REPORTS, 0, None),
    ("check-stored", ["check", "-p", "policies/others.yaml", "m.json"], ["yaml"], 0, TEXT),
    ("check-trace", [*CHECK, "--trace", "m.json"], ["text", "json"], 1, TEXT),
    ("check-bad-file", [*CHECK, BAD_FILE], REPORTS, 2, None),
    ("check-bad-policy", ["check", "-p", BAD_FILE, "m.json"], ["text", "sarif", "junit"], 2, None),
    ("test", ["test", "policies"], ["text", "json", "junit"], 1, TEXT),
    ("explain", EXPLAIN, ["text", "json"], 1, TEXT),
    ("install", ["install", "--print", "-p", "policies/others.yaml"], ["yaml"], 0, None),
]


@pytest.mark.parametrize("args, form, status, kept", [
    pytest.param(args, form, status, kept, id=f"{name}-{form}")
    for name, args, forms, status, kept in COMMANDS for form in forms])
def test_a_command_prints_only_text(usher, args, form, status, kept):
    write_inputs(usher)
    if args[0] == "install":
        path = usher.folder / "policies/others.yaml"
        kept = f"# {ORDINARY}\u202e\u2066\U000e0041\n{path.read_text()}"
        usher.write(path, kept)
    else:
        args = [*args, "-o", form]
    expect_output(usher.run(*args, status=status), form, kept)


@pytest.mark.parametrize("args, form, status", [
    (["object.data.text"], "json", 0),
    (["object.data", "--cost"], "json", 0),
    (["object.data[object.data.text]"], "text", 1),
    ([f"'{ORDINARY}\x85\u202e' +"], "text", 2),
    (["1", f"--{NAME}"], "text", 2),
], ids=["value", "cost", "error", "excerpt", "flag"])
def test_eval_prints_only_text(usher, args, form, status):
    manifest = usher.write("m.json", config_map(text=TEXT))
    expect_output(usher.run("eval", "--object", manifest, *args, status=status), form, TEXT)


@pytest.mark.parametrize("form", REPORTS)
def test_audit_prints_only_text(usher, cluster, form):
    write_inputs(usher)
    stored = config_map(text=TEXT)
    home = stored["metadata"]["namespace"] = cluster.namespace()
    cluster.api.create(stored)
    result = usher.run("audit", *CHECK[1:], "-n", home, "-o", form,
                       "--kubeconfig", cluster.kubeconfig, status=1)
    # SARIF and JUnit quote the lines of the text format.
    expect_output(result, form, TEXT if form in ("json", "yaml") else None)


@pytest.mark.parametrize("form", ["text", "json"])
def test_probe_prints_only_text(usher, form):
    ca, body = make_ca(usher.folder), f"[-]{NAME} failed: {TEXT}\n"
    with scripted(lambda request: request.reply(500, body), make_leaf(usher.folder, ca)) as server:
        result = usher.run("probe", f"https://127.0.0.1:{server.port}/healthz", "--ca", ca.cert,
                           "-o", form, status=1)
    expect_output(result, form, None)


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_api_servers_error_stays_text(usher, form):
    status = {"kind": "Status", "apiVersion": "v1", "reason": "Forbidden", "message": NAME}
    write_inputs(usher)
    with scripted(lambda request: request.reply(403, status)) as server:
        config = usher.write("kubeconfig", {
            "current-context": NAME, "contexts": [{"name": NAME, "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.port}"}}]})
        for command in ["doctor"], ["explain", "m.json"], ["audit", *CHECK[1:]]:
            result = usher.run(*command, "--kubeconfig", config, "-o", form, status=2)
            expect_text(result.stdout + result.stderr)


def test_a_reply_is_text_and_reads_back(serve, usher):
    server = serve("-p", usher.write("p.yaml", *quoting()))
    reply = server.client.request("POST", "/validate", hostile_review(text=TEXT))
    expect_text(reply.text)
    assert reply.json["response"]["status"]["message"].endswith(TEXT)


@pytest.mark.parametrize("path", ["/metrics", "/readyz?verbose"])
def test_the_state_of_a_cache_is_text(serve, usher, cluster, path):
    # Loading refuses such text in every other part of a cache's name. A namespace that cannot exist
    # only gets no cache, and a selector loses its white space.
    lookup = {"expression": "usher.list('v1', 'ConfigMap', '', 'a=\\t\\r\\nb') == []"}
    policies = forbid("x", validations=[lookup], paramKind={"apiVersion": "v1", "kind": "Secret"},
                      binding={"paramRef": {"name": "p", "namespace": NAME,
                                            "parameterNotFoundAction": "Allow"}})
    server = serve("-p", usher.write("p.yaml", *policies), "--kubeconfig", cluster.kubeconfig)
    assert ORDINARY in server.log
    page = server.client.request("GET", path).text
    assert "ConfigMap" in page and "Secret" not in page
    assert not CONTROL.findall(page + server.log)


def test_an_event_is_text(site):
    site.put("broken", *forbid("x", NAME))
    replica = site.admit(site.launch())
    wait_until(site.events, "an Event")
    [(_, _, message)] = site.events()
    expect_text(message)
    replica.wait_for_log("a ConfigMap is broken")
    expect_text(replica.log)


def test_a_setting_in_a_config_map_is_kept(site):
    site.start()
    pack = (ROOT / "packs/argo-ttl/policy.yaml").read_text()
    settings = json.dumps({"onCreate": "a\x7f\x85b"})
    reply = site.api.try_create(site.config_map("pack", settings=settings, **{"policy.yaml": pack}))
    assert reply.status == 422 and r'"a\x7f\u0085b"' in reply.message, reply.text


def test_a_setting_in_a_policy_test_is_kept(usher):
    container = {"name": "side", "image": NAME}
    pod = {**reference("v1", "Pod", "web", "default"),
           "spec": {"containers": [{"name": "web", "image": "web"}]}}
    pod["metadata"]["labels"] = {"sidecar.istio.io/inject": "true"}
    expect = {"fields": {"spec.containers[1].image": NAME}}
    usher.write("test.yaml", {
        "apiVersion": "usher.internal/v1", "kind": "PolicyTest", "packs": ["sidecar"],
        "tests": [{"name": "injects", "settings": {"container": container}, "object": pod,
                   "expect": expect}]})
    usher.run("test", "test.yaml")
