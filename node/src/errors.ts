export type ErrorCode =
  'invalid_option' | 'invalid_input' | 'limit_exceeded' | 'closed' | 'internal'

/** Every error that stickyrack itself raises. */
export class StickyrackError extends Error {
  override readonly name = 'StickyrackError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options)
    this.code = code
  }
}

const DEEPEST_CAUSE = 5

/** An error for a log line, with its causes: a client's own message may say only that it failed. */
export function explain(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) return String(error)
  const cause = error.cause ?? (error as AggregateError).errors?.[0]
  const isLast = cause === undefined || depth === DEEPEST_CAUSE
  return isLast ? error.message || error.name : `${error.message} (${explain(cause, depth + 1)})`
}
