"""The Markdown pages: their links, the README's tables, and the examples that need no set-up."""

import re
import shlex
import shutil

import pytest

from support.system import ROOT

README = ROOT / "README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def outside_fences(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(text):
    """The path and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", text))
    return [target.partition("#")[::2] for target in targets if "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", outside_fences(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def section(title):
    return README.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_every_link_resolves():
    broken = []
    for page in PAGES:
        for path, anchor in links(outside_fences(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page_once():
    rows = "\n".join(line for line in section("Documentation").splitlines() if line.startswith("|"))
    listed = sorted(ROOT / path for path, _ in links(rows))
    assert listed == [page for page in PAGES if page != README]


def test_the_readme_lists_every_command(usher):
    commands = re.findall(r"^  (\w+(?: \w+)?)(?:  |$)", usher.run("--help").stdout, re.MULTILINE)
    listed = re.findall(r"`usher ([a-z]+(?: [a-z]+)?)", section("Commands"))
    assert commands and sorted(listed) == sorted(commands)


def test_the_map_of_the_code_is_current():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    rows = dict(re.findall(r"^\| `(\w+)` \| .* \| (`\w+\.h`.*) \|$", text, re.MULTILINE))
    checked = re.search(r"^layers=\((.*?)\)", (ROOT / "scripts/lint").read_text(), re.M | re.S)
    assert list(rows) == checked[1].split()
    assert sorted(rows) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    paths = [f"{layer}/{header}" for layer, row in rows.items()
             for header in re.findall("`(.*?)`", row)]
    paths += re.findall(r"`((?:%s)/[a-z_/]+(?:\.[ch])?)`" % "|".join(rows), text)
    assert [path for path in paths if not (ROOT / "src" / path).exists()] == []


@pytest.mark.parametrize("page", ["README.md", "docs/check.md", "docs/eval.md",
                                  "docs/switching-from-kyverno.md",
                                  "docs/switching-from-gatekeeper.md"])
def test_the_page_shows_what_is_printed(usher, page):
    """A last line of three dots stands for the rest of the output."""
    shutil.copytree(ROOT / "examples", usher.folder / "examples")
    examples = re.findall(r"^\$ (.*)\n((?:[^$`].*\n)+)", (ROOT / page).read_text(), re.MULTILINE)
    assert examples
    for command, shown in examples:
        printed = usher.run(*shlex.split(command)[1:], status=None).stdout
        start, dots, _ = shown.partition("...\n")
        assert (printed[:len(start)] if dots else printed) == start
