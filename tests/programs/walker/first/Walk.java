import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.function.ObjIntConsumer;

/**
 * Eight threads wander, while classes are redefined, loaded and unloaded under them.
 *
 * <p>usage: Walk platform|virtual CAPTURES FIRST_CLASSES SECOND_CLASSES
 */
public final class Walk {
    private static final int THREADS = 8;

    static volatile ObjIntConsumer<IntConsumer> passing;

    private final AtomicInteger paths = new AtomicInteger();
    private final Path[] versions;
    private final boolean virtual;
    private int redefinitions;

    private final class Fleeting extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.startsWith("Passing")) {
                return super.loadClass(name, resolve);
            }
            Probe.compare(2);
            byte[] bytes = classFile(0, name);
            return defineClass(name, bytes, 0, bytes.length);
        }
    }

    private Walk(boolean virtual, Path... versions) {
        this.virtual = virtual;
        this.versions = versions;
    }

    private byte[] classFile(int version, String name) {
        try {
            return Files.readAllBytes(versions[version].resolve(name + ".class"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @SuppressWarnings("unchecked")
    private void reload() {
        try {
            passing = (ObjIntConsumer<IntConsumer>) new Fleeting().loadClass("Passing").getConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private synchronized void redefine() {
        Probe.redefine(Shifting.class, classFile(++redefinitions % 2, "Shifting"));
    }

    private void disturb() {
        int count = paths.incrementAndGet();
        if (count % 500 == 0) {
            reload();
        }
        // A parked frame keeps the lines of the version that it runs, where JVMTI gives the newest.
        if (count % 4_000 == 0 && !virtual) {
            redefine();
        }
        if (count % 5_000 == 0) {
            System.gc();
        }
        if (virtual && count % 10 == 0) {
            Thread.yield();
        }
    }

    private void run(ExecutorService threads, int captures) throws Exception {
        List<Callable<Object>> mazes = new ArrayList<>();
        // Once a virtual thread has yielded, its oldest frames stay on the heap, so each is short-lived.
        int count = virtual ? captures / 40 : THREADS;
        for (int index = 0; index < count; index++) {
            Maze maze = new Maze(captures + index, this::disturb);
            mazes.add(Executors.callable(() -> maze.wander(captures / count)));
        }
        for (Future<Object> outcome : threads.invokeAll(mazes)) {
            outcome.get();
        }
        Probe.report();
    }

    public static void main(String[] arguments) throws Exception {
        Walk walk = new Walk(arguments[0].equals("virtual"), Path.of(arguments[2]), Path.of(arguments[3]));
        ExecutorService threads = walk.virtual
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newFixedThreadPool(THREADS);
        walk.reload();
        walk.run(threads, 20_000);
        walk.run(threads, Integer.parseInt(arguments[1]));
        threads.shutdown();
        long unloaded = ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount();
        System.out.println("{\"unloaded\":" + unloaded + ",\"redefinitions\":" + walk.redefinitions + "}");
    }
}
