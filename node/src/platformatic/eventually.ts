import { pause } from '../group/async.js'

const LONGEST_GAP_MS = 20

/** Waits for a condition that no event announces. */
export async function eventually(isMet: () => boolean): Promise<void> {
  for (let ms = 1; !isMet(); ms = Math.min(2 * ms, LONGEST_GAP_MS)) await pause(ms)
}
