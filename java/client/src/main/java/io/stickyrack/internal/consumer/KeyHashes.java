package io.stickyrack.internal.consumer;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.Map;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.serialization.Deserializer;

/**
 * Hashes keys so that equal bytes give equal hashes. A key's own {@code hashCode} may not, so this
 * stands in for the key deserializer, and notes the bytes that each key of one poll was made from.
 */
final class KeyHashes implements Deserializer<Object> {
  private final Deserializer<?> deserializer;
  private final Map<Object, Integer> noted = new IdentityHashMap<>();

  KeyHashes(Deserializer<?> deserializer) {
    this.deserializer = deserializer;
  }

  /** Keys that an interceptor made, and that say nothing themselves, share the hash of null. */
  int of(Object key) {
    if (key instanceof byte[]) {
      return Arrays.hashCode((byte[]) key);
    }
    return isPlain(key) ? key.hashCode() : noted.getOrDefault(key, 0);
  }

  void endPoll() {
    if (!noted.isEmpty()) {
      noted.clear();
    }
  }

  private static boolean isPlain(Object key) {
    return key instanceof String || key instanceof Long || key instanceof Integer;
  }

  private Object note(Object key, ByteBuffer bytes) {
    if (key != null && bytes != null && !isPlain(key) && !(key instanceof byte[])) {
      noted.put(key, bytes.hashCode());
    }
    return key;
  }

  @Override
  public Object deserialize(String topic, byte[] data) {
    return note(deserializer.deserialize(topic, data), wrap(data));
  }

  @Override
  public Object deserialize(String topic, Headers headers, byte[] data) {
    return note(deserializer.deserialize(topic, headers, data), wrap(data));
  }

  /** Only the clients that have this method call it. */
  @Override
  public Object deserialize(String topic, Headers headers, ByteBuffer data) {
    // The deserializer may move the position.
    ByteBuffer bytes = data == null ? null : data.duplicate();
    return note(deserializer.deserialize(topic, headers, data), bytes);
  }

  private static ByteBuffer wrap(byte[] data) {
    return data == null ? null : ByteBuffer.wrap(data);
  }

  /** A listener may close the consumer while this stands in. */
  @Override
  public void close() {
    deserializer.close();
  }
}
