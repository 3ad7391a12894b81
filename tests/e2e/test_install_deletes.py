"""What `usher uninstall` and `usher install` do when others write, or a proxy answers, meanwhile.

The cluster runs no pods and no controllers, so a deleted namespace stays, as terminating.
"""

import contextlib

import pytest
import yaml

from support.admission import CONFIG_MAPS, validating_policy
from support.api import reference
from support.api_proxy import status_of
from support.audit import with_unavailable_api
from support.installer import Installation, stamp_policy
from support.system import unique_name
from support.widgets import widget, widget_crd


@pytest.fixture
def applied(cluster, usher, api_proxy):
    """applied(*documents) gives an installation whose commands go through the proxy."""
    def apply(*documents):
        here = Installation(cluster, usher)
        here.flags[1] = api_proxy.kubeconfig()
        path = usher.write("old.yaml", *(documents or stamp_policy(1)))
        for obj in yaml.safe_load_all(here.install("-p", path, "--print").stdout):
            stack.callback(cluster.api.delete, cluster.api.create(obj))
        return here

    with contextlib.ExitStack() as stack:
        yield apply


def before_delete(api_proxy, action, ending=""):
    """Runs action() once, before the first DELETE of a path with that ending is passed on."""
    actions = [action]

    def intercept(request):
        if request.command == "DELETE" and request.route.endswith(ending) and actions:
            actions.pop()()

    api_proxy.intercept = intercept


def has_namespace(here):
    stored = here.api.get(reference("v1", "Namespace", here.namespace))
    return "deletionTimestamp" not in stored["metadata"]


@pytest.mark.parametrize("api_version, kind, when", [
    ("v1", "Secret", "first"), ("v1", "ConfigMap", "last"),
    ("rbac.authorization.k8s.io/v1", "Role", "first")])
def test_an_object_that_appears_meanwhile_keeps_the_namespace(applied, api_proxy, api_version,
                                                              kind, when):
    here = applied()
    mine = reference(api_version, kind, "mine", here.namespace)
    before_delete(api_proxy, lambda: here.api.create(mine),
                  f"/serviceaccounts/{here.name}" if when == "last" else "")
    assert f"The namespace stays, because it holds {kind} mine." in here.uninstall().stdout
    assert has_namespace(here)


def test_so_does_an_object_of_a_kind_that_appears_meanwhile(applied, api_proxy, cluster):
    here, group = applied(), f"{unique_name('late')}.test"
    with contextlib.ExitStack() as stack:
        def create():
            stack.enter_context(cluster.crd(widget_crd(group)))
            cluster.api.create(widget(group, "mine", here.namespace))

        before_delete(api_proxy, create)
        assert "because it holds Widget mine." in here.uninstall().stdout
    assert has_namespace(here)


@pytest.mark.parametrize("ending", ["/persistentvolumeclaims", "/apis"])
def test_the_namespace_stays_if_the_last_look_fails(applied, api_proxy, ending):
    here = applied()

    def fail_from_now():
        api_proxy.intercept = lambda r: r.route.endswith(ending) and r.reply_with_404_page()

    before_delete(api_proxy, fail_from_now)
    assert "stays, because its contents are unknown" in here.uninstall().stdout
    assert has_namespace(here)
    api_proxy.intercept = lambda request: False
    here.uninstall()
    assert not has_namespace(here)


def test_a_change_that_leaves_an_object_usher_s_does_not_save_it(applied, api_proxy):
    here = applied()
    config = here.own("ConfigMap", "-config")
    before_delete(api_proxy, lambda: here.api.patch(config, {"data": {"mode": "warn"}}))
    here.uninstall()
    assert here.api.try_get(config).status == 404 and not has_namespace(here)


def take_over(here, obj):
    here.api.patch(obj, {"metadata": {"labels": {"app.kubernetes.io/managed-by": "me"}}})


def replace(here, obj):
    here.api.delete(obj)
    here.api.create(obj)


@pytest.mark.parametrize("change", [take_over, replace])
def test_an_object_that_becomes_a_user_s_is_kept(applied, api_proxy, change):
    here = applied()
    before_delete(api_proxy, lambda: change(here, here.own("ConfigMap", "-config")))
    result = here.uninstall()
    assert f"kept       ConfigMap {here.name}-config: somebody has" in result.stderr
    assert f"it holds ConfigMap {here.name}-config." in result.stdout and has_namespace(here)


def test_a_namespace_that_becomes_a_user_s_is_kept(applied, api_proxy):
    here = applied()
    before_delete(api_proxy, lambda: take_over(here, reference("v1", "Namespace", here.namespace)))
    assert f"kept       Namespace {here.namespace}" in here.uninstall().stderr
    assert has_namespace(here)


def test_an_upgrade_does_not_prune_what_has_become_a_user_s(applied, api_proxy, usher):
    here = applied()
    old = here.own("ConfigMap", "-policy-old")
    before_delete(api_proxy, lambda: take_over(here, old))
    result = here.install("-p", usher.write("new.yaml", *stamp_policy(1, "new")),
                          "--timeout", "0", status=1)
    assert f"kept       ConfigMap {here.name}-policy-old" in result.stderr
    assert here.api.try_get(old).ok


def test_a_proxy_s_404_page_is_never_an_answer(applied, api_proxy, usher):
    here = applied()
    namespace, secret = f"/namespaces/{here.namespace}", f"/secrets/{here.name}-tls"

    def refuse(method, ending):
        api_proxy.intercept = lambda request: (
            request.command == method and request.route.endswith(ending)
            and request.reply_with_404_page())

    for ending in ("/configmaps", namespace, f"/clusterroles/{here.name}", "/deployments"):
        refuse("GET", ending)
        assert "404" in here.install("-p", "old.yaml", "--timeout", "0", status=2).stderr
    for ending in ("/validatingwebhookconfigurations", secret, namespace):
        refuse("GET", ending)
        assert "404" in here.uninstall(status=2).stderr
    assert {method for method, _, _ in api_proxy.asked} == {"GET"}
    for ending in (f"/validatingwebhookconfigurations/{here.name}", namespace):
        refuse("DELETE", ending)
        assert "cannot delete" in here.uninstall(status=2).stderr
    assert has_namespace(here)


def test_an_object_that_never_stops_changing_is_an_error(applied, api_proxy):
    here = applied()
    api_proxy.intercept = lambda request: (
        request.command == "DELETE" and not request.reply(409, status_of(409, "Conflict")))
    assert "cannot delete" in here.uninstall(status=2).stderr


def test_params_in_an_api_that_does_not_answer_are_not_left_in_silence(applied, api_proxy, cluster):
    here = applied(*validating_policy(
        "p", CONFIG_MAPS, {"paramRef": {"name": "x", "parameterNotFoundAction": "Deny"}},
        paramKind={"apiVersion": "down.test/v1", "kind": "Toy"},
        validations=[{"expression": "true"}]))
    api_proxy.intercept = with_unavailable_api(cluster, "down.test")
    assert "down.test/v1 does not answer, so any toys" in here.uninstall().stderr
