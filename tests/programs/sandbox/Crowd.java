import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Phaser;

/** Starts threads that each throw once and stay. Prints VmSize in MiB before and after they throw. */
public final class Crowd {
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private static volatile String top;

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        Phaser steps = new Phaser(count + 1);
        a();
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(() -> {
                steps.arriveAndAwaitAdvance();
                synchronized (Crowd.class) {
                    a();
                }
                steps.arriveAndAwaitAdvance();
                steps.arriveAndAwaitAdvance();
            });
            thread.setDaemon(true);
            thread.start();
        }
        long before = size();
        steps.arriveAndAwaitAdvance();
        steps.arriveAndAwaitAdvance();
        System.out.println(before + " " + size() + " " + top);
    }

    static void a() {
        top = new Failure().getStackTrace()[0].getMethodName();
    }

    private static long size() throws Exception {
        return Files.readAllLines(Path.of("/proc/self/status")).stream()
            .filter(line -> line.startsWith("VmSize"))
            .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) >> 10)
            .sum();
    }
}
