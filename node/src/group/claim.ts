import { StickyrackError } from '../errors.js'

const attached = new WeakSet<object>()

/** Call it last, so that a refused `attach` can be tried again. */
export function claim(consumer: object, isRunning: boolean): void {
  if (attached.has(consumer)) {
    throw new StickyrackError('invalid_input', 'stickyrack is already attached to this consumer')
  }
  if (isRunning) {
    throw new StickyrackError('invalid_input', 'attach stickyrack before the consumer starts')
  }
  attached.add(consumer)
}
