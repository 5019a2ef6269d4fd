// REBALANCING and GROUP_JOIN. In kafkajs they also promise that whatever is not committed will be
// delivered again, so a program with `autoCommit: false` may drop its buffer on either.
import type { Round } from '../group/host.js'
import { toTopics } from '../group/partitions.js'
import type { Context } from './context.js'
import type { KafkajsReader } from './reader.js'

/**
 * The promise is kept in one of two ways. For a program with our callbacks, which expects kept
 * partitions to flow on, REBALANCING is left out while it has records to commit. For any other the
 * partitions go back to their commits, and wait for the end of the join.
 */
export class RebalanceEvents {
  readonly #context: Context
  readonly #reader: KafkajsReader
  readonly #hasCallbacks: boolean
  /** Keeps the events in order while one waits for the records in hand. */
  #waiting: Promise<void> | undefined
  #resumeAfterJoin: (() => void) | undefined
  #startedAt: number | undefined
  #memberId: string | undefined

  constructor(context: Context, reader: KafkajsReader, hasCallbacks: boolean) {
    this.#context = context
    this.#reader = reader
    this.#hasCallbacks = hasCallbacks
  }

  rebalancing(): void {
    const { internals, group } = this.#context
    const event = internals.events.REBALANCING
    const payload = { groupId: group.groupId, memberId: this.#memberId }
    this.#startedAt ??= performance.now()
    if (payload.memberId === undefined) return
    if (!this.#mayDropBuffer(event)) {
      this.#emit(event, payload)
      return
    }
    this.#betweenRecords(async () => {
      const isSafe = (await this.#reader.unsaved()).length === 0
      if (!isSafe && this.#hasCallbacks) return
      // Records delivered from here on would be delivered again, to a buffer that still has them.
      if (!isSafe || this.#rewindsAtJoin()) this.#resumeAfterJoin ??= this.#reader.suspend()
      this.#emit(event, payload)
    })
  }

  joined({ memberId, leader, generation, protocol, partitions }: Round): void {
    const { internals, group } = this.#context
    const event = internals.events.GROUP_JOIN
    const payload = {
      groupId: group.groupId,
      memberId,
      leaderId: leader,
      generationId: generation,
      isLeader: memberId === leader,
      memberAssignment: Object.fromEntries(
        toTopics(partitions).map((it) => [it.topic, it.partitions]),
      ),
      groupProtocol: protocol,
      duration: Math.round(performance.now() - (this.#startedAt ?? performance.now())),
    }
    const rewinds = this.#memberId !== undefined && this.#rewindsAtJoin()
    this.#startedAt = undefined
    this.#memberId = memberId
    const announce = (): void => {
      this.#emit(event, payload)
      group.logger.info('Consumer has joined the group', payload)
    }
    if (!rewinds && !this.#waiting && !this.#resumeAfterJoin) {
      announce()
      return
    }
    this.#betweenRecords(async () => {
      if (rewinds || this.#resumeAfterJoin) this.#reader.rewind(await this.#reader.unsaved())
      this.#resumeAfterJoin?.()
      this.#resumeAfterJoin = undefined
      announce()
    })
  }

  #rewindsAtJoin(): boolean {
    return !this.#hasCallbacks && this.#mayDropBuffer(this.#context.internals.events.GROUP_JOIN)
  }

  #mayDropBuffer(event: string): boolean {
    const { group, runner } = this.#context
    return !group.autoCommit && runner.instrumentationEmitter.emitter.listenerCount(event) > 0
  }

  #emit(event: string, payload: object): void {
    if (!this.#context.driver.hasEnded)
      this.#context.runner.instrumentationEmitter.emit(event, payload)
  }

  #betweenRecords(step: () => Promise<void>): void {
    const resume = this.#reader.suspend()
    const waiting = (this.#waiting ?? Promise.resolve())
      .then(step)
      .catch(this.#context.crash)
      .then(() => {
        if (this.#waiting === waiting) this.#waiting = undefined
        resume()
      })
    this.#waiting = waiting
  }
}
