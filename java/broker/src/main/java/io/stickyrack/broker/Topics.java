package io.stickyrack.broker;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.Uuid;

/** One group's topics, numbered from 0 as they are first seen. The core knows them by name. */
final class Topics {
  static final int ABSENT = -1;

  private final Map<Uuid, Integer> numbers = new HashMap<>(256);
  private final List<Uuid> ids = new ArrayList<>();
  private final List<String> names = new ArrayList<>();

  int add(Uuid topic) {
    int number = find(topic);
    if (number == ABSENT) {
      number = ids.size();
      numbers.put(topic, number);
      ids.add(topic);
      names.add(topic.toString());
    }
    return number;
  }

  int find(Uuid topic) {
    Integer number = numbers.get(topic);
    return number == null ? ABSENT : number;
  }

  int size() {
    return ids.size();
  }

  Uuid id(int number) {
    return ids.get(number);
  }

  String name(int number) {
    return names.get(number);
  }
}
