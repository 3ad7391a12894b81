"""What the client concludes from single replies of a gateway, or of a minimal server."""

import pytest

from support.admission import apply_configuration, mutating_policy, rule
from support.driver import Driver
from support.system import unique_name, wait_until
from support.usher import patch_of, review_of
from support.widgets import widget, widget_crd


@pytest.fixture
def client(api_proxy, tmp_path):
    with Driver(tmp_path, kubeconfig=api_proxy.kubeconfig()) as driver:
        yield driver


def test_discovery_decides_what_a_plain_404_means(api_proxy, client):
    def get(api_version, resource, *failing):
        api_proxy.intercept = lambda request: (
            request.route.endswith(("/x", *failing)) and request.reply_with_404_page())
        return client.run(do="get", apiVersion=api_version, resource=resource, name="x")

    assert get("unserved.example.com/v1", "things") == {"exists": False}
    assert get("rbac.authorization.k8s.io/v7", "clusterroles") == {"exists": False}
    assert "404" in get("rbac.authorization.k8s.io/v1", "clusterroles")["error"]
    assert "404" in get("unserved.example.com/v1", "things", "/apis")["error"]


@pytest.mark.parametrize("route, body, is_accepted", [
    ("/apis", {"kind": "APIGroupList", "groups": []}, True),
    ("/apis", {"kind": "APIGroupList"}, False),
    ("/api", {"kind": "APIVersions", "versions": []}, False)])
def test_a_server_needs_only_the_core_group(api_proxy, client, route, body, is_accepted):
    api_proxy.intercept = lambda request: request.route == route and not request.reply(200, body)
    assert ("error" not in client.run(do="discover")) == is_accepted


def test_doctor_does_not_blame_permissions_for_a_404_page(api_proxy, usher):
    api_proxy.intercept = lambda request: (
        request.route.endswith("webhookconfigurations") and request.reply_with_404_page())
    said = usher.run("doctor", "--kubeconfig", api_proxy.kubeconfig(), status=2).stderr
    assert "any proxy in front of it" in said and "ClusterRole" not in said


def test_a_404_page_does_not_replace_a_good_schema(cluster, api_proxy, usher, serve):
    """The CRD is hidden, so that only the schema from OpenAPI says how to merge the list."""
    group, refused = unique_name("g") + ".example.com", []
    policy = mutating_policy("adds", [rule(group, "v1", "widgetry")], mutations=[
        apply_configuration("Object{spec: Object.spec{parts: [Object.spec.parts{name: 'b'}]}}")])

    def hide_crd(request):
        return "/customresourcedefinitions/" in request.route and request.reply_with_404_page()

    def announce_a_document_and_hide_it(request):
        if request.route == "/openapi/v3":
            return not request.reply(200, {"paths": {
                f"apis/{group}/v1": {"serverRelativeURL": "/openapi/v3/new"}}})
        if request.route == "/openapi/v3/new":
            refused.append(request.reply_with_404_page())
            return True
        return hide_crd(request)

    def added():
        response = server.review("/mutate", review_of(widget(group, "w", parts=[{"name": "a"}])))
        return response["allowed"] and [step["value"] for step in patch_of(response)]

    api_proxy.intercept = hide_crd
    with cluster.crd(widget_crd(group)):
        server = serve("-p", usher.write("p.yaml", *policy), "--kubeconfig", api_proxy.kubeconfig())
        wait_until(lambda: added() == [{"name": "b"}], "the schema")
        api_proxy.intercept = announce_a_document_and_hide_it
        wait_until(lambda: len(refused) > 1, "the attempt that follows a failed one")
        assert added() == [{"name": "b"}]
