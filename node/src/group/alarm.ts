export const LONGEST_TIMER_MS = 2 ** 31 - 1

/** One timer for a deadline that often moves. It may ring early, and never rings late. */
export class Alarm {
  readonly #ring: () => void
  #timer: NodeJS.Timeout | undefined
  #at = Number.POSITIVE_INFINITY

  constructor(ring: () => void) {
    this.#ring = ring
  }

  /** `at` is on the clock of `performance.now()`. */
  ringBy(at: number): void {
    if (at >= this.#at) return
    clearTimeout(this.#timer)
    this.#at = at
    const ms = Math.min(Math.max(Math.ceil(at - performance.now()), 0), LONGEST_TIMER_MS)
    this.#timer = setTimeout(() => {
      this.#at = Number.POSITIVE_INFINITY
      // Sockets are read first, or a reply that came while the application was busy would seem late.
      setImmediate(this.#ring)
    }, ms)
  }

  cancel(): void {
    clearTimeout(this.#timer)
    this.#at = Number.POSITIVE_INFINITY
  }
}
