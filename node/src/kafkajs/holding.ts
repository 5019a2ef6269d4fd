import type { Deferred } from '../group/async.js'
import type { Partition } from '../group/partitions.js'

/** One spell of owning a partition. Whatever is still in flight for an earlier spell is dropped. */
export interface Holding extends Partition {
  state: 'reading' | 'revoked' | 'lost'
  haltedAt?: number
  /** The next offset to deliver, which is also the one to commit. Undefined until looked up. */
  position?: bigint
  /** Where to look up the position, in place of the committed offset. */
  reset?: 'earliest' | 'latest'
  /** From the start of a lookup or fetch to the end of its batch, nothing else touches it. */
  isBusy: boolean
  /** Backing off after a failed handler. */
  isResting: boolean
  /** Set while kafkajs's retrier waits to hear how the next batch ends. */
  retry?: Deferred
  /** No lookup or fetch before this time. */
  notBefore: number
  /** The follower that the leader sent this member to. */
  replica?: { nodeId: number; expiresAt: number }
}
