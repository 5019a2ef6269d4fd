"""Sends the member's requests to the coordinator, and brings it the replies."""

import asyncio
from collections.abc import Callable
from typing import Any

from .. import _requests
from .._member import Lane, Member
from . import apis, offsets
from .directory import Directory
from .errors import refusal_in
from .line import Line
from .stock import StockAssignors
from .tasks import Tasks

_PROTOCOL_TYPE = "consumer"
_LANES: tuple[Lane, ...] = ("join", "prompt")


class Link:
    def __init__(
        self,
        consumer: Any,
        member: Member,
        directory: Directory,
        stock: StockAssignors,
        report: Callable[[BaseException], None],
    ) -> None:
        self._client = consumer._client
        self._instance_id = consumer._group_instance_id
        self._member = member
        self._directory = directory
        self._stock = stock
        self._lines = {lane: directory.line_to_coordinator(is_timed=False) for lane in _LANES}
        self._tasks = {lane: Tasks(report) for lane in _LANES}
        # The latest replies, for a stock assignor.
        self._peers: list[Any] = []
        self._metadata: Any = None
        # As the member saw them last.
        self.topic_ids: dict[str, int] = {}

    def send(self, ticket: int, lane: Lane, request: _requests.Request) -> None:
        self._tasks[lane].spawn(self._send(ticket, self._lines[lane], request))

    def hang_up(self, lane: Lane, find_again: bool) -> None:
        self._tasks[lane].cancel()
        self._lines[lane].close()
        if find_again:
            self._directory.forget_coordinator()

    async def close(self) -> None:
        await asyncio.gather(*(tasks.close() for tasks in self._tasks.values()))
        for line in self._lines.values():
            line.close()

    async def _send(self, ticket: int, line: Line, request: _requests.Request) -> None:
        try:
            await self._exchange(ticket, line, request)
        except Exception as error:
            if code := refusal_in(error):
                self._member.reply(ticket, code)
            else:
                self._member.failed(ticket, f"{type(error).__name__}: {error}")

    async def _exchange(self, ticket: int, line: Line, request: _requests.Request) -> None:
        member, group = self._member, self._member.group_id
        sender = {"group": group, "instance_id": self._instance_id, **request._asdict()}
        match request:
            case _requests.Heartbeat():
                member.reply(ticket, (await line.send(apis.HEARTBEAT, **sender)).code)
            case _requests.Join():
                await self._join(ticket, line, request, sender)
            case _requests.Sync():
                await self._sync(ticket, line, request, sender)
            case _requests.Leave():
                reply = await line.send(apis.LEAVE_GROUP, members=[sender], **sender)
                member.reply(ticket, reply.code)
            case _requests.Commit():
                results = await offsets.commit(line, group, self._instance_id, request)
                member.reply_offsets(ticket, 0, results)
            case _requests.Offsets():
                results = await offsets.fetch(line, group, request.topics, is_stable=True)
                member.reply_offsets(ticket, 0, results)
            case _requests.Metadata():
                self._looked(ticket, await self._directory.describe(request.topics, line.send))
            case _requests.Describe():
                reply = await line.send(apis.DESCRIBE_GROUPS, groups=[group], wants_rights=False)
                [found] = reply.groups
                peers = [
                    (it.member_id, it.instance_id, it.subscription, it.assignment)
                    for it in found.members
                ]
                member.reply_group(ticket, found.code, found.state == "Stable", peers)

    async def _join(
        self, ticket: int, line: Line, request: _requests.Join, sender: dict[str, Any]
    ) -> None:
        offers = [(request.protocol, request.subscription), *self._stock.offers(request.topics)]
        reply = await line.send(
            apis.JOIN_GROUP if self._instance_id is None else apis.STATIC_JOIN_GROUP,
            protocol_type=_PROTOCOL_TYPE,
            protocols=[{"name": name, "subscription": data} for name, data in offers],
            **sender,
        )
        self._peers = reply.members
        self._member.reply_join(
            ticket,
            reply.code,
            generation=reply.generation,
            member_id=reply.member_id,
            leader=reply.leader,
            protocol=reply.protocol or "",
            skip_assignment=bool(reply.skip_assignment),
            members=[(it.member_id, it.instance_id, it.subscription, b"") for it in reply.members],
        )

    async def _sync(
        self, ticket: int, line: Line, request: _requests.Sync, sender: dict[str, Any]
    ) -> None:
        assignments = request.assignments
        if assignments is None:
            assignments = self._stock.assign(request.protocol, self._peers, self._metadata)
        sender["assignments"] = [{"member_id": to, "assignment": it} for to, it in assignments]
        reply = await line.send(apis.SYNC_GROUP, protocol_type=_PROTOCOL_TYPE, **sender)
        if not reply.code:
            self._stock.note_assignment(request.protocol, reply.assignment)
        self._member.reply_sync(ticket, reply.code, reply.assignment)

    def _looked(self, ticket: int, reply: Any) -> None:
        self._metadata = reply if self._stock else None
        topics = []
        for topic in reply.topics:
            partitions = sorted(topic.partitions, key=lambda it: it.number)
            topics.append((topic.name, topic.code, topic.id or 0, [p.replicas for p in partitions]))
            if not topic.code:
                self.topic_ids[topic.name] = topic.id or 0
                # The application's `partitions_for_topic` should not lag behind its assignment.
                known = self._client.cluster.partitions_for_topic(topic.name)
                if known is not None and len(known) != len(partitions):
                    self._client.force_metadata_update()
        self._member.reply_metadata(ticket, [(it.node, it.rack) for it in reply.brokers], topics)
