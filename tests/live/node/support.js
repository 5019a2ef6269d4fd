// What the Node scenarios share. They run many consumers in one process, on the shared cluster.
const { randomUUID } = require('node:crypto')
const { setTimeout: sleep } = require('node:timers/promises')
const { Kafka, logLevel, Partitioners } = require('kafkajs')

const DEADLINE_MS = 90_000
/** Less than any scenario's session, whose end would also take a member out of its group. */
const LEAVE_MS = 25_000
const brokers = process.env.STICKYRACK_BOOTSTRAP.split(',')
const kafka = new Kafka({
  brokers,
  logLevel: logLevel.NOTHING,
  connectionTimeout: 10_000,
  retry: { retries: 10 },
})
const admin = kafka.admin()
const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner })

// kafkajs's admin and producer fail for good once a topic that they have used is deleted.
const topics = []

const unique = (prefix) => `${prefix}-${randomUUID().slice(0, 8)}`
const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index)

async function until(condition, ms = DEADLINE_MS) {
  const deadline = performance.now() + ms
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`timed out waiting for ${condition}`)
    await sleep(50)
  }
}

/** A new client's first request for metadata goes to its seed. */
async function knows(broker, topic) {
  const options = { brokers: [broker], logLevel: logLevel.NOTHING, retry: { retries: 0 } }
  const probe = new Kafka(options).admin()
  try {
    await probe.connect()
    return Boolean(await probe.fetchTopicMetadata({ topics: [topic] }))
  } catch {
    return false
  } finally {
    await probe.disconnect()
  }
}

/** One broker that has not heard of a topic would fail the shared clients, for every scene. */
const untilKnown = (topic) =>
  Promise.all(brokers.map((broker) => until(() => knows(broker, topic))))

/** A promise that the test resolves with `open()`, and that its end resolves in any case. */
function gate(scene) {
  let open
  const opened = new Promise((resolve) => {
    open = resolve
  })
  scene.gates.push(open)
  return { open, opened }
}

/** What one consumer was given and told. */
class Witness {
  records = []
  held = new Set()
  calls = []

  /** Options for `attach`; `onRevoked` runs inside the revoke callback. */
  listeners(onRevoked) {
    const note = (name, change) => (topics) => {
      const partitions = topics.flatMap(({ partitions }) => partitions)
      this.calls.push([name, partitions])
      for (const partition of partitions) this.held[change](partition)
    }
    return {
      onPartitionsAssigned: note('assigned', 'add'),
      onPartitionsLost: note('lost', 'delete'),
      onPartitionsRevoked: async (topics) => {
        await onRevoked?.(topics)
        note('revoked', 'delete')(topics)
      },
    }
  }

  see(partition, offset) {
    this.records.push({ partition, offset: Number(offset) })
  }

  offsets(partition) {
    return this.records
      .filter((record) => record.partition === partition)
      .map(({ offset }) => offset)
  }
}

/** A group and a topic for one test, which ends whatever was added to `cleanups`. */
async function createScene(t, partitions) {
  const scene = {
    groupId: unique('group'),
    gates: [],
    cleanups: [],
    async createTopic(numPartitions) {
      const topic = unique('topic')
      await admin.createTopics({
        topics: [{ topic, numPartitions, replicationFactor: 1 }],
        waitForLeaders: false,
      })
      topics.push(topic)
      await untilKnown(topic)
      await until(() => admin.fetchTopicOffsets(topic).catch(() => false))
      return topic
    },
    /** One that the test deletes. It has clients of its own, since that ruins them. */
    async createDoomedTopic(topic, numPartitions = 1) {
      const admin = kafka.admin()
      const sender = kafka.producer({
        allowAutoTopicCreation: false,
        createPartitioner: Partitioners.DefaultPartitioner,
      })
      scene.cleanups.push(() => Promise.all([admin.disconnect(), sender.disconnect()]))
      const creation = { topics: [{ topic, numPartitions }], waitForLeaders: false }
      await until(() => admin.createTopics(creation).catch(() => false))
      await untilKnown(topic)
      await until(() => admin.fetchTopicOffsets(topic).catch(() => false))
      await sender.connect()
      return {
        produce: (count) => scene.produce(count, [0], topic, sender),
        async remove() {
          await admin.deleteTopics({ topics: [topic] })
          await until(async () => !(await admin.listTopics()).includes(topic))
        },
      }
    },
    produce(count, to = range(partitions), topic = scene.topic, sender = producer) {
      const messages = to.flatMap((partition) =>
        range(count).map(() => ({ partition, value: 'x' })),
      )
      return sender.send({ topic, messages })
    },
    produceKeys(keys, to = [0]) {
      const messages = to.flatMap((partition) =>
        keys.map((key) => ({ partition, key, value: 'x', headers: { from: 'test' } })),
      )
      return producer.send({ topic: scene.topic, messages })
    },
    async committed() {
      const [{ partitions }] = await admin.fetchOffsets({
        groupId: scene.groupId,
        topics: [scene.topic],
      })
      return partitions
        .sort((a, b) => a.partition - b.partition)
        .map(({ offset }) => Number(offset))
    },
    describe: async () => (await admin.describeGroups([scene.groupId])).groups[0],
    /** A stop waits only briefly for the answer to its LeaveGroup, and a busy broker takes longer. */
    untilMembers: (count) =>
      until(async () => (await scene.describe()).members.length === count, LEAVE_MS),
    untilCommitted: (offsets) =>
      until(async () => String(await scene.committed()) === String(offsets)),
    /** kafkajs does it with a consumer, which gives up on a coordinator that is slow. */
    setOffset(offset) {
      const { groupId, topic } = scene
      const request = { groupId, topic, partitions: [{ partition: 0, offset: String(offset) }] }
      return until(() =>
        admin.setOffsets(request).then(
          () => true,
          () => false,
        ),
      )
    },
    async transaction() {
      const sender = kafka.producer({
        transactionalId: unique('txn'),
        createPartitioner: Partitioners.DefaultPartitioner,
      })
      scene.cleanups.push(() => sender.disconnect())
      await sender.connect()
      return sender
    },
  }
  t.after(async () => {
    for (const open of scene.gates) open()
    await Promise.all(scene.cleanups.map((cleanup) => cleanup()))
  })
  scene.topic = await scene.createTopic(partitions)
  return scene
}

const connect = () => Promise.all([admin.connect(), producer.connect()])

async function disconnect() {
  await admin.deleteTopics({ topics })
  await Promise.all([admin.disconnect(), producer.disconnect()])
}

module.exports = {
  admin,
  brokers,
  connect,
  createScene,
  disconnect,
  gate,
  kafka,
  range,
  unique,
  until,
  Witness,
}
