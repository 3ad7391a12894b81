"""`serve --workloads`: pod policies judge the templates of workloads at admission."""

from support.admission import in_force, rule
from support.api import reference, succeeded
from support.audit import adding, requiring
from support.replicas import refusing
from support.system import wait_until
from support.wire import metrics
from support.workloads import KINDS, NEW_PODS, no_host_pid, owned_by, scaled, workload

DEFAULTS = [{"apiGroups": [""], "resources": ["limitranges", "serviceaccounts"], "verbs": ["list"]},
            {"apiGroups": ["scheduling.k8s.io"], "resources": ["priorityclasses"],
             "verbs": ["list"]}]
CONTROLLER = "system:serviceaccount:kube-system:deployment-controller"
RELABELLED = {"spec": {"template": {"metadata": {"labels": {"again": "yes"}}}}}


def for_templates(site):
    return [entry for entry in site.entries("Validating")
            if any("deployments" in rule["resources"] for rule in entry["rules"])]


def test_deny_refuses_a_new_template_and_nothing_else(site):
    api, namespace = site.api, site.workplace()
    old = workload("Deployment", "old", namespace, hostPID=True)
    old["metadata"]["finalizers"] = ["example.com/kept"]
    old = api.create(old)
    site.grant(DEFAULTS)
    site.configure(workloads="deny")
    site.put("policies", *no_host_pid(), *refusing("config-maps"))
    replica = site.start()
    [entry] = for_templates(site)
    assert entry["failurePolicy"] == "Fail"

    for kind in KINDS:
        reply = api.try_create(workload(kind, "bad", namespace, hostPID=True))
        assert reply.status == 422 and not reply.warnings, reply.text
        assert f"template) of {kind} {namespace}/bad: no-host-pid failed" in reply.message
        api.create(workload(kind, "good", namespace), dryRun="All")
    denials = [count for name, count in metrics(replica).items()
               if "no-host-pid" in name and '"denied"' in name]
    assert denials == [len(KINDS)]
    assert api.try_patch(old, RELABELLED).status == 422

    # Only the user tells the controller's ReplicaSet from one with a forged owner.
    owned = owned_by(old, workload("ReplicaSet", "old-1", namespace, hostPID=True))
    assert api.try_create(owned).status == 422
    as_controller = {"Impersonate-User": CONTROLLER}
    with site.unreachable():
        succeeded(api.request("POST", api.url(owned, named=False), owned, headers=as_controller))
        api.patch(owned, {"spec": {"replicas": 0}})
        api.patch(old, {"spec": {"replicas": 3}, "metadata": {"labels": {"a": "b"}}})
        api.patch(old, {"spec": {"replicas": 0}}, subresource="scale")
        assert "failed calling webhook" in api.try_patch(old, RELABELLED).message
        api.delete(old)
        api.patch(old, {**RELABELLED, "metadata": {"finalizers": None}})

    with site.changing():
        site.configure()
    assert for_templates(site) == []
    api.create(workload("Deployment", "bad", namespace, hostPID=True))


def test_the_template_gets_the_verdict_of_its_pod(site):
    api, namespace = site.api, site.workplace()
    selected = {"matchResources": {"objectSelector": {"matchLabels": {"tier": "web"}}}}
    site.put("policies", *no_host_pid(binding=selected),
             *requiring("limited", "object.spec.containers.all(c, has(c.resources.limits))",
                        NEW_PODS),
             *requiring("labelled", "has(object.metadata.labels.team)", NEW_PODS),
             *adding("label", "/metadata/labels/team", "'a'", NEW_PODS))
    site.start("--workloads", "deny")
    assert sorted(entry["failurePolicy"] for entry in for_templates(site)) == ["Fail", "Ignore"]
    assert all(entry["objectSelector"] == {} for entry in for_templates(site))

    web = workload("Deployment", "web", namespace, hostPID=True)
    web["metadata"]["labels"] = {"tier": "web"}
    api.create({**reference("v1", "LimitRange", "default", namespace),
                "spec": {"limits": [{"type": "Container", "default": {"cpu": "1"}}]}})
    refused = api.try_create(web)
    assert "limited failed" in refused.message
    assert "limitranges, serviceaccounts, priorityclasses could not be read" in refused.warnings[0]
    site.grant(DEFAULTS)
    wait_until(lambda: api.try_create(web, dryRun="All").ok, "the permission")
    assert api.create(web)["spec"]["template"]["metadata"]["labels"] == {"app": "web"}
    assert "no-host-pid failed" in api.try_create(
        workload("Deployment", "selected", namespace, {"tier": "web"}, hostPID=True)).message


def test_an_annotation_for_warn_never_fails_closed(site):
    api, namespace = site.api, site.workplace()
    site.grant(DEFAULTS)
    policy, binding = no_host_pid()
    policy["metadata"]["annotations"] = {"usher.internal/workloads": "warn"}
    site.put("policies", policy, binding)
    site.start()
    assert [entry["failurePolicy"] for entry in for_templates(site)] == ["Ignore"]
    reply = api.try_create(workload("CronJob", "nightly", namespace, hostPID=True))
    [warning] = reply.warnings
    assert reply.ok and warning.endswith(
        f"pod template (spec.jobTemplate.spec.template) of CronJob {namespace}/nightly, "
        "whose pods will be denied: no-host-pid failed")
    policy["metadata"]["annotations"] = {"usher.internal/workloads": "block"}
    assert "must be off, warn or deny" in api.try_apply(
        site.config_map("policies", policy, binding)).message


def test_a_plain_server_judges_the_workloads_that_it_is_sent(usher, serve, cluster):
    api, namespace = cluster.api, cluster.namespace()
    old = api.create(workload("Deployment", "old", namespace, hostPID=True))
    server = serve("-p", usher.write("policy.yaml", *no_host_pid()), "--workloads", "deny")
    rules = [rule("apps", "v1", "deployments", ["*"])]
    only_here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    with in_force(cluster, server.configuration("Validating", rules, namespaceSelector=only_here)):
        assert "no-host-pid failed" in api.try_patch(old, RELABELLED).message
        api.update(scaled(old, 5))
        api.delete(old)
    assert "--workloads must be off, warn or deny" in usher.run(
        "serve", "--workloads", "on", status=2).stderr
