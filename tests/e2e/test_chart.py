"""The Helm chart, with no cluster: above all, that it matches `usher install --print`."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from support.admission import json_patch, mutating_policy, validating_policy
from support.certs import make_ca
from support.chart import assert_same, template
from support.installer import CHART, CONFIG_MAPS, by_name, helm, pack_settings
from support.system import ROOT
from support.usher import usher_environment

EXAMPLE = ROOT / "examples" / "no-latest-tag" / "policy.yaml"
PACKS = pack_settings()


@pytest.mark.parametrize("flags, values", [
    ("", {}),
    ("--port 8443 --replicas 3 --image r.test/u:20250101 --image-pull-secret pull",
     {"port": 8443, "replicaCount": 3, "image": {"repository": "r.test/u", "tag": 20250101},
      "imagePullSecrets": [{"name": "pull"}]}),
    (f"--port 443 --image localhost/usher@sha256:{'a' * 64}",
     {"port": 443, "image": {"digest": f"sha256:{'a' * 64}"}}),
    ("--host-network --port 9443 --cert-secret mine",
     {"hostNetwork": True, "port": 9443,
      "certificate": {"source": "secret", "secretName": "mine"}}),
    ("--pack argo-ttl --set argo-ttl.max=31536000 --set argo-ttl.default=1d12h "
     "--set argo-ttl.onCreate=false",
     {"packs": {"argo-ttl": {"default": "1d12h", "max": 31536000, "onCreate": False}}}),
    ("--pack argo-ttl --namespace-selector mutateme=enabled --object-selector !skip --mode warn "
     "--warn-mutations --exclude-namespace z --exclude-namespace a --kubernetes-version 1.34",
     {"packs": {"argo-ttl": {}}, "namespaceSelector": {"matchLabels": {"mutateme": "enabled"}},
      "objectSelector": {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]},
      "mode": "warn", "warnMutations": True, "excludeNamespaces": ["z", "a"],
      "kubernetesVersion": "1.34"}),
    ("--allow-from 10.0.0.0/28 --allow-from 123 --allow-from fd00::/8",
     {"allowFrom": ["10.0.0.0/28", "123", "fd00::/8"]}),
    ("--include-kube-system --include-leases",
     {"includeKubeSystem": True, "includeLeases": True, "packs": {"argo-ttl": False}}),
    ("--workloads off", {"workloads": False}),
    ("--workloads deny --log-decisions --decision-events",
     {"workloads": "deny", "logDecisions": True, "decisionEvents": True}),
    ("--adopt kyverno --adopt gatekeeper --exception-namespace z --exception-namespace a "
     "--skip-unsupported",
     {"adopt": ["kyverno", "gatekeeper"], "exceptionNamespaces": ["z", "a"],
      "skipUnsupported": True}),
    ("--reports --adopt native --adopt kyverno --pack pod-security --pack argo-ttl",
     {"reports": True, "adopt": ["native", "kyverno"],
      "packs": {"pod-security": True, "argo-ttl": True}}),
    ("--adopt native", {"adopt": ["native"]}),
    ("--ttl-resource jobs.batch --ttl-resource pods --max-deletions 2000000 --port 443 "
     "--allow-from monitoring",
     {"controller": {"ttlResources": ["jobs.batch", "pods"], "maxDeletions": 2000000}, "port": 443,
      "allowFrom": ["monitoring"]}),
])
def test_same_objects(usher, flags, values):
    assert_same(usher, flags.split(), values)


def test_same_objects_from_files_and_under_another_name(usher, tmp_path):
    ca = make_ca(tmp_path).cert
    assert_same(usher, ["-p", usher.write("No_Latest.yml", EXAMPLE.read_text()), "--client-ca", ca],
                {}, "--set-file", f"policies.no-latest={EXAMPLE},clientCA={ca}",
                name="on", namespace="1234")


@pytest.mark.parametrize("pack", PACKS)
def test_same_objects_for_each_pack(usher, pack):
    settings = PACKS[pack]
    flags = [f"--set={pack}.{key}={json.dumps(value)}" for key, value in settings.items()]
    assert_same(usher, ["--pack", pack, *flags], {"packs": {pack: settings or True}})


def test_generated_files_are_up_to_date(usher):
    def files(folder):
        return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*.*")}
    fresh = usher.folder / "generated"
    subprocess.run([sys.executable, ROOT / "scripts/generate-chart", "--usher", usher.path,
                    "--output", fresh], check=True, env=usher_environment())
    assert files(CHART / "generated") == files(fresh), "run scripts/generate-chart"
    assert {path.stem: path.read_text() for path in fresh.glob("packs/*")} == {
        pack: (ROOT / "packs" / pack / "policy.yaml").read_text() for pack in PACKS}


def test_packaged_chart_renders_the_same(usher):
    helm(usher.folder, "package", CHART)
    (archive,) = usher.folder.glob("usher-*.tgz")
    packaged, unpackaged = (
        helm(usher.folder, "template", "usher", chart, "--set", "packs.kfp-cache=true").stdout
        for chart in (archive, CHART))
    assert packaged == unpackaged


def checking(expression, binding=None, name="p", **spec):
    return validating_policy(name, CONFIG_MAPS, binding, validations=[{"expression": expression}],
                             **spec)


def with_params(api_version, kind, **where):
    ref = {"name": "x", "parameterNotFoundAction": "Allow", **where}
    return checking("true", {"paramRef": ref}, "-".join([kind.lower(), *where.values()]),
                    paramKind={"apiVersion": api_version, "kind": kind})


def in_namespaces(key):
    term = {"key": key, "operator": "In", "values": ["a", "b"]}
    return checking("true", {"matchResources": {"namespaceSelector": {"matchExpressions": [term]}}})


@pytest.mark.parametrize("documents, resources", [
    (checking("object.authorizer != 'authorizer' // namespaceObject\n && true"), []),
    (checking("namespaceObject.metadata.name != ''")[:1], []),
    (checking("true", paramKind={"apiVersion": "v1", "kind": "Secret"}), []),
    (in_namespaces("kubernetes.io/metadata.name"), []),
    (in_namespaces("team"), ["namespaces"]),
    (checking("'it\\'s' != '' && authorizer.path('/').check('get').allowed()"),
     ["subjectaccessreviews"]),
    (mutating_policy("m", CONFIG_MAPS, mutations=[json_patch(
        "[JSONPatch{op: 'add', path: '/x', value: namespaceObject.metadata.name}]")]),
     ["namespaces"]),
    (with_params("b.test/v1", "Proxy") + with_params("v1", "Endpoints")
     + with_params("a.test/v2", "Class") + with_params("v1", "ConfigMap"),
     ["configmaps", "endpoints", "classes", "proxies"]),
    (checking("""usher.list("apps/v1", 'Deployment', '', 'a=b').size() == usher // 'a'
                   .list( // of 'pods'
                     'v1', r'Pod', request.namespace).size()
                 && usher.get('a.test/v1', 'Proxy', 'team', 'x').hasValue()
                 && "usher.list('v1', 'Secret', '')" != '' // usher.list('v1', 'Node', '')"""),
     ["pods", "deployments", "team/proxies"]),
    (with_params("v1", "Secret", namespace="a-b") + with_params("v1", "Secret", namespace="a")
     + with_params("v1", "ConfigMap", namespace="a") + with_params("v1", "ConfigMap")
     + checking("usher.list('v1', 'Pod', 'usher-system') == usher.list('v1', 'Pod', 'a' + 'b')"),
     ["configmaps", "pods", "a/configmaps", "a/secrets", "a-b/secrets", "usher-system/pods"]),
    (checking("usher.list('v1', 'Namespace', '').size() > size(namespaceObject.metadata.name)"),
     ["namespaces"]),
])
def test_permissions_follow_from_the_policies(usher, documents, resources):
    path = usher.write("mine.yaml", *documents)
    objects = assert_same(usher, ["-p", path], {}, "--set-file", f"policies.mine={path}")
    everywhere = [rule["resources"][0] for rule in objects["ClusterRole usher"]["rules"][1:]]
    assert everywhere + [f"{obj['metadata']['namespace']}/{rule['resources'][0]}"
                         for title, obj in objects.items() if re.match("Role .*-reader", title)
                         for rule in obj["rules"]] == resources


