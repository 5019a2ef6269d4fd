// Takes over one of the library's streams, from its first record to its last commit.
import { Readable } from 'node:stream'
import { deferred, pause } from '../group/async.js'
import type { Partition, Position } from '../group/partitions.js'
import { Code } from '../group/protocol.js'
import type { Context } from './context.js'
import type { Cursor, Holding } from './cursor.js'
import { Decoder } from './decoder.js'
import { Delivery } from './delivery.js'
import { eventually } from './eventually.js'
import { Fetcher } from './fetcher.js'
import { Hands } from './hands.js'
import { answer, type Callback, type ConsumeOptions, type Message, type Stream } from './library.js'
import { Source } from './source.js'
import { Supply } from './supply.js'

const DEFAULT_AUTOCOMMIT_MS = 100
const PIPE_CHECK_MS = 100
/** How long a stream's end waits for its commit, which the member then goes on with. */
const CLOSING_COMMIT_MS = 1000
/** How long a reader that nobody can see is given to come back to a stream that has ended. */
const UNATTENDED_MS = 1000
/** How long an application that gets nothing done is waited for, once it has asked to move on. */
const PATIENCE_MS = 10_000

type Handler = (message: Message, options?: object) => unknown

const native = Readable.prototype
const noCommit = (): Promise<void> => Promise.resolve()

export class Feed {
  readonly source: Source
  readonly hands: Hands
  /** Resolves when the stream has ended, and all that it finished has been committed or given up. */
  readonly over = deferred()
  readonly #context: Context
  readonly #stream: Stream
  readonly #fetcher: Fetcher
  readonly #delivery: Delivery
  /** Where fetched records go: to the stream's reader, or to workers. */
  readonly #outlet: { wake(): void }
  readonly #closing = new AbortController()
  #commitTimer: NodeJS.Timeout | undefined
  #pipeTimer: NodeJS.Timeout | undefined
  #patienceMs = PATIENCE_MS
  #releasing: Promise<void> | undefined
  #isOver = false

