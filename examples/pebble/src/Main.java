package pebble;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Runs a program in Pebble, a toy language. */
public final class Main {
    public static void main(String[] args) throws IOException {
        if (args.length != 1) {
            System.err.println("usage: java pebble.Main PROGRAM");
            System.exit(2);
        }
        Path path = Path.of(args[0]);
        Interpreter interpreter = new Interpreter();
        Function program = new Parser(path.getFileName().toString(), Files.readString(path)).program();
        try {
            interpreter.call(program);
        } catch (PebbleError error) {
            System.out.print(error.backtrace);
            System.exit(1);
        }
    }
}
