"""The page of `stickyrack simulate --html`, as Chromium lays it out."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, sync_playwright

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/simulations"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

Show = Callable[[Path], tuple[Page, list[dict[str, Any]]]]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser: Browser, tmp_path: Path) -> Iterator[Show]:
    """Simulates a file, and gives the open page and the outcomes. The page may load nothing."""
    page, html = browser.new_page(), tmp_path / "page.html"
    requests: list[str] = []
    complaints: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def simulate(file: Path) -> tuple[Page, list[dict[str, Any]]]:
        command = [ROOT / "target/release/stickyrack", "simulate", file, "--json", "--html", html]
        result = json.loads(subprocess.check_output(command))
        page.goto(html.as_uri())
        return page, result if isinstance(result, list) else [result]

    yield simulate
    page.close()
    assert (requests, complaints) == ([html.as_uri()], [])


def edges(locator: Locator) -> tuple[float, float]:
    box = locator.bounding_box()
    assert box
    return box["x"], box["x"] + box["width"]


def partition_count(label: str) -> int:
    """Of a row's label, such as "orders 0-3, 7"."""
    runs = [run.split("-") for run in label.split(" ", 1)[1].split(", ")]
    return sum(int(run[-1]) - int(run[0]) + 1 for run in runs)


@pytest.mark.parametrize("file", sorted(EXAMPLES.iterdir()), ids=lambda file: file.stem)
def test_each_timeline_ends_as_the_outcome_does(show: Show, file: Path) -> None:
    page, outcomes = show(file)
    assert page.locator("h2").all_inner_texts() == [
        f"{it['strategy']}, {it['client']}" + (f", balance={it['balance']}" if "load" in it else "")
        for it in outcomes
    ]
    for section, outcome in zip(page.locator("section").all(), outcomes, strict=True):
        assert section.locator(".rebalance").count() == outcome["rebalances"]
        loads = dict.fromkeys(outcome["after"], 0)
        for label, owner in section.locator(".row:has(.read)").evaluate_all(
            "rows => rows.map(row => [row.firstChild.innerText, row.lastChild.lastChild.innerText])"
        ):
            loads[owner] += partition_count(label)
        assert loads == {member: len(held["orders"]) for member, held in outcome["after"].items()}


def test_a_pause_is_drawn_at_its_times_on_the_axis(show: Show) -> None:
    page, _ = show(EXAMPLES / "rolling-restart-static.json")
    ticks = {tick.inner_text(): edges(tick)[0] for tick in page.locator(".tick").all()}
    second_restart = page.locator('.track .unowned[title*=" 40.000 to"]')
    assert edges(second_restart) == pytest.approx((ticks["40"], ticks["60"]), abs=1)


def test_the_busiest_member_is_drawn_on_one_scale_for_all_runs(show: Show) -> None:
    page, outcomes = show(EXAMPLES / "hot-keys.json")
    tops = page.locator("path.peak").evaluate_all("paths => paths.map(it => it.getBBox().y)")
    heights = [1000 - top for top in tops]
    peaks = [it["load"]["peak"] for it in outcomes]
    assert heights[0] / heights[1] == pytest.approx(peaks[0] / peaks[1], rel=0.01)
    for section, outcome in zip(page.locator("section").all(), outcomes, strict=True):
        named = set(section.locator(".busiest").all_text_contents())
        assert named == {it["member"] for it in outcome["load"]["samples"]}


def test_the_page_fits_a_phone(show: Show) -> None:
    page, _ = show(EXAMPLES / "eleventh-member.json")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_names_stay_text(show: Show, tmp_path: Path) -> None:
    name = "\"'></style></title><b id=made>Zoë &amp; 注文</b>"
    file = tmp_path / "<i id=made>.json"
    events = [
        {"at_ms": 5000, "event": "leave", "member": name},
        {"at_ms": 9000, "event": "pause", "member": name, "for_ms": 1},
    ]
    members = [{"id": name, "topics": [name]}, {"id": "other", "topics": [name]}]
    file.write_text(json.dumps({"topics": {name: 2}, "members": members, "events": events}))
    page, _ = show(file)
    assert page.locator("#made").count() == 0
    for place in (".label", ".track .read", ".event", ".warning", "details td"):
        assert any(name in text for text in page.locator(place).all_text_contents()), place
    hints = [bar.get_attribute("title") for bar in page.locator(".track .read").all()]
    assert f"{name} reads it, 0.000 to 5.000 s" in hints
    assert file.name in page.title()
