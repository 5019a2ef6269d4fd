// The addon's member: the core's `member::Event` and `member::Command`, as bindings/node spells them.
import type { Settings } from './host.js'
import type {
  GroupReply,
  Identity,
  JoinReply,
  Lane,
  MemberBytes,
  MetadataReply,
  OffsetsReply,
} from './link.js'
import type { Partition, Position } from './partitions.js'

export type Body =
  | { kind: 'None' }
  | ({ kind: 'Join' } & JoinReply)
  | { kind: 'Sync'; assignment: Buffer }
  | ({ kind: 'Offsets' } & OffsetsReply)
  | ({ kind: 'Metadata' } & MetadataReply)
  | ({ kind: 'Group' } & GroupReply)

export type Event =
  | { kind: 'Start'; settings: Settings; offersEager: boolean }
  | { kind: 'Work'; settings: string[][] }
  | { kind: 'Ends'; ends: Position[] }
  | { kind: 'Subscribe'; topics: string[] }
  | { kind: 'Rejoin' | 'Retire' | 'Stop' | 'Timeout' | 'Transactional' | 'Doubt' }
  | { kind: 'Progress'; silentMs: number; finished: Position[] }
  | { kind: 'CommitFinished'; token?: number }
  | { kind: 'Commit'; token: number; offsets: Position[] }
  | { kind: 'Reply'; ticket: number; code: number; body: Body }
  | { kind: 'Failed'; ticket: number; cause: string }
  | { kind: 'Drained'; ticket: number }
  | { kind: 'Told'; ticket: number; succeeded: boolean }

export type Request =
  | {
      kind: 'Join'
      memberId: string
      sessionMs: number
      rebalanceMs: number
      reason: string
      protocol: string
      subscription: Buffer
      topics: string[]
    }
  | { kind: 'Sync'; identity: Identity; protocol: string; assignments?: MemberBytes[] }
  | { kind: 'Heartbeat'; identity: Identity }
  | { kind: 'Leave'; memberId: string; reason: string }
  | { kind: 'Commit'; identity: Identity; offsets: Position[] }
  | { kind: 'Offsets'; partitions: Position[] }
  | { kind: 'Metadata'; topics: string[] }
  | { kind: 'Describe' }

export type Change = 'Assigned' | 'Revoked' | 'Lost'

export type Command =
  | { kind: 'Send'; ticket: number; lane: Lane; request: Request }
  | { kind: 'HangUp'; lane: Lane; findAgain: boolean }
  | { kind: 'Hold' | 'Start' | 'Forget' | 'Measure'; partitions: Position[] }
  | { kind: 'Tell'; ticket: number; change: Change; partitions: Position[] }
  | { kind: 'Halt'; partitions: Position[]; isLost: boolean }
  | { kind: 'Drain'; ticket: number; partitions: Position[] }
  | { kind: 'Committed'; token: number; code: number }
  | { kind: 'Rebalancing'; reason: string }
  | { kind: 'Joined'; identity: Identity; leader: string; protocol: string; partitions: Position[] }
  | { kind: 'Log'; isWarning: boolean; line: string }
  | { kind: 'Led' | 'Settled' | 'Left' | 'Turn' }
  | { kind: 'End'; failure?: { code: number; message: string } }

export interface Sample {
  name: string
  help: string
  cause?: string
  value: number
}

export interface Turn {
  start: number[]
  discard?: number[]
  pause?: (Partition & { isPaused: boolean })[]
}

export interface RawGroupMember {
  handle(nowMs: number, event: Event): void
  pollCommand(): Command | null
  /** Each record's number, or -1 for one that an earlier owner has finished. */
  addRecords(
    nowMs: number,
    topic: string,
    partition: number,
    offsets: BigInt64Array,
    keyHashes: Uint32Array,
    sizes: Uint32Array,
  ): number[]
  seekRecords(nowMs: number, topic: string, partition: number, offset: bigint): void
  turn(nowMs: number, finished: number[]): Turn
  /** False if its retries are spent. */
  failRecord(nowMs: number, id: number): boolean
  abandonRecord(nowMs: number, id: number): void
  /** Infinity for none. */
  deadline(): number
  deliverUntil(): number
  identity(): Identity
  isJoining(): boolean
  report(elapsedMs: number): { line: string; hasWarnings: boolean } | null
  groupFile(): string | null
  metrics(nowMs: number): Sample[]
  stats(nowMs: number): { name: string; value: number }[]
}
