"""The binary and the chart under test take over from every release, and keep its interfaces.

What is expected always comes from the release itself: from its binary, its docs or its chart.
Interfaces may gain things, so most tests check that nothing of the release is lost.
"""

import itertools
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from support.admission import (CONFIG_MAPS, apply_configuration, in_force, mutating_policy, rule,
                               validating_policy, webhook_configuration)
from support.api import reference
from support.certs import make_ca
from support.installer import (CHART, Installation, Writers, by_name, helm, pack_settings,
                               stamp_policy)
from support.kubelet import IMAGE
from support.releases import RELEASES, Release
from support.replicas import PHASES, appending, force_reconcile, path_of, refusing, sample
from support.system import ROOT, free_port, wait_until
from support.usher import Server, Usher, review_of
from support.wire import metrics


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return Release(RELEASES[request.param])


@pytest.fixture
def old(release, tmp_path):
    """As the fixture `usher`, but runs the released binary."""
    return Usher(tmp_path, release.binary)


def assert_kept(released, current):
    """Both are sets."""
    assert released, "the test found nothing in the release to compare with"
    if lost := sorted(map(str, released - current)):
        pytest.fail("the release has these, and this version does not:\n" + "\n".join(lost))


def leaves(value, path=""):
    """Each scalar in a JSON value, as (path, scalar). All items of a list share one path."""
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in leaves(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {leaf for item in value for leaf in leaves(item, f"{path}[]")}
    return {(path, value)}


def every_policy(release):
    """The flags that choose every pack and every example of the release."""
    packs = pack_settings(release.tree)
    return [*(f"--pack={pack}" for pack in packs),
            *(f"--set={pack}.{key}={json.dumps(value)}"
              for pack, settings in packs.items() for key, value in settings.items()),
            *(f"--policy={path}" for path in sorted(release.tree.glob("examples/*/policy.yaml")))]


# ---- Commands and flags ----

def commands(usher):
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", usher.run("--help").stdout, re.MULTILINE)


def flags(usher, command):
    """What a script can rely on about each flag of a command, as (command, flag, property)."""
    text = usher.run(*command.split(), "--help").stdout
    found = {(command, "", "exists")}
    for short, name, argument, help_text in re.findall(
            r"^  (?:(-\w),|   ) (--[\w-]+)(?: (\S+))?(.*(?:\n {8,}.*)*)", text, re.MULTILINE):
        help_text = " ".join(help_text.split())
        properties = ["takes a value" if argument else "takes no value", short,
                      *re.findall(r"\(repeatable\)|\(default: [\w-]+\)", help_text),
                      *(argument.split("|") if re.fullmatch(r"[a-z|]+", argument) else [])]
        found |= {(command, name, item) for item in properties if item}
    return found


def test_commands_and_flags(old, usher):
    released = set().union(*(flags(old, command) for command in commands(old)))
    assert ("check", "--output", "json") in released and ("pack show", "", "exists") in released
    assert_kept(released, set().union(*(flags(usher, command) for command in commands(old))))


def test_usage_errors_keep_their_exit_status(old, usher):
    for words in ["", "--version", "no-such-command", *commands(old),
                  *(f"{command} --no-such-flag" for command in commands(old))]:
        if words != "serve":  # which would start
            usher.run(*words.split(), status=old.run(*words.split(), status=None).returncode)


# ---- JSON output and exit status ----

def fields(value):
    """The path and type of each field. Booleans and one-word strings must keep their value too."""
    def is_keyword(leaf):
        return isinstance(leaf, bool) or re.fullmatch(r"[A-Za-z][A-Za-z-]*", str(leaf))
    return {(path, leaf if is_keyword(leaf) else type(leaf).__name__.replace("float", "int"))
            for path, leaf in leaves(value)}


def test_json_fields_and_exit_status(release, old, usher, cluster, serve):
    examples, namespace = release.tree / "examples", cluster.namespace({"upgrade": "yes"})
    selector = {"namespaceSelector": {"matchLabels": {"upgrade": "yes"}}}
    warning = refusing("warns", binding={"validationActions": ["Warn", "Audit"]})
    policies = usher.write("policies.yaml", *appending("append"), *refusing("deny"), *warning)
    good = usher.write("good.yaml", sample(namespace, "new"))
    bad = usher.write("bad.yaml", sample(namespace, "new", bad="yes"))
    failing = usher.write("failing/test.yaml", (examples / "no-latest-tag/test.yaml").read_text())
    usher.write("failing/policy.yaml", *refusing("other"))
    for stored in (sample(namespace, "good"), sample(namespace, "bad", bad="yes")):
        cluster.api.create(stored)
    server = serve("-p", policies)
    closed = f"https://127.0.0.1:{free_port()}"
    # The release warns of any 30 s timeout. Both versions warn of a rule for pods alone.
    fields_of_all = {**selector, "timeoutSeconds": 14}
    working = server.configuration("Mutating", CONFIG_MAPS, **fields_of_all)
    broken = webhook_configuration("Validating", closed, server.ca_file, CONFIG_MAPS,
                                   **fields_of_all)
    skipping = server.configuration("Validating", [rule("", "v1", "pods")], **fields_of_all)
    in_tree = refusing(namespace, binding={"matchResources": selector})
    live = ["--kubeconfig", cluster.kubeconfig, "-n", namespace]
    runs = [
        ["check", "-p", policies, good],
        ["check", "-p", policies, "--trace", good, bad],
        ["check", "-p", policies, "--old", good, bad],
        ["check", "-p", policies, good, usher.write("broken.yaml", "{")],
        ["check", *every_policy(release), examples / "no-latest-tag/pods.yaml",
         examples / "argo-ttl/workflows.yaml", examples / "argo-ttl/review.json"],
        ["test", examples], ["test", "--trace", failing],
        ["audit", "-p", policies, *live], ["audit", *every_policy(release), *live],
        ["doctor", *live], ["doctor", working["metadata"]["name"], *live],
        ["doctor", "--read-only", *live],
        ["explain", good, *live], ["explain", bad, *live],
        ["explain", bad, "--with", usher.write("hooks.yaml", working, broken, skipping, *in_tree)],
        ["probe", f"{server.url}/readyz", "--ca", server.ca_file],
        ["probe", f"{server.url}/readyz", closed, "--ca", cluster.ca.cert]]
    assert {run[0] for run in runs} == {
        command for command in commands(old)
        if re.search("--output.*json", old.run(*command.split(), "--help").stdout)}
    runs = [[*run, "-o", "json"] for run in runs] + [
        ["check", "-p", policies, bad, "-o", "sarif"],
        ["audit", "-p", policies, *live, "-o", "sarif"],
        ["eval", "--cost", "{'a': [1]}"], ["eval", "--cost", "1 / 0"]]
    with in_force(cluster, working, broken, skipping, *in_tree):
        for run in runs:
            before = old.run(*run, status=None)
            after = usher.run(*run, status=before.returncode)
            if before.stdout or before.returncode != 2:
                assert_kept(*({(run[0], *field) for field in fields(json.loads(result.stdout))}
                              for result in (before, after)))


def test_audit_finds_and_fixes_the_same(old, usher, cluster):
    """Each program gets a namespace of its own, with the same objects in it."""
    failing = validating_policy("errs", CONFIG_MAPS, failurePolicy="Ignore",
                                validations=[{"expression": "object.data.missing == ''"}])
    team = "usher.get('v1', 'Namespace', '', request.namespace).value().metadata.labels.team"
    stamp = mutating_policy("stamp", CONFIG_MAPS, mutations=[
        apply_configuration(f"Object{{data: {{'team': string({team})}}}}")])
    policies = usher.write(
        "policies.yaml", *stamp, *failing, *refusing("deny"), *refusing("deny-too"),
        *refusing("warns", binding={"validationActions": ["Warn"]}),
        *refusing("audits", binding={"validationActions": ["Audit"]}))

    def audit_and_fix(program):
        namespace = cluster.namespace({"team": "a"})
        stored = [cluster.api.create(obj)
                  for obj in (sample(namespace, "good"), sample(namespace, "bad", bad="yes"))]
        found = set()
        for fix in ([], ["--fix", "--yes"]):
            output = program.run("audit", "-p", policies, "--kubeconfig", cluster.kubeconfig,
                                 "-n", namespace, "-o", "json", *fix, status=1).stdout
            for result in json.loads(output.replace(namespace, "own"))["results"]:
                found |= {(bool(fix), result["name"], item["policy"], item["effect"])
                          for item in result["policies"]}
        return found, [cluster.api.get(obj)["data"] for obj in stored]

    released = audit_and_fix(old)
    assert {(True, "good", "stamp", "fixed"), (False, "bad", "deny-too", "denied")} <= released[0]
    assert audit_and_fix(usher) == released


# ---- Policies and their tests ----

def test_test_files_still_pass(release, usher):
    usher.run("test", release.tree / "packs", release.tree / "examples")


def test_pack_settings(old, usher):
    def settings(program):
        return {(section.split(":")[0], setting)
                for section in program.run("pack", "list").stdout.split("\n\n")
                for setting in ["", *re.findall(r"^  \w+(?:=\S+)? \([a-z, ]+\)", section, re.M)]}
    assert any(setting for _, setting in settings(old))
    assert_kept(settings(old), settings(usher))


def test_usher_functions(release, usher):
    """The reference page is generated from the function tables, and each example in it is true."""
    def signatures(tree):
        page = (tree / "docs/cel-functions.md").read_text()
        return set(re.findall(r"`(usher\.\w+\([^`]*\) -> [^`]+)`", page))
    assert_kept(signatures(release.tree), signatures(ROOT))
    page = (release.tree / "docs/cel-functions.md").read_text()
    examples = re.findall(r"^\| `usher\..*\| `(.*)` \|[^|]*\|$", page, re.MULTILINE)
    assert len(examples) == len({name.split("(")[0] for name in signatures(release.tree)})
    for example in examples:
        assert usher.run("eval", "--", example.replace(r"\|", "|")).stdout == "true\n", example


# ---- The server ----

def series(server):
    """The type of each metric, and the name and labels of each of its samples."""
    types = re.findall(r"^# TYPE .*", server.client.request("GET", "/metrics").text, re.MULTILINE)
    return {*types, *(re.sub(r'version="[^"]*"', "version", name) for name in metrics(server))}


def test_routes_metrics_and_log_fields(release, usher, serve):
    section = (release.tree / "docs/serve.md").read_text().split("## Routes")[1].split("\n## ")[0]
    paths = set(re.findall(r"`(?:GET |POST )?(/[^`]*)`", section))
    failing = validating_policy("errs", CONFIG_MAPS, failurePolicy="Ignore",
                                validations=[{"expression": "object.data.missing == ''"}])
    policies = usher.write("policies.yaml", *appending("append"), *refusing("deny"), *failing)

    def observe(program):
        server = serve("-p", policies, "--threads", 1, "--log-format", "json", program=program)
        checks = re.findall(r"\[\+\](\S+)", server.client.request("GET", "/readyz?verbose").text)
        requests = [("GET", None), ("POST", "{"), ("POST", review_of(sample("default"))),
                    ("POST", review_of(sample("default", bad="yes")))]
        seen = {("check", check) for check in checks}
        for path, check, (method, body) in itertools.product(sorted(paths), checks, requests):
            reply = server.client.request(method, path.replace("CHECK", check), body)
            seen.add((method, path, check, str(body), reply.status))
            if method == "POST" and reply.ok and reply.text.startswith("{"):
                seen |= {(path, *leaf) for leaf in leaves(reply.json)}
        server.wait_for_log("denied")
        lines = [line for line in server.log.splitlines(keepends=True) if line.endswith("\n")]
        return seen | series(server) | {("log", key) for line in lines for key in json.loads(line)
                                        if re.search("listening|denied", line)}

    assert "/mutate" in paths
    assert_kept(observe(release.binary), observe(usher.path))


def test_certificate_folder(release, tmp_path):
    folder = tmp_path / "certs"

    def files_after_serving(*args, program=None):
        with Server(tmp_path, "--pack", "argo-ttl", "--cert-dir", folder, *args, program=program,
                    ca_file=folder / "ca.crt"):
            return {path.name: path.read_bytes() for path in folder.iterdir()}

    before = files_after_serving(program=release.binary)
    assert files_after_serving() == before
    # A new name needs a new certificate, which the CA of the release must sign.
    reissued = files_after_serving("--dns-name", "new.test")
    assert reissued["tls.crt"] != before["tls.crt"] and reissued["ca.crt"] == before["ca.crt"]


# ---- An installation ----

def test_replicas_take_over_without_rewriting_anything(release, old, site):
    site.grant([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}])
    printed = old.run("install", "--print", "--name", site.name, "-n", site.namespace,
                      "--namespace-selector", f"site={site.name}", "--warn-mutations",
                      "--exclude-namespace", "spared", *every_policy(release)).stdout
    for obj in by_name(printed).values():
        if obj["kind"] == "ConfigMap":
            site.api.apply(obj)
    condition = {"name": "user", "expression": "request.userInfo.username != 'nobody'"}
    site.put("steady", *appending("steady", "s"), *refusing("deny", matchConditions=[condition]))
    site.put("breaks", *refusing("breaks", [rule("", "v1", "services")]))
    with release.running():
        released = site.start()
    assert Path(f"/proc/{released.popen.pid}/exe").resolve() == release.binary.resolve()
    with site.changing():  # leaves a retired group in the annotation
        site.put("later", *appending("later", "l", reinvocationPolicy="IfNeeded"))
    with site.changing(), site.unreachable():
        site.put("breaks", **{"policy.yaml": "{"})
    assert any("breaks/breaks" in group for group in site.groups("Validating"))

    def stored():
        return [*map(site.configuration, PHASES), site.api.get(site.secret)]

    def verdicts(replica):
        denial = site.api.dry_run(sample(namespace, bad="yes")).message
        force_reconcile(replica)
        return denial, site.api.dry_run(sample(namespace)).warnings

    namespace, before = site.workplace(), stored()
    with site.stream(namespace) as trails:
        expected = verdicts(released)
        released_series = series(released)
        current = site.start()
        force_reconcile(current)
        force_reconcile(released)
        site.stop(released)
        assert verdicts(current) == expected
    assert trails == {site.trail(namespace)} and set(*trails) == {"l", "s"}
    assert stored() == before
    assert metrics(current)["usher_registration_writes_total"] == 0
    assert metrics(current)["usher_broken_configmaps"] == 1
    # Which values a label has depends on the calls that happened to reach each replica.
    assert_kept(*({re.sub('="[^"]*"', "", name) for name in names}
                  for names in (released_series, series(current))))

    # After a change, the paths have revisions. In a rollback, a replica of the release serves them
    # and then takes them off, and the new replica leaves it at that.
    with site.stream(namespace) as trails:
        with site.changing():
            site.put("last", *refusing("last", [rule("apps", "v1", "deployments")]))
        revised = [path_of(entry) for entry in site.entries("Validating")]
        with release.running():
            released = site.start()
        wait_until(lambda: [path_of(entry) for entry in site.entries("Validating")] ==
                   [path.split("-r")[0] for path in revised] != revised, "the release's paths")
        with site.changing():
            site.put("last", *refusing("last", [rule("apps", "v1", "daemonsets")]))
        wait_until(lambda: not any("-r" in path_of(entry) for phase in PHASES
                                   for entry in site.entries(phase)), "the release's paths again")
        for replica in (current, released) * 2:
            force_reconcile(replica)
        before = stored()
        for replica in (current, released) * 2:
            force_reconcile(replica)
    assert stored() == before and trails == {site.trail(namespace)}