def test_pasted_values_grant_what_the_regular_expressions_miss(usher):
    found = "usher.list('v1', 'ConfigMap', 'team').size()"
    missed = ("usher.list(('apps/v1'), 'Deployment', '').size()"
              " + usher.list('v1', '\\x50od', 'team').size()")
    path = usher.write("mine.yaml", *checking(f"{found} + {missed} > 0"))
    policy = ["--set-file", f"policies.mine={path}"]

    def resources(objects):
        return [[rule["resources"][0] for rule in objects[title]["rules"][skip:]]
                for title, skip in (("ClusterRole usher", 1), ("Role team/usher-reader", 0))]

    assert resources(by_name(template(usher, {}, *policy).stdout)) == [[], ["configmaps"]]
    pasted = usher.run("install", "--print-rbac", "-o", "values", "-p", path).stdout
    expected = [["deployments"], ["configmaps", "pods"]]
    assert resources(assert_same(usher, ["-p", path], pasted, *policy)) == expected
    # The same values serve for a policy that the chart never sees, in a ConfigMap of the user's.
    assert resources(by_name(template(usher, pasted).stdout)) == expected


def test_two_versions_of_a_kind_need_one_rule_in_documents_of_one_line(usher):
    documents = checking("usher.list('a.test/v1', 'Toy', '') == usher.list('a.test/v2', 'Toy', '')")
    path = usher.write("mine.yaml", "".join(f"---\n{json.dumps(item)}\n" for item in documents))
    objects = assert_same(usher, ["-p", path], {}, "--set-file", f"policies.mine={path}")
    assert [rule["resources"] for rule in objects["ClusterRole usher"]["rules"][1:]] == [["toys"]]
    assert usher.run("install", "--print-rbac", "-p", path).stderr.count("is 'toys'") == 1


