const assert = require('node:assert/strict')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { createScene, gate, range, until } = require('../support.js')
const { behindProxy, create, listen, READERS } = require('./members.js')

for (const style of ['for await', 'an async listener', 'chained transforms']) {
  test(`close waits for the record in hand, and commits it: ${style}`, async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(1)
    const member = create(scene)
    const work = gate(scene)
    const reading = READERS[style](await member.consume(), async ({ offset }) => {
      member.see(0, offset)
      await work.opened
    })
    await until(() => member.records.length === 1)
    const closed = member.consumer.close(true)
    assert.equal(await Promise.race([closed, sleep(1500, 'waiting')]), 'waiting')
    work.open()
    await Promise.all([closed, reading])
    assert.deepEqual(await scene.committed(), [1])
  })
}

const ENDINGS = {
  close: ({ consumer }) => consumer.close(true),
  retire: ({ attachment }) => attachment.retire(),
}

for (const [name, end] of Object.entries(ENDINGS)) {
  test(`${name} ends when the loop itself awaits it, and its record is not committed`, async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(3)
    const member = create(scene, { config: { sessionTimeout: 600_000, rebalanceTimeout: 600_000 } })
    for await (const { offset } of await member.consume()) if (offset === 1n) await end(member)
    await scene.untilMembers(0)
    assert.deepEqual(await scene.committed(), [1])
  })
}

test('retire ends when a listener awaits it', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const member = create(scene, { config: { sessionTimeout: 600_000, rebalanceTimeout: 600_000 } })
  const stream = await member.consume()
  await new Promise((resolve) =>
    stream.on('data', async () => resolve(await member.attachment.retire())),
  )
  await scene.untilMembers(0)
})

test('close ends with a paused listener that never resumes', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  const member = await listen(scene)
  member.stream.on('data', ({ offset }) => offset === 1n && member.stream.pause())
  await until(() => member.records.length === 2)
  await member.consumer.close(true)
  assert.deepEqual([member.offsets(0), await scene.committed()], [range(2), [1]])
})

test('close ends a consume that still waits for its group', async (t) => {
  const scene = await createScene(t, 1)
  const [proxy, settings] = await behindProxy(t)
  await proxy.hold('JoinGroup')
  const member = create(scene, settings)
  const refusal = assert.rejects(member.consume(), /Client is closed/)
  await until(async () => (await proxy.requests('JoinGroup')).length > 0)
  await member.consumer.close()
  await refusal
})

test('close ends while the network drops everything', async (t) => {
  const scene = await createScene(t, 1)
  const [proxy, settings] = await behindProxy(t, { sessionTimeout: 6000 })
  const member = await listen(scene, settings)
  await proxy.blackhole()
  await member.consumer.close(true)
  assert.deepEqual([member.stream.closed, member.held.size], [true, 0])
})

for (const callback of ['onPartitionsAssigned', 'onPartitionsRevoked']) {
  test(`${callback} may await close`, async (t) => {
    const scene = await createScene(t, 1)
    let hasClosed = false
    const close = async () => {
      await member.consumer.close(true)
      hasClosed = true
    }
    const config = { sessionTimeout: 600_000, rebalanceTimeout: 600_000 }
    const member = create(scene, { config, options: { [callback]: close } })
    if (callback === 'onPartitionsAssigned') await assert.rejects(member.consume(), /is closed/)
    else await member.consume().then(() => member.attachment.retire())
    await until(() => hasClosed)
    await scene.untilMembers(0)
  })
}

test('a leaveGroupTimeout of 0 sends no LeaveGroup', async (t) => {
  const scene = await createScene(t, 1)
  const member = await listen(scene, { config: { leaveGroupTimeout: 0 } })
  await member.consumer.close(true)
  assert.equal((await scene.describe()).members.length, 1)
})

test('a callback that throws fails the stream, and nothing is read', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const onPartitionsAssigned = () => assert.fail('not ready')
  const member = create(scene, { options: { onPartitionsAssigned } })
  await assert.rejects(member.consume(), /not ready/)
  assert.deepEqual(await scene.committed(), [-1])
})

test('callbacks, close and leaveGroup behave as in the library', async (t) => {
  const scene = await createScene(t, 1)
  const { consumer } = create(scene)
  const stream = await new Promise((resolve, reject) =>
    consumer.consume({ topics: [scene.topic] }, (error, stream) =>
      error ? reject(error) : resolve(stream),
    ),
  )
  await until(() => consumer.lastHeartbeat)
  assert.deepEqual(
    [stream.isActive(), consumer.assignments],
    [true, [{ topic: scene.topic, partitions: [0] }]],
  )
  await assert.rejects(consumer.close(), /while consuming/)
  await consumer.leaveGroup(true)
  assert.equal(consumer.isActive(), false)
  await scene.untilMembers(0)
  await consumer.consume({ topics: [scene.topic] })
  assert.equal((await scene.describe()).state, 'Stable')
  assert.equal(await new Promise((resolve) => consumer.close(true, resolve)), null)
  await scene.untilMembers(0)
})
