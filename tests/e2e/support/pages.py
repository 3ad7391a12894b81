"""Follows a page of the manual: saves its files, and runs its commands."""

import os
import re
import subprocess

from support.system import PATIENCE, ROOT
from support.usher import usher_environment


class Page:
    """The commands run in the folder of `usher`, with no terminal."""

    def __init__(self, usher, name, path=(), **env):
        self.text, self._folder = (ROOT / "docs" / name).read_text(), usher.folder
        for text, file_name in re.findall(r"```yaml\n(# (\S+)\n.*?)```", self.text, re.S):
            usher.write(file_name, text)
        if not (usher.folder / "usher").exists():
            (usher.folder / "usher").symlink_to(usher.path)
        folders = [usher.folder, *path, os.environ["PATH"]]
        self._env = usher_environment(PATH=":".join(map(str, folders)), **env)

    def run(self, command):
        return subprocess.run(command, shell=True, cwd=self._folder, env=self._env, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=PATIENCE)

    def follow(self):
        """Each command after a `$` must print what the page shows."""
        sessions = "".join(re.findall(r"```console\n(.*?)```", self.text, re.S))
        steps = [step.split("\n", 1) for step in re.split(r"^\$ ", sessions, flags=re.M)[1:]]
        assert len(steps) == self.text.count("\n$ ") > 0
        printed = [[command, self.run(command).stdout] for command, _ in steps]
        assert printed == steps, "".join(f"$ {command}\n{output}" for command, output in printed)
