// Shares the member's partitions out to the consumer's streams.
import type { Identity } from '../group/link.js'
import { keyOf, type Partition, type Position, toTopics } from '../group/partitions.js'
import type { Reader } from '../group/reader.js'
import type { Context } from './context.js'
import type { Holding } from './cursor.js'
import { Feed } from './feed.js'
import type { ConsumeOptions, Stream } from './library.js'

export class PlatformaticReader implements Reader {
  /** One that has ended stays until its last commit is over. */
  readonly feeds = new Set<Feed>()
  readonly #context: Context
  readonly #holdings = new Map<string, Holding & { letGo(): void }>()
  /** When each open drain began, oldest first. */
  readonly #drains = new Set<{ since: number }>()

  constructor(context: Context) {
    this.#context = context
  }

  get openFeeds(): Feed[] {
    return [...this.feeds].filter(({ isOpen }) => isOpen)
  }

  adopt(stream: Stream, options: ConsumeOptions): Feed {
    const feed = new Feed(this.#context, stream, options, () =>
      this.#untilEarlierStreamsAreOver(options.topics),
    )
    this.feeds.add(feed)
    void feed.over.promise.then(() => this.feeds.delete(feed))
    for (const holding of this.#holdings.values())
      if (holding.state === 'reading') feed.add(holding)
    return feed
  }

  /** A stream starts at the last commit of those that read its topics before it. */
  async #untilEarlierStreamsAreOver(topics: string[]): Promise<void> {
    const shares = (feed: Feed): boolean =>
      feed.source.options.topics.some((topic) => topics.includes(topic))
    const earlier = [...this.feeds].filter((feed) => !feed.isOpen && shares(feed))
    await Promise.all(earlier.map((feed) => feed.release()))
  }

  /** A stream cannot seek, so nothing is to be done before `start`. */
  hold(): void {}

  start(partitions: Position[]): void {
    for (const position of partitions) {
      const holding = this.#createHolding(position)
      this.#holdings.set(keyOf(holding), holding)
      for (const feed of this.feeds) feed.add(holding, position.offset)
    }
    this.#publish()
  }

  /**
   * A transaction sends the generation that its message names. That is the member's latest while
   * it holds the partition, and stays behind afterwards, so that the broker fences the transaction.
   */
  #createHolding({ topic, partition }: Partition): Holding & { letGo(): void } {
    const { client, driver, link } = this.#context
    let last: Identity | undefined
    const { memberId: firstMemberId, generation: firstGeneration } = driver.identity
    const identity = (): Identity => {
      const current = last ?? driver.identity
      // The broker takes a transaction with no generation as one from outside any group.
      const isOutside = current.generation < 0
      return isOutside ? { memberId: firstMemberId, generation: firstGeneration } : current
    }
    return {
      topic,
      partition,
      state: 'reading',
      reported: -1n,
      member: {
        groupId: client.consumer.groupId,
        get memberId() {
          return identity().memberId
        },
        get generationId() {
          return identity().generation
        },
        get coordinatorId() {
          return link.coordinatorId as number
        },
      },
      letGo() {
        last = identity()
        this.state = 'gone'
      },
    }
  }

  halt(partitions: Partition[], isLost: boolean): void {
    for (const partition of partitions) {
      const holding = this.#holdings.get(keyOf(partition))
      if (isLost) holding?.letGo()
      else if (holding?.state === 'reading') holding.state = 'halted'
    }
    this.#publish()
    // What they had queued may have been holding back the fetches of the others.
    this.wake()
  }

  async drain(partitions: Partition[]): Promise<void> {
    const drain = { since: performance.now() }
    this.#drains.add(drain)
    await Promise.all(Array.from(this.feeds, (feed) => feed.drain(partitions)))
    this.#drains.delete(drain)
  }

  forget(partitions: Partition[]): void {
    for (const partition of partitions) {
      this.#holdings.get(keyOf(partition))?.letGo()
      this.#holdings.delete(keyOf(partition))
      for (const { source } of this.feeds) source.remove(partition)
    }
  }

  wake(): void {
    for (const feed of this.feeds) feed.wake()
  }

  /** Where several streams read a partition, the slowest counts. */
  finished(): Position[] {
    const least = new Map<Holding, Position>()
    for (const { source, hands } of this.feeds) {
      if (!source.options.autocommit) continue
      for (const cursor of source.cursors.values()) {
        const { topic, partition, leaderEpoch, holding } = cursor
        const offset = hands.finished(cursor)
        if (offset >= 0n && offset < (least.get(holding)?.offset ?? offset + 1n))
          least.set(holding, { topic, partition, offset, leaderEpoch })
      }
    }
    const changed: Position[] = []
    for (const [holding, position] of least) {
      if (holding.reported !== position.offset) changed.push(position)
      holding.reported = position.offset
    }
    return changed
  }

  /** A stream may be paused for as long as the application likes, unless a handover waits for it. */
  silentMs(): number {
    const [oldest] = this.#drains
    return oldest ? performance.now() - oldest.since : 0
  }

  #publish(): void {
    const reading = [...this.#holdings.values()].filter(({ state }) => state === 'reading')
    this.#context.client.consumer.assignments = toTopics(reading)
  }
}
