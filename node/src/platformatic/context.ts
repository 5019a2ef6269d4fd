import type { Driver } from '../group/driver.js'
import type { Logger } from '../group/host.js'
import type { Position } from '../group/partitions.js'
import type { Client } from './client.js'
import type { PlatformaticLink } from './link.js'
import type { Routes } from './routes.js'

/** What the streams share during one stay of the consumer in its group. */
export interface Context {
  readonly client: Client
  readonly logger: Logger
  readonly driver: Driver
  readonly link: PlatformaticLink
  readonly routes: Routes
  /** The application's own commit. */
  commit(offsets: Position[]): Promise<void>
  /** Waits for the commits that the application has asked for so far. */
  untilCommitsEnd(): Promise<void>
  /** Calls that overlap share one request. */
  refreshRoutes(): Promise<unknown>
}
