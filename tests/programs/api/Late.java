import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.stream.Collectors;
import stackglot.Frame;
import stackglot.Scope;
import stackglot.Stacks;

/** Uses the API from its start. For each line of input it marks, and says what it sees. */
@SuppressWarnings("try")
public final class Late {
    private Late() {}

    public static void main(String[] arguments) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Scope early = Stacks.push("job", "early");
        for (String line; (line = input.readLine()) != null; ) {
            if (line.equals("close")) {
                early.close();
            }
            try (Scope step = Stacks.push("job", "step")) {
                Stacks.mark(line);
                String names = Stacks.capture(8).frames().stream().map(Frame::function).collect(Collectors.joining(" "));
                System.out.println(Stacks.isAgentLoaded() + " " + names);
            }
        }
    }
}
