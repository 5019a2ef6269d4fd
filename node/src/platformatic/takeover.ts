// Replaces the group methods of one Consumer.
import { list, refuse, text } from '../checks.js'
import type { Logger } from '../group/host.js'
import { Job } from '../group/job.js'
import type { Membership } from '../group/membership.js'
import type { Client } from './client.js'
import { eventually } from './eventually.js'
import type { Feed } from './feed.js'
import {
  answer,
  type Callback,
  type ConsumeOptions,
  type Kafka,
  type Stream,
  withOptions,
} from './library.js'
import { Life } from './life.js'

type Consume = (options: ConsumeOptions, callback: Callback<Stream>) => void

/** The library's default, of 50 MB for each partition, would stand in memory beside the workers' bound. */
const WORKERS_FETCH_BYTES = 2 ** 20

export class Takeover {
  readonly #client: Client
  readonly #membership: Membership
  readonly #logger: Logger
  readonly #stockConsume: Consume
  /** The latest. One that has ended stays, so that its commits fail as they should. */
  #life: Life | undefined
  #isMakingStream = false
  /** How many streams have been made that the application has not been given yet. */
  #opening = 0

  constructor(client: Client, membership: Membership, logger: Logger) {
    this.#client = client
    this.#membership = membership
    this.#logger = logger
    this.#stockConsume = client.consumer.consume.bind(client.consumer) as Consume
  }

