const assert = require('node:assert/strict')
const { test } = require('node:test')
const { runWorkers } = require('stickyrack/kafkajs')
const { createScene, gate } = require('../support.js')
const { testWorkers } = require('../workers.js')
const { create, start } = require('./members.js')

const plain = ({ partition, message }) => ({ partition, offset: Number(message.offset) })

async function createWorking(scene, { instanceId, rebalanceMs, fetchWaitMs, options } = {}) {
  const member = await create(scene, {
    config: {
      rebalanceTimeout: rebalanceMs,
      sessionTimeout: rebalanceMs,
      maxWaitTimeInMs: fetchWaitMs,
    },
    options: { groupInstanceId: instanceId, ...options },
  })
  member.work = (handle, { onFailure, ...more } = {}) =>
    runWorkers(member.consumer, (record) => handle(plain(record)), {
      ...more,
      onFailure: onFailure && ((record, error) => onFailure(plain(record), error)),
    })
  return member
}

testWorkers(createWorking, {
  'stop()': ({ consumer }) => consumer.stop(),
  'disconnect()': ({ consumer }) => consumer.disconnect(),
})

test('workers: a consumer runs in one way at a time, and a crash rejects', async (t) => {
  const scene = await createScene(t, 1)
  const { consumer, running } = await start(scene)
  await assert.rejects(
    runWorkers(consumer, () => {}),
    /is running already/,
  )
  await running
  await consumer.stop()
  const working = runWorkers(consumer, () => {})
  await assert.rejects(
    runWorkers(consumer, () => {}),
    /has workers already/,
  )
  await assert.rejects(consumer.run({ eachMessage() {} }), /run cannot be used while workers run/)
  await consumer.stop()
  await working

  const onPartitionsAssigned = () => Promise.reject(new Error('no database'))
  const failing = await createWorking(scene, { options: { onPartitionsAssigned } })
  await assert.rejects(
    failing.work(() => {}),
    /no database/,
  )
})

test("workers: a handler gets eachMessage's argument, and what it seeks back to is unfinished", async (t) => {
  const scene = await createScene(t, 1)
  await scene.produceKeys(['a', 'a', 'a'])
  const member = await create(scene)
  const { consumer } = member
  const sought = gate(scene)
  let resume
  runWorkers(consumer, async ({ topic, partition, message, heartbeat, pause }) => {
    const { key, value, headers, offset } = message
    assert.deepEqual([key, value, headers.from].map(String), ['a', 'x', 'test'])
    await heartbeat()
    member.see(partition, offset)
    if (offset !== '1' || resume) return
    resume = pause()
    consumer.seek({ topic, partition, offset })
    sought.open()
  })
  await sought.opened
  await consumer.commitOffsets([{ topic: scene.topic, partition: 0, offset: '3' }])
  assert.deepEqual([member.offsets(0), await scene.committed()], [[0, 1], [1]])
  resume()
  await scene.untilCommitted([3])
  assert.deepEqual(member.offsets(0), [0, 1, 1, 2])
})
