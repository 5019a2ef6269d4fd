// One stay of the consumer in its group: from the first join until it leaves, retires or fails.
import { type Deferred, deferred } from '../group/async.js'
import { Driver } from '../group/driver.js'
import type { Logger, Observer, Round, Settings } from '../group/host.js'
import type { Job } from '../group/job.js'
import type { Membership } from '../group/membership.js'
import { type Position, toTopics } from '../group/partitions.js'
import type { Client } from './client.js'
import type { Context } from './context.js'
import { createGauge } from './ends.js'
import { Heartbeats } from './heartbeats.js'
import type { ConsumerSettings } from './library.js'
import { PlatformaticLink } from './link.js'
import { PlatformaticReader } from './reader.js'
import { Routes } from './routes.js'
import { stockAssignors } from './stock.js'
import { watchTransactions } from './transactions.js'

export class Life implements Context, Observer {
  readonly client: Client
  readonly logger: Logger
  readonly driver: Driver
  readonly link: PlatformaticLink
  readonly heartbeats: Heartbeats
  readonly routes = new Routes()
  readonly reader = new PlatformaticReader(this)
  readonly over = deferred()
  /** The consumer is being closed, and will not join again. */
  isClosing = false
  readonly #membership: Membership
  readonly #given: ConsumerSettings
  readonly #commits = new Set<Promise<void>>()
  readonly #stopWatching: () => void
  /** The topics that `#share` waits for. */
  readonly #awaited = new Set<string>()
  #topics: string[] | undefined
  #share: Deferred | undefined
  #round: Deferred | undefined
  #refreshing: Promise<unknown> | undefined
  #dropTimer: NodeJS.Timeout | undefined

  /** `given` has the options of the call that joins, over the consumer's. Throws if they are bad. */
  constructor(
    client: Client,
    membership: Membership,
    logger: Logger,
    given: ConsumerSettings,
    job?: Job,
  ) {
    const { library, consumer } = client
    this.client = client
    this.logger = logger
    this.#membership = membership
    this.#given = given
    this.driver = new Driver(membership, job)
    this.heartbeats = new Heartbeats(client, given.heartbeatStallTimeout ?? given.rebalanceTimeout)
    this.link = new PlatformaticLink(
      client,
      {
        heartbeats: this.heartbeats,
        onMetadata: (metadata) => this.routes.learn(metadata),
        onCommit: (offsets, error) => this.#onCommit(offsets, error),
        leaveMs: () => (this.isClosing ? given.leaveGroupTimeout : undefined),
      },
      () =>
        (this.routes.brokers.size > 0 ? this.routes : consumer.currentMetadata)?.brokers.values() ??
        [],
    )
    this.driver.start({
      names: { group: consumer.groupId, clientId: consumer.clientId },
      settings: this.#settings(),
      link: this.link,
      gauge: createGauge(this),
      reader: this.reader,
      observer: this,
      logger,
      stockAssignors: membership.isMigrating ? stockAssignors(library, consumer, given) : [],
    })
    this.#stopWatching = watchTransactions(this, () => this.#rewind())
  }

