import { checkName, refuse } from '../checks.js'
import { addon, call } from '../native.js'
import { memberOptionPairs } from '../options.js'
import type { Attachment, AttachOptions, Listener } from '../types.js'
import { writeGroupFile } from './group-file.js'
import type { Logger } from './host.js'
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

  attachment(): Attachment {
    return {
      stats: () => {
        const counters = call(() => this.raw.stats(performance.now()))
        return Object.fromEntries(counters.map(({ name, value }) => [name, value]))
      },
      retire: async () => this.driver?.retire(),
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
