const assert = require('node:assert/strict')
const { once } = require('node:events')
const { test } = require('node:test')
const { admin, createScene, range, until, untilKnown } = require('../support.js')
const { behindProxy, create, listen } = require('./members.js')

const [OUT_OF_RANGE, NOT_LEADER, TOPIC_AUTHORIZATION_FAILED] = [1, 6, 29]

test('"out of range" resets nothing unless the leader agrees', async (t) => {
  const scene = await createScene(t, 1)
  const [proxy, settings] = await behindProxy(t, { maxWaitTime: 200 })
  await scene.produce(5)
  const member = await listen(scene, settings)
  await until(() => member.records.length === 5)
  await proxy.fail('Fetch', OUT_OF_RANGE, 2)
  await until(async () => (await proxy.unspent()) === 0)
  await scene.produce(5)
  await until(() => member.offsets(0).includes(9))
  assert.deepEqual(member.offsets(0), range(10))
})

test('a commit whose records have been deleted falls back', async (t) => {
  const scene = await createScene(t, 1)
  const { groupId, topic } = scene
  await scene.produce(10)
  await admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset: '2' }] })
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
  const [proxy, settings] = await behindProxy(t, { maxWaitTime: 200, heartbeatStallTimeout: 300 })
  const member = await listen(scene, settings)
  await proxy.fail('Fetch', NOT_LEADER, 5)
  await scene.produce(2)
  await until(async () => member.records.length === 2 && (await proxy.unspent()) === 0)

  await proxy.cut()
  const [{ lastHeartbeat }] = await once(member.consumer, 'consumer:heartbeat:stalled')
  assert.ok(lastHeartbeat instanceof Date)
  await until(() => !member.consumer.isConnected())
  await scene.produce(2)
  await proxy.heal()
  await until(() => member.records.length === 4 && member.consumer.isConnected())
  assert.deepEqual(member.offsets(0), range(4))

  const failed = once(member.stream, 'error')
  await proxy.fail('Fetch', TOPIC_AUTHORIZATION_FAILED)
  const [error] = await failed
  assert.ok(error.findBy('apiId', 'TOPIC_AUTHORIZATION_FAILED'))
})

test('a deleted topic does not hold up the others', async (t) => {
  const scene = await createScene(t, 1)
  const doomed = `${scene.topic}-doomed`
  await admin.createTopics({
    topics: [{ topic: doomed, replicationFactor: 1 }],
    waitForLeaders: false,
  })
  await untilKnown(doomed)
  const member = await listen(scene, {}, { topics: [scene.topic, doomed] })
  await admin.deleteTopics({ topics: [doomed] })
  await until(() => member.consumer.assignments.length === 1)
  await scene.produce(2)
  await until(() => member.records.length === 2)
})
