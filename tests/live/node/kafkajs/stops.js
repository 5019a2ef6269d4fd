// A stop ends from any state, and commits what is finished and nothing else.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { createScene, gate, until } = require('../support.js')
const { proxyFor, slowMember, start } = require('./members.js')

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
  await scene.untilMembers(0)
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
  // A busy machine may have cost it a session before its record.
  let before
  const run = (member) => ({
    async eachMessage({ topic, partition, message }) {
      member.see(partition, message.offset)
      before ??= { calls: member.calls.length, joins: member.joins.length }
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
  await until(() => first.joins.length > before.joins)
  assert.equal(refusal, 'ILLEGAL_GENERATION')
  assert.deepEqual(first.calls.slice(before.calls), [['lost', [0]]])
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
  await scene.untilMembers(1)
  assert.deepEqual([(await scene.describe()).state, member.crashes], ['PreparingRebalance', []])
})

const ENDS = {
  stop: ({ consumer }) => consumer.stop(),
  disconnect: ({ consumer }) => consumer.disconnect(),
  retire: ({ attachment }) => attachment.retire(),
}
const PATIENT = { rebalanceTimeout: 600_000 }

for (const [name, end] of Object.entries(ENDS)) {
  test(`a handler may await ${name}(), which waits for the other handlers`, async (t) => {
    const scene = await createScene(t, 2)
    await scene.produce(3)
    const [other, asked, ended] = [gate(scene), gate(scene), gate(scene)]
    const run = (member) => ({
      partitionsConsumedConcurrently: 2,
      async eachMessage({ partition, message }) {
        if (partition === 1 && message.offset === '2') {
          other.open()
          await asked.opened
          await sleep(200)
        } else if (partition === 0 && message.offset === '1') {
          await other.opened
          asked.open()
          await end(member)
          ended.open()
        }
      },
    })
    await start(scene, { run, config: PATIENT })
    await ended.opened
    assert.deepEqual(await scene.committed(), [1, 3])
    await scene.untilMembers(0)
  })
}

for (const callback of ['onPartitionsAssigned', 'onPartitionsRevoked']) {
  test(`${callback} may await a stop, also one that is under way`, async (t) => {
    const scene = await createScene(t, 1)
    const ended = gate(scene)
    const options = {
      async [callback]() {
        await member.consumer.disconnect()
        ended.open()
      },
    }
    const member = await start(scene, { options, config: PATIENT })
    await member.running
    await Promise.all([member.consumer.disconnect(), ended.opened])
    await scene.untilMembers(0)
    assert.deepEqual(member.crashes, [])
  })
}

test('a handler that asks for a stop and goes on has its record committed', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  let stopping
  const run = (member) => ({
    async eachMessage({ message }) {
      stopping = member.consumer.stop()
      await sleep(300)
      member.see(0, message.offset)
    },
  })
  const member = await start(scene, { run })
  await until(() => Boolean(stopping))
  await stopping
  assert.deepEqual([member.offsets(0), await scene.committed()], [[0], [1]])
})

test('a disconnect in a CRASH listener cancels the restart', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const ended = gate(scene)
  const member = await start(scene, {
    config: { retry: { retries: 0, initialRetryTime: 10 } },
    run: () => ({ eachMessage: () => Promise.reject(new Error('no database')) }),
    prepare: (consumer) =>
      consumer.on(consumer.events.CRASH, () => consumer.disconnect().then(ended.open)),
  })
  await ended.opened
  // The restart's timer would come before this one.
  await sleep(100)
  assert.deepEqual(
    member.logs.filter((line) => line === 'Starting'),
    ['Starting'],
  )
})

test('a stop ends while the network drops everything', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const proxy = await proxyFor(scene)
  const client = { brokers: proxy.brokers, requestTimeout: 600_000 }
  const member = await start(scene, { client, config: { sessionTimeout: 600_000 } })
  await scene.untilCommitted([1])
  await proxy.blackhole()
  await member.consumer.disconnect()
  assert.deepEqual([member.held.size, member.crashes], [0, []])
})
