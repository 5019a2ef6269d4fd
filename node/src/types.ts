export type Strategy =
  | 'cooperative-sticky'
  | 'sticky'
  | 'range'
  | 'roundrobin'
  | 'cooperative-range'
  | 'cooperative-roundrobin'

/** The leader's options decide for the whole group; `weight` and `host` are each member's own. */
export interface Options {
  /** Also the protocol name. Default: `cooperative-sticky`. */
  strategy?: Strategy
  /** Which replicas make a partition local to a rack. Default: `nearest`. */
  locality?: 'nearest' | 'replica' | 'leader' | 'off'
  /** `strict` ranks an even spread of each topic above locality. Default: `tiebreak`. */
  spread?: 'tiebreak' | 'strict'
  /** This member's share of the load, from 1 to 10,000. Default: 100. */
  weight?: number
  /** The machine that this member runs on, or `''` for none. Default: its host name. */
  host?: string
  /** `load` evens out the members' records a second, and not their partitions. Default: `count`. */
  balance?: 'count' | 'load'
  /** Under `load`, what a record of each topic costs. Default: 1. */
  costs?: Record<string, number>
  /** Under `load`, how often traffic is measured. Default: 60,000. */
  loadWindowMs?: number
}

export interface TopicPartitions {
  topic: string
  partitions: number[]
}

/** A partition count, or for each partition its replicas' racks, preferred leader first. */
export type Topic = number | readonly (readonly (string | null)[])[]

/** Counters by name, such as `rebalance-total`. */
export type Stats = Record<string, number>

/** Gets only the partitions that changed, and never none. The rebalance waits for its promise. */
export type Listener = (partitions: TopicPartitions[]) => unknown

export interface AttachOptions extends Options {
  /** Where the leader writes its latest rebalance, for `stickyrack assign` to replay. */
  groupFile?: string
  /** Keeps the consumer's own assignors on offer after stickyrack's. */
  migrating?: boolean
  /** Called before the first record of these partitions. */
  onPartitionsAssigned?: Listener
  /** Called after their last record, while this member may still commit for them. */
  onPartitionsRevoked?: Listener
  /** Called when others may already be reading them; commits fail. */
  onPartitionsLost?: Listener
}

export interface Attachment {
  stats(): Stats
  /**
   * Reads on until the other members have taken this one's partitions, then leaves the group and
   * stops. Returns at once, with a promise of that end.
   */
  retire(): Promise<void>
}

export interface WorkerOptions<Message> {
  /** How many handlers run at once. Default: 16. */
  concurrency?: number
  /** Which records of a partition are handled one after another. Default: `key`. */
  order?: 'key' | 'partition' | 'none'
  /** How often a record is tried again when its handler throws. Default: 3. */
  retries?: number
  /**
   * Gets a record whose retries are spent, which is finished when this returns. If it is missing or
   * throws, the workers stop with that error.
   */
  onFailure?: (record: Message, error: unknown) => unknown
  /** A partition is paused at this many unfinished records. Default: 1,000 or 4 x `concurrency`. */
  maxRecords?: number
  /** Or when they fill its even share of this. Default: 64 MiB. */
  maxBytes?: number
  /** Stops the workers. */
  signal?: AbortSignal
}