  /** Call it in the tick in which the library made the stream. */
  constructor(
    context: Context,
    stream: Stream,
    options: ConsumeOptions,
    untilEarlierStreamsAreOver: () => Promise<void>,
  ) {
    this.#context = context
    this.#stream = stream
    this.source = new Source(context, stream, options, this.#closing.signal, async (cursors) => {
      await this.hands.untilFinished(cursors)
      await untilEarlierStreamsAreOver()
      await context.untilCommitsEnd()
    })
    this.hands = new Hands(this.source)
    const decoder = new Decoder(this.source, (cursor, offset, leaderEpoch) =>
      options.autocommit ? noCommit : this.#commitFor(cursor, offset, leaderEpoch),
    )
    this.#fetcher = new Fetcher(this.source, {
      prepare: decoder.hasHook ? (cursor, batches) => decoder.prepare(cursor, batches) : undefined,
      // Out of the fetcher's stack: the application's listeners run here, and may throw.
      onFetched: () =>
        process.nextTick(() => {
          stream.emit('fetch')
          this.#outlet.wake()
        }),
    })
    this.#delivery = new Delivery(this.source, decoder, this.#fetcher, this.hands)
    const { workers } = context.driver
    this.#outlet = workers
      ? new Supply(this.source, decoder, this.#fetcher, workers)
      : this.#delivery
    this.#replaceMethods()
    const { autocommit } = options
    // A member with workers has an interval of its own.
    if (autocommit && !(workers && autocommit === true)) {
      const ms = autocommit === true ? DEFAULT_AUTOCOMMIT_MS : autocommit
      this.#commitTimer = setInterval(() => this.#autocommit(), ms)
    }
  }

  get isOpen(): boolean {
    return !this.#closing.signal.aborted
  }

  #replaceMethods(): void {
    const stream = this.#stream
    const destroy = stream._destroy.bind(stream)
    // The stream has just added this listener, to look its offsets up again after each join.
    const { consumer } = this.#context.client
    const onJoin = consumer.listeners('consumer:group:join').at(-1) as () => void
    consumer.off('consumer:group:join', onJoin)
    Object.defineProperty(stream, 'readableLength', { get: () => this.source.queued })
    Object.assign(stream, {
      _construct: (callback: () => void) => callback(),
      _read: () => {},
      _destroy: (error: Error | null, callback: Callback) => {
        this.#stop()
        void this.#commitBriefly().then(() => destroy(error, callback as () => void))
      },
      read: (size?: number) => this.#read(size),
      unshift: (message: Message) => this.#unshift(message),
      pause: native.pause,
      resume: () => {
        if (!this.isOpen && this.hands.isUnattended) this.hands.finish()
        return native.resume.call(stream)
      },
      pipe: (...args: Parameters<Readable['pipe']>) => {
        this.#delivery.notePipe()
        if (this.isOpen)
          this.#pipeTimer ??= setInterval(() => this.hands.checkPipes(), PIPE_CHECK_MS)
        return native.pipe.apply(stream, args)
      },
      forEach: (handle: Handler, options?: object) =>
        native.forEach.call(
          stream,
          typeof handle === 'function' ? this.#followed(handle) : handle,
          options,
        ),
      close: (callback?: Callback) => answer(this.close(), callback),
      isActive: () => this.isOpen && consumer.isActive(),
      isConnected: () => this.isOpen && consumer.isConnected(),
    })
    const iterate = (): AsyncIterator<Message> => {
      this.hands.openLoop()
      return this.#iterator()
    }
    Object.assign(stream, { [Symbol.asyncIterator]: iterate })
  }

  #read(size: number | undefined): Message | null {
    // Node reads nothing to say that a reader is there.
    if (size === 0) {
      this.#fetcher.want()
      if (!this.#stream.readableFlowing) this.wake()
    } else {
      const message = this.#delivery.read()
      if (message) return message
    }
    if (this.#fetcher.isSpent && this.source.queued === 0) this.#end()
    return null
  }

  /** With a `concurrency`, `forEach` comes back for more while its handlers are still at work. */
  #followed(handle: Handler): (message: Message, options?: object) => Promise<void> {
    return async (message, options) => {
      const [cursor] = this.source.cursorsOf([message])
      const { offset } = message
      const work = (async () => await handle(message, options))()
      if (cursor) await this.hands.awaitListeners(cursor, offset, work)
      await work
    }
  }

  #unshift({ topic, partition, offset }: Message): void {
    const [cursor] = this.source.cursorsOf([{ topic, partition }])
    cursor?.seek(offset < cursor.position ? offset : cursor.position)
    this.hands.finish()
    this.#fetcher.schedule()
  }

  /** Node's own iterator does not read from a stream that has ended, so its return would go unseen. */
  #iterator(): AsyncIterator<Message> {
    const iterator = native[Symbol.asyncIterator].call(this.#stream) as AsyncGenerator<Message>
    const [next, leave, fail] = [iterator.next, iterator.return, iterator.throw]
    // A `break` looks the same as an exception, so neither finishes the record.
    const leaving = (method: typeof leave) => (value: unknown) => {
      this.hands.closeLoop()
      return method.call(iterator, value)
    }
    return Object.assign(iterator, {
      next: () => {
        this.hands.finish()
        if (this.isOpen) return next.call(iterator)
        return this.#commitBriefly().then(() => next.call(iterator))
      },
      return: leaving(leave),
      throw: leaving(fail),
    })
  }

  add(holding: Holding, committed?: bigint): void {
    if (!this.isOpen || !this.source.options.topics.includes(holding.topic)) return
    this.source.add(holding, committed)
    this.#fetcher.schedule()
  }

  /** Out of the caller's stack: the application's listeners run here. */
  wake(): void {
    setImmediate(() => {
      this.#fetcher.schedule()
      this.#outlet.wake()
    })
  }

  /** Reads every partition again from its committed offset, once its record in hand is finished. */
  rewind(): void {
    for (const cursor of this.source.cursors.values())
      if (cursor.need !== 'reset') cursor.need = 'commit'
    this.#fetcher.schedule()
  }

  drain(partitions: Partition[]): Promise<void> {
    return this.hands.untilFinished(this.source.cursorsOf(partitions))
  }

  /** It may be called with a record in hand, so it does not wait for that record. */
  async close(): Promise<void> {
    const stream = this.#stream
    this.#end()
    if (!stream.closed) await new Promise<void>((resolve) => stream.once('close', resolve))
  }

  /** Resolves as `over` does, but gives up records that the application makes no progress with. */
  release(): Promise<void> {
    let [progress, since] = [this.hands.progress, performance.now()]
    this.#releasing ??= eventually(() => {
      if (progress !== this.hands.progress)
        [progress, since] = [this.hands.progress, performance.now()]
      else if (performance.now() - since >= this.#patienceMs) this.hands.abandon()
      return this.#isOver
    })
    return this.#releasing
  }

  /** These frames await the member's end, so a record that they have in hand will not be finished first. */
  noteWaiting(sites: NodeJS.CallSite[]): void {
    if (!this.hands.isHeldBy(sites)) return
    this.#patienceMs = this.hands.count > 1 ? UNATTENDED_MS : 0
    this.#end()
    void this.release()
  }

  #end(): void {
    if (!this.isOpen) return
    this.#stop()
    native.push.call(this.#stream, null)
    native.read.call(this.#stream, 0)
  }

  #stop(): void {
    if (!this.isOpen) return
    this.#closing.abort()
    void this.#windDown()
  }

  async #windDown(): Promise<void> {
    const timer = setTimeout(() => this.hands.isUnattended && this.hands.drop(), UNATTENDED_MS)
    await this.hands.untilFinished([...this.source.cursors.values()])
    clearTimeout(timer)
    clearInterval(this.#commitTimer)
    clearInterval(this.#pipeTimer)
    await this.#commitFinished()
    this.#isOver = true
    this.over.resolve()
  }

  #autocommit(): void {
    const isNew = (cursor: Cursor): boolean => this.hands.finished(cursor) !== cursor.stored
    const { driver } = this.#context
    if (driver.workers || [...this.source.cursors.values()].some(isNew)) driver.commitSoon()
  }

  /** A failure reaches the application as the `autocommit` event. */
  async #commitFinished(): Promise<void> {
    if (this.source.options.autocommit) await this.#context.driver.commitFinished().catch(() => {})
  }

  async #commitBriefly(): Promise<void> {
    const done = new AbortController()
    await Promise.race([this.#commitFinished(), pause(CLOSING_COMMIT_MS, done.signal)])
    done.abort()
  }

  #commitFor(cursor: Cursor, offset: bigint, leaderEpoch: number): Message['commit'] {
    return (callback) =>
      answer(this.#commitMessage(cursor, offset + 1n, leaderEpoch), callback as Callback)
  }

  /** Messages may be committed in any order, and the committed offset never goes back. */
  async #commitMessage(cursor: Cursor, offset: bigint, leaderEpoch: number): Promise<void> {
    const { topic, partition, key, holding } = cursor
    if (offset <= cursor.stored) return
    if (holding.state === 'gone') {
      const message = `${key} is no longer assigned to this consumer`
      throw this.#context.client.error(Code.ILLEGAL_GENERATION, message)
    }
    if (!cursor.asked || offset > cursor.asked.offset) cursor.asked = { offset, leaderEpoch }
    await this.#context.commit([{ topic, partition, ...cursor.asked }])
  }

  /** Shows a commit's outcome as the library does. */
  noteCommit(all: Position[], error: Error | undefined): void {
    const offsets = all.filter((position) => {
      const [cursor] = this.source.cursorsOf([position])
      if (!cursor) return false
      const wasAsked = cursor.asked?.offset === position.offset
      if (!error) {
        if (wasAsked) cursor.asked = undefined
        cursor.stored = position.offset
        this.#stream.offsetsCommitted.set(cursor.key, position.offset)
      }
      return this.source.options.autocommit || wasAsked
    })
    if (offsets.length === 0) return
    process.nextTick(() =>
      this.#stream.emit('autocommit', error ?? null, error ? undefined : offsets),
    )
  }
}
