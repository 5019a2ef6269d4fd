// What a Kafka client has to supply so that `Member` can run the group protocol for it.
import type { JoinedMember } from '../assignor.js'
import type { Partition } from './partitions.js'

/** The error codes of Kafka's protocol that a member acts on. */
export const Code = {
  NONE: 0,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  REQUEST_TIMED_OUT: 7,
  COORDINATOR_LOAD_IN_PROGRESS: 14,
  COORDINATOR_NOT_AVAILABLE: 15,
  NOT_COORDINATOR: 16,
  ILLEGAL_GENERATION: 22,
  UNKNOWN_MEMBER_ID: 25,
  REBALANCE_IN_PROGRESS: 27,
  MEMBER_ID_REQUIRED: 79,
  FENCED_INSTANCE_ID: 82,
} as const

export interface Settings {
  groupId: string
  instanceId: string | null
  rack: string | null
  sessionMs: number
  rebalanceMs: number
  heartbeatMs: number
  metadataMaxAgeMs: number
}

/** Who a request is from. A generation of -1 means that the member is not in the group. */
export interface Identity {
  readonly memberId: string
  readonly generation: number
}

export interface Protocol {
  name: string
  metadata: Buffer
}

export interface Joined extends Identity {
  code: number
  protocol: string
  leaderId: string
  /** Empty unless this member leads. */
  members: JoinedMember[]
  /** A static leader came back to a stable group, whose assignment stands. */
  skipAssignment: boolean
}

export interface MemberBytes {
  memberId: string
  assignment: Buffer
}

export interface Offset extends Partition {
  offset: bigint
  metadata?: string | null
  leaderEpoch?: number
}

export interface Metadata {
  /** The rack of each broker that is up. */
  racks: Map<number, string | null>
  /** For each topic that exists, each partition's replicas. */
  topics: Map<string, number[][]>
}

/**
 * Requests to the group's coordinator. The broker's refusals come back as codes; only a failed
 * connection throws. A broker answers a connection's requests in order, so JoinGroup and SyncGroup,
 * which wait for other members, must not share one with the rest.
 */
export interface Link {
  join(memberId: string, protocols: Protocol[]): Promise<Joined>
  sync(joined: Joined, assignments: MemberBytes[]): Promise<{ code: number; assignment: Buffer }>
  heartbeat(identity: Identity): Promise<number>
  /** One code for each partition. */
  commit(identity: Identity, offsets: Offset[]): Promise<number[]>
  leave(memberId: string): Promise<void>
  /** Creates no topic. */
  metadata(topics: string[]): Promise<Metadata>
  /** Fails the requests in flight, and all later ones. */
  close(): Promise<void>
  /** The client's own error for a code. */
  error(code: number, message?: string): Error
  /** Whether another attempt may succeed. */
  isTransient(error: unknown): boolean
}

/** The client's fetching and delivery. Any of these may name a partition that was never started. */
export interface Reader {
  /** Begins to deliver, from the committed offsets. */
  start(partitions: Partition[]): Promise<void>
  /** Delivers no further record, as of now. Progress on a lost partition is never committed. */
  halt(partitions: Partition[], why: 'revoked' | 'lost'): void
  /** Waits for the application to finish the records in hand. */
  drain(partitions: Partition[]): Promise<void>
  /** Commits what the client commits by itself. */
  commitFinal(partitions: Partition[]): Promise<void>
  forget(partitions: Partition[]): void
  /** The session is sure again after it was in doubt. */
  resume(): void
  /** How long the application has shown no sign of life, with a record in hand. */
  silentMs(): number
}

/** One of the client's own assignors, on offer during a migration. */
export interface StockAssignor {
  name: string
  subscription(topics: string[]): Buffer
  assign(joined: Joined): Promise<MemberBytes[]>
}

export interface Logger {
  info(message: string): void
  warn(message: string): void
}

/** Lets the client emit its usual events. */
export interface Observer {
  rebalancing(identity: Identity): void
  joined(joined: Joined, held: Partition[], durationMs: number): void
  heartbeat(identity: Identity): void
  committed(identity: Identity, offsets: Offset[]): void
  /** The member has ended by itself, and holds nothing. */
  failed(error: Error): void
}

export interface Client {
  settings: Settings
  link: Link
  observer: Observer
  logger: Logger
  stockAssignors: StockAssignor[]
  topics(): string[]
}
