import java.sql.DriverManager;
import java.util.Date;
import java.util.Locale;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.quartz.*;
import org.quartz.impl.StdSchedulerFactory;

/** Clustered Quartz on PostgreSQL, with hourly jobs that are all due. Arguments: threads, batch size. */
public class Quartz {
    static final int WARM_UP = 500, JOBS = 2500;
    static final String URL = "jdbc:postgresql://127.0.0.1:54320/benchmark?user=scheduled&password=only-for-tests";
    static final CountDownLatch warm = new CountDownLatch(WARM_UP), done = new CountDownLatch(WARM_UP + JOBS);

    public static class Empty implements Job {
        public void execute(JobExecutionContext context) {
            warm.countDown();
            done.countDown();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setContextClassLoader(Quartz.class.getClassLoader());
        try (var connection = DriverManager.getConnection(URL)) {
            var schema = Job.class.getResourceAsStream("/org/quartz/impl/jdbcjobstore/tables_postgres.sql");
            connection.createStatement().execute(new String(schema.readAllBytes()));
        }
        String[][] settings = {
            {"scheduler.instanceId", "one"},
            {"scheduler.batchTriggerAcquisitionMaxCount", arguments[1]},
            {"threadPool.threadCount", arguments[0]},
            {"jobStore.class", "org.quartz.impl.jdbcjobstore.JobStoreTX"},
            {"jobStore.driverDelegateClass", "org.quartz.impl.jdbcjobstore.PostgreSQLDelegate"},
            {"jobStore.isClustered", "true"},
            {"jobStore.acquireTriggersWithinLock", String.valueOf(!arguments[1].equals("1"))},
            {"jobStore.misfireThreshold", "3600000"},
            {"jobStore.dataSource", "db"},
            {"dataSource.db.driver", "org.postgresql.Driver"},
            {"dataSource.db.URL", URL},
            {"dataSource.db.user", "scheduled"},
            {"dataSource.db.password", "only-for-tests"},
            {"dataSource.db.maxConnections", "20"},
        };
        var properties = new Properties();
        for (var setting : settings) properties.put("org.quartz." + setting[0], setting[1]);
        var scheduler = new StdSchedulerFactory(properties).getScheduler();

        long adding = 0;
        for (int job = 0; job < WARM_UP + JOBS; job++) {
            if (job == WARM_UP) adding = System.nanoTime();
            var hourly = TriggerBuilder.newTrigger().startAt(new Date()).withSchedule(SimpleScheduleBuilder.repeatHourlyForever());
            scheduler.scheduleJob(JobBuilder.newJob(Empty.class).withIdentity("job/" + job).build(), hourly.build());
        }
        adding = System.nanoTime() - adding;
        try (var connection = DriverManager.getConnection(URL)) {
            connection.createStatement().execute("ANALYZE");
        }
        scheduler.start();
        warm.await();
        long start = System.nanoTime();
        done.await();
        System.out.printf(Locale.ROOT, "{\"runs a second\":%f,\"adds a second\":%f}%n",
            JOBS * 1e9 / (System.nanoTime() - start), JOBS * 1e9 / adding);
        System.exit(0);
    }
}
