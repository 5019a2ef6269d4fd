package example;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;

/** Takes all of its settings from the properties in docs/spring.md. */
@SpringBootApplication
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  @KafkaListener(topics = "${topic}")
  void read(ConsumerRecord<String, String> record) {
    System.out.println("read " + record.topic() + "-" + record.partition());
  }
}
