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


def section(page, heading):
    return re.split(r"\n#+ ", (ROOT / page).read_text().split(f"# {heading}\n")[1])[0]


def table_rows(text):
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


FIGURES = section("README.md", "Figures")


def test_the_readmes_times_of_the_leader_are_the_benchmarks():
    quoted = [row for row in table_rows(FIGURES) if row[0].startswith("`")]
    assert len(quoted) == 5
    for group, client, *times in quoted:
        rows = table_rows(section("docs/benchmarks.md", client))
        ours = [row[0] for row in rows].index(group.split("`")[1])
        assert times == [rows[ours][2], rows[ours + 1][2]]


def test_the_readmes_silences_are_the_benchmarks():
    rows = table_rows(section("docs/benchmarks.md", "A rolling update"))
    ours = [row for row in rows if len(row) == 6][1:]
    cooperative, kip_848, *defaults = [float(row[4]) for row in rows if row[1].isdigit()]
    for column in (4, 5):
        silences = [float(row[column]) for row in ours]
        assert f"| {min(silences)} to {max(silences)} s" in FIGURES
    assert f"| {min(defaults):.0f} to {max(defaults):.0f} s" in FIGURES
    assert f"| {cooperative:.0f} s; {kip_848:.0f} s" in FIGURES


def test_the_readmes_figures_of_loads_and_workers_are_their_pages():
    by_count, by_load, moved = [
        row[1] for row in table_rows(section("docs/load.md", "Figures"))[1:4]
    ]
    assert f"median of {by_count} to {by_load} times" in FIGURES
    assert f"moves {moved} of" in FIGURES
    rows = table_rows(section("docs/benchmarks.md", "Ordered workers"))
    least_share = min(float(row[2]) for row in rows if len(row) == 5 and row[0] != "client")
    assert f"reach {least_share} or more" in FIGURES
