"""The manual's links lead somewhere, and the README repeats only what other tests run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))


def links(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [README, *DOCS], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_leads_to_every_page():
    assert set(DOCS) <= {target for target, _ in links(README)}


def test_the_readmes_install_commands_are_the_tested_ones():
    commands = re.findall(r"^(?:mvn|pip|npm|  -D).*", README.read_text(), re.MULTILINE)
    assert len(commands) == 4
    assert set(commands) <= set((ROOT / "docs/installing.md").read_text().splitlines())


def test_the_readmes_lines_to_add_are_in_the_tested_examples():
    rows = re.findall(r"^\| \[.*?\]\((.*?)\).*? \| `(?:\S+=)?(.*?)`", README.read_text(), re.M)
    assert len(rows) == 9
    for page, line in rows:
        assert line in (ROOT / page).read_text()
