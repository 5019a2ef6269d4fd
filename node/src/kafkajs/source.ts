// One broker's fetches: one at a time, each for all the partitions that are ready there.
import { byTopic } from '../group/partitions.js'
import { Fetch, FetchByName, type FetchedPartition } from './broker-apis.js'
import type { Context } from './context.js'
import type { Holding } from './holding.js'
import type { Line } from './line.js'

/**
 * A long poll cannot be amended, so one that lacks a partition is replaced, on a new line. It first
 * gets this long to end by itself, which also bounds the connections that seeks and resumes cost.
 */
const URGENT_GRACE_MS = 10
const GRACE_MS = 250
/** How often partitions are fetched while another of their broker has a slow batch in hand. */
const PARTIAL_MS = 100
/** A fetch is given up this long after the broker should have answered it, or later. */
const NETWORK_MS = 5000
const NEVER = Number.POSITIVE_INFINITY

export interface Answer {
  holding: Holding
  offset: bigint
  /** Undefined if the broker left the partition out. */
  data: FetchedPartition | undefined
}

export interface SourceOwner {
  /** Calls `serve` again, now. */
  plan(): void
  /** The line stays free for further requests until this resolves. */
  take(answers: Answer[], line: Line): Promise<void>
  fail(holdings: Holding[], error: unknown): void
}

interface Poll {
  offsets: Map<Holding, bigint>
  sentAt: number
  /** Until when the broker may hold it. */
  dueAt: number
}

export class Source {
  readonly #context: Context
  readonly #owner: SourceOwner
  readonly #nodeId: number
  #line: Line | undefined
  /** A line that has just opened, for the length of one plan. */
  #fresh: Line | undefined
  #isOpening = false
  #poll: Poll | undefined
  #answeredAt = 0

  constructor(context: Context, owner: SourceOwner, nodeId: number) {
    this.#context = context
    this.#owner = owner
    this.#nodeId = nodeId
  }

  /**
   * Sees to it that `holdings` are fetched, and returns when to be called again if nothing else
   * happens. With `awaitsOthers`, more partitions of this broker will be ready when their batches end.
   */
  serve(holdings: Holding[], awaitsOthers: boolean, hasIdleWorker: boolean): number {
    const now = performance.now()
    const poll = this.#poll
    const missing = holdings.filter((holding) => poll?.offsets.get(holding) !== holding.position)
    if (missing.length === 0) return NEVER
    const isUrgent = missing.some((holding) => holding.isUrgent)
    if (poll) {
      if (now >= poll.dueAt || this.#line?.isReceiving) return NEVER
      const replaceAt = poll.sentAt + (isUrgent ? URGENT_GRACE_MS : GRACE_MS)
      if (now < replaceAt) return replaceAt
    } else if (awaitsOthers && !isUrgent) {
      if (!hasIdleWorker) return NEVER
      if (now < this.#answeredAt + PARTIAL_MS) return this.#answeredAt + PARTIAL_MS
    }

    if (this.#fresh) this.#switchTo(this.#fresh)
    if (this.#poll || !this.#line?.isTrusted) void this.#open(missing)
    else {
      // A replacement is due when the first was, so that none is put off for ever.
      const waitMs = poll ? poll.dueAt - now : Number(this.#context.group.maxWaitTime)
      void this.#fetch(this.#line, holdings, awaitsOthers ? 0 : Math.ceil(waitMs))
    }
    return NEVER
  }

  async #open(holdings: Holding[]): Promise<void> {
    if (this.#isOpening) return
    const { directory, signal } = this.#context
    this.#isOpening = true
    try {
      const address = directory.broker(this.#nodeId)
      if (!address) throw new Error(`broker ${this.#nodeId} is not in the cluster's metadata`)
      this.#fresh = await directory.open(address, signal)
    } catch (error) {
      this.#owner.fail(holdings, error)
    }
    this.#isOpening = false
    this.#owner.plan()
    this.#fresh?.close()
    this.#fresh = undefined
  }

  #switchTo(line: Line): void {
    this.#endPoll()
    this.#line?.close()
    this.#line = line
    this.#fresh = undefined
  }

  #endPoll(): void {
    for (const holding of this.#poll?.offsets.keys() ?? [])
      if (holding.activity !== 'delivering') holding.source = undefined
    this.#poll = undefined
  }

  async #fetch(line: Line, holdings: Holding[], maxWaitMs: number): Promise<void> {
    const sentAt = performance.now()
    const offsets = new Map(holdings.map((holding) => [holding, holding.position]))
    const poll = { offsets, sentAt, dueAt: sentAt + maxWaitMs }
    this.#poll = poll
    for (const holding of holdings) holding.source = this.#nodeId
    try {
      const answers = await this.#ask(line, holdings, maxWaitMs)
      if (this.#poll !== poll) return
      poll.dueAt = 0
      await this.#owner.take(answers, line)
    } catch (error) {
      if (this.#poll !== poll) return
      line.close()
      this.#owner.fail(holdings, error)
    }
    this.#endPoll()
    this.#answeredAt = performance.now()
    this.#owner.plan()
  }

  async #ask(line: Line, holdings: Holding[], maxWaitMs: number): Promise<Answer[]> {
    const { group, runner, internals } = this.#context
    const { minBytes, maxBytes, maxBytesPerPartition, isolationLevel, rackId } = group
    const nodeId = String(this.#nodeId)
    const started = Date.now()
    // The broker fills its answer in the order of the request.
    holdings.sort((a, b) => a.servedAt - b.servedAt)
    const answers = holdings.map(
      (holding): Answer => ({ holding, offset: holding.position, data: undefined }),
    )
    const rows = answers.map((answer) => {
      const { topic, partition } = answer.holding
      return { topic, partition, offset: answer.offset, maxBytes: maxBytesPerPartition, answer }
    })
    const topics = byTopic(rows, (row) => row).map(({ topic, partitions }) => ({
      topic,
      id: partitions[0].answer.holding.topicId ?? 0n,
      partitions,
    }))
    runner.instrumentationEmitter.emit(internals.events.FETCH_START, { nodeId })
    const response = await line.send(
      topics.every(({ id }) => id !== 0n) ? Fetch : FetchByName,
      { maxWaitMs, minBytes, maxBytes, isolationLevel, topics, rackId: rackId ?? '' },
      maxWaitMs + NETWORK_MS,
    )
    if (response.code !== 0) throw internals.createErrorFromCode(response.code)
    const duration = Date.now() - started
    runner.instrumentationEmitter.emit(internals.events.FETCH, {
      numberOfBatches: 0,
      duration,
      nodeId,
    })

    const asked = new Map<string | bigint, Map<number, Answer>>()
    for (const { topic, id, partitions } of topics) {
      const byNumber = new Map(partitions.map(({ partition, answer }) => [partition, answer]))
      asked.set(topic, byNumber).set(id, byNumber)
    }
    for (const { topic, id, partitions } of response.topics) {
      for (const data of partitions) {
        const answer = asked.get(topic || id)?.get(data.partition)
        if (answer) answer.data = data
      }
    }
    return answers
  }
}
