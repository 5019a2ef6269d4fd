import { StickyrackError } from '../errors.js'

/** What an adapter's `runWorkers` does for one consumer. */
export type RunWorkers = (handler: unknown, options: object) => Promise<void>

const attached = new WeakMap<object, RunWorkers>()

/** Call it last, so that a refused `attach` can be tried again. */
export function claim(consumer: object, isRunning: boolean, runWorkers: RunWorkers): void {
  if (attached.has(consumer)) {
    throw new StickyrackError('invalid_input', 'stickyrack is already attached to this consumer')
  }
  if (isRunning) {
    throw new StickyrackError('invalid_input', 'attach stickyrack before the consumer starts')
  }
  attached.set(consumer, runWorkers)
}

export function workersOf(consumer: object): RunWorkers {
  const runWorkers = attached.get(consumer)
  if (runWorkers) return runWorkers
  throw new StickyrackError('invalid_input', 'call attach(consumer) before runWorkers')
}
