"""ImageValidatingPolicy with a real API server, a real registry, and signatures by cosign."""

import json

import pytest

from support.admission import kyverno_policy, policy_exception
from support.api import reference, succeeded
from support.controller import Controller, ControllerAccount, adoption_rules
from support.engines import engine_crds, reading_rules, serving
from support.image_policies import PODS, pod_with, signed_by
from support.images import LAYOUTS, PREDICATE_TYPE
from support.notation import Notary, add_referrer
from support.replicas import Site
from support.reports import (AUDIT_PODS, WGPOLICY, WRITE_REPORTS, findings, report_crds,
                             report_reference)
from support.system import wait_until

ALL_IMAGES = "(images.containers + images.initContainers + images.ephemeralContainers)"


def each_image(test, message):
    return {"expression": f"{ALL_IMAGES}.all(i, {test})", "message": message}


SIGNED = each_image("verifyImageSignatures(i, [attestors.key0]) > 0", "not signed")
ATTESTED = each_image("verifyAttestationSignatures(i, attestations.a, [attestors.key0]) > 0",
                      "not attested")


def in_tier(tier, policy):
    policy["spec"]["matchConstraints"]["namespaceSelector"] = {"matchLabels": {"tier": tier}}
    return policy


@pytest.fixture(scope="module")
def installed(cluster, images, tmp_path_factory):
    """Namespaces of the tier "signed" need a signature, and those of "attested" a payload."""
    signed = signed_by(images.key, validations=[SIGNED],
                       matchImageReferences=[{"glob": f"{images.registry.host}/*"}])
    attested = signed_by(
        images.key, name="attested",
        attestations=[{"name": "a", "intoto": {"type": PREDICATE_TYPE}}],
        validations=[ATTESTED, each_image("string(extractPayload(i, attestations.a).predicate.ok) "
                                          "== object.metadata.labels.ok", "another payload")])
    # Its timeout puts this policy into a webhook of its own.
    catch_all = kyverno_policy("ImageValidating", "catch-all", PODS, attestors=[],
                               validations=[{"expression": "true"}],
                               matchConditions=[{"name": "named",
                                                 "expression": "request.name == 'any'"}],
                               validationConfigurations={"mutateDigest": False},
                               webhookConfiguration={"timeoutSeconds": 25})
    with Site(cluster, tmp_path_factory.mktemp("site")) as site:
        site.put("images", in_tier("signed", signed), in_tier("attested", attested), catch_all,
                 policy_exception("old", site.namespace, "ImageValidatingPolicy", "signed",
                                  "object.metadata.name == 'old' && request.operation == 'CREATE'"))
        site.start(*images.registry.flags)
        yield site


def workplace(site, tier):
    namespace = site.workplace(tier=tier)
    site.api.try_create(reference("v1", "ServiceAccount", "default", namespace))
    return namespace


@pytest.fixture
def team(installed):
    return workplace(installed, "signed")


def images_of(pod, key="containers"):
    return [container["image"] for container in pod["spec"][key]]


def refusal(reply):
    assert reply.status == 400, reply.text
    return reply.message


