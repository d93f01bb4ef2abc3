import java.util.List;
import java.util.concurrent.locks.LockSupport;
import stackglot.Stacks;

/** A thread waits in two methods by turns, at one depth. Prints where {@code Stacks.of} finds it each time. */
public class Stages {
    static volatile int wanted;
    static volatile int reached = -1;

    static void await(int stage) {
        reached = stage;
        while (wanted == stage) {
            LockSupport.park();
        }
    }

    static void even(int stage) {
        await(stage);
    }

    static void odd(int stage) {
        await(stage);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread waiter = new Thread(() -> {
            for (int stage = 0; ; stage += 2) {
                even(stage);
                odd(stage + 1);
            }
        });
        waiter.setDaemon(true);
        waiter.start();
        for (; wanted < 6; wanted++) {
            do {
                LockSupport.unpark(waiter);
                Thread.sleep(20);
            } while (reached != wanted);
            String frames = Stacks.of(List.of(waiter), 16).get(waiter).frames().toString();
            System.out.print(frames.contains("even") ? "even " : frames.contains("odd") ? "odd " : frames);
        }
    }
}
