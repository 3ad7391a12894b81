"""`usher audit -o html`, as a browser shows it."""

import html.parser
import subprocess
import urllib.parse

import pytest

from support.audit import Auditor, adding, config_map, requiring
from support.system import find_tool
from support.usher import Usher

MARKUP = '</td></table><script>document.title="ran"</script><img src=x onerror=alert(1)>&amp;"'


class Page(html.parser.HTMLParser):
    """The tags of a page, the text under each id, and the cells of the tables under each id."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text, self.rows, self.open = [], {}, {}, []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag not in ("meta", "input"):
            self.open.append((tag, dict(attrs).get("id")))
        section = next((name for _, name in reversed(self.open) if name), None)
        if tag == "tr" and self.open[-2][0] == "tbody":
            self.row = []
            self.rows.setdefault(section, []).append(self.row)
        elif tag == "td":
            self.row.append("")

    def handle_endtag(self, tag):
        assert self.open.pop()[0] == tag

    def handle_data(self, data):
        for tag, name in self.open:
            self.text[name or tag] = self.text.get(name or tag, "") + data
            if tag == "td":
                self.row[-1] += data


def browse(path, **state):
    """The page once its script has run, in a browser that has no network."""
    shown = subprocess.run(
        [find_tool("unshare"), "--map-root-user", "--net", find_tool("chromium"), "--headless",
         "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
         f"--user-data-dir={path.parent / 'profile'}", "--dump-dom",
         f"{path.as_uri()}#{urllib.parse.urlencode(state)}"],
        capture_output=True, text=True, timeout=180, check=True)
    return Page(shown.stdout)


@pytest.fixture(scope="module")
def audited(cluster, tmp_path_factory):
    """The file of a page, and the two namespaces that it is about."""
    usher = Usher(tmp_path_factory.mktemp("html"))
    spaces = sorted(cluster.namespace() for _ in range(2))
    for name, space, data in [("good", 0, {"owner": "a", "tier": "1"}), ("bare", 0, {"tier": "1"}),
                              ("odd", 1, {"note": MARKUP + "\u202e"})]:
        cluster.api.create(config_map(name, spaces[space], {"page": spaces[0]}, **data))
    quoting = requiring("no-note", "!has(object.data.note)")
    quoting[0]["spec"]["validations"][0]["messageExpression"] = "string(object.data.note)"
    policies = [*requiring("needs-owner", "has(object.data.owner)"), *quoting,
                *adding("set-tier", "/data/tier", "'1'"),
                *requiring("by-user", "request.userInfo.username != 'a'")]
    done = Auditor(usher, cluster).run("-o", "html", "--object-selector", f"page={spaces[0]}",
                                       policies=policies, status=1)
    path = usher.folder / "audit.html"
    path.write_text(done.stdout)
    return path, spaces


def test_the_page_has_the_findings_and_the_totals_without_its_script(audited):
    path, (first, second) = audited
    page = Page(path.read_text())
    assert sorted(row[:4] for row in page.rows["findings"]) == [
        [first, "ConfigMap bare", "needs-owner", "denied"],
        [second, "ConfigMap odd", "needs-owner", "denied"],
        [second, "ConfigMap odd", "no-note", "denied"],
        [second, "ConfigMap odd", "set-tier", "to change"]]
    assert "+ data.tier" in page.text["findings"]
    assert page.rows["by-policy"] == [["needs-owner", "3", "2", "0"], ["no-note", "3", "1", "0"],
                                      ["set-tier", "3", "0", "1"]]
    assert page.rows["by-namespace"] == [[first, "1", "1", "0"], [second, "1", "1", "1"]]
    assert [attrs["aria-label"] for tag, attrs in page.tags if tag == "svg"] == [
        "2 of 3 denied", "1 of 3 to change", "1 of 3 passed"]
    assert "by-user" in page.text["not-checked"]
    assert not [attrs for _, attrs in page.tags if {"src", "href"} & attrs.keys()]


def test_the_filter_works_and_a_message_stays_text(audited):
    path, (_, second) = audited
    page = browse(path, namespace=second, text="DENIED odd", sort="-policy")
    assert [row[2] for row in page.rows["findings"]] == ["no-note", "needs-owner"]
    assert page.text["output"] == "2 of 4 findings"
    assert page.rows["findings"][0][4] == MARKUP + "\\u202e"
    assert page.text["title"].startswith("Policy audit of ")
    assert [tag for tag, _ in page.tags if tag in ("script", "img")] == ["script"]


def test_an_audit_that_cannot_start_gives_a_page_that_says_so(usher):
    page = Page(usher.run("audit", "-o", "html", "--kubeconfig", "<none>", status=2).stdout)
    assert "<none>" in page.text["not-checked"]
    assert "incomplete" in page.text["totals"] and "chart" not in page.text


def test_check_has_no_such_format(usher):
    done = usher.run("check", "--pack", "argo-ttl", "-o", "html", "-", status=2)
    assert "junit" in done.stderr and not done.stdout
