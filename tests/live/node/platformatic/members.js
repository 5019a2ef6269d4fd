// Consumers as users make them, and the ways that users read them.
const { Transform, Writable } = require('node:stream')
const { pipeline } = require('node:stream/promises')
const { Consumer } = require('@platformatic/kafka')
const { attach } = require('stickyrack/platformatic')
const { startProxy } = require('../proxy.js')
const { brokers, Witness } = require('../support.js')

/** Longer than a test may take, so a fetch that nothing answers is in flight to its end. */
const ENDLESS_FETCH = { maxWaitTime: 600_000 }

function create(scene, { config, options, onRevoked, stock } = {}) {
  const member = Object.assign(new Witness(), { logs: [] })
  const log = (line) => member.logs.push(line)
  member.consumer = new Consumer({
    clientId: 'scenario',
    bootstrapBrokers: brokers,
    groupId: scene.groupId,
    strict: true,
    // The stock consumer gives up on a new group's coordinator, and is slow to see a rebalance.
    ...(stock && { retries: 10, retryDelay: 200, heartbeatInterval: 200, maxWaitTime: 200 }),
    ...config,
  })
  if (!stock) {
    member.attachment = attach(member.consumer, {
      ...member.listeners(onRevoked),
      logger: { info: log, warn: log },
      ...options,
    })
  }
  scene.cleanups.push(() => member.consumer.close(true))
  member.consume = (more) =>
    member.consumer.consume({
      topics: [scene.topic],
      mode: 'committed',
      fallbackMode: 'earliest',
      ...more,
    })
  return member
}

async function listen(scene, settings, more) {
  const member = create(scene, settings)
  member.stream = await member.consume(more)
  member.stream.on('data', ({ partition, offset }) => member.see(partition, offset))
  return member
}

/** The proxy, and the settings of a consumer behind it. */
async function behindProxy(t, config) {
  const proxy = await startProxy()
  t.after(() => proxy.close())
  return [proxy, { config: { bootstrapBrokers: proxy.brokers, ...config } }]
}

const sink = (handle) =>
  new Writable({
    objectMode: true,
    write: (message, _, done) => handle(message).then(() => done(), done),
  })

const relay = () =>
  new Transform({
    objectMode: true,
    transform: (message, _, done) => setImmediate(done, null, message),
  })

/** Takes any number of records at once, and handles each partition's in order. */
function inTurn(handle) {
  const last = new Map()
  return async (message) => {
    const turn = Promise.resolve(last.get(message.partition)).then(() => handle(message))
    last.set(message.partition, turn)
    await turn
  }
}

/** Each handles one record at a time, and has Node's default buffers. */
const READERS = {
  'for await': async (stream, handle) => {
    for await (const message of stream) await handle(message)
  },
  'pause and resume': (stream, handle) => {
    stream.on('data', (message) => {
      stream.pause()
      handle(message).then(() => stream.resume())
    })
  },
  'an async listener': (stream, handle) => void stream.on('data', inTurn(handle)),
  'a concurrent forEach': (stream, handle) => stream.forEach(inTurn(handle), { concurrency: 4 }),
  pipe: (stream, handle) => void stream.pipe(sink(handle)),
  'chained transforms': (stream, handle) => pipeline(stream, relay(), relay(), sink(handle)),
  'for await over a transform': async (stream, handle) => {
    for await (const message of stream.pipe(relay())) await handle(message)
  },
}

module.exports = { behindProxy, create, ENDLESS_FETCH, listen, READERS, sink }
