import { setTimeout } from 'node:timers/promises'

export interface Deferred {
  promise: Promise<void>
  resolve(): void
  reject(error: unknown): void
}

export function deferred(): Deferred {
  const result = {} as Deferred
  result.promise = new Promise((resolve, reject) => Object.assign(result, { resolve, reject }))
  return result
}

/** Waits for `ms`, or until the signal. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return setTimeout(ms, undefined, { signal }).catch(() => {})
}

/** The pause before another attempt, in milliseconds. */
export function backoff(failures: number): number {
  return Math.min(50 * 2 ** failures, 1000)
}

/**
 * Waits for `work`, or until the signal. Racing against a promise that lives as long as the
 * consumer would keep one reaction for each call.
 */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const abort = (): void => resolve(undefined)
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}
