// The runner for @platformatic/kafka's assigners; ../runner.py has the protocol.
import { readFileSync } from 'node:fs'
import { createInterface } from 'node:readline'
import {
  cooperativeStickyAssigner,
  decodeConsumerProtocolSubscription,
  encodeConsumerProtocolSubscription,
} from '@platformatic/kafka'

async function load(name) {
  if (name === 'platformatic') return cooperativeStickyAssigner
  const { partitionAssigner } = await import('stickyrack/platformatic')
  return partitionAssigner()
}

/** The client's metadata, with one broker for each rack. */
function metadataOf(group) {
  const racks = []
  const brokerIn = (rack) => (racks.includes(rack) ? racks.indexOf(rack) : racks.push(rack) - 1)
  const topics = new Map()
  for (const [name, layout] of Object.entries(group.topics)) {
    const partitions = (Array.isArray(layout) ? layout : Array(layout).fill([null])).map((list) => {
      const replicas = list.map(brokerIn)
      return { leader: replicas[0], leaderEpoch: 0, replicas, isr: replicas, offlineReplicas: [] }
    })
    topics.set(name, { partitions, partitionsCount: partitions.length })
  }
  return { topics, brokers: new Map(racks.map((rack, id) => [id, { host: '', port: 0, rack }])) }
}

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

function decode(subscriptions) {
  return new Map(
    subscriptions.map(([memberId, bytes]) => {
      const { userData, ...fields } = decodeConsumerProtocolSubscription(bytes)
      return [memberId, { memberId, metadata: userData, ...fields }]
    }),
  )
}

const [name, groupFile] = process.argv.slice(2)
const group = JSON.parse(readFileSync(groupFile, 'utf8'))
const metadata = metadataOf(group)
const topics = new Set(metadata.topics.keys())
const loadStart = performance.now()
const assigner = await load(name)
const loadMs = performance.now() - loadStart
let subscriptions = []

function lead(members) {
  const start = performance.now()
  const result = assigner(subscriptions[0][0], members, topics, metadata)
  return { result, ms: performance.now() - start }
}

function medianMs(seconds) {
  const times = []
  const end = performance.now() + seconds * 1000
  while (times.length < 3 || performance.now() < end) times.push(lead(decode(subscriptions)).ms)
  return times.sort((a, b) => a - b)[times.length >> 1]
}

const answer = (value) =>
  new Promise((resolve) => process.stdout.write(`${JSON.stringify(value)}\n`, resolve))

for await (const line of createInterface({ input: process.stdin })) {
  const { seconds, generation, owned } = JSON.parse(line)
  if (owned === undefined) {
    medianMs(seconds)
    await answer({ ms: medianMs(seconds) })
    continue
  }
  subscriptions = group.members
    .filter((member) => member.id in owned)
    .map((member) => [member.id, encode(member, owned[member.id], generation)])
  const members = decode(subscriptions)
  await answer({})
  const { result, ms } = lead(members)
  await answer({ ms, load_ms: loadMs })
  const byTopic = (assignments) =>
    Object.fromEntries([...assignments].map(([topic, { partitions }]) => [topic, partitions]))
  await answer(Object.fromEntries(result.map((m) => [m.memberId, byTopic(m.assignments)])))
}
