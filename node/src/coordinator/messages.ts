// The coordinator's requests and answers. Fields mean what they mean in Kafka's protocol guide.

/** Kafka's error codes, with their numbers on the wire. They are answers, not exceptions. */
export const ErrorCode = Object.freeze({
  UNKNOWN_SERVER_ERROR: -1,
  NONE: 0,
  COORDINATOR_NOT_AVAILABLE: 15,
  ILLEGAL_GENERATION: 22,
  INCONSISTENT_GROUP_PROTOCOL: 23,
  UNKNOWN_MEMBER_ID: 25,
  INVALID_SESSION_TIMEOUT: 26,
  REBALANCE_IN_PROGRESS: 27,
  NON_EMPTY_GROUP: 68,
  GROUP_ID_NOT_FOUND: 69,
  MEMBER_ID_REQUIRED: 79,
  GROUP_MAX_SIZE_REACHED: 81,
  FENCED_INSTANCE_ID: 82,
})
export type ErrorCode = (typeof ErrorCode)[keyof typeof ErrorCode]

/** The broker's settings, with Kafka's defaults. */
export interface Settings {
  'group.min.session.timeout.ms'?: number
  'group.max.session.timeout.ms'?: number
  'group.initial.rebalance.delay.ms'?: number
  'group.max.size'?: number
  /** Member ids derive from this, the time and a counter. */
  seed?: number | bigint
}

export interface Sender {
  /** Empty, or left out, until the coordinator has given one. */
  memberId?: string
  instanceId?: string | null
}

/** What is left out is as a Java consumer sends it. */
export interface JoinRequest extends Sender {
  /** In order of preference. */
  protocols: readonly { name: string; metadata: Uint8Array }[]
  version?: number
  clientId?: string
  clientHost?: string
  sessionTimeoutMs?: number
  rebalanceTimeoutMs?: number
  protocolType?: string
  reason?: string | null
}

export interface HeartbeatRequest extends Sender {
  generation: number
}

export interface SyncRequest extends HeartbeatRequest {
  /** From the leader. */
  assignments?: readonly { memberId: string; assignment: Uint8Array }[]
  protocolType?: string | null
  protocolName?: string | null
}

export interface CommitRequest extends HeartbeatRequest {
  transactional?: boolean
}

export interface JoinReply {
  type: 'join'
  token: number
  error: ErrorCode
  generation: number
  protocolType: string | null
  protocolName: string | null
  leader: string
  /** The leader is a static member that returned to a stable group, and must not assign. */
  skipAssignment: boolean
  memberId: string
  /** Empty but for the leader. */
  members: { memberId: string; instanceId: string | null; metadata: Buffer }[]
}

export interface SyncReply {
  type: 'sync'
  token: number
  error: ErrorCode
  protocolType: string | null
  protocolName: string | null
  assignment: Buffer
}

export interface MemberDescription {
  memberId: string
  instanceId: string | null
  clientId: string
  clientHost: string
  /** Empty unless the group is stable, as in Kafka. */
  metadata: Buffer
  assignment: Buffer
  /** The join phase is waiting for this member. */
  awaited: boolean
}

export interface Description {
  state: 'Empty' | 'PreparingRebalance' | 'CompletingRebalance' | 'Stable' | 'Dead'
  generation: number
  protocolType: string | null
  protocolName: string | null
  leader: string | null
  /** Oldest first. */
  members: MemberDescription[]
}

/** Who caused the rebalance that leads to `generation`, and why. */
export interface RebalanceRecord {
  generation: number
  cause: string
  memberId: string
  instanceId: string | null
  clientId: string
  reason: string | null
  startedMs: number
  endedMs: number | null
  /** The members that it waited for in vain. */
  absent: string[]
}
