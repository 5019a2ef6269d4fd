// A stop waits for the application's handlers and listeners, so one that awaits the stop would hang
// both. V8's async stack names the functions that await a promise, which tells such a call from
// one that only asks for the stop and goes on. It costs nothing until a stop, where
// AsyncLocalStorage would slow every promise in the process.
import { pause } from './async.js'

const LOOK_MS = 50

let callers = 0

/** The frames that run now, and then those that await them. */
export function callSites(): NodeJS.CallSite[] {
  const { prepareStackTrace, stackTraceLimit } = Error
  try {
    Error.stackTraceLimit = Number.POSITIVE_INFINITY
    Error.prepareStackTrace = (_, sites) => sites
    return new Error().stack as unknown as NodeJS.CallSite[]
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit })
  }
}

/** Makes one call into the application at a time. */
export type Caller = (work: () => unknown) => Promise<void>

/** The calls that one consumer makes into its application. */
export class Waiters {
  /** Sees who awaits the end, for a client whose application is not called but comes to read. */
  inspect: ((sites: NodeJS.CallSite[]) => void) | undefined
  readonly #running = new Map<string | null, () => void>()

  /** `release` is called, perhaps often, while one of this caller's calls awaits the member's end. */
  caller(release: () => void): Caller {
    const name = `stickyrack#${++callers}`
    const run: Caller = async (work) => {
      this.#running.set(name, release)
      try {
        await work()
      } finally {
        this.#running.delete(name)
      }
    }
    return Object.defineProperty(run, 'name', { value: name })
  }

  /** Settles as `end` does. Meanwhile it releases the call that awaits the result, if one does. */
  async watch(end: Promise<void>): Promise<void> {
    const ended = new AbortController()
    const abort = (): void => ended.abort()
    end.then(abort, abort)
    // A call may ask first and await later.
    for (let ms = 0; !ended.signal.aborted; ms = LOOK_MS) {
      await pause(ms, ended.signal)
      const sites = callSites()
      for (const site of sites) this.#running.get(site.getFunctionName())?.()
      this.inspect?.(sites)
    }
    await end
  }
}
