// A producer's transaction takes the consumer's generation from a message, and tells the consumer
// nothing. The library's diagnostics channel is the one place where that shows.

import { StickyrackError } from '../errors.js'
import type { Context } from './context.js'
import { answer, type Callback, type Kafka, type Message } from './library.js'

interface Transaction {
  addOffset(message: Message, callback?: Callback): Promise<void> | undefined
}

interface Operation {
  operation: string
  transaction: Transaction
  groupId?: string
  message?: Message
  error?: Error
}

/** A record's offset would count all the records before it as finished. */
function refuseForWorkers(): Promise<never> {
  const message =
    'workers cannot be used with transactions, since they commit the offsets themselves'
  return Promise.reject(new StickyrackError('invalid_option', message))
}

/** Returns the function that stops watching. */
export function watchTransactions(context: Context, rewind: () => void): () => void {
  const { library, consumer } = context.client
  const { start, error } = library.producerTransactionsChannel

  // The channel is the process's, and several of its consumers may be in one group.
  const isOwn = (message: Message | undefined): boolean => {
    const member = message?.metadata?.consumer as Kafka.MessageConsumerMetadata | undefined
    return member?.memberId === context.driver.identity.memberId
  }

  const onStart = (event: unknown): void => {
    const { operation, groupId, transaction } = event as Operation
    if (operation !== 'addOffsetsToTransaction' || groupId !== consumer.groupId) return
    const { driver } = context
    const joinEnded = driver.workers ? undefined : driver.transactional()
    if (joinEnded && !driver.isJoining) return
    // The member began this join before it knew of transactions, and its generation is about to change.
    const addOffset = transaction.addOffset.bind(transaction)
    transaction.addOffset = (message, callback) =>
      isOwn(message)
        ? answer(joinEnded?.then(() => addOffset(message)) ?? refuseForWorkers(), callback)
        : addOffset(message, callback)
  }

  // The library goes back to the committed offsets whenever the generation changes, so a program
  // that aborts a fenced transaction counts on getting its other records again.
  const onError = (event: unknown): void => {
    const { operation, message, error } = event as Operation
    if (
      operation === 'commitOffset' &&
      isOwn(message) &&
      library.findErrorBy(error, 'needsRejoin', true)
    )
      rewind()
  }

  start.subscribe(onStart)
  error.subscribe(onError)
  return () => {
    start.unsubscribe(onStart)
    error.unsubscribe(onError)
  }
}
