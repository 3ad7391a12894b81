"""`usher doctor` and `usher explain` are short and calm about healthy products."""

import json

import pytest

from support import lab_installs
from support.lab import Lab, pod_in

pytestmark = pytest.mark.skipif(not lab_installs.REAL_INSTALLS.is_dir(),
                                reason="the real installs are not part of the project")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        lab_installs.install(own, lab_installs.real_installs())
        yield own


@pytest.mark.parametrize("flags", [[], ["-n", "kube-system", "--read-only"],
                                   ["-n", "default", "--read-only"]])
def test_the_only_findings_are_about_single_replicas(lab, flags):
    seen = lab.doctor(*flags)
    assert {(finding["id"], finding["severity"]) for finding in seen.json["findings"]} == {
        ("single-replica", "warning")}, json.dumps(seen.json["findings"], indent=1)
    assert len(seen.json["findings"]) <= 4
    assert {"rule-matches-nothing", "subresource-not-covered"} <= set(
        seen.notes("kueue-validating-webhook-configuration"))


def test_the_report_is_short(lab):
    text = lab.usher("doctor", statuses=[0]).stdout
    assert len(text.splitlines()) <= 40 and " healthy, " in text, text


def test_explain_leads_with_what_was_called(lab, usher):
    text = lab.usher("explain", usher.write("pod.yaml", pod_in("default")), statuses=[0]).stdout
    called, skipped = text.split("Not called")
    assert "mpod.kb.io" in called and "skipped" not in called and "istio-injection" in skipped
    assert len(text.splitlines()) <= 35, text
