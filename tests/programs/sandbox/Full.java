/** Throws, from deep stacks, while its address space is used up. */
public final class Full {
    static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    private static native void workWhile(boolean full);

    @SuppressWarnings("restricted")
    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        // The JVM itself needs memory to name the methods of a new stack.
        workWhile(false);
        workWhile(true);
        System.out.println("survived");
    }

    static void work() throws InterruptedException {
        for (int i = 0; i < 20; i++) {
            descend(500 + i);
        }
        Thread.sleep(200);
    }

    private static Failure descend(int depth) {
        return depth == 0 ? new Failure() : descend(depth - 1);
    }
}
