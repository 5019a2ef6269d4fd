// Runs the handler on the records that the core's books say may start, for one life of the member.
import { explain } from '../errors.js'
import type { Job } from './job.js'
import { keyOf, type Partition } from './partitions.js'
import type { RawGroupMember } from './raw.js'
import { hashOf, type Task } from './task.js'
import type { Caller, Waiters } from './waiters.js'

/** Handlers that never wait for I/O give the member's timer and sockets a turn this often. */
const TURN_MS = 10
const QUIET_MS = 1000

/** The driver, as its workers see it. */
export interface Employer {
  readonly mayDeliver: boolean
  readonly isStopping: boolean
  /** Calls the member, unless it has ended, and then carries out its commands. */
  withMember(work: (raw: RawGroupMember, nowMs: number) => void): void
  stop(): Promise<void>
  /** A partition has room again. */
  wakeReader(): void
  warn(message: string): void
}

interface Spell extends Partition {
  isFull: boolean
  /** Others may be reading it, and nothing more is committed for it. */
  isLost: boolean
}

interface Entry {
  readonly id: number
  readonly spell: Spell
  readonly task: Task
  message: unknown
  isAbandoned: boolean
}

interface Worker {
  readonly call: Caller
  entry: Entry | undefined
}

export class Workers {
  readonly job: Job
  readonly #employer: Employer
  readonly #waiters: Waiters
  readonly #spells = new Map<string, Spell>()
  /** By the books' numbers. */
  readonly #entries: (Entry | undefined)[] = []
  readonly #idle: Worker[] = []
  /** The books count these as running. Those from `#next` on have yet to be called. */
  #starting: Entry[] = []
  #next = 0
  #finished: number[] = []
  #isTurnDue = false
  #isScheduled = false
  #hasEnded = false
  #yieldAt = 0
  #quietUntil = 0

  constructor(job: Job, employer: Employer, waiters: Waiters) {
    this.job = job
    this.#employer = employer
    this.#waiters = waiters
  }

  isFull(partition: Partition): boolean {
    return this.#spells.get(keyOf(partition))?.isFull ?? false
  }

