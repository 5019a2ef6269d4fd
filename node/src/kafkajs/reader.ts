// Fetch scheduling. As in kafkajs, each broker has one fetch at a time, and its next one waits for
// the batches of the last. Unlike there, it goes on through a rebalance.
import { Code, type Reader } from '../group/client.js'
import { byTopic, keyOf, type Partition, toTopics } from '../group/partitions.js'
import type { Session } from '../group/session.js'
import { Delivery } from './delivery.js'
import type { Holding } from './holding.js'
import {
  type Broker,
  type ClusterMetadata,
  type ConsumerGroup,
  type FetchedPartition,
  type Internals,
  lenient,
  type Runner,
} from './internals.js'
import type { KafkajsLink } from './link.js'
import { Offsets } from './offsets.js'

const OFFSET_OUT_OF_RANGE = 1
const RETRY_MS = 300

export interface Context {
  internals: Internals
  runner: Runner
  group: ConsumerGroup
  link: KafkajsLink
  session: Session
  offsets: Offsets
  concurrency: number
  isStopping(): boolean
  crash(error: unknown): void
}

export class KafkajsReader implements Reader {
  readonly offsets: Offsets
  readonly #context: Context
  readonly #delivery: Delivery
  readonly #holdings = new Map<string, Holding>()
  readonly #busyBrokers = new Set<number>()
  readonly #tasks = new Set<Promise<void>>()
  #leaders = { source: null as ClusterMetadata | null, byKey: new Map<string, number>() }
  #timer: NodeJS.Timeout | undefined

  constructor(context: Omit<Context, 'offsets'>) {
    this.offsets = new Offsets(context.group, context.link, context.session, this.#holdings)
    this.#context = { ...context, offsets: this.offsets }
    this.#delivery = new Delivery(this.#context, () => this.resume())
  }

  async start(partitions: Partition[]): Promise<void> {
    for (const partition of partitions) {
      const holding: Holding = {
        ...partition,
        state: 'reading',
        isBusy: false,
        isResting: false,
        notBefore: 0,
      }
      this.#holdings.set(keyOf(partition), holding)
    }
    this.#publish()
  }

  halt(partitions: Partition[], why: 'revoked' | 'lost'): void {
    for (const holding of this.#find(partitions)) {
      if (holding.state !== 'lost') holding.state = why
      holding.haltedAt ??= performance.now()
    }
  }

  drain(partitions: Partition[]): Promise<void> {
    return this.#delivery.drain(this.#find(partitions))
  }

  async commitFinal(partitions: Partition[]): Promise<void> {
    for (const holding of this.#find(partitions)) this.offsets.applySeek(holding)
    if (this.#context.group.autoCommit) await this.offsets.commitProgress('final')
  }

  forget(partitions: Partition[]): void {
    for (const { topic, partition } of partitions) {
      this.#context.group.seekOffset.pop(topic, partition)
      this.#holdings.delete(keyOf({ topic, partition }))
    }
    this.#publish()
  }

  silentMs(): number {
    return this.#delivery.silentMs()
  }

  /** Waits for the requests in flight, which would otherwise reopen a closed connection. */
  async close(): Promise<void> {
    clearTimeout(this.#timer)
    await Promise.all(this.#tasks)
  }

  #find(partitions: Partition[]): Holding[] {
    return partitions.flatMap((partition) => this.#holdings.get(keyOf(partition)) ?? [])
  }

  /** `consumer.paused()` lists only assigned partitions. */
  #publish(): void {
    this.#context.group.subscriptionState.assign(toTopics(this.#holdings.values()))
  }

  /** Starts whatever is due. Everything that can make a partition ready ends by calling this. */
  resume(): void {
    const { group, session, isStopping } = this.#context
    if (isStopping() || !session.isSure) return
    const now = performance.now()
    const unplaced: Holding[] = []
    const unrouted: Holding[] = []
    const ready = new Map<number, Holding[]>()
    let isBackingOff = false
    let hasSought = false
    for (const holding of this.#holdings.values()) {
      if (holding.state !== 'reading' || holding.isBusy || holding.isResting) continue
      hasSought = this.offsets.applySeek(holding) || hasSought
      const nodeId = this.#route(holding, now)
      if (now < holding.notBefore) isBackingOff = true
      else if (nodeId === undefined) unrouted.push(holding)
      else if (holding.position === undefined) unplaced.push(holding)
      else if (
        !this.#busyBrokers.has(nodeId) &&
        !group.isPaused(holding.topic, holding.partition)
      ) {
        if (!ready.get(nodeId)?.push(holding)) ready.set(nodeId, [holding])
      }
    }
    if (hasSought) this.#launch([], () => this.#commitIfAutomatic())
    if (unrouted.length > 0) this.#launch(unrouted, () => this.#reroute(unrouted))
    if (unplaced.length > 0) this.#launch(unplaced, () => this.#place(unplaced))
    for (const [nodeId, holdings] of ready)
      this.#launch(holdings, () => this.#read(nodeId, holdings))
    if (isBackingOff) {
      this.#timer ??= setTimeout(() => {
        this.#timer = undefined
        this.resume()
      }, RETRY_MS)
    }
  }

  #launch(holdings: Holding[], work: () => Promise<void>): void {
    const { link, group, crash, isStopping } = this.#context
    for (const holding of holdings) holding.isBusy = true
    const task = work()
      .catch(async (error) => {
        if (isStopping()) return
        if (!link.isTransient(error)) return crash(error)
        group.logger.warn(`stickyrack is retrying a fetch: ${error}`)
        await this.#reroute(holdings)
      })
      .finally(() => {
        for (const holding of holdings) holding.isBusy = false
        this.#tasks.delete(task)
        this.resume()
      })
    this.#tasks.add(task)
  }

  #route(holding: Holding, now: number): number | undefined {
    if (holding.replica && now >= holding.replica.expiresAt) holding.replica = undefined
    const { metadata } = this.#context.group.cluster.brokerPool
    if (metadata !== this.#leaders.source) {
      const byKey = new Map<string, number>()
      for (const { topic, partitionMetadata } of metadata?.topicMetadata ?? []) {
        for (const { partitionId: partition, leader } of partitionMetadata) {
          if (leader >= 0) byKey.set(keyOf({ topic, partition }), leader)
        }
      }
      this.#leaders = { source: metadata, byKey }
    }
    return holding.replica?.nodeId ?? this.#leaders.byKey.get(keyOf(holding))
  }

