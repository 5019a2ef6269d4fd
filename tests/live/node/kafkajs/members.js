// The kafkajs consumers of the scenarios. Their settings are the defaults unless a test gives others.
const { Kafka, logLevel } = require('kafkajs')
const { attach } = require('stickyrack/kafkajs')
const { startProxy } = require('../proxy.js')
const { brokers, Witness } = require('../support.js')

/** A consumer that has subscribed, and does not run yet. */
async function create(scene, setup = {}) {
  const { client, config, options, onRevoked, topics, stock, callbacks = true } = setup
  const member = Object.assign(new Witness(), { logs: [], joins: [], crashes: [], fetches: 0 })
  const kafka = new Kafka({
    brokers,
    connectionTimeout: 10_000,
    logLevel: logLevel.INFO,
    logCreator: () => (entry) => member.logs.push(entry.log.message),
    ...client,
  })
  const consumer = kafka.consumer({ groupId: scene.groupId, ...config })
  const listeners = callbacks ? member.listeners(onRevoked) : {}
  Object.assign(member, { consumer })
  if (!stock) member.attachment = attach(consumer, { ...listeners, ...options })
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => member.joins.push(payload))
  consumer.on(consumer.events.CRASH, ({ payload }) => member.crashes.push(payload))
  consumer.on(consumer.events.FETCH, () => member.fetches++)
  scene.cleanups.push(() => consumer.disconnect())
  await consumer.subscribe({ topics: topics ?? [scene.topic], fromBeginning: true })
  return member
}

/** Starts a consumer, and leaves the promise of its `run()` in `running`. */
async function start(scene, { run, prepare, ...setup } = {}) {
  const member = await create(scene, setup)
  const { consumer } = member
  const eachMessage = async ({ partition, message }) => member.see(partition, message.offset)
  member.running = consumer.run(run?.(member) ?? { eachMessage })
  prepare?.(consumer)
  return member
}

/** A member that, being eager, holds a rebalance open in its revoke callback. */
async function slowMember(scene) {
  const slow = { hold: undefined }
  const options = { migrating: true }
  slow.member = await start(scene, { options, onRevoked: () => slow.hold?.opened })
  return slow
}

async function proxyFor(scene) {
  const proxy = await startProxy()
  scene.cleanups.push(() => proxy.close())
  return proxy
}

module.exports = { create, proxyFor, slowMember, start }
