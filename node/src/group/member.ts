// The member's side of the classic group protocol: join, sync, hand over the difference, rejoin.
import { type Assignment, Assignor } from '../assignor.js'
import { StickyrackError } from '../errors.js'
import { backoff, deferred, pause, unlessAborted } from './async.js'
import {
  type Client,
  Code,
  type Joined,
  type MemberBytes,
  type Metadata,
  type Reader,
  type StockAssignor,
} from './client.js'
import { flatten, type Partition, toTopics, without } from './partitions.js'
import { Session } from './session.js'
import type { Setup } from './setup.js'
import { TopicWatch } from './topic-watch.js'

interface Round extends Assignment {
  joined: Joined
  /** What this member subscribed to. */
  topics: string[]
}

/**
 * One loop makes every change of ownership, one after another. The exception is a loss, which
 * halts delivery at once, wherever the loop is waiting; the loop reports it afterwards.
 */
export class Member<R extends Reader = Reader> {
  readonly session: Session
  readonly reader: R
  readonly #setup: Setup
  readonly #client: Client
  readonly #stock: StockAssignor[]
  readonly #watch: TopicWatch
  readonly #stopping = new AbortController()
  /** What the member claims, from the sync that gave it until its handover has ended. */
  #owned: Partition[] = []
  #isLost = false
  #isJoinWanted = true
  #nudged = deferred()
  #settled = deferred()
  #running: Promise<void> | undefined
  #failure: Error | undefined
  #listeningSince: number | undefined

  constructor(setup: Setup, client: Client, createReader: (session: Session) => R) {
    this.#setup = setup
    this.#client = client
    this.#stock = client.stockAssignors.filter(({ name }) => name !== setup.assignor.name)
    this.#watch = new TopicWatch(client, () => this.#wantJoin())
    this.session = new Session(client, {
      rebalanceWanted: () => this.#wantJoin(),
      lost: () => this.#lose(),
      failed: (error) => this.#fail(error),
      resumed: () => this.reader.resume(),
      isStuck: () => this.#silentMs() > this.session.patienceMs,
    })
    this.reader = createReader(this.session)
    this.#settled.promise.catch(() => {})
  }

  get isStopping(): boolean {
    return this.#stopping.signal.aborted
  }

  /** Joins, or joins again. Resolves with the next assignment; rejects if the member ends first. */
  join(): Promise<void> {
    this.#wantJoin()
    this.#running ??= this.#run()
    return this.#settled.promise
  }

  /** Hands everything over and leaves; a static member keeps its place for a session timeout. */
  async stop(): Promise<void> {
    this.#stopping.abort()
    this.reader.halt(this.#owned, 'revoked')
    this.#nudged.resolve()
    this.#running ??= this.#run()
    await this.#running
  }

  #wantJoin(): void {
    this.#isJoinWanted = true
    this.#nudged.resolve()
  }

  #lose(): void {
    this.#isLost = true
    this.reader.halt(this.#owned, 'lost')
    this.#wantJoin()
  }

