// Each partition's position, and kafkajs's ways to commit it.
import type { Driver } from '../group/driver.js'
import { byTopic, type Partition, type Position } from '../group/partitions.js'
import { EARLIEST, LATEST } from '../group/protocol.js'
import type { Holding } from './holding.js'
import type { CommitRequest, ConsumerGroup } from './internals.js'

export function commitRows(offsets: Position[]): CommitRequest['topics'] {
  return byTopic(offsets, ({ partition, offset, metadata }) => ({
    partition,
    offset: String(offset),
    ...(metadata ? { metadata } : {}),
  }))
}

export class Offsets {
  readonly #group: ConsumerGroup
  readonly #driver: Driver
  readonly #holdings: Map<string, Holding>
  readonly #moved = new Set<Holding>()
  #lastCommitAt = performance.now()
  #lastRequest: Promise<unknown> = Promise.resolve()

  constructor(group: ConsumerGroup, driver: Driver, holdings: Map<string, Holding>) {
    this.#group = group
    this.#driver = driver
    this.#holdings = holdings
  }

  /** Where the topic is read from when there is no offset to go by. */
  resetOf({ topic }: Partition): bigint {
    return this.#group.topicConfigurations[topic].fromBeginning ? EARLIEST : LATEST
  }

  move(holding: Holding, position: bigint): void {
    const mayGoBack = holding.position < 0n || position < holding.position
    holding.position = position
    this.#moved.add(holding)
    if (mayGoBack && this.#holdings.get(holding.key) === holding)
      this.#driver.workers?.seek(holding, position)
  }

  /** After a seek or a reset. With auto-commit it counts as progress, so a successor starts there. */
  jump(holding: Holding, position: bigint): void {
    this.move(holding, position)
    this.autoCommit()
  }

  /** The positions that have moved since the last call. */
  finished(): Position[] {
    const positions: Position[] = []
    for (const holding of this.#moved) {
      const { topic, partition, position: offset } = holding
      if (offset >= 0n && this.#holdings.get(holding.key) === holding)
        positions.push({ topic, partition, offset })
    }
    this.#moved.clear()
    return positions
  }

  /** -1n for none. */
  committed({ topic, partition }: Partition): bigint {
    const offsets = this.#group.cluster.committedOffsets(this.#group)
    return BigInt(String(offsets[topic]?.[partition] ?? -1))
  }

  markCommitted(offsets: Position[]): void {
    const { cluster, groupId } = this.#group
    for (const { topic, partition, offset } of offsets)
      cluster.markOffsetAsCommitted({ groupId, topic, partition, offset: String(offset) })
    this.#lastCommitAt = performance.now()
  }

  #progress(): Position[] {
    const offsets: Position[] = []
    for (const holding of this.#holdings.values()) {
      const { topic, partition, position: offset, state } = holding
      if (state !== 'lost' && offset >= 0n && offset !== this.committed(holding))
        offsets.push({ topic, partition, offset })
    }
    return offsets
  }

  uncommitted(): CommitRequest {
    return { topics: commitRows(this.#progress()) }
  }

  /** The partitions being read of which the application has had records that it has not committed. */
  async unsaved(): Promise<Holding[]> {
    await this.#lastRequest
    return [...this.#holdings.values()].filter(
      (it) => it.state === 'reading' && it.hasDelivered && it.position > this.committed(it),
    )
  }

  /** The next batch need not wait for it. */
  autoCommit(): void {
    if (this.#group.autoCommit) this.#driver.commitSoon()
  }

  /** Honours `autoCommitInterval` and `autoCommitThreshold`. */
  commitIfDue(): Promise<void> | undefined {
    const { autoCommitInterval: interval, autoCommitThreshold: threshold } = this.#group
    const isDue =
      (interval !== null && performance.now() >= this.#lastCommitAt + Number(interval)) ||
      (threshold !== null && this.#countUncommitted() >= threshold)
    if (!isDue) return undefined
    this.#lastCommitAt = performance.now()
    return this.#driver.commitFinished()
  }

  #countUncommitted(): number {
    return this.#progress().reduce((sum, it) => sum + Number(it.offset - this.committed(it)), 0)
  }

  /** The application's own commit. */
  commitRequested({ topics }: CommitRequest): Promise<void> {
    const offsets = topics?.flatMap(({ topic, partitions }) =>
      partitions.map(({ partition, offset, metadata }) => ({
        topic,
        partition: Number(partition),
        offset: BigInt(String(offset)),
        metadata,
      })),
    )
    const commit = offsets ? this.#driver.commit(offsets) : this.#driver.commitFinished()
    this.#lastRequest = commit.catch(() => {})
    return commit
  }
}
