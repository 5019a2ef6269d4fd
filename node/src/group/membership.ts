import { checkName, refuse } from '../checks.js'
import { StickyrackError } from '../errors.js'
import { addon, call } from '../native.js'
import { memberOptionPairs } from '../options.js'
import type { Attachment, AttachOptions, Listener } from '../types.js'
import { writeGroupFile } from './group-file.js'
import type { Logger } from './host.js'
import type { Job } from './job.js'
import type { Change, RawGroupMember } from './raw.js'
import { Waiters } from './waiters.js'

/** What `attach` sets up: the core's member and the user's options. It outlives a restart. */
export class Membership {
  readonly raw: RawGroupMember
  readonly isMigrating: boolean
  readonly listeners: Record<Change, Listener | undefined>
  readonly waiters = new Waiters()
  /** The driver that started last. */
  driver: { retire(): Promise<void> } | undefined
  readonly #groupFile: string | undefined
  #job: Job | undefined

  constructor(options: AttachOptions) {
    const { groupFile, migrating = false, onPartitionsAssigned: Assigned, ...others } = options
    const { onPartitionsRevoked: Revoked, onPartitionsLost: Lost, ...coreOptions } = others
    this.listeners = { Assigned, Revoked, Lost }
    for (const [name, listener] of Object.entries(this.listeners)) {
      if (listener !== undefined && typeof listener !== 'function') {
        refuse(`onPartitions${name}`, 'a function', listener, 'invalid_option')
      }
    }
    if (typeof migrating !== 'boolean')
      refuse('migrating', 'a boolean', migrating, 'invalid_option')
    this.isMigrating = migrating
    this.#groupFile = checkName(groupFile, 'groupFile')
    this.raw = call(() => new addon.RawGroupMember(memberOptionPairs(coreOptions)))
  }

  /** The workers that are running. */
  get job(): Job | undefined {
    return this.#job?.isRunning ? this.#job : undefined
  }

  /** Call it just before `job.run`. */
  employ(job: Job, isConsuming: boolean): void {
    if (this.job || isConsuming) {
      const cause = this.job ? 'has workers already' : 'is running already'
      throw new StickyrackError('invalid_input', `runWorkers was given a consumer that ${cause}`)
    }
    this.#job = job
  }

  /** The workers would take what another reader is given for finished. */
  checkHasNoWorkers(method: string): void {
    if (this.job)
      throw new StickyrackError('invalid_input', `${method} cannot be used while workers run`)
  }

  attachment(): Attachment {
    return {
      stats: () => {
        const counters = call(() => this.raw.stats(performance.now()))
        return Object.fromEntries(counters.map(({ name, value }) => [name, value]))
      },
      retire: async () => {
        const { job } = this
        job?.stop()
        await this.driver?.retire()
        await job?.over
      },
    }
  }

  /** The leader's log line and group file. */
  reportLead(elapsedMs: number, logger: Logger): void {
    const report = call(() => this.raw.report(elapsedMs))
    if (report) logger[report.hasWarnings ? 'warn' : 'info'](report.line)
    if (!this.#groupFile) return
    try {
      writeGroupFile(this.#groupFile, call(() => this.raw.groupFile()) ?? '')
    } catch (error) {
      logger.warn(`stickyrack could not write the group file: ${error}`)
    }
  }
}
