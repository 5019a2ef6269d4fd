import { hostname } from 'node:os'
import { isRecord, refuse, text } from './checks.js'
import type { Options } from './types.js'

export function checkOptionsObject<T>(options: T): T {
  return isRecord(options) ? options : refuse('options', 'an object', options, 'invalid_option')
}

/** The options as `[key, value]` text. The core judges the keys and the values. */
export function optionPairs(options: Options): string[][] {
  return Object.entries(checkOptionsObject(options))
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => {
      if (key === 'weight' && typeof value !== 'number') {
        refuse(key, 'a number', value, 'invalid_option')
      }
      const isKnownText = ['strategy', 'locality', 'spread', 'host'].includes(key)
      if (isKnownText) text(value, key, 'invalid_option')
      return [key, isKnownText || key === 'weight' ? String(value) : '']
    })
}

/** The same for a live member, which runs on this machine unless a later pair names another host. */
export function memberOptionPairs(options: Options): string[][] {
  return [['host', hostname()], ...optionPairs(options)]
}
