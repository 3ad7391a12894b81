"""Argo's Workflow, as far as the argo-ttl pack has to do with it."""

from support.admission import rule
from support.api import reference

API_VERSION = "argoproj.io/v1alpha1"
WORKFLOWS = [rule("argoproj.io", "v1alpha1", "workflows")]
COMPLETED = "workflows.argoproj.io/completed"
OLD_FIELD = "ttlSecondsAfterFinished"
STORED = "storedWorkflowTemplateSpec"


def _object_of(**properties):
    return {"type": "object", "properties": properties}


def workflow_crd(typed=False):
    """Argo's minimal CRD keeps unknown fields. Its full one is typed, and lacks the old field."""
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if typed:
        text, seconds = {"type": "string"}, {"type": "integer", "format": "int32"}
        spec = _object_of(entrypoint=text, workflowTemplateRef=_object_of(name=text),
                          ttlStrategy=_object_of(secondsAfterCompletion=seconds,
                                                 secondsAfterSuccess=seconds,
                                                 secondsAfterFailure=seconds))
        schema = _object_of(spec=spec, status=_object_of(phase=text, **{STORED: spec}))
    return {**reference("apiextensions.k8s.io/v1", "CustomResourceDefinition",
                        "workflows.argoproj.io"),
            "spec": {"group": "argoproj.io", "scope": "Namespaced",
                     "names": {"kind": "Workflow", "plural": "workflows"},
                     "versions": [{"name": "v1alpha1", "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema}}]}}


def workflow(name, namespace=None, **spec):
    return {**reference(API_VERSION, "Workflow", name, namespace),
            "spec": {"entrypoint": "main", **spec}}
