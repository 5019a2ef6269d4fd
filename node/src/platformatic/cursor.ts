import { keyOf, type Partition } from '../group/partitions.js'
import type { Kafka } from './library.js'

/** One spell of owning a partition. */
export interface Holding extends Partition {
  state: 'reading' | 'halted' | 'gone'
  /** Its messages' `metadata.consumer`, which transactions read. */
  readonly member: Kafka.MessageConsumerMetadata
  /** The last offset that the member was told is finished. */
  reported: bigint
}

/**
 * What a cursor must learn before it fetches: the committed offset, where the reset policy puts
 * it, or whether the leader agrees that it is out of range.
 */
export type Need = 'commit' | 'reset' | 'check'

const CONTROL_BATCH = 1 << 5

/** One stream's way through one holding: what is fetched, what is queued and what is in hand. */
export class Cursor implements Partition {
  readonly topic: string
  readonly partition: number
  readonly key: string
  readonly holding: Holding
  need: Need | undefined
  /** It is being placed, or waits after a failure. */
  isBusy = false
  failures = 0
  /** Set by the first answer to a fetch. The position means nothing in another topic of that name. */
  topicId: string | undefined
  /** The follower that the leader sent it to, and until when. */
  replica: { node: number; until: number } | undefined
  queued = 0
  /** When a fetch last brought it records. */
  filledAt = 0
  /** That of the latest batch to be opened, so never below that of a finished record. */
  leaderEpoch = -1
  /** The offset of the record that the reader has not come back from. */
  inHand: bigint | undefined
  /** The offsets, in order, of records whose listeners' promises are open. */
  readonly awaited = new Set<bigint>()
  /** Where the records end that have left the last stream of a pipeline. */
  passed = -1n
  /** The highest offset that `message.commit()` waits for. */
  asked: { offset: bigint; leaderEpoch: number } | undefined
  /** Where it was first placed. */
  origin = -1n
  /** What the group is known to have committed. */
  stored = -1n
  readonly #offsetsToFetch: Map<string, bigint>
  #batches: Kafka.RecordsBatch[] = []
  #batchIndex = 0
  #recordIndex = 0

  constructor(holding: Holding, offsetsToFetch: Map<string, bigint>) {
    this.topic = holding.topic
    this.partition = holding.partition
    this.key = keyOf(holding)
    this.holding = holding
    this.#offsetsToFetch = offsetsToFetch
  }

  /** The offset to fetch: -1n until it is placed. */
  get next(): bigint {
    return this.#offsetsToFetch.get(this.key) ?? -1n
  }

  set next(offset: bigint) {
    this.#offsetsToFetch.set(this.key, offset)
  }

  /** Where the records end that the reader is done with. It passes markers and aborted records. */
  get position(): bigint {
    for (const offset of this.awaited) return offset
    return this.inHand ?? (this.queued > 0 ? this.offset : this.next)
  }

  /** The batch of the first queued record. */
  get batch(): Kafka.RecordsBatch {
    return this.#batches[this.#batchIndex]
  }

  get offset(): bigint {
    const { firstOffset, records } = this.batch
    return firstOffset + BigInt(records[this.#recordIndex].offsetDelta)
  }

  /** Takes the first queued record. */
  shift(): Kafka.KafkaRecord {
    const { records, partitionLeaderEpoch } = this.batch
    const record = records[this.#recordIndex++]
    this.leaderEpoch = partitionLeaderEpoch
    if (--this.queued === 0) this.#clear()
    else if (this.#recordIndex === records.length) {
      this.#batchIndex++
      this.#recordIndex = 0
    }
    return record
  }

  /** Leaves in the batches of a fetch only the records that are for the application. */
  trim(batches: Kafka.RecordsBatch[]): void {
    const { next } = this
    for (const batch of batches) {
      if (batch.attributes & CONTROL_BATCH) batch.records = []
      else if (batch.firstOffset < next) {
        const first = Number(next - batch.firstOffset)
        batch.records = batch.records.filter(({ offsetDelta }) => offsetDelta >= first)
      }
    }
  }

  /** Takes trimmed batches. */
  enqueue(batches: Kafka.RecordsBatch[]): void {
    const last = batches.at(-1)
    if (!last) return
    this.filledAt = performance.now()
    this.#batches = this.#batches.slice(this.#batchIndex)
    this.#batchIndex = 0
    for (const batch of batches) {
      if (batch.records.length > 0) this.#batches.push(batch)
      this.queued += batch.records.length
    }
    if (this.queued === 0) this.leaderEpoch = last.partitionLeaderEpoch
    const end = last.firstOffset + BigInt(last.lastOffsetDelta + 1)
    if (end > this.next) this.next = end
  }

  /** Goes on from `offset`. Whatever was queued or in hand is not finished. */
  seek(offset: bigint): void {
    this.#clear()
    this.awaited.clear()
    this.inHand = undefined
    this.leaderEpoch = -1
    this.next = offset
  }

  #clear(): void {
    this.#batches = []
    this.#batchIndex = 0
    this.#recordIndex = 0
    this.queued = 0
  }
}
