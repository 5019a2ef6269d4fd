import '../unbundled.js'
import { Console } from 'node:console'
import type { ConsumeOptions, Consumer, Message } from '@platformatic/kafka' with {
  'resolution-mode': 'import',
}
import { refuse } from '../checks.js'
import { claim, workersOf } from '../group/claim.js'
import { Membership } from '../group/membership.js'
import { checkOptionsObject } from '../options.js'
import type { Attachment, AttachOptions, WorkerOptions } from '../types.js'
import { Client } from './client.js'
import { type Consumer as AnyConsumer, loadLibrary } from './library.js'
import { Takeover } from './takeover.js'

export { partitionAssigner } from './assigner.js'
export type { Attachment, WorkerOptions }

export interface PlatformaticOptions extends AttachOptions {
  /** Gets the leader's line, and warnings. Default: standard error. */
  logger?: { info(message: string): void; warn(message: string): void }
}

/** Makes a @platformatic/kafka consumer a stickyrack member. Call it before `consumer.consume()`. */
export function attach<Key, Value, HeaderKey, HeaderValue>(
  consumer: Consumer<Key, Value, HeaderKey, HeaderValue>,
  options: PlatformaticOptions = {},
): Attachment {
  const library = loadLibrary(consumer)
  const { logger = new Console(process.stderr), ...common } = checkOptionsObject(options)
  if (typeof logger?.info !== 'function' || typeof logger.warn !== 'function') {
    refuse('logger', 'an object with info and warn', logger, 'invalid_option')
  }
  const membership = new Membership(common)
  const client = new Client(library, consumer as unknown as AnyConsumer)
  const takeover = new Takeover(client, membership, logger)
  const isRunning = consumer.memberId !== null || consumer.topics.size > 0
  claim(consumer, isRunning, (handler, given) => takeover.runWorkers(handler, given))
  takeover.install()
  return membership.attachment()
}

/**
 * Handles many records at once, in place of `consumer.consume()`, whose options it takes too. It
 * resolves when the consumer has been stopped and has retired, and rejects with the error that has
 * ended the workers.
 */
export async function runWorkers<Key, Value, HeaderKey, HeaderValue>(
  consumer: Consumer<Key, Value, HeaderKey, HeaderValue>,
  handler: (record: Message<Key, Value, HeaderKey, HeaderValue>) => unknown,
  options: WorkerOptions<Message<Key, Value, HeaderKey, HeaderValue>> &
    Omit<ConsumeOptions<Key, Value, HeaderKey, HeaderValue>, 'maxBytes' | 'maxFetches'>,
): Promise<void> {
  await workersOf(consumer)(handler, options)
}
