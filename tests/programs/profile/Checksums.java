import java.util.zip.CRC32;

/** Spends nearly all its time in an intrinsic, for which the interpreter makes no frame. */
public final class Checksums {
    private Checksums() {}

    public static void main(String[] arguments) {
        byte[] bytes = new byte[1 << 20];
        CRC32 sum = new CRC32();
        for (long end = System.nanoTime() + 600_000_000; System.nanoTime() < end; ) {
            sum.update(bytes, 0, bytes.length);
        }
    }
}
