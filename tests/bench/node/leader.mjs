// The runner for a @platformatic/kafka consumer, stock or attached; ../runner.py has the protocol.
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import {
  Consumer,
  decodeConsumerProtocolAssignment,
  encodeConsumerProtocolSubscription,
} from '@platformatic/kafka'
import { Coordinator } from './coordinator.mjs'

function encode(member, owned, generation) {
  const ownedPartitions = Object.entries(owned).map(([topic, partitions]) => ({
    topic,
    partitions,
  }))
  const generationId = ownedPartitions.length > 0 ? generation : -1
  const userData = Buffer.alloc(4)
  userData.writeInt32BE(generationId)
  return encodeConsumerProtocolSubscription({
    version: 3,
    topics: member.topics,
    userData,
    ownedPartitions,
    generationId,
    rackId: member.rack,
  })
}

function byTopic(bytes) {
  const { assignedPartitions } = decodeConsumerProtocolAssignment(bytes)
  return Object.fromEntries(assignedPartitions.map(({ topic, partitions }) => [topic, partitions]))
}

const [name, groupFile] = process.argv.slice(2)
const group = JSON.parse(readFileSync(groupFile, 'utf8'))
const [{ topics, rack }] = group.members
const coordinator = await Coordinator.listen(group)
const consumer = new Consumer({
  clientId: 'bench',
  groupId: 'bench',
  bootstrapBrokers: [coordinator.address],
  clientRack: rack,
  protocols: [{ name: 'cooperative-sticky', version: 3 }],
})
coordinator.serve(consumer)

const loadStart = performance.now()
if (name === 'stickyrack') {
  const { attach } = await import('stickyrack/platformatic')
  attach(consumer, { logger: { info() {}, warn: console.error } })
}
const loadMs = name === 'stickyrack' ? performance.now() - loadStart : 0

// What `consume` does before it joins.
consumer.topics.trackAll(...topics)
await consumer.metadata({ topics })
let subscriptions = []

async function lead() {
  const [, led] = await Promise.all([consumer.joinGroup({}), coordinator.lead(subscriptions)])
  return led
}

async function medianMs(seconds) {
  const times = []
  const end = performance.now() + seconds * 1000
  while (times.length < 3 || performance.now() < end) times.push((await lead()).ms)
  return times.sort((a, b) => a - b)[times.length >> 1]
}

const answer = (value) =>
  new Promise((resolve) => process.stdout.write(`${JSON.stringify(value)}\n`, resolve))

for await (const line of createInterface({ input: process.stdin })) {
  const { seconds, generation, owned } = JSON.parse(line)
  if (owned === undefined) {
    await medianMs(seconds)
    await answer({ ms: await medianMs(seconds) })
    continue
  }
  subscriptions = group.members
    .filter((member) => member.id in owned)
    .map((member) => [member.id, encode(member, owned[member.id], generation)])
  await answer({})
  const { assignments, ms } = await lead()
  await answer({ ms, load_ms: loadMs })
  await answer(Object.fromEntries(assignments.map((it) => [it.memberId, byTopic(it.assignment)])))
}
process.exit()
