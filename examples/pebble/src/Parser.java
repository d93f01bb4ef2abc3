package pebble;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** Turns source text into a tree, by recursive descent. */
final class Parser {
    private record Token(String text, int line) {}

    private static final Pattern TOKEN = Pattern.compile("#.*|\"[^\"]*\"|\\w+|\\S");
    private static final String END = "the end of the file";
    /** Loosest first. */
    private static final String[] OPERATORS = {"<", "+-", "*/"};

    private final String file;
    private final List<Token> tokens = new ArrayList<>();
    private int next;

    Parser(String file, String source) {
        this.file = file;
        int line = 0;
        for (String text : source.lines().toList()) {
            line++;
            for (var match = TOKEN.matcher(text); match.find() && !match.group().startsWith("#"); ) {
                tokens.add(new Token(match.group(), line));
            }
        }
        tokens.add(new Token(END, line));
    }

    Function program() {
        return new Function("<main>", file, List.of(), new Node.Block(until(END, this::expression)));
    }

    private Node expression() {
        return binary(0);
    }

    private Node binary(int level) {
        if (level == OPERATORS.length) {
            return primary();
        }
        Node node = binary(level + 1);
        while (OPERATORS[level].contains(tokens.get(next).text())) {
            Token operator = take();
            node = new Node.Binary(node, operator.text().charAt(0), binary(level + 1), operator.line());
        }
        return node;
    }

    private Node primary() {
        if (accept("fun")) {
            String name = take().text();
            expect("(");
            return new Node.Define(new Function(name, file, until(")", () -> take().text()), block()));
        }
        if (accept("if")) {
            return new Node.If(expression(), block(), accept("else") ? block() : new Node.Literal(0L));
        }
        if (accept("try")) {
            return new Node.Try(block());
        }
        Token token = take();
        String text = token.text();
        if (text.matches("\\d+")) {
            return new Node.Literal(Long.valueOf(text));
        }
        if (text.matches("\".*\"")) {
            return new Node.Literal(text.substring(1, text.length() - 1));
        }
        if (!text.matches("\\w+")) {
            throw unexpected(token);
        }
        if (accept("(")) {
            return new Node.Invoke(text, until(")", this::expression), token.line());
        }
        return new Node.Variable(text, token.line());
    }

    private Node block() {
        expect("{");
        return new Node.Block(until("}", this::expression));
    }

    private <T> List<T> until(String closer, Supplier<T> item) {
        List<T> items = new ArrayList<>();
        while (!accept(closer)) {
            items.add(item.get());
            accept(",");
        }
        return items;
    }

    private Token take() {
        if (tokens.get(next).text().equals(END)) {
            throw unexpected(tokens.get(next));
        }
        return tokens.get(next++);
    }

    private boolean accept(String text) {
        boolean found = tokens.get(next).text().equals(text);
        if (found) {
            next++;
        }
        return found;
    }

    private void expect(String text) {
        if (!accept(text)) {
            throw unexpected(tokens.get(next));
        }
    }

    private IllegalArgumentException unexpected(Token token) {
        return new IllegalArgumentException(file + ":" + token.line() + ": did not expect " + token.text());
    }
}
