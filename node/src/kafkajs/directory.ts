// Where the brokers and the partitions' leaders are, and lines to them.
import type { Address } from '../group/link.js'
import { keyOf } from '../group/partitions.js'
import { type ClusterView, Metadata } from './broker-apis.js'
import type { Cluster, Internals, Versions } from './internals.js'
import { Line } from './line.js'

export class Directory {
  readonly #internals: Internals
  readonly #cluster: Cluster
  readonly #versions = new Map<string, Versions>()
  readonly #topics = new Map<string, { id: bigint; keys: string[] }>()
  readonly #leaders = new Map<string, number>()
  #brokers = new Map<number, Address>()
  #turn = Math.floor(Math.random() * 1000)
  #line: Line | undefined
  #refreshing: Promise<void> | undefined

  constructor(internals: Internals, cluster: Cluster) {
    this.#internals = internals
    this.#cluster = cluster
    this.#learnBrokers(cluster.brokerPool.metadata?.brokers ?? [])
  }

  broker(nodeId: number): Address | undefined {
    return this.#brokers.get(nodeId)
  }

  /** The leader of the partition with this key, if it has one that is up. */
  leader(key: string): number | undefined {
    const nodeId = this.#leaders.get(key)
    return nodeId !== undefined && this.#brokers.has(nodeId) ? nodeId : undefined
  }

  /** Undefined for a topic that is missing, and 0n if the broker gives no ids. */
  topicId(topic: string): bigint | undefined {
    return this.#topics.get(topic)?.id
  }

  /** With no address, to one of the user's seeds. The line closes at the signal. */
  async open(address: Address | undefined, signal: AbortSignal): Promise<Line> {
    const [connection] = (await this.#cluster.connectionPoolBuilder.build(address)).pool
    signal.throwIfAborted()
    const line = new Line(this.#internals, connection, signal)
    await line.open(this.#versions.get(connection.broker))
    this.#versions.set(connection.broker, line.versions)
    // A broker that has closed a connection may come back as another release.
    connection.socket?.once('end', () => this.#versions.delete(connection.broker))
    return line
  }

  /** Each call tries the next of the known brokers, and after them a seed. */
  openAny(signal: AbortSignal): Promise<Line> {
    const addresses = [...this.#brokers.values(), undefined]
    return this.open(addresses[this.#turn++ % addresses.length], signal)
  }

  /** Calls that overlap share one request. */
  refresh(topics: string[], signal: AbortSignal): Promise<void> {
    this.#refreshing ??= this.#ask(topics, signal).finally(() => {
      this.#refreshing = undefined
    })
    return this.#refreshing
  }

  async #ask(topics: string[], signal: AbortSignal): Promise<void> {
    if (!this.#line?.isTrusted) {
      this.#line?.close()
      this.#line = await this.openAny(signal)
    }
    this.learn(await this.#line.send(Metadata, { topics: topics.map((name) => ({ name })) }))
  }

  learn({ brokers, topics }: ClusterView): void {
    if (brokers.length > 0) this.#learnBrokers(brokers)
    for (const { name: topic, code, id, partitions } of topics) {
      for (const key of this.#topics.get(topic)?.keys ?? []) this.#leaders.delete(key)
      this.#topics.delete(topic)
      if (code !== 0) continue
      const keys = partitions.map(({ partitionId: partition, leader }) => {
        const key = keyOf({ topic, partition })
        this.#leaders.set(key, leader)
        return key
      })
      this.#topics.set(topic, { id, keys })
    }
  }

  #learnBrokers(brokers: Address[]): void {
    this.#brokers = new Map(brokers.map((broker) => [broker.nodeId, broker]))
  }
}
