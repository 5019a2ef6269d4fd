// What needs no broker. tests/live/node has the rest.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Consumer, decodeConsumerProtocolSubscription } = require('@platformatic/kafka')
const { Assignor, assign } = require('stickyrack')
const { attach, partitionAssigner, runWorkers } = require('stickyrack/platformatic')
const { createApplication, refuses } = require('../support.js')

// No test here connects.
const createConsumer = (options) =>
  new Consumer({ clientId: 'c', groupId: 'g', bootstrapBrokers: ['kafka.invalid:1'], ...options })

test('anything but a classic consumer is refused', () => {
  refuses(() => attach({}), 'invalid_input', /needs a Consumer/)
  const brokerAssigned = createConsumer({ groupProtocol: 'consumer' })
  refuses(() => attach(brokerAssigned), 'invalid_option', /broker plugin/)
})

test('a bad option is refused, and attach then works once', () => {
  const consumer = createConsumer()
  refuses(() => attach(consumer, { logger: {} }), 'invalid_option', /logger/)
  refuses(() => attach(consumer, { spread: 'wide' }), 'invalid_option', /wide/)
  assert.equal(attach(consumer).stats()['rebalance-total'], 0)
  refuses(() => attach(consumer), 'invalid_input', /already attached/)
})

test('a stream mode that ignores commits is refused', async () => {
  const consumer = createConsumer()
  attach(consumer)
  for (const mode of ['earliest', 'latest', 'manual']) {
    const refusal = { code: 'invalid_option', message: /fallbackMode/ }
    await assert.rejects(consumer.consume({ topics: ['t'], mode }), refusal)
  }
})

test('workers refuse what is wrong before the consumer starts', async () => {
  const consumer = createConsumer()
  const run = (options) => runWorkers(consumer, () => {}, { topics: ['t'], ...options })
  await assert.rejects(run(), /call attach/)
  attach(consumer)
  await assert.rejects(run({ topics: undefined }), /topics must be an array/)
  await assert.rejects(run({ topics: [] }), /topics must be a list with a topic/)
  await assert.rejects(run({ mode: 'latest' }), /fallbackMode/)
  await assert.rejects(run({ concurency: 4 }), /unknown option "concurency"/)
  await assert.rejects(run({ maxFetches: 1 }), /unknown option "maxFetches"/)
})

test('partitionAssigner refuses to balance by load, which it cannot measure', () => {
  refuses(() => partitionAssigner({ balance: 'load' }), 'invalid_option', /given to attach/)
})

test('a missing library, or another version or shape of it, is refused', (t) => {
  const application = createApplication(t)
  const code = `require('stickyrack/platformatic').attach(globalThis.consumer)`
  assert.match(application.failure(code), /^invalid_input .*is not installed/)
  const attachTo = (version) => {
    application.write(
      'node_modules/@platformatic/kafka/index.js',
      `exports.clientSoftwareVersion = '${version}'
      exports.Consumer = class {}
      globalThis.consumer = new exports.Consumer()`,
    )
    return application.failure(`require('@platformatic/kafka'); ${code}`)
  }
  assert.match(attachTo('1.35.0'), /^invalid_input .*1\.35\.0 is installed.*Node/)
  assert.match(attachTo('2.12.1'), /^invalid_input .*2\.15 or a later.*2\.12\.1 is installed/)
  assert.match(attachTo('3.0.0'), /^invalid_input .*3\.0\.0 is installed/)
  assert.match(attachTo('2.99.0'), /^invalid_input .*has no consume/)
})

test('partitionAssigner agrees with assign, with a broker down and a topic missing', () => {
  const racks = ['x', 'y', null]
  const replicas = { t: [[0, 1], [1], [2, 0], [1, 0]], ü: [[1], [0], []] }
  const group = {
    topics: { t: [], ü: [] },
    members: [
      { id: 'z', rack: 'x', topics: ['t', 'ü', 'gone'], owned: { t: [0, 1, 2], gone: [0] } },
      { id: 'a', rack: 'y', topics: ['ü', 't'], owned: { ü: [0] } },
      { id: 'm', topics: ['t'], owned: {} },
      { id: 'idle', topics: [], owned: {} },
    ],
  }
  const metadata = {
    brokers: new Map([0, 1].map((id) => [id, { rack: racks[id] }])),
    topics: new Map(),
  }
  for (const [name, lists] of Object.entries(replicas)) {
    group.topics[name] = lists.map((ids) => ids.map((id) => racks[id]))
    metadata.topics.set(name, { partitions: lists.map((ids) => ({ replicas: ids })) })
  }
  const members = group.members.map(({ id, rack, topics, owned }) => {
    const lists = Object.entries(owned).map(([topic, partitions]) => ({ topic, partitions }))
    const bytes = new Assignor().subscription({ topics, rack, owned: lists })
    const { userData, ...fields } = decodeConsumerProtocolSubscription(bytes)
    return [id, { ...fields, metadata: userData }]
  })
  for (const strategy of ['cooperative-sticky', 'cooperative-range', 'cooperative-roundrobin']) {
    const results = partitionAssigner({ strategy })('z', new Map(members), new Set(), metadata)
    const actual = results.map(({ memberId, assignments }) => [
      memberId,
      Object.fromEntries(Array.from(assignments, ([name, { partitions }]) => [name, partitions])),
    ])
    assert.deepEqual(Object.fromEntries(actual), assign(group, { strategy }).assignment)
  }
})

test('partitionAssigner refuses what the hook cannot honour', () => {
  refuses(() => partitionAssigner({ strategy: 'range' }), 'invalid_option', /cooperative/)
  refuses(() => partitionAssigner({ weight: 5 }), 'invalid_option', /attach/)
  refuses(() => partitionAssigner({ host: 'pod-0' }), 'invalid_option', /attach/)
})
