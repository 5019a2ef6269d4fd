package io.stickyrack.kafka;

import io.stickyrack.StickyrackException;
import io.stickyrack.StickyrackException.Code;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeLibrary;
import io.stickyrack.internal.consumer.Defaults;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.ConsumerConfig;

/** The {@code stickyrack.*} keys of a consumer's configuration. The core judges the values. */
final class Settings {
  private static final String PREFIX = "stickyrack.";
  private static final String GROUP_FILE = "stickyrack.group.file";

  /** {@code Properties.load} leaves a byte-order mark on the first key: as UTF-8, as Latin-1. */
  private static final String[] BYTE_ORDER_MARKS = {"\uFEFF", "\u00EF\u00BB\u00BF"};

  final String strategy;
  final String clientId;
  final String logPrefix;

  /** Null unless the latest rebalance is to be written down. */
  final Path groupFile;

  private final Map<String, String> options = new TreeMap<>();

  Settings(String strategy, Map<String, ?> configs) {
    this.strategy = strategy;
    clientId = text(configs.get(ConsumerConfig.CLIENT_ID_CONFIG));
    String groupId = text(configs.get(ConsumerConfig.GROUP_ID_CONFIG));
    logPrefix = oneLine("[Consumer clientId=" + clientId + ", groupId=" + groupId + "] ");
    Path file = null;
    for (String rawKey : configs.keySet()) {
      String key = withoutByteOrderMark(String.valueOf(rawKey));
      if (!key.startsWith(PREFIX)) {
        continue;
      }
      // Kafka logs a key as unused unless it is read with get().
      String value = text(configs.get(rawKey));
      switch (key) {
        case "stickyrack.locality":
        case "stickyrack.spread":
        case "stickyrack.weight":
        case "stickyrack.host":
        case "stickyrack.balance":
        case "stickyrack.costs":
        case "stickyrack.load.window.ms":
          options.put(key.substring(PREFIX.length()).replace('.', '_'), value);
          break;
        case Defaults.MEASURED:
          break;
        case GROUP_FILE:
          file = path(value);
          break;
        case NativeLibrary.PATH_PROPERTY:
        case NativeLibrary.TMPDIR_PROPERTY:
          throw invalid(key + " applies to the whole JVM: set it as a system property, with -D");
        default:
          throw invalid(
              "unknown setting "
                  + oneLine(key)
                  + "; the settings are stickyrack.locality, stickyrack.spread, stickyrack.weight,"
                  + " stickyrack.host, stickyrack.balance, stickyrack.costs,"
                  + " stickyrack.load.window.ms and "
                  + GROUP_FILE);
      }
    }
    if ("load".equals(options.get("balance")) && !configs.containsKey(Defaults.MEASURED)) {
      throw Defaults.loadNeeds(
          "a StickyrackConsumer or the Spring starter, since an assignor alone cannot measure");
    }
    groupFile = file;
    options.put("strategy", strategy);
  }

  NativeAssignor newCore() {
    try {
      return NativeAssignor.forConsumer(options);
    } catch (StickyrackException e) {
      throw e.code() == Code.INVALID_OPTION
          ? invalid("bad stickyrack.* setting: " + e.getMessage())
          : e;
    }
  }

  /** Trims, as Kafka does for its own keys: a .properties file keeps trailing spaces. */
  private static String text(Object value) {
    return value == null ? "" : value.toString().trim();
  }

  private static String withoutByteOrderMark(String key) {
    for (String mark : BYTE_ORDER_MARKS) {
      if (key.startsWith(mark)) {
        return key.substring(mark.length());
      }
    }
    return key;
  }

  private static Path path(String value) {
    try {
      return value.isEmpty() ? null : Path.of(value).toAbsolutePath();
    } catch (InvalidPathException e) {
      throw invalid(GROUP_FILE + " is not a path: " + e.getReason());
    }
  }

  /** Keeps a user's text from forging a second log line. */
  static String oneLine(String text) {
    char[] characters = text.toCharArray();
    for (int i = 0; i < characters.length; i++) {
      if (Character.isISOControl(characters[i])) {
        characters[i] = '?';
      }
    }
    return new String(characters);
  }

  private static StickyrackException invalid(String message) {
    return new StickyrackException(Code.INVALID_OPTION, message);
  }
}