def test_install_upgrades_and_uninstall_removes(release, old, usher, pod_cluster):
    chosen = ["--pack", "argo-ttl", "-p", usher.write("stamp.yaml", *stamp_policy(1))]
    example = release.tree / "examples" / "required-labels"
    with_params = ["-p", example / "policy.yaml", "-p", example / "params.yaml"]
    here = Installation(pod_cluster, old, namespace="usher-system")
    with release.running():
        here.install(*chosen, *with_params, "--image", f"{IMAGE}:released")
    here.usher, released_pods = usher, here.wait_for_pods()
    assert {Path(f"/proc/{pod.process.popen.pid}/exe").resolve()
            for pod in released_pods} == {release.binary.resolve()}
    secret, webhooks = here.api.get(here.own("Secret", "-tls")), here.webhooks

    with Writers(here.api) as writers, writers.through("1"):
        here.install(*chosen, *with_params)
        here.wait_for_pods(besides=released_pods)
    assert here.api.get(secret) == secret and here.webhooks == webhooks

    # What the release installed and is no longer chosen is pruned: a policy and its param.
    assert here.install(*chosen).stderr.count("deleted    ConfigMap") == 2
    here.uninstall()
    for pod in here.pods:
        pod.process.popen.kill()  # which would otherwise go on serving for some seconds
    wait_until(lambda: not here.leftovers(), "all of it to go")
    assert here.api.try_get(secret).status == 404


