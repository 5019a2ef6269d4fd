"""Scrapes over HTTP of both Python clients at once, through each metrics library."""

import re
import subprocess
import sys

import prometheus_client
import pytest
import scrapes
from harness.base import ROOT
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from python_consumers import Aiokafka, KafkaPython, consume

import stickyrack


@pytest.fixture(params=["prometheus_client", "opentelemetry"])
def url(request):
    registry = prometheus_client.CollectorRegistry()
    provider = MeterProvider([PrometheusMetricReader(registry=registry)])
    if request.param == "opentelemetry":
        stickyrack.metrics.register_opentelemetry(provider)
    else:
        stickyrack.metrics.register_prometheus(registry)
    server, _ = prometheus_client.start_http_server(0, "127.0.0.1", registry)
    yield f"http://127.0.0.1:{server.server_port}/metrics"
    server.shutdown()
    server.server_close()
    provider.shutdown()


def test_a_scrape_shows_what_each_running_consumer_holds(group, url):
    def scrape():
        return scrapes.consumers(scrapes.fetch(url), group.id)

    near, far = (group.create_topic(count, replicas=[[1]] * count) for count in (2, 3))
    group.produce(interval_ms=50)
    with Aiokafka(group, client_id="billing", client_rack="az-a") as first:
        consume(first, near, partitions=2)
        with KafkaPython(group, client_id="billing", client_rack="az-b") as second:
            consume(second, far, partitions=3)
            found = scrape()
            assert set(found) == {"billing", "billing#2"}
            scrapes.check_member(found["billing"], held=2, remote=0, off_leader=0)
            scrapes.check_member(found["billing#2"], held=3, remote=3, off_leader=3)
            assert found["billing"]["stickyrack_leader_partitions"] == 5
            assert found["billing"][scrapes.BY_CAUSE]["followed"] == 1
        assert set(scrape()) == {"billing"}
    assert not scrape()


def test_the_manuals_lines_work_with_each_librarys_defaults():
    page = (ROOT / "docs/python.md").read_text()
    lines = re.findall(r"`(stickyrack\.metrics\.\w+\(\))`", page)
    assert len(lines) == 2
    shown = "import prometheus_client as it; print(it.generate_latest().decode())"
    program = "; ".join(["import stickyrack", *lines, shown])
    text = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert set(re.findall(r"# HELP (stickyrack_\w+) \w", text)) == scrapes.NAMES
