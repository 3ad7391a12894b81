"""A running installation: no upgrade, rotation or outage may change the outcome of a request."""

import base64
import itertools
import re
import signal
import ssl
import time

from support.admission import (in_force, json_patch, mutating_policy, rule, settle,
                               validating_policy)
from support.api import reference
from support.certs import Certificate, make_leaf, openssl
from support.installer import Writers, stamp_policy, to_stamp
from support.kubelet import IMAGE
from support.system import wait_until
from support.widgets import widget, widget_crd


def secret_data(here):
    reply = here.api.try_get(here.own("Secret", "-tls"))
    data = reply.json["data"] if reply.ok else {}
    return {key: base64.b64decode(value).decode() for key, value in data.items()}


def wait_until_served(here, besides):
    """Until the Secret has a leaf that is none of `besides`, and every pod presents it."""
    def served():
        leaf = secret_data(here)["tls.crt"]
        return leaf not in besides and all(
            pod.get("/livez") and pod.certificate == ssl.PEM_cert_to_DER_cert(leaf)
            for pod in here.pods)
    wait_until(served, "a new certificate to be served")


def age_the_leaf(here):
    """Puts a leaf in the Secret that has a day left of a year, and returns it."""
    write, now = here.usher.write, secret_data(here)
    ca = Certificate(write("ca.crt", now["ca.crt"]), write("ca.key", now["ca.key"]))
    leaf = make_leaf(here.usher.folder, ca, hosts=[f"{here.name}.{here.namespace}.svc"])
    request = here.usher.folder / "tls.csr"
    openssl("x509", "-x509toreq", "-copy_extensions", "copy", "-in", leaf.cert, "-key", leaf.key,
            "-out", request)
    config = write("ca.cnf", f"[ca]\ndefault_ca=c\n[c]\ndatabase={write('index', '')}\npolicy=p\n"
                             f"serial={request}.serial\ncopy_extensions=copy\ndefault_md=sha256\n"
                             "[p]\ncommonName=supplied\n")
    start, end = (time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + days * 86400))
                  for days in (-364, 1))
    openssl("ca", "-batch", "-notext", "-rand_serial", "-config", config, "-cert", ca.cert,
            "-keyfile", ca.key, "-outdir", here.usher.folder, "-startdate", start, "-enddate", end,
            "-in", request, "-out", leaf.cert)
    here.api.patch(here.own("Secret", "-tls"), {"stringData": {
        "tls.crt": leaf.cert.read_text(), "tls.key": leaf.key.read_text()}})
    return leaf.cert.read_text()


def test_no_write_fails_or_slips_through(here, usher):
    here.install("-p", usher.write("stamp.yaml", *stamp_policy(1)))
    assert "Fail" in {webhook["failurePolicy"] for webhook in here.webhooks}
    with Writers(here.api) as writers:
        with writers.through("1"):
            first = secret_data(here)
            wait_until_served(here, besides=[first["tls.crt"], age_the_leaf(here)])
            assert secret_data(here)["ca.crt"] == first["ca.crt"]

        # A new selector means a new entry, which must take over with no gap.
        with writers.through("1", "2"):
            policy, binding = stamp_policy(2)
            binding["spec"]["matchResources"]["objectSelector"] = {"matchLabels": {"stamp": "yes"}}
            here.install("-p", usher.write("stamp.yaml", policy, binding))

        # The policy moves to a new ConfigMap, and then to one that would be written later.
        with writers.through("2"):
            idle = [validating_policy(name, [rule("", "v1", "limitranges")],
                                      validations=[{"expression": "true"}]) for name in "az"]
            here.install("-p", usher.write("a.yaml", *idle[0], policy, binding),
                         "-p", usher.write("z.yaml", *idle[1]))
            progress = here.install("-p", usher.write("a.yaml", *idle[0]),
                                    "-p", usher.write("z.yaml", *idle[1], policy, binding)).stderr
            assert progress.index("-policy-z\n") < progress.index("-policy-a\n")

        with writers.through("2"):
            here.api.patch(here.own("Secret", "-tls"),
                           {"metadata": {"annotations": {"usher.internal/rotate-ca": "now"}}})
            wait_until(lambda: first["ca.crt"] not in secret_data(here)["ca.crt"], "a new CA alone")
            wait_until_served(here, besides=[])

        with writers.through("2"):
            old = here.pods
            here.cluster.kubectl("rollout", "restart", "-n", here.namespace,
                                 f"deployment/{here.name}")
            here.wait_for_pods(besides=old)
            assert [pod.process.popen.returncode for pod in old] == [0, 0]

        with writers.through("2"):
            old = here.pods
            here.install("-p", "a.yaml", "-p", "z.yaml", "--port", 8443, "--image", f"{IMAGE}:2")
            here.wait_for_pods(besides=old)


