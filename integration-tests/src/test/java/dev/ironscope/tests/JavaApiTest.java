package dev.ironscope.tests;

import static dev.ironscope.tests.support.Threads.workersOf;
import static dev.ironscope.tests.support.Waiting.awaitUntil;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.ironscope.DefaultCoroutineScope;
import dev.ironscope.Pools;
import dev.ironscope.ScopeRejectedException;
import dev.ironscope.ShutdownReport;
import dev.ironscope.ThreadPoolCoroutineScope;
import dev.ironscope.tests.support.Fixture;
import dev.ironscope.tests.support.Gate;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** The API as Java sees it. */
class JavaApiTest extends Fixture {
    private static final Duration AMPLE = Duration.ofMinutes(1);

    private final DefaultCoroutineScope app = own(new DefaultCoroutineScope("app"));
    private final ThreadPoolCoroutineScope database = own(new ThreadPoolCoroutineScope(1, "database", app));
    private final Gate gate = gate();

    @Test
    void callsGiveTheirValuesAndCheckedExceptions() throws Exception {
        assertEquals(42, database.offloadAsync(() -> 6).thenApply(six -> six * 7).get());
        assertInstanceOf(IOException.class, failureOf(database.offloadAsync(() -> {
            throw new IOException();
        })));
        assertTrue(app.shutdownBlocking(AMPLE).isClean());
        assertEquals(List.of(), workersOf("database"));
    }

    @Test
    void shutdownFinishesAcceptedCallsAndRefusesNewOnes() throws Exception {
        CompletableFuture<String> accepted = blockTheWorker();
        CompletableFuture<ShutdownReport> shutdown = database.shutdownAsync(AMPLE, AMPLE);
        var refusal = assertInstanceOf(ScopeRejectedException.class, failureOf(database.offloadAsync(() -> 1)));
        assertEquals(ScopeRejectedException.Reason.SHUTTING_DOWN, refusal.getReason());
        assertFalse(shutdown.isDone());
        gate.open();
        assertTrue(shutdown.get().isClean());
        assertEquals("done", accepted.getNow("not awaited"));
    }

    @Test
    void anAcceptedCallMayChainAnotherWhileTheScopeDrains() throws Exception {
        var chained = blockTheWorker().thenCompose(first -> database.offloadAsync(() -> first + " twice"));
        CompletableFuture<ShutdownReport> shutdown = database.shutdownAsync(AMPLE, AMPLE);
        gate.open();
        assertTrue(shutdown.get().isClean());
        assertEquals("done twice", chained.get());
    }

    @Test
    void cancellingAFutureSkipsAQueuedCallAndInterruptsARunningOne() {
        CompletableFuture<String> running = blockTheWorker();
        var ran = new AtomicBoolean();
        assertTrue(database.offloadAsync(() -> ran.getAndSet(true)).cancel(false));
        assertTrue(running.cancel(true));
        assertTrue(app.shutdownBlocking(AMPLE).isClean());
        assertFalse(ran.get());
    }

    @Test
    void cancellingWithoutAnInterruptLeavesTheCallRunning() {
        blockTheWorker().cancel(false);
        ShutdownReport report = app.shutdownBlocking(Duration.ofMillis(10), Duration.ofMillis(10));
        assertEquals("database", report.getStillRunning().get(0).getScope());
    }

    @Test
    void aFutureThatTimesOutTakesItsCallOutOfTheQueue() {
        blockTheWorker();
        var ran = new AtomicBoolean();
        var late = database.offloadAsync(() -> ran.getAndSet(true)).orTimeout(1, TimeUnit.MILLISECONDS);
        assertInstanceOf(TimeoutException.class, failureOf(late));
        awaitUntil("only the running call is left", () -> database.metrics().getActiveCalls() == 1);
        gate.open();
        assertTrue(app.shutdownBlocking(AMPLE).isClean());
        assertFalse(ran.get());
    }

    @Test
    void aNegativeDurationIsRefusedAndLeavesTheScopeOpen() throws Exception {
        Duration negative = Duration.ofNanos(-1);
        assertThrows(IllegalArgumentException.class, () -> app.shutdownBlocking(negative));
        assertThrows(IllegalArgumentException.class, () -> app.shutdownAsync(AMPLE, negative));
        assertEquals(1, app.offloadAsync(() -> 1).get());
    }

    @Test
    void aPoolIsAnExecutor() throws Exception {
        try (var pool = Pools.newFixedThreadPoolContext(1, "plain")) {
            Thread worker = CompletableFuture.supplyAsync(Thread::currentThread, pool.getExecutor()).get();
            assertEquals("plain-1", worker.getName());
        }
    }

    private CompletableFuture<String> blockTheWorker() {
        CompletableFuture<String> call = database.offloadAsync(() -> {
            gate.pass();
            return "done";
        });
        awaitUntil("the call runs", () -> gate.getArrivals() == 1);
        return call;
    }

    private static Throwable failureOf(CompletableFuture<?> future) {
        return assertThrows(ExecutionException.class, future::get).getCause();
    }
}
