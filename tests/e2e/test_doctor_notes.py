"""What `usher doctor` calls a note, and the real faults that look like each of those.

All the webhooks are in one cluster, and no test changes them.
"""

import re

import pytest

from support import lab_faults as faults
from support.admission import in_force, rule
from support.engines import minimal_crd
from support.lab import Lab
from support.lab_faults import NAME_LABEL, PODS, labelled, named
from support.lab_responses import deny
from support.lab_servers import respond

COGS = rule("parts.test", "v1", "cogs")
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
                                   ("closed", "Fail", [30, 30]),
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


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A cluster for this module alone, since Namespaces and their labels cannot be cleared."""
    with Lab(tmp_path_factory.mktemp("lab")) as own:
        with own.crd(minimal_crd("parts.test", "Cog", "cogs", "v1", namespaced=True)):
            for add in (add_rules, add_revision, add_timeouts, add_selectors):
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
    ("too-long", "timeouts-add-up", ["warning"]),
    ("gone", "blocks-control-plane", ["note"]),
])
def test_severity(seen, name, fault, expected):
    assert severities(seen, name, fault) == expected


def test_only_the_real_faults_are_errors(seen):
    assert {found["configuration"] for found in seen.json["findings"]
            if found["severity"] == "error" and "canary" not in found["configuration"]} == {
                "gone", "skewed"}


def test_a_note_changes_no_status(seen):
    assert {hook["status"] for hook in seen.json["webhooks"]
            if hook["configuration"] == "brief"} == {"ok"}


@pytest.mark.parametrize("namespace, errors, notes", [
    ("kube-system", set(), {"by-name", "by-list", "vap", "mesh"}),
    ("default", set(), {"by-list", "mesh"}),
    ("plain", {"mesh"}, {"by-name", "by-list", "vap"}),
    ("own-home", {"mesh"}, {"own-home"}),
    ("billing-system", {"mesh"}, {"by-list"}),
])
def test_an_exclusion_that_is_meant_is_a_note(lab, namespace, errors, notes):
    asked = lab.doctor("-n", namespace, "--read-only")
    found = {key: [each for each in asked.json[key] if each["id"] == "namespace-not-selected"]
             for key in ("findings", "notes")}
    assert {each["configuration"] for each in found["findings"]} == errors
    assert {each["configuration"] for each in found["notes"]} >= notes
    assert all(each["commands"] == [f"kubectl label namespace {namespace} mesh=enabled --overwrite"]
               for each in found["findings"])
    assert not any(each["fix"] for each in found["notes"])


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
