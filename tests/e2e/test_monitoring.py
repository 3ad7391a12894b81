"""The chart's ServiceMonitors, alerts and dashboard."""

import json
import re
import subprocess

import pytest
import yaml

from support.installer import CHART, by_name, helm
from support.system import ROOT, find_tool

ALL = {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"release": "prom"}}
SERVER, CONTROLLER = 'namespace="ops",job="gate"', 'namespace="ops",job="gate-controller"'

# For each alert: a series, its values while all is well, and its values in trouble.
SCENES = {
    "UsherDown": (f"up{{{SERVER}}}", "1x90", "0x90"),
    "UsherFailingRequests": (f'usher_http_requests_total{{{SERVER},route="validate",code="503"}}',
                             "3x90", "0+1x90"),
    "UsherSlow": (f'usher_review_duration_seconds_bucket{{{SERVER},le="0.25"}}', "0+9x90", "0x90"),
    "UsherPolicyNotRegistered": (f"usher_registration_complete{{{SERVER}}}", "1x90", "0x90"),
    "UsherPolicyInvalid": (f"usher_broken_configmaps{{{SERVER}}}", "0x90", "1x90"),
    "UsherPolicyErrors": (f'usher_policy_errors_total{{{SERVER},policy="p"}}', "7x90", "0+1x90"),
    "UsherCacheNotCurrent": (f'usher_cache_state{{{SERVER},kind="Pod",state="forbidden"}}',
                             "0x90", "1x90"),
    "UsherCertificateExpiring": (f"usher_certificate_expiry_timestamp_seconds{{{SERVER}}}",
                                 "999999x90", "99999x90"),
    "UsherControllerHasNoLeader": (f"usher_controller_leader{{{CONTROLLER}}}", "1x90", "0x90"),
    "UsherBackgroundWorkFailing": (f'usher_controller_problems{{{CONTROLLER},policy="p"}}',
                                   "0x90", "2x90"),
    "UsherReportsIncomplete": (f"usher_reports_ready{{{CONTROLLER}}}", "1x90", "0x90"),
}
OTHER_BUCKETS = [{"series": f'usher_review_duration_seconds_bucket{{{SERVER},le="{bound}"}}',
                  "values": "0+9x90"} for bound in ("1", "+Inf")]


def render(usher, **values):
    return by_name(helm(usher.folder, "template", "gate", CHART, "-n", "ops", "-f",
                        usher.write("values.yaml", values)).stdout)


def promtool(*args):
    done = subprocess.run([find_tool("promtool"), *args], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def queries(objects):
    dashboard = json.loads(objects["ConfigMap gate-dashboard"]["data"]["ops-gate.json"])
    return [panel["targets"][0]["expr"] for panel in dashboard["panels"]]


def test_each_alert_fires_for_its_own_trouble_and_for_no_other(usher):
    spec = render(usher, monitoring=ALL, reports=True)["PrometheusRule gate"]["spec"]
    alerts = [rule["alert"] for group in spec["groups"] for rule in group["rules"]]
    assert sorted(alerts) == sorted(SCENES)
    page = (ROOT / "docs" / "monitoring.md").read_text()
    assert sorted(re.findall(r"^\| `(Usher\w+)`", page, re.M)) == sorted(alerts)
    rules = usher.write("rules.yaml", spec)
    promtool("check", "rules", rules)
    tests = [{"interval": "1m",
              "input_series": [{"series": series, "values": bad if name == troubled else good}
                               for name, (series, good, bad) in SCENES.items()] + OTHER_BUCKETS,
              "promql_expr_test": [{
                  "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "80m",
                  "exp_samples": [{"labels": f'{{alertname="{troubled}"}}', "value": 1}
                                  ] if troubled else []}]}
             for troubled in (None, *alerts)]
    promtool("test", "rules", usher.write("tests.yaml", {"rule_files": [str(rules)],
                                                         "tests": tests}))


def test_the_queries_parse_and_name_only_metrics_that_usher_has(usher):
    objects = render(usher, monitoring=ALL, reports=True)
    rules = [{"record": f"panel{index}", "expr": query.replace("$__rate_interval", "5m")}
             for index, query in enumerate(queries(objects))]
    promtool("check", "rules", usher.write("panels.yaml", {"groups": [{"name": "a",
                                                                       "rules": rules}]}))
    text = yaml.safe_dump([rules, objects["PrometheusRule gate"]["spec"]])
    program = usher.path.read_bytes()
    names = {name.removesuffix("_bucket") for name in re.findall(r"\busher_\w+", text)}
    assert len(names) > 10 and [name for name in names if name.encode() not in program] == []


@pytest.mark.parametrize("has_controller", [False, True])
def test_each_monitor_selects_one_service(usher, has_controller):
    objects = render(usher, monitoring=ALL, reports=has_controller)
    services = [obj["metadata"] for obj in objects.values() if obj["kind"] == "Service"]
    monitors = [obj for obj in objects.values() if obj["kind"] == "ServiceMonitor"]
    assert len(monitors) == len(services) == 1 + has_controller
    for monitor in monitors:
        selector = monitor["spec"]["selector"]
        (term,) = selector["matchExpressions"]
        assert [service["name"] for service in services
                if selector["matchLabels"].items() <= service["labels"].items()
                and (term["key"] in service["labels"]) == (term["operator"] == "Exists")
                ] == [monitor["metadata"]["name"]]
        assert monitor["metadata"]["labels"]["release"] == "prom"
    text = json.dumps([queries(objects), objects["PrometheusRule gate"]])
    assert ("gate-controller" in text) == has_controller


def test_there_is_none_of_it_by_default(usher):
    added = render(usher, monitoring=ALL).keys() - render(usher).keys()
    assert added == {"ServiceMonitor gate", "PrometheusRule gate",
                     "ConfigMap gate-dashboard"}
