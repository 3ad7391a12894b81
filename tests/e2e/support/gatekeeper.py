"""Gatekeeper's templates and constraints."""

from support.api import reference


def cel(*validations, **source):
    """An item of a template's `code`. A validation may be only its expression."""
    listed = [{"expression": each} if isinstance(each, str) else each for each in validations]
    return {"engine": "K8sNativeValidation", "source": {"validations": listed, **source}}


def template(kind, *code, schema=None):
    return {**reference("templates.gatekeeper.sh/v1", "ConstraintTemplate", kind.lower()), "spec": {
        "crd": {"spec": {"names": {"kind": kind}, "validation": {"openAPIV3Schema": schema}}},
        "targets": [{"target": "admission.k8s.gatekeeper.sh", "code": list(code)}]}}


def constraint(kind, name, **spec):
    return {**reference("constraints.gatekeeper.sh/v1beta1", kind, name), "spec": spec}
