/** Makes exceptions whose messages are computed, and lets the collector run before each can be read. */
public final class Messages {
    private Messages() {}

    public static void main(String[] arguments) throws InterruptedException {
        for (int count = 0; count < 5; count++) {
            new java.nio.file.NoSuchFileException("file" + count).hashCode();
            System.gc();
            Thread.sleep(300);
            // Nothing is held meanwhile.
            System.gc();
            System.gc();
        }
    }
}
