import '../unbundled.js'
import { Console } from 'node:console'
import type { Consumer } from '@platformatic/kafka' with { 'resolution-mode': 'import' }
import { refuse } from '../checks.js'
import { claim } from '../group/claim.js'
import { Membership } from '../group/membership.js'
import { checkOptionsObject } from '../options.js'
import type { Attachment, AttachOptions } from '../types.js'
import { Client } from './client.js'
import { type Consumer as AnyConsumer, loadLibrary } from './library.js'
import { Takeover } from './takeover.js'

export { partitionAssigner } from './assigner.js'
export type { Attachment }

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
  claim(consumer, consumer.memberId !== null || consumer.topics.size > 0)
  const client = new Client(library, consumer as unknown as AnyConsumer)
  new Takeover(client, membership, logger).install()
  return membership.attachment()
}
