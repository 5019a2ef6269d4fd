// Hands batches to the application through kafkajs's own Runner, so that handlers, their
// arguments and the instrumentation events stay kafkajs's.
import { deferred } from '../group/async.js'
import { Code } from '../group/client.js'
import type { Holding } from './holding.js'
import type { CommitRequest } from './internals.js'
import type { Context } from './reader.js'

interface InHand {
  done: Promise<void>
  lastSignAt: number
}

export class Delivery {
  readonly #context: Context
  readonly #wake: () => void
  readonly #inHand = new Map<Holding, InHand>()
  readonly #waitingForWorker: (() => void)[] = []
  #idleWorkers: number

  constructor(context: Context, wake: () => void) {
    this.#context = context
    this.#wake = wake
    this.#idleWorkers = context.concurrency
  }

  /** Whether a batch that was fetched earlier may begin. If not, it is fetched again when due. */
  #isWanted({ topic, partition, state }: Holding): boolean {
    const { group, session } = this.#context
    const isOverruled = group.isPaused(topic, partition) || group.seekOffset.has(topic, partition)
    return state === 'reading' && session.isSure && !isOverruled
  }

  async deliver(holding: Holding, batch: unknown): Promise<void> {
    if (this.#idleWorkers > 0) this.#idleWorkers--
    else await new Promise<void>((resolve) => this.#waitingForWorker.push(resolve))
    if (this.#isWanted(holding)) await this.#handle(holding, batch)
    const next = this.#waitingForWorker.shift()
    if (next) next()
    else this.#idleWorkers++
  }

  async #handle(holding: Holding, batch: unknown): Promise<void> {
    const done = deferred()
    const inHand = { done: done.promise, lastSignAt: performance.now() }
    this.#inHand.set(holding, inHand)
    try {
      await this.#runnerFor(holding, inHand).handleBatch(batch)
      holding.retry?.resolve()
      holding.retry = undefined
    } catch (error) {
      // The position stands, so whoever reads the partition next gets the failed record.
      const isHandedOver =
        holding.state !== 'reading' || this.#context.internals.isRebalancing(error ?? {})
      if (!isHandedOver) this.#retry(holding, error ?? new Error('the handler failed'))
    }
    this.#inHand.delete(holding)
    done.resolve()
  }

  /** kafkajs's retrier supplies the consumer's backoff, and decides when a failure is a crash. */
  #retry(holding: Holding, error: unknown): void {
    holding.isResting = true
    if (holding.retry) {
      holding.retry.reject(error)
      return
    }
    const { runner, crash } = this.#context
    const attempts = runner.retrier(async (_bail, retryCount) => {
      if (retryCount === 0) throw error
      if (holding.state !== 'reading') return
      holding.retry = deferred()
      holding.isResting = false
      this.#wake()
      await holding.retry.promise
    })
    attempts.catch(crash)
  }

  async drain(holdings: Holding[]): Promise<void> {
    await Promise.all(holdings.map((holding) => this.#inHand.get(holding)?.done))
  }

  silentMs(): number {
    const now = performance.now()
    return Math.max(0, ...Array.from(this.#inHand.values(), ({ lastSignAt }) => now - lastSignAt))
  }

  /** A view of the Runner in which "the consumer" means this one partition. */
  #runnerFor(holding: Holding, inHand: InHand): Context['runner'] {
    const { runner, group, session, offsets, link, isStopping } = this.#context
    // A batch that kafkajs resolves as a whole is finished before its partition is handed over.
    const isWhole = !runner.eachMessage && runner.eachBatchAutoResolve
    const isCutShort = (): boolean =>
      holding.state === 'lost' || (holding.state === 'revoked' && !isWhole)
    let wasToldToStop = false

    const consumerGroup = Object.assign(Object.create(group), {
      hasSeekOffset: () => group.seekOffset.has(holding.topic, holding.partition) || isCutShort(),
      resolveOffset({ offset }: { offset: unknown }): void {
        holding.position = BigInt(String(offset)) + 1n
        inHand.lastSignAt = performance.now()
      },
      uncommittedOffsets: () => offsets.uncommitted(),
      commitOffsetsIfNecessary: () => offsets.commitIfDue(),
      commitOffsets: (request?: CommitRequest) =>
        request ? offsets.commitRequested(request) : offsets.commitProgress('routine'),
    })

    const heartbeat = async (): Promise<void> => {
      inHand.lastSignAt = performance.now()
      await session.beatIfDue()
      if (holding.state === 'lost') throw link.error(Code.ILLEGAL_GENERATION)
      const waitedMs = performance.now() - (holding.haltedAt ?? Infinity)
      if (waitedMs > group.rebalanceTimeout / 2) throw link.error(Code.REBALANCE_IN_PROGRESS)
    }

    const isRunning = (): boolean => {
      const mayGoOn = session.isSure && !isStopping() && !isCutShort()
      wasToldToStop ||= !mayGoOn
      return mayGoOn
    }

    return Object.create(runner, {
      consumerGroup: { value: consumerGroup },
      heartbeat: { value: heartbeat },
      running: { get: isRunning },
      // A handler that returns because it was told to has not processed the rest.
      eachBatchAutoResolve: { get: () => runner.eachBatchAutoResolve && !wasToldToStop },
    })
  }
}
