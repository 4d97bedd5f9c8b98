import java.lang.management.ManagementFactory;
import java.time.Instant;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** The executor under Spring's scheduler, with fixed-rate jobs on the whole second. Arguments: jobs, seconds. */
public class Executor {
    static final long SECOND = 1_000_000_000L;
    static final AtomicInteger count = new AtomicInteger();

    static long untilNextSecond() {
        return SECOND - Instant.now().getNano();
    }

    public static void main(String[] arguments) throws Exception {
        int jobs = Integer.parseInt(arguments[0]), seconds = Integer.parseInt(arguments[1]);
        int[] lateness = new int[jobs * (seconds + 20)];
        var executor = new ScheduledThreadPoolExecutor(1);
        long first = System.nanoTime() + untilNextSecond() + SECOND;
        for (int job = 0; job < jobs; job++) {
            Runnable body = () -> lateness[count.getAndIncrement()] = Instant.now().getNano();
            executor.scheduleAtFixedRate(body, first - System.nanoTime(), SECOND, TimeUnit.NANOSECONDS);
        }
        var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        // A longer warm-up than the others get, for the JIT compiler.
        TimeUnit.NANOSECONDS.sleep(untilNextSecond() + 6 * SECOND + SECOND * 9 / 10);
        count.set(0);
        long before = system.getProcessCpuTime();
        TimeUnit.SECONDS.sleep(seconds);
        long cpu = system.getProcessCpuTime() - before;
        int[] sorted = Arrays.stream(lateness, 0, count.get()).sorted().toArray();
        System.out.printf(Locale.ROOT,
            "{\"median ms late\":%f,\"p99 ms late\":%f,\"\\u00b5s CPU a firing\":%f,\"%% delivered\":%f}%n",
            sorted[sorted.length / 2] / 1e6, sorted[sorted.length * 99 / 100] / 1e6,
            cpu / 1e3 / sorted.length, 100.0 * sorted.length / (jobs * seconds));
        System.exit(0);
    }
}
