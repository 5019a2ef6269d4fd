const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Producer, stringSerializers } = require('@platformatic/kafka')
const { brokers, createScene, gate, range, unique, until } = require('../support.js')
const { create, listen } = require('./members.js')

function createProducer(scene) {
  const producer = new Producer({
    clientId: 'scenario',
    bootstrapBrokers: brokers,
    serializers: stringSerializers,
    idempotent: true,
    transactionalId: unique('txn'),
    retries: 50,
    retryDelay: 100,
  })
  scene.cleanups.push(() => producer.close())
  return producer
}

async function begin(producer, { consumer }, topic, messages) {
  const transaction = await producer.beginTransaction()
  const copies = messages.map(({ partition, offset }) => ({
    topic,
    value: `${partition}:${offset}`,
  }))
  await transaction.send({ messages: copies })
  await transaction.addConsumer(consumer)
  return transaction
}

/** What a reader of committed records finds, once `count` have come. */
async function readOutput(scene, topic, count) {
  const reader = create(scene, { config: { groupId: unique('group') } })
  const values = []
  const stream = await reader.consume({ topics: [topic] })
  stream.on('data', ({ value }) => values.push(String(value)))
  const lag = async () => (await reader.consumer.getLag({ topics: [topic] })).get(topic)[0]
  await until(async () => values.length >= count && (await lag()) === 0n)
  return values.sort()
}

const labels = (partitions, count) =>
  range(partitions)
    .flatMap((partition) => range(count).map((offset) => `${partition}:${offset}`))
    .sort()

test('a program with no abort handler copies each record once while members come and go', async (t) => {
  const scene = await createScene(t, 4)
  const output = await scene.createTopic(1)
  const start = () => {
    const [member, producer] = [create(scene), createProducer(scene)]
    const copy = async () => {
      for await (const message of await member.consume({ autocommit: false })) {
        const transaction = await begin(producer, member, output, [message])
        await transaction.addOffset(message)
        await transaction.commit()
        member.see(message.partition, message.offset)
      }
    }
    return Object.assign(member, { copying: copy() })
  }
  let count = 0
  // Every member has a backlog, so that each rebalance meets open transactions.
  const flow = async (member) => {
    const [before, failed] = [member.records.length, member.copying.then(assert.fail)]
    failed.catch(() => {})
    await scene.produce(4)
    count += 4
    await Promise.race([failed, until(() => member.records.length > before)])
  }
  const first = start()
  await flow(first)
  const [second, third] = [start(), start()]
  await until(() => second.held.size > 0 && third.held.size > 0)
  await flow(second)
  await first.attachment.retire()
  await flow(third)
  await second.consumer.close(true)
  await flow(third)
  await until(async () => (await scene.committed()).every((offset) => offset === count))
  await third.consumer.close(true)
  await Promise.all([first, second, third].map(({ copying }) => copying))
  assert.deepEqual(await readOutput(scene, output, 4 * count), labels(4, count))
})

test("a member's first transaction waits for a join that is under way", async (t) => {
  const scene = await createScene(t, 2)
  const output = await scene.createTopic(1)
  const [member, producer] = [create(scene), createProducer(scene)]
  const records = (await member.consume({ autocommit: false }))[Symbol.asyncIterator]()
  let hold
  const slow = await listen(scene, { options: { migrating: true }, onRevoked: () => hold?.opened })
  await until(() => member.held.size === 1 && slow.held.size === 1)
  await scene.produce(1, [...member.held])
  const { value: message } = await records.next()
  hold = gate(scene)
  const joined = member.consumer.joinGroup()
  await until(async () => (await scene.describe()).state === 'PreparingRebalance')
  const before = message.metadata.consumer.generationId
  const transaction = await begin(producer, member, output, [message])
  const added = transaction.addOffset(message).then(() => message.metadata.consumer.generationId)
  hold.open()
  assert.ok((await added) > before)
  await transaction.commit()
  await Promise.all([joined, records.return()])
  await until(async () => (await scene.committed())[message.partition] === 1)
})

test('a batch with a moved partition is fenced, and its other records come again', async (t) => {
  const scene = await createScene(t, 2)
  const output = await scene.createTopic(1)
  await scene.produce(2)
  const [member, producer] = [create(scene), createProducer(scene)]
  const batch = []
  ;(await member.consume({ autocommit: false })).on('data', (message) => batch.push(message))
  await until(() => batch.length === 4)
  const other = await listen(scene, {}, { autocommit: false })
  await until(() => other.records.length === 2)

  const messages = batch.splice(0)
  const transaction = await begin(producer, member, output, messages)
  const last = (held) => messages.findLast(({ partition }) => held.has(partition))
  await transaction.addOffset(last(member.held))
  await assert.rejects(transaction.addOffset(last(other.held)), (error) =>
    Boolean(error.findBy('apiId', 'ILLEGAL_GENERATION')),
  )
  await transaction.abort()
  await until(() => batch.length === 2)
  const [kept] = member.held
  assert.deepEqual(
    batch.map(({ partition, offset }) => [partition, offset]),
    [
      [kept, 0n],
      [kept, 1n],
    ],
  )
})
