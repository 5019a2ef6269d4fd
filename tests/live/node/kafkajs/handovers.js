// What moves, and what does not, when members come and go.
const assert = require('node:assert/strict')
const { mkdtempSync, readFileSync, rmSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join } = require('node:path')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const { assign } = require('stickyrack')
const { attach } = require('stickyrack/kafkajs')
const { admin, createScene, gate, range, until } = require('../support.js')
const { slowMember, start } = require('./members.js')

test('kept partitions flow, seek, stay paused and commit while a rejoin is open', async (t) => {
  const scene = await createScene(t, 8)
  const { topic } = scene
  const run = (member) => ({
    autoCommit: false,
    eachMessage: async ({ partition, message }) => member.see(partition, message.offset),
  })
  const first = await start(scene, { run })
  await first.running
  const slow = await slowMember(scene)
  await until(() => first.held.size === 4 && slow.member.held.size === 4)
  const [flowing, paused, sought] = first.held
  await scene.produce(3)
  await until(() => [...first.held].every((partition) => first.offsets(partition).length === 3))
  await first.consumer.commitOffsets(
    [...first.held].map((partition) => ({ topic, partition, offset: '3' })),
  )
  first.consumer.pause([{ topic, partitions: [paused] }])

  slow.hold = gate(scene)
  const callsBefore = first.calls.length
  const rebalancing = gate(scene)
  first.consumer.on(first.consumer.events.REBALANCING, rebalancing.open)
  const idle = await start(scene, { topics: [await scene.createTopic(1)] })
  await rebalancing.opened
  await scene.produce(2)
  first.consumer.seek({ topic, partition: sought, offset: '1' })
  await until(() => first.offsets(flowing).length === 5)
  await until(
    () => String(first.offsets(sought).slice(-4)) === '1,2,3,4' && first.offsets(sought).length > 5,
  )
  await first.consumer.commitOffsets([{ topic, partition: flowing, offset: '5', metadata: 'm' }])
  assert.equal((await scene.committed())[flowing], 5)
  assert.equal((await scene.describe()).state, 'PreparingRebalance')

  const joinsBefore = first.joins.length
  slow.hold.open()
  await idle.running
  await until(() => first.joins.length > joinsBefore)
  await scene.produce(1)
  await until(() => first.offsets(flowing).length === 6)
  assert.deepEqual(first.offsets(flowing), range(6))
  assert.deepEqual(first.consumer.paused(), [{ topic, partitions: [paused] }])
  assert.deepEqual(first.offsets(paused), range(3))
  assert.deepEqual(first.calls.slice(callsBefore), [])
  first.consumer.resume([{ topic }])
  await until(() => first.offsets(paused).length === 6)
  assert.deepEqual(first.offsets(paused), range(6))
})

test('a commit after every record never fails through joins and leaves', async (t) => {
  const scene = await createScene(t, 4)
  await scene.produce(40)
  const [members, failures] = [[], []]
  const run = (member) => ({
    autoCommit: false,
    partitionsConsumedConcurrently: 4,
    async eachMessage({ topic, partition, message }) {
      member.see(partition, message.offset)
      if (!members[2]?.held.size) await sleep(200)
      const offset = String(Number(message.offset) + 1)
      await member.consumer
        .commitOffsets([{ topic, partition, offset }])
        .catch((error) => failures.push(error))
    },
  })
  members.push(await start(scene, { run }))
  await until(() => members[0].records.length > 0)
  members.push(await start(scene, { run }), await start(scene, { run }))
  await until(() => members.every(({ held }) => held.size > 0))
  await members[0].consumer.disconnect()
  await until(async () => String(await scene.committed()) === '40,40,40,40')
  assert.deepEqual(failures, [])
  assert.equal(members.flatMap(({ records }) => records).length, 160)
})

