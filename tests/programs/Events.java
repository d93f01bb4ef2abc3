/** Makes exceptions at known sites, for a decider to choose among. */
public class Events {
    @SuppressWarnings("serial")
    static class Event extends RuntimeException {
        Event(String message) {
            super(message);
        }
    }

    @SuppressWarnings("serial")
    static class Other extends Event {
        Other(String message) {
            super(message);
        }
    }

    static Event often(int depth) {
        return depth > 0 ? often(depth - 1) : new Event("often");
    }

    static Event seldom() {
        return new Other("seldom");
    }

    static Event shared(String message) {
        return new Event(message);
    }

    static void left() { shared("left"); }

    static void right() { shared("right"); }

    static void inThreads(int count, Runnable work) throws InterruptedException {
        Thread[] threads = new Thread[count];
        for (int i = 0; i < count; i++) {
            threads[i] = new Thread(work, "worker-" + i);
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static void repeat(int count, Runnable work) {
        for (int i = 0; i < count; i++) {
            work.run();
        }
    }

    /** One event in four is seldom. Prints how many there were. */
    static void flood(long millis) {
        long count = 0;
        for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end; count += 4) {
            seldom();
            repeat(3, () -> often(0));
        }
        System.out.println(count);
    }

    public static void main(String[] args) throws InterruptedException {
        for (String step : args) {
            String[] words = step.split(" ");
            int number = words.length > 1 ? Integer.parseInt(words[1]) : 1;
            switch (words[0]) {
                case "often" -> repeat(number, () -> often(20));
                case "seldom" -> repeat(number, Events::seldom);
                case "left" -> left();
                case "right" -> right();
                case "threads" -> inThreads(3, () -> repeat(number, () -> often(20)));
                case "flood" -> flood(number);
                case "sleep" -> Thread.sleep(number);
                default -> throw new IllegalArgumentException(step);
            }
        }
    }
}
