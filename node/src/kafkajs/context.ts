import type { Driver } from '../group/driver.js'
import type { Waiters } from '../group/waiters.js'
import type { Directory } from './directory.js'
import type { ConsumerGroup, Internals, Runner } from './internals.js'
import type { Offsets } from './offsets.js'

/** What fetching and delivery share, from one start of a consumer to its stop. */
export interface Context {
  internals: Internals
  runner: Runner
  group: ConsumerGroup
  driver: Driver
  waiters: Waiters
  directory: Directory
  offsets: Offsets
  concurrency: number
  /** Aborted when the member has ended. */
  signal: AbortSignal
  crash(error: unknown): void
}
