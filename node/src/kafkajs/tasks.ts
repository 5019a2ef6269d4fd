import type { EachMessagePayload, KafkaMessage } from 'kafkajs'
import type { Partition } from '../group/partitions.js'
import { detached, type Task } from '../group/task.js'
import type { ConsumerGroup } from './internals.js'

/** The member sends the heartbeats, whatever the handlers do. */
const heartbeat = async (): Promise<void> => {}

/** Returns the function that makes a partition's messages into tasks, which give what `eachMessage` gets. */
export function taskMaker(
  group: ConsumerGroup,
  { topic, partition }: Partition,
): (message: KafkaMessage) => Task {
  const pause = (): (() => void) => {
    const topics = [{ topic, partitions: [partition] }]
    group.pause(topics)
    return () => group.resume(topics)
  }
  return (message) => {
    let bytes = 0
    const keep = (view: unknown): Buffer | null => {
      bytes += (view as Buffer | null)?.length ?? 0
      return detached(view as Buffer | null)
    }
    message.key = keep(message.key)
    message.value = keep(message.value)
    const headers: Record<string, unknown> = message.headers ?? {}
    for (const [name, value] of Object.entries(headers))
      headers[name] = Array.isArray(value) ? value.map(keep) : keep(value)
    const open = (): EachMessagePayload => ({ topic, partition, message, heartbeat, pause })
    return { offset: BigInt(message.offset), key: message.key, bytes, open }
  }
}
