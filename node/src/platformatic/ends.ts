// The ends of partitions' logs, which only their leaders give.
import type { Gauge } from '../group/measurer.js'
import { byTopic, type Partition, type Position } from '../group/partitions.js'
import { LATEST, READ_UNCOMMITTED } from '../group/protocol.js'
import { refused } from './client.js'
import type { Context } from './context.js'
import type { Kafka } from './library.js'

export async function listOffsets(
  { client, routes }: Context,
  connection: Kafka.Connection,
  wanted: Partition[],
  timestamp: bigint,
  isolation: number,
): Promise<(Position & { code: number })[]> {
  const topics = byTopic(wanted, (it) => ({
    partitionIndex: it.partition,
    currentLeaderEpoch: routes.of(it)?.leaderEpoch ?? -1,
    timestamp,
  })).map(({ topic, partitions }) => ({ name: topic, partitions }))
  const response = await refused<Kafka.listOffsetsV9.ListOffsetsResponse>(
    client.request(connection, 'ListOffsets', [-1, isolation, topics]),
  )
  return response.topics.flatMap(({ name: topic, partitions }) =>
    partitions.map(({ partitionIndex: partition, errorCode: code, offset }) => ({
      topic,
      partition,
      offset,
      code,
    })),
  )
}

export function createGauge(context: Context): Gauge {
  const { client, routes, link } = context
  return {
    leaderOf: (partition) => routes.of(partition)?.leader,
    async ends(leader, partitions, signal) {
      const broker = routes.brokers.get(leader) as Kafka.Broker
      const connection = await client.dial(broker, { signal, requestMs: client.requestMs })
      const ends = await listOffsets(context, connection, partitions, LATEST, READ_UNCOMMITTED)
      return ends.filter(({ code, offset }) => code === 0 && offset >= 0n)
    },
    refresh: async (topics) => link.prompt.metadata(topics),
  }
}