# ---- Manifests and the chart ----

def grants(objects):
    """Each permission that the roles give, as (role, group, resource, name, verb)."""
    return {(title, *grant) for title, obj in objects.items() for rule in obj.get("rules", [])
            for grant in itertools.product(rule["apiGroups"], rule["resources"],
                                           rule.get("resourceNames", [""]), rule["verbs"])}


def contents(manifests):
    """All that manifests say, but for the text of the packs and the default image's version."""
    objects = by_name(re.sub(r"localhost/usher:[\d.]+", "localhost/usher", manifests))
    return grants(objects) | {leaf for leaf in leaves(objects)
                              if not re.search(r"-pack-.*\.policy\.yaml$", leaf[0])}


def test_printed_manifests(release, old, usher):
    for options in ([], [*every_policy(release), "--host-network", "--port=9443", "--mode=warn",
                         "--cert-secret=mine", "--client-ca", make_ca(usher.folder).cert],
                    ["--port=443", "--allow-from=10.0.0.0/8", "--allow-from=a", "--include-leases",
                     "--include-kube-system", "--image-pull-secret=pull", "--name=on", "-n=1"]):
        assert_kept(*(contents(program.run("install", "--print", *options).stdout)
                      for program in (old, usher)))


def assert_chart_keeps(release, usher, values):
    path = usher.write("values.yaml", values)
    assert_kept(*(contents(helm(usher.folder, "template", "usher", chart, "-f", path).stdout)
                  for chart in (release.chart, CHART)))


