import { StickyrackError } from '../errors.js'
import { Code } from './client.js'

const MOVED: number[] = [Code.COORDINATOR_NOT_AVAILABLE, Code.NOT_COORDINATOR]

/** Keeps a connection to the coordinator, and looks for it afresh when it fails or moves. */
export class Redial<Connection> {
  readonly #dial: () => Promise<Connection>
  readonly #hangUp: (connection: Connection) => Promise<unknown>
  #current: Promise<Connection> | undefined
  #isClosed = false

  constructor(
    dial: () => Promise<Connection>,
    hangUp: (connection: Connection) => Promise<unknown>,
  ) {
    this.#dial = dial
    this.#hangUp = hangUp
  }

  async send<T>(
    request: (connection: Connection) => Promise<T>,
    codes: (response: T) => number[] = () => [],
  ): Promise<T> {
    if (this.#isClosed) throw new StickyrackError('closed', 'the consumer has stopped')
    this.#current ??= this.#dial()
    const used = this.#current
    try {
      const response = await request(await used)
      if (codes(response).some((code) => MOVED.includes(code))) this.#drop(used)
      return response
    } catch (error) {
      this.#drop(used)
      throw error
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true
    if (this.#current) await this.#drop(this.#current)
  }

  /** A late failure on an old connection must not cost its successor. */
  async #drop(connection: Promise<Connection>): Promise<void> {
    if (this.#current !== connection) return
    this.#current = undefined
    await connection.then(this.#hangUp).catch(() => {})
  }
}
