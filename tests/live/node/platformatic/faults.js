const assert = require('node:assert/strict')
const { once } = require('node:events')
const { test } = require('node:test')
const { admin, createScene, gate, range, until } = require('../support.js')
const { behindProxy, create, ENDLESS_FETCH, listen, READERS } = require('./members.js')

const [OUT_OF_RANGE, NOT_LEADER, TOPIC_AUTHORIZATION_FAILED] = [1, 6, 29]

// An empty answer in a fetch session names no partition, so the proxy could not put an error on it.
test('an offset is reset only if the leader confirms that it is out of range', async (t) => {
  const scene = await createScene(t, 1)
  const [proxy, settings] = await behindProxy(t, ENDLESS_FETCH)
  await scene.produce(3)
  const member = await listen(scene, settings)
  await until(() => member.records.length === 3)
  for (const isDeposed of [false, true]) {
    const asked = (await proxy.requests('ListOffsets')).length
    if (isDeposed) await proxy.fail('ListOffsets', NOT_LEADER, 3)
    await proxy.fail('Fetch', OUT_OF_RANGE)
    await scene.produce(1)
    await until(() => member.offsets(0).includes(isDeposed ? 4 : 3))
    assert.equal(await proxy.unspent(), 0)
    assert.ok((await proxy.requests('ListOffsets')).length > asked)
  }
  assert.deepEqual(member.offsets(0), range(5))
})

test('a commit whose records have been deleted falls back', async (t) => {
  const scene = await createScene(t, 1)
  const { topic } = scene
  await scene.produce(10)
  await scene.setOffset(2)
  await admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '6' }] })
  const member = create(scene)
  const strict = await member.consume({ fallbackMode: 'fail' })
  await assert.rejects(strict.toArray(), { apiId: 'OFFSET_OUT_OF_RANGE' })
  const messages = await (await member.consume({ maxFetches: 1 })).toArray()
  assert.deepEqual(
    messages.map(({ offset }) => Number(offset)),
    range(4, 6),
  )
})

test('a stream outlasts more failures than `retries`, and ends on a refused authorization', async (t) => {
  const scene = await createScene(t, 1)
  const [proxy, settings] = await behindProxy(t, { ...ENDLESS_FETCH, heartbeatStallTimeout: 300 })
  const member = create(scene, settings)
  // A busy machine stalls heartbeats too, perhaps just before the cut, and each stall is told once.
  let stall
  member.consumer.on('consumer:heartbeat:stalled', (event) => {
    stall = event
  })
  member.stream = await member.consume()
  member.stream.on('data', ({ partition, offset }) => member.see(partition, offset))
  await proxy.fail('Fetch', NOT_LEADER, 5)
  await scene.produce(2)
  await until(async () => member.records.length === 2 && (await proxy.unspent()) === 0)

  await proxy.cut()
  await until(() => !member.consumer.isConnected())
  await until(() => stall?.lastHeartbeat?.getTime() === member.consumer.lastHeartbeat.getTime())
  await scene.produce(2)
  await proxy.heal()
  await until(() => member.records.length === 4 && member.consumer.isConnected())
  assert.deepEqual(member.offsets(0), range(4))

  const failed = once(member.stream, 'error')
  await proxy.fail('Fetch', TOPIC_AUTHORIZATION_FAILED)
  await scene.produce(1)
  const [error] = await failed
  assert.ok(error.findBy('apiId', 'TOPIC_AUTHORIZATION_FAILED'))
})

test('a deleted topic does not hold up the others', async (t) => {
  const scene = await createScene(t, 1)
  const doomed = `${scene.topic}-doomed`
  const { remove } = await scene.createDoomedTopic(doomed)
  const member = await listen(scene, {}, { topics: [scene.topic, doomed] })
  await remove()
  await until(() => member.consumer.assignments.length === 1)
  await scene.produce(2)
  await until(() => member.records.length === 2)
})

test('a topic that is made again behind a slow reader is read from its start', async (t) => {
  const scene = await createScene(t, 1)
  const topic = `${scene.topic}-again`
  const old = await scene.createDoomedTopic(topic)
  const member = create(scene)
  const slow = gate(scene)
  const stream = await member.consume({ topics: [topic], fallbackMode: undefined })
  const reading = READERS['for await'](stream, async ({ offset }) => {
    member.see(0, offset)
    if (member.records.length === 10) await slow.opened
  })
  await old.produce(10)
  await until(() => member.records.length === 10)
  await old.remove()
  await (await scene.createDoomedTopic(topic)).produce(30)
  slow.open()
  await until(() => member.offsets(0).at(-1) === 29)
  await member.consumer.close(true)
  await reading
  assert.deepEqual(member.offsets(0), [...range(10), ...range(30)])
})

test('a reader that is stuck in a handover loses its partitions, and its record is read again', async (t) => {
  const scene = await createScene(t, 2)
  await scene.produce(1)
  const config = { sessionTimeout: 4000, rebalanceTimeout: 4000 }
  const stuck = create(scene, { config, options: { strategy: 'sticky' } })
  const work = gate(scene)
  const reading = READERS['for await'](await stuck.consume(), async ({ partition, offset }) => {
    stuck.see(partition, offset)
    await work.opened
  })
  await until(() => stuck.records.length === 1)
  const heir = await listen(scene, { options: { strategy: 'sticky' } })
  await until(() => heir.records.length === 2)
  work.open()
  await until(() => stuck.calls.some(([name]) => name === 'lost'))
  await stuck.consumer.close(true)
  await reading
  assert.deepEqual([heir.offsets(0), heir.offsets(1)], [[0], [0]])
})
