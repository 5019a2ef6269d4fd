// The ends of a partition's log. Only its leader answers, while a follower, or a broker that has just
// stopped leading, still serves fetches from a log that may be behind.
import type { Gauge } from '../group/measurer.js'
import { byTopic, keyOf, type Partition } from '../group/partitions.js'
import { EARLIEST, LATEST, READ_UNCOMMITTED } from '../group/protocol.js'
import { ListOffsets } from './broker-apis.js'
import type { Directory } from './directory.js'
import type { Line } from './line.js'

/** The offsets by partition key. A partition that the broker does not lead is left out. */
export async function listEnds(
  line: Line,
  wanted: (Partition & { timestamp: bigint })[],
  isolationLevel: number,
): Promise<Map<string, bigint>> {
  const topics = byTopic(wanted, (row) => row)
  const ends = new Map<string, bigint>()
  for (const { topic, partitions } of (await line.send(ListOffsets, { isolationLevel, topics }))
    .topics) {
    for (const { partition, code, offset } of partitions)
      if (code === 0 && offset >= 0n) ends.set(keyOf({ topic, partition }), offset)
  }
  return ends
}

/** Whether this broker leads the partition, and its log does not have the offset. */
export async function isOutOfRange(
  line: Line,
  { topic, partition }: Partition,
  offset: bigint,
): Promise<boolean> {
  const [[first], [next]] = await Promise.all(
    [EARLIEST, LATEST].map(async (timestamp) => {
      const ends = await listEnds(line, [{ topic, partition, timestamp }], READ_UNCOMMITTED)
      return [...ends.values()]
    }),
  )
  return first !== undefined && next !== undefined && (offset < first || offset > next)
}

/** `ended` is aborted when the member has ended. */
export function createGauge(directory: Directory, ended: AbortSignal): Gauge {
  return {
    leaderOf: (partition) => directory.leader(keyOf(partition)),
    async ends(leader, partitions, signal) {
      const line = await directory.open(directory.broker(leader), signal)
      const wanted = partitions.map(({ topic, partition }) => ({
        topic,
        partition,
        timestamp: LATEST,
      }))
      const ends = await listEnds(line, wanted, READ_UNCOMMITTED)
      return partitions.flatMap(({ topic, partition }) => {
        const offset = ends.get(keyOf({ topic, partition }))
        return offset === undefined ? [] : { topic, partition, offset }
      })
    },
    refresh: (topics) => directory.refresh(topics, ended),
  }
}
