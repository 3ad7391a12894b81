"""Renders the Helm chart, and compares it with `usher install --print`."""

from support.installer import CHART, by_name, helm


def template(usher, values, *args, name="usher", namespace="usher-system", check=True):
    return helm(usher.folder, "template", name, CHART, "-n", namespace, "-f",
                usher.write("values.yaml", values), *args, check=check)


def assert_same(usher, flags, values, *args, name="usher", namespace="usher-system"):
    printed = by_name(usher.run("install", "--print", "--name", name, "-n", namespace,
                                *flags).stdout)
    del printed[f"Namespace {namespace}"]  # Helm has --create-namespace
    for obj in printed.values():
        obj["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm"
    rendered = template(usher, values, *args, name=name, namespace=namespace).stdout
    assert by_name(rendered) == printed
    return printed
