// Puts the member and our fetching in the place of one kafkajs Runner's own.
import { setMaxListeners } from 'node:events'
import { deferred } from '../group/async.js'
import { Driver } from '../group/driver.js'
import type { Host, Settings } from '../group/host.js'
import type { Membership } from '../group/membership.js'
import type { Context } from './context.js'
import { Directory } from './directory.js'
import { createGauge } from './ends.js'
import type { Holding } from './holding.js'
import type { Connection, Internals, Runner } from './internals.js'
import { KafkajsLink, type LinkObserver } from './link.js'
import { commitRows, Offsets } from './offsets.js'
import { KafkajsReader } from './reader.js'
import { RebalanceEvents } from './rebalance-events.js'
import { stockAssignors } from './stock.js'

/** kafkajs's default. */
const HEARTBEAT_MS = 3000
/** For a connection that only shows the client's settings, and is never opened. */
const NOWHERE = { nodeId: -1, host: 'unused.invalid', port: 0 }

export interface Setup {
  internals: Internals
  membership: Membership
  instanceId: string | null
  concurrency: number
  /** Called when kafkajs has dealt with a crash, and has perhaps set its timer to restart. */
  afterCrash(): Promise<void>
}

/** kafkajs also takes its times as text, straight from the environment. */
function settingsOf(
  { consumerGroup: group, heartbeatInterval }: Runner,
  instanceId: string | null,
  { requestTimeout }: Connection,
): Settings {
  const [sessionMs, rebalanceMs] = [Number(group.sessionTimeout), Number(group.rebalanceTimeout)]
  return {
    instanceId,
    rack: group.rackId || null,
    sessionMs,
    rebalanceMs,
    heartbeatMs: heartbeatInterval === HEARTBEAT_MS ? null : Number(heartbeatInterval),
    requestMs: Number(requestTimeout),
    metadataAgeMs: Number(group.metadataMaxAge),
    stallMs: Math.max(sessionMs, rebalanceMs),
    stallsOnlyInHandover: false,
    autoCommit: group.autoCommit ? 'at-handover' : 'off',
  }
}

function linkEvents({ runner, group, internals, offsets, crash }: Context): LinkObserver {
  const { groupId } = group
  const { events } = internals
  const emit = (event: string, payload: () => object | undefined): void => {
    const { instrumentationEmitter: instruments } = runner
    try {
      if (instruments.emitter.listenerCount(event) > 0) instruments.emit(event, payload())
    } catch (error) {
      crash(error)
    }
  }
  let isConnected = false
  return {
    found() {
      if (!isConnected) emit(events.CONNECT, () => undefined)
      isConnected = true
    },
    heartbeat: ({ memberId, generation }) =>
      emit(events.HEARTBEAT, () => ({ groupId, memberId, groupGenerationId: generation })),
    committed({ memberId, generation }, stored) {
      offsets.markCommitted(stored)
      emit(events.COMMIT_OFFSETS, () => ({
        groupId,
        memberId,
        groupGenerationId: generation,
        topics: commitRows(stored),
      }))
    },
  }
}

/** One start of a consumer, until it stops or crashes. */
export class Takeover {
  readonly runner: Runner
  readonly #setup: Setup
  readonly #driver: Driver
  readonly #reader: KafkajsReader
  readonly #host: Omit<Host, 'names' | 'settings'>
  /** Resolved when `run()` may return: the member reads, has its share, or has ended. */
  readonly #ready = deferred()
  #crashed: Promise<void> | undefined
  #isStopRequested = false
  #hasCrashed = false

  constructor(runner: Runner, setup: Setup) {
    const { internals, membership, instanceId, concurrency } = setup
    const group = runner.consumerGroup
    const driver = new Driver(membership, membership.job)
    const ended = new AbortController()
    setMaxListeners(0, ended.signal)
    const holdings = new Map<string, Holding>()
    const directory = new Directory(internals, group.cluster)
    const offsets = new Offsets(group, driver, holdings)
    const context: Context = {
      ...{ internals, runner, group, driver, directory, offsets, concurrency },
      waiters: membership.waiters,
      signal: ended.signal,
      crash: (error) => this.#crash(error),
    }
    const observer = linkEvents(context)
    const link = new KafkajsLink({
      internals,
      directory,
      observer,
      instanceId,
      groupId: group.groupId,
    })
    const reader = new KafkajsReader(context, holdings, link.topicIds)
    const { Assigned, Revoked } = membership.listeners
    const rebalances = new RebalanceEvents(context, reader, Boolean(Assigned ?? Revoked))
    reader.onStart = this.#ready.resolve

    this.runner = runner
    this.#setup = setup
    this.#driver = driver
    this.#reader = reader
    this.#host = {
      link,
      gauge: createGauge(directory, ended.signal),
      reader,
      logger: group.logger,
      stockAssignors: membership.isMigrating ? stockAssignors(group, link) : [],
      observer: {
        rebalancing: () => rebalances.rebalancing(),
        joined: (round) => rebalances.joined(round),
        settled: () => {
          reader.settle()
          this.#ready.resolve()
        },
        ended: (error) => {
          ended.abort()
          reader.forget([...holdings.values()])
          if (error) this.#crash(error)
          this.#ready.resolve()
        },
      },
    }

    const { resume } = group
    group.seek = ({ topic, partition, offset }) =>
      reader.seek({ topic, partition: Number(partition) }, BigInt(offset))
    group.resume = (topics) => {
      resume.call(group, topics)
      reader.wake()
    }
    runner.commitOffsets = (request) => offsets.commitRequested(request)
    runner.stop = () => this.stop()
  }

  /** Stands in for `runner.start()`. The member has one life at a time, so `last` ends first. */
  async start(last: Takeover | undefined): Promise<void> {
    const { cluster, groupId } = this.runner.consumerGroup
    const [sample] = (await cluster.connectionPoolBuilder.build(NOWHERE)).pool
    if (last && !last.#driver.hasEnded) await last.stop()
    if (this.#driver.hasEnded) return
    const resume = this.#reader.suspend()
    try {
      this.#driver.start({
        ...this.#host,
        names: { group: groupId, clientId: String(sample.clientId) },
        settings: settingsOf(this.runner, this.#setup.instanceId, sample),
      })
      this.#driver.subscribe(this.runner.consumerGroup.topicsSubscribed)
      await this.#ready.promise
    } catch (error) {
      this.#crash(error)
    }
    // As in kafkajs, a seek or a pause straight after `await consumer.run()` comes before any record.
    setImmediate(resume)
    await this.#crashed
  }

  stop(): Promise<void> {
    this.#isStopRequested = true
    return this.#driver.workers && !this.#hasCrashed ? this.#driver.retire() : this.#driver.stop()
  }

  /** kafkajs logs the error, stops this runner, emits CRASH, and starts another runner if it should. */
  #crash(error: unknown): void {
    if (this.#hasCrashed) return
    if (this.#isStopRequested) {
      // The workers read on while they retire, which they cannot do after this.
      this.#driver.workers?.job.fail(error)
      void this.#driver.stop()
      return
    }
    this.#hasCrashed = true
    this.#crashed = this.runner
      .onCrash(error)
      .then(() => this.#setup.afterCrash())
      .catch(() => {})
  }
}
