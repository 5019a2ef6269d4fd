// Where each partition starts, and what has been committed for it.
import type { Offset } from '../group/client.js'
import { byTopic, keyOf, type Partition } from '../group/partitions.js'
import type { CommitKind, Session } from '../group/session.js'
import type { Holding } from './holding.js'
import type { CommitRequest, ConsumerGroup } from './internals.js'
import { commitRows, type KafkajsLink } from './link.js'

const EARLIEST = -2n
const LATEST = -1n

export class Offsets {
  readonly #group: ConsumerGroup
  readonly #link: KafkajsLink
  readonly #session: Session
  readonly #holdings: Map<string, Holding>
  #lastCommitAt = performance.now()

  constructor(
    group: ConsumerGroup,
    link: KafkajsLink,
    session: Session,
    holdings: Map<string, Holding>,
  ) {
    this.#group = group
    this.#link = link
    this.#session = session
    this.#holdings = holdings
  }

  /** kafkajs keeps a seek until the partition is assigned, and between batches. */
  applySeek(holding: Holding): boolean {
    const seek = this.#group.seekOffset.pop(holding.topic, holding.partition)
    if (!seek) return false
    const offset = BigInt(seek.offset)
    if (offset === EARLIEST || offset === LATEST) this.reset(holding, offset === EARLIEST)
    else holding.position = offset
    return true
  }

  reset(
    holding: Holding,
    fromBeginning = this.#group.topicConfigurations[holding.topic].fromBeginning,
  ): void {
    holding.position = undefined
    holding.reset = fromBeginning ? 'earliest' : 'latest'
  }

  /** Gives positions to those that it can; one with no leader yet stays without. */
  async lookUp(holdings: Holding[]): Promise<void> {
    const fresh = holdings.filter(({ reset }) => !reset)
    const committed = fresh.length > 0 ? await this.#link.committed(fresh) : new Map()
    for (const holding of fresh) {
      const offset = committed.get(keyOf(holding))
      if (offset >= 0n) holding.position = offset
      else this.reset(holding)
      this.#record({ ...holding, offset })
    }
    for (const reset of ['earliest', 'latest']) {
      const wanted = holdings.filter(
        (holding) => holding.position === undefined && holding.reset === reset,
      )
      if (wanted.length > 0) await this.#lookUpEnds(wanted, reset === 'earliest')
    }
  }

  async #lookUpEnds(holdings: Holding[], fromBeginning: boolean): Promise<void> {
    const topics = byTopic(holdings, ({ partition }) => ({ partition }))
    const ends = await this.#group.cluster.fetchTopicsOffset(
      topics.map((topic) => ({ ...topic, fromBeginning })),
    )
    const wanted = new Map(holdings.map((holding) => [keyOf(holding), holding]))
    for (const { topic, partitions } of ends) {
      for (const { partition, offset } of partitions) {
        const holding = wanted.get(keyOf({ topic, partition })) as Holding
        holding.position = BigInt(offset)
        // With auto-commit the start counts as progress, or a successor could start at a later end.
        if (!this.#group.autoCommit) this.#record({ topic, partition, offset: holding.position })
      }
    }
  }

  #committed({ topic, partition }: Partition): bigint {
    const offsets = this.#group.cluster.committedOffsets(this.#group)
    return BigInt(String(offsets[topic]?.[partition] ?? -1))
  }

  #record({ topic, partition, offset }: Offset): void {
    const { cluster, groupId } = this.#group
    cluster.markOffsetAsCommitted({ groupId, topic, partition, offset: String(offset) })
  }

  #progress(): Offset[] {
    const offsets: Offset[] = []
    for (const { topic, partition, position: offset, state } of this.#holdings.values()) {
      if (state === 'lost' || offset === undefined) continue
      if (offset !== this.#committed({ topic, partition }))
        offsets.push({ topic, partition, offset })
    }
    return offsets
  }

  uncommitted(): CommitRequest {
    return { topics: commitRows(this.#progress()) }
  }

  async #commit(kind: CommitKind, offsets: () => Offset[]): Promise<void> {
    for (const offset of await this.#session.commit(kind, offsets)) this.#record(offset)
    this.#lastCommitAt = performance.now()
  }

  commitProgress(kind: CommitKind): Promise<void> {
    return this.#commit(kind, () => this.#progress())
  }

  /** Honours `autoCommitInterval` and `autoCommitThreshold`. */
  async commitIfDue(): Promise<void> {
    const { autoCommitInterval: interval, autoCommitThreshold: threshold } = this.#group
    const pending = (): number =>
      this.#progress().reduce(
        (sum, offset) => sum + Number(offset.offset - this.#committed(offset)),
        0,
      )
    const isDue =
      (interval !== null && performance.now() >= this.#lastCommitAt + interval) ||
      (threshold !== null && pending() >= threshold)
    if (isDue) await this.commitProgress('routine')
  }

  /** The application's own commit. */
  commitRequested({ topics }: CommitRequest): Promise<void> {
    if (!topics) return this.commitProgress('explicit')
    const offsets = topics.flatMap(({ topic, partitions }) =>
      partitions.map(({ partition, offset, metadata }) => ({
        topic,
        partition: Number(partition),
        offset: BigInt(String(offset)),
        metadata,
      })),
    )
    return this.#commit('explicit', () => offsets)
  }
}
