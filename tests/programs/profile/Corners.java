import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32;
import java.util.zip.Deflater;

/** Spends its time where a frame is half built or there is none: in calls, stubs, intrinsics and native code. */
public final class Corners {
    private static final byte[] BYTES = new byte[4096];
    private static final IntUnaryOperator[] MANY = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7, x -> ~x};
    private static final Object[] OLD = new Object[1 << 16];
    private static final Deflater DEFLATER = new Deflater();
    private static MethodHandle handle;
    private static double result;

    private interface Part {
        void run() throws Throwable;
    }

    private Corners() {}

    private static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    private static void calls() {
        result += fibonacci(17);
    }

    private static void dispatch() {
        for (int index = 0; index < 2000; index++) {
            result += MANY[index % MANY.length].applyAsInt(index);
        }
    }

    private static void handles() throws Throwable {
        for (int index = 0; index < 1000; index++) {
            result += (int) handle.invokeExact(1);
        }
    }

    private static void intrinsics() {
        CRC32 sum = new CRC32();
        for (int index = 0; index < 40; index++) {
            sum.update(BYTES);
            System.arraycopy(BYTES, 0, BYTES, 1, BYTES.length - 1);
            result += Math.pow(index, 1.7) + Math.sin(index) + Arrays.hashCode(BYTES) + System.nanoTime() % 2;
        }
    }

    private static void natives() {
        DEFLATER.reset();
        DEFLATER.setInput(BYTES);
        DEFLATER.finish();
        result += DEFLATER.deflate(new byte[256]) + Runtime.getRuntime().freeMemory();
    }

    private static void barriers() {
        for (int index = 0; index < 1000; index++) {
            OLD[(index * 7919 + (int) result) & (OLD.length - 1)] = new int[index % 16];
        }
    }

    private static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    private static void exceptions() {
        for (int index = 0; index < 10; index++) {
            try {
                fail(index);
            } catch (IllegalStateException expected) {
                result++;
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        handle = MethodHandles.lookup().findStatic(Corners.class, "fibonacci", MethodType.methodType(int.class, int.class));
        Part[] parts = {Corners::calls, Corners::dispatch, Corners::handles, Corners::intrinsics, Corners::natives, Corners::barriers, Corners::exceptions};
        for (Part part : parts) {
            for (long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000; System.nanoTime() < end; ) {
                part.run();
            }
        }
    }
}
