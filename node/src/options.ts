import { hostname } from 'node:os'
import { isRecord, refuse, text } from './checks.js'
import { StickyrackError } from './errors.js'
import type { Options } from './types.js'

export function checkOptionsObject<T>(options: T): T {
  return isRecord(options) ? options : refuse('options', 'an object', options, 'invalid_option')
}

export function checkKeys(options: object, known: string[]): void {
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined || known.includes(key)) continue
    const message = `unknown option ${JSON.stringify(key)}: expected one of ${known.join(', ')}`
    throw new StickyrackError('invalid_option', message)
  }
}

/** Gives an option's value as the core's text. The core judges it. */
type Spelling = (value: unknown, key: string) => string

const asText: Spelling = (value, key) => text(value, key, 'invalid_option')

const asNumber: Spelling = (value, key) =>
  typeof value === 'number' ? String(value) : refuse(key, 'a number', value, 'invalid_option')

const asCosts: Spelling = (costs, key) => {
  if (!isRecord(costs))
    refuse(key, 'an object with a number for each topic', costs, 'invalid_option')
  const entries = Object.entries(costs as object).map(([topic, cost]) => {
    if (!/^[\w.-]+$/.test(topic))
      refuse(`a key of ${key}`, "a topic's name", topic, 'invalid_option')
    return `${topic}:${asNumber(cost, `${key}.${topic}`)}`
  })
  return entries.join(',')
}

const OPTIONS: Record<keyof Options, Spelling> = {
  strategy: asText,
  locality: asText,
  spread: asText,
  weight: asNumber,
  host: asText,
  balance: asText,
  costs: asCosts,
  loadWindowMs: asNumber,
}

const WORKER_OPTIONS = {
  concurrency: asNumber,
  order: asText,
  retries: asNumber,
  maxRecords: asNumber,
  maxBytes: asNumber,
}

function pairs(options: object, spellings: Record<string, Spelling>): string[][] {
  checkKeys(checkOptionsObject(options), Object.keys(spellings))
  return Object.entries(options)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => [
      key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
      spellings[key](value, key),
    ])
}

/** The options as `[key, value]` text, under the core's names. */
export function optionPairs(options: Options): string[][] {
  return pairs(options, OPTIONS)
}

export function workerOptionPairs(
  options: Record<keyof typeof WORKER_OPTIONS, unknown>,
): string[][] {
  return pairs(options, WORKER_OPTIONS)
}

/** The same for a live member, which runs on this machine unless a later pair names another host. */
export function memberOptionPairs(options: Options): string[][] {
  return [['host', hostname()], ...optionPairs(options)]
}
