package pebble;

import java.util.List;

/** The syntax tree. Everything is an expression, whose value is a Long or a String. */
interface Node {
    Object eval(Interpreter interpreter, Call call);

    record Literal(Object value) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            return value;
        }
    }

    record Variable(String name, int line) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            call.line = line;
            Object value = call.variables.get(name);
            if (value == null) {
                throw new PebbleError("no variable " + name);
            }
            return value;
        }
    }

    record Block(List<Node> nodes) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            Object value = 0L;
            for (Node node : nodes) {
                value = node.eval(interpreter, call);
            }
            return value;
        }
    }

    record Define(Function function) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            interpreter.functions.put(function.name(), function);
            return 0L;
        }
    }

    record If(Node condition, Node then, Node otherwise) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            return (condition.eval(interpreter, call).equals(0L) ? otherwise : then).eval(interpreter, call);
        }
    }

    /** Prints an error's backtrace, and goes on. */
    record Try(Node body) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            try {
                return body.eval(interpreter, call);
            } catch (PebbleError error) {
                System.out.print(error.backtrace);
                return 0L;
            }
        }
    }

    record Binary(Node left, char operator, Node right, int line) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            Object first = left.eval(interpreter, call);
            Object second = right.eval(interpreter, call);
            call.line = line;
            if (!(first instanceof Long a && second instanceof Long b)) {
                throw new PebbleError(operator + " needs numbers");
            }
            if (operator == '/' && b == 0) {
                throw new PebbleError("division by zero");
            }
            return switch (operator) {
                case '+' -> a + b;
                case '-' -> a - b;
                case '*' -> a * b;
                case '/' -> a / b;
                default -> a < b ? 1L : 0L;
            };
        }
    }

    record Invoke(String name, List<Node> arguments, int line) implements Node {
        public Object eval(Interpreter interpreter, Call call) {
            Object[] values = new Object[arguments.size()];
            for (int i = 0; i < values.length; i++) {
                values[i] = arguments.get(i).eval(interpreter, call);
            }
            call.line = line;
            if (name.equals("print") && values.length == 1) {
                System.out.println(values[0]);
                return 0L;
            }
            if (name.equals("fail") && values.length == 1) {
                throw new PebbleError(values[0].toString());
            }
            Function function = interpreter.functions.get(name);
            if (function == null) {
                throw new PebbleError("no function " + name);
            }
            return interpreter.call(function, values);
        }
    }
}
