// A stream that is piped hands records to buffers, not to the application. Node tells nobody when
// a chunk has left the last of them, so this counts what goes into each stream and what is still there.
import { Duplex, type Readable, Transform, type Writable } from 'node:stream'
import { eventually } from './eventually.js'

/** How long one check waits for a batching transform to let go. It may be waiting for more input. */
const BATCH_PATIENCE_MS = 1000

/** `held`: a transform may be keeping records. `broken`: a stream has failed, and dropped some. */
export type Outcome = 'passed' | 'held' | 'broken'

interface Internals {
  _readableState?: { pipes: Writable[] | Writable | null }
  _writableState?: { pendingcb: number }
  _flush?: unknown
}

/** Shows `note` the first argument of each call of a method, on this one object. */
function before<T extends object>(
  target: T,
  method: keyof T,
  note: (first: unknown) => void,
): void {
  const original = target[method] as (...args: unknown[]) => unknown
  target[method] = function (this: T, ...args: unknown[]) {
    note(args[0])
    return original.apply(this, args)
  } as T[keyof T]
}

const stages = new WeakMap<Writable, Stage>()

/** The streams that one stream is, or was, piped to. */
export class Downstream {
  readonly #stages = new Set<Stage>()

  /** Finds the whole pipeline as it stands now. */
  follow(from: Readable): void {
    const pipes = (from as Internals)._readableState?.pipes ?? []
    for (const stream of [pipes].flat()) {
      const stage = stages.get(stream) ?? new Stage(stream)
      stages.set(stream, stage)
      this.#stages.add(stage)
      stage.follow()
    }
  }

  /** Changes whenever the pipeline gets something done. */
  get progress(): number {
    return [...this.#stages].reduce((sum, stage) => sum + stage.progress, 0)
  }

  /** Waits for all that has been written so far to be dealt with, to the end of each branch. */
  async check(isGivenUp: () => boolean): Promise<Outcome> {
    const outcomes = await Promise.all(
      Array.from(this.#stages, async (stage) => {
        const outcome = await stage.check(isGivenUp)
        if (stage.isBroken) this.#stages.delete(stage)
        return outcome
      }),
    )
    return outcomes.includes('broken') ? 'broken' : outcomes.includes('held') ? 'held' : 'passed'
  }
}

class Stage {
  readonly #stream: Writable & Internals
  /** Only where output comes of input, which is not so for a socket. */
  readonly #output: Readable | undefined
  readonly #downstream = new Downstream()
  #writes = 0
  /** In the unit of `readableLength`. */
  #pushed = 0
  #begun = 0
  /** How many writes it had begun when it last gave output. */
  #writesAtOutput = 0
  /** A reader has taken a chunk with `read()`, and has not come back. */
  #isInHand = false

  constructor(stream: Writable) {
    this.#stream = stream
    before(stream, 'write', () => this.#writes++)
    const isObjectDuplex = stream instanceof Duplex && stream.readableObjectMode
    if (!(stream instanceof Transform || isObjectDuplex)) return
    const output = stream as Duplex
    this.#output = output
    before(output, '_write', () => this.#begun++)
    if (output._writev)
      before(output, '_writev', (chunks) => {
        this.#begun += (chunks as unknown[]).length
      })
    before(output, 'push', (chunk) => {
      this.#writesAtOutput = this.#begun
      if (chunk === null) this.#writesAtOutput = Number.POSITIVE_INFINITY
      else this.#pushed += output.readableObjectMode ? 1 : ((chunk as Buffer)?.length ?? 0)
    })
    const read = output.read.bind(output)
    output.read = (size) => {
      const chunk = read(size)
      if (size !== 0) this.#isInHand = chunk !== null && output.listenerCount('readable') > 0
      return chunk
    }
  }

  get #written(): number {
    const stream = this.#stream
    return this.#writes - (stream._writableState?.pendingcb ?? stream.writableLength ?? 0)
  }

  get #taken(): number {
    return this.#pushed - (this.#output?.readableLength ?? 0)
  }

  get isBroken(): boolean {
    const stream = this.#stream
    const hasEnded = stream.writableFinished && (this.#output?.readableEnded ?? true)
    return Boolean(stream.errored) || (stream.destroyed && !hasEnded)
  }

  get progress(): number {
    return this.#written + this.#taken + this.#downstream.progress
  }

  follow(): void {
    if (this.#output) this.#downstream.follow(this.#output)
  }

  async check(isGivenUp: () => boolean): Promise<Outcome> {
    const until = async (isMet: () => boolean): Promise<Outcome | undefined> => {
      await eventually(() => this.isBroken || isMet() || isGivenUp())
      return this.isBroken ? 'broken' : isMet() ? undefined : 'held'
    }
    const writes = this.#writes
    const unwritten = await until(() => this.#written >= writes)
    if (unwritten || !this.#output) return unwritten ?? 'passed'

    // One that has a last step may keep what it has taken in, until it next gives output.
    if (this.#stream._flush || !(this.#stream instanceof Transform)) {
      const deadline = performance.now() + BATCH_PATIENCE_MS
      const hasLetGo = (): boolean => this.#writesAtOutput >= writes
      const isOverdue = (): boolean => performance.now() > deadline && !this.#stream.writableEnded
      const kept = await until(() => hasLetGo() || isOverdue())
      if (kept || !hasLetGo()) return kept ?? 'held'
    }
    const pushed = this.#pushed
    const unread = await until(
      () => this.#taken > pushed || (this.#taken === pushed && !this.#isInHand),
    )
    return unread ?? this.#downstream.check(isGivenUp)
  }
}
