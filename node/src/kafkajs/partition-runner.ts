// What kafkajs's Runner sees as itself and as its ConsumerGroup while it handles a batch. Its own
// methods run on this, so handlers, their arguments and the batch events stay kafkajs's, while "the
// consumer" means one spell of one partition.
import { Code } from '../group/protocol.js'
import type { Workers } from '../group/workers.js'
import type { Context } from './context.js'
import type { Holding } from './holding.js'
import type { Batch, CommitRequest, Runner } from './internals.js'
import { taskMaker } from './tasks.js'

/** What a batch in hand needs to know of the others. */
export interface Pace {
  readonly isSuspended: boolean
  /** A promise if the handler has to wait before it goes on. */
  breathe(runner: PartitionRunner): Promise<void> | undefined
  /** Resolves when whatever a batch waits for may have come about. */
  untilChange(): Promise<void>
}

export class PartitionRunner {
  readonly holding: Holding
  /** When the handler last showed that it is alive; Infinity while it waits for us. */
  lastSignAt = 0
  readonly consumerGroup = this
  readonly logger: Runner['logger']
  readonly instrumentationEmitter: Runner['instrumentationEmitter']
  readonly eachMessage: unknown
  readonly eachBatch: unknown
  readonly processEachMessage: Runner['processEachMessage']
  readonly processEachBatch: Runner['processEachBatch']
  readonly #context: Context
  readonly #pace: Pace
  #hasResolved = false
  #wasToldToStop = false

  constructor(context: Context, pace: Pace, holding: Holding) {
    const { runner } = context
    const { workers } = context.driver
    this.#context = context
    this.#pace = pace
    this.holding = holding
    this.logger = runner.logger
    this.instrumentationEmitter = runner.instrumentationEmitter
    this.eachMessage = runner.eachMessage
    this.eachBatch = runner.eachBatch
    this.processEachMessage = runner.processEachMessage
    this.processEachBatch = workers
      ? (batch) => this.#feed(workers, batch)
      : runner.processEachBatch
  }

  handle(batch: Batch): Promise<void> {
    this.#hasResolved = this.#wasToldToStop = false
    this.lastSignAt = performance.now()
    this.holding.hasDelivered = true
    return this.#context.runner.handleBatch.call(this, batch)
  }

  /** The batch stays in hand while its partition is full, so it is fetched once, and alone. */
  async #feed(workers: Workers, batch: Batch): Promise<void> {
    const { holding } = this
    const { group, driver } = this.#context
    const { messages } = batch
    const toTask = taskMaker(group, holding)
    for (let next = 0; next < messages.length; ) {
      const isOverruled =
        holding.seek !== undefined || this.isPaused(holding.topic, holding.partition)
      if (isOverruled || holding.state !== 'reading' || driver.isStopping) return
      if (workers.isFull(holding)) {
        await this.#pace.untilChange()
        continue
      }
      const slice = messages.slice(next, next + workers.job.sliceSize)
      next += slice.length
      workers.add(holding, slice.map(toTask))
      const offset = next < messages.length ? messages[next - 1].offset : batch.lastOffset()
      this.resolveOffset({ offset })
    }
  }

  /** A batch that counts only as a whole is finished before its partition is handed over. */
  #isCutShort(): boolean {
    const { state } = this.holding
    if (state !== 'revoked') return state === 'lost'
    const { eachMessage, eachBatchAutoResolve } = this.#context.runner
    return Boolean(eachMessage) || !eachBatchAutoResolve || this.#hasResolved
  }

  get running(): boolean {
    const { driver } = this.#context
    const isHeldBack = Boolean(this.eachMessage) && this.#pace.isSuspended
    const mayGoOn = driver.mayDeliver && !driver.isStopping && !isHeldBack && !this.#isCutShort()
    this.#wasToldToStop ||= !mayGoOn
    return mayGoOn
  }

  hasSeekOffset(): boolean {
    const isStale = this.holding.seek !== undefined || this.#isCutShort()
    this.#wasToldToStop ||= isStale
    return isStale
  }

  /** A handler that returns because it was told to has not processed the rest. */
  get eachBatchAutoResolve(): boolean {
    return this.#context.runner.eachBatchAutoResolve && !this.#wasToldToStop
  }

  resolveOffset({ offset }: { offset: unknown }): void {
    this.#context.offsets.move(this.holding, BigInt(String(offset)) + 1n)
    this.#hasResolved = true
    this.lastSignAt = performance.now()
  }

  /** The member sends the heartbeats. This only keeps a handler from reading beside a new owner. */
  async heartbeat(): Promise<void> {
    const { driver, internals } = this.#context
    this.lastSignAt = performance.now()
    const pause = this.#pace.breathe(this)
    if (pause) await pause
    if (this.holding.state === 'lost' || (pause && !driver.mayDeliver))
      throw internals.createErrorFromCode(Code.ILLEGAL_GENERATION)
  }

  autoCommitOffsets(): void {
    this.#context.offsets.autoCommit()
  }

  autoCommitOffsetsIfNecessary(): Promise<void> | undefined {
    return this.#context.group.autoCommit ? this.commitOffsetsIfNecessary() : undefined
  }

  commitOffsetsIfNecessary(): Promise<void> | undefined {
    return this.#context.offsets.commitIfDue()
  }

  commitOffsets(request: CommitRequest): Promise<void> {
    return this.#context.offsets.commitRequested(request)
  }

  uncommittedOffsets(): CommitRequest {
    return this.#context.offsets.uncommitted()
  }

  pause(topics: object[]): void {
    this.#context.group.pause(topics)
  }

  resume(topics: object[]): void {
    this.#context.group.resume(topics)
  }

  isPaused(topic: string, partition: number): boolean {
    return this.#context.group.isPaused(topic, partition)
  }
}
