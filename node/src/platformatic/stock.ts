import { Assignor } from '../assignor.js'
import { StickyrackError } from '../errors.js'
import type { StockAssignor } from '../group/host.js'
import type { JoinReply, MemberBytes } from '../group/link.js'
import type { Consumer, ConsumerSettings, Library } from './library.js'

/** The consumer's own protocols, each assigned as the library would. */
export function stockAssignors(
  library: Library,
  consumer: Consumer,
  settings: ConsumerSettings,
): StockAssignor[] {
  if (settings.protocolsMetadata || settings.partitionAssignerTopicsSelector) {
    throw new StickyrackError(
      'invalid_option',
      'migrating cannot keep a protocol that needs protocolsMetadata or partitionAssignerTopicsSelector',
    )
  }

  async function assign({ memberId, protocol, members }: JoinReply): Promise<MemberBytes[]> {
    const subscriptions = members.map(({ memberId: id, subscription }) => {
      const { userData, ...fields } = library.decodeConsumerProtocolSubscription(
        Buffer.from(subscription),
      )
      return [id, { ...fields, memberId: id, metadata: userData }] as const
    })
    const topics = Assignor.subscribedTopics(members.map(({ subscription }) => subscription))
    const assigner =
      settings.partitionAssigner ??
      (protocol === 'cooperative-sticky'
        ? library.cooperativeStickyAssigner
        : library.roundRobinAssigner)
    const metadata = await consumer.metadata({ topics, forceUpdate: true })
    const results = assigner(
      memberId,
      new Map(subscriptions),
      new Set(consumer.topics.current),
      metadata,
    )
    return results.map(({ memberId, assignments }) => ({
      memberId,
      assignment: library.encodeConsumerProtocolAssignment({
        version: 0,
        assignedPartitions: [...assignments.values()],
        userData: settings.assignmentUserData ?? null,
      }),
    }))
  }

  return settings.protocols.map(({ name, version, metadata }) => ({
    name,
    assign,
    subscription: (topics) =>
      library.encodeConsumerProtocolSubscription({
        version,
        topics,
        userData: metadata,
        rackId: settings.clientRack,
      }),
  }))
}
