// The group's requests, through the library's encoders and on its diagnostics channels.
import { pause, unlessAborted } from '../group/async.js'
import type {
  Connection,
  GroupReply,
  Identity,
  JoinReply,
  JoinRequest,
  MemberBytes,
  MetadataReply,
  OffsetsReply,
  Reply,
  SyncReply,
} from '../group/link.js'
import { packReplicas } from '../group/link.js'
import { byTopic, type Partition, type Position } from '../group/partitions.js'
import { type Client, refused } from './client.js'
import type { Heartbeats } from './heartbeats.js'
import type { Kafka } from './library.js'

export type Metadata = Kafka.metadataV12.MetadataResponse

/** Those who need to know what passes on the coordinator's connections. */
export interface Onlookers {
  heartbeats: Heartbeats
  onMetadata(metadata: Metadata): void
  onCommit(offsets: Position[], error?: Error): void
  /** How long to wait for LeaveGroup's answer, if the user has set a limit. */
  leaveMs(): number | undefined
}

interface Coded {
  errorCode: number
}

interface Offsets extends Partial<Coded> {
  topics: {
    name: string
    partitions: (Coded & {
      partitionIndex: number
      committedOffset?: bigint
      committedLeaderEpoch?: number
      metadata?: string | null
    })[]
  }[]
}

const NO_BYTES = Buffer.alloc(0)

function offsetsReply({ errorCode = 0, topics }: Offsets): OffsetsReply {
  const partitions = topics.flatMap(({ name, partitions }) =>
    partitions.map((it) => ({
      topic: name,
      partition: it.partitionIndex,
      offset: it.committedOffset ?? -1n,
      leaderEpoch: it.committedLeaderEpoch,
      metadata: it.metadata,
      code: it.errorCode,
    })),
  )
  return { code: errorCode, partitions }
}

export class GroupConnection implements Connection {
  readonly #client: Client
  readonly #connection: Kafka.Connection
  readonly #signal: AbortSignal
  readonly #onlookers: Onlookers

  constructor(
    client: Client,
    connection: Kafka.Connection,
    signal: AbortSignal,
    onlookers: Onlookers,
  ) {
    this.#client = client
    this.#connection = connection
    this.#signal = signal
    this.#onlookers = onlookers
  }

  get isConnected(): boolean {
    return this.#connection.isConnected()
  }

