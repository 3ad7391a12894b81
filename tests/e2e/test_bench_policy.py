"""The benchmark's ten pod rules give the verdicts that it expects of every engine."""

import yaml

from support.system import ROOT

POLICY, PODS = (ROOT / "bench" / "workloads" / name for name in ("baseline.yaml", "pods.yaml"))


def test_each_rule_denies_the_pods_that_break_it(usher):
    pods = list(yaml.safe_load_all(PODS.read_text()))
    results = usher.check("-p", POLICY, PODS)
    assert len(results) == len(pods)
    for pod, result in zip(pods, results):
        word = pod["metadata"].get("annotations", {}).get("denied-for")
        assert result["allowed"] == (word is None), result
        assert word is None or word in result["message"].partition("denied request: ")[2], result

    policy, _ = yaml.safe_load_all(POLICY.read_text())
    denials = {r["message"].partition("denied request: ")[2] for r in results if not r["allowed"]}
    assert denials == {validation["message"] for validation in policy["spec"]["validations"]}
