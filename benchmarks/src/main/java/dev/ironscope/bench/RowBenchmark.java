package dev.ironscope.bench;

import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** The one JMH benchmark: each invocation runs one batch of a row, which checks its own result. */
@State(Scope.Benchmark)
public class RowBenchmark {
    @Param("")
    public String row;

    @Param("")
    public String contender;

    private Batch batch;

    @Setup
    public void open() {
        batch = Rows.open(row, contender);
        // Clears away the previous row, and makes the pool as old as a service's pool is.
        System.gc();
    }

    @Benchmark
    public void run() {
        batch.run();
    }

    @TearDown
    public void close() {
        batch.close();
    }
}
