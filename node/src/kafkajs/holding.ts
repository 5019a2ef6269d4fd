import { keyOf, type Partition } from '../group/partitions.js'
import { LATEST } from '../group/protocol.js'

/** One spell of owning a partition. Whatever is still in flight for an earlier spell is dropped. */
export class Holding implements Partition {
  readonly topic: string
  readonly partition: number
  readonly key: string
  state: 'held' | 'reading' | 'revoked' | 'lost' = 'held'
  /**
   * The next offset to deliver, which is also the one to commit. While it is `LATEST` or
   * `EARLIEST`, the leader has yet to say which offset that is.
   */
  position = LATEST
  /** A seek that waits for the batch in hand to end. */
  seek: bigint | undefined
  wasSought = false
  hasDelivered = false
  /** Undefined until known, and then it never changes. */
  topicId: bigint | undefined

  /** `placing` looks up its position, `delivering` has a batch, and `resting` follows a failed one. */
  activity: 'idle' | 'placing' | 'delivering' | 'resting' = 'idle'
  /** The broker that has a fetch for it in flight, or that sent the batch being delivered. */
  source: number | undefined
  /** The follower that the leader sent this member to. */
  replica: { nodeId: number; expiresAt: number } | undefined
  /** It is new to its broker, and has been silent since its last owner or broker gave it up. */
  isUrgent = true
  /** Lookups and fetches that failed in a row, and when the next may begin. */
  failures = 0
  notBefore = 0
  servedAt = 0

  constructor({ topic, partition }: Partition, topicId: bigint | undefined) {
    this.topic = topic
    this.partition = partition
    this.key = keyOf(this)
    this.topicId = topicId
  }
}
