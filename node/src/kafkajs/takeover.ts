// Replaces the join, heartbeat and fetch scheduling of one kafkajs Runner and its ConsumerGroup.
import type { Client, Observer, Settings, StockAssignor } from '../group/client.js'
import { Member } from '../group/member.js'
import { toTopics } from '../group/partitions.js'
import type { Setup } from '../group/setup.js'
import { type ConsumerGroup, type Internals, lenient, type Runner } from './internals.js'
import { commitRows, KafkajsLink } from './link.js'
import { KafkajsReader } from './reader.js'

export interface Takeover {
  internals: Internals
  setup: Setup
  instanceId: string | null
  concurrency: number
}

function stockAssignors({ assigners, cluster, topicsSubscribed }: ConsumerGroup): StockAssignor[] {
  return assigners.map((assigner) => ({
    name: assigner.name,
    subscription: (topics) => assigner.protocol({ topics }).metadata,
    async assign(joined) {
      await cluster.refreshMetadata()
      const members = joined.members.map(({ id, subscription }) => ({
        memberId: id,
        memberMetadata: subscription,
      }))
      const assignments = await assigner.assign({ members, topics: topicsSubscribed })
      return assignments.map(({ memberId, memberAssignment }) => ({
        memberId,
        assignment: memberAssignment,
      }))
    },
  }))
}

function instrumentation(runner: Runner, { events }: Internals): Omit<Observer, 'failed'> {
  const { groupId, logger } = runner.consumerGroup
  const emit = (event: string, payload: object): void =>
    runner.instrumentationEmitter.emit(event, { groupId, ...payload })
  return {
    rebalancing: ({ memberId }) => emit(events.REBALANCING, { memberId }),
    heartbeat: ({ memberId, generation }) =>
      emit(events.HEARTBEAT, { memberId, groupGenerationId: generation }),
    committed: ({ memberId, generation }, offsets) =>
      emit(events.COMMIT_OFFSETS, {
        memberId,
        groupGenerationId: generation,
        topics: commitRows(offsets),
      }),
    joined({ memberId, leaderId, generation, protocol }, held, durationMs) {
      const payload = {
        groupId,
        memberId,
        leaderId,
        generationId: generation,
        isLeader: memberId === leaderId,
        memberAssignment: Object.fromEntries(
          toTopics(held).map(({ topic, partitions }) => [topic, partitions]),
        ),
        groupProtocol: protocol,
        duration: Math.round(durationMs),
      }
      emit(events.GROUP_JOIN, payload)
      logger.info('Consumer has joined the group', payload)
    },
  }
}

/** Without this, one deleted topic fails every refresh of the metadata. Returns the undo. */
function tolerateMissingTopics({ cluster, topicsSubscribed }: ConsumerGroup): () => void {
  const { brokerPool } = cluster
  const find = brokerPool.findConnectedBroker
  brokerPool.findConnectedBroker = async () => {
    const broker = await find.call(brokerPool)
    return Object.assign(Object.create(broker), {
      metadata: (topics: string[]) => lenient(broker).metadata(topics),
    })
  }
  for (const topic of topicsSubscribed) cluster.targetTopics.add(topic)
  return () => Object.assign(brokerPool, { findConnectedBroker: find })
}

/** Stands in for `runner.start()`: resolves once the member has joined, or has crashed. */
export async function takeOver(
  runner: Runner,
  { internals, setup, instanceId, concurrency }: Takeover,
): Promise<void> {
  const group = runner.consumerGroup
  const settings: Settings = {
    groupId: group.groupId,
    instanceId,
    rack: group.rackId || null,
    sessionMs: group.sessionTimeout,
    rebalanceMs: group.rebalanceTimeout,
    heartbeatMs: runner.heartbeatInterval,
    metadataMaxAgeMs: group.metadataMaxAge,
  }
  const link = new KafkajsLink(internals, group.cluster, settings)

  // kafkajs logs the error, stops this runner, emits CRASH, and starts another runner if it should.
  let crashed: Promise<void> | undefined
  let isStopRequested = false
  const crash = (error: unknown): void => {
    if (!isStopRequested) crashed ??= runner.onCrash(error).catch(() => {})
  }

  const instruments = instrumentation(runner, internals)
  const client: Client = {
    settings,
    link,
    logger: group.logger,
    stockAssignors: setup.isMigrating ? stockAssignors(group) : [],
    topics: () => group.topicsSubscribed,
    observer: {
      ...instruments,
      failed: crash,
      joined(...details) {
        // In this order, a listener's seek comes before the first fetch.
        instruments.joined(...details)
        reader.resume()
      },
    },
  }
  const isStopping = (): boolean => member.isStopping
  const member: Member<KafkajsReader> = new Member(
    setup,
    client,
    (session) =>
      new KafkajsReader({
        internals,
        runner,
        group,
        link,
        session,
        concurrency,
        isStopping,
        crash,
      }),
  )
  const { reader } = member

  const restore = tolerateMissingTopics(group)
  const connecting = group.connect()
  const { seek, resume } = group
  group.seek = (position) => {
    seek.call(group, position)
    reader.resume()
  }
  group.resume = (topics) => {
    resume.call(group, topics)
    reader.resume()
  }
  runner.commitOffsets = (request) => reader.offsets.commitRequested(request)
  runner.stop = async () => {
    isStopRequested = true
    await member.stop()
    await Promise.allSettled([connecting, reader.close()])
    restore()
  }

  await connecting.catch(crash)
  if (!crashed) await member.join().catch(() => {})
  await crashed
}
