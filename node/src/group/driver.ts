// Runs one life of the core's member: events go in, and its commands are carried out in order.
import { StickyrackError } from '../errors.js'
import { call } from '../native.js'
import { Alarm } from './alarm.js'
import { type Deferred, deferred } from './async.js'
import { Courier } from './courier.js'
import type { Host } from './host.js'
import type { Job } from './job.js'
import type { Identity } from './link.js'
import { Measurer } from './measurer.js'
import type { Membership } from './membership.js'
import { type Position, toTopics } from './partitions.js'
import type { Change, Command, Event, RawGroupMember } from './raw.js'
import { enrol, strikeOff } from './roster.js'
import { type Employer, Workers } from './workers.js'

const OUTSIDE: Identity = { memberId: '', generation: -1 }

const asError = (thrown: unknown): Error =>
  thrown instanceof Error ? thrown : new Error(String(thrown))

const closed = (): Error => new StickyrackError('closed', 'the consumer has stopped')

export class Driver implements Employer {
  readonly workers: Workers | undefined
  readonly #membership: Membership
  readonly #raw: RawGroupMember
  readonly #alarm = new Alarm(() => this.#onAlarm())
  readonly #commits = new Map<number, Deferred>()
  readonly #ended = deferred()
  #host!: Host
  #courier!: Courier
  #measurer!: Measurer
  #state: 'new' | 'running' | 'stopping' | 'ended' = 'new'
  #settled: Deferred | undefined
  #joinEnded: Deferred | undefined
  #failure: Error | undefined
  #deliverUntil = 0
  #lastToken = 0
  #isPumping = false
  #lastStepMs = 0

  constructor(membership: Membership, job: Job | undefined) {
    this.#membership = membership
    this.#raw = membership.raw
    this.workers = job && new Workers(job, this, membership.waiters)
  }

  /** False once the session may have lapsed: another member may be reading by now. */
  get mayDeliver(): boolean {
    return performance.now() < this.#deliverUntil
  }

  get identity(): Identity {
    return this.#isAlive ? this.#raw.identity() : OUTSIDE
  }

  get isJoining(): boolean {
    return this.#isAlive && this.#raw.isJoining()
  }

  get isStopping(): boolean {
    return this.#state === 'stopping' || this.hasEnded
  }

  get hasEnded(): boolean {
    return this.#state === 'ended'
  }

