import type { Identity } from '../group/link.js'
import type { Client } from './client.js'

/** The library's heartbeat events, and `consumer.lastHeartbeat`. */
export class Heartbeats {
  last: Date | null = null
  readonly #client: Client
  readonly #stallMs: number
  /** Stays set after it has fired: a stall is reported once. */
  #stallTimer: NodeJS.Timeout | undefined
  #lastError: Error | undefined

  constructor(client: Client, stallMs: number) {
    this.#client = client
    this.#stallMs = stallMs
  }

  /** `isCancelled` tells a request that the member gave up from one that failed. */
  async watch<T>(
    identity: Identity,
    send: () => Promise<T>,
    isCancelled: () => boolean,
  ): Promise<T> {
    const client = this.#client
    const { library, consumer } = client
    const { memberId, generation: generationId } = identity
    const payload = { groupId: consumer.groupId, memberId, generationId }
    client.emit('heartbeat:start', payload)
    this.expect()
    try {
      const channel = library.consumerHeartbeatChannel
      const response = await client.trace(channel, { operation: 'heartbeat' }, send)
      this.last = new Date()
      this.relax()
      client.emit('heartbeat:end', payload)
      return response
    } catch (error) {
      if (isCancelled()) client.emit('heartbeat:cancel', payload)
      else if (library.findErrorBy(error as Error, 'needsRejoin', true)) this.relax()
      else {
        this.#lastError = error as Error
        client.emit('heartbeat:error', { ...payload, error })
      }
      throw error
    }
  }

  /** The coordinator should be heard from within the stall timeout. A first join is no stall. */
  expect(): void {
    if (this.#stallTimer || this.#client.consumer.memberId === null) return
    const since = Date.now()
    const report = (): void =>
      this.#client.emit('heartbeat:stalled', {
        lastError: this.#lastError,
        lastHeartbeat: this.last,
        stalledFor: Date.now() - since,
      })
    this.#stallTimer = setTimeout(report, this.#stallMs).unref()
  }

  noteFailure(error: Error): void {
    this.#lastError = error
  }

  relax(): void {
    clearTimeout(this.#stallTimer)
    this.#stallTimer = undefined
    this.#lastError = undefined
  }
}
