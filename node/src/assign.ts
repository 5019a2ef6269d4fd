import { isRecord, record, refuse } from './checks.js'
import { StickyrackError } from './errors.js'
import { addon, call, checkSize } from './native.js'
import { optionPairs } from './options.js'
import type { Options, Topic } from './types.js'

/** Partition numbers by topic. */
export type Partitions = Record<string, number[]>

export interface GroupMember {
  id: string
  topics: readonly string[]
  instance_id?: string | null
  rack?: string | null
  host?: string | null
  weight?: number
  generation?: number
  owned?: Partitions
  previous?: Partitions
}

/** The content of a group file. */
export interface Group {
  topics: Record<string, Topic>
  members: readonly GroupMember[]
  /** By topic: each partition's records a second, or null where that is not known. */
  loads?: Record<string, readonly (number | null)[]>
  /** Whether the partitions that nobody owns have just been given up. Default: a guess. */
  round_two?: boolean
}

/** Counts by name, and `load` if the group has loads. */
export type Score = Record<string, number> & {
  load?: { busiest: number; yardstick: number; remote: number; off_leader: number }
}

export interface Result {
  /** By member id: where the group is heading. */
  target: Record<string, Partitions>
  /** By member id: what each gets in this round. */
  assignment: Record<string, Partitions>
  revoke: Record<string, Partitions>
  /** The target's. */
  score: Score
  /** The score of what the members own now. */
  current: Score
  warnings: string[]
}

/** Refuses the values that `JSON.stringify` would silently turn into `null` or `{}`. */
function onlyJson(this: unknown, key: string, value: unknown): unknown {
  const isJson =
    value === null ||
    typeof value === 'string' ||
    typeof value === 'boolean' ||
    Number.isFinite(value) ||
    Array.isArray(value) ||
    isRecord(value) ||
    (value === undefined && !Array.isArray(this))
  return isJson ? value : refuse(`the group's ${JSON.stringify(key)}`, 'a JSON value', value)
}

function groupFile(group: Group): string {
  try {
    const { topics, members } = record(group, 'group')
    checkSize(isRecord(topics) ? Object.values(topics) : [], Array.isArray(members) ? members : [])
    return JSON.stringify(group, onlyJson)
  } catch (cause) {
    if (cause instanceof StickyrackError) throw cause
    throw new StickyrackError('invalid_input', `group is not JSON data: ${cause}`, { cause })
  }
}

/** Assigns one group, as `stickyrack assign --json` does. */
export function assign(group: Group, options: Options = {}): Result {
  return JSON.parse(call(() => addon.assignJson(groupFile(group), optionPairs(options))))
}
