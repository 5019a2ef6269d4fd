// What `attach` takes and returns, for either client.
import { renameSync, rmSync, writeFileSync } from 'node:fs'
import { Assignor } from '../assignor.js'
import { refuse, text } from '../checks.js'
import { StickyrackError } from '../errors.js'
import type { AttachOptions, Listener } from '../types.js'
import type { Joined, Logger, MemberBytes, Metadata } from './client.js'

const attached = new WeakSet<object>()

/** Call it last, so that a refused `attach` can be tried again. */
export function claim(consumer: object, isRunning: boolean): void {
  if (attached.has(consumer)) {
    throw new StickyrackError('invalid_input', 'stickyrack is already attached to this consumer')
  }
  if (isRunning) {
    throw new StickyrackError('invalid_input', 'attach stickyrack before the consumer starts')
  }
  attached.add(consumer)
}

export function checkName(value: string | undefined, name: string): string | undefined {
  if (value === '') refuse(name, 'a string with some text', value, 'invalid_option')
  return value === undefined ? value : text(value, name, 'invalid_option')
}

/** The part of a member that outlives a restart of its consumer. */
export class Setup {
  readonly assignor: Assignor
  readonly isMigrating: boolean
  readonly listeners: Record<'Assigned' | 'Revoked' | 'Lost', Listener | undefined>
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
    this.assignor = new Assignor(coreOptions)
  }

  /** The leader's step, with its log line and group file. */
  lead({ members }: Joined, { racks, topics }: Metadata, logger: Logger): MemberBytes[] {
    const rackOf = (broker: number): string | null => racks.get(broker) ?? null
    const withRacks = Array.from(topics, ([name, partitions]) => [
      name,
      partitions.map((replicas) => replicas.map(rackOf)),
    ])
    const rebalance = this.assignor.assign({ topics: Object.fromEntries(withRacks), members })
    if (rebalance.hasWarnings) logger.warn(rebalance.line)
    else logger.info(rebalance.line)
    if (this.#groupFile) this.#writeGroupFile(this.#groupFile, logger)
    return rebalance.assignments.map(({ id, assignment }) => ({ memberId: id, assignment }))
  }

  #writeGroupFile(path: string, logger: Logger): void {
    const draft = `${path}.${crypto.randomUUID()}.tmp`
    try {
      try {
        writeFileSync(draft, this.assignor.groupFile() ?? '')
        renameSync(draft, path)
      } finally {
        rmSync(draft, { force: true })
      }
    } catch (error) {
      logger.warn(`stickyrack could not write the group file: ${error}`)
    }
  }
}
