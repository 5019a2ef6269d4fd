package example;

import io.stickyrack.kafka.Handover;
import java.util.Collection;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;

/** Takes all of its settings from the properties in docs/java.md. */
@SpringBootApplication
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @KafkaListener(topics = "${topic}")
  void read(ConsumerRecord<String, String> record) {
    System.out.println("read " + record.topic() + "-" + record.partition());
  }

  @Bean
  ConsumerAwareRebalanceListener resumeHandovers() {
    return new ConsumerAwareRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Consumer<?, ?> consumer, Collection<TopicPartition> gained) {
        Handover.resume(consumer);
      }
    };
  }
}
