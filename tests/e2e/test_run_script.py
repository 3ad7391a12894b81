"""The README's first command, and the lines that it prints."""

import json
import re
import signal
import subprocess

from support.system import ROOT, Process, environment, free_port
from support.usher import patch_of

# It may have to build the optimised binary first.
BUILD_PATIENCE = 900


def test_its_curl_line_gets_a_ttl_over_verified_tls(tmp_path):
    port = free_port()
    run = Process([ROOT / "scripts" / "run", "--port", port, "--set", "argo-ttl.default=10h"],
                  tmp_path / "run.log")

    def paste(pattern):
        line = re.search(pattern, run.log, re.MULTILINE)[0]
        return line, subprocess.run(["bash", "-c", line], cwd=tmp_path, env=environment(),
                                    check=True, capture_output=True, text=True).stdout

    try:
        run.wait_until(lambda: "Ctrl-C" in run.log, "its advice", BUILD_PATIENCE)
        line, answer = paste(r"^  curl .*")
        assert "--cacert" in line and f"https://localhost:{port}/" in line
        assert {"op": "add", "path": "/spec/ttlSecondsAfterFinished", "value": 36000} in patch_of(
            json.loads(answer)["response"])
        assert "+ spec.ttlSecondsAfterFinished" in paste(r"^  .* check --pack .*")[1]
    finally:
        status = run.stop(signal.SIGINT)
    assert status == 0, run.log
