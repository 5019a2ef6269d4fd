import { promisify } from 'node:util'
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
import { byTopic, keyOf, type Partition, toTopics } from '../group/partitions.js'
import { Redial } from '../group/redial.js'
import { type Consumer, type Kafka, type Library, settingsOf } from './library.js'

const JOIN_MARGIN_MS = 5000
const LASTING = ['PLT_KFK_AUTHENTICATION', 'PLT_KFK_UNSUPPORTED_API', 'PLT_KFK_USER']

interface Coordinator {
  address: Kafka.Broker
  prompt: Kafka.ConnectionPool
  /** For JoinGroup and SyncGroup. */
  patient: Kafka.ConnectionPool
}

interface Coded {
  errorCode: number
}

interface Commits extends Coded {
  topics: {
    name: string
    partitions: (Coded & { partitionIndex: number; committedOffset: bigint })[]
  }[]
}

type Api = (...args: unknown[]) => void

/** The group's requests, through the library's encoders, on connections with its settings. */
export class PlatformaticLink implements Link {
  readonly #library: Library
  readonly #consumer: Consumer
  readonly #settings: Settings
  readonly #coordinator = new Redial(
    () => this.#dial(),
    ({ prompt, patient }: Coordinator) => Promise.all([prompt.close(), patient.close()]),
  )

  constructor(library: Library, consumer: Consumer, settings: Settings) {
    this.#library = library
    this.#consumer = consumer
    this.#settings = settings
  }

  /** A refusal is an error that carries the response, which is all that is wanted here. */
  async #request<T>(connection: Kafka.Connection, name: string, args: unknown[]): Promise<T> {
    const getApi = this.#consumer[this.#library.kGetApi].bind(this.#consumer)
    const api = (await promisify(getApi)(name)) as Api
    return new Promise((resolve, reject) =>
      api(connection, ...args, (error: (Error & { response?: T }) | null, response: T) => {
        if (error && !error.response) reject(error)
        else resolve(error?.response ?? response)
      }),
    )
  }

  async #dial(): Promise<Coordinator> {
    const { ConnectionPool } = this.#library
    const { groupId, rebalanceMs } = this.#settings
    const seed = await promisify(
      this.#consumer[this.#library.kGetBootstrapConnection].bind(this.#consumer),
    )()
    type Found = { coordinators: (Kafka.Broker & Coded)[] }
    const found = await this.#request<Found>(seed as Kafka.Connection, 'FindCoordinator', [
      0,
      [groupId],
    ])
    const [{ host, port, errorCode }] = found.coordinators
    if (errorCode) throw this.error(errorCode)
    const options = settingsOf(this.#library, this.#consumer) as Kafka.ConnectionOptions
    const requestTimeout = rebalanceMs + JOIN_MARGIN_MS
    return {
      address: { host, port },
      prompt: new ConnectionPool(this.#consumer.clientId, options),
      patient: new ConnectionPool(this.#consumer.clientId, { ...options, requestTimeout }),
    }
  }

  #send<T>(
    pool: 'prompt' | 'patient',
    name: string,
    args: unknown[],
    codes = (response: T): number[] => [(response as Coded).errorCode],
  ): Promise<T> {
    return this.#coordinator.send(
      async (coordinator) =>
        this.#request<T>(await coordinator[pool].get(coordinator.address), name, args),
      codes,
    )
  }

  async join(memberId: string, protocols: Protocol[]): Promise<Joined> {
    const { groupId, sessionMs, rebalanceMs, instanceId } = this.#settings
    const args = [groupId, sessionMs, rebalanceMs, memberId, instanceId, 'consumer', protocols, '']
    const response = await this.#send<Kafka.joinGroupV9.JoinGroupResponse>(
      'patient',
      'JoinGroup',
      args,
    )
    return {
      code: response.errorCode,
      memberId: response.memberId ?? '',
      generation: response.generationId,
      protocol: response.protocolName ?? '',
      leaderId: response.leader,
      skipAssignment: response.skipAssignment,
      members: response.members.map(({ memberId, groupInstanceId, metadata }) => ({
        id: memberId,
        instanceId: groupInstanceId,
        subscription: metadata ?? Buffer.alloc(0),
      })),
    }
  }

  async sync(
    { memberId, generation, protocol }: Joined,
    assignments: MemberBytes[],
  ): Promise<{ code: number; assignment: Buffer }> {
    const { groupId, instanceId } = this.#settings
    const args = [groupId, generation, memberId, instanceId, 'consumer', protocol, assignments]
    const response = await this.#send<Coded & { assignment: Buffer }>('patient', 'SyncGroup', args)
    return { code: response.errorCode, assignment: response.assignment }
  }

  async heartbeat({ memberId, generation }: Identity): Promise<number> {
    const { groupId, instanceId } = this.#settings
    const args = [groupId, generation, memberId, instanceId]
    return (await this.#send<Coded>('prompt', 'Heartbeat', args)).errorCode
  }

  async commit({ memberId, generation }: Identity, offsets: Offset[]): Promise<number[]> {
    const { groupId, instanceId } = this.#settings
    const topics = byTopic(offsets, ({ partition, offset, leaderEpoch = -1 }) => ({
      partitionIndex: partition,
      committedOffset: offset,
      committedLeaderEpoch: leaderEpoch,
      committedMetadata: null,
    })).map(({ topic, partitions }) => ({ name: topic, partitions }))
    const codes = (response: { topics: { partitions: Coded[] }[] }): number[] =>
      response.topics.flatMap(({ partitions }) => partitions.map(({ errorCode }) => errorCode))
    const args = [groupId, generation, memberId, instanceId, topics]
    return codes(await this.#send('prompt', 'OffsetCommit', args, codes))
  }

  /** The library's own request names the member, which a group that has moved to KIP-848 refuses. */
  async committed(partitions: Partition[]): Promise<Map<string, bigint>> {
    const topics = toTopics(partitions).map(({ topic, partitions }) => ({
      name: topic,
      partitionIndexes: partitions,
    }))
    const group = { groupId: this.#settings.groupId, memberId: null, memberEpoch: -1, topics }
    // Before version 8 the response is that of its one group.
    const groupOf = (response: Commits & { groups?: Commits[] }): Commits =>
      response.groups?.[0] ?? response
    const commits = groupOf(
      await this.#send<Commits>('prompt', 'OffsetFetch', [[group], false], (response) => [
        groupOf(response).errorCode,
      ]),
    )
    if (commits.errorCode) throw this.error(commits.errorCode)
    const offsets = new Map<string, bigint>()
    for (const { name: topic, partitions } of commits.topics) {
      for (const { partitionIndex: partition, committedOffset, errorCode } of partitions) {
        if (errorCode) throw this.error(errorCode)
        offsets.set(keyOf({ topic, partition }), committedOffset)
      }
    }
    return offsets
  }

  async leave(memberId: string): Promise<void> {
    await this.#send('prompt', 'LeaveGroup', [this.#settings.groupId, [{ memberId }]])
  }

  async metadata(names: string[]): Promise<Metadata> {
    const response = await this.#send<Kafka.metadataV12.MetadataResponse>('prompt', 'Metadata', [
      names,
      false,
      false,
    ])
    const topics = new Map<string, number[][]>()
    for (const { name, errorCode, partitions } of response.topics) {
      if (!name || errorCode !== Code.NONE) continue
      partitions.sort((a, b) => a.partitionIndex - b.partitionIndex)
      topics.set(
        name,
        partitions.map(({ replicaNodes }) => replicaNodes),
      )
    }
    return {
      racks: new Map(response.brokers.map(({ nodeId, rack }) => [nodeId, rack ?? null])),
      topics,
    }
  }

  close(): Promise<void> {
    return this.#coordinator.close()
  }

  error(code: number, message?: string): Error {
    const error = new this.#library.ProtocolError(code)
    if (message) error.message = message
    return error
  }

  isTransient(error: unknown): boolean {
    if (!this.#library.GenericError.isGenericError(error as Error)) return false
    const find = (code: string): Kafka.GenericError | null =>
      (error as Kafka.GenericError).findBy('code', code)
    return find('PLT_KFK_PROTOCOL')?.canRetry ?? !LASTING.some(find)
  }
}
