// The addon's coordinator, and the checks that make arguments fit for it.
import { integer, MAX_INT32, record, text } from '../checks.js'
import type {
  Description,
  ErrorCode,
  JoinReply,
  RebalanceRecord,
  Sender,
  SyncReply,
} from './messages.js'

type Fields = Record<string, string | number | undefined>
type NamedBytes = [string, Uint8Array][]

export interface RawCoordinator {
  restore(snapshot: Uint8Array): void
  close(): void
  join(nowMs: number, token: number, sender: Fields, fields: Fields, protocols: NamedBytes): void
  sync(nowMs: number, token: number, sender: Fields, fields: Fields, assignments: NamedBytes): void
  heartbeat(nowMs: number, sender: Fields, generation: number): ErrorCode
  commit(nowMs: number, sender: Fields, generation: number, transactional: boolean): ErrorCode
  leave(nowMs: number, members: Fields[], reason: string | undefined): ErrorCode[]
  delete(nowMs: number): ErrorCode
  timeout(nowMs: number): void
  failover(nowMs: number): void
  pollTimeout(): number | null
  pollReplies(): (JoinReply | SyncReply)[]
  describe(): Description
  rebalances(): RebalanceRecord[]
  snapshot(): Buffer
}

export function natural(value: unknown, place: string): number {
  return integer(value, place, 0, Number.MAX_SAFE_INTEGER)
}

export function int32(value: unknown, place: string): number {
  return integer(value, place, -MAX_INT32 - 1, MAX_INT32)
}

/** The addon takes `undefined`, but not `null`, for a field that is absent. */
export function optional<T>(
  check: (value: unknown, place: string) => T,
  value: unknown,
  place: string,
): T | undefined {
  return value === undefined || value === null ? undefined : check(value, place)
}

/** Checks that `request` has only a sender's keys and `otherKeys`, and returns the sender. */
export function sender(request: Sender, place: string, otherKeys: readonly string[] = []): Fields {
  const { memberId = '', instanceId } = record(request, place, [
    'memberId',
    'instanceId',
    ...otherKeys,
  ])
  return {
    memberId: text(memberId, `${place}.memberId`),
    instanceId: optional(text, instanceId, `${place}.instanceId`),
  }
}
