// One consumer's means of talking: connections with its settings, its encoders and its channels.
import { promisify } from 'node:util'
import {
  type Callback,
  type Consumer,
  type ConsumerSettings,
  type Kafka,
  type Library,
  settingsOf,
} from './library.js'

const POOL_EVENTS = [
  'connect',
  'disconnect',
  'failed',
  'drain',
  'sasl:handshake',
  'sasl:authentication',
  'sasl:authentication:extended',
] as const

export interface Api {
  async(...args: unknown[]): Promise<unknown>
  version: number
}

interface Dialling {
  /** Closes the connection, or gives up making it. */
  signal: AbortSignal
  requestMs: number
  context?: unknown
}

export class Client {
  readonly library: Library
  readonly consumer: Consumer
  readonly settings: ConsumerSettings
  readonly requestMs: number

  constructor(library: Library, consumer: Consumer) {
    this.library = library
    this.consumer = consumer
    this.settings = settingsOf(library, consumer)
    this.requestMs = this.settings.requestTimeout ?? library.defaultOptions.requestTimeout
  }

  /** A new connection, which the consumer's `client:broker` events cover. */
  async dial(broker: Kafka.Broker, dialling: Dialling): Promise<Kafka.Connection> {
    const { consumer } = this
    const { signal, requestMs, context = consumer.context } = dialling
    signal.throwIfAborted()
    const pool = new this.library.ConnectionPool(consumer.clientId, {
      ...this.settings,
      requestTimeout: requestMs,
      ownerId: consumer.instanceId,
      context,
    } as Kafka.ConnectionOptions)
    for (const event of POOL_EVENTS) {
      pool.on(event, (payload: unknown) =>
        consumer.emitWithDebug('client', `broker:${event}`, payload),
      )
    }
    const connecting = pool.get({ host: broker.host, port: broker.port })
    const connection = pool.getEstablishedConnection(broker)
    const hangUp = (): void => {
      // Applications take `disconnect` for a broker's failure.
      for (const event of POOL_EVENTS) pool.removeAllListeners(event)
      connection?.close(() => {})
      // The library's close waits for unsent bytes, which a dead peer never takes.
      connection?.socket?.destroy()
    }
    signal.addEventListener('abort', hangUp, { once: true })
    return connecting
  }

  api(name: string): Promise<Api> {
    const getApi = this.consumer[this.library.kGetApi].bind(this.consumer)
    return promisify(getApi)(name) as Promise<unknown> as Promise<Api>
  }

  /** Rejects on a refusal too: see `refused`. */
  async request<T>(connection: Kafka.Connection, name: string, args: unknown[]): Promise<T> {
    const api = await this.api(name)
    return api.async(connection, ...args) as Promise<T>
  }

  /** Runs `work` as one operation on a diagnostics channel. */
  trace<T>(
    channel: Library['consumerGroupChannel'],
    fields: { operation: string; options?: unknown; force?: boolean },
    work: () => Promise<T>,
  ): Promise<T> {
    const context = this.library.createDiagnosticContext({ client: this.consumer, ...fields })
    const run = (callback: Callback<T>): unknown =>
      work().then((value) => callback(null, value), callback)
    return new Promise((resolve, reject) => {
      const callback: Callback<T> = (error, value) => (error ? reject(error) : resolve(value as T))
      channel.traceCallback(run, 0, context as never, undefined, callback)
    })
  }

  /** Out of the caller's stack, so that a listener's exception is not taken for a failed request. */
  emit(event: string, payload?: object): void {
    queueMicrotask(() => this.consumer.emitWithDebug('consumer', event, payload))
  }

  /** The broker's error code, wherever in `error` it is. */
  codeOf(error: unknown): number | undefined {
    return this.library.findErrorBy(error as Error, 'code', 'PLT_KFK_PROTOCOL')?.apiCode
  }

  error(code: number, message?: string): Error {
    const isKnown = code in this.library.protocolErrorsCodesById
    const error = new this.library.ProtocolError(isKnown ? code : 'UNKNOWN_SERVER_ERROR')
    if (message) error.message = message
    return error
  }
}

/** The library makes a refusal an error that carries the response. */
export function refused<T>(request: Promise<T>): Promise<T> {
  return request.catch((error: { response?: T }) => error.response ?? Promise.reject(error))
}
