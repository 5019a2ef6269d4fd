"""A group with hostile names, in a terminal and in Chromium."""

import json
import os
import shutil

from harness import describe
from harness.base import wait_for

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
MARKUP = "\"'></style></title><b id=made>Zoë &amp; 注文<img src=x><script>document.title=1<"
ORDERS = "\x1b[2J\x9b31m\r\n\u202e"


def width(locator):
    return sum(each.bounding_box()["width"] for each in locator.all())


def test_names_stay_text_and_bars_show_the_figures(group, tmp_path):
    # Here, so that the other live tests can be collected without it.
    from playwright.sync_api import sync_playwright

    # A member's name is also that of its log, so it has no slash. The other names have.
    name = MARKUP.replace("/", "") + ORDERS
    group.id += MARKUP + ORDERS
    group.create_topic(6, replicas=[[1], [1], [2]] * 2)
    flags = (group.cluster.bootstrap, "--group", group.id)
    still, moving = tmp_path / "group.html", tmp_path / "timeline.html"
    group.defaults |= {"stock": True, "strategy": "roundrobin"}
    group.join("confluent-kafka", rack="az-a")
    with describe.Watch(tmp_path / "watch", *flags, "--html", moving) as watch:
        group.join("confluent-kafka", name=name, rack=MARKUP + ORDERS)
        wait_for(lambda: "moved from" in watch.text(), "the move")
        watched = watch.text()

    printed = describe.run(*flags, "--html", still).stdout
    as_json = describe.run(*flags, "--json").stdout
    for text in (printed, describe.run(flags[0]).stdout, watched, as_json):
        assert "<b id=made>Zoë" in text and not set("\x1b\x9b\r\u202e") & set(text)
    assert all(line[:2].isdigit() for line in watched.splitlines())
    [found] = json.loads(as_json)["groups"]
    assert name in [member["client_id"] for member in found["members"]]

    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        for file, places in (
            (moving, ("h2", ".event", ".track .read", "details td")),
            (still, ("h1", "h2", ".label", ".warning", "td")),
        ):
            page.goto(file.as_uri())
            assert page.locator("#made, img, script").count() == 0
            for place in places:
                texts = page.locator(place).all_text_contents()
                assert any("<b id=made>Zoë &amp; 注文" in text for text in texts), place
        assert MARKUP in page.title()
        sides = page.locator(".side").all()
        for side, reads in zip(sides, (found["reads"], found["best_reads"]), strict=True):
            share = width(side.locator(".crossing")) / width(side.locator(".track span"))
            assert round(6 * share, 1) == reads["cross_zone"]
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert (requests, complaints) == ([moving.as_uri(), still.as_uri()], [])
