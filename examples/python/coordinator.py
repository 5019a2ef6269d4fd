"""A group's life on the coordinator, in virtual time: two members, a failover and a crash."""

from stickyrack.coordinator import Coordinator, JoinReply, SyncReply

with Coordinator({"group.initial.rebalance.delay.ms": 1000}) as group:
    # Two static members join. Their answers wait for the initial delay.
    for token, pod in enumerate(["pod-0", "pod-1"]):
        group.handle_join(
            0, token, instance_id=pod, session_timeout_ms=10_000, protocols={"range": b"orders"}
        )
    group.handle_timeout(2_000)
    leader, follower = (reply for reply in group.poll_replies() if isinstance(reply, JoinReply))
    print(f"generation {leader.generation} has {len(leader.members)} members")

    # The follower's SyncGroup waits for the leader's, which carries everyone's bytes.
    shares = {leader.member_id: b"orders-0", follower.member_id: b"orders-1"}
    group.handle_sync(2_000, 3, member_id=follower.member_id, generation=1)
    group.handle_sync(2_000, 2, member_id=leader.member_id, generation=1, assignments=shares)
    for reply in group.poll_replies():
        if isinstance(reply, SyncReply):
            print(f"request {reply.token} gets {reply.assignment.decode()}")
    snapshot = group.snapshot()

# Another server takes over. Only the leader goes on sending heartbeats.
with Coordinator.restore(snapshot) as group:
    group.handle_failover(60_000)
    for now_ms in (65_000, 70_000):
        error = group.handle_heartbeat(now_ms, member_id=leader.member_id, generation=1)
        print(f"heartbeat at {now_ms}: error {error.value}")
    record = group.rebalances()[-1]
    print(f"{group.describe().state}: {record.cause} by {record.instance_id}")
