package io.stickyrack.kafka;

import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.NativeHandle;
import java.lang.management.ManagementFactory;
import java.util.Map;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanRegistration;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import javax.management.ReflectionException;

/** Shows an assignor's counters in JMX for as long as the assignor is reachable. */
final class Counters implements DynamicMBean, MBeanRegistration {
  private final NativeAssignor core;
  private volatile boolean registered;

  private Counters(NativeAssignor core) {
    this.core = core;
  }

  /**
   * Kafka never closes an assignor, so a cleaner withdraws the bean. Until then a new consumer with
   * the same client id takes the name over.
   */
  static void publish(Object assignor, NativeAssignor core, Settings settings) {
    try {
      MBeanServer server = ManagementFactory.getPlatformMBeanServer();
      ObjectName name =
          new ObjectName(
              "io.stickyrack:type=assignor,client-id="
                  + quoteIfNeeded(settings.clientId)
                  + ",strategy="
                  + settings.strategy);
      Counters counters = new Counters(core);
      // The server is the one lock that every class loader shares.
      synchronized (server) {
        if (server.isRegistered(name)) {
          server.unregisterMBean(name);
        }
        server.registerMBean(counters, name);
      }
      NativeHandle.CLEANER.register(assignor, () -> counters.withdraw(server, name));
    } catch (JMException | SecurityException e) {
      ConsumerAssignor.LOG.warn("{}cannot publish the JMX counters", settings.logPrefix, e);
    }
  }

  /** Leaves an ordinary client id bare, as Kafka's own beans do. */
  private static String quoteIfNeeded(String value) {
    return value.matches("[\\w.% -]*") ? value : ObjectName.quote(value);
  }

  private void withdraw(MBeanServer server, ObjectName name) {
    synchronized (server) {
      try {
        if (registered) {
          server.unregisterMBean(name);
        }
      } catch (JMException e) {
        ConsumerAssignor.LOG.warn("cannot withdraw the JMX counters {}", name, e);
      }
    }
  }

  @Override
  public Object getAttribute(String name) throws AttributeNotFoundException {
    Double value = core.stats().get(name);
    if (value == null) {
      throw new AttributeNotFoundException(name);
    }
    return value;
  }

  @Override
  public AttributeList getAttributes(String[] names) {
    Map<String, Double> stats = core.stats();
    AttributeList found = new AttributeList();
    for (String name : names) {
      if (stats.containsKey(name)) {
        found.add(new Attribute(name, stats.get(name)));
      }
    }
    return found;
  }

  @Override
  public MBeanInfo getMBeanInfo() {
    MBeanAttributeInfo[] attributes =
        core.stats().keySet().stream()
            .map(name -> new MBeanAttributeInfo(name, "double", name, true, false, false))
            .toArray(MBeanAttributeInfo[]::new);
    return new MBeanInfo(
        Counters.class.getName(), "A stickyrack assignor's counters", attributes, null, null, null);
  }

  @Override
  public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
    throw new AttributeNotFoundException(attribute.getName() + " is read-only");
  }

  @Override
  public AttributeList setAttributes(AttributeList attributes) {
    return new AttributeList();
  }

  @Override
  public Object invoke(String operation, Object[] arguments, String[] signature)
      throws ReflectionException {
    throw new ReflectionException(new NoSuchMethodException(operation));
  }

  @Override
  public ObjectName preRegister(MBeanServer server, ObjectName name) {
    return name;
  }

  @Override
  public void postRegister(Boolean succeeded) {
    registered = succeeded;
  }

  @Override
  public void preDeregister() {}

  @Override
  public void postDeregister() {
    registered = false;
  }
}
