"""Runs tests/packs/PACK.jsonl: model-written cases, one a line.

`expect` maps JSON Pointers to what stands there after mutation (null: nothing). `settings` go to
the pack, `cluster` holds the other objects that exist, and a denial must name `field`.
"""

import json

import pytest

from support.system import ROOT
from support.usher import review_of


def load_cases():
    for file in sorted((ROOT / "tests" / "packs").glob("*.jsonl")):
        for case in map(json.loads, file.read_text().splitlines()):
            yield pytest.param(file.stem, case, id=f"{file.stem}: {case['name']}")


def look_up(node, pointer):
    for step in pointer.split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        try:
            node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError):
            return None
    return node


@pytest.mark.parametrize("pack, case", load_cases())
def test_case(usher, pack, case):
    flags = ["--pack", pack, "--kubernetes-version", "1.34"]
    for key, value in case.get("settings", {}).items():
        flags += ["--set", f"{pack}.{key}={json.dumps(value)}"]
    if case.get("cluster"):
        flags += ["--with", usher.write("cluster.json", *case["cluster"])]

    def admit(obj):
        review = review_of(obj, case["operation"], case.get("oldObject"),
                           userInfo={"username": "tester"})
        (result,) = usher.check(*flags, "-", stdin=review)
        return result

    result = admit(case["object"])
    assert result["allowed"] == case["allowed"], result.get("message")
    assert {path: look_up(result["object"], path) for path in case["expect"]} == case["expect"]
    if "field" in case:
        assert case["field"] in result["message"]
    if result["allowed"] and result["patch"]:
        assert admit(result["object"])["patch"] == [], "it changes its own output"
