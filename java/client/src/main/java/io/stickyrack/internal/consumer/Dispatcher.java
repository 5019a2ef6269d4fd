package io.stickyrack.internal.consumer;

import static io.stickyrack.internal.NativeBooks.NONE;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeBooks;
import io.stickyrack.internal.consumer.Spell.Stage;
import io.stickyrack.kafka.Workers.FailureHandler;
import io.stickyrack.kafka.Workers.Handler;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/**
 * Runs the handler on what the books say may start. A worker that finishes takes the next turn
 * itself, so records flow whatever the polling thread is waiting for.
 */
public final class Dispatcher<K, V> {
  private static final long IDLE_THREAD_SECONDS = 60;
  private static final AtomicInteger THREADS = new AtomicInteger();

  private final class Job implements Runnable {
    final int id;
    final Spell spell;
    final ConsumerRecord<K, V> record;

    /** Links those that one turn starts. */
    Job next;

    Job(int id, Spell spell, ConsumerRecord<K, V> record) {
      this.id = id;
      this.spell = spell;
      this.record = record;
    }

    @Override
    public void run() {
      Job job = this;
      while (job != null) {
        job = work(job);
      }
    }
  }

  /** Their lock also guards {@link #jobs}, since they give a record's number out again. */
  final NativeBooks books;

  /** The first error that stops the workers. */
  final AtomicReference<Throwable> failure = new AtomicReference<>();

  /** The partitions that have as many records in hand as they may. */
  final Set<TopicPartition> full = ConcurrentHashMap.newKeySet();

  /** When the session may lapse. */
  volatile long deliverUntil;

  /** When the polling thread last had something to pause, resume or hand over. */
  volatile long newsAt;

  private final Handler<K, V> handler;
  private final FailureHandler<K, V> onFailure;
  private final Executor usersExecutor;
  private final ThreadPoolExecutor threads;
  private final Thread poller = Thread.currentThread();
  private final FlatBuffer added = new FlatBuffer();
  private Object[] jobs = new Object[1024];
  private volatile boolean hasNews;

  /** To be made on the polling thread. {@code onFailure} and {@code executor} may be null. */
  public Dispatcher(
      Map<String, String> settings,
      Handler<K, V> handler,
      FailureHandler<K, V> onFailure,
      Executor executor) {
    books = NativeBooks.of(settings);
    this.handler = handler;
    this.onFailure = onFailure;
    usersExecutor = executor;
    // One thread feeds a user's executor, which may block, or run the task in its caller.
    int size = executor == null ? books.concurrency() : 1;
    threads =
        new ThreadPoolExecutor(
            size,
            size,
            IDLE_THREAD_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Dispatcher::newThread);
    threads.allowCoreThreadTimeOut(true);
  }

  /** A stuck handler must not keep the JVM alive. */
  private static Thread newThread(Runnable task) {
    Thread thread = new Thread(task, "stickyrack-worker-" + THREADS.incrementAndGet());
    thread.setDaemon(true);
    return thread;
  }

  /** {@code committed} is null if the group has nothing. */
  void hold(TopicPartition partition, OffsetAndMetadata committed) {
    synchronized (books) {
      full.remove(partition);
      books.hold(
          partition.topic(),
          partition.partition(),
          committed == null ? -1 : committed.offset(),
          committed == null ? "" : committed.metadata());
    }
  }

  /** Returns whether a handler still runs on the partition. */
  boolean halt(TopicPartition partition) {
    return books.halt(partition.topic(), partition.partition());
  }

  void forget(TopicPartition partition) {
    synchronized (books) {
      full.remove(partition);
      books.forget(partition.topic(), partition.partition());
    }
  }

  void add(Spell spell, List<ConsumerRecord<K, V>> records, KeyHashes hashes) {
    added.rewind();
    added.putText(spell.partition.topic());
    added.put(spell.partition.partition());
    added.put(records.size());
    for (ConsumerRecord<K, V> record : records) {
      added.putLong(record.offset());
      added.put(hashes.of(record.key()));
      added.put(
          Math.max(record.serializedKeySize(), 0) + Math.max(record.serializedValueSize(), 0));
    }
    synchronized (books) {
      books.add(added);
      for (ConsumerRecord<K, V> record : records) {
        int id = added.next();
        if (id >= jobs.length) {
          jobs = Arrays.copyOf(jobs, 2 * id);
        }
        if (id != NONE) {
          jobs[id] = new Job(id, spell, record);
        }
      }
    }
  }

