package io.stickyrack.live;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/** Writes events to standard output, each with one unbuffered write. */
final class Events {
  private static final Gson GSON = new GsonBuilder().serializeNulls().create();
  private static final OutputStream OUT = new FileOutputStream(FileDescriptor.out);

  // java.util.logging forgets the settings of a logger that nothing refers to.
  private static final Logger KAFKA_LOG = Logger.getLogger("org.apache.kafka");
  private static final Logger STICKYRACK_LOG = Logger.getLogger("io.stickyrack.kafka");

  private Events() {}

  /** {@code fields} are names and values in turn. */
  static synchronized void write(String kind, Object... fields) {
    Map<Object, Object> event = new LinkedHashMap<>();
    event.put("event", kind);
    event.put("t", System.currentTimeMillis());
    for (int i = 0; i < fields.length; i += 2) {
      event.put(fields[i], fields[i + 1]);
    }
    try {
      OUT.write((GSON.toJson(event) + "\n").getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static void writePartitions(String kind, Collection<TopicPartition> partitions) {
    if (!partitions.isEmpty()) {
      write(
          kind,
          "partitions",
          partitions.stream()
              .map(partition -> List.of(partition.topic(), partition.partition()))
              .collect(Collectors.toList()));
    }
  }

  /** So that the first event and log line do not add their class loading to a handover. */
  static void warmUp() {
    STICKYRACK_LOG.info("the member starts");
    GSON.toJson(new LinkedHashMap<>(Map.of("t", 0L, "partitions", List.of(List.of("", 0)))));
  }

  /** Turns the leader's log line into a {@code led} event. */
  static void watchLog() {
    KAFKA_LOG.setLevel(Level.WARNING);
    STICKYRACK_LOG.addHandler(
        new Handler() {
          @Override
          public void publish(LogRecord record) {
            if (record.getMessage().contains("members=")) {
              write("led", "line", record.getMessage());
            }
          }

          @Override
          public void flush() {}

          @Override
          public void close() {}
        });
  }
}
