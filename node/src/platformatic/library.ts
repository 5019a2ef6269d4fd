// @platformatic/kafka as the adapter sees it. It is loaded late, since it is an ES module that
// the application may still be importing when this file is evaluated.
import type * as Kafka from '@platformatic/kafka' with { 'resolution-mode': 'import' }
import { isInstalled } from '../checks.js'
import { StickyrackError } from '../errors.js'

export type { Kafka }
export type Library = typeof Kafka
export type Consumer = Kafka.Consumer<unknown, unknown, unknown, unknown>
export type Stream = Kafka.MessagesStream<unknown, unknown, unknown, unknown>
export type Message = Kafka.Message<unknown, unknown, unknown, unknown>
export type ConsumeOptions = Kafka.ConsumeOptions<unknown, unknown, unknown, unknown>

/** The consumer's options after defaults, as far as the adapter reads them. */
export interface ConsumerSettings extends Omit<Kafka.GroupOptions, 'groupProtocol'> {
  groupProtocol?: string
  sessionTimeout: number
  rebalanceTimeout: number
  heartbeatInterval: number
  metadataMaxAge: number
  protocols: Kafka.GroupProtocolSubscription[]
  clientRack?: string
  autocommit?: boolean | number
  assignmentUserData?: Buffer
  bootstrapBrokers: (string | Kafka.Broker)[]
  isolationLevel: number
  maxWaitTime: number
  maxBytesPerPartition?: number
  timeout: number
  requestTimeout?: number
  leaveGroupTimeout?: number
  metrics?: Kafka.BaseOptions['metrics']
}

// The driver sends Fetch through `consumer.fetch`, and relies on this version's sessions and filter.
const OLDEST_MINOR = 15
const METHODS = ['consume', 'joinGroup', 'leaveGroup', 'commit', 'fetch', 'close']
const STREAM_FIELDS = ['offsetsToFetch', 'offsetsCommitted']

/** In the library an option that is given as `undefined` hides its default. Here it does not. */
export function withOptions(defaults: object, options: object): ConsumerSettings {
  const given = Object.entries(options).filter(([, value]) => value !== undefined)
  return { ...defaults, ...Object.fromEntries(given) } as ConsumerSettings
}

export function settingsOf(library: Library, consumer: Consumer): ConsumerSettings {
  const defaults = { ...library.defaultBaseOptions, ...library.defaultConsumerOptions }
  return withOptions(defaults, consumer[library.kOptions])
}

/** Loads the library, having checked that it is a known version and the one behind `consumer`. */
export function loadLibrary(consumer: unknown): Library {
  const refuse = (problem: string): never => {
    throw new StickyrackError(
      'invalid_input',
      `stickyrack/platformatic needs a Consumer of @platformatic/kafka 2.${OLDEST_MINOR} or a later 2.x, but ${problem}`,
    )
  }
  if (!isInstalled('@platformatic/kafka'))
    refuse('it is not installed where stickyrack can find it')
  const library: Library = require('@platformatic/kafka')
  const version = library.clientSoftwareVersion
  const [major, minor] = version.split('.').map(Number)
  if (major !== 2 || minor < OLDEST_MINOR) {
    const cause = major < 2 ? ' (on a Node older than 22.22, npm installs 1.x)' : ''
    refuse(`${version} is installed${cause}`)
  }
  if (!(consumer instanceof library.Consumer)) {
    return refuse(
      'it was given something else, or one from another copy (see `npm ls @platformatic/kafka`)',
    )
  }
  const missing =
    [
      ...METHODS,
      'assignments',
      library.kOptions,
      library.kGetApi,
      library.kMetadata,
      library.kPerformWithRetry,
    ].find((name) => !(name in consumer)) ??
    STREAM_FIELDS.find((name) => !(name in library.MessagesStream.prototype))
  if (missing) refuse(`the installed one has changed: it has no ${String(missing)}`)
  if (settingsOf(library, consumer).groupProtocol === 'consumer') {
    throw new StickyrackError(
      'invalid_option',
      "with groupProtocol 'consumer' the broker assigns: use stickyrack's broker plugin and groupRemoteAssignor",
    )
  }
  return library
}

export type Callback<T = void> = (error: Error | null, value?: T) => void

/** The library's methods take a callback, or else return a promise. */
export function answer<T>(
  result: Promise<T>,
  callback: Callback<T> | undefined,
): Promise<T> | undefined {
  if (!callback) return result
  result.then(
    (value) => process.nextTick(callback, null, value),
    (error) => process.nextTick(callback, error),
  )
  return undefined
}
