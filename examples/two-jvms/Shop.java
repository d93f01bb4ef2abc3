import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import stackglot.Scope;
import stackglot.Stacks;

/** Asks Stock, on the port that the argument gives, for an item that it does not have. */
@SuppressWarnings("try")
public final class Shop {
    private Shop() {}

    public static void main(String[] arguments) throws IOException {
        try (Scope route = Stacks.push("http", "POST /checkout")) {
            System.out.println("Stock answered " + reserve(Integer.parseInt(arguments[0]), "cake"));
        }
    }

    private static int reserve(int port, String item) throws IOException {
        URI uri = URI.create("http://127.0.0.1:" + port + "/" + item);
        HttpURLConnection request = (HttpURLConnection) uri.toURL().openConnection();
        request.setRequestProperty("Stackglot-Context", Stacks.exportContext());
        return request.getResponseCode();
    }
}
