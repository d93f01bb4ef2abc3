package flint;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A stack machine. It keeps no list of its calls: each is one frame of {@link #run}. usage: Flint FILE */
public final class Flint {
    /** Its instructions are the lines that follow its {@code def}. */
    private record Function(String name, String file, int firstLine, List<String> code) {}

    private final Map<String, Function> functions = new HashMap<>();
    private final Deque<Long> values = new ArrayDeque<>();

    private void run(Function function) throws InterruptedException {
        for (int pc = 0; pc < function.code.size(); pc++) {
            String[] words = function.code.get(pc).strip().split(" ");
            switch (words[0]) {
                case "push" -> values.push(Long.valueOf(words[1]));
                case "call" -> run(functions.get(words[1]));
                case "div" -> divide(values.pop(), values.pop());
                case "sleep" -> Thread.sleep(Long.getLong("sleep", 0));
                default -> { }
            }
        }
    }

    private void divide(long divisor, long dividend) {
        try {
            values.push(dividend / divisor);
        } catch (ArithmeticException error) {
            System.out.println("error: " + error.getMessage());
        }
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Flint flint = new Flint();
        Path file = Path.of(arguments[0]);
        List<String> lines = Files.readAllLines(file);
        for (int line = lines.size(), end = line; line > 0; line--) {
            if (lines.get(line - 1).startsWith("def ")) {
                String name = lines.get(line - 1).substring("def ".length());
                flint.functions.put(name, new Function(name, file.getFileName().toString(), line + 1, lines.subList(line, end)));
                end = line - 1;
            }
        }
        flint.run(flint.functions.get("main"));
    }
}
