import '../unbundled.js'
import { bytes, integer, list, record, refuse, text } from '../checks.js'
import { addon, call } from '../native.js'
import { checkOptionsObject } from '../options.js'
import type {
  CommitRequest,
  Description,
  ErrorCode,
  HeartbeatRequest,
  JoinReply,
  JoinRequest,
  RebalanceRecord,
  Sender,
  Settings,
  SyncReply,
  SyncRequest,
} from './messages.js'
import { int32, natural, optional, type RawCoordinator, sender } from './raw.js'

export type {
  CommitRequest,
  Description,
  HeartbeatRequest,
  JoinReply,
  JoinRequest,
  MemberDescription,
  RebalanceRecord,
  Sender,
  Settings,
  SyncReply,
  SyncRequest,
} from './messages.js'
export { ErrorCode } from './messages.js'

function version(value: unknown, place: string): number {
  return integer(value, place, 0, 2 ** 15 - 1)
}

/**
 * Kafka's classic group protocol for one group, as a state machine with no I/O and no clock.
 * `nowMs` is whole milliseconds on any one clock. To move it to another thread, send a snapshot.
 */
export class Coordinator {
  readonly #raw: RawCoordinator

  constructor(settings: Settings = {}) {
    const pairs = Object.entries(checkOptionsObject(settings))
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, String(value)])
    this.#raw = call(() => new addon.RawCoordinator(pairs))
  }

  /** Goes on exactly where `snapshot` was taken. A damaged one is an `invalid_input` error. */
  static restore(snapshot: Uint8Array): Coordinator {
    const coordinator = new Coordinator()
    call(() => coordinator.#raw.restore(bytes(snapshot, 'snapshot')))
    return coordinator
  }

  /** JoinGroup, answered through `pollReplies` under `token`. */
  handleJoin(nowMs: number, token: number, request: JoinRequest): void {
    record(request, 'request')
    const fields = {
      version: optional(version, request.version, 'version'),
      clientId: optional(text, request.clientId, 'clientId'),
      clientHost: optional(text, request.clientHost, 'clientHost'),
      sessionTimeoutMs: optional(int32, request.sessionTimeoutMs, 'sessionTimeoutMs'),
      rebalanceTimeoutMs: optional(int32, request.rebalanceTimeoutMs, 'rebalanceTimeoutMs'),
      protocolType: optional(text, request.protocolType, 'protocolType'),
      reason: optional(text, request.reason, 'reason'),
    }
    const member = sender(request, 'request', ['protocols', ...Object.keys(fields)])
    const protocols = list(
      request.protocols,
      'protocols',
      (protocol, place): [string, Uint8Array] => {
        const { name, metadata } = record(protocol, place, ['name', 'metadata'])
        return [text(name, `${place}.name`), bytes(metadata, `${place}.metadata`)]
      },
    )
    call(() =>
      this.#raw.join(natural(nowMs, 'nowMs'), natural(token, 'token'), member, fields, protocols),
    )
  }

  /** SyncGroup, answered through `pollReplies` under `token`. */
  handleSync(nowMs: number, token: number, request: SyncRequest): void {
    record(request, 'request')
    const fields = {
      generation: int32(request.generation, 'generation'),
      protocolType: optional(text, request.protocolType, 'protocolType'),
      protocolName: optional(text, request.protocolName, 'protocolName'),
    }
    const member = sender(request, 'request', ['assignments', ...Object.keys(fields)])
    const shares = list(
      request.assignments ?? [],
      'assignments',
      (share, place): [string, Uint8Array] => {
        const { memberId, assignment } = record(share, place, ['memberId', 'assignment'])
        return [text(memberId, `${place}.memberId`), bytes(assignment, `${place}.assignment`)]
      },
    )
    call(() =>
      this.#raw.sync(natural(nowMs, 'nowMs'), natural(token, 'token'), member, fields, shares),
    )
  }

  handleHeartbeat(nowMs: number, request: HeartbeatRequest): ErrorCode {
    const member = sender(request, 'request', ['generation'])
    const generation = int32(request.generation, 'generation')
    return call(() => this.#raw.heartbeat(natural(nowMs, 'nowMs'), member, generation))
  }

  /** Whether an OffsetCommit, or with `transactional` a TxnOffsetCommit, may be stored. */
  handleCommit(nowMs: number, request: CommitRequest): ErrorCode {
    const member = sender(request, 'request', ['generation', 'transactional'])
    const generation = int32(request.generation, 'generation')
    const { transactional = false } = request
    if (typeof transactional !== 'boolean') refuse('transactional', 'a boolean', transactional)
    return call(() => this.#raw.commit(natural(nowMs, 'nowMs'), member, generation, transactional))
  }

  /** LeaveGroup, with a code for each member. One without a member id goes by its instance id. */
  handleLeave(nowMs: number, members: readonly Sender[], reason?: string | null): ErrorCode[] {
    const leavers = list(members, 'members', sender)
    return call(() =>
      this.#raw.leave(natural(nowMs, 'nowMs'), leavers, optional(text, reason, 'reason')),
    )
  }

  /** DeleteGroups: an empty group becomes dead. */
  handleDelete(nowMs: number): ErrorCode {
    return call(() => this.#raw.delete(natural(nowMs, 'nowMs')))
  }

  /** Acts on every deadline up to `nowMs`. Every request does this first. */
  handleTimeout(nowMs: number): void {
    call(() => this.#raw.timeout(natural(nowMs, 'nowMs')))
  }

  /** Takes over after `restore`: deadlines start again, and waiting tokens are forgotten. */
  handleFailover(nowMs: number): void {
    call(() => this.#raw.failover(natural(nowMs, 'nowMs')))
  }

  /** Takes the answers that are ready. Call it after every `handle*`. */
  pollReplies(): (JoinReply | SyncReply)[] {
    return call(() => this.#raw.pollReplies())
  }

  /** When to call `handleTimeout`, if there is any deadline. */
  pollTimeout(): number | null {
    return call(() => this.#raw.pollTimeout())
  }

  describe(): Description {
    return call(() => this.#raw.describe())
  }

  /** The latest 64 rebalances, oldest first. */
  rebalances(): RebalanceRecord[] {
    return call(() => this.#raw.rebalances())
  }

  /** The whole state, which `restore` reads in any language and any later release. */
  snapshot(): Buffer {
    return call(() => this.#raw.snapshot())
  }

  /** Frees the group now. Later calls are `closed` errors; closing twice is harmless. */
  close(): void {
    this.#raw.close()
  }
}
