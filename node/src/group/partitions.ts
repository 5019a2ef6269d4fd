import type { TopicPartitions } from '../types.js'

export interface Partition {
  readonly topic: string
  readonly partition: number
}

/** A partition, and the offset of the next record to read: -1n for none. */
export interface Position extends Partition {
  offset: bigint
  leaderEpoch?: number
  /** Of a commit: the application's own, or the workers' list of what is finished beyond it. */
  metadata?: string | null
}

export function keyOf({ topic, partition }: Partition): string {
  return `${topic}:${partition}`
}

export function append<Key, Item>(groups: Map<Key, Item[]>, key: Key, item: Item): void {
  if (!groups.get(key)?.push(item)) groups.set(key, [item])
}

/** Groups items by topic, in the shape of Kafka's requests. */
export function byTopic<T extends Partition, U>(
  items: Iterable<T>,
  convert: (item: T) => U,
): { topic: string; partitions: U[] }[] {
  const topics = new Map<string, U[]>()
  for (const item of items) append(topics, item.topic, convert(item))
  return Array.from(topics, ([topic, partitions]) => ({ topic, partitions }))
}

export function toTopics(partitions: Iterable<Partition>): TopicPartitions[] {
  const sorted = [...partitions].sort((a, b) => a.partition - b.partition)
  return byTopic(sorted, ({ partition }) => partition)
}
