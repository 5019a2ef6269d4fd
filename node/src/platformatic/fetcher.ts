// Keeps one stream's cursors placed and filled. A failure rests only the cursors that it concerns.
import { explain } from '../errors.js'
import { Alarm } from '../group/alarm.js'
import { backoff, pause } from '../group/async.js'
import { append } from '../group/partitions.js'
import { Code, TOPIC_CHANGE_CODES } from '../group/protocol.js'
import type { Cursor } from './cursor.js'
import { FetchLine, type FetchListener, type Response, type Wanted } from './fetch-line.js'
import type { Kafka } from './library.js'
import { place } from './placing.js'
import type { Source } from './source.js'

/** The library has dropped its fetch session, and the next fetch starts another. */
const SESSION_ERRORS: number[] = [
  Code.FETCH_SESSION_ID_NOT_FOUND,
  Code.INVALID_FETCH_SESSION_EPOCH,
  Code.FETCH_SESSION_TOPIC_ID_ERROR,
]
/** How long a follower is read from before the leader is asked again, as in Kafka's Java consumer. */
const REPLICA_LEASE_MS = 300_000
/**
 * A fetch that leaves a partition out has to be replaced, on a new connection, when that has room
 * again. So the others of its broker first wait this long for the workers to take its records.
 */
const LINGER_MS = 100

type Part = Response['responses'][number]['partitions'][number]

interface Intake {
  /** Runs the application's hook on records before they are queued. It must not reject. */
  prepare: ((cursor: Cursor, batches: Kafka.RecordsBatch[]) => Promise<void>) | undefined
  onFetched(): void
}

export class Fetcher implements FetchListener {
  readonly #source: Source
  readonly #intake: Intake
  readonly #lines = new Map<number, FetchLine>()
  readonly #alarm = new Alarm(() => this.schedule())
  #fetchesLeft: number
  #isWanted = false
  #isScheduled = false