  get #isAlive(): boolean {
    return this.#state === 'running' || this.#state === 'stopping'
  }

  /** Throws if the settings are bad, and then nothing has started. */
  start(host: Host): void {
    if (this.#state !== 'new') throw closed()
    const { settings, stockAssignors } = host
    const event: Event = { kind: 'Start', settings, offersEager: stockAssignors.length > 0 }
    call(() => this.#raw.handle(performance.now(), event))
    this.#host = host
    this.#courier = new Courier(host)
    this.#measurer = new Measurer(host.gauge)
    this.#state = 'running'
    this.#membership.driver = this
    enrol(this.#raw, host.names)
    if (this.workers) this.#tell({ kind: 'Work', settings: this.workers.job.settings })
    this.#pump()
  }

  /** Throws if a name is bad. */
  subscribe(topics: string[]): void {
    this.#ask({ kind: 'Subscribe', topics })
  }

  rejoin(): void {
    this.#tell({ kind: 'Rejoin' })
  }

  /** A topic may have changed. */
  doubt(): void {
    this.#tell({ kind: 'Doubt' })
  }

  /** Resolves when the member next has its share, or has left. Rejects if it ends first. */
  settled(): Promise<void> {
    if (this.hasEnded) return Promise.reject(this.#failure ?? closed())
    this.#settled ??= deferred()
    return this.#settled.promise
  }

  stop(): Promise<void> {
    this.#beginStop()
    return this.#membership.waiters.watch(this.#ended.promise)
  }

  retire(): Promise<void> {
    if (this.#state !== 'running') return this.stop()
    this.#tell({ kind: 'Retire' })
    return this.#membership.waiters.watch(this.#ended.promise)
  }

  /** The application's own commit. */
  commit(offsets: Position[]): Promise<void> {
    return this.#awaitCommit((token) => ({ kind: 'Commit', token, offsets }))
  }

  commitFinished(): Promise<void> {
    this.#tellProgress()
    return this.#awaitCommit((token) => ({ kind: 'CommitFinished', token }))
  }

  commitSoon(): void {
    this.#tellProgress()
    this.#tell({ kind: 'CommitFinished' })
  }

  /** Resolves once the generation can be put into a transaction. */
  async transactional(): Promise<void> {
    this.#tell({ kind: 'Transactional' })
    while (this.isJoining) {
      this.#joinEnded ??= deferred()
      await this.#joinEnded.promise
    }
  }

  withMember(work: (raw: RawGroupMember, nowMs: number) => void): void {
    if (!this.#isAlive) return
    try {
      call(() => work(this.#raw, performance.now()))
      this.#pump()
    } catch (error) {
      this.#end(asError(error))
    }
  }

  wakeReader(): void {
    this.#host.reader.wake()
  }

  warn(message: string): void {
    this.#host.logger.warn(message)
  }

  async #awaitCommit(event: (token: number) => Event): Promise<void> {
    if (!this.#isAlive) throw closed()
    this.#lastToken = (this.#lastToken + 1) >>> 0
    const [token, committed] = [this.#lastToken, deferred()]
    this.#commits.set(token, committed)
    try {
      this.#ask(event(token))
      await committed.promise
    } finally {
      this.#commits.delete(token)
    }
  }

  #beginStop(): void {
    if (this.#state === 'new') {
      this.#state = 'ended'
      this.#settled?.reject(closed())
      this.#ended.resolve()
    } else if (this.#state === 'running') {
      this.#state = 'stopping'
      this.#tell({ kind: 'Stop' })
      this.workers?.wake()
    }
  }

  /** An application that failed to prepare for a change must not go on reading. */
  #fail(thrown: unknown): void {
    if (this.isStopping) {
      this.#host.logger.warn(`stickyrack ignores an error while the consumer stops: ${thrown}`)
      return
    }
    this.#failure = asError(thrown)
    this.#beginStop()
  }

  /** For an event with the application's own input, which the member may refuse. */
  #ask(event: Event): void {
    if (!this.#isAlive) return
    const now = performance.now()
    call(() => this.#raw.handle(now, event))
    this.#lastStepMs = performance.now() - now
    this.#pump()
  }

  /** For any other event. If the member refuses one, it can no longer be trusted to end. */
  #tell(event: Event): void {
    try {
      this.#ask(event)
    } catch (error) {
      this.#end(asError(error))
    }
  }

  #tellProgress(): void {
    if (!this.#isAlive) return
    const { reader } = this.#host
    this.#tell({ kind: 'Progress', silentMs: reader.silentMs(), finished: reader.finished() })
  }

  #onAlarm(): void {
    this.#tellProgress()
    this.#tell({ kind: 'Timeout' })
  }

  /** A command may run the application, which may send events. Their commands wait their turn. */
  #pump(): void {
    if (this.#isPumping) return
    this.#isPumping = true
    const couldDeliver = this.mayDeliver
    while (this.#isAlive) {
      this.#deliverUntil = this.#raw.deliverUntil()
      const command = this.#raw.pollCommand()
      if (!command) break
      try {
        this.#carryOut(command)
      } catch (error) {
        this.#fail(error)
      }
    }
    this.#isPumping = false
    if (this.#joinEnded && !this.isJoining) {
      this.#joinEnded.resolve()
      this.#joinEnded = undefined
    }
    if (!this.#isAlive) return
    this.#alarm.ringBy(this.#raw.deadline())
    if (couldDeliver || !this.mayDeliver) return
    this.#host.reader.wake()
    this.workers?.wake()
  }

  #carryOut(command: Command): void {
    const { link, logger, observer, reader } = this.#host
    switch (command.kind) {
      case 'Send':
        void this.#courier
          .send(command.ticket, command.lane, command.request)
          .then((answer) => answer && this.#tell(answer))
        break
      case 'HangUp':
        this.#courier.hangUp(command.lane, command.findAgain)
        break
      case 'Hold':
        reader.hold(command.partitions)
        break
      case 'Tell':
        this.#callListener(command.ticket, command.change, command.partitions)
        break
      case 'Start':
        reader.start(command.partitions)
        break
      case 'Halt':
        if (command.isLost) this.workers?.lose(command.partitions)
        reader.halt(command.partitions, command.isLost)
        break
      case 'Drain':
        void this.#drain(command.ticket, command.partitions)
        break
      case 'Forget':
        this.workers?.lose(command.partitions)
        reader.forget(command.partitions)
        break
      case 'Turn':
        this.workers?.turnSoon()
        break
      case 'Measure':
        void this.#measurer
          .measure(command.partitions)
          .then((ends) => ends && this.#tell({ kind: 'Ends', ends }))
        break
      case 'Committed':
        if (command.code === 0) this.#commits.get(command.token)?.resolve()
        else this.#commits.get(command.token)?.reject(link.error(command.code))
        break
      case 'Rebalancing':
        observer.rebalancing(command.reason)
        break
      case 'Led':
        this.#membership.reportLead(this.#lastStepMs, logger)
        break
      case 'Joined': {
        const { identity, leader, protocol, partitions } = command
        observer.joined({ ...identity, leader, protocol, partitions })
        break
      }
      case 'Settled':
      case 'Left':
        this.#settled?.resolve()
        this.#settled = undefined
        observer.settled()
        break
      case 'Log':
        logger[command.isWarning ? 'warn' : 'info'](command.line)
        break
      case 'End':
        this.#end(command.failure && link.error(command.failure.code, command.failure.message))
    }
  }

  async #drain(ticket: number, partitions: Position[]): Promise<void> {
    await this.#host.reader.drain(partitions)
    this.#tellProgress()
    this.#tell({ kind: 'Drained', ticket })
  }

  #callListener(ticket: number, change: Change, partitions: Position[]): void {
    const listener = this.#membership.listeners[change]
    let hasTold = false
    const told = (succeeded: boolean): void => {
      if (hasTold) return
      hasTold = true
      // The listener may have made a seek.
      this.#tellProgress()
      this.#tell({ kind: 'Told', ticket, succeeded })
    }
    const run = this.#membership.waiters.caller(() => told(true))
    run(() => listener?.(toTopics(partitions))).then(
      () => told(true),
      (error) => {
        this.#fail(error)
        told(false)
      },
    )
  }

  #end(error: Error | undefined): void {
    if (this.hasEnded) return
    this.#failure ??= error
    this.#state = 'ended'
    this.#deliverUntil = 0
    this.#alarm.cancel()
    this.#measurer.cancel()
    this.workers?.end()
    strikeOff(this.#raw)
    this.#courier.hangUp('join', false)
    this.#courier.hangUp('prompt', false)
    for (const waiting of [this.#settled, ...this.#commits.values()])
      waiting?.reject(this.#failure ?? closed())
    this.#joinEnded?.resolve()
    this.#ended.resolve()
    this.#host.observer.ended(this.#failure)
  }
}
