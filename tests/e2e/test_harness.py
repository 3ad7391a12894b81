"""The other tests trust that what is put in force acts at once, and stops at once."""

import pytest

from support.admission import in_force, json_patch, mutating_policy, rule, validating_policy
from support.api import reference

CONFIG_MAPS = [rule("", "v1", "configmaps")]
CONFIG_MAP = reference("v1", "ConfigMap", "harness")


def test_in_tree_policies_act_inside_the_block_only(cluster):
    adds = json_patch("[JSONPatch{op: 'add', path: '/data', value: {'a': 'b'}}]")
    warns = {"expression": "false", "message": 'say "é"'}
    with in_force(cluster, *mutating_policy("adds", CONFIG_MAPS, mutations=[adds]),
                  *validating_policy("warns", CONFIG_MAPS, {"validationActions": ["Warn"]},
                                     validations=[warns])):
        reply = cluster.api.dry_run(CONFIG_MAP)
        assert reply.json["data"] == {"a": "b"}
        assert reply.warnings[0].endswith('say "é"')
    reply = cluster.api.dry_run(CONFIG_MAP)
    assert "data" not in reply.json and not reply.warnings


@pytest.mark.parametrize("phase", ["Mutating", "Validating"])
def test_a_webhook_is_called_inside_the_block_only(cluster, recorder, phase):
    with in_force(cluster, recorder.configuration(phase, CONFIG_MAPS)):
        cluster.kubectl("create", "--dry-run=server", "-f", "-", stdin=CONFIG_MAP)
    cluster.api.dry_run(CONFIG_MAP)
    assert [review["request"]["name"] for review in recorder.reviews] == ["harness"]
