// Knows which of a stream's records the application has not finished.
import { type Deferred, deferred } from '../group/async.js'
import { callSites } from '../group/waiters.js'
import type { Cursor } from './cursor.js'
import { Downstream } from './downstream.js'
import type { Source } from './source.js'

const functionAt = (site: NodeJS.CallSite): string =>
  `${site.getFileName()}:${site.getEnclosingLineNumber()}:${site.getEnclosingColumnNumber()}`

export class Hands {
  readonly #source: Source
  /** The cursor whose record the reader has not come back from. */
  #holder: Cursor | undefined
  #promises = 0
  #downstream: Downstream | undefined
  #checking: Promise<void> | undefined
  /** Resolved when any record is finished. */
  #change: Deferred | undefined
  #finishes = 0
  #abandons = 0
  /** The function that has a `for await` open on the stream. */
  #loop: string | undefined

  constructor(source: Source) {
    this.#source = source
  }

  get isPiped(): boolean {
    return this.#downstream !== undefined
  }

  /** Only a paused listener, or a caller of `read()`, has a record: it may never come back. */
  get isUnattended(): boolean {
    return this.#holder !== undefined && this.#loop === undefined
  }

  /** How many records the reader and the listeners are at work on. */
  get count(): number {
    return this.#promises + (this.#holder ? 1 : 0)
  }

  /** Changes whenever the application gets something done. */
  get progress(): number {
    return this.#finishes + (this.#downstream?.progress ?? 0)
  }

  /** Where a successor should start. */
  finished(cursor: Cursor): bigint {
    return this.#downstream ? cursor.passed : cursor.position
  }

  take(cursor: Cursor, offset: bigint): void {
    cursor.inHand = offset
    this.#holder = cursor
  }

  /** The reader has come back for more. */
  finish(): void {
    if (!this.#holder) return
    this.#holder.inHand = undefined
    this.#holder = undefined
    this.#noteChange()
  }

  /** The record in hand is not finished, and will not be. */
  drop(): void {
    this.#holder?.seek(this.#holder.position)
    this.finish()
  }

  /** Nothing that is unfinished is waited for any longer. */
  abandon(): void {
    for (const cursor of this.#source.cursors.values()) cursor.seek(this.finished(cursor))
    this.#holder = undefined
    this.#abandons++
    this.#noteChange()
  }

  /** A listener's promise keeps the record in hand. Its name is looked for in `isHeldBy`. */
  async awaitListeners(cursor: Cursor, offset: bigint, work: PromiseLike<unknown>): Promise<void> {
    cursor.awaited.add(offset)
    this.#promises++
    try {
      await work
      cursor.awaited.delete(offset)
    } catch (error) {
      cursor.seek(cursor.position)
      // A stream that has ended takes no error, and the rejection must not pass in silence.
      if (this.#source.stream.destroyed) throw error
      this.#source.fail(error as Error)
    } finally {
      this.#promises--
      this.#noteChange()
    }
  }

  /** Call it from the stream's `Symbol.asyncIterator` itself. */
  openLoop(): void {
    const sites = callSites()
    const own = sites.findIndex((site) => site.getFunctionName() === this.openLoop.name)
    const caller = sites[own + 2]
    this.#loop = caller ? functionAt(caller) : ''
  }

  closeLoop(): void {
    this.#loop = undefined
    this.drop()
  }

  /** Whether one of these frames has a record in hand. */
  isHeldBy(sites: NodeJS.CallSite[]): boolean {
    return sites.some(
      (site) =>
        (this.#holder && functionAt(site) === this.#loop) ||
        (this.#promises > 0 && site.getFunctionName() === this.awaitListeners.name),
    )
  }

  /** Call it before records go to a new destination. */
  followPipes(): void {
    if (!this.#downstream)
      for (const cursor of this.#source.cursors.values()) cursor.passed = cursor.position
    this.#downstream ??= new Downstream()
    this.#downstream.follow(this.#source.stream)
  }

  /** Finds out, in its own time, how far the records have left the pipeline. */
  checkPipes(): Promise<void> | undefined {
    if (!this.#downstream) return undefined
    this.#checking ??= this.#check(this.#downstream).finally(() => {
      this.#checking = undefined
    })
    return this.#checking
  }

  async #check(downstream: Downstream): Promise<void> {
    const marks = Array.from(this.#source.cursors.values(), (it) => [it, it.position] as const)
    if (marks.every(([cursor, position]) => cursor.passed === position)) return
    const abandons = this.#abandons
    const isGivenUp = (): boolean => this.#abandons !== abandons
    downstream.follow(this.#source.stream)
    const outcome = await downstream.check(isGivenUp)
    if (isGivenUp()) return
    if (outcome === 'broken') this.abandon()
    if (outcome === 'passed') for (const [cursor, position] of marks) cursor.passed = position
  }

  /** Resolves once none of these has a record in hand. Nothing more of theirs may be delivered. */
  async untilFinished(cursors: Cursor[]): Promise<void> {
    const abandons = this.#abandons
    const isInHand = ({ inHand, awaited }: Cursor): boolean =>
      inHand !== undefined || awaited.size > 0
    while (this.#abandons === abandons && cursors.some(isInHand)) {
      this.#change ??= deferred()
      await this.#change.promise
    }
    const isInPipes = (): boolean => cursors.some((it) => this.finished(it) !== it.position)
    // The check that is under way may have begun before their last records.
    if (this.#checking && isInPipes()) await this.#checking
    if (this.#abandons === abandons && isInPipes()) await this.checkPipes()
  }

  #noteChange(): void {
    this.#finishes++
    this.#change?.resolve()
    this.#change = undefined
  }
}
