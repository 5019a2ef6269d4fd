// Hands a stream's records to the application straight from the cursors. The stream's own buffer
// stays empty, since nothing in it could be taken back when a partition moves.
import type { Cursor } from './cursor.js'
import type { Decoder } from './decoder.js'
import type { Fetcher } from './fetcher.js'
import type { Hands } from './hands.js'
import type { Library, Message } from './library.js'
import type { Source } from './source.js'
import { traced } from './traced.js'

/** After this long the next partition has its turn, and so do heartbeats and other I/O. */
const TURN_MS = 10

export class Delivery {
  readonly #source: Source
  readonly #library: Library
  readonly #decoder: Decoder
  readonly #fetcher: Fetcher
  readonly #hands: Hands
  #isOpen = true
  #current: Cursor | undefined
  /** The cursors that have yet to have their turn in this round. */
  #round: Iterator<Cursor, undefined> | undefined
  #turnEndsAt = 0
  /** The event loop has not run since a turn began. */
  #isHogging = false
  #hasYielded = false
  #hasNewPipes = false

  constructor(source: Source, decoder: Decoder, fetcher: Fetcher, hands: Hands) {
    this.#source = source
    this.#library = source.context.client.library
    this.#decoder = decoder
    this.#fetcher = fetcher
    this.#hands = hands
    source.signal.addEventListener('abort', () => {
      this.#isOpen = false
    })
  }

  /** The rest of a pipeline is joined after its first pipe, so it is followed at the next record. */
  notePipe(): void {
    this.#hasNewPipes = true
  }

  /** Finishes the record in hand, and gives the next if there is one to give. */
  read(): Message | null {
    this.#hands.finish()
    while (this.#isOpen && this.#source.context.driver.mayDeliver) {
      const cursor = this.#choose()
      if (!cursor) break
      const message = this.#deliver(cursor)
      if (message) return message
    }
    return null
  }

  /** Tells the reader that there may be something to read. */
  wake(): void {
    const { stream } = this.#source
    if (!this.#isOpen) return
    if (!stream.readableFlowing && (this.#source.queued > 0 || this.#fetcher.isSpent))
      stream.emit('readable')
    while (stream.readableFlowing && stream.read() !== null);
  }

  #choose(): Cursor | undefined {
    const now = performance.now()
    const current = this.#current
    const isTurnOver = now >= this.#turnEndsAt
    if (!isTurnOver && current && this.#isReady(current)) return current
    this.#fetcher.want()
    if (isTurnOver && this.#isHogging) {
      this.#hasYielded = true
      return undefined
    }
    if (isTurnOver) this.#beginTurn(now)
    this.#current = this.#nextInRound()
    if (this.#current) return this.#current
    this.#round = this.#source.cursors.values()
    this.#current = this.#nextInRound()
    return this.#current
  }

  #beginTurn(now: number): void {
    this.#turnEndsAt = now + TURN_MS
    this.#isHogging = true
    setImmediate(() => {
      this.#isHogging = false
      if (!this.#hasYielded) return
      this.#hasYielded = false
      this.wake()
    })
  }

  #nextInRound(): Cursor | undefined {
    for (;;) {
      const cursor = this.#round?.next().value
      if (!cursor || this.#isReady(cursor)) return cursor
    }
  }

  #isReady(cursor: Cursor): boolean {
    return cursor.queued > 0 && cursor.holding.state === 'reading' && cursor.need !== 'commit'
  }

  #deliver(cursor: Cursor): Message | null {
    const { stream } = this.#source
    if (this.#hasNewPipes) this.#hands.followPipes()
    this.#hasNewPipes = false
    const { batch, offset } = cursor
    const record = cursor.shift()
    this.#hands.take(cursor, offset)
    try {
      const message = this.#library.consumerReceivesChannel.hasSubscribers
        ? traced(
            this.#source,
            record,
            () => this.#decoder.decode(cursor, batch, record, offset),
            (it) => this.#emit(cursor, it),
          )
        : this.#emit(cursor, this.#decoder.decode(cursor, batch, record, offset))
      // A listener that has paused the stream is still at work. A pipe's records are followed further.
      const isTaken = stream.readableFlowing || (this.#hands.isPiped && stream.isPaused())
      if (!message || isTaken) this.#hands.finish()
      return message
    } catch (error) {
      this.#hands.drop()
      this.#source.fail(error as Error)
      return null
    }
  }

  /** As `stream.emit('data')`, but it sees what the listeners return. */
  #emit(cursor: Cursor, message: Message | null): Message | null {
    const { stream } = this.#source
    if (!message || stream.listenerCount('data') === 0) return message
    const { offset } = message
    let work: PromiseLike<unknown> | undefined
    try {
      for (const listener of stream.rawListeners('data')) {
        const result = listener.call(stream, message)
        if (typeof result?.then === 'function') work = work ? Promise.all([work, result]) : result
      }
    } catch (cause) {
      throw new this.#library.UserError('Failed to process a message.', { cause: cause as Error })
    }
    if (work) void this.#hands.awaitListeners(cursor, offset, work)
    return message
  }
}
