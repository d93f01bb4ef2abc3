import io.opentelemetry.api.GlobalOpenTelemetry;
import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.ReentrantLock;
import java.util.zip.Deflater;
import stackglot.Stacks;

/**
 * Serves each request on a thread of its own, which works outside any span, in one, and in that one's child. For each
 * it prints the thread's name, the trace and the two spans. The last requests stay in their spans until the input ends.
 *
 * <p>usage: Traced sdk|agent platform|virtual
 */
@SuppressWarnings("try")
public final class Traced {
    private static final int REQUESTS = 6;
    /** Their values are in the same table as the context, and some in its way. */
    private static final List<ThreadLocal<Object>> OTHERS = new ArrayList<>();
    private static final List<byte[]> KEPT = new ArrayList<>();
    private static final CountDownLatch END = new CountDownLatch(1);
    private static Tracer tracer;
    private static volatile Object litter;

    private Traced() {}

    public static void main(String[] arguments) throws Exception {
        boolean hasAgent = arguments[0].equals("agent");
        tracer = hasAgent ? GlobalOpenTelemetry.getTracer("test") : sdk().get("test");
        ThreadFactory threads = arguments[1].equals("virtual") ? virtualThreads() : Thread::new;
        while (OTHERS.size() < 40) {
            OTHERS.add(new ThreadLocal<>());
        }
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {});
        for (int number = 0; number < REQUESTS; number++) {
            start(threads, "request-" + number, () -> request(Traced::work, true)).join();
            System.gc();
        }
        CountDownLatch staying = new CountDownLatch(2);
        start(threads, "waiting", () -> request(() -> stay(staying, END::await), false));
        start(threads, "running", () -> request(() -> stay(staying, () -> spin(Long.MAX_VALUE)), false));
        staying.await();
        System.out.println("ready");
        System.in.read();
        System.exit(0);
    }

    /** With no processor, it would make no spans. */
    private static SdkTracerProvider sdk() {
        return SdkTracerProvider.builder().addSpanProcessor(SimpleSpanProcessor.create(SpanExporter.composite())).build();
    }

    private static ThreadFactory virtualThreads() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
    }

    private interface Work {
        void run() throws InterruptedException;
    }

    private static Thread start(ThreadFactory threads, String name, Work work) {
        Thread thread = threads.newThread(() -> {
            try {
                work.run();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        });
        thread.setName(name);
        thread.start();
        return thread;
    }

    private static void request(Work work, boolean isWhole) throws InterruptedException {
        Span span = tracer.spanBuilder("request").setNoParent().startSpan();
        Span child = tracer.spanBuilder("step").setParent(Context.root().with(span)).startSpan();
        System.out.println(String.join(" ", Thread.currentThread().getName(), span.getSpanContext().getTraceId(),
                span.getSpanContext().getSpanId(), child.getSpanContext().getSpanId()));
        // A context that is kept for later is not the current one.
        OTHERS.forEach(other -> other.set(Context.root().with(child)));
        if (isWhole) {
            outside(work);
        }
        try (Scope outer = span.makeCurrent()) {
            inSpan(work);
            try (Scope inner = child.makeCurrent()) {
                inChild(work);
                inChild(() -> {
                    throw new IllegalStateException("uncaught");
                });
            }
        }
    }

    private static void outside(Work work) throws InterruptedException {
        work.run();
    }

    private static void inSpan(Work work) throws InterruptedException {
        work.run();
    }

    private static void inChild(Work work) throws InterruptedException {
        work.run();
    }

    private static void stay(CountDownLatch staying, Work work) throws InterruptedException {
        staying.countDown();
        work.run();
    }

    private static void work() throws InterruptedException {
        litter = new IllegalArgumentException("reported").getStackTrace().length;
        try {
            Integer.parseInt("x");
        } catch (NumberFormatException e) {
            litter = e.getStackTrace();
        }
        Stacks.mark("step");
        KEPT.add(new byte[1 << 20]);
        spin(40);
        compress(30);
        waitForALock();
    }

    private static void spin(long milliseconds) {
        for (long start = System.nanoTime(); (System.nanoTime() - start) / 1_000_000 < milliseconds; ) {
            litter = new long[8];
        }
    }

    /** In native code. */
    private static void compress(long milliseconds) {
        byte[] bytes = new byte[1 << 18];
        for (long start = System.nanoTime(); (System.nanoTime() - start) / 1_000_000 < milliseconds; ) {
            Deflater deflater = new Deflater(9);
            deflater.setInput(bytes);
            deflater.deflate(new byte[1 << 12]);
            deflater.end();
        }
    }

    private static void waitForALock() throws InterruptedException {
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch held = new CountDownLatch(1);
        start(Thread::new, "holder", () -> {
            lock.lock();
            held.countDown();
            while (!lock.hasQueuedThreads()) {
                Thread.sleep(1);
            }
            Thread.sleep(30);
            lock.unlock();
        });
        held.await();
        lock.lock();
    }
}
