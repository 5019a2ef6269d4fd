package io.stickyrack.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.stickyrack.Stickyrack;
import io.stickyrack.StickyrackException;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How the packed jar finds its native library, and what it says when it cannot. */
final class LoadingTest {
  private static final String GROUP =
      "{\"topics\": {\"t\": 1}, \"members\": [{\"id\": \"m\", \"topics\": [\"t\"]}]}";

  private static final URL JAR =
      Stickyrack.class.getProtectionDomain().getCodeSource().getLocation();

  @TempDir Path folder;

  /** Tries twice, because a second failure must be as clear as the first. */
  static final class Load {
    public static void main(String[] arguments) {
      for (int attempt = 0; attempt < 2; attempt++) {
        try {
          Stickyrack.assign(GROUP, Map.of());
          System.out.println("loaded");
        } catch (StickyrackException e) {
          System.out.println(e.getMessage());
        }
      }
    }
  }

  private static void assertSays(List<String> phrases, String... options) throws Exception {
    String output = Jvm.run(Load.class, options);
    assertEquals(2, output.lines().count(), output);
    assertTrue(output.lines().allMatch(line -> phrases.stream().allMatch(line::contains)), output);
  }

  /** Writes the jar's library to a file, as a release of the given version would have it. */
  private Path library(String version) throws IOException {
    try (InputStream packed = Platform.class.getResourceAsStream(Platform.current().resource())) {
      String bytes = new String(packed.readAllBytes(), ISO_8859_1);
      Path file = folder.resolve("library");
      return Files.writeString(file, bytes.replace(Stickyrack.version(), version), ISO_8859_1);
    }
  }

  @Test
  void twoClassLoadersEachGetTheLibraryAndTheirOwnExceptions() throws Exception {
    URL[] jar = {JAR};
    try (var first = new URLClassLoader(jar, null);
        var second = new URLClassLoader(jar, null)) {
      for (ClassLoader loader : List.of(first, second, first)) {
        Method assign =
            loader
                .loadClass(Stickyrack.class.getName())
                .getMethod("assign", String.class, Map.class);
        assertEquals(Stickyrack.assign(GROUP, Map.of()), assign.invoke(null, GROUP, Map.of()));
        Exception thrown =
            assertThrows(InvocationTargetException.class, () -> assign.invoke(null, "", Map.of()));
        assertSame(
            loader.loadClass(StickyrackException.class.getName()), thrown.getCause().getClass());
      }
    }
  }

  @Test
  void anUnusableTempFolderNamesTheSettingThatMendsIt() throws Exception {
    String unusable = "-Djava.io.tmpdir=" + Files.createFile(folder.resolve("file"));
    assertSays(List.of("noexec", "-Dstickyrack.tmpdir"), "-Dstickyrack.tmpdir=" + folder + "/file");
    String output = Jvm.run(Load.class, "-Dstickyrack.tmpdir=" + folder, unusable);
    assertTrue(output.endsWith("loaded"), output);
    assertEquals(List.of("file"), List.of(folder.toFile().list()));
  }

  @Test
  void anUnsupportedPlatformSaysWhatToDoAndThatWorks() throws Exception {
    String platform = "-Dos.arch=s390x";
    assertSays(List.of("s390x", "cargo build", "-Dstickyrack.library.path"), platform);
    assertSays(
        List.of("loaded"), platform, "-Dstickyrack.library.path=" + library(Stickyrack.version()));
  }

  @Test
  void aLibraryPathThatLeadsNowhereIsNamed() throws Exception {
    Path absent = folder.resolve("absent");
    assertSays(List.of("cannot load " + absent, "unset"), "-Dstickyrack.library.path=" + absent);
  }

  @Test
  void aLibraryOfAnotherVersionIsRefused() throws Exception {
    String other = Stickyrack.version().replaceAll("[0-9]", "9");
    assertSays(
        List.of("is stickyrack " + other, "the jar is " + Stickyrack.version()),
        "-Dstickyrack.library.path=" + library(other));
  }

  @Test
  void platformsAreKnownByTheJvmsNames() {
    assertEquals(
        "native/linux-x86_64-musl/libstickyrack_jni.so",
        new Platform("Linux", "amd64", true).resource());
    assertEquals(
        "native/macos-aarch64/libstickyrack_jni.dylib",
        new Platform("Mac OS X", "aarch64", false).resource());
    assertEquals(
        "native/windows-x86_64/stickyrack_jni.dll",
        new Platform("Windows Server 2022", "amd64", false).resource());
    assertNull(new Platform("FreeBSD", "amd64", false).resource());
  }

  @Test
  void theJarIsJava11BytecodeOfItsOwnVersion() throws IOException {
    try (var in = new DataInputStream(Stickyrack.class.getResourceAsStream("Stickyrack.class"))) {
      assertEquals(0xCAFEBABE_00000037L, in.readLong());
    }
    assertTrue(
        JAR.getPath().endsWith("/stickyrack-" + Stickyrack.version() + ".jar"), JAR.getPath());
  }
}
