"""FastStream. The manual's application runs on packages installed outside the checkout."""

import asyncio
import re
import subprocess
import sys

import pytest
from aiokafka_scene import scenario, until
from faststream import AckPolicy
from faststream.kafka import KafkaMessage, KafkaRouter, TestKafkaBroker
from harness.base import ROOT
from test_installed import documented, shell

from stickyrack import InvalidOptionError
from stickyrack.faststream import KafkaBroker

PAGE = (ROOT / "docs/faststream.md").read_text()


def block(language):
    [text] = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return text


def test_the_manuals_application_hands_over_and_retires(group, tmp_path_factory):
    project = tmp_path_factory.mktemp("faststream")
    subprocess.run([sys.executable, "-m", "venv", project / "venv"], check=True)
    commands = f"{documented('pip install --no-index')}; {block('sh')}"
    shell(commands, project, rust=False, path=[project / "venv/bin"])

    topic = group.create_topic(4)
    group.produce(interval_ms=20)
    example = block("python")
    places = {"localhost:9092": group.cluster.bootstrap.split(",")[0], "billing": group.id}
    for placeholder, value in {**places, "orders": topic}.items():
        assert f'"{placeholder}"' in example
        example = example.replace(f'"{placeholder}"', repr(value))
    (project / "app.py").write_text(example)
    outputs, processes = [project / "old.log", project / "new.log"], []

    def records(output):
        found = re.findall(r"^record (\d+) (\d+)\n", output.read_text(), re.MULTILINE)
        return [(int(number), int(offset)) for number, offset in found]

    def wait_for_partitions(output, count):
        group.wait_for(lambda: len(dict(records(output))) == count, f"{count} in {output}")

    try:
        for output, share in zip(outputs, (4, 2), strict=True):
            with output.open("w") as file:
                program = [project / "venv/bin/python", "-u", "app.py"]
                processes.append(subprocess.Popen(program, cwd=project, stdout=file, stderr=file))
            wait_for_partitions(output, share)
        assert group.describe().protocol == "cooperative-sticky"
        processes[0].terminate()
        assert processes[0].wait(60) == 0
        wait_for_partitions(outputs[1], 4)
    finally:
        for process in processes:
            process.kill()
            process.wait()

    everything = records(outputs[0]) + records(outputs[1])
    for number in range(4):
        offsets = [offset for partition, offset in everything if partition == number]
        assert offsets == list(range(offsets[0], offsets[0] + len(offsets)))
    assert not [output for output in outputs if "Traceback" in output.read_text()]


@pytest.mark.parametrize("subscriber", [{}, {"ack_policy": AckPolicy.ACK, "max_workers": 2}])
@scenario
async def test_a_routers_subscriber_commits_only_what_it_has_handled(group, subscriber):
    topic = await group.topic(1, records=5)
    bootstrap, router, handled = group.group.cluster.bootstrap.split(","), KafkaRouter(), []

    @router.subscriber(topic, group_id=group.id, auto_offset_reset="earliest", **subscriber)
    async def handle(message: KafkaMessage):
        handled.append(message.raw_message.offset)
        if handled[-1] == 3:
            await asyncio.sleep(600)

    options = {"strategy": "cooperative-range"}
    broker = KafkaBroker(bootstrap, stickyrack=options, routers=[router], graceful_timeout=0.1)
    await broker.start()
    await until(lambda: 3 in handled)
    assert group.group.describe().protocol == "cooperative-range"
    await broker.stop()
    assert await group.committed() == {0: 3}


def test_faststreams_test_client_works_and_a_bad_option_is_refused_at_once(bootstrap):
    broker, bodies = KafkaBroker(bootstrap.split(",")), []

    @broker.subscriber("orders", group_id="billing")
    async def handle(body: str):
        bodies.append(body)

    async def publish():
        async with TestKafkaBroker(broker):
            await broker.publish("paid", "orders")

    asyncio.run(publish())
    assert bodies == ["paid"]
    with pytest.raises(InvalidOptionError, match="nearby"):
        KafkaBroker(stickyrack={"locality": "nearby"})