  /** Goes back to the leaders, with fresh metadata, after a short rest. */
  async #reroute(holdings: Holding[]): Promise<void> {
    for (const holding of holdings) {
      holding.replica = undefined
      holding.notBefore = performance.now() + RETRY_MS
    }
    await this.#context.group.cluster.refreshMetadata().catch(() => {})
  }

  async #place(holdings: Holding[]): Promise<void> {
    await this.offsets.lookUp(holdings)
    const missing = holdings.filter(({ position }) => position === undefined)
    if (missing.length > 0) await this.#reroute(missing)
    await this.#commitIfAutomatic()
  }

  async #commitIfAutomatic(): Promise<void> {
    if (this.#context.group.autoCommit) await this.offsets.commitProgress('routine')
  }

  async #read(nodeId: number, holdings: Holding[]): Promise<void> {
    this.#busyBrokers.add(nodeId)
    try {
      const fetched = await this.#fetch(nodeId, holdings)
      const misrouted: Holding[] = []
      const batches: [Holding, unknown][] = []
      for (const holding of holdings) {
        const data = fetched.get(keyOf(holding))
        if (!data || !this.#accept(holding, data)) misrouted.push(holding)
        else if (data.messages.length > 0) {
          batches.push([
            holding,
            new this.#context.internals.Batch(holding.topic, String(holding.position), data),
          ])
        }
      }
      if (misrouted.length > 0 && !this.#context.isStopping()) await this.#reroute(misrouted)
      await Promise.all(batches.map(([holding, batch]) => this.#delivery.deliver(holding, batch)))
    } finally {
      this.#busyBrokers.delete(nodeId)
    }
  }

  async #fetch(nodeId: number, holdings: Holding[]): Promise<Map<string, FetchedPartition>> {
    const { group, runner, internals } = this.#context
    const { cluster, maxWaitTime, minBytes, maxBytes, isolationLevel, rackId } = group
    const started = Date.now()
    runner.instrumentationEmitter.emit(internals.events.FETCH_START, { nodeId: String(nodeId) })
    await cluster.refreshMetadataIfNecessary()
    const topics = byTopic(holdings, ({ partition, position }) => ({
      partition,
      fetchOffset: String(position),
      maxBytes: group.maxBytesPerPartition,
    }))
    const broker = lenient(await cluster.findBroker({ nodeId }))
    const { responses } = await broker.fetch({
      maxWaitTime,
      minBytes,
      maxBytes,
      isolationLevel,
      topics,
      rackId,
    })
    const payload = { numberOfBatches: 0, duration: Date.now() - started, nodeId: String(nodeId) }
    runner.instrumentationEmitter.emit(internals.events.FETCH, payload)
    const fetched = new Map<string, FetchedPartition>()
    for (const { topicName: topic, partitions } of responses) {
      for (const data of partitions) {
        const partition = { topic, partition: data.partition }
        if (data.errorCode !== OFFSET_OUT_OF_RANGE || (await this.#leads(broker, partition)))
          fetched.set(keyOf(partition), data)
      }
    }
    return fetched
  }

  /**
   * A broker that has just stopped leading still answers fetches, from a log that has stopped
   * growing. A reset on its word would repeat or skip records. Only a leader lists offsets.
   */
  async #leads(broker: Broker, { topic, partition }: Partition): Promise<boolean> {
    const topics = [{ topic, partitions: [{ partition, timestamp: -1 }] }]
    const { responses } = await broker.listOffsets({ topics })
    return responses[0].partitions[0].errorCode === Code.NONE
  }

  /** Acts on one partition's answer. False: it has to be asked for again, perhaps elsewhere. */
  #accept(
    holding: Holding,
    { errorCode, preferredReadReplica: nodeId = -1 }: FetchedPartition,
  ): boolean {
    const { group, link } = this.#context
    if (holding.state !== 'reading') return true
    if (errorCode === Code.NONE) {
      if (nodeId >= 0)
        holding.replica = {
          nodeId,
          expiresAt: performance.now() + Math.max(group.metadataMaxAge, RETRY_MS),
        }
      return true
    }
    // A follower may only be behind, so the leader has the last word.
    if (holding.replica) return false
    if (errorCode === OFFSET_OUT_OF_RANGE) {
      group.logger.warn(
        `Offset ${holding.position} of ${keyOf(holding)} is out of range, resetting to default offset`,
      )
      this.offsets.reset(holding)
    } else if (!link.isTransient(link.error(errorCode))) {
      throw link.error(errorCode)
    }
    return false
  }
}
