package io.stickyrack.spring;

import io.stickyrack.kafka.CooperativeRangeAssignor;
import io.stickyrack.kafka.CooperativeRoundRobinAssignor;
import io.stickyrack.kafka.CooperativeStickyAssignor;
import io.stickyrack.kafka.RangeAssignor;
import io.stickyrack.kafka.RoundRobinAssignor;
import io.stickyrack.kafka.StickyAssignor;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;

/**
 * Chooses each group's assignors. Kafka's default list is range, then cooperative-sticky, and both
 * automatic choices share a protocol with it, so one rolling deploy is enough.
 */
final class Strategies {
  private static final Log LOG = LogFactory.getLog("io.stickyrack.spring");

  /** The other two are on offer so that the next deploy can choose either. */
  private static final String RANGE_FIRST =
      String.join(
          ",",
          RangeAssignor.class.getName(),
          CooperativeRangeAssignor.class.getName(),
          CooperativeStickyAssignor.class.getName());

  private final StickyrackProperties properties;
  private final ObjectProvider<KafkaListenerEndpointRegistry> registries;
  private final Set<String> explained = ConcurrentHashMap.newKeySet();

  Strategies(
      StickyrackProperties properties, ObjectProvider<KafkaListenerEndpointRegistry> registries) {
    this.properties = properties;
    this.registries = registries;
  }

  /** Returns a value for {@code partition.assignment.strategy}. */
  String of(String group, boolean isNamed) {
    return switch (properties.getStrategy()) {
      case AUTO -> automatic(group, isNamed);
      case COOPERATIVE_STICKY -> CooperativeStickyAssignor.class.getName();
      case COOPERATIVE_RANGE -> CooperativeRangeAssignor.class.getName();
      case COOPERATIVE_ROUNDROBIN -> CooperativeRoundRobinAssignor.class.getName();
      case STICKY -> StickyAssignor.class.getName();
      case RANGE -> RangeAssignor.class.getName();
      case ROUNDROBIN -> RoundRobinAssignor.class.getName();
    };
  }

  private String automatic(String group, boolean isNamed) {
    if (!mayRelyOnRange(group, isNamed)) {
      return CooperativeStickyAssignor.class.getName();
    }
    if (explained.add(group)) {
      LOG.info(
          "stickyrack: group "
              + group.replaceAll("\\p{Cntrl}", "?")
              + " may rely on range to keep partition n of its topics together, so it keeps range,"
              + " which stops every partition in a rebalance. In the next deploy set"
              + " stickyrack.strategy to cooperative-range, or to cooperative-sticky if it does not");
    }
    return RANGE_FIRST;
  }

  /**
   * Range keeps partition n of several topics on one consumer. It also keeps them in one process if
   * they have a listener each and the members are named after it, since it orders them by instance
   * id or client id.
   */
  private boolean mayRelyOnRange(String group, boolean isNamed) {
    List<ContainerProperties> listeners =
        registries.stream()
            .flatMap(registry -> registry.getAllListenerContainers().stream())
            .filter(container -> container instanceof AbstractMessageListenerContainer)
            .filter(container -> group.equals(container.getGroupId()))
            .map(MessageListenerContainer::getContainerProperties)
            .toList();
    Set<String> topics = new HashSet<>();
    for (ContainerProperties listener : listeners) {
      String[] own = listener.getTopics() == null ? new String[0] : listener.getTopics();
      if (own.length > 1 || listener.getTopicPattern() != null) {
        return true;
      }
      topics.addAll(List.of(own));
    }
    // We cannot see the topics of a container that is neither a listener's nor a bean.
    return listeners.isEmpty() || (isNamed && topics.size() > 1);
  }
}
