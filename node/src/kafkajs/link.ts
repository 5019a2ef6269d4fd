import type {
  Address,
  Connection,
  Identity,
  Lane,
  Link,
  MetadataReply,
  OffsetsReply,
} from '../group/link.js'
import { packReplicas } from '../group/link.js'
import { byTopic, keyOf, type Position } from '../group/partitions.js'
import { Code } from '../group/protocol.js'
import { type ClusterView, Metadata } from './broker-apis.js'
import type { Api } from './codec.js'
import type { Directory } from './directory.js'
import * as apis from './group-apis.js'
import type { Internals, KafkaError } from './internals.js'
import type { Line } from './line.js'

/** Hears of what the coordinator has accepted. */
export interface LinkObserver {
  found(): void
  heartbeat(identity: Identity): void
  committed(identity: Identity, offsets: Position[]): void
}

export interface LinkSetup {
  internals: Internals
  directory: Directory
  observer: LinkObserver
  groupId: string
  instanceId: string | null
}

/** The group's requests, on lines of their own. */
export class KafkajsLink implements Link {
  /** The metadata that the member got last. */
  view: ClusterView | undefined
  /** The id under which the member last saw each topic. */
  readonly topicIds = new Map<string, bigint>()
  readonly #setup: LinkSetup

  constructor(setup: LinkSetup) {
    this.#setup = setup
  }

  async findCoordinator(signal: AbortSignal): Promise<Address> {
    const { directory, groupId, observer } = this.#setup
    const line = await directory.openAny(signal)
    const found = await line.send(apis.FindCoordinator, { groupId }).finally(() => line.close())
    if (found.code !== 0) throw this.error(found.code)
    observer.found()
    return found
  }

  async connect(address: Address, _lane: Lane, signal: AbortSignal): Promise<Connection> {
    const { directory, groupId, instanceId, observer } = this.#setup
    const line = await directory.open(address, signal)
    if (
      instanceId !== null &&
      (line.versions[apis.JoinGroup.key]?.maxVersion ?? 0) < apis.STATIC_JOIN
    )
      throw this.error(Code.UNSUPPORTED_VERSION)
    const send = <Request, Response>(api: Api<Request, Response>, request: Request) =>
      line.send(api, request, Number.POSITIVE_INFINITY)
    const member = { groupId, instanceId }
    return {
      join: (request) => send(apis.JoinGroup, { ...member, ...request }),
      sync: (identity, protocol, assignments) =>
        send(apis.SyncGroup, { ...member, ...identity, protocol, assignments }),
      async heartbeat(identity) {
        const reply = await send(apis.Heartbeat, { ...member, ...identity })
        if (reply.code === 0) observer.heartbeat(identity)
        return reply
      },
      leave: (memberId, reason) =>
        send(apis.LeaveGroup, { groupId, memberId, members: [{ memberId, instanceId, reason }] }),
      commit: (identity, offsets) => this.#commit(line, identity, offsets),
      async offsets(wanted) {
        const topics = byTopic(wanted, ({ partition }) => partition)
        const reply = await send(apis.OffsetFetch, { groupId, topics })
        const partitions = reply.topics.flatMap(({ topic, partitions }) =>
          partitions.map(({ partition, offset, metadata, code }) => ({
            topic,
            partition,
            offset,
            metadata,
            code,
          })),
        )
        return { code: reply.code, partitions }
      },
      metadata: async (names) =>
        this.#learn(await send(Metadata, { topics: names.map((name) => ({ name })) })),
      async describe() {
        const [{ code, state, members }] = (
          await send(apis.DescribeGroups, { groupIds: [groupId] })
        ).groups
        return { code, isStable: state === 'Stable', members }
      },
    }
  }

  async #commit(line: Line, identity: Identity, offsets: Position[]): Promise<OffsetsReply> {
    const { groupId, instanceId, observer } = this.#setup
    const topics = byTopic(offsets, ({ partition, offset, metadata = null }) => ({
      partition,
      offset,
      metadata,
    }))
    const request = { groupId, instanceId, ...identity, topics }
    const reply = await line.send(apis.OffsetCommit, request, Number.POSITIVE_INFINITY)
    const refused = reply.topics.flatMap(({ topic, partitions }) =>
      partitions.flatMap((row) => (row.code === 0 ? [] : { ...row, topic, offset: -1n })),
    )
    const keys = new Set(refused.map(keyOf))
    const stored = keys.size === 0 ? offsets : offsets.filter((offset) => !keys.has(keyOf(offset)))
    if (stored.length > 0) observer.committed(identity, stored)
    return { code: 0, partitions: refused }
  }

  #learn(view: ClusterView): MetadataReply {
    this.view = view
    this.#setup.directory.learn(view)
    const topics = view.topics.map(({ name, code, id, partitions }) => {
      if (code === 0) this.topicIds.set(name, id)
      partitions.sort((a, b) => a.partitionId - b.partitionId)
      return { name, code, id, replicas: packReplicas(partitions.map(({ replicas }) => replicas)) }
    })
    return { code: 0, brokers: view.brokers, topics }
  }

  refusal(error: unknown): number | undefined {
    const { name, code } = (error ?? {}) as KafkaError
    return name === 'KafkaJSProtocolError' ? code : undefined
  }

  error(code: number, message?: string): Error {
    const error = this.#setup.internals.createErrorFromCode(code)
    if (message) error.message = message
    return error
  }
}
