"""What all commands share: help, the version, and mistakes in a command's name."""

import json
import re
import subprocess

import pytest

from support.argo import workflow
from support.usher import usher_environment


def test_every_command_has_help_that_fits_a_terminal(usher):
    overview = usher.run("--help").stdout
    commands = re.findall(r"^  (\w+(?: \w+)?)(?:  |$)", overview, re.MULTILINE)
    assert {"check", "pack list", "pack show"} <= set(commands)
    for command in commands:
        text = usher.run(*command.split(), "--help").stdout
        assert text.startswith(f"Usage: usher {command}")
        assert text == usher.run("help", *command.split()).stdout
        assert max(map(len, text.partition("\nExamples:")[0].splitlines())) <= 80


def test_help_wins_over_a_mistake(usher):
    assert "--policy PATH" in usher.run("check", "--nonsense", "-h").stdout


def test_version(usher):
    assert re.fullmatch(r"usher \d+\.\d+\.\d+\n", usher.run("--version").stdout)


@pytest.mark.parametrize("words, message", [
    ("", "Usage: usher COMMAND"),
    ("pack", "pack show"),
    ("chekc", "did you mean 'check'?"),
    ("help chekc", "did you mean 'check'?"),
    ("pack shwo", "did you mean 'pack show'?"),
    ("--pack argo-ttl check", "flags go after the command"),
    ("check --pack argo-ttl -o jsno", "--output must be text"),
])
def test_a_mistake_is_named_on_standard_error(usher, words, message):
    result = usher.run(*words.split(), status=2)
    assert message in result.stderr and result.stdout == ""


def test_a_full_disk_is_a_failure(usher):
    with open("/dev/full", "w") as full:
        result = subprocess.run([usher.path, "pack", "show", "argo-ttl"], stdout=full, text=True,
                                stderr=subprocess.PIPE, env=usher_environment())
    assert result.returncode == 2 and "no space left on device" in result.stderr


def test_deep_objects_need_no_large_ulimit(usher):
    deep = "[" * 9990 + "]" * 9990
    manifest = json.dumps(workflow("deep", nested="DEEP")).replace('"DEEP"', deep)
    result = subprocess.run(
        ["sh", "-c", 'ulimit -s 256 && exec "$0" check --pack argo-ttl -o json -', usher.path],
        input=manifest, capture_output=True, text=True, env=usher_environment())
    assert result.returncode == 0, result.stderr
    assert deep in result.stdout
