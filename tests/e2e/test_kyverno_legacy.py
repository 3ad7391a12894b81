"""What only a real API server can show of Kyverno's legacy policies: that their webhooks are called
for all that their filters accept, and that roles come from the cluster."""

from support.api import reference
from support.replicas import sample
from support.system import wait_until

RBAC = "rbac.authorization.k8s.io"
GOOSE_CRD = {
    **reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "geese.farm.example"),
    "spec": {"group": "farm.example", "scope": "Namespaced",
             "names": {"kind": "Goose", "plural": "geese"},
             "versions": [{"name": name, "served": True, "storage": name == "v1",
                           "subresources": {"scale": {"specReplicasPath": ".spec.replicas",
                                                      "statusReplicasPath": ".status.replicas"}},
                           "schema": {"openAPIV3Schema": {
                               "type": "object", "x-kubernetes-preserve-unknown-fields": True}}}
                          for name in ("v1", "v2")]}}


def rule(name, kinds, expression, **fields):
    return {"name": name, **fields,
            "match": {"resources": {"kinds": kinds.split(), "operations": ["CREATE", "UPDATE"]}},
            "validate": {"cel": {"expressions": [{"expression": expression, "message": "no"}]}}}


def test_filters_hold_in_a_cluster(site, cluster):
    own, lenient = site.workplace(), site.workplace(stage="dev")
    site.grant([{"apiGroups": [RBAC], "resources": ["rolebindings", "clusterrolebindings"],
                 "verbs": ["list", "watch"]},
                {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"],
                 "verbs": ["get", "list", "watch"]}])
    site.put("legacy", {**reference("kyverno.io/v1", "ClusterPolicy", "farm"), "spec": {
        "validationFailureAction": "Enforce", "background": False, "emitWarning": True,
        "validationFailureActionOverrides": [
            {"action": "Audit", "namespaceSelector": {"matchLabels": {"stage": "d*"}}}],
        "rules": [rule("version", "farm.example/v1/Goose farm.example/v2/Duck Swan",
                       "object.apiVersion.endsWith('/v1') && object.spec.replicas < 3"),
                  rule("scale", "Goose/scale", "object.spec.replicas < 3"),
                  rule("maps", "ConfigMap", "!object.metadata.?labels.bad.hasValue()",
                       exclude={"clusterRoles": ["keeper"]})]}})

    def goose(version, replicas):
        return {**reference(f"farm.example/{version}", "Goose", "gus", own),
                "spec": {"replicas": replicas}}

    def scale_to(replicas):
        url = site.api.url(goose("v1", 1), subresource="scale", dryRun="All")
        return site.api.request("PATCH", url, {"spec": {"replicas": replicas}},
                                {"Content-Type": "application/merge-patch+json"})

    with cluster.crd(GOOSE_CRD):
        site.start()
        site.api.create(goose("v2", 1))
        assert "  version: \"no\"" in site.api.try_patch(goose("v2", 1), goose("v2", 3)).message
        assert scale_to(2).ok
        assert "  scale: \"no\"" in scale_to(3).message

    denied = site.api.dry_run(sample(own, bad="yes"))
    assert denied.status == 400
    assert denied.message.endswith(f"\n\nresource ConfigMap/{own}/sample was blocked due to the "
                                   "following policies \n\nfarm:\n  maps: \"no\"\n")
    assert site.api.dry_run(sample(lenient, bad="yes")).warnings == ["policy farm.maps: no"]
    with site.changing():
        site.configure(mode="warn")
    assert site.api.dry_run(sample(own, bad="yes")).warnings[-1].endswith(
        f"denied: resource ConfigMap/{own}/sample was blocked due to the following policies farm: "
        'maps: "no"')
    with site.changing():
        site.configure()
    site.api.create({**reference(f"{RBAC}/v1", "RoleBinding", "keepers", own),
                     "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "keeper"},
                     "subjects": [{"kind": "Group", "name": "system:authenticated"}]})
    wait_until(lambda: site.api.dry_run(sample(own, bad="yes")).ok, "the role")
    assert site.api.dry_run(sample(lenient, bad="yes")).warnings
