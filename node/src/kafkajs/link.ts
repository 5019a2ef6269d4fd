import { StickyrackError } from '../errors.js'
import {
  Code,
  type Identity,
  type Joined,
  type Link,
  type MemberBytes,
  type Metadata,
  type Offset,
  type Protocol,
  type Settings,
} from '../group/client.js'
import { byTopic, keyOf, type Partition } from '../group/partitions.js'
import { Redial } from '../group/redial.js'
import { type Broker, type Cluster, type Internals, type KafkaError, lenient } from './internals.js'

const JOIN_GROUP = 11
const SYNC_GROUP = 14
const FIRST_STATIC_JOIN_VERSION = 5
const UUID_LENGTH = 36
const LASTING = [
  'KafkaJSSASLAuthenticationError',
  'KafkaJSNotImplemented',
  'KafkaJSServerDoesNotSupportApiKey',
]

const codeOf = ({ errorCode = Code.NONE }: { errorCode?: number }): number[] => [errorCode]

export function commitRows(
  offsets: Offset[],
): { topic: string; partitions: { partition: number; offset: string }[] }[] {
  return byTopic(offsets, ({ partition, offset, metadata }) => ({
    partition,
    offset: String(offset),
    metadata,
  }))
}

/** The group's requests, on connections of their own that kafkajs builds with its settings. */
export class KafkajsLink implements Link {
  readonly #internals: Internals
  readonly #cluster: Cluster
  readonly #settings: Settings
  readonly #coordinator = new Redial(
    () => this.#dial(),
    (broker: Broker) => this.#hangUp(broker),
  )

  constructor(internals: Internals, cluster: Cluster, settings: Settings) {
    this.#internals = internals
    this.#cluster = cluster
    this.#settings = settings
  }

  async #dial(): Promise<Broker> {
    const { brokerPool, connectionPoolBuilder, rootLogger } = this.#cluster
    const { groupId, instanceId } = this.#settings
    const seed = await brokerPool.findConnectedBroker()
    const { coordinator } = await seed.findGroupCoordinator({ groupId, coordinatorType: 0 })
    const { versions } = brokerPool
    if (
      instanceId !== null &&
      versions &&
      versions[JOIN_GROUP].maxVersion < FIRST_STATIC_JOIN_VERSION
    ) {
      throw new StickyrackError('invalid_option', 'groupInstanceId needs Kafka 2.3 or newer')
    }
    const broker = brokerPool.createBroker({
      logger: rootLogger,
      versions,
      nodeId: coordinator.nodeId,
      connectionPool: await connectionPoolBuilder.build(coordinator),
    })
    // A pool's second connection is meant for fetches, which this one never sends.
    const pool = broker.connectionPool
    pool.getConnectionByRequest = ({ request }) =>
      pool.getConnection(request.apiKey === JOIN_GROUP || request.apiKey === SYNC_GROUP ? 1 : 0)
    try {
      await broker.connect()
    } catch (error) {
      await this.#hangUp(broker)
      throw error
    }
    return lenient(broker, { groupId, groupInstanceId: instanceId, allowAutoTopicCreation: false })
  }

  /** kafkajs would wait for a JoinGroup in flight, which can take a rebalance timeout. */
  #hangUp(broker: Broker): Promise<void> {
    const error = new this.#internals.KafkaJSConnectionError(
      'Closed the connection to the coordinator',
    )
    broker.connectionPool.getConnectionByRequest = () => Promise.reject(error)
    for (const connection of broker.connectionPool.pool) connection.rejectRequests(error)
    return broker.disconnect()
  }

  async join(memberId: string, groupProtocols: Protocol[]): Promise<Joined> {
    const { sessionMs: sessionTimeout, rebalanceMs: rebalanceTimeout } = this.#settings
    const response = await this.#coordinator.send(
      (broker) => broker.joinGroup({ sessionTimeout, rebalanceTimeout, memberId, groupProtocols }),
      codeOf,
    )
    const skipAssignment = memberId === '' && this.#ledBeforeRestart(response)
    const members: typeof response.members = skipAssignment
      ? await this.#describeMembers()
      : response.members
    return {
      code: response.errorCode,
      memberId: response.memberId,
      generation: response.generationId,
      protocol: response.groupProtocol,
      leaderId: response.leaderId,
      skipAssignment,
      members: members.map((member) => ({
        id: member.memberId,
        instanceId: member.groupInstanceId,
        subscription: member.memberMetadata ?? Buffer.alloc(0),
      })),
    }
  }

  /**
   * kafkajs's JoinGroup is too old for `skipAssignment`: a static leader that returns is told of its
   * former id as leader, and of no member. It still has to watch their topics.
   */
  #ledBeforeRestart({ leaderId, memberId }: { leaderId: string; memberId: string }): boolean {
    const { instanceId } = this.#settings
    return (
      instanceId !== null &&
      leaderId !== memberId &&
      leaderId?.slice(0, -UUID_LENGTH) === `${instanceId}-`
    )
  }

  async #describeMembers(): Promise<{ memberId: string; memberMetadata: Buffer }[]> {
    const groupIds = [this.#settings.groupId]
    const { groups } = await this.#coordinator.send((broker) => broker.describeGroups({ groupIds }))
    return groups[0].members
  }

  async sync(
    { memberId, generation }: Joined,
    assignments: MemberBytes[],
  ): Promise<{ code: number; assignment: Buffer }> {
    const groupAssignment = assignments.map(({ memberId, assignment }) => ({
      memberId,
      memberAssignment: assignment,
    }))
    const { errorCode, memberAssignment } = await this.#coordinator.send(
      (broker) => broker.syncGroup({ memberId, generationId: generation, groupAssignment }),
      codeOf,
    )
    return { code: errorCode, assignment: memberAssignment ?? Buffer.alloc(0) }
  }

  async heartbeat({ memberId, generation }: Identity): Promise<number> {
    const response = await this.#coordinator.send(
      (broker) => broker.heartbeat({ memberId, groupGenerationId: generation }),
      codeOf,
    )
    return response.errorCode
  }

  commit({ memberId, generation }: Identity, offsets: Offset[]): Promise<number[]> {
    const request = { memberId, groupGenerationId: generation, topics: commitRows(offsets) }
    return this.#coordinator.send(
      async (broker) => {
        const { responses } = await broker.offsetCommit(request)
        return responses.flatMap(({ partitions }) => partitions.flatMap(codeOf))
      },
      (codes) => codes,
    )
  }

  /** The group's committed offsets by partition key; -1 where there is none. */
  async committed(partitions: Partition[]): Promise<Map<string, bigint>> {
    const topics = byTopic(partitions, ({ partition }) => ({ partition }))
    const response = await this.#coordinator.send(
      (broker) => broker.offsetFetch({ topics }),
      codeOf,
    )
    if (response.errorCode) throw this.error(response.errorCode)
    const offsets = new Map<string, bigint>()
    for (const { topic, partitions } of response.responses) {
      for (const { partition, offset, errorCode } of partitions) {
        if (errorCode !== Code.NONE) throw this.error(errorCode)
        offsets.set(keyOf({ topic, partition }), BigInt(offset))
      }
    }
    return offsets
  }

  async leave(memberId: string): Promise<void> {
    await this.#coordinator.send((broker) => broker.leaveGroup({ memberId }))
  }

  async metadata(names: string[]): Promise<Metadata> {
    const { brokers, topicMetadata } = await this.#coordinator.send((broker) =>
      broker.metadata(names),
    )
    const topics = new Map<string, number[][]>()
    for (const { topic, partitionMetadata } of topicMetadata) {
      partitionMetadata.sort((a, b) => a.partitionId - b.partitionId)
      if (partitionMetadata.length > 0)
        topics.set(
          topic,
          partitionMetadata.map(({ replicas }) => replicas),
        )
    }
    return { racks: new Map(brokers.map(({ nodeId, rack }) => [nodeId, rack])), topics }
  }

  close(): Promise<void> {
    return this.#coordinator.close()
  }

  error(code: number, message?: string): Error {
    const error = this.#internals.createErrorFromCode(code)
    if (message) error.message = message
    return error
  }

  isTransient(error: unknown): boolean {
    const { name, type, retriable, cause } = error as KafkaError
    if (!this.#internals.isKafkaJSError(error) || LASTING.includes(name)) return false
    if (cause) return this.isTransient(cause)
    return type === undefined || retriable === true
  }
}
