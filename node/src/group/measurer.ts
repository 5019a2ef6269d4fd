// Looks up where partitions end, for `balance: 'load'`. What fails is left out, and not tried again.
import { setMaxListeners } from 'node:events'
import { unlessAborted } from './async.js'
import { append, type Partition, type Position } from './partitions.js'

/** For how long a silent broker holds up the others' answers. */
const PATIENCE_MS = 5000

/** A client's way to the leaders of any partitions, assigned or not. */
export interface Gauge {
  leaderOf(partition: Partition): number | undefined
  /** ListOffsets for the latest offsets, on a new connection that is closed at the signal. */
  ends(leader: number, partitions: Partition[], signal: AbortSignal): Promise<Position[]>
  /** Learns these topics' leaders afresh. */
  refresh(topics: string[]): Promise<unknown>
}

export class Measurer {
  readonly #gauge: Gauge
  #open: AbortController | undefined

  constructor(gauge: Gauge) {
    this.#gauge = gauge
  }

  /** Resolves with nothing if the last look is still open. It never rejects. */
  async measure(partitions: Partition[]): Promise<Position[] | undefined> {
    if (this.#open) return undefined
    const open = new AbortController()
    const { signal } = open
    setMaxListeners(0, signal)
    this.#open = open
    const byLeader = new Map<number, Partition[]>()
    for (const partition of partitions) {
      const leader = this.#gauge.leaderOf(partition)
      if (leader !== undefined) append(byLeader, leader, partition)
    }
    const timer = setTimeout(() => open.abort(), PATIENCE_MS)
    const answers = await Promise.all(
      Array.from(byLeader, ([leader, led]) =>
        unlessAborted(this.#gauge.ends(leader, led, signal), signal).catch(() => undefined),
      ),
    )
    clearTimeout(timer)
    open.abort()
    this.#open = undefined
    const ends = answers.flatMap((answer) => answer ?? [])
    if (ends.length < partitions.length)
      this.#gauge.refresh([...new Set(partitions.map(({ topic }) => topic))]).catch(() => {})
    return ends
  }

  cancel(): void {
    this.#open?.abort()
  }
}
