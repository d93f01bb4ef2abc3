import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import stackglot.Frame;
import stackglot.Stack;
import stackglot.Stacks;

/** Compares the API with StackWalker, at the ends of random paths through many kinds of call. */
public final class Agreement {
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.SHOW_REFLECT_FRAMES);

    private final Random random;

    private Agreement(long seed) {
        random = new Random(seed);
    }

    public static void main(String[] arguments) throws Exception {
        Check.equal(Stacks.caller(), null);
        paths(1, 1500);
        try (URLClassLoader other = new URLClassLoader(classPath(), null)) {
            Class<?> stacks = other.loadClass(Stacks.class.getName());
            Check.that(stacks != Stacks.class, "a second copy of the API");
            Check.equal(stacks.getMethod("isAgentLoaded").invoke(null), Stacks.isAgentLoaded());
            other.loadClass("Agreement").getMethod("paths", long.class, int.class).invoke(null, 2, 50);
        }
        ExecutorService threads = Check.lightThreads();
        List<Callable<Void>> tasks = new ArrayList<>();
        new Random(3).longs(16).forEach(seed -> tasks.add(() -> paths(seed, 20)));
        for (Future<Void> task : threads.invokeAll(tasks)) {
            task.get();
        }
        threads.shutdown();
        limits();
        fingerprints();
        nearlyFull();
        System.out.println("agent " + Stacks.isAgentLoaded());
    }

    /** Two places differ only in the third frame, and each is met twice. */
    private static void fingerprints() {
        long[][] seen = new long[4][];
        for (int turn = 0; turn < seen.length; turn += 2) {
            seen[turn] = twoCallsDown();
            seen[turn + 1] = twoCallsDown();
        }
        Check.equal(List.of(seen[0][1], seen[1][1]), List.of(seen[2][1], seen[3][1]));
        Check.equal(seen[0][1] != seen[1][1], Stacks.isAgentLoaded());
        Check.equal(seen[0][0] != seen[0][1], Stacks.isAgentLoaded());
    }

    private static long[] twoCallsDown() {
        return oneCallDown();
    }

    private static long[] oneCallDown() {
        return new long[] {Stacks.fingerprint(1), Stacks.fingerprint(3)};
    }

    private static URL[] classPath() {
        return Stream.of(Agreement.class, Stacks.class)
                .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
                .toArray(URL[]::new);
    }

    public static Void paths(long seed, int count) {
        Agreement walk = new Agreement(seed);
        for (int path = 0; path < count; path++) {
            walk.step(walk.random.nextInt(24));
        }
        return null;
    }

    public void step(int left) {
        if (left == 0) {
            Thread.yield();
            compare(1 + random.nextInt(random.nextBoolean() ? 8 : 200));
            return;
        }
        Runnable next = () -> step(left - 1);
        try {
            switch (random.nextInt(7)) {
                case 0 -> Agreement.class.getMethod("step", int.class).invoke(this, left - 1);
                case 1 -> {
                    MethodHandle run = MethodHandles.lookup().bind(next, "run", MethodType.methodType(void.class));
                    run.invokeExact();
                }
                case 2 -> ((Runnable) Proxy.newProxyInstance(
                        Agreement.class.getClassLoader(), new Class<?>[] {Runnable.class},
                        (proxy, method, none) -> method.invoke(next))).run();
                case 3 -> Optional.of(left - 1).ifPresent(this::step);
                case 4 -> new Constructed(next);
                case 5 -> next.run();
                default -> step(left - 1);
            }
        } catch (Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static final class Constructed {
        Constructed(Runnable next) {
            next.run();
        }
    }

    private static void compare(int depth) {
        compare(depth, Stacks.capture(depth), Stacks.caller(), WALKER.walk(all -> all.map(Agreement::text).toList()));
    }

    private static void compare(int depth, Stack stack, Frame caller, List<String> expected) {
        List<String> actual = stack.frames().stream().map(Agreement::text).toList();
        Check.equal(actual, expected.subList(0, Math.min(depth, expected.size())));
        Check.that(stack.truncated() == depth < expected.size(), depth + " of " + expected + ":\n" + stack);
        Check.equal(text(caller), expected.get(1));
        Check.equal(Stacks.nearestGuest(), Optional.empty());
    }

    /** Only the agent leaves out a generated class's number. */
    private static String stable(String name) {
        return name.replaceAll("(?<=Accessor|\\$Proxy|jdk\\.proxy)\\d+", "");
    }

    private static String text(Frame frame) {
        return frame.lang() + " " + stable(frame.function()) + " " + frame.file() + ":" + frame.line();
    }

    private static String text(StackWalker.StackFrame frame) {
        String place = frame.getFileName() + ":" + Math.max(frame.getLineNumber(), -1);
        return "java " + stable(frame.getClassName()) + "." + frame.getMethodName() + " " + place;
    }

    private static void limits() {
        Check.fails(IllegalArgumentException.class, () -> Stacks.capture(0));
        Check.fails(NullPointerException.class, () -> Stacks.mark(null));
        Check.fails(UnsupportedOperationException.class, () -> Stacks.capture(1).frames().set(0, null));

        List<Stack> twins = List.of(Stacks.capture(2), Stacks.capture(9), Stacks.capture(1));
        Check.equal(twins.get(0), twins.get(1));
        Check.equal(twins.get(0).hashCode(), twins.get(1).hashCode());
        Check.that(!twins.get(0).equals(twins.get(2)), twins);

        Stack deep = below(Stacks.MAX_DEPTH + 10);
        Check.equal(List.of(deep.frames().size(), deep.truncated()), List.of(Stacks.MAX_DEPTH, true));
    }

    private static Stack below(int depth) {
        return depth == 0 ? Stacks.capture(Integer.MAX_VALUE) : below(depth - 1);
    }

    /** On the way back from an overflow, each call either overflows again or is right. */
    private static void nearlyFull() {
        Stack stack = overflow();
        Check.equal(Check.names(stack), "overflow overflow overflow");
    }

    private static Stack overflow() {
        try {
            return overflow();
        } catch (StackOverflowError e) {
            return Stacks.capture(3);
        }
    }
}
