const assert = require('node:assert/strict')
const { mkdtempSync, readFileSync, rmSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { after, before, describe, test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { Kafka, logLevel } = require('kafkajs')
const { assign } = require('stickyrack')
const { attach } = require('stickyrack/kafkajs')
const {
  admin,
  brokers,
  connect,
  createScene,
  disconnect,
  gate,
  kafka,
  range,
  until,
  untilKnown,
  Witness,
} = require('./support.js')

/** Starts a consumer, and leaves the wait for its first assignment in `running`. */
async function start(scene, { config, options, run, onRevoked, topics, stock, prepare } = {}) {
  const member = Object.assign(new Witness(), { logs: [], joins: [], crashes: [] })
  const logCreator = () => (entry) => member.logs.push(entry.log.message)
  const client = new Kafka({
    brokers,
    connectionTimeout: 10_000,
    logLevel: logLevel.INFO,
    logCreator,
  })
  const consumer = client.consumer({
    groupId: scene.groupId,
    heartbeatInterval: 200,
    maxWaitTimeInMs: 200,
    ...config,
  })
  Object.assign(member, { consumer })
  if (!stock) member.attachment = attach(consumer, { ...member.listeners(onRevoked), ...options })
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => member.joins.push(payload))
  consumer.on(consumer.events.CRASH, ({ payload }) => member.crashes.push(payload))
  scene.cleanups.push(() => consumer.disconnect())
  await consumer.subscribe({ topics: topics ?? [scene.topic], fromBeginning: true })
  const eachMessage = async ({ partition, message }) => member.see(partition, message.offset)
  member.running = consumer.run(run?.(member) ?? { eachMessage })
  prepare?.(consumer)
  return member
}

/** A member that, being eager, holds a rebalance open in its revoke callback. */
async function slowMember(scene) {
  const slow = { hold: undefined }
  const options = { migrating: true }
  slow.member = await start(scene, { options, onRevoked: () => slow.hold?.opened })
  return slow
}

describe('kafkajs', { concurrency: 4 }, () => {
  before(connect)
  after(disconnect)

  test('kept partitions flow, seek, stay paused and commit while a rejoin is open', async (t) => {
    const scene = await createScene(t, 8)
    const { topic } = scene
    const run = (member) => ({
      autoCommit: false,
      eachMessage: async ({ partition, message }) => member.see(partition, message.offset),
    })
    const first = await start(scene, { run })
    await first.running
    const slow = await slowMember(scene)
    await until(() => first.held.size === 4 && slow.member.held.size === 4)
    const [flowing, paused, sought] = first.held
    await scene.produce(3)
    await until(() => [...first.held].every((partition) => first.offsets(partition).length === 3))
    first.consumer.pause([{ topic, partitions: [paused] }])

    slow.hold = gate(scene)
    const callsBefore = first.calls.length
    const rebalancing = gate(scene)
    first.consumer.on(first.consumer.events.REBALANCING, rebalancing.open)
    const idle = await start(scene, { topics: [await scene.createTopic(1)] })
    await rebalancing.opened
    await scene.produce(2)
    first.consumer.seek({ topic, partition: sought, offset: '1' })
    await until(() => first.offsets(flowing).length === 5)
    await until(
      () =>
        String(first.offsets(sought).slice(-4)) === '1,2,3,4' && first.offsets(sought).length > 5,
    )
    await first.consumer.commitOffsets([{ topic, partition: flowing, offset: '5', metadata: 'm' }])
    assert.equal((await scene.committed())[flowing], 5)
    assert.equal((await scene.describe()).state, 'PreparingRebalance')

    const joinsBefore = first.joins.length
    slow.hold.open()
    await idle.running
    await until(() => first.joins.length > joinsBefore)
    await scene.produce(1)
    await until(() => first.offsets(flowing).length === 6)
    assert.deepEqual(first.offsets(flowing), range(6))
    assert.deepEqual(first.consumer.paused(), [{ topic, partitions: [paused] }])
    assert.deepEqual(first.offsets(paused), range(3))
    assert.deepEqual(first.calls.slice(callsBefore), [])
    first.consumer.resume([{ topic }])
    await until(() => first.offsets(paused).length === 6)
    assert.deepEqual(first.offsets(paused), range(6))
  })

  test('a commit after every record never fails through joins and leaves', async (t) => {
    const scene = await createScene(t, 4)
    await scene.produce(40)
    const [members, failures] = [[], []]
    const run = (member) => ({
      autoCommit: false,
      partitionsConsumedConcurrently: 4,
      async eachMessage({ topic, partition, message }) {
        member.see(partition, message.offset)
        if (!members[2]?.held.size) await sleep(200)
        const offset = String(Number(message.offset) + 1)
        await member.consumer
          .commitOffsets([{ topic, partition, offset }])
          .catch((error) => failures.push(error))
      },
    })
    members.push(await start(scene, { run }))
    await until(() => members[0].records.length > 0)
    members.push(await start(scene, { run }), await start(scene, { run }))
    await until(() => members.every(({ held }) => held.size > 0))
    await members[0].consumer.disconnect()
    await until(async () => String(await scene.committed()) === '40,40,40,40')
    assert.deepEqual(failures, [])
    assert.equal(members.flatMap(({ records }) => records).length, 160)
  })

  test('concurrency is bounded, and a partition has one handler at a time', async (t) => {
    const scene = await createScene(t, 6)
    await scene.produce(5)
    const inHand = new Set()
    const sizes = []
    const full = gate(scene)
    const run = (member) => ({
      partitionsConsumedConcurrently: 3,
      async eachMessage({ partition, message }) {
        sizes.push(inHand.has(partition) ? Infinity : inHand.add(partition).size)
        if (inHand.size === 3) full.open()
        await full.opened
        await sleep(2)
        member.see(partition, message.offset)
        inHand.delete(partition)
      },
    })
    const member = await start(scene, { run })
    await until(() => member.records.length === 30)
    assert.equal(Math.max(...sizes), 3)
    for (const partition of range(6)) assert.deepEqual(member.offsets(partition), range(5))
  })

  test('a seek before the join applies, and so do the ends and an offset out of range', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(4)
    const place = { topic: scene.topic, partition: 0 }
    const member = await start(scene, {
      prepare: (consumer) => consumer.seek({ ...place, offset: '2' }),
    })
    await until(() => member.records.length === 2)
    member.consumer.seek({ ...place, offset: '-2' })
    await until(() => member.records.length === 6)
    member.consumer.seek({ ...place, offset: '1000' })
    await until(() => member.records.length === 10)
    assert.deepEqual(member.offsets(0), [2, 3, ...range(4), ...range(4)])
  })

  test('a failed record is retried, and after the crash the consumer is still ours', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(3)
    let attempts = 0
    const run = (member) => ({
      async eachMessage({ partition, message }) {
        if (message.offset === '1' && ++attempts <= 3) throw new Error('not now')
        member.see(partition, message.offset)
      },
    })
    const member = await start(scene, {
      run,
      config: { retry: { retries: 2, initialRetryTime: 20 } },
    })
    await until(() => member.records.length === 3)
    assert.deepEqual(member.offsets(0), range(3))
    assert.deepEqual(
      member.crashes.map(({ error, restart }) => [error.name, restart]),
      [['KafkaJSNumberOfRetriesExceeded', true]],
    )
    assert.deepEqual(
      member.joins.map(({ groupProtocol }) => groupProtocol),
      ['cooperative-sticky', 'cooperative-sticky'],
    )
  })

  test('a callback that throws stops the consumer before it reads', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(1)
    const onPartitionsAssigned = () => Promise.reject(new Error('no database'))
    const member = await start(scene, { options: { onPartitionsAssigned } })
    await member.running
    assert.deepEqual(
      member.crashes.map(({ error, restart }) => [error.message, restart]),
      [['no database', false]],
    )
    assert.deepEqual(member.records, [])
    assert.equal((await scene.describe()).state, 'Empty')
  })

  test('a batch that stops because the consumer does is not resolved as a whole', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(5)
    const run = (member) => ({
      async eachBatch({ batch, resolveOffset, isRunning }) {
        resolveOffset(batch.messages[0].offset)
        member.see(0, batch.messages[0].offset)
        await until(() => !isRunning())
      },
    })
    const member = await start(scene, { run })
    await until(() => member.records.length === 1)
    await member.consumer.stop()
    assert.deepEqual(await scene.committed(), [1])
  })

  test('a stuck handler loses its partition, and its late commit is refused', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(2)
    const stuck = gate(scene)
    let refusal
    const run = (member) => ({
      async eachMessage({ topic, partition, message }) {
        member.see(partition, message.offset)
        await stuck.opened
        await member.consumer.commitOffsets([{ topic, partition, offset: '1' }]).catch((error) => {
          refusal = error.type
        })
      },
    })
    const first = await start(scene, {
      run,
      config: { sessionTimeout: 5000, rebalanceTimeout: 5000 },
    })
    await until(() => first.records.length === 1)
    await until(async () => (await scene.describe()).state === 'Empty')
    await start(scene)
    await until(async () => (await scene.committed())[0] === 2)
    stuck.open()
    await until(() => first.joins.length === 2)
    assert.equal(refusal, 'UNKNOWN_MEMBER_ID')
    assert.deepEqual(first.calls, [
      ['assigned', [0]],
      ['lost', [0]],
    ])
    assert.deepEqual(first.offsets(0), [0])
    assert.deepEqual(await scene.committed(), [2])
  })

  test('a stop does not wait for an open rejoin', async (t) => {
    const scene = await createScene(t, 2)
    const slow = await slowMember(scene)
    await slow.member.running
    slow.hold = gate(scene)
    const member = await start(scene)
    await until(async () => (await scene.describe()).members.length === 2)
    await member.consumer.disconnect()
    await member.running
    const { state, members } = await scene.describe()
    assert.deepEqual([state, members.length, member.crashes], ['PreparingRebalance', 1, []])
  })

  test('aborted records are skipped, and offsets can be sent in a transaction', async (t) => {
    const scene = await createScene(t, 1)
    const sender = await scene.transaction()
    for (const end of ['abort', 'commit']) {
      const transaction = await sender.transaction()
      await scene.produce(2, [0], scene.topic, transaction)
      await transaction[end]()
    }
    const run = (member) => ({
      autoCommit: false,
      async eachBatch({ batch, resolveOffset, uncommittedOffsets }) {
        for (const { offset } of batch.messages) member.see(0, offset)
        resolveOffset(batch.lastOffset())
        const transaction = await sender.transaction()
        await transaction.sendOffsets({ consumerGroupId: scene.groupId, ...uncommittedOffsets() })
        await transaction.commit()
      },
    })
    const member = await start(scene, { run })
    await until(async () => (await scene.committed())[0] >= 5)
    assert.deepEqual(member.offsets(0), [3, 4])
  })

  test("a static leader that has restarted still watches the others' topics", async (t) => {
    const scene = await createScene(t, 1)
    const theirs = await scene.createTopic(1)
    const leading = { options: { groupInstanceId: 'pod-0' }, config: { metadataMaxAge: 300 } }
    const leader = await start(scene, leading)
    await leader.running
    const other = await start(scene, { topics: [theirs] })
    await other.running
    await leader.consumer.disconnect()
    const successor = await start(scene, leading)
    await successor.running
    assert.equal(successor.joins[0].generationId, other.joins.at(-1).generationId)
    // The watch takes its first look just after the join; a commit queues behind it.
    await successor.consumer.commitOffsets([{ topic: scene.topic, partition: 0, offset: '0' }])
    await admin.createPartitions({ topicPartitions: [{ topic: theirs, count: 3 }] })
    await until(() => other.held.size === 3)
  })

  test('a deleted topic does not hold up the others', async (t) => {
    const scene = await createScene(t, 3)
    const doomed = `${scene.topic}-doomed`
    const admin = kafka.admin()
    scene.cleanups.push(() => admin.disconnect())
    await admin.createTopics({
      topics: [{ topic: doomed, numPartitions: 3 }],
      waitForLeaders: false,
    })
    await untilKnown(doomed)
    await until(() => admin.fetchTopicOffsets(doomed).catch(() => false))
    const member = await start(scene, { topics: [scene.topic, doomed] })
    await member.running
    await admin.deleteTopics({ topics: [doomed] })
    await until(() => admin.listTopics().then((topics) => !topics.includes(doomed)))
    await scene.produce(2)
    await until(async () => String(await scene.committed()) === '2,2,2')
    assert.deepEqual(member.crashes, [])
  })

  test('the leader logs, counts and writes a group file; other consumers stay stock', async (t) => {
    const scene = await createScene(t, 4)
    const folder = mkdtempSync(join(tmpdir(), 'stickyrack-'))
    t.after(() => rmSync(folder, { recursive: true }))
    const groupFile = join(folder, 'group.json')
    const [member, stock] = await Promise.all([
      start(scene, {
        options: { groupFile, groupInstanceId: 'pod-é' },
        config: { rackId: 'az-a' },
      }),
      start(scene, { stock: true, config: { groupId: `${scene.groupId}-stock` } }),
    ])
    await Promise.all([member.running, stock.running])
    assert.equal(stock.joins[0].groupProtocol, 'RoundRobinAssigner')
    assert.throws(() => attach(stock.consumer), /before the consumer starts/)

    const group = JSON.parse(readFileSync(groupFile, 'utf8'))
    const [{ id, rack, instance_id }] = group.members
    assert.deepEqual([rack, instance_id], ['az-a', 'pod-é'])
    assert.match(group.topics[scene.topic][0][0], /^az-[abc]$/)
    assert.deepEqual(assign(group).assignment[id], member.joins[0].memberAssignment)
    assert.equal(member.logs.filter((line) => /^stickyrack.*moved/.test(line)).length, 1)
    assert.equal(member.attachment.stats()['rebalance-total'], 1)

    const unwritable = await start(scene, {
      options: { groupFile: join(folder, 'no', 'group.json') },
      config: { groupId: `${scene.groupId}-2` },
    })
    await unwritable.running
    assert.equal(unwritable.held.size, 4)
    assert.match(unwritable.logs.join('\n'), /could not write the group file/)
  })
})
