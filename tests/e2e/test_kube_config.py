"""Finding and merging kubeconfig files, with kubectl as the reference."""

import json
import subprocess

import pytest
import yaml

from support.driver import Driver
from support.system import PATIENCE, environment, find_tool

GOOD = """\
current-context: prod
clusters:
- name: c
  cluster: {server: 'https://127.0.0.1:1'}
users:
- name: u
  user: {token: hunter2}
contexts:
- name: prod
  context: {cluster: c, user: u}
"""
EXEC = "exec: {command: x, apiVersion: client.authentication.k8s.io/"


@pytest.fixture
def files(cluster, tmp_path):
    """Two files that disagree. Each user impersonates another, which shows which file won."""
    def write(name, current, users, contexts):
        folder = tmp_path / name
        folder.mkdir()
        (folder / f"{name}.crt").write_bytes(cluster.ca.cert.read_bytes())
        (folder / f"{name}.token").write_text(cluster.token)
        entry = {"server": cluster.url, "certificate-authority": f"{name}.crt"}
        (folder / "config").write_text(yaml.safe_dump({
            "current-context": current, "clusters": [{"name": "c", "cluster": entry}],
            "users": [{"name": user, "user": {"tokenFile": f"./{name}.token",
                                              "as": f"{user} of {name}"}} for user in users],
            "contexts": [{"name": context, "context": {"cluster": "c", "user": user}}
                         for context, user in contexts.items()]}))

    write("one", "", ["ada"], {"first": "ada", "both": "bob"})
    write(".kube", "both", ["ada", "bob"], {"both": "ada", "second": "ada"})
    (tmp_path / "empty").touch()


@pytest.mark.parametrize("variable, options, want", [
    ("", {}, "ada of .kube"),
    ("absent::empty:one/config:.kube/config", {}, "bob of .kube"),
    ("one/config:.kube/config", {"context": "second"}, "ada of one"),
    (".kube/config:one/config", {"context": "first"}, "ada of .kube"),
    (".kube/config", {"kubeconfig": "one/config", "context": "first"}, "ada of one"),
])
def test_files_merge_as_in_kubectl(files, tmp_path, variable, options, want):
    with Driver(tmp_path, {"KUBECONFIG": variable}, **options) as client:
        assert client.who()["username"] == want
    flags = [f"--{name}={value}" for name, value in options.items()]
    reference = subprocess.run([find_tool("kubectl"), "auth", "whoami", "-o", "json", *flags],
                               env=environment(KUBECONFIG=variable, HOME=tmp_path), cwd=tmp_path,
                               capture_output=True, check=True, timeout=PATIENCE)
    assert json.loads(reference.stdout)["status"]["userInfo"]["username"] == want


@pytest.mark.parametrize("old, new, told", [
    ("current-context: prod", "", "no current-context is set in config\n  fix: choose one, such"),
    ("t: prod", "t: prd", "config:1:18: there is no context 'prd' in config\n  fix: did you mean"),
    ("user: u}", "user: other}", "config:10:31: there is no user 'other'"),
    ("{token: hunter2}", "{token: [hunter2]}", "config:7:17: token must be a string, not a list"),
    ("{token: hunter2}", "{token: 'hunter2}", "config:"),
    ("token: hunter2", 'token: "hunter2\\nX: y"', "the token holds a line break"),
    ("token: hunter2", "token: a, password: hunter2", "has both a token and a password"),
    ("token: hunter2", "tokenFile: absent", "absent"),
    ("token: hunter2", "client-key-data: hunter2", "config:7:27: client-key-data is not base64"),
    ("token: hunter2", "client-key-data: aa==, client-key: k", "both client-key and client-key-"),
    ("token: hunter2", "client-certificate-data: aGk=", "a client certificate but no client-key"),
    ("token: hunter2", "as-groups: [a]", "need 'as'"),
    ("token: hunter2", EXEC + "v1alpha1}", "exec's apiVersion must be"),
    ("token: hunter2", EXEC + "v1}", "interactiveMode must be Never, IfAvailable or Always"),
    ("token: hunter2", EXEC + "v1beta1, args: [1]}", "expected a string, not an integer"),
    ("token: hunter2", "auth-provider: {name: gcp}", "retired the auth-provider 'gcp'"),
    ("users:\n", "users:\n- name: u\n", "config:7:9: a second user is named 'u'"),
    ("server: 'https://127.0.0.1:1'", "", "cluster 'c' needs a server"),
    (":1'", ":1', proxy-url: 'ftp://a:hunter2@h'", "config:4:55: proxy-url: the URL's scheme"),
    (":1'", ":1', certificate-authority: absent", "config:4:67: certificate-authority: "),
    (":1'", ":1', certificate-authority: config", "holds no PEM certificate"),
    (GOOD, "kind: Secret", "config:1:1: this is not a kubeconfig file"),
    (GOOD, "", "no cluster is configured in config"),
])
def test_an_error_gives_its_position_and_no_credential(tmp_path, old, new, told):
    assert old in GOOD
    (tmp_path / "config").write_text(GOOD.replace(old, new, 1))
    with Driver(tmp_path, kubeconfig="config") as client:
        error = client.send()["error"]
    assert told in error and "hunter2" not in error


def test_a_file_that_is_named_must_exist(tmp_path):
    with Driver(tmp_path, kubeconfig="absent") as client:
        error = client.send()["error"]
    assert "absent" in error and "no such file" in error.lower()
