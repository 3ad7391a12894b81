"""Runs the cases of every pack through `usher check`: see support/packs.py."""

import pytest

from support.packs import FOLDER, assert_outcome, cases_of, setting_flags
from support.usher import review_of


def load_cases():
    for file in sorted(FOLDER.glob("*.jsonl")):
        for case in cases_of(file.stem):
            yield pytest.param(file.stem, case, id=f"{file.stem}: {case['name']}")


@pytest.mark.parametrize("pack, case", load_cases())
def test_case(usher, pack, case):
    flags = ["--pack", pack, "--kubernetes-version", "1.34",
             *setting_flags(pack, case.get("settings", {}))]
    if case.get("cluster"):
        flags += ["--with", usher.write("cluster.json", *case["cluster"])]

    def admit(obj):
        review = review_of(obj, case["operation"], case.get("oldObject"),
                           userInfo={"username": "tester"})
        (result,) = usher.check(*flags, "-", stdin=review)
        return result

    result = admit(case["object"])
    assert_outcome(case, result["allowed"], result.get("message"), result["object"])
    if result["allowed"] and result["patch"]:
        assert admit(result["object"])["patch"] == [], "it changes its own output"
