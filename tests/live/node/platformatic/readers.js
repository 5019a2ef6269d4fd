const assert = require('node:assert/strict')
const { Transform } = require('node:stream')
const { pipeline } = require('node:stream/promises')
const { test } = require('node:test')
const { MessagesStream } = require('@platformatic/kafka')
const { createScene, gate, range, until } = require('../support.js')
const { create, READERS, sink } = require('./members.js')

/** Auto-commit has had several turns by then. */
async function heartbeats({ consumer }, count) {
  for (const _ of range(count)) {
    const last = consumer.lastHeartbeat
    await until(() => consumer.lastHeartbeat - last > 300)
  }
}

for (const [style, read] of Object.entries(READERS)) {
  test(`a record that is not finished is not committed: ${style}`, async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(3)
    const member = create(scene)
    const stuck = gate(scene)
    const reading = read(await member.consume(), async ({ offset }) => {
      member.see(0, offset)
      if (offset === 3n) await stuck.opened
    })
    await until(async () => (await scene.committed())[0] === 3)
    await scene.produce(7)
    await until(() => member.records.length === 4)
    await heartbeats(member, 2)
    assert.deepEqual(await scene.committed(), [3])
    stuck.open()
    await until(async () => (await scene.committed())[0] === 10)
    await member.consumer.close(true)
    await reading
  })
}

test('records that a batching transform keeps are not committed', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(4)
  const member = create(scene)
  const batch = []
  const batcher = new Transform({
    objectMode: true,
    transform: (message, _, done) => done(null, batch.push(message) === 4 ? batch.splice(0) : null),
    flush: (done) => done(null, batch.splice(0)),
  })
  const store = sink(async (messages) => {
    for (const { offset } of messages) member.see(0, offset)
  })
  const reading = pipeline(await member.consume(), batcher, store)
  await until(async () => (await scene.committed())[0] === 4)
  await scene.produce(2)
  await until(() => batch.length === 2)
  await heartbeats(member, 3)
  assert.deepEqual(await scene.committed(), [4])
  await member.consumer.close(true)
  await reading
  assert.deepEqual([member.offsets(0), await scene.committed()], [range(6), [6]])
})

const FAILING = {
  'a destination': (stream, handle) => pipeline(stream, sink(handle)),
  'a concurrent forEach': (stream, handle) => stream.forEach(handle, { concurrency: 4 }),
  'an async listener': (stream, handle) =>
    new Promise((_, reject) => stream.on('data', handle).on('error', reject)),
}

for (const [style, read] of Object.entries(FAILING)) {
  test(`a record that ${style} fails on is not committed`, async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(10)
    const member = create(scene)
    const handle = async ({ offset }) => assert.notEqual(offset, 4n, 'poison')
    await assert.rejects(read(await member.consume(), handle), /poison/)
    await member.consumer.close(true)
    assert.ok((await scene.committed())[0] <= 4)
  })
}

test('a stream with maxFetches commits its last record, and the next needs no rebalance', async (t) => {
  const scene = await createScene(t, 1)
  const member = create(scene)
  const generations = new Set()
  for (const round of [1, 2]) {
    await scene.produce(5)
    for await (const { offset } of await member.consume({ maxFetches: 1 })) member.see(0, offset)
    // A stream's end waits only a second for its commit.
    await scene.untilCommitted([5 * round])
    generations.add(member.consumer.generationId)
  }
  assert.deepEqual([member.offsets(0), generations.size], [range(10), 1])
})

test('a new stream starts at what the application has committed', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(5)
  const member = create(scene)
  const take = async () => (await member.consume({ autocommit: false, maxFetches: 1 })).toArray()
  const messages = await take()
  await Promise.all([messages[2].commit(), messages[0].commit()])
  assert.deepEqual(await scene.committed(), [3])
  assert.equal((await take())[0].offset, 3n)
  const offsets = [{ topic: scene.topic, partition: 0, offset: 1n, leaderEpoch: -1 }]
  await member.consumer.commit({ offsets })
  assert.equal((await take())[0].offset, 1n)
})

test('of two streams on one topic, the slower decides what is committed', async (t) => {
  const scene = await createScene(t, 1)
  const member = create(scene)
  const [fast, slow] = [await member.consume(), await member.consume()]
  const stuck = gate(scene)
  fast.on('data', ({ offset }) => member.see(0, offset))
  slow.on('data', async ({ offset }) => offset === 2n && (await stuck.opened))
  await scene.produce(5)
  await until(async () => member.records.length === 5 && (await scene.committed())[0] === 2)
  await heartbeats(member, 1)
  assert.deepEqual(await scene.committed(), [2])
  stuck.open()
  await until(async () => (await scene.committed())[0] === 5)
})

test('a message of a partition that has moved cannot be committed', async (t) => {
  const scene = await createScene(t, 2)
  await scene.produce(1)
  const first = create(scene)
  const messages = []
  ;(await first.consume({ autocommit: false })).on('data', (message) => messages.push(message))
  await until(() => messages.length === 2)
  const second = create(scene)
  await second.consume({ autocommit: false })
  await until(() => second.held.size === 1)
  for (const message of messages) {
    if (first.held.has(message.partition)) await message.commit()
    else await assert.rejects(message.commit(), { apiId: 'ILLEGAL_GENERATION' })
  }
  assert.deepEqual((await scene.committed()).sort(), [-1, 1])
})

test('auto-commit covers only finished records, and a new stream goes on from there', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(10)
  const member = create(scene)
  await assert.rejects(async () => {
    for await (const { offset } of await member.consume())
      if (offset === 4n) throw new Error('failed')
  }, /failed/)
  await until(() => member.consumer.streamsCount === 0)
  const stream = await member.consume()
  assert.ok(stream instanceof MessagesStream)
  for await (const { offset } of stream) {
    member.see(0, offset)
    if (offset === 6n) await stream.close()
  }
  assert.deepEqual(member.offsets(0), [4, 5, 6])
  await scene.untilCommitted([7])
})
