// Errors that pass, and positions that must not outlive their topic.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { admin, createScene, gate, range, until } = require('../support.js')
const { proxyFor, start } = require('./members.js')

test('an offset is reset only if the leader confirms that it is out of range', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  const proxy = await proxyFor(scene)
  const member = await start(scene, { client: { brokers: proxy.brokers } })
  await scene.untilCommitted([3])
  const [OFFSET_OUT_OF_RANGE, NOT_LEADER] = [1, 6]
  for (const isDeposed of [false, true]) {
    if (isDeposed) await proxy.fail('ListOffsets', NOT_LEADER, 2)
    await proxy.fail('Fetch', OFFSET_OUT_OF_RANGE)
    await scene.produce(1)
    await scene.untilCommitted([isDeposed ? 5 : 4])
    assert.equal(await proxy.unspent(), 0)
  }
  assert.deepEqual(member.offsets(0), range(5))
})

test('a commit that retention has passed is reset by fromBeginning', async (t) => {
  const scene = await createScene(t, 1)
  const { topic } = scene
  await scene.produce(5)
  await scene.setOffset(1)
  await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '3' }] })
  const member = await start(scene)
  await scene.untilCommitted([5])
  assert.deepEqual(member.offsets(0), [3, 4])
})

test('a topic that is made again behind a slow handler is read from its start', async (t) => {
  const scene = await createScene(t, 1)
  const topic = `${scene.topic}-again`
  const old = await scene.createDoomedTopic(topic)
  await old.produce(10)
  const slow = gate(scene)
  const run = (member) => ({
    autoCommit: false,
    async eachMessage({ message }) {
      member.see(0, message.offset)
      if (member.records.length === 10) await slow.opened
    },
  })
  const member = await start(scene, { topics: [topic], run })
  await until(() => member.records.length === 10)
  await old.remove()
  await (await scene.createDoomedTopic(topic)).produce(30)
  slow.open()
  await until(() => member.offsets(0).at(-1) === 29)
  assert.deepEqual([member.offsets(0), member.crashes], [[...range(10), ...range(30)], []])
})

test('a deleted topic does not hold up the others', async (t) => {
  const scene = await createScene(t, 3)
  const doomed = `${scene.topic}-doomed`
  const { remove } = await scene.createDoomedTopic(doomed, 3)
  const member = await start(scene, { topics: [scene.topic, doomed] })
  await member.running
  await remove()
  await scene.produce(2)
  await until(async () => String(await scene.committed()) === '2,2,2')
  assert.deepEqual(member.crashes, [])
})

test("a batch's heartbeat() waits while the session is in doubt, and throws once it is lost", async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const proxy = await proxyFor(scene)
  const [inHand, evicted] = [gate(scene), gate(scene)]
  let outcome
  const run = () => ({
    async eachBatch({ heartbeat }) {
      inHand.open()
      await evicted.opened
      outcome ??= await heartbeat().then(
        () => 'went on',
        ({ type }) => type,
      )
    },
  })
  await start(scene, { run, client: { brokers: proxy.brokers }, config: { sessionTimeout: 4000 } })
  await inHand.opened
  await proxy.blackhole()
  await until(async () => (await scene.describe()).state === 'Empty')
  evicted.open()
  await proxy.heal()
  await until(() => outcome)
  assert.equal(outcome, 'ILLEGAL_GENERATION')
})
