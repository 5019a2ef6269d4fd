const { setTimeout: sleep } = require('node:timers/promises')
const { Consumer, findErrorBy } = require('@platformatic/kafka')
const {
  attachOptions,
  check,
  derivedEvents,
  emit,
  fatal,
  log,
  obey,
  Progress,
  readArguments,
  work,
  workerOptions,
} = require('./program.js')

const args = readArguments({})
const isClassic = args.protocol === 'classic'
const isAttached = isClassic && !args.stock

function classicOptions() {
  const names = ((args.stock ? args.strategy : args.stock_strategy) ?? 'roundrobin').split(',')
  const versions = { roundrobin: 1, 'cooperative-sticky': 3 }
  for (const name of names) check(name in versions, name)
  return {
    protocols: names.map((name) => ({ name, version: versions[name] })),
    // The stock client takes `undefined` for an interval of 1 ms.
    ...(args.heartbeat_ms && { heartbeatInterval: args.heartbeat_ms }),
  }
}

const consumer = new Consumer({
  clientId: args.name,
  bootstrapBrokers: args.bootstrap,
  groupId: args.group,
  groupInstanceId: args.instance_id,
  clientRack: args.rack,
  // The library refuses a session that is longer than the rebalance timeout.
  rebalanceTimeout: Math.max(args.rebalance_ms, args.session_ms),
  sessionTimeout: args.session_ms,
  metadataMaxAge: args.metadata_ms,
  maxWaitTime: args.fetch_wait_ms,
  ...(args.isolation && { isolationLevel: args.isolation === 'read_committed' ? 1 : 0 }),
  // The stock client gives up on a coordinator that loads, and on a broker that restarts.
  ...(!isAttached && { retries: 10, retryDelay: 250 }),
  ...(isClassic
    ? classicOptions()
    : { groupProtocol: 'consumer', groupRemoteAssignor: args.remote_assignor }),
})

const progress = new Progress((offsets) =>
  consumer.commit({
    offsets: offsets.map(([topic, partition, next]) => ({
      topic,
      partition,
      offset: BigInt(next),
      leaderEpoch: -1,
    })),
  }),
)

let attachment
if (isAttached) {
  const { attach } = require('stickyrack/platformatic')
  attachment = attach(consumer, { ...attachOptions(progress), logger: { info: log, warn: log } })
} else {
  check(args.revoke_ms === 0, 'revoke_ms')
  // The stock client has no callbacks; the earliest sign of a change is this field.
  const hold = derivedEvents((partitions) =>
    progress.commit().then(() => progress.forget(partitions)),
  )
  let assignments = null
  Object.defineProperty(consumer, 'assignments', {
    get: () => assignments,
    set(value) {
      assignments = value
      hold(value ?? [])
      if (!isClassic && !isStopping)
        emit('joined', { generation: null, member_id: consumer.memberId })
    },
  })
  const isEager = isClassic && !args.strategy?.startsWith('cooperative-sticky')
  if (isEager) consumer.on('consumer:group:rebalance', () => hold([]))
}

consumer.on('error', fatal)
consumer.on('consumer:group:join', ({ generationId, memberId, protocol }) =>
  emit('joined', { generation: generationId ?? null, member_id: memberId, protocol }),
)

/** The client fails a stream that names a missing topic, so the program reads only the others. */
async function existingTopics() {
  const exists = (topic) =>
    consumer.metadata({ topics: [topic], forceUpdate: true, retries: 0 }).then(
      () => true,
      (error) => !error.message.startsWith('Unknown topic'),
    )
  const found = await Promise.all(args.topics.map(exists))
  return args.topics.filter((_, index) => found[index])
}

let isStopping = false
let stream
let inHand

async function readOneStream() {
  const topics = await existingTopics()
  if (topics.length === 0 || isStopping) return
  const options = {
    topics,
    mode: 'committed',
    fallbackMode: 'earliest',
    autocommit: args.commit === 'auto' && (args.commit_ms ?? true),
  }
  if (args.workers !== undefined) return readWithWorkers(options)
  stream = await consumer.consume(options)
  const watch = setInterval(async () => {
    if (topics.length === args.topics.length) return
    if ((await existingTopics()).length > topics.length) await closeStream()
  }, args.metadata_ms)
  try {
    for await (const { topic, partition, offset } of stream) {
      inHand = progress.process(topic, partition, Number(offset))
      await inHand
    }
  } finally {
    clearInterval(watch)
    await progress.commit()
  }
}

async function readWithWorkers(options) {
  const { runWorkers } = require('stickyrack/platformatic')
  const restart = new AbortController()
  const watch = setInterval(async () => {
    if (options.topics.length === args.topics.length) return
    if ((await existingTopics()).length > options.topics.length) restart.abort()
  }, args.metadata_ms)
  await runWorkers(
    consumer,
    ({ topic, partition, offset, key }) => work(topic, partition, offset, key),
    { ...options, ...workerOptions(), signal: restart.signal },
  ).finally(() => clearInterval(watch))
}

async function closeStream() {
  const closed = stream?.close()
  await inHand
  await closed
}

async function stop() {
  isStopping = true
  if (!isAttached) {
    await closeStream()
    await progress.commit()
  }
  await consumer.close(true)
}

function retire() {
  isStopping = true
  return attachment.retire()
}

async function main() {
  obey({ stop, retire, stats: () => attachment.stats() })
  while (!isStopping) {
    await readOneStream().catch((error) => {
      if (error.name === 'StickyrackError' || findErrorBy(error, 'fencedInstanceId', true))
        fatal(error)
      console.error('the stream failed:', error)
    })
    await sleep(200)
  }
}

main().catch(fatal)
