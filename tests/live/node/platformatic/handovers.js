const assert = require('node:assert/strict')
const { once } = require('node:events')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { partitionAssigner } = require('stickyrack/platformatic')
const { admin, createScene, gate, range, until, Witness } = require('../support.js')
const { create, ENDLESS_FETCH, listen, READERS } = require('./members.js')

const STYLES = [...Object.keys(READERS).map((style) => [style, true]), ['for await', false]]

for (const [style, autocommit] of STYLES) {
  test(`a backlog is handed over exactly: ${style}, autocommit ${autocommit}`, async (t) => {
    const scene = await createScene(t, 2)
    await scene.produce(150)
    const strays = []
    const members = [create(scene), create(scene)]
    let isRebalancing = false
    const begin = async (member) =>
      READERS[style](await member.consume({ autocommit }), async (message) => {
        if (members[1].held.size === 0) await sleep(isRebalancing ? 20 : 200)
        if (!member.held.has(message.partition)) strays.push(message)
        member.see(message.partition, message.offset)
        await message.commit()
      })
    const readers = [begin(members[0])]
    await until(() => members[0].records.length > 0)
    members[0].consumer.once('consumer:group:rebalance', () => {
      isRebalancing = true
    })
    readers.push(begin(members[1]))
    await until(() => members[1].held.size === 1)
    await scene.produce(10)
    await until(async () => String(await scene.committed()) === '160,160')
    await Promise.all(members.map(({ consumer }) => consumer.close(true)))
    await Promise.all(readers)
    assert.deepEqual(strays, [])
    for (const partition of range(2)) {
      const offsets = members.flatMap((member) => member.offsets(partition))
      assert.deepEqual(offsets, range(160))
    }
  })
}

test('a partition that comes does not wait for a fetch in flight', async (t) => {
  const scene = await createScene(t, 6)
  const heir = await listen(scene, { config: ENDLESS_FETCH })
  const leaver = await listen(scene)
  await until(() => heir.held.size === 3 && leaver.held.size === 3)
  const moving = [...leaver.held]
  await leaver.consumer.close(true)
  await scene.produce(1, moving)
  await until(() => heir.records.length === 3)
})

test("a partition that comes does not wait for the others' backlog", async (t) => {
  const scene = await createScene(t, 2)
  const heir = create(scene)
  const reading = READERS['for await'](await heir.consume(), async ({ partition, offset }) => {
    await sleep(50)
    heir.see(partition, offset)
  })
  const leaver = await listen(scene)
  await until(() => heir.held.size === 1 && leaver.held.size === 1)
  const [[kept], [moving]] = [heir.held, leaver.held]
  await scene.produce(5000, [kept])
  await until(() => heir.records.length > 0)
  await leaver.consumer.close(true)
  await scene.produce(1, [moving])
  await until(() => heir.offsets(moving).length === 1)
  await heir.consumer.close(true)
  await reading
})

test('retire reads on until the partitions have a new owner, then ends the stream', async (t) => {
  const scene = await createScene(t, 4)
  const leaver = create(scene)
  const reading = READERS['for await'](await leaver.consume(), async ({ partition, offset }) =>
    leaver.see(partition, offset),
  )
  let hold
  const heir = await listen(scene, { options: { migrating: true }, onRevoked: () => hold?.opened })
  await until(() => leaver.held.size === 2 && heir.held.size === 2)
  hold = gate(scene)
  const retired = leaver.attachment.retire()
  await until(async () => (await scene.describe()).state === 'PreparingRebalance')
  await scene.produce(3)
  await until(() => leaver.records.length === 6)
  hold.open()
  await Promise.all([retired, reading])
  await leaver.consumer.close()
  await until(() => heir.held.size === 4)
  await scene.produce(1)
  await until(async () => String(await scene.committed()) === '4,4,4,4')
  assert.equal(leaver.records.length + heir.records.length, 16)
})

