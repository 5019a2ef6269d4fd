// One call of `runWorkers`. It may outlast a life of the member, since kafkajs restarts after a crash.
import { refuse } from '../checks.js'
import { addon, call } from '../native.js'
import { checkKeys, checkOptionsObject, workerOptionPairs } from '../options.js'
import type { WorkerOptions } from '../types.js'
import { deferred } from './async.js'

const KEYS = ['concurrency', 'order', 'retries', 'onFailure', 'maxRecords', 'maxBytes', 'signal']
const LARGEST_SLICE = 128

export class Job {
  readonly handler: (message: unknown) => unknown
  readonly onFailure: ((message: unknown, error: unknown) => unknown) | undefined
  readonly settings: string[][]
  /** How many records to add at a time, so that a partition goes little beyond its bound. */
  readonly sliceSize: number
  /** The options that are the client's own. */
  readonly rest: object
  readonly #signal: AbortSignal | undefined
  readonly #over = deferred()
  #stop: (() => Promise<unknown>) | undefined
  #failure: { error: unknown } | undefined
  #isStopWanted = false

  constructor(handler: unknown, options: WorkerOptions<never>, clientKeys: string[] = []) {
    checkKeys(checkOptionsObject(options), [...new Set([...KEYS, ...clientKeys])])
    const { concurrency, order, retries, maxRecords, maxBytes, onFailure, signal, ...rest } =
      options
    if (typeof handler !== 'function') refuse('the handler', 'a function', handler)
    if (onFailure !== undefined && typeof onFailure !== 'function')
      refuse('onFailure', 'a function', onFailure, 'invalid_option')
    if (signal !== undefined && typeof signal?.addEventListener !== 'function')
      refuse('signal', 'an AbortSignal', signal, 'invalid_option')
    this.settings = workerOptionPairs({ concurrency, order, retries, maxRecords, maxBytes })
    call(() => addon.checkWorkers(this.settings))
    this.handler = handler as Job['handler']
    this.onFailure = onFailure as Job['onFailure']
    this.sliceSize = Math.min(
      Math.ceil((maxRecords ?? Number.POSITIVE_INFINITY) / 8),
      LARGEST_SLICE,
    )
    this.rest = rest
    this.#signal = signal
  }

  get isRunning(): boolean {
    return this.#stop !== undefined
  }

  get isStopWanted(): boolean {
    return this.#isStopWanted
  }

  /** Resolves when the job has ended, however it did. */
  get over(): Promise<void> {
    return this.#over.promise
  }

  /** `work` lasts until the consumer has stopped, which `stop` brings about. */
  async run(work: () => Promise<void>, stop: () => Promise<unknown>): Promise<void> {
    const onAbort = (): void => this.stop()
    this.#stop = stop
    this.#signal?.addEventListener('abort', onAbort)
    try {
      if (!this.#signal?.aborted) await work()
    } catch (error) {
      this.#failure ??= { error }
    }
    this.#stop = undefined
    this.#signal?.removeEventListener('abort', onAbort)
    this.#over.resolve()
    if (this.#failure) throw this.#failure.error
  }

  stop(): void {
    if (this.#isStopWanted) return
    this.#isStopWanted = true
    this.#stop?.().catch((error) => this.fail(error))
  }

  /** The first error is the one that `run` rejects with. */
  fail(error: unknown): void {
    this.#failure ??= { error }
    this.stop()
  }
}
