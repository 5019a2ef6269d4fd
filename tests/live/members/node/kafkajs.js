// Further keys: handler=message|batch|resolving-batch, concurrency=N.
const { Kafka, logLevel } = require('kafkajs')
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

const args = readArguments({ handler: 'message', concurrency: 1 })
check(args.client === 'kafkajs' && args.protocol === 'classic', 'that client or protocol')
const stockStrategy = (args.stock ? args.strategy : args.stock_strategy) ?? 'RoundRobinAssigner'
check(stockStrategy === 'RoundRobinAssigner', stockStrategy)

const kafka = new Kafka({
  clientId: args.name,
  brokers: args.bootstrap,
  connectionTimeout: 10000,
  logLevel: logLevel.INFO,
  logCreator: () => (entry) => {
    const { message, timestamp, logger, ...fields } = entry.log
    if (message.startsWith('stickyrack')) log(message)
    else console.error(timestamp, entry.label, message, JSON.stringify(fields))
  },
})
const consumer = kafka.consumer({
  groupId: args.group,
  rackId: args.rack,
  sessionTimeout: args.session_ms,
  heartbeatInterval: args.heartbeat_ms,
  rebalanceTimeout: args.rebalance_ms,
  metadataMaxAge: args.metadata_ms,
  maxWaitTimeInMs: args.fetch_wait_ms,
  allowAutoTopicCreation: false,
  readUncommitted: args.isolation === 'read_uncommitted',
})

// Stock kafkajs cannot wait for a revoke callback; only its auto-commit covers a rebalance.
if (args.stock) args.commit = 'auto'
const progress = new Progress((offsets) =>
  consumer.commitOffsets(
    offsets.map(([topic, partition, next]) => ({ topic, partition, offset: String(next) })),
  ),
)

let attachment
if (args.stock) {
  check(args.instance_id === undefined && args.revoke_ms === 0, 'instance_id or revoke_ms')
  const hold = derivedEvents()
  consumer.on(consumer.events.REBALANCING, () => hold([]))
  consumer.on(consumer.events.STOP, () => hold([]))
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) =>
    hold(
      Object.entries(payload.memberAssignment).map(([topic, partitions]) => ({
        topic,
        partitions,
      })),
    ),
  )
} else {
  const { attach } = require('stickyrack/kafkajs')
  attachment = attach(consumer, { ...attachOptions(progress), groupInstanceId: args.instance_id })
}

consumer.on(consumer.events.GROUP_JOIN, ({ payload }) =>
  emit('joined', {
    generation: payload.generationId ?? null,
    member_id: payload.memberId,
    protocol: payload.groupProtocol,
  }),
)
consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || fatal(payload.error))
consumer.on(consumer.events.COMMIT_OFFSETS, ({ payload }) => {
  if (args.commit === 'manual') return
  const offsets = payload.topics.flatMap(({ topic, partitions }) =>
    partitions.map(({ partition, offset }) => [topic, Number(partition), Number(offset)]),
  )
  emit('committed', { offsets })
})

const HANDLERS = {
  message: {
    eachMessage: ({ topic, partition, message }) =>
      progress.process(topic, partition, Number(message.offset)),
  },
  batch: {
    async eachBatch({ batch, heartbeat }) {
      for (const message of batch.messages) {
        await progress.process(batch.topic, batch.partition, Number(message.offset))
        await heartbeat()
      }
    },
  },
  'resolving-batch': {
    eachBatchAutoResolve: false,
    async eachBatch({ batch, heartbeat, resolveOffset, isRunning, isStale }) {
      for (const message of batch.messages) {
        if (!isRunning() || isStale()) break
        await progress.process(batch.topic, batch.partition, Number(message.offset))
        resolveOffset(message.offset)
        await heartbeat()
      }
    },
  },
}

function readWithWorkers() {
  const { runWorkers } = require('stickyrack/kafkajs')
  // With workers, any commit is one of what they have finished.
  if (args.commit_ms) setInterval(() => consumer.commitOffsets([]).catch(() => {}), args.commit_ms)
  return runWorkers(
    consumer,
    ({ topic, partition, message }) => work(topic, partition, message.offset, message.key),
    workerOptions(),
  )
}

async function main() {
  obey({
    stop: () => consumer.disconnect(),
    stats: () => attachment.stats(),
    retire: () => attachment.retire(),
  })
  await consumer.connect()
  for (const topic of args.topics) {
    // A topic that does not exist yet stays subscribed.
    await consumer.subscribe({ topic, fromBeginning: true }).catch((error) => {
      if (error.type !== 'UNKNOWN_TOPIC_OR_PARTITION') throw error
    })
  }
  if (args.workers !== undefined) return readWithWorkers()
  await consumer.run({
    autoCommit: args.commit === 'auto',
    autoCommitInterval: args.commit_ms,
    partitionsConsumedConcurrently: args.concurrency,
    ...HANDLERS[args.handler],
  })
}

main().catch(fatal)
