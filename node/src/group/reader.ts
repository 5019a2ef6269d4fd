import type { Partition, Position } from './partitions.js'

/**
 * A client's fetching and delivery. A partition's life is hold, start, halt, drain, forget, and
 * may skip start. Each record is delivered only while `Driver.mayDeliver`.
 */
export interface Reader {
  /** Assigned, at these committed offsets; with -1n the reset policy applies. Deliver nothing yet. */
  hold(partitions: Position[]): void
  /** Begins to deliver. An offset differs from `hold`'s if the listener committed; a seek overrules it. */
  start(partitions: Position[]): void
  /** Delivers no further record, as of now. Others may already be reading those that are lost. */
  halt(partitions: Partition[], isLost: boolean): void
  /** Resolves once no record of these is in hand. Several may be open. */
  drain(partitions: Partition[]): Promise<void>
  /** Drops their positions, seeks and buffers. */
  forget(partitions: Partition[]): void
  /** `Driver.mayDeliver` has become true again. */
  wake(): void
  /** Where a successor should start. Those unchanged since the last call may be left out. */
  finished(): Position[]
  /** For how long the application has given no sign of life: 0 while it waits for records. */
  silentMs(): number
}
