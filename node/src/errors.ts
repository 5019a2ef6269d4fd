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
