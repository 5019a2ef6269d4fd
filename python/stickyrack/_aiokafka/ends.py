"""The end offsets that `balance=load` measures, over connections that last for one look-up."""

import asyncio
from collections import defaultdict

from aiokafka.consumer.fetcher import OffsetResetStrategy

from .._member import MEASURING_S, Position, log
from .directory import Directory
from .source import list_offsets

Offsets = dict[tuple[str, int], int]


async def look_up_ends(directory: Directory, partitions: list[Position]) -> list[Position]:
    """It leaves out whatever fails."""
    try:
        await asyncio.wait_for(directory.describe({it[0] for it in partitions}), MEASURING_S)
    except Exception as error:
        log.debug("could not look up the partitions' leaders: %r", error)
    led: dict[int, Offsets] = defaultdict(dict)
    for it in partitions:
        led[directory.leaders.get(it[:2], -1)][it[:2]] = OffsetResetStrategy.LATEST
    found = await asyncio.gather(*(_ask(directory, *it) for it in led.items()))
    return [(*key, offset, -1, None) for ends in found for key, offset in ends.items()]


async def _ask(directory: Directory, node: int, sides: Offsets) -> Offsets:
    line = directory.line_to(node)
    try:
        return await asyncio.wait_for(list_offsets(line, sides, isolation=0), MEASURING_S)
    except Exception as error:
        log.debug("could not look up end offsets at broker %d: %r", node, error)
        return {}
    finally:
        line.close()
