import type { TopicPartitions } from '../types.js'

export interface Partition {
  readonly topic: string
  readonly partition: number
}

/** A partition, and the offset of the next record to read: -1n for none. */
export interface Position extends Partition {
  offset: bigint
  leaderEpoch?: number
  /** Only in the application's own commits. */
  metadata?: string | null
}

export function keyOf({ topic, partition }: Partition): string {
  return `${topic}:${partition}`
}

export function flatten(topics: readonly TopicPartitions[]): Partition[] {
  return topics.flatMap(({ topic, partitions }) =>
    partitions.map((partition) => ({ topic, partition })),
  )
}

/** Groups items by topic, in the shape of Kafka's requests. */
export function byTopic<T extends Partition, U>(
  items: Iterable<T>,
  convert: (item: T) => U,
): { topic: string; partitions: U[] }[] {
  const topics = new Map<string, U[]>()
  for (const item of items) {
    const partitions = topics.get(item.topic) ?? []
    partitions.push(convert(item))
    topics.set(item.topic, partitions)
  }
  return Array.from(topics, ([topic, partitions]) => ({ topic, partitions }))
}

export function toTopics(partitions: Iterable<Partition>): TopicPartitions[] {
  const sorted = [...partitions].sort((a, b) => a.partition - b.partition)
  return byTopic(sorted, ({ partition }) => partition)
}

/** The partitions of `items` that are not in `others`, each once. */
export function without(items: readonly Partition[], others: readonly Partition[]): Partition[] {
  const rest = new Map(items.map((item) => [keyOf(item), item]))
  for (const other of others) rest.delete(keyOf(other))
  return [...rest.values()]
}