test('a new partition, a resume and a seek do not wait for a long poll in flight', async (t) => {
  const scene = await createScene(t, 6)
  const { topic } = scene
  const config = { maxWaitTimeInMs: 600_000 }
  const staying = await start(scene, { config })
  const leaving = await start(scene, { config })
  await until(() => staying.held.size === 3 && leaving.held.size === 3)
  await scene.untilCommitted(range(6).fill(0))
  const [partition] = leaving.held
  await leaving.consumer.disconnect()
  await until(() => staying.held.size === 6)
  await scene.produce(1, [partition])
  await until(() => staying.records.length === 1)

  staying.consumer.pause([{ topic, partitions: [partition] }])
  const fetches = staying.fetches
  await scene.produce(1, [partition])
  // This ends the fetch in flight, whether or not that has the paused partition.
  await scene.produce(1, [(partition + 1) % 6])
  await until(() => staying.fetches > fetches && staying.records.length >= 2)
  assert.deepEqual(staying.offsets(partition), [0])
  staying.consumer.resume([{ topic }])
  await until(() => staying.records.length === 3)
  staying.consumer.seek({ topic, partition, offset: '1' })
  await until(() => staying.records.length === 4)
  assert.deepEqual(staying.offsets(partition), [0, 1, 1])
})

test('a partition moves when its batch is done, and the others flow meanwhile', async (t) => {
  const scene = await createScene(t, 6)
  const slow = gate(scene)
  const run = (member) => ({
    partitionsConsumedConcurrently: 7,
    async eachBatch({ batch: { partition, messages }, heartbeat }) {
      member.batches = (member.batches ?? 0) + 1
      if (partition !== member.quick) await slow.opened
      await heartbeat()
      for (const { offset } of messages) member.see(partition, offset)
    },
  })
  const first = await start(scene, { run })
  await first.running
  first.quick = 0
  await scene.produce(2)
  await until(() => first.batches === 6)
  const second = await start(scene)
  await until(() => second.joins.length > 0)
  await scene.produce(1)
  await until(() => first.offsets(0).length === 3)
  assert.equal(second.held.size, 0)

  slow.open()
  await until(() => second.held.size === 3)
  await scene.untilCommitted(range(6).fill(3))
  for (const partition of range(6))
    assert.deepEqual([...first.offsets(partition), ...second.offsets(partition)], range(3))
})

const DROPPING = [
  ['REBALANCING', 'with', {}],
  ['REBALANCING', 'without', { callbacks: false }],
  ['GROUP_JOIN', 'without', { callbacks: false }],
]
for (const [event, having, setup] of DROPPING) {
  test(`a buffer that is dropped on ${event}, ${having} callbacks, loses nothing`, async (t) => {
    const scene = await createScene(t, 2)
    await scene.produce(3)
    let buffer = []
    const prepare = (consumer) =>
      consumer.on(consumer.events[event], () => {
        buffer = []
      })
    const run = () => ({
      autoCommit: false,
      eachMessage: async ({ partition, message }) => buffer.push(`${partition}@${message.offset}`),
    })
    const first = await start(scene, { ...setup, run, prepare })
    await until(() => buffer.length === 6)
    const second = await start(scene)
    await until(() => second.records.length === 3 && first.joins.length >= 3)
    const [kept] = first.joins.at(-1).memberAssignment[scene.topic]
    await scene.produce(1, [kept])
    await until(() => buffer.includes(`${kept}@3`))
    assert.deepEqual(
      buffer.filter((record) => record.startsWith(`${kept}@`)),
      range(4).map((offset) => `${kept}@${offset}`),
    )
  })
}

test("a seek on another member's partition is void when that partition is inherited", async (t) => {
  const scene = await createScene(t, 2)
  const owner = await start(scene)
  await owner.running
  await scene.produce(3)
  await scene.untilCommitted([3, 3])
  const seekTo = (consumer, partition) =>
    consumer.seek({ topic: scene.topic, partition, offset: '0' })
  const heir = await start(scene, {
    prepare: (consumer) => range(2).map((it) => seekTo(consumer, it)),
  })
  await until(() => heir.records.length === 3)
  const [theirs] = owner.held
  seekTo(heir.consumer, theirs)
  await owner.consumer.disconnect()
  await scene.produce(1)
  await scene.untilCommitted([4, 4])
  assert.deepEqual(heir.offsets(theirs), [3])
  assert.deepEqual(heir.offsets(1 - theirs), range(4))
})

