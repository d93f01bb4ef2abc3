import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.LockSupport;

/**
 * Throws from under methods named {@code a} to {@code z}, innermost first, so that each plugin of a
 * test can own a frame of its own. It answers each line of its input with one line.
 */
public final class Alphabet {
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        Failure(String message) {
            super(message);
        }
    }

    /** Heap state for read plans. */
    static final class State {
        final State next = this;
        final int number = 7;
        final String secret = "swordfish";
    }

    private static final ThreadLocal<State> STATE = ThreadLocal.withInitial(State::new);
    private static int madeAtBottom;

    public static void main(String[] args) throws Exception {
        STATE.get();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            int count = Integer.parseInt(words[1]);
            switch (words[0]) {
                case "throw" -> System.out.println("caught " + attempt(count, words[2]));
                case "bottom" -> {
                    descend(count);
                    System.out.println("made " + madeAtBottom);
                }
                case "load" -> {
                    for (int i = 0; i < count; i++) {
                        repeat(() -> attempt(1, "load"), Long.parseLong(words[2]));
                    }
                    System.out.println("loaded");
                }
                case "collect" -> {
                    repeat(System::gc, count);
                    System.out.println("collecting");
                }
                default -> throw new IllegalArgumentException(line);
            }
        }
    }

    private static void repeat(Runnable work, long pauseMillis) {
        Thread thread = new Thread(() -> {
            while (true) {
                work.run();
                LockSupport.parkNanos(pauseMillis * 1_000_000);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    /** Counts the exceptions that arrive intact. */
    private static int attempt(int times, String message) {
        int caught = 0;
        for (int i = 0; i < times; i++) {
            try {
                z(message);
            } catch (Failure e) {
                boolean intact = e.getStackTrace()[0].getMethodName().equals("a");
                caught += intact && e.getMessage().equals(message) ? 1 : 0;
            }
        }
        return caught;
    }

    /** Fills the stack, then makes an exception in each of the deepest frames that have room. */
    private static void descend(int wanted) {
        try {
            descend(wanted);
        } catch (StackOverflowError full) {
            // This frame's turn.
        }
        if (madeAtBottom < wanted) {
            new Failure("bottom");
            madeAtBottom++;
        }
    }

    static void a(String message) { throw new Failure(message); }
    static void b(String message) { a(message); }
    static void c(String message) { b(message); }
    static void d(String message) { c(message); }
    static void e(String message) { d(message); }
    static void f(String message) { e(message); }
    static void g(String message) { f(message); }
    static void h(String message) { g(message); }
    static void i(String message) { h(message); }
    static void j(String message) { i(message); }
    static void k(String message) { j(message); }
    static void l(String message) { k(message); }
    static void m(String message) { l(message); }
    static void n(String message) { m(message); }
    static void o(String message) { n(message); }
    static void p(String message) { o(message); }
    static void q(String message) { p(message); }
    static void r(String message) { q(message); }
    static void s(String message) { r(message); }
    static void t(String message) { s(message); }
    static void u(String message) { t(message); }
    static void v(String message) { u(message); }
    static void w(String message) { v(message); }
    static void x(String message) { w(message); }
    static void y(String message) { x(message); }
    static void z(String message) { y(message); }
}
