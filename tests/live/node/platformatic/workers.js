const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Producer, stringDeserializer } = require('@platformatic/kafka')
const { runWorkers } = require('stickyrack/platformatic')
const { brokers, createScene, unique } = require('../support.js')
const { testWorkers } = require('../workers.js')
const { create } = require('./members.js')

const plain = ({ partition, offset }) => ({ partition, offset: Number(offset) })

function createWorking(scene, { instanceId, rebalanceMs, fetchWaitMs, options } = {}) {
  const member = create(scene, {
    config: {
      ...(instanceId && { groupInstanceId: instanceId }),
      ...(rebalanceMs && { rebalanceTimeout: rebalanceMs, sessionTimeout: rebalanceMs }),
      ...(fetchWaitMs && { maxWaitTime: fetchWaitMs }),
    },
    options,
  })
  member.run = (handle, more) =>
    runWorkers(member.consumer, handle, {
      topics: [scene.topic],
      fallbackMode: 'earliest',
      ...more,
    })
  member.work = (handle, { onFailure, ...more } = {}) =>
    member.run((record) => handle(plain(record)), {
      ...more,
      onFailure: onFailure && ((record, error) => onFailure(plain(record), error)),
    })
  return member
}

testWorkers(createWorking, { 'close()': ({ consumer }) => consumer.close() })

test('workers: a consumer runs in one way at a time, and a failed start rejects', async (t) => {
  const scene = await createScene(t, 1)
  const member = createWorking(scene)
  const handle = () => {}
  await assert.rejects(member.run(handle, { topics: [`${scene.topic}-missing`] }), /Unknown topic/)
  await assert.rejects(member.run(handle, { fallbackMode: 'fail' }), /no committed offset/)
  await member.consume()
  await assert.rejects(member.run(handle), /is running already/)
  await member.consumer.leaveGroup(true)
  const working = member.run(handle)
  await assert.rejects(member.run(handle), /has workers already/)
  await assert.rejects(member.consume(), /consume cannot be used while workers run/)
  await member.consumer.close()
  await working
})

test('workers: a record that cannot be deserialized ends them, unless it is skipped', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produceKeys(['good', 'bad', 'fine'])
  const key = (bytes) => (String(bytes) === 'bad' ? assert.fail('unreadable') : String(bytes))
  const deserializers = { key, headerKey: stringDeserializer, headerValue: stringDeserializer }
  const [member, seen] = [createWorking(scene), []]
  const handle = ({ key, headers }) => seen.push([key, headers.get('from')])
  const options = { deserializers, order: 'partition', onFailure: () => seen.push('onFailure') }
  await assert.rejects(member.run(handle, options), /Failed to deserialize/)
  assert.deepEqual(await scene.committed(), [1])
  member.run(handle, { ...options, onDeserializationError: () => 'skip' })
  await scene.untilCommitted([3])
  assert.deepEqual(seen, [
    ['good', 'test'],
    ['fine', 'test'],
  ])
})

test("workers: a transaction cannot commit a record's offset", async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const member = createWorking(scene)
  const producer = new Producer({
    clientId: 'scenario',
    bootstrapBrokers: brokers,
    idempotent: true,
    transactionalId: unique('txn'),
    retries: 50,
    retryDelay: 100,
  })
  scene.cleanups.push(() => producer.close())
  const handle = async (message) => {
    const transaction = await producer.beginTransaction()
    await transaction.addConsumer(member.consumer)
    await transaction.addOffset(message).finally(() => transaction.abort())
  }
  await assert.rejects(member.run(handle, { retries: 0 }), /cannot be used with transactions/)
  assert.ok((await scene.committed())[0] <= 0)
})
