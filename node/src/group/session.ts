// This member's standing with the coordinator: its identity, heartbeats and commits.
import { backoff, deferred, pause } from './async.js'
import { type Client, Code, type Identity, type Offset } from './client.js'

export interface SessionEvents {
  rebalanceWanted(): void
  /** The group went on without this member. */
  lost(): void
  failed(error: Error): void
  resumed(): void
  /** True stops the heartbeats, so that the group gives this member's partitions to others. */
  isStuck(): boolean
}

/**
 * - `explicit`: the application asked; retried for a session timeout, and every failure is thrown;
 *   that of a deleted topic at once.
 * - `final`: before a handover; the same, but a deleted topic is no failure.
 * - `routine`: one attempt, which a rebalance or an outage just postpones; records keep flowing.
 */
export type CommitKind = 'explicit' | 'final' | 'routine'

const OUTSIDE = -1
const GROUP_MOVED_ON: number[] = [
  Code.REBALANCE_IN_PROGRESS,
  Code.ILLEGAL_GENERATION,
  Code.UNKNOWN_MEMBER_ID,
  Code.FENCED_INSTANCE_ID,
]

export class Session {
  identity: Identity = { memberId: '', generation: OUTSIDE }
  readonly #client: Client
  readonly #events: SessionEvents
  readonly #closed = new AbortController()
  #joining: Promise<void> | undefined
  #beating: Promise<void> | undefined
  #lastBeatAt = -Infinity
  #confirmedAt = -Infinity
  #failingSince: number | undefined
  #losses = 0
  #lastCommit: Promise<unknown> = Promise.resolve()

  constructor(client: Client, events: SessionEvents) {
    this.#client = client
    this.#events = events
  }

  get isMember(): boolean {
    return this.identity.generation !== OUTSIDE
  }

  /**
   * False once the coordinator may have ended the session, as after a long freeze. Nothing is
   * delivered then, since another member may already be reading.
   */
  get isSure(): boolean {
    return performance.now() < this.#confirmedAt + this.#client.settings.sessionMs
  }