  /** Takes a partition's next records. Only then may the reader report that it has got past them. */
  add({ topic, partition }: Partition, tasks: Task[]): void {
    const key = keyOf({ topic, partition })
    const spell = this.#spells.get(key) ?? { topic, partition, isFull: false, isLost: false }
    this.#spells.set(key, spell)
    const { length } = tasks
    const offsets = new BigInt64Array(length)
    const [hashes, sizes] = [new Uint32Array(length), new Uint32Array(length)]
    tasks.forEach((task, index) => {
      offsets[index] = task.offset
      hashes[index] = hashOf(task.key)
      sizes[index] = task.bytes
    })
    this.#employer.withMember((raw, now) => {
      raw.addRecords(now, topic, partition, offsets, hashes, sizes).forEach((id, index) => {
        if (id < 0) return
        this.#entries[id] = { id, spell, task: tasks[index], message: null, isAbandoned: false }
      })
      this.#turn(raw, now)
    })
    this.wake()
  }

  /** The records from `offset` on will come again, so they are not finished. */
  seek({ topic, partition }: Partition, offset: bigint): void {
    this.#employer.withMember((raw, now) => raw.seekRecords(now, topic, partition, offset))
  }

  lose(partitions: Partition[]): void {
    for (const partition of partitions) {
      const spell = this.#spells.get(keyOf(partition))
      if (spell) spell.isLost = true
      this.#spells.delete(keyOf(partition))
    }
    this.wake()
  }

  turnSoon(): void {
    this.#isTurnDue = true
    this.wake()
  }

  /** Each step comes after all the promises that the last one set going, so that their time counts. */
  wake(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    void Promise.resolve().then(this.#stepAfterPromises)
  }

  /** Handlers that are still running are left to themselves. */
  end(): void {
    this.#hasEnded = true
    this.#entries.length = this.#starting.length = this.#next = 0
  }

  readonly #stepAfterPromises = (): void => {
    if (performance.now() < this.#yieldAt) process.nextTick(this.#step)
    else setImmediate(this.#stepAfterYield)
  }

  readonly #stepAfterYield = (): void => {
    this.#yieldAt = performance.now() + TURN_MS
    this.#step()
  }

  /** Calls one handler at most. */
  readonly #step = (): void => {
    this.#isScheduled = false
    if (this.#hasEnded) return
    if (this.#isAnyStarting && (performance.now() >= this.#yieldAt || this.#beginNext())) {
      this.wake()
    } else if (this.#isTurnDue || this.#finished.length > 0) {
      this.#employer.withMember((raw, now) => this.#turn(raw, now))
      if (this.#isAnyStarting) this.wake()
    }
  }

  get #isAnyStarting(): boolean {
    return this.#next < this.#starting.length
  }

  /** False while the session may have lapsed: the driver wakes the workers when it is sure again. */
  #beginNext(): boolean {
    const entry = this.#starting[this.#next]
    const { isLost } = entry.spell
    const { mayDeliver, isStopping } = this.#employer
    if (!isLost && !isStopping && !mayDeliver) return false
    if (++this.#next === this.#starting.length) [this.#starting, this.#next] = [[], 0]
    if (isLost) this.#finish(entry)
    else if (isStopping) this.#abandon(entry)
    else void this.#run(entry)
    return true
  }

  #turn(raw: RawGroupMember, now: number): void {
    const finished = this.#finished
    this.#finished = []
    this.#isTurnDue = false
    const { start, discard, pause } = raw.turn(now, finished)
    for (const id of start) this.#starting.push(this.#entries[id] as Entry)
    for (const id of discard ?? []) this.#entries[id] = undefined
    for (const change of pause ?? []) {
      const spell = this.#spells.get(keyOf(change))
      if (spell) spell.isFull = change.isPaused
    }
    if (pause?.some(({ isPaused }) => !isPaused)) this.#employer.wakeReader()
  }

  async #run(entry: Entry): Promise<void> {
    const { handler, onFailure } = this.job
    const worker = this.#idle.pop() ?? this.#createWorker()
    worker.entry = entry
    try {
      entry.message ??= entry.task.open()
      try {
        if (entry.message !== null) await worker.call(() => handler(entry.message))
      } catch (error) {
        if (this.#willBeRetried(entry, error)) return
        if (!onFailure || entry.isAbandoned || this.#hasEnded) throw error
        await worker.call(() => onFailure(entry.message, error))
      }
      this.#finish(entry)
    } catch (error) {
      this.#abandon(entry)
      if (!this.#hasEnded) this.job.fail(error)
    } finally {
      worker.entry = undefined
      this.#idle.push(worker)
    }
  }

  /** The member would wait for a handler that awaits its end, so that record is left unfinished. */
  #createWorker(): Worker {
    const release = (): void => worker.entry && this.#abandon(worker.entry)
    const worker: Worker = { call: this.#waiters.caller(release), entry: undefined }
    return worker
  }

  #willBeRetried({ id, spell, task, isAbandoned }: Entry, error: unknown): boolean {
    if (performance.now() >= this.#quietUntil) {
      this.#quietUntil = performance.now() + QUIET_MS
      const place = `${keyOf(spell)} at offset ${task.offset}`
      this.#employer.warn(`stickyrack: the handler failed on ${place}: ${explain(error)}`)
    }
    let isSeenTo = false
    if (!isAbandoned) {
      this.#employer.withMember((raw, now) => {
        isSeenTo = raw.failRecord(now, id)
      })
    }
    return isSeenTo
  }

  #finish({ id, isAbandoned }: Entry): void {
    if (isAbandoned || this.#hasEnded) return
    this.#entries[id] = undefined
    this.#finished.push(id)
    this.wake()
  }

  /** It stays unfinished, and the member stops once the other handlers have returned. */
  #abandon(entry: Entry): void {
    if (entry.isAbandoned) return
    entry.isAbandoned = true
    this.#employer.withMember((raw, now) => raw.abandonRecord(now, entry.id))
    if (!this.#employer.isStopping) void this.#employer.stop()
  }
}
