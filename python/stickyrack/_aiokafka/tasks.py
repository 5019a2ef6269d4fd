"""Ending aiokafka's background tasks."""

import asyncio

_CANCEL_AGAIN_S = 0.05


async def stop_task(task: "asyncio.Task[None] | None") -> None:
    """Also ends a task that has not begun, or that swallows a cancellation in an inner wait."""
    while task is not None and task.cancel():
        await asyncio.wait([task], timeout=_CANCEL_AGAIN_S)
