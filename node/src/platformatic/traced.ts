import type { Kafka, Message } from './library.js'
import type { Source } from './source.js'

/** Decodes a record and emits its message as one operation on the library's diagnostics channel. */
export function traced(
  source: Source,
  raw: Kafka.KafkaRecord,
  decode: () => Message | null,
  emit?: (message: Message) => unknown,
): Message | null {
  const { stream } = source
  const { library, consumer: client } = source.context.client
  const { consumerReceivesChannel: channel, createDiagnosticContext } = library
  const context = createDiagnosticContext({ client, stream, operation: 'receive', raw })
  const report = (error: unknown): void => channel.error.publish(Object.assign(context, { error }))
  channel.start.publish(context)
  try {
    const message = decode()
    if (!message) return null
    const failure = message.metadata.deserializationError as { error: unknown } | undefined
    if (failure) report(failure.error)
    channel.asyncStart.publish(Object.assign(context, { result: message }))
    emit?.(message)
    channel.asyncEnd.publish(context)
    return message
  } catch (error) {
    report((error as Error)?.cause ?? error)
    throw error
  } finally {
    channel.end.publish(context)
  }
}
