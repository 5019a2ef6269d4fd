import '../unbundled.js'
import type { Consumer, ConsumerRunConfig, EachMessagePayload } from 'kafkajs'
import { checkName } from '../checks.js'
import { type Deferred, deferred } from '../group/async.js'
import { claim, workersOf } from '../group/claim.js'
import { Job } from '../group/job.js'
import { Membership } from '../group/membership.js'
import { checkOptionsObject } from '../options.js'
import type { Attachment, AttachOptions, WorkerOptions } from '../types.js'
import { type Internals, loadInternals, type Runner } from './internals.js'
import { Takeover } from './takeover.js'

export type { Attachment, WorkerOptions }

export interface KafkajsOptions extends AttachOptions {
  /** Makes the member static: it keeps its partitions over a restart within the session timeout. */
  groupInstanceId?: string
}

function isRunning(consumer: Consumer): boolean {
  try {
    consumer.resume([])
    return true
  } catch {
    return false
  }
}

/**
 * A consumer keeps its Runner in a closure, and builds a new one at each start, also after a crash.
 * It logs "Starting" and then calls `start` within the same tick, so the prototype is changed for
 * that one call, and no other consumer can meet it.
 */
function onEachStart(
  consumer: Consumer,
  { Runner }: Internals,
  start: (runner: Runner) => Promise<void>,
): void {
  const logger = consumer.logger()
  const { info } = logger
  logger.info = (message, fields) => {
    info(message, fields)
    if (message !== 'Starting') return
    const stock = Runner.prototype.start
    const restore = (): unknown => Object.assign(Runner.prototype, { start: stock })
    Runner.prototype.start = function (this: Runner) {
      restore()
      return start(this)
    }
    // In case a constructor throws before `start`.
    queueMicrotask(restore)
  }
}

/** Makes a kafkajs consumer a stickyrack member. Call it before `consumer.run()`. */
export function attach(consumer: Consumer, options: KafkajsOptions = {}): Attachment {
  const internals = loadInternals(consumer)
  const { groupInstanceId, ...common } = checkOptionsObject(options)
  const instanceId = checkName(groupInstanceId, 'groupInstanceId') ?? null
  const membership = new Membership(common)
  claim(consumer, isRunning(consumer), runJob)

  const { run, stop, disconnect, describeGroup } = consumer
  let concurrency = 1
  let isStopWanted = false
  let latest: Takeover | undefined
  /** Settled when the consumer that has workers has stopped for good. */
  let stopped: Deferred | undefined

  const ending = (end: () => Promise<void>) => (): Promise<void> => {
    isStopWanted = true
    return membership.waiters.watch(endJob(end()))
  }
  async function endJob(end: Promise<void>): Promise<void> {
    const [job, ownStop] = [membership.job, stopped]
    await end.finally(() => ownStop?.resolve())
    await job?.over
  }
  function runJob(handler: unknown, given: object): Promise<void> {
    const job = new Job(handler, given)
    membership.employ(job, isRunning(consumer))
    return job.run(async () => {
      const ownStop = deferred()
      const off = consumer.on(consumer.events.CRASH, ({ payload }) => {
        if (!payload.restart) ownStop.reject(payload.error)
      })
      stopped = ownStop
      concurrency = Number.POSITIVE_INFINITY
      isStopWanted = false
      // The runner only has to believe in a batch handler: its batches go to the workers.
      await Promise.all([run({ eachBatch: async () => {} }), ownStop.promise]).finally(off)
    }, ending(stop))
  }
  // kafkajs sets its timer to restart even if a stop came during the crash. A stop clears the timer,
  // unless it only joins one that is under way.
  const afterCrash = async (): Promise<void> => {
    if (isStopWanted) await stop()
    if (isStopWanted) await stop()
  }
  Object.assign(consumer, {
    stop: ending(stop),
    disconnect: ending(disconnect),
    async run(config?: ConsumerRunConfig) {
      membership.checkHasNoWorkers('run')
      if (isRunning(consumer)) return run(config)
      // The Runner keeps every setting of `run` but this one.
      concurrency = Number(config?.partitionsConsumedConcurrently ?? 1)
      isStopWanted = false
      return run(config)
    },
    async describeGroup() {
      // Only this uses kafkajs's own connections, which a crash closes.
      const cluster = latest?.runner.consumerGroup.cluster
      if (cluster?.getNodeIds().length === 0) await cluster.refreshMetadata()
      return describeGroup()
    },
  })
  onEachStart(consumer, internals, (runner) => {
    const last = latest
    latest = new Takeover(runner, { internals, membership, instanceId, concurrency, afterCrash })
    return latest.start(last)
  })
  const { stats, retire } = membership.attachment()
  return { stats, retire: ending(() => retire().then(stop)) }
}

/**
 * Handles many records at once, in place of `consumer.run()`. It resolves when the consumer has been
 * stopped and has retired, and rejects with the error that has ended the workers.
 */
export async function runWorkers(
  consumer: Consumer,
  handler: (record: EachMessagePayload) => unknown,
  options: WorkerOptions<EachMessagePayload> = {},
): Promise<void> {
  await workersOf(consumer)(handler, options)
}