def is_stamped(here, value, namespace):
    reply = here.api.dry_run(to_stamp(namespace))
    return reply.ok and reply.json.get("data") == {"stamp": value}


def set_stamp(here, value):
    text = here.usher.write("stamp.yaml", *stamp_policy(value)).read_text()
    here.api.patch(here.own("ConfigMap", "-policy-stamp"), {"data": {"policy.yaml": text}})


def list_counts(pods):
    return [sum(map(int, re.findall(r'^usher_cache_lists_total\{.*Namespace.*\} (\d+)$',
                                    pod.get("/metrics")[1], re.MULTILINE))) for pod in pods]


def mixed_policies():
    """Each denial has its own input, since the API server reports any one of several denials."""
    v1, v2 = ([rule("mixed.test", version, "widgetry")] for version in ("v1", "v2"))

    def refuses(case, rules=v1, binding=None, **spec):
        return validating_policy(case, rules, binding, **spec, validations=[{
            "expression": f"object.spec.case != '{case}'",
            "messageExpression": "'seen as ' + object.apiVersion"}])

    def marks(name, rules=v1, binding=None, **spec):
        return mutating_policy(name, rules, binding, **spec, mutations=[json_patch(
            f"[JSONPatch{{op: 'add', path: '/spec/{name}', value: object.apiVersion + "
            f"(has(object.spec.{name}) && request.operation == 'CREATE' ? ' again' : '')}}]")])

    def errs_on(case):
        return [{"name": "errs", "expression": f"object.spec.case != '{case}' || object.spec.nope"}]

    def labelled(**labels):
        return {"matchLabels": labels}

    in_v1, in_v2 = ([{"name": "version", "expression": f"{no}object.spec.case.endsWith('open')"}]
                    for no in ("!", ""))
    return [
        *refuses("closed", failurePolicy="Fail"),
        *refuses("open", v2, failurePolicy="Ignore"),
        *refuses("warned", binding={"validationActions": ["Warn"]}),
        *refuses("exact", matchConstraints={"resourceRules": v2, "matchPolicy": "Exact"}),
        *refuses("selected", binding={"matchResources": {"objectSelector": labelled(b="1")}},
                 matchConstraints={"resourceRules": v1, "objectSelector": labelled(a="1"),
                                   "namespaceSelector": labelled(mixed="strict")}),
        *refuses("errs-closed", failurePolicy="Fail", matchConditions=errs_on("errs-closed")),
        *refuses("errs-open", failurePolicy="Ignore", matchConditions=errs_on("errs-open")),
        *refuses("errs-warned", binding={"validationActions": ["Warn"]},
                 matchConditions=errs_on("errs-warned")),
        # No object is changed in both versions, since in-tree then loses one of the changes.
        *marks("first", failurePolicy="Fail", matchConditions=errs_on("mutation-errs") + in_v1),
        *marks("second", v2, failurePolicy="Ignore", matchConditions=errs_on("errs-open") + in_v2),
        *marks("third", matchConditions=in_v1, binding={"matchResources": {
            "namespaceSelector": labelled(mixed="lax"), "objectSelector": labelled(a="1")}}),
    ]


def sample(name, version, namespace, case, labels):
    obj = widget("mixed.test", name, namespace, version, case=case)
    obj["metadata"]["labels"] = labels
    return obj