  install(): void {
    const { consumer } = this.#client
    const commit = consumer.commit.bind(consumer) as (options: Kafka.CommitOptions) => Promise<void>
    const close = consumer.close.bind(consumer) as () => Promise<void>
    const isConnected = consumer.isConnected.bind(consumer)
    const withForce =
      (work: (force: boolean) => Promise<void>) =>
      (force?: boolean | Callback, callback?: Callback) =>
        answer(work(force === true), typeof force === 'function' ? force : callback)
    Object.defineProperties(consumer, {
      lastHeartbeat: { get: () => this.#life?.heartbeats.last ?? null },
      coordinatorId: { get: () => this.#life?.link.coordinatorId ?? null },
    })
    Object.assign(consumer, {
      consume: (options: ConsumeOptions, callback?: Callback<Stream>) =>
        answer(this.#consume(options), callback),
      joinGroup: (options?: Kafka.GroupOptions | null, callback?: Callback<string | null>) =>
        this.#isMakingStream ? callback?.(null) : answer(this.#join(options ?? {}), callback),
      commit: (options: Kafka.CommitOptions, callback?: Callback) =>
        answer(this.#life ? this.#commit(this.#life, options) : commit(options), callback),
      leaveGroup: withForce((force) => this.#leave(force, false)),
      close: withForce((force) => this.#close(force, close)),
      isActive: () => !consumer.closed && (this.#life?.driver.identity.generation ?? -1) >= 0,
      isConnected: () =>
        this.#life && !this.#life.driver.hasEnded ? this.#life.link.isConnected : isConnected(),
    })
    this.#membership.waiters.inspect = (sites) => {
      for (const feed of this.#life?.reader.feeds ?? []) feed.noteWaiting(sites)
    }
  }

  runWorkers(handler: unknown, options: object): Promise<void> {
    const { library, settings } = this.#client
    const keys = Object.keys(library.consumeOptionsSchema.properties)
    // Workers run until they are stopped.
    const job = new Job(
      handler,
      options,
      keys.filter((key) => key !== 'maxFetches'),
    )
    const given = withOptions({}, job.rest) as unknown as ConsumeOptions
    if (list(given.topics, 'topics', text).length === 0)
      refuse('topics', 'a list with a topic', given.topics, 'invalid_option')
    given.autocommit = (given.autocommit ?? settings.autocommit) || true
    given.maxBytesPerPartition ??= settings.maxBytesPerPartition ?? WORKERS_FETCH_BYTES
    this.#membership.employ(job, this.#life?.driver.isStopping === false)
    return job.run(
      () => this.#work(job, given),
      async () => this.#life?.driver.retire(),
    )
  }

  /** The workers read a stream that the application never sees. */
  async #work(job: Job, given: ConsumeOptions): Promise<void> {
    await this.#prepare(given).catch((error) => job.isStopWanted || Promise.reject(error))
    if (this.#life?.driver.isStopping) await this.#life.driver.stop()
    if (job.isStopWanted) return
    this.#checkOpen()
    const life = this.#begin(given, job)
    let closed: Promise<void> | undefined
    try {
      const { stream } = this.#makeStream(life, given).source
      closed = new Promise((resolve) => stream.once('close', resolve))
      stream.on('error', (error) => job.fail(error))
      await this.#traceGroup('joinGroup', { options: given }, () => life.subscribe())
    } catch (error) {
      job.fail(error)
    }
    await life.over.promise
    await closed
  }

  async #prepare(given: ConsumeOptions): Promise<void> {
    const { library, consumer } = this.#client
    if ((given.mode ?? 'committed') !== 'committed' || given.offsets) {
      const expected =
        "'committed', or a partition's next owner would not go on where the last one stopped (fallbackMode says where a new group starts)"
      refuse('mode', expected, given.mode, 'invalid_option')
    }
    this.#checkOpen()
    consumer[library.kValidateOptions](given, library.consumeOptionsValidator, '/options')
    // Fails as the library would on a missing topic or a wrong address, before the group hears of it.
    const unread = given.topics.filter((topic) => !this.#life?.routes.of({ topic, partition: 0 }))
    if (unread.length > 0) await consumer.metadata({ topics: unread })
  }

  async #consume(given: ConsumeOptions): Promise<Stream> {
    const { settings } = this.#client
    await this.#prepare(given)
    const life = await this.#live(given, 'consume')
    const { source } = this.#makeStream(life, given)
    const { stream, cursors } = source
    const ignore = (): void => {}
    stream.on('error', ignore).once('close', () => life.noteStreamClosed())
    this.#opening++
    try {
      await this.#traceGroup('joinGroup', { options: given }, () => life.subscribe())
      // What is produced after this call must be read, also where a partition starts at its end.
      const deadline = performance.now() + settings.timeout
      const isPlaced = (): boolean => [...cursors.values()].every(({ need }) => !need)
      await eventually(() => source.signal.aborted || isPlaced() || performance.now() > deadline)
      if (stream.errored) throw stream.errored
      this.#checkOpen()
    } catch (error) {
      stream.destroy()
      throw error
    } finally {
      this.#opening--
    }
    return stream.off('error', ignore)
  }

  /** The library checks the options, fills in its defaults and counts the stream, but does not join. */
  #makeStream(life: Life, given: ConsumeOptions): Feed {
    const { consumer, settings } = this.#client
    const { memberId } = consumer
    const autocommit = given.autocommit ?? settings.autocommit ?? true
    const options: ConsumeOptions = { ...given, topics: [...given.topics], autocommit: false }
    let made: Feed | Error | undefined
    this.#isMakingStream = true
    consumer.memberId ??= ''
    try {
      this.#stockConsume(options, (error, stream) => {
        made = error ?? life.reader.adopt(stream as Stream, { ...options, autocommit })
      })
    } finally {
      this.#isMakingStream = false
      consumer.memberId = memberId
    }
    if (made instanceof Error) throw made
    return made as Feed
  }

  async #join(options: Kafka.GroupOptions): Promise<string | null> {
    const life = await this.#live(options, 'joinGroup')
    await this.#traceGroup('joinGroup', { options }, () => life.join())
    return this.#client.consumer.memberId
  }

  /** The running member, which `options` starts if there is none. */
  async #live(options: Kafka.GroupOptions, method: string): Promise<Life> {
    if (this.#life?.driver.isStopping) await this.#life.driver.stop()
    this.#checkOpen()
    this.#membership.checkHasNoWorkers(method)
    return this.#life && !this.#life.driver.hasEnded ? this.#life : this.#begin(options)
  }

  #begin(options: Kafka.GroupOptions, job?: Job): Life {
    const given = withOptions(this.#client.settings, options)
    this.#life = new Life(this.#client, this.#membership, this.#logger, given, job)
    return this.#life
  }

  async #commit(life: Life, options: Kafka.CommitOptions): Promise<void> {
    const { library, consumer } = this.#client
    // The revoke callback commits while the consumer closes.
    if (consumer.closed) this.#checkOpen()
    consumer[library.kValidateOptions](options, library.commitOptionsValidator, '/options')
    await life.commit(options.offsets)
  }

  async #close(force: boolean, close: () => Promise<void>): Promise<void> {
    await this.#leave(force, true)
    await close()
  }

  /** It reaches `driver.stop()` by plain awaits, so that the member can see who waits for it. */
  async #leave(force: boolean, isClosing: boolean): Promise<void> {
    const [life, job] = [this.#life, this.#membership.job]
    if (job) {
      if (life) life.isClosing ||= isClosing
      job.stop()
      await life?.driver.retire()
      await job.over
    }
    if (!life) return
    if (life.reader.openFeeds.length > this.#opening && !force)
      throw new this.#client.library.UserError('Cannot leave group while consuming messages.')
    life.isClosing ||= isClosing
    const feeds = [...life.reader.feeds]
    const closed = Promise.all(feeds.flatMap((feed) => [feed.close(), feed.release()]))
    const stopped = life.driver.stop()
    void this.#traceGroup('leaveGroup', { force }, () => life.over.promise)
    await stopped
    await closed
  }

  #traceGroup(operation: string, fields: object, work: () => Promise<void>): Promise<void> {
    return this.#client.trace(
      this.#client.library.consumerGroupChannel,
      { operation, ...fields },
      work,
    )
  }

  #checkOpen(): void {
    const { library, consumer } = this.#client
    if (consumer.closed || this.#life?.isClosing)
      throw new library.NetworkError('Client is closed.', { canRetry: false, closed: true })
  }
}
