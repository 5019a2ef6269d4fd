// Tells a consumer's streams what to fetch, and from where.
import { backoff, pause, unlessAborted } from '../group/async.js'
import type { Offset, Reader } from '../group/client.js'
import { keyOf, type Partition, toTopics } from '../group/partitions.js'
import type { Session } from '../group/session.js'
import type { ConsumeOptions, Consumer, Library, Stream } from './library.js'
import type { PlatformaticLink } from './link.js'
import { type Holding, TrackedStream } from './tracked-stream.js'

const EARLIEST = -2n
const LATEST = -1n
const METADATA_RETRY_MS = 200

export class PlatformaticReader implements Reader {
  readonly #library: Library
  readonly #consumer: Consumer
  readonly #session: Session
  readonly #link: PlatformaticLink
  readonly #drainMs: number
  readonly #holdings = new Map<string, Holding>()
  readonly #streams = new Set<TrackedStream>()

  constructor(
    library: Library,
    consumer: Consumer,
    session: Session,
    link: PlatformaticLink,
    drainMs: number,
  ) {
    this.#library = library
    this.#consumer = consumer
    this.#session = session
    this.#link = link
    this.#drainMs = drainMs
  }

  get openStreams(): Stream[] {
    return [...this.#streams].filter(({ isOpen }) => isOpen).map(({ stream }) => stream)
  }

  /** Takes charge of a new stream. The application must not read it until this resolves. */
  async adopt(stream: Stream, options: ConsumeOptions): Promise<void> {
    const closing = [...this.#streams].filter(({ isOpen }) => !isOpen)
    const tracked = new TrackedStream(stream, options, this.#session, this.#link)
    const holdings = [...this.#holdings.values()]
    this.#streams.add(tracked)
    void tracked.ended.promise.then(() => this.#streams.delete(tracked))
    await Promise.all(closing.map(({ ended }) => ended.promise))
    const place = await this.#findStarts(tracked, holdings)
    place()
  }

  async start(partitions: Partition[]): Promise<void> {
    const holdings = partitions.map((partition): Holding => ({ ...partition, state: 'placing' }))
    for (const holding of holdings) this.#holdings.set(keyOf(holding), holding)
    const placings = await Promise.all(
      [...this.#streams].map((tracked) => this.#findStarts(tracked, holdings)),
    )
    for (const place of placings) place()
    for (const holding of holdings) if (holding.state === 'placing') holding.state = 'reading'
    this.#publish()
  }

  /** Looks the offsets up, and returns the step that applies them. A failure ends the stream. */
  async #findStarts(tracked: TrackedStream, all: Holding[]): Promise<() => void> {
    const holdings = all.filter(({ topic }) => tracked.options.topics.includes(topic))
    if (holdings.length === 0 || !tracked.isOpen) return () => {}
    try {
      await this.#awaitMetadata(holdings, tracked)
      const commits = await this.#findCommits(holdings, tracked)
      const committed = (holding: Holding): bigint => commits.get(keyOf(holding)) ?? -1n
      const ends = await this.#findEnds(
        holdings.filter((holding) => committed(holding) < 0n),
        tracked.options,
      )
      return () => {
        for (const holding of holdings) {
          if (this.#holdings.get(keyOf(holding)) !== holding) continue
          const offset = committed(holding)
          tracked.place(holding, offset, ends.get(holding.topic)?.[holding.partition] ?? offset)
        }
      }
    } catch (error) {
      tracked.stream.destroy(error as Error)
      return () => {}
    }
  }

  /** Waits out a coordinator that moves or loads, for as long as the member itself would. */
  async #findCommits(holdings: Holding[], tracked: TrackedStream): Promise<Map<string, bigint>> {
    const deadline = performance.now() + this.#session.patienceMs
    for (let failures = 0; ; failures++) {
      try {
        return await this.#link.committed(holdings)
      } catch (error) {
        const mayPass = tracked.isOpen && this.#link.isTransient(error)
        if (!mayPass || performance.now() > deadline) throw error
        await pause(backoff(failures))
      }
    }
  }

  /** A stream throws, out of anyone's reach, on a partition that is newer than its metadata. */
  async #awaitMetadata(holdings: Holding[], tracked: TrackedStream): Promise<void> {
    const topics = toTopics(holdings).map(({ topic }) => topic)
    const deadline = performance.now() + this.#drainMs
    for (let forceUpdate = false; tracked.isOpen; forceUpdate = true) {
      const metadata = await this.#consumer.metadata({ topics, forceUpdate })
      const unknown = holdings.find(
        ({ topic, partition }) => !metadata.topics.get(topic)?.partitions[partition],
      )
      if (!unknown) return
      if (performance.now() > deadline)
        throw new this.#library.UserError(`Unknown partition ${keyOf(unknown)}.`)
      if (forceUpdate) await pause(METADATA_RETRY_MS)
    }
  }

  async #findEnds(
    holdings: Holding[],
    { fallbackMode }: ConsumeOptions,
  ): Promise<Map<string, bigint[]>> {
    if (holdings.length === 0) return new Map()
    if (fallbackMode === 'fail') {
      const [{ topic, partition }] = holdings
      const { groupId } = this.#consumer
      throw new this.#library.UserError(
        `Group ${groupId} has no committed offset for ${topic}:${partition}.`,
        { topic, partition, groupId },
      )
    }
    const partitions = Object.fromEntries(
      toTopics(holdings).map(({ topic, partitions }) => [topic, partitions]),
    )
    const timestamp = fallbackMode === 'earliest' ? EARLIEST : LATEST
    return this.#consumer.listOffsets({ topics: Object.keys(partitions), partitions, timestamp })
  }

  /** The streams fetch whatever `consumer.assignments` lists. */
  #publish(): void {
    const reading = [...this.#holdings.values()].filter(({ state }) => state === 'reading')
    this.#consumer.assignments = toTopics(reading)
  }

  halt(partitions: Partition[], why: 'revoked' | 'lost'): void {
    for (const partition of partitions) {
      const holding = this.#holdings.get(keyOf(partition))
      if (holding && holding.state !== 'gone') holding.state = why === 'lost' ? 'gone' : why
    }
    this.#publish()
  }

  /** An application may pause with a record in hand for as long as it likes, so the wait is bounded. */
  async drain(): Promise<void> {
    const finished = Promise.all([...this.#streams].map((tracked) => tracked.drain()))
    const overdue = new AbortController()
    const timer = setTimeout(() => overdue.abort(), this.#drainMs)
    await unlessAborted(finished, overdue.signal)
    clearTimeout(timer)
  }

  async commitFinal(): Promise<void> {
    await Promise.all([...this.#streams].map((tracked) => tracked.commit('final')))
  }

  async commitRequested(offsets: Offset[]): Promise<void> {
    await this.#session.commit('explicit', () => offsets)
    for (const tracked of this.#streams) tracked.showCommits(offsets)
  }

  forget(partitions: Partition[]): void {
    this.halt(partitions, 'lost')
    for (const partition of partitions) {
      this.#holdings.delete(keyOf(partition))
      for (const tracked of this.#streams) tracked.forget(partition)
    }
  }

  resume(): void {
    // Out of the caller's stack: the application's handlers run here, and may throw.
    for (const tracked of this.#streams) process.nextTick(() => tracked.resume())
  }

  silentMs(): number {
    return 0
  }
}