def mixed_outcomes(api, namespaces):
    def outcome(reply):
        said = "" if reply.ok else reply.message
        # The API server puts its own words before a webhook's denial, and before the error in a
        # condition that it was given to evaluate.
        said = re.sub(r"^admission webhook \S+ denied the request: ", "", said)
        if reply.status == 403:
            said = said[said.index("expression '"):]
        return reply.status, said, reply.json.get("spec"), sorted(reply.warnings)

    versions = ("v1", "v2")
    by_labels = itertools.product(versions, namespaces, ("fine", "selected"), ("", "b", "ab"))
    others = itertools.product(versions, namespaces[:1], (
        "closed", "open", "warned", "exact", "errs-closed", "errs-open", "errs-warned",
        "mutation-errs", "fine-open"), [""])
    outcomes = {}
    for version, namespace, case, keys in (*by_labels, *others):
        obj = sample("new", version, namespace, case, dict.fromkeys(keys, "1"))
        outcomes["create", version, namespace, case, keys] = outcome(api.dry_run(obj))
        # The stored one has the label `a`, so with `b` alone each selector is met by one side.
        change = {"metadata": {"labels": {"a": None, **obj["metadata"]["labels"]}},
                  "spec": obj["spec"]}
        outcomes["update", version, namespace, case, keys] = outcome(
            api.try_patch(sample("old", version, namespace, "", {}), change, dryRun="All"))
    return outcomes


def test_a_mixed_set_has_the_outcomes_it_has_in_tree(here, usher):
    cluster, policies = here.cluster, mixed_policies()
    namespaces = [cluster.namespace({"mixed": kind}) for kind in ("strict", "lax")]
    fields = dict.fromkeys(("case", "first", "second", "third"), {"type": "string"})
    with cluster.crd(widget_crd("mixed.test", ("v1", "v2"), **fields)):
        for namespace in namespaces:
            here.api.create(sample("old", "v1", namespace, "fine", {"a": "1"}))
        with in_force(cluster, *policies):
            in_tree = mixed_outcomes(here.api, namespaces)
        here.install("-p", usher.write("mixed.yaml", *policies))
        settle(cluster, *here.configurations)
        through_usher = mixed_outcomes(here.api, namespaces)
    for key, outcome in through_usher.items():
        assert outcome == in_tree[key], f"{key}:\n{outcome}\n{in_tree[key]}"
    assert {status for status, *_ in in_tree.values()} >= {200, 201, 422}
    assert in_tree["update", "v1", namespaces[0], "selected", "b"][0] == 422


def test_recoveries(here, usher):
    """This comes last, since the controllers take their time after the API server's restart."""
    first, second = (here.cluster.namespace({"stamped": word}) for word in ("yes", "not-yet"))
    here.install("-p", usher.write("stamp.yaml", *stamp_policy(1)),
                 "--namespace-selector", "stamped=yes")
    pods, before = here.pods, secret_data(here)

    here.api.delete(here.own("Secret", "-tls"))
    assert wait_until(lambda: secret_data(here), "the Secret to come back") == before

    bundles = [webhook["clientConfig"]["caBundle"] for webhook in here.webhooks]
    for configuration in here.configurations:
        webhooks = here.api.get(configuration)["webhooks"]
        for webhook in webhooks:
            del webhook["clientConfig"]["caBundle"]
        here.api.patch(configuration, {"webhooks": webhooks})
    wait_until(lambda: [w["clientConfig"].get("caBundle") for w in here.webhooks] == bundles,
               "the caBundle to come back")
    wait_until(lambda: is_stamped(here, "1", first), "calls to work again")

    # A restarted API server has an empty watch cache, so after any write the old watches expire.
    listed = list_counts(pods)
    here.api.create(to_stamp())
    here.cluster.stop_server()
    assert [pod.get("/readyz")[0] for pod in pods] == [200, 200]
    with here.cluster.kubelet.paused():
        for pod in pods:
            pod.process.send_signal(signal.SIGSTOP)
        here.cluster.start_server()
        here.api.patch(reference("v1", "Namespace", second),
                       {"metadata": {"labels": {"stamped": "yes"}}})
        set_stamp(here, 2)
        for pod in pods:
            pod.process.send_signal(signal.SIGCONT)
    wait_until(lambda: all(new > old for new, old in zip(list_counts(pods), listed)), "a new list")
    wait_until(lambda: is_stamped(here, "2", second), "what changed meanwhile to take effect")
    set_stamp(here, 3)
    wait_until(lambda: is_stamped(here, "3", first), "the new watches to work")
    assert here.pods == pods