test('a retiring member hands over before it leaves, and its consumer can run again', async (t) => {
  const scene = await createScene(t, 2)
  const staying = await start(scene)
  let membersAtRevocation
  const onRevoked = async () => {
    membersAtRevocation = (await scene.describe()).members.length
  }
  const retiring = await start(scene, { onRevoked })
  await until(() => staying.held.size === 1 && retiring.held.size === 1)
  await scene.produce(2)
  await scene.untilCommitted([2, 2])
  const stopped = gate(scene)
  retiring.consumer.on(retiring.consumer.events.STOP, stopped.open)
  await Promise.all([retiring.attachment.retire(), stopped.opened])
  assert.deepEqual([membersAtRevocation, retiring.held.size], [2, 0])
  await until(() => staying.held.size === 2)
  await scene.produce(1)
  await scene.untilCommitted([3, 3])
  assert.equal(staying.records.length + retiring.records.length, 6)

  await retiring.consumer.run({ eachMessage: async () => {} })
  assert.equal(retiring.held.size, 1)
})

test("a static leader that has restarted still watches the others' topics", async (t) => {
  const scene = await createScene(t, 1)
  const theirs = await scene.createTopic(1)
  const leading = { options: { groupInstanceId: 'pod-0' }, config: { metadataMaxAge: 300 } }
  const leader = await start(scene, leading)
  await leader.running
  const other = await start(scene, { topics: [theirs] })
  await other.running
  await leader.consumer.disconnect()
  const successor = await start(scene, leading)
  await successor.running
  assert.equal(successor.joins[0].generationId, other.joins.at(-1).generationId)
  await admin.createPartitions({ topicPartitions: [{ topic: theirs, count: 3 }] })
  await until(() => other.held.size === 3)
})

test('the leader logs, counts and writes a group file; other consumers stay stock', async (t) => {
  const scene = await createScene(t, 4)
  const folder = mkdtempSync(join(tmpdir(), 'stickyrack-'))
  t.after(() => rmSync(folder, { recursive: true }))
  const groupFile = join(folder, 'group.json')
  const [member, stock] = await Promise.all([
    start(scene, {
      options: { groupFile, groupInstanceId: 'pod-é' },
      config: { rackId: 'az-a' },
    }),
    start(scene, { stock: true, config: { groupId: `${scene.groupId}-stock` } }),
  ])
  // The stock consumer's run() also resolves when it has crashed on a slow coordinator.
  await Promise.all([member.running, until(() => stock.joins.length > 0)])
  assert.equal(stock.joins[0].groupProtocol, 'RoundRobinAssigner')
  assert.throws(() => attach(stock.consumer), /before the consumer starts/)

  const group = JSON.parse(readFileSync(groupFile, 'utf8'))
  const [{ id, rack, instance_id }] = group.members
  assert.deepEqual([rack, instance_id], ['az-a', 'pod-é'])
  assert.match(group.topics[scene.topic][0][0], /^az-[abc]$/)
  assert.deepEqual(assign(group).assignment[id], member.joins[0].memberAssignment)
  assert.equal(member.logs.filter((line) => /^stickyrack.*moved/.test(line)).length, 1)
  assert.equal(member.attachment.stats()['rebalance-total'], 1)

  const unwritable = await start(scene, {
    options: { groupFile: join(folder, 'no', 'group.json') },
    config: { groupId: `${scene.groupId}-2` },
  })
  await unwritable.running
  assert.equal(unwritable.held.size, 4)
  assert.match(unwritable.logs.join('\n'), /could not write the group file/)
})
