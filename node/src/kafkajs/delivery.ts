// Hands fetched batches to the application, `partitionsConsumedConcurrently` at a time.
import { setImmediate } from 'node:timers/promises'
import { type Deferred, deferred } from '../group/async.js'
import type { Caller } from '../group/waiters.js'
import type { Context } from './context.js'
import type { Holding } from './holding.js'
import type { Batch } from './internals.js'
import { type Pace, PartitionRunner } from './partition-runner.js'

/** A handler that never waits for I/O gives the member's timer and sockets a turn this often. */
const TURN_MS = 10

/** One partition's calls into the application. */
interface Calls {
  runner: PartitionRunner
  call: Caller
  /** Resolved when the batch in hand has ended, or cannot be waited for. */
  done: Deferred
  /** Set while kafkajs's retrier waits to hear how the next try at this position ends. */
  retry?: { position: bigint; outcome: Deferred }
}

export class Delivery implements Pace {
  readonly #context: Context
  readonly #onReady: () => void
  readonly #calls = new WeakMap<Holding, Calls>()
  readonly #inHand = new Map<Holding, Calls>()
  readonly #waitingForWorker: (() => void)[] = []
  #idleWorkers: number
  #suspensions = 0
  #turnAt = 0
  #change: Deferred | undefined

  /** `onReady` is called when there may be something more to fetch. */
  constructor(context: Context, onReady: () => void) {
    this.#context = context
    this.#onReady = onReady
    this.#idleWorkers = context.concurrency
  }

  get hasIdleWorker(): boolean {
    return this.#idleWorkers > 0
  }

  get isSuspended(): boolean {
    return this.#suspensions > 0
  }

  /** No further record is delivered until the result is called. */
  suspend(): () => void {
    this.#suspensions++
    return () => {
      this.#suspensions--
      this.#onReady()
    }
  }

  isInHand(holding: Holding): boolean {
    return this.#inHand.has(holding)
  }

  async drain(holdings: Iterable<Holding>): Promise<void> {
    await Promise.all(Array.from(holdings, (holding) => this.#inHand.get(holding)?.done.promise))
  }

  silentMs(): number {
    if (this.#context.driver.workers) return 0
    const now = performance.now()
    const silences = Array.from(this.#inHand.values(), ({ runner }) => now - runner.lastSignAt)
    return Math.max(0, ...silences)
  }

  /** The session is sure again, the workers have room, or partitions have been halted or sought. */
  notify(): void {
    this.#change?.resolve()
    this.#change = undefined
  }

  untilChange(): Promise<void> {
    this.#change ??= deferred()
    return this.#change.promise
  }

  breathe(runner: PartitionRunner): Promise<void> | undefined {
    const isDue = runner.lastSignAt > this.#turnAt + TURN_MS || !this.#context.driver.mayDeliver
    return isDue ? this.#awaitSession(runner) : undefined
  }

  async #awaitSession(runner: PartitionRunner): Promise<void> {
    const { driver } = this.#context
    runner.lastSignAt = Number.POSITIVE_INFINITY
    await setImmediate()
    while (!driver.mayDeliver && !driver.hasEnded && runner.holding.state === 'reading')
      await this.untilChange()
    this.#turnAt = runner.lastSignAt = performance.now()
  }

  async deliver(holding: Holding, batch: Batch): Promise<void> {
    if (this.#idleWorkers > 0) this.#idleWorkers--
    else await new Promise<void>((resolve) => this.#waitingForWorker.push(resolve))
    if (this.#isWanted(holding, batch)) await this.#handle(holding, batch)
    if (holding.activity === 'delivering') holding.activity = 'idle'
    holding.source = undefined
    const next = this.#waitingForWorker.shift()
    if (next) return next()
    this.#idleWorkers++
    this.#onReady()
  }

  /** Whether a batch that was fetched earlier may begin. If not, it is fetched again when due. */
  #isWanted({ topic, partition, state, position }: Holding, { fetchedOffset }: Batch): boolean {
    const { group, driver } = this.#context
    const isOverruled = group.isPaused(topic, partition) || fetchedOffset !== String(position)
    return state === 'reading' && driver.mayDeliver && !this.isSuspended && !isOverruled
  }

  #callsOf(holding: Holding): Calls {
    const calls: Calls = this.#calls.get(holding) ?? {
      runner: new PartitionRunner(this.#context, this, holding),
      call: this.#context.waiters.caller(() => calls.done.resolve()),
      done: deferred(),
    }
    this.#calls.set(holding, calls)
    return calls
  }

  async #handle(holding: Holding, batch: Batch): Promise<void> {
    const calls = this.#callsOf(holding)
    calls.done = deferred()
    this.#inHand.set(holding, calls)
    try {
      await calls.call(() => calls.runner.handle(batch))
      calls.retry?.outcome.resolve()
      calls.retry = undefined
    } catch (error) {
      // The position stands, so whoever reads the partition next gets the failed record.
      if (holding.state === 'reading')
        this.#retry(holding, calls, error ?? new Error('the handler failed'))
    }
    this.#inHand.delete(holding)
    if (holding.seek !== undefined) this.#context.offsets.jump(holding, holding.seek)
    holding.seek = undefined
    calls.done.resolve()
  }

  /**
   * kafkajs's retrier supplies the consumer's back-off, and decides when failures are a crash. Only
   * those in a row count, and none that a rebalance caused.
   */
  #retry(holding: Holding, calls: Calls, error: unknown): void {
    const { runner, internals, crash } = this.#context
    const isRebalancing = internals.isRebalancing(error)
    const { position } = holding
    const { retry } = calls
    holding.activity = 'resting'
    calls.retry = undefined
    if (retry?.position === position && !isRebalancing) {
      retry.outcome.reject(error)
      return
    }
    retry?.outcome.resolve()
    const attempts = runner.retrier(async (_bail, retryCount) => {
      if (retryCount === 0) throw isRebalancing ? new Error(String(error)) : error
      if (holding.state !== 'reading') return
      calls.retry = { position, outcome: deferred() }
      holding.activity = 'idle'
      this.#onReady()
      await calls.retry.outcome.promise
    })
    attempts.catch(crash)
  }
}
