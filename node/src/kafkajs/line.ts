// One socket to one broker, made by kafkajs with the consumer's TLS, SASL and socket settings.
// Unlike those in kafkajs's pool it never reconnects, and can be closed with a request in flight.

import { unlessAborted } from '../group/async.js'
import { TRUSTED_IDLE_MS } from '../group/link.js'
import { Code } from '../group/protocol.js'
import { ApiVersions } from './broker-apis.js'
import { type Api, tags } from './codec.js'
import type { Connection, Internals, KafkaError, Versions } from './internals.js'

const SASL_AUTHENTICATE = 36

const unchanged = async (response: unknown): Promise<unknown> => response

export class Line {
  versions: Versions = { [ApiVersions.key]: { minVersion: 0, maxVersion: 0 } }
  readonly #internals: Internals
  readonly #connection: Connection
  readonly #closed = new AbortController()
  #usedAt = performance.now()

  /** It closes at the signal. */
  constructor(internals: Internals, connection: Connection, signal: AbortSignal) {
    this.#internals = internals
    this.#connection = connection
    signal.addEventListener('abort', () => this.close(), { signal: this.#closed.signal })

    // Once started, kafkajs's timer for queued requests fires every millisecond for ever.
    const queue = connection.requestQueue
    const schedule = queue.scheduleCheckPendingRequests.bind(queue)
    queue.scheduleCheckPendingRequests = () => queue.pending.length > 0 && schedule()
  }

  get isTrusted(): boolean {
    const isOpen = !this.#closed.signal.aborted && this.#connection.isConnected()
    return isOpen && performance.now() < this.#usedAt + TRUSTED_IDLE_MS
  }

  /** Whether a part of a response has come. */
  get isReceiving(): boolean {
    return this.#connection.bytesBuffered > 0
  }

  /** With the broker's `versions` it saves a round trip. */
  async open(versions: Versions | undefined): Promise<void> {
    const timer = setTimeout(() => this.close(), Math.min(this.#connection.requestTimeout, 2 ** 30))
    try {
      await unlessAborted(this.#logIn(versions), this.#closed.signal)
      if (this.#closed.signal.aborted)
        throw new Error(`no connection to ${this.#connection.broker}`)
      this.#usedAt = performance.now()
    } catch (error) {
      this.close()
      throw error
    } finally {
      clearTimeout(timer)
    }
  }

  async #logIn(known: Versions | undefined): Promise<void> {
    const connection = this.#connection
    await connection.connect()
    // A heartbeat must not wait for the acknowledgement of the commit before it.
    connection.socket?.setNoDelay?.(true)
    this.versions = known ?? (await this.#askVersions())
    connection.setVersions(this.versions)
    connection.setSupportAuthenticationProtocol(SASL_AUTHENTICATE in this.versions)

    // kafkajs reports a broker's refusal and a lost connection as the same error.
    let refusal: unknown
    const { send } = connection
    connection.send = (exchange) =>
      send.call(connection, exchange).catch((error: KafkaError) => {
        if (error.type) refusal = error
        throw error
      })
    await connection.authenticate().catch((error) => Promise.reject(refusal ?? error))
    connection.send = send
  }

  async #askVersions(): Promise<Versions> {
    const { code, apis } = await this.send(ApiVersions, {})
    if (code !== 0) throw this.#internals.createErrorFromCode(code)
    return Object.fromEntries(apis.map(({ key, ...range }) => [key, range]))
  }

  /** Waits for `timeoutMs` or the client's request timeout, whichever is longer. */
  async send<Request, Response>(
    { name, key, versions, firstFlexible, request, response }: Api<Request, Response>,
    content: Request,
    timeoutMs = 0,
  ): Promise<Response> {
    const { Encoder, Decoder, createErrorFromCode } = this.#internals
    const version = Math.min(versions[1], this.versions[key]?.maxVersion ?? -1)
    if (version < versions[0]) throw createErrorFromCode(Code.UNSUPPORTED_VERSION)
    const format = { version, isFlexible: version >= firstFlexible }
    // kafkajs knows only the headers with no tags, so a flexible header's tags begin the body.
    const encode = async (): Promise<unknown> => {
      const encoder = new Encoder()
      tags.write(encoder, undefined, format)
      request.write(encoder, content, format)
      return encoder
    }
    const decode = async (payload: Buffer): Promise<Response> => {
      const decoder = new Decoder(payload)
      tags.read(decoder, format)
      return response.read(decoder, format)
    }
    const answer = await this.#connection.send({
      request: { apiKey: key, apiVersion: version, apiName: name, encode },
      response: { decode, parse: unchanged },
      requestTimeout: timeoutMs,
    })
    this.#usedAt = performance.now()
    return answer as Response
  }

  /** An error on the socket makes kafkajs fail the requests in flight and clear its timers. */
  close(): void {
    this.#closed.abort()
    this.#connection.logError = () => {}
    this.#connection.socket?.destroy(new Error('closed by this client'))
  }
}
