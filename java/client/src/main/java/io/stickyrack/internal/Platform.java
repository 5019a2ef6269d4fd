package io.stickyrack.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/** The one table from a platform to its library in the jar. */
final class Platform {
  /** The start of {@code os.name}, the processor, the C library, and the resource. */
  private static final String[][] LIBRARIES = {
    {"Linux", "x86_64", "", "linux-x86_64/libstickyrack_jni.so"},
    {"Linux", "aarch64", "", "linux-aarch64/libstickyrack_jni.so"},
    {"Linux", "x86_64", "musl", "linux-x86_64-musl/libstickyrack_jni.so"},
    {"Linux", "aarch64", "musl", "linux-aarch64-musl/libstickyrack_jni.so"},
    {"Mac", "x86_64", "", "macos-x86_64/libstickyrack_jni.dylib"},
    {"Mac", "aarch64", "", "macos-aarch64/libstickyrack_jni.dylib"},
    {"Windows", "x86_64", "", "windows-x86_64/stickyrack_jni.dll"},
  };

  private final String os;
  private final String processor;
  private final String libc;

  Platform(String os, String arch, boolean musl) {
    this.os = os;
    this.processor = arch.equals("amd64") ? "x86_64" : arch;
    this.libc = musl ? "musl" : "";
  }

  static Platform current() {
    String os = System.getProperty("os.name");
    return new Platform(os, System.getProperty("os.arch"), os.equals("Linux") && runsOnMusl());
  }

  /** Asks what this process has loaded: a glibc system may have musl installed too. */
  private static boolean runsOnMusl() {
    try (InputStream maps = new FileInputStream("/proc/self/maps")) {
      return new String(maps.readAllBytes(), ISO_8859_1).contains("/ld-musl-");
    } catch (IOException noProcFileSystem) {
      return false;
    }
  }

  /** Returns the library's resource, relative to this package, or null for an unknown platform. */
  String resource() {
    for (String[] row : LIBRARIES) {
      if (os.startsWith(row[0]) && processor.equals(row[1]) && libc.equals(row[2])) {
        return "native/" + row[3];
      }
    }
    return null;
  }

  @Override
  public String toString() {
    return (os + " " + processor + " " + libc).trim();
  }
}
