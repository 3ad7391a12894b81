"""A custom kind for tests, whose plural cannot be guessed."""

from support.api import reference

PARTS = {"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"],
         "items": {"type": "object", "required": ["name"],
                   "properties": {"name": {"type": "string"}}}}


def widget_crd(group, versions=("v1",), **spec_properties):
    spec = {"type": "object", "properties": {"parts": PARTS, **spec_properties}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgetry.{group}"),
            "spec": {"group": group, "scope": "Namespaced",
                     "names": {"kind": "Widget", "plural": "widgetry"},
                     "versions": [{"name": name, "served": True, "storage": name == versions[0],
                                   "schema": schema} for name in versions]}}


def widget(group, name, namespace="default", version="v1", **spec):
    return {**reference(f"{group}/{version}", "Widget", name, namespace), "spec": spec}
