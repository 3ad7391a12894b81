"""Audit annotations and Audit bindings in a real audit log: usher's against those of in-tree."""

import json

from support.admission import in_force, json_patch, mutating_policy, rule, validating_policy
from support.api import reference
from support.cluster import Cluster
from support.system import wait_until

RULES = [rule("", "v1", "secrets")]
AUDIT_POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [{"level": "Metadata", "verbs": ["create"],
                           "resources": [{"group": "", "resources": ["secrets"]}]}]}
FAILURE_KEY = "validation.policy.admission.k8s.io/validation_failure"
LONG_KEY = "k" * 63
PARAMS = [{**reference("v1", "ConfigMap", name, "default"), "data": {"owner": owner}}
          for name, owner in [("a", "red"), ("b", "blue"), ("c", "red")]]
VALUES = {"name": "string(object.metadata.name)", "padded": "' \\ta b\\n'", "blank": "' '",
          "none": "null", "failed": "string(object.missing)", "owner": "string(params.data.owner)",
          "large": "'xxxxxxxxxxx'" + ".replace('x', 'xxxxxxxxxx')" * 3, LONG_KEY: "'long'"}


def policies():
    every_param = {"namespace": "default", "selector": {}, "parameterNotFoundAction": "Deny"}
    return [
        *validating_policy(
            "notes", RULES, {"paramRef": every_param}, failurePolicy="Ignore",
            paramKind={"apiVersion": "v1", "kind": "ConfigMap"},
            auditAnnotations=[{"key": key, "valueExpression": value}
                              for key, value in VALUES.items()],
            validations=[{"expression": "object.metadata.name != 'denied'"}]),
        *validating_policy(
            "audits", RULES, {"validationActions": ["Warn", "Audit"]}, validations=[
                {"expression": "object.metadata.name != 'broken' || object.missing == 1"},
                {"expression": "object.metadata.name == 'fine'", "message": 'not <"fine"> & é'}])]


def annotations_of(cluster, log, name):
    event_id = cluster.api.dry_run(reference("v1", "Secret", name)).headers["Audit-Id"]

    def logged():
        lines = log.read_text().splitlines(keepends=True)
        return next((line for line in lines if event_id in line and line.endswith("\n")), None)

    return json.loads(wait_until(logged, "the audit event"))["annotations"]


def under(prefix, annotations):
    return {key.removeprefix(prefix): value for key, value in annotations.items()
            if key.startswith(prefix)}


def test_the_audit_log_holds_the_values_of_in_tree(usher, serve, tmp_path):
    log, names = tmp_path / "audit.log", ["fine", "audited", "broken", "denied"]
    labels = mutating_policy("labels", RULES, mutations=[
        json_patch("[JSONPatch{op: 'add', path: '/metadata/labels', value: {'a': 'b'}}]")])
    server = serve("-p", usher.write("policies.yaml", *policies(), *labels, *PARAMS))
    flags = [f"--audit-policy-file={usher.write('audit.yaml', AUDIT_POLICY)}",
             f"--audit-log-path={log}"]
    with Cluster(tmp_path, flags) as cluster:
        with in_force(cluster, *PARAMS, *policies()):
            in_tree = [annotations_of(cluster, log, name) for name in names]
        with in_force(cluster, server.configuration("Validating", RULES, name="v"),
                      server.configuration("Mutating", RULES, name="m")):
            through_usher = [annotations_of(cluster, log, name) for name in names]

    for name, theirs, logged in zip(names, in_tree, through_usher):
        ours = under("v.usher.internal/", logged)
        assert ours.pop("validation-failure", None) == theirs.get(FAILURE_KEY), name
        assert (FAILURE_KEY in theirs) == (name != "fine")
        ours, theirs = under("notes_", ours), under("notes/", theirs)
        (shortened,) = (key for key in ours if key.startswith(LONG_KEY[:40]))
        ours[LONG_KEY] = ours.pop(shortened)
        # In-tree takes the params in any order.
        assert ours.pop("owner") == "red, blue"
        assert sorted(theirs.pop("owner").split(", ")) == ["blue", "red"]
        assert ours == theirs and sorted(ours) == [LONG_KEY, "large", "name", "padded"]
        assert under("m.usher.internal/", logged) == {"mutated-by": "labels"}
