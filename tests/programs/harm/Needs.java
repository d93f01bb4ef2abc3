import java.io.BufferedReader;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Uses CPU time, threads and descriptors as each line of its input says, and answers with a line. */
public final class Needs {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static final List<FileInputStream> FILES = new ArrayList<>();
    private static volatile long result;

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(obey(words[0], Integer.parseInt(words[1])));
        }
    }

    @SuppressWarnings("restricted")
    private static String obey(String command, int number) throws Exception {
        switch (command) {
            case "idlers" -> start(number, () -> { });
            case "workers" -> start(number, () -> work(15));
            case "latecomer" -> start(1, () -> late(number));
            case "brief" -> {
                return Long.toString(brief(number));
            }
            case "early" -> early(number);
            case "late" -> late(number);
            case "open" -> {
                return Integer.toString(open(number));
            }
            case "close" -> closeUnderAReader();
            case "handle", "reset", "count" -> {
                System.loadLibrary("rival");
                return Integer.toString(signal(command.charAt(0), number));
            }
            default -> throw new IllegalArgumentException(command);
        }
        return "done";
    }

    private static native int signal(char command, int number);

    private static void early(int milliseconds) {
        work(milliseconds);
    }

    private static void late(int milliseconds) {
        work(milliseconds);
    }

    private static void work(int milliseconds) {
        long end = THREADS.getCurrentThreadCpuTime() + milliseconds * 1_000_000L;
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int step = 0; step < 50_000; step++) {
                result = result * 7 + step;
            }
        }
    }

    /** Runs threads of 2 ms, one after another, and gives the nanoseconds of CPU time that they have used. */
    private static long brief(int count) throws InterruptedException {
        long[] used = {0};
        for (int index = 0; index < count; index++) {
            Thread thread = new Thread(() -> {
                work(2);
                used[0] += THREADS.getCurrentThreadCpuTime();
            }, "brief");
            thread.start();
            thread.join();
        }
        return used[0];
    }

    /** Each thread stays after its task. */
    private static void start(int count, Runnable task) throws InterruptedException {
        CountDownLatch done = new CountDownLatch(count);
        for (int index = 0; index < count; index++) {
            Thread thread = new Thread(null, () -> {
                task.run();
                done.countDown();
                while (true) {
                    LockSupport.park();
                }
            }, "started", 256 << 10);
            thread.setDaemon(true);
            thread.start();
        }
        done.await();
    }

    /** Opens as many files as it can, and closes so many of those again. */
    private static int open(int spared) throws IOException {
        int before = FILES.size();
        try {
            while (true) {
                FILES.add(new FileInputStream("/dev/null"));
            }
        } catch (IOException full) {
            int opened = FILES.size() - before;
            for (int index = 0; index < spared; index++) {
                FILES.remove(FILES.size() - 1).close();
            }
            return opened;
        }
    }

    /** NIO wakes the reader with a queued signal. */
    private static void closeUnderAReader() throws Exception {
        Pipe pipe = Pipe.open();
        Thread reader = new Thread(() -> {
            try {
                pipe.source().read(ByteBuffer.allocate(1));
            } catch (IOException closed) {
                result++;
            }
        });
        reader.setDaemon(true);
        reader.start();
        while (reader.getStackTrace().length == 0 || !reader.getStackTrace()[0].getMethodName().equals("read0")) {
            Thread.sleep(1);
        }
        pipe.source().close();
        reader.join();
    }
}
