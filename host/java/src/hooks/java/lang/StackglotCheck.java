package java.lang;

/** Gives the walker's self-check interpreted frames, and soon compiled and inlined ones. */
final class StackglotCheck {
    static void run(int calls) {
        while (calls > 0) {
            outer(--calls);
        }
    }

    static void outer(int left) {
        inner(left);
    }

    static void inner(int left) {
        walk(left);
    }

    static native void walk(int left);
}