  #settings(): Settings {
    const { library, consumer, requestMs } = this.client
    const { heartbeatInterval, sessionTimeout, rebalanceTimeout, ...given } = this.#given
    const isDefault = heartbeatInterval === library.defaultConsumerOptions.heartbeatInterval
    return {
      instanceId: consumer.groupInstanceId,
      rack: given.clientRack || null,
      sessionMs: sessionTimeout,
      rebalanceMs: rebalanceTimeout,
      heartbeatMs: isDefault ? null : heartbeatInterval,
      requestMs,
      metadataAgeMs: given.metadataMaxAge,
      stallMs: rebalanceTimeout,
      stallsOnlyInHandover: true,
      // Each stream has its own schedule, or reports nothing as finished.
      autoCommit: 'at-handover',
    }
  }

  get #hasNewTopics(): boolean {
    return this.client.consumer.topics.current.some((topic) => !this.#topics?.includes(topic))
  }

  /** Subscribes to the consumer's topics. Resolves once the member has something to read, or its share. */
  async subscribe(): Promise<void> {
    const { current } = this.client.consumer.topics
    if (this.#hasNewTopics) {
      this.#share ??= deferred()
      for (const topic of current) if (!this.#topics?.includes(topic)) this.#awaited.add(topic)
      try {
        this.driver.subscribe(current)
      } catch (error) {
        this.#share = undefined
        throw error
      }
      this.#topics = current
    }
    await this.#share?.promise
  }

  /** Resolves at the end of a new round. */
  async join(): Promise<void> {
    if (this.#hasNewTopics || !this.#topics?.length) return this.subscribe()
    this.driver.rejoin()
    this.#round ??= deferred()
    await this.#round.promise
  }

  /**
   * A stream's topics outlast it, so that the application can still commit, or open another stream
   * without a rebalance. They go at the next rebalance, as in the library, or after a while.
   */
  noteStreamClosed(): void {
    clearTimeout(this.#dropTimer)
    this.#dropTimer = setTimeout(
      () => this.#dropUnreadTopics(),
      this.#given.rebalanceTimeout,
    ).unref()
  }

  #dropUnreadTopics(): void {
    const { topics } = this.client.consumer
    if (!this.#topics || this.#topics.every((topic) => topics.has(topic))) return
    this.#topics = this.#topics.filter((topic) => topics.has(topic))
    this.driver.subscribe(this.#topics)
  }

  async commit(offsets: Position[]): Promise<void> {
    const commit = this.driver.commit(offsets)
    this.#commits.add(commit)
    await commit.finally(() => this.#commits.delete(commit))
  }

  async untilCommitsEnd(): Promise<void> {
    await Promise.allSettled(this.#commits)
  }

  #onCommit(offsets: Position[], error: Error | undefined): void {
    const feeds = [...this.reader.feeds]
    for (const feed of feeds) feed.noteCommit(offsets, error)
    const isHandover = feeds.some(({ source }) =>
      source.cursorsOf(offsets).some((cursor) => !source.isReading(cursor)),
    )
    if (error && isHandover) this.#emit('group:autocommit:error', { error })
  }

  refreshRoutes(): Promise<unknown> {
    const refresh = async (): Promise<unknown> =>
      this.#topics?.length && this.link.prompt.metadata(this.#topics)
    this.#refreshing ??= refresh().finally(() => {
      this.#refreshing = undefined
    })
    return this.#refreshing
  }

  /** The streams that the application commits for go back to the committed offsets. */
  #rewind(): void {
    for (const feed of this.reader.openFeeds) if (!feed.source.options.autocommit) feed.rewind()
  }

  rebalancing(): void {
    this.#dropUnreadTopics()
    const { consumer } = this.client
    if (consumer.memberId === null) return
    // The library rewinds after this event, so a program written for it may drop its uncommitted
    // records there. One with a revoke callback is written for a cooperative member.
    const isHeard = consumer.listenerCount('consumer:group:rebalance') > 0
    if (isHeard && !this.#membership.listeners.Revoked) this.#rewind()
    this.#emit('group:rebalance', {})
  }

  joined({ memberId, generation: generationId, leader, protocol, partitions }: Round): void {
    const { consumer } = this.client
    const isRejoin = consumer.memberId !== null
    const [isLeader, assignments] = [memberId === leader, toTopics(partitions)]
    Object.assign(consumer, { memberId, generationId, assignments })
    this.heartbeats.relax()
    this.#emit('group:join', { memberId, generationId, isLeader, assignments, protocol })
    if (isRejoin) this.client.emit('rejoin')
    this.#round?.resolve()
    this.#round = undefined
    if (partitions.some(({ topic }) => this.#awaited.has(topic))) this.#endWait()
  }

  settled(): void {
    this.#endWait()
    if (this.#topics?.length === 0) this.#noteLeft()
  }

  ended(error: Error | undefined): void {
    const { consumer } = this.client
    this.over.resolve()
    this.#stopWatching()
    clearTimeout(this.#dropTimer)
    this.#noteLeft()
    for (const waiting of [this.#share, this.#round]) {
      if (error) waiting?.reject(error)
      else waiting?.resolve()
    }
    for (const feed of [...this.reader.feeds]) {
      feed.hands.abandon()
      if (error) feed.source.fail(error)
      else void feed.close()
    }
    if (!error) return
    this.logger.warn(`stickyrack has stopped the consumer: ${error}`)
    if (consumer.listenerCount('error') > 0) process.nextTick(() => consumer.emit('error', error))
  }

  #endWait(): void {
    this.#share?.resolve()
    this.#share = undefined
    this.#awaited.clear()
  }

  #noteLeft(): void {
    const { consumer } = this.client
    const { memberId, generationId } = consumer
    if (memberId !== null) this.#emit('group:leave', { memberId, generationId })
    Object.assign(consumer, { memberId: null, generationId: 0, assignments: null })
    this.heartbeats.relax()
    this.heartbeats.last = null
  }

  #emit(event: string, payload: object): void {
    this.client.emit(event, { groupId: this.client.consumer.groupId, ...payload })
  }
}
