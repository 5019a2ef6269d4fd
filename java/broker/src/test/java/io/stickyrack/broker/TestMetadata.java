package io.stickyrack.broker;

import static io.stickyrack.broker.TestGroup.id;

import java.lang.reflect.Constructor;
import java.util.List;
import org.apache.kafka.common.DirectoryId;
import org.apache.kafka.common.metadata.PartitionChangeRecord;
import org.apache.kafka.common.metadata.PartitionRecord;
import org.apache.kafka.common.metadata.RegisterBrokerRecord;
import org.apache.kafka.common.metadata.TopicRecord;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.modern.SubscribedTopicDescriberImpl;
import org.apache.kafka.image.MetadataDelta;
import org.apache.kafka.image.MetadataImage;
import org.apache.kafka.image.MetadataProvenance;

/**
 * A broker's metadata, changed by the controller's records. Each partition has one replica. It
 * builds with each supported Kafka: pass {@code -Dkafka.oldest.version}.
 */
final class TestMetadata {
  private MetadataDelta delta = new MetadataDelta.Builder().build();

  TestMetadata register(int broker, String rack) {
    delta.replay(new RegisterBrokerRecord().setBrokerId(broker).setRack(rack));
    return this;
  }

  TestMetadata topic(String name, List<Integer> brokers) {
    delta.replay(new TopicRecord().setName(name).setTopicId(id(name)));
    for (int partition = 0; partition < brokers.size(); partition++) {
      partition(name, partition, brokers.get(partition));
    }
    return this;
  }

  TestMetadata partition(String topic, int partition, int broker) {
    delta.replay(
        new PartitionRecord()
            .setTopicId(id(topic))
            .setPartitionId(partition)
            .setReplicas(List.of(broker))
            .setIsr(List.of(broker))
            .setLeader(broker)
            .setDirectories(List.of(DirectoryId.UNASSIGNED)));
    return this;
  }

  TestMetadata reassign(String topic, int partition, int broker) {
    delta.replay(
        new PartitionChangeRecord()
            .setTopicId(id(topic))
            .setPartitionId(partition)
            .setReplicas(List.of(broker))
            .setIsr(List.of(broker))
            .setLeader(broker)
            .setDirectories(List.of(DirectoryId.UNASSIGNED)));
    return this;
  }

  /** Publishes a new image, and describes it as the coordinator does. */
  SubscribedTopicDescriber describer() {
    MetadataImage image = delta.apply(MetadataProvenance.EMPTY);
    delta = new MetadataDelta.Builder().setImage(image).build();
    try {
      for (Constructor<?> describer : SubscribedTopicDescriberImpl.class.getConstructors()) {
        if (describer.getParameterCount() == 1) {
          boolean takesImage = describer.getParameterTypes()[0] == MetadataImage.class;
          return (SubscribedTopicDescriber) describer.newInstance(takesImage ? image : wrap(image));
        }
      }
      throw new NoSuchMethodException("a describer of one image");
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  /** From Kafka 4.2 on. */
  private static Object wrap(MetadataImage image) throws ReflectiveOperationException {
    return Class.forName(
            "org.apache.kafka.coordinator.common.runtime.KRaftCoordinatorMetadataImage")
        .getConstructor(MetadataImage.class)
        .newInstance(image);
  }
}
