package io.stickyrack.coordinator;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.stickyrack.internal.FlatBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Function;

/** The kinds of field that the coordinator's messages add to those of a {@link FlatBuffer}. */
final class Fields {
  private Fields() {}

  static String nullableText(FlatBuffer flat) {
    byte[] text = flat.nextBlob();
    return text == null ? null : new String(text, UTF_8);
  }

  static long bits(FlatBuffer flat) {
    return (long) flat.next() << 32 | Integer.toUnsignedLong(flat.next());
  }

  static OptionalLong time(FlatBuffer flat) {
    long time = bits(flat);
    return time < 0 ? OptionalLong.empty() : OptionalLong.of(time);
  }

  static <T> List<T> list(FlatBuffer flat, Function<FlatBuffer, T> read) {
    List<T> items = new ArrayList<>();
    for (int left = flat.next(); left > 0; left--) {
      items.add(read.apply(flat));
    }
    return Collections.unmodifiableList(items);
  }

  static void putOptional(FlatBuffer flat, Number value) {
    flat.put(value == null ? 0 : 1);
    flat.put(value == null ? 0 : value.intValue());
  }

  static void putNamedBytes(FlatBuffer flat, Map<String, byte[]> items) {
    flat.put(items.size());
    for (Map.Entry<String, byte[]> item : items.entrySet()) {
      flat.putText(item.getKey());
      flat.putBlob(item.getValue());
    }
  }
}
