import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import stackglot.Frame;
import stackglot.Local;
import stackglot.Stack;
import stackglot.Stacks;

/**
 * Checks {@link Stacks#of}, once a line of input has come or the input has ended. It prints whether the
 * agent served it, and whether that showed variables.
 */
public final class Others {
    private static volatile int turn;
    private static volatile boolean playing = true;

    public static void main(String[] arguments) throws Exception {
        System.out.println("started");
        System.in.read();
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        boolean hasLocals = true;
        for (ThreadFactory kind : kinds()) {
            hasLocals &= parkedThreadsShowTheirOwnTraces(kind);
            twoThreadsReadEachOther(kind);
        }
        threadsThatAreNotAliveHaveNoFrames();
        theCurrentThreadStartsAtItsCall();
        aSetIsOneInstant();
        threadsComeAndGoWhileTheyAreRead();
        System.out.println("agent " + Stacks.isAgentLoaded() + ", locals " + hasLocals);
    }

    private static List<ThreadFactory> kinds() throws ReflectiveOperationException {
        if (Runtime.version().feature() < 21) {
            return List.of(Others::daemon);
        }
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        Object virtual = Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        return List.of(Others::daemon, (ThreadFactory) virtual);
    }

    private static boolean parkedThreadsShowTheirOwnTraces(ThreadFactory kind) {
        CountDownLatch release = new CountDownLatch(1);
        List<Thread> threads = new ArrayList<>();
        for (int index = 0; index < 8; index++) {
            int depth = index * 20;
            threads.add(start(kind, () -> descend(depth, "hunter2", release)));
            while (threads.get(index).getState() != Thread.State.WAITING) {
                LockSupport.parkNanos(1_000_000);
            }
        }
        Map<Thread, Stack> all = Stacks.of(threads, 1000);
        equal(List.copyOf(all.keySet()), threads);
        for (Thread thread : threads) {
            List<String> expected = Arrays.stream(thread.getStackTrace())
                    .filter(call -> !call.getClassName().contains("/"))
                    .map(call -> call.getClassName() + "." + call.getMethodName() + ":" + Math.max(-1, call.getLineNumber()))
                    .toList();
            equal(places(all.get(thread)), expected);
            equal(places(Stacks.ofWithLocals(thread, 1000)), expected);
            for (int depth : new int[] {1, 3, expected.size() - 1, expected.size(), Integer.MAX_VALUE}) {
                Stack top = Stacks.of(thread, depth);
                equal(places(top), expected.subList(0, Math.min(depth, expected.size())));
                equal(top.truncated(), depth < expected.size());
            }
        }
        List<Map<String, Local>> locals = Stacks.ofWithLocals(threads, 1000).get(threads.get(1)).frames().stream()
                .filter(frame -> frame.function().equals("Others.descend"))
                .map(Frame::locals)
                .toList();
        release.countDown();
        if (locals.get(0).isEmpty()) {
            return false;
        }
        for (int depth = 0; depth <= 20; depth++) {
            equal(locals.get(depth).get("depth").value(), Integer.toString(depth));
            equal(locals.get(depth).get("password").state(), Local.State.REDACTED);
        }
        return true;
    }

    private static int descend(int depth, String password, CountDownLatch release) {
        if (depth > 0) {
            return descend(depth - 1, password, release) + depth;
        }
        try {
            release.await();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
        return depth;
    }

    private static void threadsThatAreNotAliveHaveNoFrames() throws InterruptedException {
        Thread ended = start(Others::daemon, () -> {});
        ended.join();
        List<Thread> threads = List.of(ended, new Thread(), Thread.currentThread(), ended);
        for (Map<Thread, Stack> stacks : List.of(Stacks.of(threads, 8), Stacks.ofWithLocals(threads, 8))) {
            equal(stacks.values().stream().map(stack -> stack.frames().size()).toList(), List.of(0, 0, 2));
            equal(stacks.get(ended).truncated(), false);
        }
        equal(Stacks.of(List.of(), 8), Map.of());
        fails(NullPointerException.class, () -> Stacks.of(Arrays.asList(ended, null), 8));
        fails(IllegalArgumentException.class, () -> Stacks.of(ended, 0));
    }

    private static void theCurrentThreadStartsAtItsCall() {
        Thread self = Thread.currentThread();
        equal(Stacks.of(self, 8), Stacks.capture(8));
        equal(Stacks.of(List.of(self), 1).get(self), Stacks.capture(1));
        equal(places(Stacks.ofWithLocals(self, 8)), places(Stacks.capture(8)));
    }

    /** Only the thread whose turn it is can be inside {@link #play}. */
    private static void aSetIsOneInstant() throws InterruptedException {
        List<Thread> players = new ArrayList<>();
        for (int index = 0; index < 4; index++) {
            int me = index;
            players.add(daemon(() -> {
                while (playing) {
                    if (turn == me) {
                        play();
                        turn = (me + 1) % 4;
                        LockSupport.unpark(players.get(turn));
                    }
                    LockSupport.parkNanos(1_000_000);
                }
            }));
        }
        players.forEach(Thread::start);
        for (int seen = 0; seen < 500; ) {
            long inside = Stacks.of(players, 16).values().stream()
                    .filter(stack -> stack.frames().stream().anyMatch(frame -> frame.function().equals("Others.play")))
                    .count();
            equal(inside <= 1, true);
            seen += (int) inside;
            Thread.yield();
        }
        playing = false;
    }

    private static void play() {
        LockSupport.parkNanos(1_000);
    }

    private static void twoThreadsReadEachOther(ThreadFactory kind) throws InterruptedException {
        Thread[] pair = new Thread[2];
        for (int index = 0; index < 2; index++) {
            int other = 1 - index;
            pair[index] = kind.newThread(() -> {
                for (int round = 0; round < 300; round++) {
                    Stacks.of(pair[other], 16).frames();
                    Stacks.of(List.of(pair), 16);
                    Stacks.ofWithLocals(pair[other], 4);
                }
            });
        }
        Arrays.stream(pair).forEach(Thread::start);
        pair[0].join();
        pair[1].join();
    }

    private static void threadsComeAndGoWhileTheyAreRead() throws ReflectiveOperationException {
        for (ThreadFactory kind : kinds()) {
            for (int round = 0; round < 100; round++) {
                List<Thread> brief = List.of(start(kind, () -> {}), start(kind, Thread::yield));
                equal(Stacks.of(brief, 8).size(), 2);
            }
        }
    }

    private static List<String> places(Stack stack) {
        return stack.frames().stream().map(frame -> frame.function() + ":" + frame.line()).toList();
    }

    private static Thread daemon(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        return thread;
    }

    private static Thread start(ThreadFactory kind, Runnable work) {
        Thread thread = kind.newThread(work);
        thread.start();
        return thread;
    }

    private static void equal(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) {
            throw new AssertionError("\n  got      " + actual + "\n  expected " + expected);
        }
    }

    private static void fails(Class<? extends RuntimeException> type, Runnable work) {
        try {
            work.run();
        } catch (RuntimeException e) {
            equal(e.getClass(), type);
            return;
        }
        throw new AssertionError("no " + type);
    }
}