def test_chart_values(release, usher):
    for name in ("values.yaml", "values.schema.json"):
        assert_kept(*(leaves(yaml.safe_load((chart / name).read_text()))
                      for chart in (release.chart, CHART)))
    changed = [{
        "image": {"repository": "r.test/u", "tag": 20250101, "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "pull"}], "port": 443, "replicaCount": 3,
        "allowFrom": ["10.0.0.0/8", "a"], "packs": {
            pack: settings or True for pack, settings in pack_settings(release.tree).items()},
        "policies": {"mine": yaml.safe_dump_all(refusing("mine"))},
        "namespaceSelector": {"matchLabels": {"a": "b"}}, "objectSelector": "!skip",
        "excludeNamespaces": ["z"], "includeLeases": True, "mode": "warn", "warnMutations": True,
        "kubernetesVersion": "1.34", "certificate": {"source": "secret", "secretName": "mine"},
        "clientCA": "line\nline\n", "resources": {"limits": {"cpu": 2}},
        "rbac": {"extraRules": [{"apiGroups": ["a"], "resources": ["b"], "verbs": ["get"]}]},
        "podSecurityContext": {"runAsUser": 1000680000, "sysctls": [{"name": "a", "value": "1"}]},
        "podLabels": {"a": "on"}, "podAnnotations": {"a": "${name} {{ . }} # <b>\n"},
        "priorityClassName": "high", "nodeSelector": {"a": "1"},
        "tolerations": [{"operator": "Exists", "tolerationSeconds": 0}],
        "affinity": {"nodeAffinity": {"a": "b"}}, "topologySpreadConstraints": [{"maxSkew": 1}],
    }, {
        "hostNetwork": True, "port": 9443, "includeKubeSystem": True,
        "image": {"digest": f"sha256:{'a' * 64}"},
        "certificate": {"source": "cert-manager", "issuerRef": {"name": "ca"}},
    }]
    defaults = yaml.safe_load((release.chart / "values.yaml").read_text())
    assert set(defaults) <= set().union(*changed), "give the new values a value above"
    for values in ({}, *changed):
        assert_chart_keeps(release, usher, values)


def test_chart_with_reused_values(release, usher):
    """`helm upgrade --reuse-values` puts the old chart's defaults in place of the new ones."""
    chart = shutil.copytree(CHART, usher.folder / "chart")
    shutil.copy(release.chart / "values.yaml", chart)

    def both(*settings):
        return [by_name(helm(usher.folder, "template", "usher", path,
                             *(f"--set={item}" for item in settings)).stdout)
                for path in (chart, CHART)]

    reused, fresh = both("packs.argo-ttl=true")
    assert reused == fresh
    reused, fresh = both("reports=true", "adopt={kyverno}", "monitoring.alerts=true",
                         "controller.ttlResources={pods}")
    assert reused.keys() == fresh.keys()
    (container,) = reused["Deployment usher-controller"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["limits"]["memory"]


def test_chart_grants_what_it_did_for_each_pack(release, usher):
    """Each pack alone, so that neither another pack nor a selector makes up for a lost rule."""
    for pack, settings in pack_settings(release.tree).items():
        assert_chart_keeps(release, usher, {"packs": {pack: settings or True}})


def test_chart_grants_what_it_did_for_a_users_policies(release, usher):
    """The chart finds these permissions with regular expressions, which must never find less."""
    texts = [path.read_text() for path in sorted(release.tree.glob("*/*/policy.yaml"))]
    texts += [yaml.safe_dump_all(validating_policy("p", CONFIG_MAPS, binding, **spec))
              for binding, spec in [
        ({}, {"validations": [{"expression": "authorizer.path('/').check('get').allowed()",
                               "messageExpression": "namespaceObject.metadata.name"}]}),
        ({}, {"variables": [{"name": "v", "expression": """[usher // 'a'
                 .list("apps/v1", r'Deployment', '', 'a=b'), usher.list('v1', 'Endpoints', x),
                 usher.get('a.test/v1', 'Proxy', 'team', 'x')]"""}]}),
        ({"paramRef": {"name": "x", "namespace": "team"},
          "matchResources": {"namespaceSelector": {"matchLabels": {"team": "a"}}}},
         {"paramKind": {"apiVersion": "a.test/v1", "kind": "Class"}})]]
    for text in texts:
        assert_chart_keeps(release, usher, {"policies": {"mine": text}})

    # A user's own binding for the policy of a pack.
    policy, binding = yaml.safe_load_all((release.tree / "packs/argo-ttl/policy.yaml").read_text())
    binding = {**reference(binding["apiVersion"], binding["kind"], "mine"), "spec": {
        "policyName": policy["metadata"]["name"],
        "matchResources": {"namespaceSelector": {"matchLabels": {"team": "a"}}}}}
    assert_chart_keeps(release, usher, {"packs": {"argo-ttl": True},
                                        "policies": {"mine": yaml.safe_dump(binding)}})


def test_regular_expressions_for_cel_are_frozen(release):
    def raw_strings(chart):
        text = "".join(path.read_text() for path in chart.glob("templates/_*rules.tpl"))
        return set(re.findall("`[^`]*`", re.sub(r"/\* .*? \*/}}", "", text, flags=re.DOTALL)))
    assert raw_strings(CHART) == raw_strings(release.chart) != set()
