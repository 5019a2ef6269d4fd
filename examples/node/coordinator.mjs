// A group's life on the coordinator, in virtual time: two members, a failover and a crash.
import { Coordinator } from 'stickyrack/coordinator'

const group = new Coordinator({ 'group.initial.rebalance.delay.ms': 1000 })

// Two static members join. Their answers wait for the initial delay.
const protocols = [{ name: 'range', metadata: Buffer.from('orders') }]
group.handleJoin(0, 0, { instanceId: 'pod-0', sessionTimeoutMs: 10_000, protocols })
group.handleJoin(0, 1, { instanceId: 'pod-1', sessionTimeoutMs: 10_000, protocols })
group.handleTimeout(2_000)
const [leader, follower] = group.pollReplies()
console.log(`generation ${leader.generation} has ${leader.members.length} members`)

// The follower's SyncGroup waits for the leader's, which carries everyone's bytes.
const assignments = [
  { memberId: leader.memberId, assignment: Buffer.from('orders-0') },
  { memberId: follower.memberId, assignment: Buffer.from('orders-1') },
]
group.handleSync(2_000, 3, { memberId: follower.memberId, generation: 1 })
group.handleSync(2_000, 2, { memberId: leader.memberId, generation: 1, assignments })
for (const { token, assignment } of group.pollReplies()) {
  console.log(`request ${token} gets ${assignment}`)
}

// Another server takes over. Only the leader goes on sending heartbeats.
const successor = Coordinator.restore(group.snapshot())
group.close()
successor.handleFailover(60_000)
for (const nowMs of [65_000, 70_000]) {
  const error = successor.handleHeartbeat(nowMs, { memberId: leader.memberId, generation: 1 })
  console.log(`heartbeat at ${nowMs}: error ${error}`)
}
const { cause, instanceId } = successor.rebalances().at(-1)
console.log(`${successor.describe().state}: ${cause} by ${instanceId}`)
successor.close()
