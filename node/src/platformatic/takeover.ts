// Replaces the group methods of one Consumer. Its fetching, decoding and streams stay its own.
import { refuse } from '../checks.js'
import type { Client, Logger, Observer, Settings } from '../group/client.js'
import { Member } from '../group/member.js'
import type { Setup } from '../group/setup.js'
import {
  answer,
  type ConsumeOptions,
  type Consumer,
  type Kafka,
  type Library,
  type Stream,
  settingsOf,
} from './library.js'
import { PlatformaticLink } from './link.js'
import { PlatformaticReader } from './reader.js'
import { stockAssignors } from './stock.js'

type Callback<T = void> = (error: Error | null, value?: T) => void

export class Takeover {
  readonly #library: Library
  readonly #consumer: Consumer
  readonly #setup: Setup
  readonly #logger: Logger
  /** The latest member. One that has ended stays, so that its commits fail as they should. */
  #member: Member<PlatformaticReader> | undefined
  #lastHeartbeat: Date | null = null

  constructor(library: Library, consumer: Consumer, setup: Setup, logger: Logger) {
    this.#library = library
    this.#consumer = consumer
    this.#setup = setup
    this.#logger = logger
  }

  install(): void {
    const consumer = this.#consumer
    const consume = consumer.consume.bind(consumer) as (options: ConsumeOptions) => Promise<Stream>
    const commit = consumer.commit.bind(consumer) as (options: Kafka.CommitOptions) => Promise<void>
    const close = consumer.close.bind(consumer) as () => Promise<void>
    const withForce =
      (work: (force: boolean) => Promise<void>) =>
      (force?: boolean | Callback, callback?: Callback) =>
        answer(work(force === true), typeof force === 'function' ? force : callback)
    Object.defineProperty(consumer, 'lastHeartbeat', { get: () => this.#lastHeartbeat })
    Object.assign(consumer, {
      consume: (options: ConsumeOptions, callback?: Callback<Stream>) =>
        answer(this.#consume(options, consume), callback),
      joinGroup: (options?: Kafka.GroupOptions | null, callback?: Callback<string>) =>
        answer(this.#join(options ?? {}), callback),
      commit: (options: Kafka.CommitOptions, callback?: Callback) =>
        answer(this.#member?.reader.commitRequested(options.offsets) ?? commit(options), callback),
      leaveGroup: withForce((force) => this.#leave(force)),
      close: withForce((force) => this.#leave(force).then(() => close())),
      isActive: () => !consumer.closed && (this.#member?.session.isMember ?? false),
    })
  }

  async #consume(
    given: ConsumeOptions,
    consume: (options: ConsumeOptions) => Promise<Stream>,
  ): Promise<Stream> {
    if ((given.mode ?? 'committed') !== 'committed' || given.offsets) {
      const expected =
        "'committed', or a partition's next owner would not go on where the last one stopped (fallbackMode says where a new group starts)"
      refuse('mode', expected, given.mode, 'invalid_option')
    }
    const autocommit =
      given.autocommit ?? settingsOf(this.#library, this.#consumer).autocommit ?? true
    // Fails as the library would on a missing topic or a wrong address, before the group hears of it.
    await this.#consumer.metadata({ topics: [...given.topics] })
    // In manual mode the stream keeps its positions over a join, and takes new ones from the reader.
    const stream = await consume({ ...given, mode: 'manual', offsets: [], autocommit: false })
    const member = this.#member as Member<PlatformaticReader>
    const ignore = (): void => {}
    stream.on('error', ignore)
    await member.reader.adopt(stream, { ...given, autocommit })
    if (member.isStopping) stream.destroy()
    if (stream.destroyed)
      throw stream.errored ?? new this.#library.UserError('The consumer has left the group.')
    stream.off('error', ignore)
    return stream
  }

  async #join(options: Kafka.GroupOptions): Promise<string> {
    if (this.#member?.isStopping) await this.#member.stop()
    if (this.#consumer.closed)
      throw new this.#library.NetworkError('Client is closed.', { canRetry: false, closed: true })
    if (!this.#member || this.#member.isStopping) this.#member = this.#createMember(options)
    const member = this.#member
    await member.join()
    return member.session.identity.memberId
  }

  #createMember(options: Kafka.GroupOptions): Member<PlatformaticReader> {
    const [library, consumer] = [this.#library, this.#consumer]
    const overrides = Object.entries(options).filter(([, value]) => value !== undefined)
    const given = Object.assign(
      { ...settingsOf(library, consumer) },
      Object.fromEntries(overrides) as object,
    )
    const settings: Settings = {
      groupId: consumer.groupId,
      instanceId: consumer.groupInstanceId,
      rack: given.clientRack || null,
      sessionMs: given.sessionTimeout,
      rebalanceMs: given.rebalanceTimeout,
      heartbeatMs: given.heartbeatInterval,
      metadataMaxAgeMs: given.metadataMaxAge,
    }
    const link = new PlatformaticLink(library, consumer, settings)
    const client: Client = {
      settings,
      link,
      logger: this.#logger,
      observer: this.#observer(),
      stockAssignors: this.#setup.isMigrating ? stockAssignors(library, consumer, given) : [],
      topics: () => consumer.topics.current,
    }
    return new Member(
      this.#setup,
      client,
      (session) =>
        new PlatformaticReader(library, consumer, session, link, settings.rebalanceMs / 2),
    )
  }

  #emit(event: string, payload: object): void {
    this.#consumer.emitWithDebug('consumer', event, { groupId: this.#consumer.groupId, ...payload })
  }

  #observer(): Observer {
    const consumer = this.#consumer
    return {
      rebalancing: () => this.#emit('group:rebalance', {}),
      joined: ({ memberId, generation: generationId, leaderId, protocol }) => {
        consumer.assignments ??= []
        Object.assign(consumer, { memberId, generationId })
        const { assignments } = consumer
        this.#emit('group:join', {
          memberId,
          generationId,
          isLeader: memberId === leaderId,
          assignments,
          protocol,
        })
      },
      heartbeat: ({ memberId, generation: generationId }) => {
        this.#lastHeartbeat = new Date()
        this.#emit('heartbeat:end', { memberId, generationId })
      },
      committed: () => {},
      failed: (error) => {
        this.#logger.warn(`stickyrack has stopped the consumer: ${error}`)
        this.#reset()
        for (const stream of this.#member?.reader.openStreams ?? []) stream.destroy(error)
        if (consumer.listenerCount('error') > 0) consumer.emit('error', error)
      },
    }
  }

  async #leave(force: boolean): Promise<void> {
    const member = this.#member
    if (!member) return
    const streams = member.reader.openStreams
    if (streams.length > 0 && !force)
      throw new this.#library.UserError('Cannot leave group while consuming messages.')
    await Promise.all([...streams.map((stream) => stream.close()), member.stop()])
    const { memberId, generationId } = this.#consumer
    if (memberId !== null) this.#emit('group:leave', { memberId, generationId })
    this.#reset()
  }

  #reset(): void {
    Object.assign(this.#consumer, { memberId: null, generationId: 0, assignments: null })
    this.#lastHeartbeat = null
  }
}
