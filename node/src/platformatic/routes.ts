import type { Partition } from '../group/partitions.js'
import type { Metadata } from './connection.js'
import type { Kafka } from './library.js'

export interface Route {
  topicId: string
  leader: number
  leaderEpoch: number
  inSync: number[]
}

/**
 * Where each partition lives, by the latest metadata. The library's own cache will not do: one
 * missing topic fails it for all the others.
 */
export class Routes {
  brokers = new Map<number, Kafka.Broker>()
  readonly #topics = new Map<string, Route[]>()

  learn({ brokers, topics }: Metadata): void {
    this.brokers = new Map(brokers.map(({ nodeId, host, port }) => [nodeId, { host, port }]))
    for (const { name, topicId, partitions } of topics) {
      const routes = partitions.map(({ leaderId, leaderEpoch, isrNodes }) => ({
        topicId,
        leader: leaderId,
        leaderEpoch,
        inSync: isrNodes,
      }))
      this.#topics.set(name ?? '', routes)
    }
  }

  /** Nothing while the partition has no leader. */
  of({ topic, partition }: Partition): Route | undefined {
    const route = this.#topics.get(topic)?.[partition]
    return route && this.brokers.has(route.leader) ? route : undefined
  }
}
