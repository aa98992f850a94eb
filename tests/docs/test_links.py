from tests.docs.pages import PAGES, ROOT, broken_links, links


def test_relative_links_and_anchors_lead_somewhere():
    assert {page: broken for page in PAGES if (broken := broken_links(ROOT / page))} == {}


def test_the_readme_lists_every_page_of_the_manual():
    listed = {file for file, _, _ in links(ROOT / "README.md")}
    assert [page for page in PAGES if page.startswith("docs/") and ROOT / page not in listed] == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# The `emd` prioritizer\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    good = ["other.md#the-emd-prioritizer", "other.md#twice-1", "#here", "https://example.org/absent.md"]
    bad = ["absent.md", "other.md#comment", "other.md#twice-2", "#twice"]
    rows = "".join(f"| [text]({target}) |\n" for target in good + bad)
    (tmp_path / "page.md").write_text(f"# Here\n\n| Links |\n|---|\n{rows}\n![picture](absent.png)\n")
    assert broken_links(tmp_path / "page.md") == [*bad, "absent.png"]
