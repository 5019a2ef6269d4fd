package io.stickyrack.kafka;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.kafka.Workers.Options;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** What workers refuse before they poll. tests/live has the rest. */
final class WorkersTest {
  @SuppressWarnings("deprecation")
  private static Code refusal(
      Consumer<String, String> consumer, Options<Object, Object> options, String message) {
    try {
      var thrown =
          assertThrows(
              StickyrackException.class, () -> Workers.run(consumer, record -> {}, options));
      assertTrue(thrown.getMessage().contains(message), thrown.getMessage());
      return thrown.code();
    } finally {
      // Under the broker's protocol, close would wait for a broker.
      consumer.close(Duration.ZERO);
    }
  }

  @Test
  void kafkasOwnConsumerIsRefused() {
    var plain = Consumers.create(CooperativeStickyAssignor.class.getName(), Map.of());
    assertEquals(Code.INVALID_INPUT, refusal(plain, new Options<>(), "need a StickyrackConsumer"));
  }

  @Test
  void aConsumerThatHasNotSubscribedIsRefused() {
    assertEquals(Code.INVALID_INPUT, refusal(Consumers.ours("a"), new Options<>(), "subscribed"));
  }

  @Test
  @Tag("newest-kafka")
  void theBrokersProtocolIsRefused() {
    var consumer = Consumers.ours(Map.of("group.protocol", "consumer"));
    assertEquals(Code.INVALID_INPUT, refusal(consumer, new Options<>(), "group.protocol=classic"));
  }

  @Test
  void aBadOptionIsNamed() {
    Map.of(
            "concurrency", new Options<>().concurrency(0),
            "retries", new Options<>().retries(-1),
            "max_records", new Options<>().maxRecords(0),
            "max_bytes", new Options<>().maxBytes(0))
        .forEach(
            (name, options) ->
                assertEquals(Code.INVALID_OPTION, refusal(Consumers.ours("a"), options, name)));
  }
}
