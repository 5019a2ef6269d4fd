// What `attach` checks before any broker is needed. tests/live/node has the rest.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Kafka, logLevel } = require('kafkajs')
const { attach, runWorkers } = require('stickyrack/kafkajs')
const { createApplication, refuses } = require('./support.js')

const kafka = new Kafka({ brokers: [] })
const createConsumer = () => kafka.consumer({ groupId: 'g' })

test('anything but a consumer is refused', () => {
  for (const other of [undefined, {}, kafka, kafka.admin()]) {
    refuses(() => attach(other), 'invalid_input', /needs a consumer of kafkajs 2\.2\.4/)
  }
})

test('a bad option is refused, and attach then works once', () => {
  const consumer = createConsumer()
  const bad = [
    [{ strategy: 'RoundRobinAssigner' }, /unknown strategy/],
    [{ rack: 'az-a' }, /unknown option "rack"/],
    [{ groupInstanceId: '' }, /groupInstanceId/],
    [{ groupFile: 1 }, /groupFile/],
    [{ migrating: 'false' }, /migrating/],
    [{ onPartitionsLost: true }, /onPartitionsLost/],
    [{ strategy: 'range', weight: 5 }, /cannot honour weight/],
    [{ balance: 'load', strategy: 'range' }, /cannot honour balance=load/],
    [{ balance: 'load', loadWindowMs: 1.5 }, /^loadWindowMs "1.5" is not a whole number/],
    [{ balance: 'load', load_window_ms: 500 }, /unknown option "load_window_ms".* loadWindowMs/],
    [{ balance: 'load', costs: new Map([['a', 2]]) }, /costs must be an object/],
    [{ balance: 'load', costs: { a: '2' } }, /costs\.a must be a number/],
    [{ balance: 'load', costs: { 'a:1,b': 2 } }, /a key of costs must be a topic's name/],
    [{ costs: { a: 2 } }, /costs need balance=load/],
  ]
  for (const [options, message] of bad) {
    refuses(() => attach(consumer, options), 'invalid_option', message)
  }
  assert.equal(attach(consumer).stats()['rebalance-total'], 0)
  refuses(() => attach(consumer), 'invalid_input', /already attached/)
})

test('workers refuse what is wrong before the consumer starts', async () => {
  const consumer = createConsumer()
  const handle = () => {}
  await assert.rejects(runWorkers(consumer, handle), { code: 'invalid_input', message: /attach/ })
  attach(consumer)
  await assert.rejects(runWorkers(consumer, {}), /the handler must be a function/)
  const bad = [
    [{ concurrency: 0 }, /^concurrency "0" is not a whole number/],
    [{ concurrency: '4' }, /concurrency must be a number/],
    [{ order: 'topic' }, /unknown order/],
    [{ maxRecords: 1.5 }, /^maxRecords "1.5"/],
    [{ maxBytes: -1 }, /^maxBytes "-1"/],
    [{ max_records: 5 }, /unknown option "max_records".* maxRecords/],
    [{ onFailure: 'skip' }, /onFailure must be a function/],
    [{ signal: new AbortController() }, /signal must be an AbortSignal/],
  ]
  for (const [options, message] of bad)
    await assert.rejects(runWorkers(consumer, handle, options), { code: 'invalid_option', message })
  await runWorkers(consumer, handle, { signal: AbortSignal.abort() })
  assert.throws(() => consumer.resume([]), /consumer#run must be called first/)
})

test('a setting that the member cannot use is a crash that names it', async () => {
  const silent = new Kafka({ brokers: [], logLevel: logLevel.NOTHING })
  const bad = [
    [{ sessionTimeout: '30s' }, /session timeout .* not NaN/],
    [{ rebalanceTimeout: -1 }, /rebalance timeout .* not -1/],
  ]
  for (const [settings, message] of bad) {
    const consumer = silent.consumer({ groupId: 'g', ...settings })
    attach(consumer)
    const crashes = []
    consumer.on(consumer.events.CRASH, ({ payload }) => crashes.push(payload))
    await consumer.run({ eachMessage: async () => {} })
    const [{ error, restart }] = crashes
    assert.deepEqual([crashes.length, error.code, restart], [1, 'invalid_option', false])
    assert.match(error.message, message)
  }
})

test('retire() resolves at once for a consumer that is not running', async () => {
  const silent = new Kafka({ brokers: [], logLevel: logLevel.NOTHING })
  assert.equal(await attach(silent.consumer({ groupId: 'g' })).retire(), undefined)
})

test('another copy, shape or version of kafkajs is refused', (t) => {
  const application = createApplication(t)
  const attachTo = (library, change = '') =>
    application.failure(`${change}
      const kafka = new (require('${library}').Kafka)({ brokers: [] })
      require('stickyrack/kafkajs').attach(kafka.consumer({ groupId: 'g' }))`)
  application.copy('node_modules/kafkajs', 'node_modules/other')
  assert.match(attachTo('other'), /^invalid_input .*kafkajs is not installed/)
  application.copy('node_modules/kafkajs')
  assert.equal(attachTo('kafkajs'), '')
  assert.match(attachTo('other'), /^invalid_input .*another copy/)
  const removal = "delete require('kafkajs/src/consumer/runner').prototype.handleBatch"
  assert.match(attachTo('kafkajs', removal), /^invalid_input .*has no handleBatch/)
  application.write('node_modules/kafkajs/package.json', '{ "version": "2.2.3" }')
  assert.match(attachTo('kafkajs'), /^invalid_input .*kafkajs 2\.2\.3 is installed/)
})
