"""Follows docs/writing-policies.md: saves its files, and runs its commands."""

import os
import re
import shlex
import subprocess

import yaml

from support.system import PATIENCE, ROOT
from support.usher import usher_environment

PAGE = (ROOT / "docs" / "writing-policies.md").read_text()


def test_the_page_does_what_it_says(usher):
    for text, name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", PAGE, re.S):
        usher.write(name, text)
    (usher.folder / "usher").symlink_to(usher.path)
    env = usher_environment(PATH=f"{usher.folder}:{os.environ['PATH']}")

    def run(command):
        return subprocess.run(command, shell=True, cwd=usher.folder, env=env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE)

    sessions = "".join(re.findall(r"```console\n(.*?)```", PAGE, re.S))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", sessions, flags=re.M)[1:]]
    assert len(steps) == PAGE.count("\n$ ") > 0
    for command, output in steps:
        assert run(command).stdout == output, command

    (install,) = re.findall(r"^usher (install .*)", PAGE, re.M)
    printed = yaml.safe_load_all(usher.run(*shlex.split(install), "--print").stdout)
    rules = [rule for obj in printed if obj["kind"] == "ClusterRole" for rule in obj["rules"]]
    assert {"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"],
            "verbs": ["list", "watch"]} in rules

    policy = (usher.folder / "policy.yaml").read_text()
    for right, wrong in (("size() == 0", "size() >= 0"), (".?rules.orValue([])", ".rules")):
        usher.write("policy.yaml", policy.replace(right, wrong))
        assert run("usher test").returncode == 1, f"the page's test misses {wrong}"
