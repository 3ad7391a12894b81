"""Runs packs/PACK/test.yaml with `usher test`."""

import json

import pytest
import yaml

from support.system import ROOT

PACKS = sorted(path.parent for path in ROOT.glob("packs/*/policy.yaml"))


@pytest.mark.parametrize("folder", PACKS, ids=lambda folder: folder.name)
def test_the_cases_pass_and_trigger_every_rule(usher, folder):
    result = usher.run("test", folder, "--kubernetes-version", "1.34", "--require-coverage",
                       "-o", "json", status=None)
    report = json.loads(result.stdout)
    assert [test for test in report["tests"] if not test["passed"]] == []
    assert (result.returncode, result.stderr) == (0, ""), report["coverage"]

    suites = list(yaml.safe_load_all((folder / "test.yaml").read_text()))
    assert len(report["tests"]) == sum(len(suite["tests"]) for suite in suites)
    assert all(suite["packs"] == [folder.name] for suite in suites)
    if any(rule["type"] == "mutation" for rule in report["coverage"]):
        assert all(suite.get("idempotent") for suite in suites)
