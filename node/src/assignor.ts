import { bytes, integer, list, MAX_INT32, optionalText, record, text } from './checks.js'
import { writeTopics } from './flat.js'
import { addon, call, type RawAssignor, type RawMember } from './native.js'
import { memberOptionPairs } from './options.js'
import type { Options, Stats, Strategy, Topic, TopicPartitions } from './types.js'

export interface Subscription {
  topics: readonly string[]
  rack?: string | null
  /** What the member is consuming now. An eager member has given everything up. */
  owned?: readonly TopicPartitions[]
}

/** One member of a JoinGroup response. */
export interface JoinedMember {
  id: string
  instanceId?: string | null
  subscription: Uint8Array
}

export interface JoinedGroup {
  /** Every member's topics. One that is left out has no metadata, and is skipped. */
  topics: Record<string, Topic>
  members: readonly JoinedMember[]
}

export interface Rebalance {
  /** The bytes for SyncGroup, in the order of the members. */
  assignments: { id: string; assignment: Buffer }[]
  /** One line for the leader's log. */
  line: string
  hasWarnings: boolean
}

export interface Assignment {
  partitions: TopicPartitions[]
  /** Partitions are withheld until the group's next round, which this member has to ask for. */
  mustRejoin: boolean
}

function checkOwned(entry: TopicPartitions, place: string): TopicPartitions {
  record(entry, place, ['topic', 'partitions'])
  return {
    topic: text(entry.topic, `${place}.topic`),
    partitions: list(entry.partitions, `${place}.partitions`, (partition, at) =>
      integer(partition, at, 0, MAX_INT32),
    ),
  }
}

function checkMember(member: JoinedMember, place: string): RawMember {
  record(member, place, ['id', 'instanceId', 'subscription'])
  return [
    text(member.id, `${place}.id`),
    optionalText(member.instanceId, `${place}.instanceId`),
    bytes(member.subscription, `${place}.subscription`),
  ]
}

/**
 * The member's and the leader's steps of the consumer protocol, on raw bytes, for any client.
 * Each consumer needs its own: it remembers what that member, and each static member, last held.
 */
export class Assignor {
  /** The protocol name for JoinGroup. */
  readonly name: Strategy
  /** False: the member gives up every partition before each join. */
  readonly isCooperative: boolean
  readonly #raw: RawAssignor

  constructor(options: Options = {}) {
    this.#raw = call(() => new addon.RawAssignor(memberOptionPairs(options)))
    this.name = this.#raw.strategy() as Strategy
    this.isCooperative = this.#raw.isCooperative()
  }

  /** The topics that the leader needs metadata for, sorted. */
  static subscribedTopics(subscriptions: readonly Uint8Array[]): string[] {
    return call(() => addon.subscribedTopics(list(subscriptions, 'subscriptions', bytes)))
  }

  /** This member's bytes for JoinGroup. */
  subscription(member: Subscription): Buffer {
    const { topics, rack, owned = [] } = record(member, 'member', ['topics', 'rack', 'owned'])
    return call(() =>
      this.#raw.subscription(
        list(topics, 'topics', text),
        optionalText(rack, 'rack'),
        list(owned, 'owned', checkOwned),
      ),
    )
  }

  /** The leader's step. A member whose bytes cannot be read gets nothing, with a warning. */
  assign(group: JoinedGroup): Rebalance {
    const started = performance.now()
    const { topics, members } = record(group, 'group', ['topics', 'members'])
    const flat = writeTopics(Object.entries(record(topics, 'topics')))
    flat.int(0)
    const joined = list(members, 'members', checkMember)
    const output = call(() => this.#raw.assignBytes(flat.ints, flat.bytes, joined, started))
    let end = 0
    const assignments = joined.map(([id]) => {
      const start = end + 4
      end = start + output.readInt32BE(end)
      return { id, assignment: output.subarray(start, end) }
    })
    return { assignments, ...call(() => this.#raw.report(performance.now() - started)) }
  }

  /** Reads this member's bytes from SyncGroup. Call it after every successful sync. */
  onAssignment(generation: number, assignment: Uint8Array): Assignment {
    const partitions = call(() =>
      this.#raw.onAssignment(
        integer(generation, 'generation', -1, MAX_INT32),
        bytes(assignment, 'assignment'),
        performance.now(),
      ),
    )
    return { partitions, mustRejoin: this.#raw.mustRejoin() }
  }

  /** The last group that this member led, as the text of a group file; null before the first. */
  groupFile(): string | null {
    return call(() => this.#raw.groupFile())
  }

  stats(): Stats {
    const counters = call(() => this.#raw.stats(performance.now()))
    return Object.fromEntries(counters.map(({ name, value }) => [name, value]))
  }
}
