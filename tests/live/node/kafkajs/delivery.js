// How records reach the handler.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { CompressionTypes } = require('kafkajs')
const { createScene, gate, range, until } = require('../support.js')
const { start } = require('./members.js')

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

test('a seek straight after run() comes before any record', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(4)
  const member = await start(scene)
  await member.running
  member.consumer.seek({ topic: scene.topic, partition: 0, offset: '3' })
  await scene.untilCommitted([4])
  assert.deepEqual(member.offsets(0), [3])
})

test('a seek in a handler or in the assigned callback takes effect at the next record', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(6)
  const seek = (offset) => member.consumer.seek({ topic: scene.topic, partition: 0, offset })
  const run = () => ({
    async eachMessage({ message }) {
      member.see(0, message.offset)
      if (message.offset === '2') seek('5')
    },
  })
  const member = await start(scene, { run, options: { onPartitionsAssigned: () => seek('1') } })
  await scene.untilCommitted([6])
  assert.deepEqual(member.offsets(0), [1, 2, 5])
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
  assert.equal((await member.consumer.describeGroup()).state, 'Stable')
})

test('only failures in a row count towards a crash', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(30)
  const failed = new Set()
  const run = (member) => ({
    async eachMessage({ message: { offset }, pause }) {
      if (offset % 5 === 4 && !failed.has(offset)) {
        failed.add(offset)
        setTimeout(pause(), 10)
        throw new Error('too many requests')
      }
      member.see(0, offset)
    },
  })
  const config = { retry: { retries: 2, initialRetryTime: 20 } }
  const member = await start(scene, { run, config })
  await scene.untilCommitted([30])
  assert.deepEqual([member.offsets(0), member.crashes], [range(30), []])
})

test('a record is committed before the next when autoCommitThreshold is 1', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(4)
  const commits = []
  const run = () => ({
    autoCommitThreshold: 1,
    eachMessage: async () => commits.push(...(await scene.committed())),
  })
  await start(scene, { run })
  await until(() => commits.length === 4)
  assert.deepEqual(commits.slice(1), [1, 2, 3])
})

test('heartbeats go on under a handler that never waits for I/O', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(2000)
  let beats = 0
  const beatsSeen = new Set()
  const run = (member) => ({
    async eachMessage({ message }) {
      beatsSeen.add(beats)
      if (beatsSeen.size < 3) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)
      member.see(0, message.offset)
    },
  })
  const prepare = (consumer) => consumer.on(consumer.events.HEARTBEAT, () => beats++)
  const member = await start(scene, { run, prepare })
  await until(() => member.records.length === 2000)
  assert.ok(beatsSeen.size >= 3)
})

test('a pattern is matched, gzip is read, and times may be text', async (t) => {
  const scene = await createScene(t, 1)
  const sender = await scene.transaction()
  const transaction = await sender.transaction()
  const messages = [{ value: 'x' }, { value: 'y' }]
  await transaction.send({ topic: scene.topic, messages, compression: CompressionTypes.GZIP })
  await transaction.commit()
  const config = { sessionTimeout: '30000', maxWaitTimeInMs: '500', metadataMaxAge: Infinity }
  const member = await start(scene, { topics: [new RegExp(`^${scene.topic}$`)], config })
  // The commit covers the transaction's marker too, if that came in the same fetch.
  await until(async () => (await scene.committed())[0] >= 2)
  assert.deepEqual(member.offsets(0), [0, 1])

  const unmatched = await start(scene, { topics: [/^no such topic$/] })
  await unmatched.running
  assert.deepEqual([unmatched.calls, unmatched.crashes], [[], []])
})