test('a program that drops its uncommitted records at a rebalance gets them again', async (t) => {
  const scene = await createScene(t, 2)
  await scene.produce(5)
  const settings = { options: { onPartitionsRevoked: undefined } }
  const first = await listen(scene, settings, { autocommit: false })
  first.consumer.on('consumer:group:rebalance', () => first.records.splice(0))
  await until(() => first.records.length === 10)
  const second = await listen(scene, {}, { autocommit: false })
  await until(() => second.records.length === 5 && first.records.length >= 5)
  const [moved] = second.held
  await until(() => String(first.offsets(1 - moved)) === String(range(5)))
})

test('a topic that no stream reads any more is given up at the next rebalance', async (t) => {
  const scene = await createScene(t, 2)
  const idle = await listen(scene)
  await idle.stream.close()
  const reader = await listen(scene)
  await until(() => reader.held.size === 2)
})

test('kept partitions flow and commit while a rejoin is open, and are not rewound', async (t) => {
  const scene = await createScene(t, 2)
  const first = await listen(scene, {}, { autocommit: false })
  let hold
  const slow = await listen(scene, {
    options: { migrating: true },
    onRevoked: () => hold?.opened,
  })
  await until(() => first.held.size === 1 && slow.held.size === 1)
  const [partition] = first.held
  hold = gate(scene)
  const topics = [await scene.createTopic(1)]
  const joining = listen(scene, {}, { topics })
  await once(first.consumer, 'consumer:group:rebalance')
  await scene.produce(3)
  await until(() => first.records.length === 3)
  await first.consumer.commit({
    offsets: [{ topic: scene.topic, partition, offset: 1n, leaderEpoch: -1 }],
  })
  assert.equal((await scene.committed())[partition], 1)
  assert.equal((await scene.describe()).state, 'PreparingRebalance')
  hold.open()
  await Promise.all([joining, once(first.consumer, 'consumer:group:join')])
  await scene.produce(1)
  await until(() => first.offsets(partition).includes(3))
  assert.deepEqual(first.offsets(partition), range(4))
})

test('a fetch from before a revocation does not skip what was never committed', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  const eager = { options: { strategy: 'sticky' }, config: ENDLESS_FETCH }
  const member = await listen(scene, eager, { autocommit: false })
  await until(() => member.records.length === 3)
  await member.consumer.joinGroup({})
  await scene.produce(1)
  await until(() => member.offsets(0).includes(3))
  assert.deepEqual(member.offsets(0), [...range(3), ...range(4)])
})

test('a second stream adds its topic, and a grown topic is read', async (t) => {
  const scene = await createScene(t, 1)
  const member = await listen(scene, { config: { metadataMaxAge: 300 } })
  const topic = await scene.createTopic(1)
  const second = new Witness()
  const stream = await member.consume({ topics: [topic] })
  stream.on('data', ({ partition, offset }) => second.see(partition, offset))
  await admin.createPartitions({ topicPartitions: [{ topic, count: 2 }] })
  await until(() => member.held.size === 2)
  await Promise.all([scene.produce(1), scene.produce(2, [0, 1], topic)])
  await until(() => member.records.length === 1 && second.records.length === 4)
  assert.deepEqual([second.offsets(0), second.offsets(1)], [range(2), range(2)])
})

test("partitionAssigner leads a group through the library's own hook", async (t) => {
  const scene = await createScene(t, 3)
  const protocols = [{ name: 'cooperative-sticky', version: 3 }]
  const members = []
  for (const clientRack of ['az-a', 'az-b', 'az-c']) {
    const config = { clientRack, protocols, partitionAssigner: partitionAssigner() }
    members.push((await listen(scene, { stock: true, config })).consumer)
  }
  await until(() => members.every(({ assignments }) => assignments?.[0]?.partitions.length === 1))
  const { brokers, topics } = await members[0].metadata({ topics: [scene.topic] })
  const { partitions } = topics.get(scene.topic)
  const racks = members.map(
    ({ assignments }) => brokers.get(partitions[assignments[0].partitions[0]].leader).rack,
  )
  assert.deepEqual(racks, ['az-a', 'az-b', 'az-c'])
})
