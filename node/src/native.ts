// The private bridge to bindings/node: loads the addon, and turns what it throws into our errors.
import { existsSync, readdirSync } from 'node:fs'
import type { RawCoordinator } from './coordinator/raw.js'
import { type ErrorCode, StickyrackError } from './errors.js'
import type { RawGroupMember } from './group/raw.js'
import { addonPath, hostPlatform, PREBUILDS } from './platform.js'
import type { TopicPartitions } from './types.js'

export type RawMember = [id: string, instanceId: string | null, subscription: Uint8Array]

export interface RawAssignor {
  strategy(): string
  isCooperative(): boolean
  subscription(topics: readonly string[], rack: string | null, owned: TopicPartitions[]): Buffer
  onAssignment(generation: number, assignment: Uint8Array, nowMs: number): TopicPartitions[]
  mustRejoin(): boolean
  /** Each member's assignment bytes, after their length as a big-endian i32. */
  assignBytes(ints: Int32Array, bytes: Uint8Array, members: RawMember[], nowMs: number): Buffer
  /** The ints of the core's flat output, in this machine's byte order. */
  assignFlat(ints: Int32Array, bytes: Uint8Array, nowMs: number): Buffer
  report(elapsedMs: number): { line: string; hasWarnings: boolean }
  groupFile(): string | null
  stats(nowMs: number): { name: string; value: number }[]
}

interface Addon {
  version(): string
  assignJson(groupFile: string, options: string[][]): string
  subscribedTopics(subscriptions: Uint8Array[]): string[]
  checkSize(members: number, partitions: number, subscriptions: number): void
  checkWorkers(settings: string[][]): void
  forcePanic(): void
  RawAssignor: new (options: string[][]) => RawAssignor
  RawGroupMember: new (options: string[][]) => RawGroupMember
  RawCoordinator: new (settings: string[][]) => RawCoordinator
}

export const VERSION: string = require('../../package.json').version

const FROM_SOURCE =
  'To build it from source, install Rust 1.94 or newer and install stickyrack from its git URL.'

function load(): Addon {
  const platform = hostPlatform()
  const path = addonPath(platform)
  if (!existsSync(path)) {
    const present = existsSync(PREBUILDS) ? readdirSync(PREBUILDS).join(', ') : 'none'
    throw new StickyrackError(
      'internal',
      `this stickyrack package has no addon for ${platform} (it has: ${present}). ${FROM_SOURCE}`,
    )
  }
  let addon: Addon
  try {
    addon = require(path)
  } catch (cause) {
    throw new StickyrackError('internal', `cannot load ${path}: ${cause}. ${FROM_SOURCE}`, {
      cause,
    })
  }
  if (addon.version() !== VERSION) {
    throw new StickyrackError(
      'internal',
      `${path} is version ${addon.version()}, but the package is ${VERSION}. Install stickyrack again.`,
    )
  }
  return addon
}

export const addon: Addon = load()

const CODES = ['invalid_option', 'invalid_input', 'limit_exceeded', 'closed', 'internal']

/**
 * Applies the core's limits before anything is copied: a group whose parts share arrays is small
 * here and huge there. Wrong types count as nothing, and are refused later.
 */
export function checkSize(topics: readonly unknown[], members: readonly unknown[] = []): void {
  const length = (value: unknown): number => (Array.isArray(value) ? value.length : 0)
  let [partitions, subscriptions] = [0, 0]
  for (const topic of topics)
    partitions +=
      typeof topic === 'number' && Number.isInteger(topic) ? Math.max(topic, 0) : length(topic)
  for (const member of members)
    subscriptions += length((member as { topics?: unknown } | null)?.topics)
  call(() => addon.checkSize(members.length, partitions, subscriptions))
}

/** The options that Node spells otherwise. One begins the message that refuses its value. */
const CORE_NAMES = /^(load_window_ms|max_records|max_bytes)\b/

const camelCase = (name: string): string =>
  name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase())

/** Runs a call into the addon. Arguments are checked before, so a failed conversion is our bug. */
export function call<T>(work: () => T): T {
  try {
    return work()
  } catch (error) {
    if (error instanceof StickyrackError) throw error
    const { code, message } = error as { code: ErrorCode; message: string }
    const spelled = code === 'invalid_option' ? message.replace(CORE_NAMES, camelCase) : message
    throw new StickyrackError(CODES.includes(code) ? code : 'internal', spelled)
  }
}
