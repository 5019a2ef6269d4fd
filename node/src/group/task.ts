/** A record on its way to the workers. It must not refer to the rest of its fetch: see `detached`. */
export interface Task {
  readonly offset: bigint
  /** As it was stored. */
  readonly key: Uint8Array | null
  /** Of all that it keeps in memory. */
  readonly bytes: number
  /** Makes the handler's argument, or null for a record that the application skips. It may throw. */
  open(): unknown
}

/**
 * A client's keys and values are views of the broker's whole answer. A few records that wait behind
 * a slow key would each keep one alive.
 */
export function detached<Bytes extends Buffer | null>(view: Bytes): Bytes {
  return Buffer.isBuffer(view) ? (Buffer.from(view) as Bytes) : view
}

/** FNV-1a. */
export function hashOf(key: Uint8Array | null): number {
  if (!key) return 0
  let hash = 0x811c9dc5
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key[index], 0x01000193)
  return hash >>> 0
}
