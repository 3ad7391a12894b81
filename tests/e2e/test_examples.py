"""examples/, and what docs/testing.md and docs/ci.md say to do with such policies."""

import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from support.system import PATIENCE, ROOT, find_tool
from support.usher import usher_environment

EXAMPLES = ROOT / "examples"
POLICIES = sorted(EXAMPLES.glob("*/policy.yaml"))
NATIVE_POLICIES = [path for path in POLICIES if "policies.kyverno.io/" not in path.read_text()]
CI_PAGE = (ROOT / "docs" / "ci.md").read_text()


@pytest.fixture
def shell(usher):
    """Runs a line in the test's folder, with usher on PATH and none of the user's git settings."""
    tools = usher.folder / ".bin"
    tools.mkdir()
    (tools / "usher").symlink_to(usher.path)
    env = usher_environment(PATH=f"{tools}:{os.environ['PATH']}", HOME=str(tools),
                            PRE_COMMIT_HOME=str(tools / "cache"), XDG_CONFIG_HOME=str(tools))
    env = {name: value for name, value in env.items() if not name.startswith("GIT_")}

    def run(line, status=0):
        result = subprocess.run(line, shell=True, cwd=usher.folder, env=env, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=PATIENCE)
        assert result.returncode == status, f"{line}\n{result.stdout}"
        return result.stdout
    return run


def make_repository(usher):
    """One whose tests pass, and whose manifests are denied."""
    shutil.copytree(EXAMPLES / "no-latest-tag", usher.folder / "policies")
    (usher.folder / "deploy").mkdir()
    (usher.folder / "policies" / "pods.yaml").rename(usher.folder / "deploy" / "pods.yaml")


def test_every_example_passes_and_triggers_every_rule(usher):
    result = usher.run("test", EXAMPLES, "--require-coverage", "--kubernetes-version", "1.34",
                       "-o", "json")
    tested = {rule["source"].rsplit(":", 1)[0] for rule in json.loads(result.stdout)["coverage"]}
    assert result.stderr == ""
    assert {path for path in tested if "/from-" not in path} == set(map(str, NATIVE_POLICIES))
    assert all(path.with_name("test.yaml").exists() for path in POLICIES)
    index = (EXAMPLES / "README.md").read_text()
    assert [path.name for path in EXAMPLES.glob("*/") if path.is_dir()
            and f"]({path.name})" not in index] == []


def test_an_api_server_takes_those_without_a_function_of_usher(cluster):
    for path in NATIVE_POLICIES:
        text = path.read_text()
        replies = [cluster.api.dry_run(document) for document in yaml.safe_load_all(text)]
        assert all(reply.ok for reply in replies) == (not re.search(r"usher\.\w+\(", text)), (
            path, [reply.text for reply in replies if not reply.ok])


def test_the_opening_of_the_testing_page(usher, shell):
    page = (ROOT / "docs" / "testing.md").read_text()
    shutil.copytree(EXAMPLES / "required-labels", usher.folder, dirs_exist_ok=True)
    usher.write("test.yaml", re.search(r"```yaml\n(# test.yaml\n.*?)```", page, re.S)[1])
    command, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", page, re.S).groups()
    assert shell(command, status=1) == output


def test_the_jobs_of_the_ci_page(usher, shell):
    make_repository(usher)
    github, gitlab, _ = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", CI_PAGE, re.S))
    test, check = [step["run"] for step in github["jobs"]["usher"]["steps"]
                   if step.get("run", "").startswith("usher ")]
    shell(test)
    shell(check, status=1)
    assert "pin a version" in json.dumps(json.loads((usher.folder / "usher.sarif").read_text()))
    for job, failures in (("policy-tests", 0), ("manifests", 1)):
        shell(*gitlab[job]["script"], status=failures)
        report = ElementTree.parse(usher.folder / gitlab[".usher"]["artifacts"]["reports"]["junit"])
        assert report.getroot().get("failures") == str(failures)


def test_the_pre_commit_hooks(usher, shell):
    make_repository(usher)
    usher.write(".hooks/.pre-commit-hooks.yaml", (ROOT / ".pre-commit-hooks.yaml").read_text())
    commit = shell("cd .hooks && git init -q 2>/dev/null && git add . && "
                   "git -c user.name=test -c user.email=test@example.com commit -qm hooks && "
                   "git rev-parse HEAD")
    config = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", CI_PAGE, re.S)[-1])
    config["repos"][0].update(repo=str(usher.folder / ".hooks"), rev=commit.strip())
    usher.write(".pre-commit-config.yaml", config)
    shell("git init -q && git add policies deploy .pre-commit-config.yaml")
    output = shell(f"{find_tool('pre-commit')} run", status=1)
    assert re.search(r"usher test\.+Passed\nusher check\.+Failed", output), output
    assert "pin a version of nginx" in output