  constructor(source: Source, intake: Intake) {
    this.#source = source
    this.#intake = intake
    this.#fetchesLeft = source.options.maxFetches || Number.POSITIVE_INFINITY
    source.signal.addEventListener('abort', () => this.#closeLines())
  }

  /** It has made its `maxFetches`. */
  get isSpent(): boolean {
    return this.#fetchesLeft <= 0
  }

  /** Nothing is fetched until the application reads. */
  want(): void {
    this.#isWanted = true
    this.schedule()
  }

  schedule(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    setImmediate(() => {
      this.#isScheduled = false
      if (!this.#source.signal.aborted && !this.isSpent) this.#dispatch()
    })
  }

  onFree(): void {
    this.schedule()
  }

  #dispatch(): void {
    const source = this.#source
    // With workers each partition has a bound of its own, so that a stuck one starves no other.
    const { workers } = source.context.driver
    const isFull = !workers && source.queued >= source.stream.readableHighWaterMark
    const lingering = new Set<number | undefined>()
    const [needy, unrouted]: Cursor[][] = [[], []]
    const byNode = new Map<number, Cursor[]>()
    for (const cursor of source.cursors.values()) {
      if (cursor.isBusy || !source.isReading(cursor)) continue
      if (cursor.need) needy.push(cursor)
      else if (workers && cursor.queued > 0) {
        if (performance.now() >= cursor.filledAt + LINGER_MS) continue
        lingering.add(this.#nodeFor(cursor))
        this.#alarm.ringBy(cursor.filledAt + LINGER_MS)
      }
      // A partition that has just come does not wait for the backlog of the others.
      else if (this.#isWanted && (!isFull || cursor.topicId === undefined)) {
        const node = this.#nodeFor(cursor)
        if (node === undefined) unrouted.push(cursor)
        else append(byNode, node, cursor)
      }
    }
    if (needy.length > 0) void this.#place(needy)
    this.#rest(unrouted, 'it has no leader')
    for (const [node, cursors] of byNode) {
      if (lingering.has(node) && cursors.every(({ topicId }) => topicId !== undefined)) continue
      const line = this.#lines.get(node) ?? new FetchLine(source, node, this)
      this.#lines.set(node, line)
      line.offer(cursors)
    }
  }

  #nodeFor(cursor: Cursor): number | undefined {
    const route = this.#source.routeOf(cursor)
    const { replica } = cursor
    if (replica && replica.until > performance.now() && route?.inSync.includes(replica.node))
      return replica.node
    return route?.leader
  }

  async #place(cursors: Cursor[]): Promise<void> {
    for (const cursor of cursors) cursor.isBusy = true
    const error = await place(this.#source, cursors).catch((error: Error) => error)
    for (const cursor of cursors) cursor.isBusy = false
    if (error) this.#source.failIfLasting(error)
    const unplaced = cursors.filter(({ need }) => need)
    this.#rest(unplaced, error ?? 'its offsets are not known yet')
    this.schedule()
  }

  #rest(all: Cursor[], cause: unknown): void {
    const { context, signal } = this.#source
    const cursors = all.filter((cursor) => !cursor.isBusy && this.#source.isReading(cursor))
    if (cursors.length === 0 || signal.aborted) return
    const failures = cursors.reduce(
      (least, it) => Math.min(least, it.failures),
      cursors[0].failures,
    )
    const isPowerOfTwo = (failures & (failures - 1)) === 0
    if (failures >= 4 && isPowerOfTwo)
      context.logger.warn(
        `stickyrack cannot read ${cursors[0].key}, and keeps trying: ${explain(cause)}`,
      )
    for (const cursor of cursors) {
      cursor.failures++
      cursor.isBusy = true
      cursor.replica = undefined
    }
    const leaders = cursors.map((cursor) => context.routes.of(cursor)?.leader)
    context.refreshRoutes().catch(() => {})
    void pause(backoff(failures), signal).then(() => {
      for (const [index, cursor] of cursors.entries()) {
        cursor.isBusy = false
        if (context.routes.of(cursor)?.leader !== leaders[index]) cursor.failures = 0
      }
      this.schedule()
    })
  }

  async onAnswer(
    node: number,
    wanted: Wanted[],
    error: Error | null,
    response = (error as { response?: Response } | null)?.response,
  ): Promise<void> {
    const source = this.#source
    if (source.signal.aborted || this.isSpent) return
    const isCurrent = ({ cursor, offset }: Wanted): boolean =>
      source.isReading(cursor) && !cursor.need && cursor.next === offset
    // A failed handshake's error may carry a response too.
    const parts = response?.responses && !response.errorCode ? partsOf(response, wanted) : undefined
    if (error) {
      source.failIfLasting(error)
      if (SESSION_ERRORS.includes(response?.errorCode ?? 0)) return
      const cursors = wanted.filter(isCurrent).map(({ cursor }) => cursor)
      if (!parts) return this.#rest(cursors, error)
      // The library has not dropped aborted records from the rest, so those are fetched again.
      for (const [it, { errorCode }] of parts)
        if (errorCode !== 0 && isCurrent(it)) this.#onRefusal(node, it.cursor, errorCode)
      return
    }
    let isRedirect = false
    for (const [it, { records, preferredReadReplica }] of parts ?? []) {
      const { cursor } = it
      if (!isCurrent(it)) continue
      if (preferredReadReplica >= 0) {
        isRedirect = true
        this.#redirect(cursor, preferredReadReplica)
      } else if (records?.length) {
        cursor.trim(records)
        if (this.#intake.prepare) await this.#intake.prepare(cursor, records)
        if (isCurrent(it) && !this.isSpent) cursor.enqueue(records)
      }
    }
    for (const { cursor, topicId } of wanted) {
      // A redirected one has yet to get its first records.
      if (cursor.isBusy || (cursor.replica && cursor.replica.node !== node && isRedirect)) continue
      cursor.topicId ??= topicId
      cursor.failures = 0
    }
    if (!isRedirect && --this.#fetchesLeft === 0) this.#closeLines()
    this.#intake.onFetched()
  }

  #redirect(cursor: Cursor, node: number): void {
    cursor.replica = { node, until: performance.now() + REPLICA_LEASE_MS }
    if (this.#nodeFor(cursor) !== node) this.#rest([cursor], `broker ${node} is not in sync`)
  }

  #onRefusal(node: number, cursor: Cursor, code: number): void {
    const { context } = this.#source
    const error = context.client.error(code)
    this.#source.failIfLasting(error)
    const isOutOfRange = code === Code.OFFSET_OUT_OF_RANGE
    if (TOPIC_CHANGE_CODES.includes(code)) context.driver.doubt()
    // A follower may only be behind.
    if (isOutOfRange && node === context.routes.of(cursor)?.leader) cursor.need = 'check'
    this.#rest([cursor], error)
  }

  #closeLines(): void {
    this.#alarm.cancel()
    for (const line of this.#lines.values()) line.close()
  }
}

/** A fetch session leaves out partitions with nothing new, and may add some that were not asked for. */
function partsOf({ responses }: Response, wanted: Wanted[]): [Wanted, Part][] {
  const asked = new Map(wanted.map((it) => [`${it.label}:${it.cursor.partition}`, it]))
  return responses.flatMap(({ topicId, partitions }) =>
    partitions.flatMap((part): [Wanted, Part][] => {
      const it = asked.get(`${topicId}:${part.partitionIndex}`)
      return it ? [[it, part]] : []
    }),
  )
}
