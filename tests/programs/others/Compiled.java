import java.util.concurrent.Semaphore;
import java.util.function.IntUnaryOperator;
import stackglot.Frame;
import stackglot.Stacks;

/**
 * Two threads wait below compiled frames. It prints a variable of the one named "read", and waits for
 * its input to end. Then it breaks an assumption of the other's code, which the JVM must deoptimise.
 */
public final class Compiled {
    private static final int WARM = 20_000;
    private static final Semaphore GATE = new Semaphore(0);

    /** The compiler does not allocate it, and reading a frame through JVMTI would force that. */
    private static final class Point {
        int x;
        int y = 7;
    }

    static class Rate {
        int of(int amount) {
            return amount;
        }
    }

    static final class Doubled extends Rate {
        @Override
        int of(int amount) {
            return 2 * amount;
        }
    }

    private static Rate rate = new Rate();

    public static void main(String[] arguments) throws Exception {
        Thread read = start("read", Compiled::read);
        Thread control = start("control", Compiled::control);
        while (GATE.getQueueLength() < 2 || read.getState() != Thread.State.WAITING) {
            Thread.sleep(5);
        }
        for (Frame frame : Stacks.ofWithLocals(read, 32).frames()) {
            if (frame.function().equals("Compiled.read")) {
                System.out.println("round " + frame.locals().get("round").value());
            }
        }
        System.in.read();
        Class.forName("Compiled$Doubled").getDeclaredConstructor().newInstance();
        GATE.release(2);
        read.join();
        control.join();
    }

    private static Thread start(String name, IntUnaryOperator work) {
        Thread thread = new Thread(() -> {
            for (int round = 0; round <= WARM; round++) {
                work.applyAsInt(round);
            }
        }, name);
        thread.start();
        return thread;
    }

    private static int read(int round) {
        Point point = new Point();
        point.x = round;
        pause(round);
        return point.x + point.y * round;
    }

    private static int control(int round) {
        pause(round);
        return rate.of(round);
    }

    private static void pause(int round) {
        if (round == WARM) {
            GATE.acquireUninterruptibly();
        }
    }
}
