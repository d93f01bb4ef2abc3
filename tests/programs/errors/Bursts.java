import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** For each line of input, {@code SITE COUNT}: fails so often at that site, on two threads. All have one top frame. */
public final class Bursts {
    private static String absent;

    private Bursts() {}

    private static int fail(int site) {
        return switch (site) {
            case 0 -> Integer.parseInt("a");
            case 1 -> Integer.parseInt("b");
            case 2 -> Integer.parseInt("c");
            case 3 -> Integer.parseInt("d");
            case 4 -> Integer.parseInt("e");
            case 5 -> Integer.parseInt("f");
            default -> absent.length();
        };
    }

    private static void burst(int site, int count) {
        for (int index = 0; index < count; index++) {
            try {
                fail(site);
            } catch (RuntimeException expected) {
                if (site == 0) {
                    expected.getStackTrace();
                }
            }
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println("done")) {
            int site = Integer.parseInt(line.split(" ")[0]);
            int count = Integer.parseInt(line.split(" ")[1]);
            Thread other = new Thread(() -> burst(site, count / 2));
            other.start();
            burst(site, count - count / 2);
            other.join();
        }
    }
}
