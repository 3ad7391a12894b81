"""The man page, and completion as typed into real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from support.system import PATIENCE, find_tool
from support.usher import Usher, usher_environment

# Each shell with no start-up files, and the line that loads the completion.
SHELLS = {
    "bash": (["--norc"], "source <(usher completion bash)"),
    "zsh": (["-f"], "bindkey -e; autoload compinit; compinit -uD; source <(usher completion zsh)"),
    "fish": (["--no-config", "--private"], "usher completion fish | source"),
}


class Terminal:
    def __init__(self, shell, usher):
        options, load = SHELLS[shell]
        self.keyboard, screen = pty.openpty()
        env = usher_environment(PATH=f"{usher.path.parent}:{os.environ['PATH']}", TERM="dumb",
                                HOME=usher.folder)
        self.shell = subprocess.Popen(
            [find_tool("setsid"), "--ctty", find_tool(shell), *options, "-i"], env=env,
            cwd=usher.folder, stdin=screen, stdout=screen, stderr=screen)
        os.close(screen)
        self.words_after(f"{load}; printf '<%s>' loaded; printf '<%s>' end\n")

    def words_after(self, keys):
        os.write(self.keyboard, keys.encode())
        shown = ""
        while "<end>" not in shown:
            assert select.select([self.keyboard], [], [], PATIENCE)[0], shown
            shown += os.read(self.keyboard, 4096).decode(errors="replace")
        return re.findall(r"<([^<>%]+)>", shown)[:-1]

    def complete(self, line):
        """The line after a tab and then an @, which shows whether a space was added."""
        return " ".join(self.words_after(f"{line}\t@ end\x01printf '<%s>' \n"))

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.keyboard)


@pytest.fixture(scope="module", params=SHELLS)
def terminal(request, tmp_path_factory):
    usher = Usher(tmp_path_factory.mktemp("shell"))
    usher.write("policies/ttl.yaml", "")
    opened = Terminal(request.param, usher)
    yield opened
    opened.close()


@pytest.mark.parametrize("typed, added", [
    ("usher ser", "ve "),
    ("usher pa", "ck "),
    ("usher pack sh", "ow "),
    ("usher help ser", "ve "),
    ("usher pack show argo-t", "tl "),
    ("usher check --kubernetes-v", "ersion "),
    ("usher check --pack argo-t", "tl "),
    ("usher check --pack=argo-t", "tl "),
    ("usher check --set argo-ttl.def", "ault="),
    ("usher check --set=argo-ttl.def", "ault="),
    ("usher check -o js", "on "),
    ("usher check --pack argo-ttl policies/t", "tl.yaml "),
    ("usher serve -p policies/t", "tl.yaml "),
    ("usher serve --policy=policies/t", "tl.yaml "),
    ("usher serve --cert-dir pol", "icies/"),
    ("usher serve --port pol", ""),
    ("usher completion z", "sh "),
])
def test_a_tab_completes(terminal, typed, added):
    assert terminal.complete(typed) == f"{typed}{added}@"


def commands_of(usher):
    return re.findall(r"^  (\w+(?: \w+)?)(?:  |$)", usher.run("--help").stdout, re.MULTILINE)


def flags_of(usher, command):
    text = usher.run(*command.split(), "--help").stdout
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE))


def offers(usher, *words):
    return {line.split("\t")[0] for line in usher.run("__complete", *words).stdout.splitlines()[1:]}


def test_every_command_and_flag_is_offered(usher):
    commands = commands_of(usher)
    assert offers(usher, "") == offers(usher) == {command.split()[0] for command in commands}
    for command in commands:
        assert offers(usher, *command.split(), "-") == flags_of(usher, command) | {"--help"}


@pytest.mark.parametrize("words", ["nonsense -", "check --nonsense=", "eval -- -", "pack show a a"])
def test_nothing_is_offered_where_nothing_fits(usher, words):
    assert usher.run("__complete", *words.split()).stdout == "words\n"


def test_an_unknown_shell_is_refused(usher):
    assert "bash, zsh or fish, not 'csh'" in usher.run("completion", "csh", status=2).stderr


def test_the_man_page_has_every_command_and_flag_and_no_warning(usher):
    page = usher.write("usher.1", usher.run("manual", env={"SOURCE_DATE_EPOCH": 86400}).stdout)
    shown = subprocess.run([find_tool("groff"), "-man", "-ww", "-Tutf8", "-P-cbou", page],
                           capture_output=True, encoding="utf-8", check=True)
    assert shown.stderr == "" and "1970-01-02" in shown.stdout
    sections = dict(re.findall(r"^   usher (.+)\n((?:    .*\n|\n)+)", shown.stdout, re.MULTILINE))
    assert list(sections) == commands_of(usher)
    for command, section in sections.items():
        assert flags_of(usher, command) <= set(re.findall(r"--[\w-]+", section))
    assert "usher eval 'object.spec.containers.map(c, c.image)' --object" in sections["eval"]


def test_a_bad_date_for_the_man_page_is_refused(usher):
    result = usher.run("manual", env={"SOURCE_DATE_EPOCH": "soon"}, status=2)
    assert "SOURCE_DATE_EPOCH must be seconds" in result.stderr
