"""A cluster for `usher controller --reports`, and reading the reports that it writes."""

import collections
import gzip
import json
from pathlib import Path

from support.api import reference, succeeded
from support.cluster import Cluster
from support.controller import READ_NAMESPACES, rule
from support.engines import REAL_CRDS, minimal_crd

WGPOLICY, OPENREPORTS = "wgpolicyk8s.io/v1alpha2", "openreports.io/v1alpha1"
KINDS = {WGPOLICY: {"PolicyReport": "policyreports", "ClusterPolicyReport": "clusterpolicyreports"},
         OPENREPORTS: {"Report": "reports", "ClusterReport": "clusterreports"}}

# As docs/reports.md lists them.
WRITE_REPORTS = [rule(api.partition("/")[0], " ".join(kinds.values()),
                      "get list watch create update delete") for api, kinds in KINDS.items()]
AUDIT_PODS = [rule("", "pods podtemplates replicationcontrollers", "list watch"),
              rule("apps", "daemonsets deployments replicasets statefulsets", "list watch"),
              rule("batch", "cronjobs jobs", "list watch"),
              rule("", "limitranges serviceaccounts", "list watch"),
              rule("scheduling.k8s.io", "priorityclasses", "list watch"), READ_NAMESPACES]

Request = collections.namedtuple("Request", "verb resource namespace name code")


def report_crds(api):
    """The real ones, whose schemas the API server enforces, if ../shared has them."""
    group, _, version = api.partition("/")
    path = REAL_CRDS / "reports.json.gz"
    if path.exists():
        return [crd for crd in json.load(gzip.open(path))["items"] if crd["spec"]["group"] == group]
    return [minimal_crd(group, kind, plural, version, namespaced=not kind.startswith("Cluster"))
            for kind, plural in KINDS[api].items()]


class ReportingCluster(Cluster):
    """Its audit log has the requests of all ServiceAccounts."""

    def __init__(self, folder):
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
                  "omitStages": ["RequestReceived", "ResponseStarted"],
                  "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}]}
        Path(folder, "audit.json").write_text(json.dumps(policy))
        super().__init__(folder, [f"--audit-policy-file={folder}/audit.json",
                                  f"--audit-log-path={folder}/audit.log"])

    def requests(self, account):
        """Those that the API server has answered so far, in order."""
        *lines, _ = (self.folder / "audit.log").read_text().split("\n")
        return [Request(event["verb"], *(event["objectRef"].get(part) for part in
                                         ("resource", "namespace", "name")),
                        event["responseStatus"]["code"])
                for event in map(json.loads, lines)
                if event["user"]["username"] == account.user and "objectRef" in event]

    def writes(self, account):
        """Its attempts to write anything but its Lease."""
        return [request for request in self.requests(account)
                if request.verb not in ("get", "list", "watch") and request.resource != "leases"]

    def report_writes(self, account):
        return [write for write in self.writes(account) if write.resource.endswith("reports")]

    def reports(self, account, api=WGPOLICY):
        """Maps each namespace, and None for the cluster, to the installation's report."""
        name = report_name(account)
        paths = [f"/apis/{api}/{plural}?fieldSelector=metadata.name={name}"
                 for plural in KINDS[api].values()]
        return {report["metadata"].get("namespace"): report for path in paths
                for report in succeeded(self.api.request("GET", path))["items"]}


def report_name(account):
    return f"{account.name}.{account.namespace}"


def report_reference(account, namespace, api=WGPOLICY):
    return reference(api, list(KINDS[api])[0 if namespace else 1], report_name(account), namespace)


def findings(report):
    """The sorted "RESULT POLICY KIND/NAME" of each result. A missing report has none."""
    def describe(result):
        subjects = [f"{ref['kind']}/{ref['name']}" for ref in result.get("resources", [])]
        return " ".join([result["result"], result["policy"], *subjects])
    return sorted(map(describe, (report or {}).get("results", [])))


def report_metric(controller, name):
    """The sum of the samples of usher_NAME."""
    samples = (line.rpartition(" ") for line in controller.get("/metrics")[1].splitlines())
    return sum(float(value) for sample, _, value in samples
               if sample.partition("{")[0] == f"usher_{name}")


def is_idle(controller):
    """Whether it is the leader, knows all objects, and has written all that it has found."""
    lines = controller.get("/metrics")[1].splitlines()
    return {"usher_reports_ready 1", "usher_reports_pending 0",
            "usher_report_pending_objects 0"} <= set(lines)
