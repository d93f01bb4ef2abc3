/** Makes its first exceptions between the initialisation of two classes. */
public final class FirstException {
    private static final class Before {
        static final Object IT = new Object();
    }

    private static final class After {
        static final Object IT = new Object();
    }

    static volatile Object made;

    private FirstException() {}

    private static Object make(int depth, long amount) {
        return depth == 0 ? new IllegalStateException() : make(depth - 1, amount);
    }

    public static void main(String[] arguments) throws ClassNotFoundException {
        Class.forName("java.lang.IllegalStateException");
        Class.forName("FirstException$After", false, FirstException.class.getClassLoader());
        Runnable work = new Runnable() {
            @Override
            public void run() {
                made = Before.IT;
                for (int depth = 0; depth < 200; depth++) {
                    made = make(depth % 40, 1200);
                }
                made = After.IT;
            }
        };
        // So that a frame of the JDK's own lies below the exceptions.
        new Thread(work).start();
    }
}