  /** How long a coordinator may be out of reach, or the application stuck. */
  get patienceMs(): number {
    return Math.max(this.#client.settings.sessionMs, this.#client.settings.rebalanceMs)
  }

  async keepAlive(): Promise<void> {
    const { signal } = this.#closed
    while (!signal.aborted) {
      await pause(this.#client.settings.heartbeatMs, signal)
      if (!signal.aborted && !this.#events.isStuck()) await this.beat()
    }
  }

  close(): void {
    this.#closed.abort()
    this.identity = { ...this.identity, generation: OUTSIDE }
  }

  /** Runs one JoinGroup and SyncGroup. Meanwhile only they can tell that the member is out. */
  async whileJoining<T>(attempt: () => Promise<T>): Promise<T> {
    const done = deferred()
    this.#joining = done.promise
    try {
      return await attempt()
    } finally {
      this.#joining = undefined
      done.resolve()
    }
  }

  /** The coordinator knew this member when it got the request that was sent at `sentAt`. */
  confirm(sentAt: number): void {
    const wasSure = this.isSure
    this.#failingSince = undefined
    this.#confirmedAt = Math.max(this.#confirmedAt, sentAt)
    if (!wasSure && this.isSure) this.#events.resumed()
  }

  /** Acts on a refused JoinGroup, SyncGroup or Heartbeat. Throws unless a rejoin is the remedy. */
  refused(code: number): void {
    const { link, settings } = this.#client
    if (!GROUP_MOVED_ON.includes(code)) throw link.error(code)
    this.#failingSince = undefined
    if (code === Code.REBALANCE_IN_PROGRESS) return
    this.#lose(code === Code.ILLEGAL_GENERATION ? this.identity.memberId : '')
    if (code !== Code.FENCED_INSTANCE_ID) return
    throw link.error(
      code,
      `FENCED_INSTANCE_ID: another consumer joined group ${JSON.stringify(settings.groupId)} with ` +
        `the instance id ${JSON.stringify(settings.instanceId)}, so this one is fenced and stops. ` +
        'Give each running consumer its own groupInstanceId.',
    )
  }

  /** Throws the error again, unless it may pass and has not yet lasted too long. */
  tolerate(error: unknown): void {
    if (!this.#client.link.isTransient(error)) throw error
    if (this.#failingSince === undefined) {
      this.#client.logger.warn(`stickyrack is retrying the group's coordinator: ${error}`)
      this.#failingSince = performance.now()
    }
    if (performance.now() - this.#failingSince < this.patienceMs) return
    this.#lose('')
    throw error
  }

  #lose(memberId: string): void {
    this.identity = { memberId, generation: OUTSIDE }
    this.#confirmedAt = -Infinity
    this.#losses++
    this.#events.lost()
  }

  /** For a busy application, which leaves the timer no turn. */
  async beatIfDue(): Promise<void> {
    const isDue = performance.now() >= this.#lastBeatAt + this.#client.settings.heartbeatMs
    await (isDue ? this.beat() : this.#beating)
  }

  beat(): Promise<void> {
    this.#beating ??= this.#sendHeartbeat()
      .catch((error) => this.#closed.signal.aborted || this.tolerate(error))
      .catch((error) => this.#events.failed(error))
      .then(() => {
        this.#beating = undefined
      })
    return this.#beating
  }

  async #sendHeartbeat(): Promise<void> {
    if (!this.isMember) return
    const { identity } = this
    const sentAt = performance.now()
    const wasJoining = this.#joining !== undefined
    this.#lastBeatAt = sentAt
    const code = await this.#client.link.heartbeat(identity)
    if (identity !== this.identity) return
    if (code === Code.NONE || code === Code.REBALANCE_IN_PROGRESS) this.confirm(sentAt)
    if (code === Code.NONE) return this.#client.observer.heartbeat(identity)
    const isOvertaken = code === Code.REBALANCE_IN_PROGRESS || code === Code.ILLEGAL_GENERATION
    if (isOvertaken && (wasJoining || this.#joining)) return
    this.refused(code)
    this.#events.rebalanceWanted()
  }

  /**
   * Commits go out one at a time, so an older offset never overtakes a newer one. `offsets` is
   * asked anew for each attempt. Returns what the broker accepted.
   */
  async commit(kind: CommitKind, offsets: () => Offset[]): Promise<Offset[]> {
    const { link, settings } = this.#client
    const deadline = performance.now() + settings.sessionMs
    const losses = this.#losses
    for (let failures = 0; ; failures++) {
      try {
        const { code, identity, sent } = await this.#sendCommit(kind, offsets)
        if (code === Code.NONE) return sent
        // The clients count this as transient, but retrying holds up a deleted topic's revocation.
        if (code === Code.UNKNOWN_TOPIC_OR_PARTITION) break
        if (!GROUP_MOVED_ON.includes(code)) throw link.error(code)
        if (kind === 'routine') return []
        // A commit carries no instance id, so it cannot tell fencing from expiry. A heartbeat can.
        const joining = this.#joining
        if (identity === this.identity) await (joining ?? this.beat())
        const isRenewed = joining !== undefined || identity !== this.identity
        if (!isRenewed || !this.isMember || losses !== this.#losses) throw link.error(code)
      } catch (error) {
        if (!link.isTransient(error)) throw error
        if (kind === 'routine') return []
        if (performance.now() > deadline || !this.isMember) throw error
        await pause(backoff(failures), this.#closed.signal)
      }
    }
    throw link.error(Code.UNKNOWN_TOPIC_OR_PARTITION)
  }

  #sendCommit(
    kind: CommitKind,
    offsets: () => Offset[],
  ): Promise<{ code: number; identity: Identity; sent: Offset[] }> {
    const result = this.#lastCommit.then(async () => {
      const { identity } = this
      const sent = offsets()
      if (sent.length === 0) return { code: Code.NONE, identity, sent }
      // The broker would take a commit with no generation as one from outside any group.
      if (!this.isMember) return { code: Code.ILLEGAL_GENERATION, identity, sent }
      const codes = await this.#client.link.commit(identity, sent)
      const gone = Code.UNKNOWN_TOPIC_OR_PARTITION
      const code =
        codes.find((code) => code !== Code.NONE && code !== gone) ??
        (kind === 'explicit' && codes.includes(gone) ? gone : Code.NONE)
      if (code === Code.NONE) this.#client.observer.committed(identity, sent)
      return { code, identity, sent }
    })
    this.#lastCommit = result.catch(() => {})
    return result
  }
}
