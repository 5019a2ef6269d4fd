const assert = require('node:assert/strict')
const { once } = require('node:events')
const { Writable } = require('node:stream')
const { pipeline } = require('node:stream/promises')
const { after, before, describe, test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { Consumer, MessagesStream } = require('@platformatic/kafka')
const { attach, partitionAssigner } = require('stickyrack/platformatic')
const {
  admin,
  brokers,
  connect,
  createScene,
  disconnect,
  gate,
  range,
  until,
  Witness,
} = require('./support.js')

function create(scene, { config, options, onRevoked, stock } = {}) {
  const member = Object.assign(new Witness(), { logs: [] })
  const log = (line) => member.logs.push(line)
  member.consumer = new Consumer({
    clientId: 'scenario',
    bootstrapBrokers: brokers,
    groupId: scene.groupId,
    heartbeatInterval: 200,
    maxWaitTime: 200,
    retries: 10,
    retryDelay: 200,
    strict: true,
    ...config,
  })
  if (!stock)
    attach(member.consumer, {
      ...member.listeners(onRevoked),
      logger: { info: log, warn: log },
      ...options,
    })
  scene.cleanups.push(() => member.consumer.close(true))
  member.consume = (more) =>
    member.consumer.consume({ topics: [scene.topic], fallbackMode: 'earliest', ...more })
  return member
}

async function listen(scene, settings, more) {
  const member = create(scene, settings)
  member.stream = await member.consume(more)
  member.stream.on('data', ({ partition, offset }) => member.see(partition, offset))
  return member
}

const READERS = {
  'for await': async (stream, handle) => {
    for await (const message of stream) await handle(message)
  },
  'pause and resume': (stream, handle) => {
    stream.on('data', async (message) => {
      stream.pause()
      await handle(message)
      stream.resume()
    })
  },
  pipeline: (stream, handle) => {
    const write = (message, _, done) => handle(message).then(() => done(), done)
    return pipeline(stream, new Writable({ objectMode: true, highWaterMark: 1, write }))
  },
}

describe('platformatic', { concurrency: 4 }, () => {
  before(connect)
  after(disconnect)

  for (const [style, read] of Object.entries(READERS)) {
    for (const autocommit of [true, false]) {
      test(`a full buffer is handed over exactly: ${style}, autocommit ${autocommit}`, async (t) => {
        const scene = await createScene(t, 2)
        await scene.produce(60)
        const strays = []
        const members = [create(scene), create(scene)]
        const begin = async (member) =>
          read(await member.consume({ autocommit }), async (message) => {
            if (members[1].held.size === 0) await sleep(500)
            if (!member.held.has(message.partition)) strays.push(message)
            member.see(message.partition, message.offset)
            await message.commit()
          })
        const readers = [begin(members[0])]
        await until(() => members[0].records.length > 0)
        readers.push(begin(members[1]))
        await until(async () => String(await scene.committed()) === '60,60')
        await Promise.all(members.map(({ consumer }) => consumer.close(true)))
        await Promise.all(readers)
        assert.deepEqual(strays, [])
        assert.notEqual(members[1].records.length, 0)
        for (const partition of range(2)) {
          assert.deepEqual(
            members.flatMap((member) => member.offsets(partition)),
            range(60),
          )
        }
      })
    }
  }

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
    const eager = { options: { strategy: 'sticky' }, config: { maxWaitTime: 15_000 } }
    const member = await listen(scene, eager, { autocommit: false })
    await until(() => member.records.length === 3)
    await member.consumer.joinGroup({})
    await scene.produce(1)
    await until(() => member.offsets(0).includes(3))
    assert.deepEqual(member.offsets(0), [...range(3), ...range(4)])
    // Ends the fetch in flight, which a close waits for.
    scene.cleanups.push(() => scene.produce(1))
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
    assert.deepEqual(await scene.committed(), [7])
  })

  test('auto-commit passes transaction markers, so the lag reaches zero', async (t) => {
    const scene = await createScene(t, 1)
    const transaction = await (await scene.transaction()).transaction()
    await scene.produce(2, [0], scene.topic, transaction)
    await transaction.commit()
    const member = await listen(scene)
    await until(async () => (await scene.committed())[0] === 3)
    assert.deepEqual(member.offsets(0), [0, 1])
    await until(
      async () =>
        (await member.consumer.getLag({ topics: [scene.topic] })).get(scene.topic)[0] === 0n,
    )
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
    assert.deepEqual([consumer.isActive(), (await scene.describe()).state], [false, 'Empty'])
    await consumer.consume({ topics: [scene.topic] })
    assert.equal((await scene.describe()).state, 'Stable')
    assert.equal(await new Promise((resolve) => consumer.close(true, resolve)), null)
    assert.equal((await scene.describe()).state, 'Empty')
  })

  test("fallbackMode 'fail' and a missing topic fail the call to consume", async (t) => {
    const scene = await createScene(t, 1)
    const member = create(scene)
    await assert.rejects(member.consume({ topics: [`${scene.topic}-missing`] }), /Unknown topic/)
    await assert.rejects(member.consume({ fallbackMode: 'fail' }), /no committed offset/)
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
})