def test_signed_images_are_admitted_and_pinned_in_both_layouts(installed, images, team):
    signed = [images.signed(layout) for layout in LAYOUTS]
    pod = pod_with(*signed, namespace=team)
    assert images_of(installed.api.create(pod)) == [image.pinned for image in signed]

    labels = {"app": "web"}
    deployment = {**reference("apps/v1", "Deployment", "web", team), "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]}}}
    stored = installed.api.apply(deployment)
    assert images_of(stored["spec"]["template"]) == [image.pinned for image in signed]
    assert installed.api.apply(deployment)["metadata"]["generation"] == 1


def test_a_refusal_says_what_was_found(installed, images, team):
    def refused(pod):
        return refusal(installed.api.dry_run(pod))

    unsigned = images.unsigned()
    assert (f"Policy signed failed: not signed ({unsigned.pinned}: no signatures found)"
            in refused(pod_with(unsigned, namespace=team)))
    with_init = pod_with(images.signed("bundle"), namespace=team)
    with_init["spec"]["initContainers"] = [{"name": "first", "image": str(unsigned)}]
    assert unsigned.pinned in refused(with_init)
    for layout in LAYOUTS:
        theirs = images.signed_by_another(layout)
        assert "failed the signature step" in refused(pod_with(theirs, namespace=team))
    missing = f"{unsigned.repository}:missing"
    assert f"Policy signed error: failed to resolve the digest of image {missing}" in refused(
        pod_with(missing, namespace=team))


def test_the_webhooks_wait_as_long_as_kyverno_s_and_pinning_is_repeated(installed):
    assert {entry["reinvocationPolicy"] for entry in installed.entries("Mutating")} == {"IfNeeded"}
    assert {entry["timeoutSeconds"] for entry in installed.entries("Validating")} == {10, 25}


def test_required_counts_a_policy_in_another_webhook(installed, images, team):
    assert ["ImageValidatingPolicy:catch-all/"] in [
        [member for member in group if "/autogen" not in member]
        for group in installed.groups("Validating")]
    assert installed.api.dry_run(pod_with(images.signed("legacy"), name="any", namespace=team)).ok
    outside = f"elsewhere.example/app@{images.unsigned().digest}"
    assert f"Policy catch-all failed: image {outside} is not verified" in refusal(
        installed.api.dry_run(pod_with(outside, name="any", namespace=team)))


def test_a_tag_that_was_moved_is_refused(installed, images, team):
    registry = images.registry
    signed = registry.copy(images.signed("legacy"))
    moved = registry.copy(images.unsigned(), signed.path, signed.tag)
    assert moved.pinned in refusal(installed.api.dry_run(pod_with(moved, namespace=team)))
    assert installed.api.dry_run(pod_with(signed.pinned, namespace=team)).ok


def test_an_ephemeral_container_is_verified_and_pinned(installed, images, team):
    pod = installed.api.create(pod_with(images.signed("legacy"), namespace=team))

    def debug(image):
        added = {"spec": {"ephemeralContainers": [{"name": "debug", "image": str(image)}]}}
        return installed.api.try_patch(pod, added, subresource="ephemeralcontainers")

    assert images.unsigned().pinned in refusal(debug(images.unsigned()))
    signed = images.signed("bundle")
    assert images_of(succeeded(debug(signed)), "ephemeralContainers") == [signed.pinned]


def test_an_old_unsigned_pod_can_go_but_gets_no_new_image(installed, images, team):
    api, old = installed.api, pod_with(images.unsigned(), name="old", namespace=team)
    old["metadata"]["finalizers"] = ["example.com/hold"]
    api.create(old)
    assert images_of(api.patch(old, {"metadata": {"labels": {"a": "b"}}})) == images_of(old)
    api.delete(old)
    other = {"spec": {"containers": [{**api.get(old)["spec"]["containers"][0],
                                      "image": str(images.signed_by_another("legacy"))}]}}
    assert "not signed" in refusal(api.try_patch(old, other))
    api.patch(old, {"metadata": {"finalizers": []}})
    assert api.try_get(old).status == 404


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_payload_is_read_only_once_it_is_verified(installed, images, layout):
    team = workplace(installed, "attested")

    def create(image, ok):
        return installed.api.dry_run(pod_with(image, namespace=team, ok=ok))

    assert create(images.attested(layout), "true").ok
    assert "another payload" in refusal(create(images.attested(layout), "false"))
    assert PREDICATE_TYPE in refusal(create(images.signed(layout), "true"))


def test_an_adopted_policy_is_enforced_and_reported(cluster, site, images, tmp_path):
    api, team = cluster.api, workplace(site, "adopted")
    signed, unsigned = images.signed("bundle"), images.unsigned()
    for name, image in (("signed", signed), ("unsigned", unsigned)):
        api.create(pod_with(image, name=name, namespace=team))
    policy = signed_by(images.key, namespace=team)
    crds = engine_crds("kyverno", "ImageValidatingPolicy", "NamespacedImageValidatingPolicy")
    rules = [*WRITE_REPORTS, *AUDIT_PODS, *adoption_rules("kyverno")]
    with serving(cluster, *crds, *report_crds(WGPOLICY)), cluster.objects(policy):
        site.grant(reading_rules("kyverno"))
        site.configure(adopt="kyverno")
        site.start(*images.registry.flags)
        assert "not signed" in refusal(api.dry_run(pod_with(unsigned, namespace=team)))
        admitted = succeeded(api.dry_run(pod_with(signed, namespace=team)))
        assert images_of(admitted) == [signed.pinned]
        broken = signed_by(images.key, name="broken")
        broken["spec"]["attestors"][0]["cosign"]["key"]["data"] = "junk"
        assert "the attestor 'key0'" in api.dry_run(broken).text

        with ControllerAccount(cluster, rules) as account, Controller(
                tmp_path, *account.flags, "--adopt", "kyverno", "--reports",
                *images.registry.flags):
            def report():
                reply = api.try_get(report_reference(account, team))
                return reply.ok and reply.json["summary"]["pass"] == 1 and findings(
                    reply.json) == [f"fail {team}/signed Pod/unsigned"] and reply.json

            result, = wait_until(report, "the report")["results"]
    assert result["source"] == "KyvernoImageValidatingPolicy"
    assert result["message"] == f"not signed ({unsigned}: no signatures found)"


# ---- With no cluster ----

def test_check_pins_first_and_traces_each_image(usher, images):
    signed = images.signed("legacy")
    files = ["-p", usher.write("policy.yaml", signed_by(images.key)),
             usher.write("pod.yaml", pod_with(signed))]
    shown = usher.run("check", *files, "--online", *images.registry.flags, "--trace").stdout
    assert f"image {signed}: pinned" in shown and f"image {signed.pinned}: verified" in shown
    result, = usher.check(*files, "--online", *images.registry.flags)
    assert result["patch"] == [
        {"op": "replace", "path": "/spec/containers/0/image", "value": signed.pinned}]
    offline = usher.run("check", *files, status=1).stdout
    assert "--online" in offline and "not signed" not in offline


def test_notation_signs_images_and_their_referrers(usher, registry, tmp_path):
    notary, sbom_type = Notary(tmp_path), "sbom/cyclone-dx"
    good, forged = (notary.sign(registry.push()) for _ in range(2))
    sbom = json.dumps({"bomFormat": "CycloneDX"}).encode()
    notary.sign(add_referrer(good, sbom_type, sbom))
    add_referrer(forged, sbom_type, sbom)
    policy = kyverno_policy(
        "ImageValidating", "notation", PODS,
        attestors=[{"name": "key0", "notary": {"certs": {"value": notary.ca.cert.read_text()}}}],
        attestations=[{"name": "a", "referrer": {"type": sbom_type}}],
        validations=[SIGNED, ATTESTED,
                     each_image("extractPayload(i, attestations.a).bomFormat == 'CycloneDX'", "")])
    pods = usher.write("pods.yaml", *map(pod_with, (good, forged, registry.push())))
    results = usher.check("-p", usher.write("policy.yaml", policy), pods, "--online",
                          *registry.flags)
    assert [[each["message"].partition(" (")[0] for each in result["violations"]]
            for result in results] == [[], ["not attested"], ["not signed"]]


def test_a_test_of_kyverno_s_cli_gets_one_result_for_each_pod(usher, images):
    usher.write("policy.yaml", signed_by(images.key))
    usher.write("pods.yaml", pod_with(images.signed("bundle"), name="good"),
                pod_with(images.unsigned(), name="bad"))
    results = [{"policy": "signed", "isImageValidatingPolicy": True, "kind": "Pod",
                "resources": [name], "result": result, "operation": operation}
               for name, result in (("good", "pass"), ("bad", "fail"))
               for operation in ("CREATE", "UPDATE")]
    usher.write("kyverno-test.yaml", {
        **reference("cli.kyverno.io/v1alpha1", "Test", "images"),
        "policies": ["policy.yaml"], "resources": ["pods.yaml"], "results": results})
    assert "4 passed" in usher.run("test", ".", "--online", *images.registry.flags).stdout


def test_the_policy_counts_once_and_is_not_converted(usher, images):
    policy = usher.write("policy.yaml", signed_by(images.key))
    assert "ImageValidatingPolicy signed denies, in workloads too" in usher.run(
        "check", "-p", policy).stdout
    assert "the API server asks no registry" in usher.run("convert", policy, status=None).stderr