def test_values_that_only_the_chart_has(usher):
    extra = {"apiGroups": ["a.test"], "resources": ["geese"], "verbs": ["list", "watch"]}
    scheduling = {"tolerations": [{"operator": "Exists"}], "priorityClassName": "high",
                  "affinity": {"nodeAffinity": {}}, "topologySpreadConstraints": [{"maxSkew": 1}]}
    issuer = {"kind": "ClusterIssuer", "name": "ca"}
    objects = by_name(template(usher, {
        **scheduling, "nodeSelector": {"pool": "system"}, "rbac": {"extraRules": [extra]},
        "podLabels": {"team": "a", "app.kubernetes.io/name": "other"},
        "podSecurityContext": {"runAsUser": None},
        "certificate": {"source": "cert-manager", "issuerRef": issuer}}).stdout)
    pod = objects["Deployment usher"]["spec"]["template"]
    assert {key: pod["spec"][key] for key in scheduling} == scheduling
    assert pod["spec"]["nodeSelector"] == {"kubernetes.io/os": "linux", "pool": "system"}
    assert "runAsUser" not in pod["spec"]["securityContext"]
    selector = objects["Service usher"]["spec"]["selector"]
    assert pod["metadata"]["labels"] == {**selector, "team": "a"}
    assert objects["ClusterRole usher"]["rules"][1:] == [extra]
    certificate = objects["Certificate usher"]["spec"]
    assert certificate["dnsNames"] == ["usher.usher-system.svc"]
    assert certificate["issuerRef"] == issuer
    assert pod["spec"]["containers"][0]["args"][-2:] == ["--cert-secret", certificate["secretName"]]
    assert objects["Role usher"]["rules"][-1] == {
        "apiGroups": [""], "resources": ["secrets"], "resourceNames": [certificate["secretName"]],
        "verbs": ["get", "list", "watch"]}


