import type { Consumer, ConsumerRunConfig } from 'kafkajs'
import { checkName, claim, Setup } from '../group/setup.js'
import { checkOptionsObject } from '../options.js'
import type { Attachment, AttachOptions } from '../types.js'
import { type Internals, loadInternals, type Runner } from './internals.js'
import { takeOver } from './takeover.js'

export type { Attachment }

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
  const setup = new Setup(common)
  claim(consumer, isRunning(consumer))

  // The Runner keeps every setting of `run` but this one.
  let concurrency = 1
  const { run } = consumer
  consumer.run = (config?: ConsumerRunConfig) => {
    if (!isRunning(consumer)) concurrency = config?.partitionsConsumedConcurrently ?? 1
    return run(config)
  }
  onEachStart(consumer, internals, (runner) =>
    takeOver(runner, { internals, setup, instanceId, concurrency }),
  )
  return { stats: () => setup.assignor.stats() } as Attachment
}
