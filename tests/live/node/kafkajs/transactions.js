// Transactional input, and offsets that are committed by a transaction.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { createScene, gate, range, until } = require('../support.js')
const { start } = require('./members.js')

test('aborted records are skipped, and offsets can be sent in a transaction', async (t) => {
  const scene = await createScene(t, 1)
  const sender = await scene.transaction()
  for (const end of ['abort', 'commit']) {
    const transaction = await sender.transaction()
    await scene.produce(2, [0], scene.topic, transaction)
    await transaction[end]()
  }
  const run = (member) => ({
    autoCommit: false,
    async eachBatch({ batch, resolveOffset, uncommittedOffsets }) {
      for (const { offset } of batch.messages) member.see(0, offset)
      resolveOffset(batch.lastOffset())
      const transaction = await sender.transaction()
      await transaction.sendOffsets({ consumerGroupId: scene.groupId, ...uncommittedOffsets() })
      await transaction.commit()
    },
  })
  const member = await start(scene, { run })
  await until(async () => (await scene.committed())[0] >= 5)
  assert.deepEqual(member.offsets(0), [3, 4])
})

/** Copies each batch to `output`, in one transaction with its offsets. */
async function copier(scene, output) {
  const sender = await scene.transaction()
  const run = (member) => ({
    autoCommit: false,
    async eachMessage({ topic, partition, message: { offset } }) {
      const transaction = await sender.transaction()
      await transaction.send({ topic: output, messages: [{ value: `${partition}@${offset}` }] })
      const partitions = [{ partition, offset: String(Number(offset) + 1) }]
      await transaction.sendOffsets({
        consumerGroupId: scene.groupId,
        topics: [{ topic, partitions }],
      })
      await transaction.commit()
      member.see(partition, offset)
    },
  })
  return start(scene, { run })
}

test('transactions put each record in the output once, through joins and leaves', async (t) => {
  const scene = await createScene(t, 3)
  const output = await scene.createTopic(1)
  let produced = 0
  const churn = async (member, change) => {
    await scene.produce(2)
    produced += 2
    await change?.()
    const count = member.records.length
    await scene.produce(1)
    produced += 1
    await until(() => member.records.length > count)
  }
  const members = [await copier(scene, output)]
  await churn(members[0])
  members.push(await copier(scene, output))
  await churn(members[1], () => until(() => members[1].held.size > 0))
  await churn(members[1], () => members[0].attachment.retire())
  members.push(await copier(scene, output))
  await churn(members[2], () => members[1].consumer.disconnect())
  await scene.untilCommitted(range(3).fill(produced))

  const copies = []
  const run = () => ({ eachMessage: async ({ message }) => copies.push(String(message.value)) })
  await start(scene, { topics: [output], run, config: { groupId: `${scene.groupId}-output` } })
  const expected = range(3).flatMap((partition) =>
    range(produced).map((it) => `${partition}@${it}`),
  )
  await until(() => expected.every((record) => copies.includes(record)))
  assert.deepEqual(copies.sort(), expected.sort())
  assert.deepEqual(
    members.flatMap(({ crashes }) => crashes),
    [],
  )
})

test("a new owner waits for the last owner's open transaction", async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  const transaction = await (await scene.transaction()).transaction()
  const topics = [{ topic: scene.topic, partitions: [{ partition: 0, offset: '2' }] }]
  await transaction.sendOffsets({ consumerGroupId: scene.groupId, topics })
  const asked = gate(scene)
  const prepare = (consumer) =>
    consumer.on(
      consumer.events.REQUEST,
      ({ payload }) => payload.apiName === 'OffsetFetch' && asked.open(),
    )
  const member = await start(scene, { prepare })
  await asked.opened
  await transaction.commit()
  await scene.untilCommitted([3])
  assert.deepEqual(member.offsets(0), [2])
})
