import { LONGEST_TIMER_MS } from '../group/alarm.js'
import type { Address, Lane, Link } from '../group/link.js'
import type { Client } from './client.js'
import { GroupConnection, type Onlookers } from './connection.js'
import type { Kafka } from './library.js'

const GROUP_KEY = 0

/** Finds the group's coordinator, and connects to it. */
export class PlatformaticLink implements Link {
  coordinatorId: number | null = null
  readonly #client: Client
  readonly #onlookers: Onlookers
  readonly #knownBrokers: () => Iterable<Kafka.Broker>
  #prompt: GroupConnection | undefined
  #searches = 0

  constructor(client: Client, onlookers: Onlookers, knownBrokers: () => Iterable<Kafka.Broker>) {
    this.#client = client
    this.#onlookers = onlookers
    this.#knownBrokers = knownBrokers
  }

  get isConnected(): boolean {
    return this.#prompt?.isConnected ?? false
  }

  /** The one connection that is known to work: heartbeats prove it, or the member replaces it. */
  get prompt(): GroupConnection {
    if (this.#prompt?.isConnected) return this.#prompt
    throw new this.#client.library.NetworkError("The group's coordinator is not connected.")
  }

  /** Each search asks the next broker, on a new connection. */
  async findCoordinator(signal: AbortSignal): Promise<Address> {
    const client = this.#client
    const { library, consumer, settings } = client
    const seeds = settings.bootstrapBrokers.map((seed) =>
      library.parseBroker(seed, library.defaultPort),
    )
    const brokers = [...seeds, ...this.#knownBrokers()]
    // Until there is a coordinator, no heartbeat is sent that could fail.
    this.#onlookers.heartbeats.expect()
    const broker = brokers[this.#searches++ % brokers.length]
    const done = new AbortController()
    const find = async (): Promise<Address> => {
      const connection = await this.#dial(broker, AbortSignal.any([signal, done.signal]))
      const { coordinators } = await client.request<{ coordinators: Address[] }>(
        connection,
        'FindCoordinator',
        [GROUP_KEY, [consumer.groupId]],
      )
      return coordinators[0]
    }
    const operation = 'findGroupCoordinator'
    return client
      .trace(library.consumerGroupChannel, { operation }, find)
      .finally(() => done.abort())
  }

  async connect(address: Address, lane: Lane, signal: AbortSignal): Promise<GroupConnection> {
    const connection = await this.#dial(address, signal)
    const group = new GroupConnection(this.#client, connection, signal, this.#onlookers)
    this.coordinatorId = address.nodeId
    if (lane === 'prompt') this.#prompt = group
    return group
  }

  /** The member keeps the deadlines. */
  #dial(broker: Kafka.Broker, signal: AbortSignal): Promise<Kafka.Connection> {
    return this.#client.dial(broker, { signal, requestMs: LONGEST_TIMER_MS })
  }

  /** Every request that gets no answer passes here. */
  refusal(error: unknown): number | undefined {
    this.#onlookers.heartbeats.noteFailure(error as Error)
    return this.#client.codeOf(error)
  }

  error(code: number, message?: string): Error {
    return this.#client.error(code, message)
  }
}