  /** The polling thread's turn: after adding, for retries, and when the session is sure again. */
  void turn() {
    hasNews = false;
    launch(turn(NONE));
  }

  /** Returns the first of the jobs to start, or null. */
  @SuppressWarnings("unchecked")
  private Job turn(int finished) {
    Job first = null;
    boolean hasPauses = false;
    synchronized (books) {
      if (finished != NONE) {
        jobs[finished] = null;
      }
      FlatBuffer turn = books.turn(finished, System.currentTimeMillis() < deliverUntil);
      Job last = null;
      for (int left = turn.next(); left > 0; left--) {
        Job job = (Job) jobs[turn.next()];
        job.next = null;
        if (last == null) {
          first = job;
        } else {
          last.next = job;
        }
        last = job;
      }
      for (int left = turn.next(); left > 0; left--) {
        jobs[turn.next()] = null;
      }
      for (int left = turn.next(); left > 0; left--) {
        TopicPartition partition = new TopicPartition(turn.nextText(), turn.next());
        hasPauses |= turn.next() != 0 ? full.add(partition) : full.remove(partition);
      }
    }
    if (hasPauses) {
      tellPoller();
    }
    return first;
  }

  private void launch(Job first) {
    for (Job next = first; next != null; ) {
      Job job = next;
      next = job.next;
      submit(threads, usersExecutor == null ? job : () -> submit(usersExecutor, job, job), job);
    }
  }

  private void submit(Executor executor, Runnable task, Job job) {
    try {
      executor.execute(task);
    } catch (RuntimeException | Error e) {
      abandon(job, e);
    }
  }

  /** Returns the job that this thread does next, or null. */
  private Job work(Job job) {
    Job first = turn(handle(job) ? job.id : NONE);
    if (job.spell.stage == Stage.FINISHING) {
      tellPoller();
    }
    // A user's executor may be shared, and then a thread that stayed would starve its queue.
    if (first == null || usersExecutor != null) {
      launch(first);
      return null;
    }
    launch(first.next);
    // What a handler left behind is not meant for the next record.
    Thread.interrupted();
    return first;
  }

  /** Returns whether the record is to be reported as finished. */
  private boolean handle(Job job) {
    try {
      // The books count nothing of a spell that is over.
      return job.spell.stage == Stage.OVER || attempt(job);
    } catch (Exception | Error e) {
      abandon(job, e);
      return false;
    }
  }

  private boolean attempt(Job job) throws Exception {
    try {
      handler.handle(job.record);
      return true;
    } catch (Exception e) {
      Driver.LOG.warn(
          "stickyrack: the handler failed on {} at offset {}: {}",
          job.spell.partition,
          job.record.offset(),
          e.toString());
      if (books.fail(job.id)) {
        return false;
      } else if (onFailure == null) {
        throw e;
      }
      onFailure.handle(job.record, e);
      return true;
    }
  }

  private void abandon(Job job, Throwable error) {
    books.abandon(job.id);
    fail(error);
  }

  void fail(Throwable error) {
    if (!failure.compareAndSet(null, error) && failure.get() != error) {
      Driver.LOG.warn("stickyrack: another error came as the workers stopped", error);
    }
    tellPoller();
  }

  void tellPoller() {
    newsAt = System.currentTimeMillis();
    hasNews = true;
    LockSupport.unpark(poller);
  }

  /** Returns early if there is news since the polling thread's last turn. */
  void awaitNews(long limitMs) {
    if (!hasNews) {
      LockSupport.parkNanos(this, TimeUnit.MILLISECONDS.toNanos(limitMs));
    }
  }

  /** Interrupts the handlers, on threads of our own, that outlived their partitions. */
  void close() {
    deliverUntil = 0;
    turn();
    threads.shutdownNow();
  }
}