  #send<T>(name: string, args: unknown[]): Promise<T> {
    return this.#client.request(this.#connection, name, args)
  }

  async join(request: JoinRequest): Promise<JoinReply> {
    const { groupId, groupInstanceId } = this.#client.consumer
    const { sessionMs, rebalanceMs, memberId, protocols, reason } = request
    const member = [groupId, sessionMs, rebalanceMs, memberId, groupInstanceId]
    const response = await refused<Kafka.joinGroupV9.JoinGroupResponse>(
      this.#send('JoinGroup', [...member, 'consumer', protocols, reason]),
    )
    return {
      code: response.errorCode,
      memberId: response.memberId ?? '',
      generation: response.generationId,
      protocol: response.protocolName ?? '',
      leader: response.leader,
      skipAssignment: response.skipAssignment,
      members: response.members.map(({ memberId, groupInstanceId, metadata }) => ({
        memberId,
        instanceId: groupInstanceId ?? null,
        subscription: metadata ?? NO_BYTES,
      })),
    }
  }

  async sync(identity: Identity, protocol: string, assignments: MemberBytes[]): Promise<SyncReply> {
    const args = [...this.#member(identity), 'consumer', protocol, assignments]
    const { errorCode, assignment } = await refused(
      this.#client.trace(
        this.#client.library.consumerGroupChannel,
        { operation: 'syncGroup' },
        () => this.#send<Coded & { assignment: Buffer }>('SyncGroup', args),
      ),
    )
    return { code: errorCode, assignment }
  }

  async heartbeat(identity: Identity): Promise<Reply> {
    const send = (): Promise<Coded> => this.#send('Heartbeat', this.#member(identity))
    const { errorCode } = await refused(
      this.#onlookers.heartbeats.watch(identity, send, () => this.#signal.aborted),
    )
    return { code: errorCode }
  }

  async leave(memberId: string, reason: string): Promise<Reply> {
    const limitMs = this.#onlookers.leaveMs()
    if (limitMs === 0) return { code: 0 }
    const { groupId } = this.#client.consumer
    const answer = refused<Coded>(this.#send('LeaveGroup', [groupId, [{ memberId, reason }]]))
    const limits = limitMs === undefined ? [] : [pause(limitMs, this.#signal)]
    const response = await unlessAborted(Promise.race([answer, ...limits]), this.#signal)
    return { code: response?.errorCode ?? 0 }
  }

  async commit(identity: Identity, offsets: Position[]): Promise<OffsetsReply> {
    const topics = byTopic(offsets, ({ partition, offset, leaderEpoch = -1, metadata }) => ({
      partitionIndex: partition,
      committedOffset: offset,
      committedLeaderEpoch: leaderEpoch,
      committedMetadata: metadata ?? null,
    })).map(({ topic, partitions }) => ({ name: topic, partitions }))
    const committing = this.#client.trace(
      this.#client.library.consumerCommitsChannel,
      { operation: 'commit', options: { offsets } },
      () => this.#send<Offsets>('OffsetCommit', [...this.#member(identity), topics]),
    )
    committing.then(
      () => this.#onlookers.onCommit(offsets),
      (error) => this.#onlookers.onCommit(offsets, error),
    )
    return offsetsReply(await refused(committing))
  }

  /** It names no member, since a group that has moved to KIP-848 would refuse that. */
  async offsets(partitions: Partition[]): Promise<OffsetsReply> {
    const topics = byTopic(partitions, ({ partition }) => partition).map(
      ({ topic, partitions }) => ({ name: topic, partitionIndexes: partitions }),
    )
    const group = {
      groupId: this.#client.consumer.groupId,
      memberId: null,
      memberEpoch: -1,
      topics,
    }
    const response = await refused<Offsets & { groups?: Offsets[] }>(
      this.#send('OffsetFetch', [[group], true]),
    )
    // Before version 8 the response is that of its one group.
    return offsetsReply(response.groups?.[0] ?? response)
  }

  async metadata(names: string[]): Promise<MetadataReply> {
    const response = await refused<Metadata>(this.#send('Metadata', [names, false, false]))
    for (const { partitions } of response.topics)
      partitions.sort((a, b) => a.partitionIndex - b.partitionIndex)
    this.#onlookers.onMetadata(response)
    return {
      code: 0,
      brokers: response.brokers.map(({ nodeId, rack }) => ({ nodeId, rack: rack ?? null })),
      topics: response.topics.map(({ name, errorCode, topicId, partitions }) => ({
        name: name ?? '',
        code: errorCode,
        id: BigInt(`0x${topicId.replaceAll('-', '')}`),
        replicas: packReplicas(partitions.map(({ replicaNodes }) => replicaNodes)),
      })),
    }
  }

  async describe(): Promise<GroupReply> {
    const response = await refused<Kafka.describeGroupsV5.DescribeGroupsResponse>(
      this.#send('DescribeGroups', [[this.#client.consumer.groupId], false]),
    )
    const [{ errorCode, groupState, members }] = response.groups
    return {
      code: errorCode,
      isStable: groupState === 'Stable',
      members: members.map((member) => ({
        memberId: member.memberId,
        instanceId: member.groupInstanceId ?? null,
        subscription: member.memberMetadata,
        assignment: member.memberAssignment,
      })),
    }
  }

  #member({ generation, memberId }: Identity): unknown[] {
    const { groupId, groupInstanceId } = this.#client.consumer
    return [groupId, generation, memberId, groupInstanceId]
  }
}