  #fail(error: Error): void {
    if (this.isStopping) {
      this.#client.logger.warn(`stickyrack ignores an error while the consumer stops: ${error}`)
      return
    }
    this.#failure = error
    void this.stop()
  }

  #silentMs(): number {
    const now = performance.now()
    return Math.max(this.reader.silentMs(), now - (this.#listeningSince ?? now))
  }

  async #run(): Promise<void> {
    void this.session.keepAlive()
    while (!this.isStopping) {
      this.#nudged = deferred()
      if (this.#isLost) await this.#reportLoss()
      else if (this.#isJoinWanted) await this.#rebalance().catch((error) => this.#fail(error))
      else await this.#nudged.promise
    }
    await this.#leave()
    this.#settled.reject(this.#failure ?? new StickyrackError('closed', 'the consumer has stopped'))
    if (this.#failure) this.#client.observer.failed(this.#failure)
  }

  async #rebalance(): Promise<void> {
    const { observer, settings } = this.#client
    const started = performance.now()
    const isReturning = settings.instanceId !== null && this.session.identity.memberId === ''
    this.#watch.stop()
    if (this.session.isMember) observer.rebalancing(this.session.identity)
    // The group may choose any protocol on offer, and a stock one hands nothing over.
    if (!this.#setup.assignor.isCooperative || this.#stock.length > 0)
      await this.#revoke(this.#owned)

    const round = await this.#joinAndSync()
    if (!round) return
    const offered = flatten(round.partitions)
    const assigned = offered.filter(({ topic }) => round.topics.includes(topic))
    const revoked = without(this.#owned, assigned)
    // A static member that returns gets its old assignment, whatever it subscribes to now.
    const isOutdated = isReturning && assigned.length < offered.length
    const isResubscribed = String(round.topics) !== String(this.#client.topics())
    if (revoked.length > 0 || round.mustRejoin || isOutdated || isResubscribed) this.#wantJoin()

    await this.#revoke(revoked)
    await this.#acquire(without(assigned, this.#owned))
    if (this.#isInterrupted()) return
    observer.joined(round.joined, this.#owned, performance.now() - started)
    if (isResubscribed) return
    this.#settled.resolve()
    this.#settled = deferred()
    this.#settled.promise.catch(() => {})
  }

  #isInterrupted(): boolean {
    return this.#isLost || this.isStopping
  }

  async #joinAndSync(): Promise<Round | undefined> {
    const { signal } = this.#stopping
    for (let failures = 0; !this.#isInterrupted(); ) {
      try {
        const round = await unlessAborted(
          this.session.whileJoining(() => this.#attempt()),
          signal,
        )
        if (round) return round
      } catch (error) {
        this.session.tolerate(error)
        await pause(backoff(failures++), signal)
      }
    }
    return undefined
  }

  /** One JoinGroup and SyncGroup; undefined when the coordinator wants another. */
  async #attempt(): Promise<Round | undefined> {
    const { link, settings } = this.#client
    const { assignor } = this.#setup
    const topics = [...this.#client.topics()]
    const owned = toTopics(this.#owned)
    const joined = await link.join(this.session.identity.memberId, [
      {
        name: assignor.name,
        metadata: assignor.subscription({ topics, rack: settings.rack, owned }),
      },
      ...this.#stock.map((stock) => ({ name: stock.name, metadata: stock.subscription(topics) })),
    ])
    const { code, memberId, generation } = joined
    if (code === Code.MEMBER_ID_REQUIRED) {
      this.session.identity = { memberId, generation: -1 }
      return undefined
    }
    if (code !== Code.NONE) return void this.session.refused(code)
    if (this.#isLost) return undefined
    this.session.identity = { memberId, generation }

    const subscriptions = joined.members.map(({ subscription }) => subscription)
    const watched = subscriptions.length > 0 ? Assignor.subscribedTopics(subscriptions) : topics
    const leads = subscriptions.length > 0 && !joined.skipAssignment
    const metadata = leads ? await this.#metadata(watched) : undefined
    const assignments = metadata ? await this.#assign(joined, metadata) : []
    const sentAt = performance.now()
    const synced = await link.sync(joined, assignments)
    if (synced.code !== Code.NONE) return void this.session.refused(synced.code)
    if (this.#isLost) return undefined

    // A fresh identity tells the heartbeats and commits in flight that their answers are old.
    this.session.identity = { memberId, generation }
    this.session.confirm(sentAt)
    if (this.isStopping) return undefined
    this.#isJoinWanted = false
    this.#watch.start(watched, metadata)
    return { joined, topics, ...assignor.onAssignment(generation, synced.assignment) }
  }

  async #metadata(topics: string[]): Promise<Metadata> {
    // To a broker, some versions of an empty list mean every topic.
    if (topics.length === 0) return { racks: new Map(), topics: new Map() }
    return this.#client.link.metadata(topics)
  }

  async #assign(joined: Joined, metadata: Metadata): Promise<MemberBytes[]> {
    const stock = this.#stock.find(({ name }) => name === joined.protocol)
    return stock ? stock.assign(joined) : this.#setup.lead(joined, metadata, this.#client.logger)
  }

  async #acquire(partitions: Partition[]): Promise<void> {
    if (partitions.length === 0 || this.#isInterrupted()) return
    this.#owned = [...this.#owned, ...partitions]
    await this.#tell('Assigned', partitions)
    if (this.#isInterrupted()) return
    await unlessAborted(this.reader.start(partitions), this.#stopping.signal)
  }

  async #revoke(partitions: Partition[]): Promise<void> {
    if (partitions.length === 0) return
    this.reader.halt(partitions, 'revoked')
    await this.reader.drain(partitions)
    // Records in hand can outlast the session, and then the application must hear of a loss.
    if (!this.session.isSure) await this.session.beat()
    if (this.#isLost) return
    await this.reader.commitFinal(partitions).catch((error) => {
      this.#client.logger.warn(`stickyrack could not commit before a handover: ${error}`)
    })
    if (this.#isLost) return
    await this.#tell('Revoked', partitions)
    this.reader.forget(partitions)
    this.#owned = without(this.#owned, partitions)
  }

  async #reportLoss(): Promise<void> {
    await this.reader.drain(this.#owned)
    if (this.#owned.length > 0) {
      this.#client.logger.warn('stickyrack: the group went on without this member')
      await this.#tell('Lost', this.#owned)
    }
    this.reader.forget(this.#owned)
    this.#owned = []
    this.#isLost = false
  }

  /** An application that failed to prepare for a change must not go on reading. */
  async #tell(event: keyof Setup['listeners'], partitions: Partition[]): Promise<void> {
    this.#listeningSince = performance.now()
    try {
      await this.#setup.listeners[event]?.(toTopics(partitions))
    } catch (error) {
      this.#fail(error instanceof Error ? error : new Error(String(error)))
    }
    this.#listeningSince = undefined
  }

  async #leave(): Promise<void> {
    const { link, logger, settings } = this.#client
    this.#watch.stop()
    await this.#revoke(this.#owned)
    if (this.#isLost) await this.#reportLoss()
    const { memberId } = this.session.identity
    this.session.close()
    if (memberId !== '' && settings.instanceId === null) {
      await link
        .leave(memberId)
        .catch((error) => logger.warn(`stickyrack could not leave the group: ${error}`))
    }
    await link.close()
  }
}
