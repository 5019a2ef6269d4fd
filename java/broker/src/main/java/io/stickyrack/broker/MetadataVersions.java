package io.stickyrack.broker;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;

/**
 * Tells whether a topic's racks can have changed, which the assignor's interface does not.
 *
 * <p>The broker answers {@code racksForPartition} from two immutable parts of its metadata image:
 * the topic's, and the one of all brokers. A new image shares each part that did not change with
 * the last, so the same two objects mean the same racks. Only their identity is used here.
 */
final class MetadataVersions {
  private static final String IMAGE = "org.apache.kafka.image.MetadataImage";

  /** Each keeps the next in {@code metadataImage}. Kafka 4.1 has only the first. */
  private static final Set<String> WRAPPERS =
      Set.of(
          "org.apache.kafka.coordinator.group.modern.SubscribedTopicDescriberImpl",
          "org.apache.kafka.coordinator.common.runtime.KRaftCoordinatorMetadataImage");

  /** Nothing is known to be unchanged. */
  private static final MetadataVersions UNKNOWN = new MetadataVersions(null, null, null);

  private final Object brokers;
  private final Object topics;
  private final Method getTopic;

  private MetadataVersions(Object brokers, Object topics, Method getTopic) {
    this.brokers = brokers;
    this.topics = topics;
    this.getTopic = getTopic;
  }

  /** Under a broker that is built in another way, every version is null. */
  static MetadataVersions behind(SubscribedTopicDescriber describer) {
    try {
      Object image = describer;
      while (WRAPPERS.contains(image.getClass().getName())) {
        Field inner = image.getClass().getDeclaredField("metadataImage");
        inner.setAccessible(true);
        image = inner.get(image);
      }
      if (!image.getClass().getName().equals(IMAGE)) {
        return UNKNOWN;
      }
      Object topics = image.getClass().getMethod("topics").invoke(image);
      return new MetadataVersions(
          image.getClass().getMethod("cluster").invoke(image),
          topics,
          topics.getClass().getMethod("getTopic", Uuid.class));
    } catch (ReflectiveOperationException | RuntimeException builtInAnotherWay) {
      return UNKNOWN;
    }
  }

  /** An object that is replaced when any broker's registration changes, or null. */
  Object ofBrokers() {
    return brokers;
  }

  /** An object that is replaced when any partition of the topic changes, or null. */
  Object ofTopic(Uuid topic) {
    try {
      return getTopic == null ? null : getTopic.invoke(topics, topic);
    } catch (ReflectiveOperationException builtInAnotherWay) {
      return null;
    }
  }
}
