// The consumer that a driver runs the member for.
import type { Identity, JoinReply, Link, MemberBytes } from './link.js'
import type { Gauge } from './measurer.js'
import type { Partition } from './partitions.js'
import type { Reader } from './reader.js'

/** The core's `member::Config`. */
export interface Settings {
  instanceId: string | null
  rack: string | null
  sessionMs: number
  rebalanceMs: number
  /** Null if the user left it at the client's default. */
  heartbeatMs: number | null
  requestMs: number
  metadataAgeMs: number
  stallMs: number
  stallsOnlyInHandover: boolean
  /** A number is an interval in milliseconds, besides the commit at each handover. */
  autoCommit: 'off' | 'at-handover' | number
}

/** One of the client's own assignors, on offer during a migration. */
export interface StockAssignor {
  name: string
  subscription(topics: string[]): Buffer
  assign(joined: JoinReply): Promise<MemberBytes[]>
}

export interface Logger {
  info(message: string): void
  warn(message: string): void
}

export interface Round extends Identity {
  leader: string
  protocol: string
  /** All that the member reads now. */
  partitions: Partition[]
}

/** Lets the client emit its usual events. Those of heartbeats and commits come from its link. */
export interface Observer {
  rebalancing(reason: string): void
  joined(round: Round): void
  /** The member has its share. Seeks of partitions that it does not hold are void. */
  settled(): void
  /** It holds nothing and is out of the group. `error` says why, if it was not asked to end. */
  ended(error: Error | undefined): void
}

/** What the user calls a consumer. */
export interface Names {
  group: string
  clientId: string
}

export interface Host {
  names: Names
  settings: Settings
  link: Link
  gauge: Gauge
  reader: Reader
  observer: Observer
  logger: Logger
  /** Empty unless the user is migrating. */
  stockAssignors: StockAssignor[]
}