@pytest.mark.parametrize("values, message", [
    ({"hostNetwork": True}, "the kubelet listens there"),
    ({"hostNetwork": True, "port": 443}, "only root may listen"),
    ({"hostNetwork": True, "port": 9443, "allowFrom": ["a"]}, "none applies with hostNetwork"),
    ({"allowFrom": ["10.0.0.1"]}, "allowFrom"),
    ({"port": 70000}, "port"),
    ({"adopt": ["opa"]}, "adopt"),
    ({"controller": {"ttlResources": ["Job"]}}, "ttlResources"),
    ({"replicas": 3}, "replicas"),
    ({"packs": {"argo": True}}, "there is no pack 'argo'; the packs are argo-ttl"),
    ({"packs": {"argo-ttl": {"ttl": 1}}}, "no setting; the settings are default, max, onCreate"),
    ({"packs": {"argo-ttl": {"max": "soon"}}}, "max must be of the type seconds"),
    ({"packs": {"verify-images": {"images": "a/*"}}}, "needs exactly one signer"),
    ({"packs": {"verify-images": {"images": "a/*", "key": "cosign.pub"}}}, "with --set-file"),
    ({"packs": {"pin-digests": {"images": "a/*,b/*"}}}, "matches no image"),
    ({"packs": {"verify-images": {"images": [], "identity": "a", "issuer": "b"}}},
     "images needs a pattern"),
    ({"packs": {"argo-ttl": {"max": 1.5}}}, "must be a whole number"),
    ({"packs": {"argo-ttl": {"max": -1}}}, "must be at least 0"),
    ({"packs": {"pod-security": {"level": "strict"}}}, "must be privileged, baseline or"),
    ({"packs": {"argo-ttl": {"max": "99999d"}}}, "must be at most 2147483647"),
    ({"packs": {"sidecar": {"container": {"name": "a"}}}}, "sidecar.container.image is needed"),
    ({"packs": {"sidecar": {"container": {"name": 1, "image": "a"}}}}, "name must be of the type"),
    ({"policies": {"mine": "policy.yaml"}}, "--set-file"),
    ({"policies": {"mine": "{apiVersion: v1, kind: Secret}"}}, "holds a Secret"),
    ({"policies": dict.fromkeys("ab", EXAMPLE.read_text())}, "'no-latest-tag' twice"),
    ({"objectSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}, "need values"),
    ({"certificate": {"source": "secret"}}, "certificate.secretName is needed"),
    ({"certificate": {"secretName": "mine"}}, "needs certificate.source"),
    ({"certificate": {"source": "cert-manager"}}, "issuerRef.name is needed"),
    ({"rbac": {"policyRules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"],
                                "resourceNames": [""]}]}}, "resourceNames"),
    ({"registries": {"ca": "ca.crt"}}, "registries.ca holds no PEM certificate"),
    ({"registries": {"trustedRoot": "root.json"}}, "not the text of a trusted_root.json"),
    ({"registries": {"plainHttp": ["http://r.test"]}}, "plainHttp"),
    ({"clientCA": "-----BEGIN PRIVATE KEY-----"}, "holds a private key"),
])
def test_bad_values(usher, values, message):
    assert message in template(usher, values, check=False).stderr


def test_chart_lints_and_has_the_version_of_the_binary(usher):
    helm(usher.folder, "lint", "--strict", CHART, "--set", "packs.argo-ttl=true")
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert usher.run("--version").stdout == f"usher {chart['appVersion']}\n"
