import type { GroupPartitionsAssigner } from '@platformatic/kafka' with {
  'resolution-mode': 'import',
}
import { refuse } from '../checks.js'
import { writeTopics } from '../flat.js'
import { addon, call } from '../native.js'
import { optionPairs } from '../options.js'
import type { Options, Topic, TopicPartitions } from '../types.js'

const DECODED_MEMBER = 1

/**
 * Only the leader's step, for the library's own `partitionAssigner` option. It changes nothing
 * else, so it has no instance ids, and the library's handling of offsets stays as it is.
 */
export function partitionAssigner(
  options: Pick<Options, 'strategy' | 'locality' | 'spread'> = {},
): GroupPartitionsAssigner {
  const assignor = call(() => new addon.RawAssignor(optionPairs(options)))
  // The library may be running it among members that keep their partitions through a join.
  if (!assignor.isCooperative())
    refuse('strategy', 'a cooperative one', options.strategy, 'invalid_option')
  if ('weight' in options) refuse('weight', 'given to attach', options.weight, 'invalid_option')
  if ('host' in options) refuse('host', 'given to attach', options.host, 'invalid_option')
  // It measures nothing, and cannot send loads to the other members.
  if ('balance' in options && options.balance === 'load')
    refuse('balance', 'given to attach', options.balance, 'invalid_option')

  return (_current, members, _topics, metadata) => {
    const rackOf = (broker: number): string | null => metadata.brokers.get(broker)?.rack ?? null
    const topics = new Map<string, Topic>()
    for (const [name, topic] of metadata.topics) {
      if (topic)
        topics.set(
          name,
          topic.partitions.map(({ replicas }) => replicas.map(rackOf)),
        )
    }
    const names = [...topics.keys()]
    const numbers = new Map(names.map((name, number) => [name, number]))

    const flat = writeTopics([...topics])
    flat.int(members.size)
    for (const [id, member] of members) {
      flat.text(id)
      flat.text(null)
      flat.int(DECODED_MEMBER)
      flat.text(member.rackId ?? null)
      flat.int(member.generationId ?? -1)
      if (typeof member.metadata === 'string') flat.text(member.metadata)
      else flat.blob(member.metadata ?? null)
      const subscribed = (member.topics ?? []).filter((name) => numbers.has(name))
      flat.int(subscribed.length)
      for (const name of subscribed) flat.int(numbers.get(name) as number)
      const owned = (member.ownedPartitions ?? []).filter(({ topic }) => numbers.has(topic))
      flat.int(owned.reduce((count, { partitions }) => count + partitions.length, 0))
      for (const { topic, partitions } of owned) {
        const number = numbers.get(topic) as number
        for (const partition of partitions) {
          flat.int(number)
          flat.int(partition)
        }
      }
    }

    const output = call(() => assignor.assignFlat(flat.ints, flat.bytes, performance.now()))
    const ints = new Int32Array(output.buffer, output.byteOffset, output.length / 4)
    let at = 0
    return Array.from(members.keys(), (memberId) => {
      const assignments = new Map<string, TopicPartitions>()
      let run: TopicPartitions | undefined
      for (let left = ints[at++]; left > 0; left--) {
        const topic = names[ints[at++]]
        if (run?.topic !== topic) {
          run = { topic, partitions: [] }
          assignments.set(topic, run)
        }
        run.partitions.push(ints[at++])
      }
      at++ // The length of the userData, which this hook cannot return.
      return { memberId, assignments }
    })
  }
}
