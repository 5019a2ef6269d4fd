// One stream's fetches from one broker: one at a time, for all its partitions there.
import { TRUSTED_IDLE_MS } from '../group/link.js'
import { byTopic } from '../group/partitions.js'
import type { Cursor } from './cursor.js'
import type { Callback, Kafka } from './library.js'
import type { Source } from './source.js'

/** A partition that keeps failing waits for the fetch in flight, and costs no new connection. */
const HURRIED_FAILURES = 3
const LAST_VERSION_WITH_NAMES = 12

export type Response = Kafka.fetchV17.FetchResponse

export interface Wanted {
  cursor: Cursor
  offset: bigint
  topicId: string
  /** The topic's id, or for an old broker its name. */
  label: string
}

export interface FetchListener {
  /** No other fetch is sent to that broker until this resolves. It must not reject. */
  onAnswer(node: number, wanted: Wanted[], error: Error | null, response?: Response): Promise<void>
  onFree(): void
}

interface Open {
  connection: Kafka.Connection
  closing: AbortController
  /** The library keeps a fetch session for as long as it is given the same pool. */
  pool: { get(broker: unknown, callback: Callback<Kafka.Connection>): void }
  hasNames: boolean
  usedAt: number
}

interface Flight {
  offsets: Map<Cursor, bigint>
  bytesRead: number
}

export class FetchLine {
  readonly #source: Source
  readonly #node: number
  readonly #listener: FetchListener
  #open: Open | undefined
  #dialling: AbortController | undefined
  #flight: Flight | undefined

  constructor(source: Source, node: number, listener: FetchListener) {
    this.#source = source
    this.#node = node
    this.#listener = listener
  }

  /**
   * The broker holds a fetch until one of its partitions has records, and answers a connection in
   * order. So a partition that the fetch in flight lacks needs a new connection. The old one goes
   * on serving the others until that is ready.
   */
  offer(cursors: Cursor[]): void {
    const [flight, open] = [this.#flight, this.#open]
    if (flight) {
      const isLeftOut = (cursor: Cursor): boolean =>
        flight.offsets.get(cursor) !== cursor.next && cursor.failures < HURRIED_FAILURES
      if (this.#isSilent(flight) && cursors.some(isLeftOut)) void this.#dial(cursors)
    } else if (
      open?.connection.isConnected() &&
      performance.now() - open.usedAt < TRUSTED_IDLE_MS
    ) {
      void this.#send(open, cursors)
    } else void this.#dial(cursors)
  }

  close(): void {
    this.#flight = undefined
    this.#dialling?.abort()
    this.#open?.closing.abort()
  }

  #isSilent({ bytesRead }: Flight): boolean {
    return this.#open?.connection.socket.bytesRead === bytesRead
  }

  async #dial(cursors: Cursor[]): Promise<void> {
    if (this.#dialling) return
    const closing = new AbortController()
    const overtaken = this.#flight
    this.#dialling = closing
    try {
      const { version } = await this.#source.context.client.api('Fetch')
      const connection = await this.#source.dial(this.#node, closing.signal)
      const flight = this.#flight
      if (flight && (flight !== overtaken || !this.#isSilent(flight))) closing.abort()
      else {
        this.#flight = undefined
        this.#open?.closing.abort()
        this.#open = {
          connection,
          closing,
          pool: { get: (_, callback) => callback(null, connection) },
          hasNames: version <= LAST_VERSION_WITH_NAMES,
          usedAt: performance.now(),
        }
      }
    } catch (error) {
      closing.abort()
      const waiting = cursors.filter((cursor) => !this.#flight?.offsets.has(cursor))
      await this.#listener.onAnswer(this.#node, this.#wanted(waiting, false), error as Error)
    }
    this.#dialling = undefined
    this.#listener.onFree()
  }

  #wanted(cursors: Cursor[], hasNames: boolean): Wanted[] {
    return cursors.map((cursor) => {
      const topicId = this.#source.routeOf(cursor)?.topicId ?? ''
      return { cursor, offset: cursor.next, topicId, label: hasNames ? cursor.topic : topicId }
    })
  }

  async #send(open: Open, cursors: Cursor[]): Promise<void> {
    const wanted = this.#wanted(cursors, open.hasNames)
    const offsets = new Map(wanted.map(({ cursor, offset }) => [cursor, offset]))
    const flight = { offsets, bytesRead: open.connection.socket.bytesRead }
    this.#flight = flight
    const [error, response] = await this.#fetchOnce(open, wanted).then(
      (response) => [null, response] as const,
      (error: Error) => [error] as const,
    )
    if (this.#flight !== flight) return
    open.usedAt = performance.now()
    await this.#listener.onAnswer(this.#node, wanted, error, response)
    if (this.#flight === flight) this.#flight = undefined
    this.#listener.onFree()
  }

  /**
   * `consumer.fetch` keeps the session, drops aborted records and feeds the diagnostics channel.
   * Its retries would hold up every partition for one, and its metadata fails with any one topic.
   * It calls both before it returns, so they are replaced for that long.
   */
  async #fetchOnce(open: Open, wanted: Wanted[]): Promise<Response> {
    const { context, options } = this.#source
    const { library, consumer } = context.client
    const { minBytes, maxBytes, maxBytesPerPartition, maxWaitTime, isolationLevel } = options
    const labelled = wanted.map((it) => ({
      ...it,
      topic: it.label,
      partition: it.cursor.partition,
    }))
    const topics = byTopic(labelled, ({ cursor, partition, offset }) => ({
      partition,
      fetchOffset: offset,
      partitionMaxBytes: maxBytesPerPartition as number,
      currentLeaderEpoch: this.#source.routeOf(cursor)?.leaderEpoch ?? -1,
      lastFetchedEpoch: -1,
    })).map(({ topic, partitions }) => ({ topicId: topic, partitions }))
    const metadata = { brokers: context.routes.brokers, topics: new Map() }
    const replaced = {
      [library.kMetadata]: (_: unknown, callback: Callback<unknown>) => callback(null, metadata),
      [library.kPerformWithRetry]: (_: string, attempt: (done: unknown) => void, done: unknown) =>
        attempt(done),
    }
    Object.assign(consumer, replaced)
    try {
      return consumer.fetch({
        ...{ minBytes, maxBytes, maxWaitTime, isolationLevel, topics },
        node: this.#node,
        connectionPool: open.pool as Kafka.ConnectionPool,
      })
    } finally {
      for (const name of Reflect.ownKeys(replaced)) Reflect.deleteProperty(consumer, name)
    }
  }
}
