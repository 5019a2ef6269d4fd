// The library commits what it has fetched, and goes on delivering what it has buffered. A handover
// needs what the application has finished, and no record after it, so this follows one stream's
// records from `push` to the application.
import { deferred } from '../group/async.js'
import { Code, type Link, type Offset } from '../group/client.js'
import { keyOf, type Partition } from '../group/partitions.js'
import type { CommitKind, Session } from '../group/session.js'
import { answer, type ConsumeOptions, type Message, type Stream } from './library.js'

const DEFAULT_AUTOCOMMIT_MS = 100

/** One spell of owning a partition. Records that were fetched in an earlier spell are dropped. */
export interface Holding extends Partition {
  state: 'placing' | 'reading' | 'revoked' | 'gone'
}

interface Cursor {
  holding: Holding
  committed: bigint
  /** The offset to commit. */
  done: bigint
  leaderEpoch: number
  /** Records that were fetched and that the application has not finished. */
  unfinished: number
}

export class TrackedStream {
  readonly stream: Stream
  readonly options: ConsumeOptions
  readonly #session: Session
  readonly #link: Link
  readonly #cursors = new Map<string, Cursor>()
  readonly #fetchedFor = new WeakMap<Message, Cursor | undefined>()
  readonly #push: Stream['push']
  readonly #timer: NodeJS.Timeout | undefined
  /** Fetched while the session was in doubt; a flowing stream would deliver them from `push`. */
  #heldBack: Message[] = []
  #inHand: { cursor: Cursor; message: Message } | undefined
  #finished = deferred()
  #wasDropped = false
  #ending: Promise<void> | undefined
  /** Resolves when the stream has ended and its last commit is over. */
  readonly ended = deferred()

  constructor(stream: Stream, options: ConsumeOptions, session: Session, link: Link) {
    this.stream = stream
    this.options = options
    this.#session = session
    this.#link = link
    this.#push = stream.push.bind(stream)
    this.#intercept()
    const { autocommit } = options
    if (autocommit) {
      const ms = autocommit === true ? DEFAULT_AUTOCOMMIT_MS : autocommit
      this.#timer = setInterval(() => this.#autocommit('routine'), ms)
    }
  }

