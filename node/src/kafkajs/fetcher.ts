// Decides what each broker is asked for, and acts on its answers. It goes on through a rebalance.
import { Alarm } from '../group/alarm.js'
import { backoff } from '../group/async.js'
import { append } from '../group/partitions.js'
import { Code, TOPIC_CHANGE_CODES, TOPIC_ID_CODES } from '../group/protocol.js'
import type { FetchedPartition } from './broker-apis.js'
import type { Context } from './context.js'
import type { Delivery } from './delivery.js'
import { isOutOfRange, listEnds } from './ends.js'
import type { Holding } from './holding.js'
import type { Batch } from './internals.js'
import type { Line } from './line.js'
import { type Answer, Source, type SourceOwner } from './source.js'

/** A lasting failure is logged about once a minute. */
const FAILURES_A_LINE = 60
const LEAST_REPLICA_LEASE_MS = 300

export class Fetcher implements SourceOwner {
  readonly #context: Context
  readonly #holdings: Map<string, Holding>
  readonly #delivery: Delivery
  readonly #sources = new Map<number, Source>()
  readonly #alarm = new Alarm(() => this.plan())
  #isPlanDue = false

  constructor(context: Context, holdings: Map<string, Holding>, delivery: Delivery) {
    this.#context = context
    this.#holdings = holdings
    this.#delivery = delivery
    context.signal.addEventListener('abort', () => this.#alarm.cancel())
  }

  /** Everything that can make a partition ready ends by calling this. */
  planSoon(): void {
    if (this.#isPlanDue) return
    this.#isPlanDue = true
    queueMicrotask(() => {
      this.#isPlanDue = false
      this.plan()
    })
  }

  plan(): void {
    const { driver, group, directory } = this.#context
    if (driver.isStopping || !driver.mayDeliver || this.#delivery.isSuspended) return
    const now = performance.now()
    const [ready, unplaced] = [new Map<number, Holding[]>(), new Map<number, Holding[]>()]
    const unrouted: Holding[] = []
    const delivering = new Set<number | undefined>()
    for (const holding of this.#holdings.values()) {
      if (holding.state !== 'reading') continue
      if (holding.activity === 'delivering') delivering.add(holding.source)
      if (holding.activity !== 'idle') continue
      const leader = directory.leader(holding.key)
      holding.topicId ??= directory.topicId(holding.topic)
      if (now < holding.notBefore) this.#alarm.ringBy(holding.notBefore)
      else if (leader === undefined) unrouted.push(holding)
      else if (holding.position < 0n) append(unplaced, leader, holding)
      else if (!group.isPaused(holding.topic, holding.partition))
        append(ready, holding.source ?? this.#replicaOf(holding, now) ?? leader, holding)
    }
    if (unrouted.length > 0) this.fail(unrouted, `${unrouted[0].key} has no leader`)
    for (const [nodeId, holdings] of unplaced) void this.#place(nodeId, holdings)
    for (const [nodeId, holdings] of ready) {
      const source = this.#sources.get(nodeId) ?? new Source(this.#context, this, nodeId)
      this.#sources.set(nodeId, source)
      this.#alarm.ringBy(
        source.serve(holdings, delivering.has(nodeId), this.#delivery.hasIdleWorker),
      )
    }
  }

  #replicaOf(holding: Holding, now: number): number | undefined {
    if (holding.replica && now >= holding.replica.expiresAt) {
      holding.replica = undefined
      holding.isUrgent = true
    }
    return holding.replica?.nodeId
  }

  fail(holdings: Holding[], error: unknown): void {
    const { driver, group } = this.#context
    if (driver.isStopping) return
    if (holdings.some(({ failures }) => failures % FAILURES_A_LINE === 0))
      group.logger.warn(`stickyrack could not fetch, and will try again: ${error}`)
    this.#reroute(holdings)
  }

  /** Goes back to the leaders, with fresh metadata, after a rest. */
  #reroute(holdings: Holding[]): void {
    const { directory, driver, group, signal } = this.#context
    if (signal.aborted) return
    for (const holding of holdings) {
      holding.replica = undefined
      holding.isUrgent = true
      holding.notBefore = performance.now() + backoff(holding.failures++)
      this.#alarm.ringBy(holding.notBefore)
    }
    directory.refresh(group.topicsSubscribed, signal).then(
      () => holdings.some((it) => directory.topicId(it.topic) !== it.topicId) && driver.doubt(),
      // The partitions stay without a leader, so this is asked again.
      () => {},
    )
  }

  async #place(nodeId: number, holdings: Holding[]): Promise<void> {
    const { directory, group, offsets, signal } = this.#context
    const wanted = holdings.map(({ topic, partition, position }) => ({
      topic,
      partition,
      timestamp: position,
    }))
    for (const holding of holdings) holding.activity = 'placing'
    try {
      const line = await directory.open(directory.broker(nodeId), signal)
      const ends = await listEnds(line, wanted, group.isolationLevel).finally(() => line.close())
      holdings.forEach((holding, index) => {
        const end = ends.get(holding.key)
        if (end !== undefined && holding.position === wanted[index].timestamp)
          offsets.move(holding, end)
      })
      offsets.autoCommit()
      const missing = holdings.filter(({ key }) => !ends.has(key))
      if (missing.length > 0)
        this.fail(missing, `broker ${nodeId} gave no offset for ${missing[0].key}`)
    } catch (error) {
      this.fail(holdings, error)
    }
    for (const holding of holdings) holding.activity = 'idle'
    this.planSoon()
  }

  async take(answers: Answer[], line: Line): Promise<void> {
    const batches: [Holding, Batch][] = []
    for (const { holding, offset, data } of answers) {
      if (holding.state !== 'reading' || holding.position !== offset) continue
      if (data?.code !== 0) await this.#refused(holding, offset, data?.code, line)
      else {
        this.#accepted(holding, data)
        const batch = data.records.length > 0 && (await this.#decode(holding, offset, data))
        if (batch) batches.push([holding, batch])
      }
    }
    const wanted = batches.filter(([holding]) => holding.activity === 'idle')
    for (const [holding] of wanted) {
      holding.activity = 'delivering'
      holding.servedAt = performance.now()
    }
    const deliveries = wanted.map(([holding, batch]) => this.#delivery.deliver(holding, batch))
    if (deliveries.length > 0)
      Promise.all(deliveries).then(() => this.planSoon(), this.#context.crash)
  }

  #accepted(holding: Holding, { preferredReplica: nodeId }: FetchedPartition): void {
    holding.failures = 0
    holding.isUrgent = nodeId >= 0 && nodeId !== holding.source
    if (!holding.isUrgent) return
    const leaseMs = Math.max(this.#context.group.metadataMaxAge, LEAST_REPLICA_LEASE_MS)
    holding.replica = { nodeId, expiresAt: performance.now() + leaseMs }
  }

  async #refused(
    holding: Holding,
    offset: bigint,
    code: number | undefined,
    line: Line,
  ): Promise<void> {
    const { driver, group, internals, offsets, crash } = this.#context
    const { createErrorFromCode } = internals
    if (code === undefined) return this.fail([holding], `the broker left out ${holding.key}`)
    if (code === Code.TOPIC_AUTHORIZATION_FAILED) crash(createErrorFromCode(code))
    if (TOPIC_CHANGE_CODES.includes(code)) driver.doubt()
    if (code === Code.OFFSET_OUT_OF_RANGE && (await isOutOfRange(line, holding, offset))) {
      group.logger.warn(
        `Offset ${offset} of ${holding.key} is out of range, resetting to default offset`,
      )
      if (holding.position === offset) offsets.move(holding, offsets.resetOf(holding))
    } else if (code === Code.NOT_LEADER_OR_FOLLOWER && holding.failures === 0) {
      this.#reroute([holding])
    } else {
      // These are newer than kafkajs's list of codes.
      const cause = TOPIC_ID_CODES.includes(code)
        ? 'the topic is gone'
        : createErrorFromCode(code).message
      this.fail([holding], `${holding.key}: ${cause}`)
    }
  }

  /** Records that cannot be read, as with a codec that is not installed, crash the consumer. */
  async #decode(
    holding: Holding,
    offset: bigint,
    data: FetchedPartition,
  ): Promise<Batch | undefined> {
    const { internals, crash } = this.#context
    const { partition, records } = data
    const sized = {
      readInt32: () => records.length,
      canReadBytes: () => true,
      readBytes: () => records,
    }
    try {
      const messages = await internals.decodeMessages(sized)
      if (messages.length === 0) return undefined
      const abortedTransactions = data.abortedTransactions.map(({ producerId, firstOffset }) => ({
        producerId: String(producerId),
        firstOffset: String(firstOffset),
      }))
      const highWatermark = String(data.highWatermark)
      const content = { partition, highWatermark, abortedTransactions, messages }
      return new internals.Batch(holding.topic, String(offset), content)
    } catch (error) {
      crash(error)
      return undefined
    }
  }
}
