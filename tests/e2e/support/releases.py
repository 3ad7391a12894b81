"""The released versions of usher, built from git for the upgrade test.

Each release is unpacked and built once, and kept in ~/.cache/usher/releases/COMMIT.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from support.system import ROOT, find_tool

# The commit of every release, by version. Add each new release, and never remove one.
RELEASES = {
    "0.1.0": "d235756958bc7619e46868a5afd5e2babeeffd14",
}

# A repository that has this commit has the whole history of the project.
FIRST_COMMIT = "78b13033153d3b34fa4c1ea793b7a1c48bbbd99a"

BUILD_SECONDS = 1800


class Release:
    """`tree` is the source of the release, and `binary` its `usher`."""

    def __init__(self, commit):
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self.commit, self._folder = commit, cache / "usher" / "releases" / commit
        self.tree, self.binary = self._folder / "tree", self._folder / "usher"
        self.chart = self.tree / "deploy" / "chart"
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._is_built():
                self._unpack()
                self._build()

    def _is_built(self):
        """A cached binary stops working when the system's shared libraries are replaced."""
        return self.binary.exists() and self.tree.exists() and subprocess.run(
            [self.binary, "--version"], capture_output=True).returncode == 0

    def _unpack(self):
        def git(*arguments):
            return subprocess.run([find_tool("git"), "-C", ROOT, *arguments], capture_output=True)

        # A source archive, a shallow clone or a copy in another repository is a valid checkout,
        # so this skip is allowed even under CI=true. With the whole history at hand there is no
        # skip, so that a wrong commit in RELEASES cannot switch the test off.
        archive = git("archive", self.commit)
        if archive.returncode != 0:
            cause = f"cannot unpack the release {self.commit:.7}: {archive.stderr.decode().strip()}"
            if git("cat-file", "-e", FIRST_COMMIT).returncode == 0:
                pytest.fail(cause)
            pytest.skip(f"{cause}. This checkout lacks usher's git history; in a shallow clone, "
                        "run 'git fetch --unshallow'")
        self.binary.unlink(missing_ok=True)
        shutil.rmtree(self.tree, ignore_errors=True)
        self.tree.mkdir()
        subprocess.run(["tar", "-x", "-C", self.tree], input=archive.stdout, check=True)

    def _build(self):
        cmake, build = find_tool("cmake"), self._folder / "build"
        shutil.rmtree(build, ignore_errors=True)
        for arguments in (
                ["-S", self.tree, "-B", build, "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Debug",
                 "-DCMAKE_C_FLAGS_DEBUG=-O0", "-DCMAKE_CXX_FLAGS_DEBUG=-O0"],
                ["--build", build, "--target", "usher", "--parallel", str(os.cpu_count())]):
            result = subprocess.run([cmake, *arguments], capture_output=True, text=True,
                                    timeout=BUILD_SECONDS)
            assert result.returncode == 0, (f"the release {self.commit:.7} does not build:\n"
                                            f"{result.stdout[-4000:]}{result.stderr[-4000:]}")
        (build / "usher").rename(self.binary)
        shutil.rmtree(build)

    @contextlib.contextmanager
    def running(self):
        """Every server, replica and pod that starts inside the `with` block runs this release."""
        with mock.patch.dict(os.environ, USHER=str(self.binary)):
            yield