  #intercept(): void {
    const { stream } = this
    const read = stream.read.bind(stream)
    const emit = stream.emit.bind(stream) as (event: string | symbol, ...args: unknown[]) => boolean
    const destroy = stream.destroy.bind(stream)
    const close = stream.close.bind(stream) as () => Promise<void>
    Object.assign(stream, {
      push: (message: Message | null) => this.#onFetched(message),
      // A size of 0 only fills the buffer. Any other read means that the last record is finished.
      read: (size?: number) => (size === 0 ? read(0) : this.#next(() => read(size))),
      emit: (event: string | symbol, ...args: unknown[]) =>
        event === 'data' ? this.#deliver(args[0] as Message, emit) : emit(event, ...args),
      destroy: (...args: [Error?]) => {
        void this.#end()
        return destroy(...args)
      },
      close: (callback?: (error: Error | null) => void) => {
        // It may be called with a record in hand, so it cannot wait for that record.
        this.#finishInHand()
        const closed = Promise.all([this.#end(), close()]).then(() => {})
        return answer(closed, callback)
      },
    })
  }

  /** Must be followed, within the tick, by an event that makes the stream drop fetches in flight. */
  place(holding: Holding, committed: bigint, start: bigint): void {
    // With auto-commit the start counts as progress, or a successor could start at a later end.
    const done = this.options.autocommit ? start : committed
    this.#cursors.set(keyOf(holding), { holding, committed, done, leaderEpoch: -1, unfinished: 0 })
    this.stream.offsetsToFetch.set(keyOf(holding), start)
  }

  forget(partition: Partition): void {
    this.#cursors.delete(keyOf(partition))
    this.stream.offsetsCommitted.delete(keyOf(partition))
  }

  #onFetched(message: Message | null): boolean {
    if (message === null) {
      this.#heldBack = []
      return this.#push(null)
    }
    const cursor = this.#cursors.get(keyOf(message))
    this.#fetchedFor.set(message, cursor)
    if (cursor) {
      cursor.unfinished++
      const commit = (callback?: (error: Error | null) => void): unknown =>
        answer(this.#commitMessage(cursor, message), callback)
      Object.assign(message, { commit })
    }
    if (this.#session.isSure && this.#heldBack.length === 0) return this.#push(message)
    this.#heldBack.push(message)
    return false
  }

  #next(read: () => Message | null): Message | null {
    this.#finishInHand()
    if (!this.#session.isSure && !this.#ending) return null
    for (;;) {
      this.#wasDropped = false
      const message = read()
      if (!this.#wasDropped) return message
    }
  }

  #deliver(message: Message, emit: (event: string, message: Message) => boolean): boolean {
    const cursor = this.#fetchedFor.get(message)
    if (cursor?.holding.state !== 'reading' || this.#ending) {
      this.#wasDropped = true
      return false
    }
    this.#inHand = { cursor, message }
    const hadListeners = emit('data', message)
    if (this.stream.readableFlowing) this.#finishInHand()
    this.#wasDropped = false
    return hadListeners
  }

  #finishInHand(): void {
    if (!this.#inHand) return
    const { cursor, message } = this.#inHand
    cursor.unfinished--
    if (this.options.autocommit) {
      cursor.done = message.offset + 1n
      cursor.leaderEpoch = message.leaderEpoch ?? -1
    }
    this.#letGo()
  }

  #letGo(): void {
    const isAwaited = this.#inHand?.cursor.holding.state !== 'reading'
    this.#inHand = undefined
    if (!isAwaited) return
    this.#finished.resolve()
    this.#finished = deferred()
  }

  /** Resolves once no record of a halted partition is in hand. */
  async drain(): Promise<void> {
    if (this.#inHand && this.#inHand.cursor.holding.state !== 'reading')
      await this.#finished.promise
  }

  resume(): void {
    if (this.#ending) return
    for (const message of this.#heldBack.splice(0)) if (!this.#ending) this.#push(message)
    this.stream.emit('readable')
    while (this.stream.readableFlowing && this.stream.read() !== null);
  }

  async #commitMessage(cursor: Cursor, message: Message): Promise<void> {
    if (this.options.autocommit) return
    if (message.offset >= cursor.done) {
      cursor.done = message.offset + 1n
      cursor.leaderEpoch = message.leaderEpoch ?? -1
    }
    await this.commit('explicit')
    if (cursor.committed > message.offset) return
    throw this.#link.error(
      Code.ILLEGAL_GENERATION,
      `${keyOf(message)} is no longer assigned to this consumer`,
    )
  }

  #progress(): Offset[] {
    const offsets: Offset[] = []
    for (const [key, cursor] of this.#cursors) {
      const { topic, partition, state } = cursor.holding
      // Transaction markers and skipped records move the position without reaching the application.
      if (this.options.autocommit && cursor.unfinished === 0 && !this.#ending) {
        cursor.done = this.stream.offsetsToFetch.get(key) ?? cursor.done
      }
      if (state === 'gone' || cursor.done === cursor.committed) continue
      offsets.push({ topic, partition, offset: cursor.done, leaderEpoch: cursor.leaderEpoch })
    }
    return offsets
  }

  async commit(kind: CommitKind): Promise<void> {
    const offsets = await this.#session.commit(kind, () => this.#progress())
    if (offsets.length === 0) return
    for (const offset of offsets) {
      const cursor = this.#cursors.get(keyOf(offset))
      if (cursor) cursor.committed = offset.offset
    }
    this.showCommits(offsets)
    this.stream.emit('autocommit', null, offsets)
  }

  #autocommit(kind: CommitKind): Promise<unknown> {
    return this.commit(kind).catch((error) => this.stream.emit('autocommit', error))
  }

  /** `consumer.getLag` reads `offsetsCommitted`. */
  showCommits(offsets: Offset[]): void {
    for (const offset of offsets) {
      const key = keyOf(offset)
      if (this.#cursors.has(key)) this.stream.offsetsCommitted.set(key, offset.offset)
    }
  }

  #end(): Promise<void> {
    clearInterval(this.#timer)
    this.#letGo()
    this.#ending ??= this.#autocommit('final').then(this.ended.resolve)
    return this.#ending
  }

  get isOpen(): boolean {
    return !this.#ending
  }
}
