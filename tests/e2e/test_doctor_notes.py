"""What `usher doctor` calls a note, and the real faults that look like each of those.

All the webhooks are in one cluster, and no test changes them.
"""

import itertools
import re
import time

import pytest

from support import lab_faults as faults
from support.admission import in_force, rule
from support.api import reference
from support.engines import minimal_crd
from support.lab import Lab
from support.lab_faults import NAME_LABEL, PODS, labelled, named
from support.lab_responses import deny
from support.lab_servers import respond

COGS = rule("parts.test", "v1", "cogs")
GEARS = rule("parts.test", "v1", "gears")
PROBE = "usherDoctorProbe"
ABSENT = rule("absent.test", "v1", "things")
LEASES = [rule("coordination.k8s.io", "v1", "leases")]
IGNORE = {"failurePolicy": "Ignore"}


def term(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def add_entries(hook, **entries):
    """Replaces the configuration's one webhook with several, each of which overrides its fields."""
    first = hook.configuration["webhooks"][0]
    hook.lab.api.update({**hook.configuration, "webhooks": [
        {**first, "name": f"{name}.lab.test", **fields} for name, fields in entries.items()]})


def deny_privileged(review):
    containers = review["request"]["object"].get("spec", {}).get("containers", [])
    is_privileged = any(each.get("securityContext", {}).get("privileged") for each in containers)
    return deny(review) if is_privileged else respond(review)


def add_rules(lab):
    add_entries(lab.webhook("operator"), cogs={"rules": [COGS]}, optional={"rules": [ABSENT]},
                rival={"rules": [rule("parts.test", "v2", "cogs")]},
                pods={"rules": PODS, **IGNORE})
    lab.webhook("skewed", "Mutating", rules=[rule("parts.test", "v2", "cogs"), *PODS], **IGNORE)
    lab.webhook("mangled", rules=[COGS, rule("apps", "v1", "deplomnts")])
    lab.webhook("policing", answer=deny_privileged, rules=[*PODS, COGS], **IGNORE)
    for name, seconds in {"brief": 1, "lingering": 5}.items():
        lab.webhook(name, rules=LEASES, timeoutSeconds=seconds, **IGNORE,
                    namespaceSelector=named("kube-node-lease"))


def add_revision(lab):
    default = lab.webhook("default-revision", rules=[COGS]).configuration
    lab.api.create({**default, "metadata": {"name": "revision"}, "webhooks": [
        {**default["webhooks"][0], "objectSelector": labelled(revision="one")}]})


def add_timeouts(lab):
    for name, policy, timeouts in [("just-in-time", "Ignore", [1, 30]),
                                   ("closed", "Fail", [30, 10]), ("raised", "Fail", [20, 20]),
                                   ("too-long", "Ignore", [20, 20, 20])]:
        hook = lab.webhook(name, "Mutating", replicas=1, failurePolicy=policy)
        # Each also has a resource of its own, so that several different requests are slow.
        resources = ["configmaps", "services", "serviceaccounts"]
        add_entries(hook, **{f"{name}-{n}": {
            "timeoutSeconds": seconds, "clientConfig": hook.client(),
            "rules": [rule("", "v1", resource, ["CREATE"]) for resource in resources[n:]]}
            for n, seconds in enumerate(timeouts)})


def add_selectors(lab):
    lab.site("mesh-member", {"mesh": "enabled"})
    lab.site("billing-system", {"mesh": "enabeld"})
    lab.site("plain")
    where = {"rules": [COGS], "phase": "Mutating"}
    lab.webhook("by-name", namespaceSelector=term(NAME_LABEL, "NotIn", "kube-system", "plain"),
                **where)
    lab.webhook("by-list", namespaceSelector=named("mesh-member"), **where)
    lab.webhook("own-home", labels={"own-home": "off"}, **where,
                namespaceSelector=term("own-home", "DoesNotExist"))
    add_entries(
        lab.webhook("mesh", "Mutating", rules=PODS, **IGNORE),
        objects={"objectSelector": labelled(mesh="true"),
                 "namespaceSelector": term("mesh", "DoesNotExist")},
        namespaces={"namespaceSelector": labelled(mesh="enabled")})


def add_opt_ins(lab):
    for name, value in {"gates": "on", "gates-misspelt": "enabled"}.items():
        add_entries(lab.webhook(name, "Mutating"), cogs={"rules": [COGS], "namespaceSelector": {}},
                    pods={"rules": PODS, "namespaceSelector": labelled(**{name: value})})
    lab.site("shopfront", {"gates-misspelt": "enbled"})
    lab.webhook("labelled-only", objectSelector=labelled(checked="yes"))
    for own, other in itertools.permutations([lab.backend("east"), lab.backend("west")]):
        own.register("Mutating", rules=PODS, namespaceSelector=named(other.name))


def gear_crd():
    """Unlike that of cogs, it prunes the fields that it does not list."""
    crd = minimal_crd("parts.test", "Gear", "gears", "v1", namespaced=True)
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = {
        "type": "object", "properties": {"spec": {"type": "object"}}}
    return crd


def probes_in(review):
    """The JSON Pointer of each made-up field."""
    obj = review["request"]["object"] or {"metadata": {}}
    managers = enumerate(obj["metadata"].get("managedFields", []))
    parts = {"": obj, "/spec": obj.get("spec", {}),
             **{f"/metadata/managedFields/{n}": entry for n, entry in managers}}
    return [f"{path}/{PROBE}" for path, part in parts.items() if PROBE in part]


def add_decoders(lab):
    def typed(review):
        return respond(review, [{"op": "remove", "path": path} for path in probes_in(review)])

    def strict_outside_metadata(review):
        refuses = any("metadata" not in path for path in probes_in(review))
        return deny(review, f'unknown field "{PROBE}"') if refuses else respond(review)

    for name, kind in {"gears": GEARS, "cogs": COGS}.items():
        lab.webhook(f"typed-{name}", "Mutating", typed, rules=[kind])
        lab.webhook(f"strict-{name}", answer=strict_outside_metadata, rules=[kind])
    lab.api.create({**reference("parts.test/v1", "Gear", "stored", "typed-gears"), "spec": {}})


def add_held_up(lab):
    """Only its first review is late. It is asked only about DELETE, so that no dry run calls it."""
    delays = iter([1.1])
    lab.webhook("held-up", timeoutSeconds=1, rules=[rule("", "v1", "configmaps", ["DELETE"])],
                answer=lambda review: time.sleep(next(delays, 0)) or respond(review), **IGNORE)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A cluster for this module alone, since Namespaces and their labels cannot be cleared."""
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        with own.crd(minimal_crd("parts.test", "Cog", "cogs", "v1", namespaced=True)), \
                own.crd(gear_crd()):
            for add in (add_rules, add_revision, add_timeouts, add_selectors, add_opt_ins,
                        add_decoders, add_held_up):
                add(own)
            gone = own.site("gone").register(rules=[rule("", "v1", "podtemplates")])
            add_entries(gone, optional={"rules": [ABSENT]}, leases={
                "rules": LEASES, "namespaceSelector": named("kube-system"), **IGNORE},
                **{f"gone-{n}": {} for n in range(20)})
            for name in ("namesake-a", "namesake-b"):
                own.backend(name).register(name="same.lab.test", rules=[COGS])
            with in_force(own, *faults.policy(
                    "vap", rules=[COGS, ABSENT],
                    selector=term(NAME_LABEL, "NotIn", "kube-system", "plain"))):
                yield own


@pytest.fixture(scope="module")
def seen(lab):
    return lab.doctor()


def severities(seen, name, fault):
    return [found["severity"] for found in seen.json["findings"] + seen.json["notes"]
            if (found["configuration"], found["id"]) == (name, fault)]


@pytest.mark.parametrize("name, fault, expected", [
    ("operator", "rule-matches-nothing", ["note", "note"]),
    ("vap", "rule-matches-nothing", ["note"]),
    ("skewed", "rule-matches-nothing", ["error"]),
    ("mangled", "rule-matches-nothing", ["warning"]),
    ("operator", "subresource-not-covered", ["note"]),
    ("policing", "subresource-not-covered", ["warning"]),
    ("brief", "blocks-control-plane", ["note"]),
    ("lingering", "blocks-control-plane", ["warning"]),
    ("revision", "not-idempotent", ["note"]),
    ("just-in-time", "timeouts-add-up", []),
    ("closed", "timeouts-add-up", ["note"]),
    ("raised", "timeouts-add-up", ["warning"]),
    ("too-long", "timeouts-add-up", ["warning"]),
    ("gates", "namespace-not-selected", ["note"]),
    ("gates-misspelt", "namespace-not-selected", ["error"]),
    ("gates", "single-replica", ["note"]),
    ("labelled-only", "single-replica", ["warning"]),
    ("typed-gears", "drops-unknown-fields", ["note"]),
    ("typed-cogs", "drops-unknown-fields", ["warning"]),
    ("strict-gears", "rejects-unknown-fields", []),
    ("strict-cogs", "rejects-unknown-fields", ["warning"]),
    ("held-up", "webhook-timeout", []),
    ("gone", "blocks-control-plane", ["note"]),
])
def test_severity(seen, name, fault, expected):
    assert severities(seen, name, fault) == expected


def test_only_the_real_faults_are_errors(seen):
    assert {found["configuration"] for found in seen.json["findings"]
            if found["severity"] == "error" and "canary" not in found["configuration"]} == {
                "gone", "skewed", "gates-misspelt"}


def test_a_note_changes_no_status(seen):
    assert {hook["status"] for hook in seen.json["webhooks"]
            if hook["configuration"] == "brief"} == {"ok"}


@pytest.mark.parametrize("namespace, errors, notes", [
    ("kube-system", set(), {"by-name", "by-list", "vap", "mesh"}),
    ("default", {"gates-misspelt"}, {"by-list", "mesh", "gates"}),
    ("plain", {"mesh", "gates", "gates-misspelt"}, {"by-name", "by-list", "vap"}),
    ("own-home", {"mesh", "gates", "gates-misspelt"}, {"own-home"}),
    ("billing-system", {"mesh"}, {"by-list"}),
])
def test_an_exclusion_that_is_meant_is_a_note(lab, namespace, errors, notes):
    asked = lab.doctor("-n", namespace, "--read-only")
    found = {key: [each for each in asked.json[key] if each["id"] == "namespace-not-selected"]
             for key in ("findings", "notes")}
    assert {each["configuration"] for each in found["findings"]} == errors
    assert {each["configuration"] for each in found["notes"]} >= notes
    assert all(each["commands"] == [f"kubectl label namespace {namespace} mesh=enabled --overwrite"]
               for each in found["findings"] if each["configuration"] == "mesh")
    assert not any(each["fix"] for each in found["notes"])


def test_naming_the_webhook_overrules_the_guess_of_a_system_namespace(lab):
    asked = lab.doctor("gates", "-n", "billing-system", "--read-only")
    assert asked.ids("gates") == ["namespace-not-selected"]


def test_both_sides_of_a_deadlock_have_one_cause(seen):
    east, west = (seen.finding(name, "self-deadlock") for name in ("east", "west"))
    assert east["cause"] == west["cause"]


def test_one_cause_is_printed_once(lab, seen):
    missing = seen.findings("gone")
    assert len(missing) == 22 and len({finding["cause"] for finding in missing}) == 1
    assert [found["cause"] for found in seen.json["findings"] + seen.json["notes"]].count(
        missing[0]["cause"]) == 22
    text = lab.usher("doctor", "--read-only").stdout
    assert text.count("error[service-missing]") == 1 and "and 19 more, in validating" in text
    assert text.count("kubectl delete") == 1 and "note[" not in text
    assert f": {text.count('error[')} errors" in text
    assert "healthy" not in text and "not known to work" in text and "--read-only forbids" in text


def test_a_name_shows_everything_about_it(lab):
    text = lab.usher("doctor", "operator", "--read-only", statuses=[0]).stdout
    assert text.count("note[rule-matches-nothing]") == 1 and "optional.lab.test" in text


def test_webhooks_of_one_name_are_told_apart(lab):
    text = lab.usher("doctor", "same.lab.test").stdout
    assert re.findall(r"^ok +same.lab.test \((.*?)\)", text, re.M) == ["namesake-a", "namesake-b"]
    assert "same.lab.test (validating, in namesake-b)" in text
