// What a Kafka client supplies so that the member's requests reach the group's coordinator.
// Fields mean what they mean in Kafka's protocol guide.
import type { Position } from './partitions.js'

/** A firewall may drop a connection that is idle for longer, and tell neither end. */
export const TRUSTED_IDLE_MS = 3000

/** Who a request is from. The generation is -1 outside the group. */
export interface Identity {
  readonly memberId: string
  readonly generation: number
}

/** `join` carries JoinGroup and SyncGroup, which the broker holds; `prompt` carries the rest. */
export type Lane = 'join' | 'prompt'

export interface Address {
  nodeId: number
  host: string
  port: number
}

/** `code` is the response's top-level error. With one, only JoinGroup needs its other fields. */
export interface Reply {
  code: number
}

export interface JoinRequest {
  memberId: string
  sessionMs: number
  rebalanceMs: number
  reason: string
  protocols: { name: string; metadata: Buffer }[]
}

/** A member of the group, as JoinGroup or DescribeGroups shows it. */
export interface Peer {
  memberId: string
  instanceId: string | null
  subscription: Buffer
  /** Only in DescribeGroups. */
  assignment?: Buffer
}

export interface JoinReply extends Reply, Identity {
  leader: string
  protocol: string
  skipAssignment: boolean
  members: Peer[]
}

export interface MemberBytes {
  memberId: string
  assignment: Buffer
}

export interface SyncReply extends Reply {
  assignment: Buffer
}

export interface OffsetsReply extends Reply {
  /** A commit's reply may leave out those with no error, and gives any offset. */
  partitions: (Position & Reply)[]
}

export interface MetadataReply extends Reply {
  brokers: { nodeId: number; rack: string | null }[]
  topics: (Reply & {
    name: string
    /** 0n if the broker gives none. */
    id: bigint
    /** From `packReplicas`. */
    replicas: Int32Array
  })[]
}

/**
 * For each partition in order, the number of its replicas and then their broker ids. The addon
 * copies this in one step, where an array costs it a call for each number.
 */
export function packReplicas(partitions: readonly (readonly number[])[]): Int32Array {
  const packed = new Int32Array(partitions.reduce((sum, ids) => sum + 1 + ids.length, 0))
  let end = 0
  for (const ids of partitions) {
    packed[end++] = ids.length
    for (let at = 0; at < ids.length; at++) packed[end++] = ids[at]
  }
  return packed
}

export interface GroupReply extends Reply {
  isStable: boolean
  members: Peer[]
}

/**
 * Each method sends one request, once, and adds the group id and the instance id. The broker's
 * refusals come back as codes; a method rejects only if there was no answer. The member keeps
 * the deadlines, so the client's own request timeout must not apply.
 */
export interface Connection {
  join(request: JoinRequest): Promise<JoinReply>
  sync(identity: Identity, protocol: string, assignments: MemberBytes[]): Promise<SyncReply>
  heartbeat(identity: Identity): Promise<Reply>
  leave(memberId: string, reason: string): Promise<Reply>
  /** Sorted by topic. */
  commit(identity: Identity, offsets: Position[]): Promise<OffsetsReply>
  /** OffsetFetch, for stable offsets. Sorted by topic. */
  offsets(partitions: Position[]): Promise<OffsetsReply>
  /** Creates no topic. */
  metadata(topics: string[]): Promise<MetadataReply>
  describe(): Promise<GroupReply>
}

/** Makes connections. Nothing here retries. */
export interface Link {
  /** Must not rely on a connection that may have died in silence. Gives up at the signal. */
  findCoordinator(signal: AbortSignal): Promise<Address>
  /** A new connection, which no fetch shares. At the signal it is closed, or given up. */
  connect(address: Address, lane: Lane, signal: AbortSignal): Promise<Connection>
  /** The broker's code, if `error` is its refusal to name the coordinator or to authenticate. */
  refusal(error: unknown): number | undefined
  /** The client's own error for a code. */
  error(code: number, message?: string): Error
}
