"""Follows docs/writing-policies.md. test_rolling_out.py takes its last step, in a cluster."""

from support.pages import Page


def test_the_page_does_what_it_says(usher):
    page = Page(usher, "writing-policies.md")
    page.follow()
    policy = (usher.folder / "policy.yaml").read_text()
    for right, wrong in (("size() == 0", "size() >= 0"), (".?rules.orValue([])", ".rules")):
        usher.write("policy.yaml", policy.replace(right, wrong))
        assert page.run("usher test").returncode == 1, f"the page's test misses {wrong}"
