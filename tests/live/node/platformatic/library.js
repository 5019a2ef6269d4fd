// What a program sees of the library besides its records. The stock consumer is the control.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const library = require('@platformatic/kafka')
const { brokers, createScene, range, unique, until } = require('../support.js')
const { create, listen } = require('./members.js')

const { jsonDeserializer, Producer, stringDeserializer, stringSerializers } = library

async function produce(scene, values) {
  const producer = new Producer({
    clientId: 'scenario',
    bootstrapBrokers: brokers,
    serializers: stringSerializers,
    compression: 'gzip',
  })
  const messages = values.map((value, index) => ({
    topic: scene.topic,
    key: `key ${index}`,
    value,
    headers: { index: String(index) },
  }))
  await producer.send({ messages }).finally(() => producer.close())
}

const deserializers = {
  key: stringDeserializer,
  value: jsonDeserializer,
  headerKey: stringDeserializer,
}

const DECODINGS = {
  bytes: {},
  'a skipped record': { deserializers, onDeserializationError: () => 'skip' },
  'a degraded record': { deserializers, onDeserializationError: () => 'continue' },
  onCorruptedMessage: { deserializers, onCorruptedMessage: () => false },
  'a hook': {
    deserializers,
    onDeserializationError: () => 'continue',
    async beforeDeserialization(_payload, type, message) {
      if (message.offsetDelta === 2 && type === 'headerValue') throw new Error('no schema')
      if (message.offsetDelta === 0)
        message.metadata = { seen: [...(message.metadata?.seen ?? []), type] }
    },
  },
}

test("messages are the stock consumer's", async (t) => {
  const scene = await createScene(t, 1)
  await produce(scene, ['{"a":1}', 'not json', '[2]', '3'])
  const members = [true, false].map((stock) =>
    create(scene, { stock, config: { groupId: unique('group') } }),
  )
  for (const [name, options] of Object.entries(DECODINGS)) {
    const [stock, ours] = await Promise.all(
      members.map(async (member) => {
        const stream = await member.consume({ ...options, autocommit: false, maxFetches: 1 })
        return (await stream.toArray()).map((message) => {
          const { consumer, ...metadata } = message.metadata
          const { groupId, memberId, generationId, coordinatorId } = member.consumer
          assert.deepEqual({ ...consumer }, { groupId, memberId, generationId, coordinatorId })
          const json = { ...message.toJSON(), metadata }
          return { ...message, metadata, commit: typeof message.commit, toJSON: json }
        })
      }),
    )
    assert.ok(stock.length >= 3, name)
    assert.deepEqual(ours, stock, name)
  }
})

test('a record that cannot be deserialized fails the stream, after those before it', async (t) => {
  const scene = await createScene(t, 1)
  await produce(scene, ['0', '1', 'not json', '3'])
  const member = create(scene)
  await assert.rejects(async () => {
    for await (const { value } of await member.consume({ deserializers })) member.see(0, value)
  }, /Failed to deserialize/)
  await scene.untilCommitted([2])
  assert.deepEqual(member.offsets(0), range(2))
})

/** As much of prom-client as the library uses. */
function createMetrics() {
  const values = new Map()
  const known = new Map()
  class Metric {
    labelNames = []
    constructor({ name }) {
      known.set(name, this)
      const add = (more) => values.set(name, (values.get(name) ?? 0) + more)
      this.labels = () => ({ inc: () => add(1), dec: () => add(-1), observe: () => add(1) })
    }
  }
  const client = { Counter: Metric, Gauge: Metric, Histogram: Metric }
  return [{ client, registry: { getSingleMetric: (name) => known.get(name) } }, values]
}

const CHANNELS = ['Group', 'Heartbeat', 'Receives', 'Fetches', 'Consumes', 'Commits']
const EVENTS = ['group:join', 'group:leave', 'heartbeat:start', 'heartbeat:end', 'lag']

test("events, diagnostics and metrics are the stock consumer's", async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(3)
  const observe = async (stock) => {
    const [metrics, values] = createMetrics()
    const member = create(scene, { stock, config: { groupId: unique('group'), metrics } })
    const { consumer } = member
    const seen = new Set()
    for (const name of CHANNELS) {
      const channel = library[`consumer${name}Channel`].asyncEnd
      const note = ({ client, operation }) =>
        client === consumer && seen.add(`${name} ${operation}`)
      channel.subscribe(note)
      t.after(() => channel.unsubscribe(note))
    }
    for (const event of EVENTS) consumer.on(`consumer:${event}`, () => seen.add(event))
    const stream = await member.consume()
    for (const event of ['fetch', 'autocommit', 'data', 'end', 'close'])
      stream.on(event, () => seen.add(event))
    await until(() => seen.has('autocommit') && seen.has('heartbeat:end'))
    const topics = [scene.topic]
    await until(async () => (await consumer.getLag({ topics })).get(scene.topic)[0] === 0n)
    const state = {
      active: [
        consumer.isActive(),
        consumer.isConnected(),
        stream.isActive(),
        stream.isConnected(),
      ],
      streams: consumer.streamsCount,
      offsets: [stream.offsetsToFetch, stream.offsetsCommitted].map((it) => new Map(it)),
      committed: await consumer.listCommittedOffsets({ topics: consumer.assignments }),
      metrics: {
        ...Object.fromEntries(values),
        kafka_consumers_lags: values.has('kafka_consumers_lags'),
      },
    }
    await consumer.close(true)
    await until(() => seen.has('group:leave'))
    return { ...state, seen: [...seen].sort() }
  }
  const [stock, ours] = await Promise.all([observe(true), observe(false)])
  assert.equal(stock.metrics.kafka_consumed_messages, 3)
  assert.deepEqual(ours, stock)
})

test('a heartbeat interval left at its default is shortened, and any other is kept', async (t) => {
  const scene = await createScene(t, 2)
  const beats = [0, 0]
  for (const [index, config] of [{}, { heartbeatInterval: 2900 }].entries()) {
    const { consumer } = await listen(scene, { config: { ...config, groupId: unique('group') } })
    consumer.on('consumer:heartbeat:end', () => beats[index]++)
  }
  // The burst that follows a join is over by then.
  await sleep(4000)
  beats.fill(0)
  const since = performance.now()
  const mostAtFullInterval = () => (performance.now() - since) / 2900 + 2
  await until(() => beats[0] > mostAtFullInterval() + 2)
  assert.ok(beats[1] <= mostAtFullInterval())
})

test('an option that is undefined has its default', async (t) => {
  const scene = await createScene(t, 1)
  await scene.produce(1)
  const names = ['heartbeatInterval', 'sessionTimeout', 'rebalanceTimeout', 'metadataMaxAge']
  const config = Object.fromEntries(names.map((name) => [name, undefined]))
  const member = await listen(scene, { config })
  await until(() => member.records.length === 1)
})

test('records of an aborted transaction are not delivered', async (t) => {
  const scene = await createScene(t, 1)
  const transaction = await (await scene.transaction()).transaction()
  await scene.produce(2, [0], scene.topic, transaction)
  await transaction.abort()
  await scene.produce(1)
  const member = await listen(scene)
  await until(async () => (await scene.committed())[0] === 4)
  assert.equal(member.records.length, 1)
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

test("fallbackMode 'fail' and a missing topic fail the call to consume", async (t) => {
  const scene = await createScene(t, 1)
  const member = create(scene)
  await assert.rejects(member.consume({ topics: [`${scene.topic}-missing`] }), /Unknown topic/)
  await assert.rejects(member.consume({ fallbackMode: 'fail' }), /no committed offset/)
})
