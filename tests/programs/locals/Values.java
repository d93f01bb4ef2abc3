import java.util.Arrays;

/** Stops with values of every shape, and says whether any of their methods ran. */
public final class Values {
    private static boolean ran;

    enum Colour {
        RED,
        GREEN {
            @Override
            public String toString() {
                ran = true;
                return "green";
            }
        }
    }

    static final class Hostile {
        final int n = 1;

        @Override
        public String toString() {
            ran = true;
            throw new IllegalStateException();
        }

        @Override
        public int hashCode() {
            ran = true;
            throw new IllegalStateException();
        }

        @Override
        public boolean equals(Object other) {
            ran = true;
            throw new IllegalStateException();
        }
    }

    static final class Node {
        Node next = this;
    }

    static class Base {
        static int shared = 9;
        int inherited = 1;
    }

    static final class Derived extends Base {}

    record Wide(int a, int b, int c, int d, int e, int f, int g, int h, int i) {}

    record Login(String user, String dbPassword, String cardNumber) {}

    private Values() {}

    static void plain() {
        Object nothing = null;
        String text = "Grüße 😀";
        Object number = 42;
        Object wide = Long.MIN_VALUE;
        Object letter = 'x';
        Object truth = true;
        Colour red = Colour.RED;
        Colour green = Colour.GREEN;
        int[] empty = {};
        byte[] bytes = {-1, 2};
        char[] letters = {'a', 'b'};
        boolean[] flags = {true, false};
        Object[] mixed = {"a", null, 1.5};
        Derived derived = new Derived();
        Stop.at("plain");
    }

    static void reals() {
        double[] doubles = {1, -0.0, 1e7, 9_999_999, 0.001, 1.5e-4, Double.NaN, Double.NEGATIVE_INFINITY};
        float[] floats = {0.1f, 1e10f, Float.MAX_VALUE, Float.POSITIVE_INFINITY};
        System.out.println(Arrays.toString(doubles));
        System.out.println(Arrays.toString(floats));
        Stop.at("reals");
    }

    static void awkward() {
        Hostile hostile = new Hostile();
        Node cycle = new Node();
        Object[] itself = new Object[1];
        itself[0] = itself;
        String full = "é".repeat(256);
        String huge = "x".repeat(20_000_000);
        long[] many = new long[5_000_000];
        Wide wide = new Wide(1, 2, 3, 4, 5, 6, 7, 8, 9);
        String broken = "a\ud800\0b";
        Stop.at("awkward");
    }

    static void secrets(String password, String myPASSWD, String clientSecret, String token) {
        String credentials = "hidden";
        String apiKey = "hidden";
        String api_key = "hidden";
        String privateKey = "hidden";
        String private_key = "hidden";
        String authorization = "hidden";
        String cookieJar = "hidden";
        int cardCode = 123;
        Login login = new Login("ada", "hidden", "hidden");
        Login[] logins = {login};
        Stop.at("secrets");
    }

    public static void main(String[] arguments) {
        plain();
        reals();
        awkward();
        secrets("hidden", "hidden", "hidden", "hidden");
        System.out.println("ran: " + ran);
    }
}
