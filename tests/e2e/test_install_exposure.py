"""The warning that anybody can learn, through a review, what a policy has read."""

import json

import pytest
import yaml

from support.admission import CONFIG_MAPS, json_patch, mutating_policy, validating_policy
from support.audit import config_map
from support.certs import make_ca
from support.installer import CHART, Installation, helm, pack_settings

WARNING = "can send usher a review"
SECRETS = "usher.list('v1', 'Secret', request.namespace).size() == 0"


def checking(expression, name="p", **spec):
    return validating_policy(name, CONFIG_MAPS, validations=[{"expression": expression}], **spec)


def warnings(usher, documents, *flags):
    said = usher.run("install", "--print", "-p", usher.write("p.yaml", *documents), *flags).stderr
    return [line for line in said.splitlines() if WARNING in line]


def warned_of(usher, documents):
    return sorted(line.split("'")[1] for line in warnings(usher, documents))


def test_a_namespace_must_be_shown_to_be_the_request_s(usher):
    own = ["request.namespace", "object.metadata.namespace", "oldObject['metadata'].namespace",
           "namespaceObject.metadata.name", "variables.own", "variables.again",
           "string(object.metadata.namespace)", "request.?namespace.orValue('default')",
           "request.dryRun ? request.namespace : variables.own"]
    other = ["''", "'team'", "object.metadata.name", "object.spec.namespace", "variables.other",
             "object.spec.metadata.namespace", "object['metadata.namespace']",
             "request.namespace + '-x'", "request.?namespace.orValue('')",
             "request.dryRun ? request.namespace : 'team'",
             "[object.spec].map(object, object.metadata.namespace)[0]"]
    variables = [{"name": "own", "expression": "request.namespace"},
                 {"name": "again", "expression": "variables.own"},
                 {"name": "other", "expression": "request.name"}]
    documents = [document for kind, places in (("own", own), ("other", other))
                 for n, place in enumerate(places) for document in checking(
                     f"usher.list('v1', 'Pod', {place}).size() == 0", f"{kind}-{n:02}",
                     variables=variables)]
    assert warned_of(usher, documents) == [f"other-{n:02}" for n in range(len(other))]


def test_what_is_read_and_where_it_is_written(usher):
    def with_params(name, kind):
        reference = {"name": "x", "namespace": "a", "parameterNotFoundAction": "Deny"}
        return checking("true", name, paramKind={"apiVersion": "v1", "kind": kind},
                        binding={"paramRef": reference})

    text = f"string({SECRETS})"
    exposing = [
        *checking(SECRETS, "validation"), *with_params("params", "Secret"),
        *checking("usher.get('v1', 'Node', '', request.namespace).hasValue()", "node"),
        *checking("[object.spec].all(object, usher.list('v1', 'Pod', object.metadata.namespace)"
                  " == [])", "shadowed"),
        *checking("true", "condition", matchConditions=[{"name": "c", "expression": SECRETS}]),
        *checking("true", "variable", variables=[{"name": "v", "expression": SECRETS}]),
        *checking("true", "annotation", auditAnnotations=[{"key": "k", "valueExpression": text}]),
        *validating_policy("message", CONFIG_MAPS,
                           validations=[{"expression": "true", "messageExpression": text}]),
        *mutating_policy("mutation", CONFIG_MAPS, mutations=[json_patch(
            f"[JSONPatch{{op: 'add', path: '/data/a', value: {text}}}]")])]
    harmless = [
        checking(SECRETS, "unbound")[0], *with_params("settings", "ConfigMap"),
        *checking("usher.get('v1', 'Namespace', '', request.namespace).hasValue()", "own")]
    assert warned_of(usher, exposing + harmless) == sorted(
        {document["metadata"]["name"] for document in exposing})


def test_either_flag_ends_the_warning(usher):
    (warning,) = warnings(usher, checking(SECRETS))
    assert "p.yaml:" in warning and "the policy 'p' looks up Secrets" in warning
    assert not warnings(usher, checking(SECRETS), "--allow-from", "10.0.0.0/28")
    assert not warnings(usher, checking(SECRETS), "--client-ca", make_ca(usher.folder).cert)
    assert warnings(usher, checking(SECRETS), "--allow-from", "0.0.0.0/0")
    assert WARNING in usher.run("install", "--print-rbac", "-o", "values", "-p", "p.yaml").stderr


@pytest.mark.parametrize("pack, settings", pack_settings().items())
def test_no_pack_is_warned_of_as_the_chart_assumes(usher, pack, settings):
    flags = [f"--set={pack}.{key}={json.dumps(value)}" for key, value in settings.items()]
    assert WARNING not in usher.run("install", "--print", "--pack", pack, *flags).stderr


def test_a_policy_in_a_config_map_of_the_user_s_is_warned_of(cluster, usher):
    here = Installation(cluster, usher, namespace=cluster.namespace())
    cluster.api.create(config_map("mine", here.namespace, {"usher.internal/policy": ""},
                                  a=yaml.safe_dump_all(checking(SECRETS))))
    assert here.install("--timeout", "0", status=1).stderr.count(WARNING) == 1
    here.uninstall()


def test_the_chart_s_notes_warn(cluster, usher):
    def notes(*flags):
        return helm(usher.folder, "install", "exposed", CHART, "--dry-run=client", *flags,
                    kubeconfig=cluster.kubeconfig).stdout.partition("\nNOTES:")[2]

    policy = ("--set-file", f"policies.p={usher.write('p.yaml', *checking(SECRETS))}")
    assert "usher may read: secrets." in notes(*policy)
    assert "usher may read" not in notes(*policy, "--set", "allowFrom={monitoring}")
    assert "usher may read" not in notes("--set", "packs.kfp-cache=true")
