package stackglot;

import static java.util.stream.Collectors.toList;

import java.lang.StackWalker.StackFrame;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Stacks without the agent: Java frames from {@link StackWalker}, and context frames. */
final class Fallback {
    private static final int MAX_OPEN_SCOPES = 256;
    /** By default, the JVM cuts another thread's trace at this length and does not say so. */
    private static final int MAX_TRACE = 1024;

    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.SHOW_REFLECT_FRAMES);

    /** Oldest first. Only the owner touches its list, so closed scopes stay until it next looks. */
    private static final ThreadLocal<List<Context>> CONTEXTS = ThreadLocal.withInitial(ArrayList::new);

    /** Whether any thread has opened a scope here. Each need only see its own write. */
    static boolean hasOpened;

    /** Where a call stands. It holds names, so that no class is kept alive. */
    private static final class Place {
        final String type;
        final String method;
        final int bytecode;

        Place(StackFrame frame) {
            type = frame.getClassName();
            method = frame.getMethodName();
            bytecode = frame.getByteCodeIndex();
        }
    }

    /** {@code anchor} is the stack at the push, innermost first. It is empty for adopted frames. */
    static final class Context {
        final Scope scope;
        final List<Frame> frames;
        final List<Place> anchor;

        Context(Scope scope, List<Frame> frames, List<Place> anchor) {
            this.scope = scope;
            this.frames = frames;
            this.anchor = anchor;
        }

        /** How many frames at the bottom of {@code stack} were there at the push. */
        int height(List<Place> stack) {
            int shared = 0;
            while (shared < Math.min(stack.size(), anchor.size())) {
                Place now = stack.get(stack.size() - 1 - shared);
                Place then = anchor.get(anchor.size() - 1 - shared);
                if (!now.method.equals(then.method) || !now.type.equals(then.type)) {
                    break;
                }
                shared++;
                if (now.bytecode != then.bytecode) {
                    break; // This call has moved on, so whatever is above it is new.
                }
            }
            return shared;
        }
    }

    private Fallback() {}

    static Stack capture(int depth) {
        List<Context> contexts = openContexts();
        if (contexts.isEmpty()) {
            List<Frame> top =
                    WALKER.walk(all -> foreign(all).limit(depth + 1L).map(Fallback::frame).collect(toList()));
            return new Stack(top, depth);
        }
        List<StackFrame> calls = WALKER.walk(all -> foreign(all).collect(toList()));
        List<Place> places = calls.stream().map(Place::new).collect(toList());
        int[] heights = heights(contexts, places);

        List<Frame> frames = new ArrayList<>();
        for (int height = calls.size(); height >= 0 && frames.size() <= depth; height--) {
            for (int index = heights.length - 1; index >= 0; index--) {
                if (heights[index] == height) {
                    frames.addAll(contexts.get(index).frames);
                }
            }
            if (height > 0) {
                frames.add(frame(calls.get(calls.size() - height)));
            }
        }
        return new Stack(frames, depth);
    }

    /** No pushed frame goes below an older one. */
    private static int[] heights(List<Context> contexts, List<Place> stack) {
        int[] heights = new int[contexts.size()];
        int highest = 0;
        for (int index = 0; index < heights.length; index++) {
            Context context = contexts.get(index);
            if (!context.anchor.isEmpty()) {
                heights[index] = highest = Math.max(highest, context.height(stack));
            }
        }
        return heights;
    }

    static Stack[] of(Thread[] threads, int depth) {
        // This takes all at one instant, but knows no virtual thread.
        Map<Thread, StackTraceElement[]> together = threads.length > 1 ? Thread.getAllStackTraces() : Map.of();
        Stack[] stacks = new Stack[threads.length];
        for (int index = 0; index < threads.length; index++) {
            Thread thread = threads[index];
            if (thread == Thread.currentThread()) {
                stacks[index] = capture(depth);
            } else {
                StackTraceElement[] trace = together.get(thread);
                stacks[index] = stack(trace != null ? trace : thread.getStackTrace(), depth);
            }
        }
        return stacks;
    }

    private static Stack stack(StackTraceElement[] trace, int depth) {
        List<Frame> frames = new ArrayList<>();
        for (StackTraceElement call : trace) {
            if (isHidden(call)) {
                continue;
            }
            if (frames.size() == depth) {
                return new Stack(frames, true);
            }
            frames.add(frame(call.getClassName(), call.getMethodName(), call.getFileName(), call.getLineNumber()));
        }
        return new Stack(frames, trace.length == MAX_TRACE);
    }

    /** The plumbing of lambdas, method handles and scoped values, which {@link StackWalker} leaves out. */
    private static boolean isHidden(StackTraceElement call) {
        String type = call.getClassName();
        return type.indexOf('/') >= 0
                || type.startsWith("java.lang.invoke.") && type.endsWith("$Holder")
                || type.startsWith("java.lang.") && call.getMethodName().equals("runWith");
    }

    static Frame caller() {
        return WALKER.walk(all -> foreign(all).skip(1).findFirst()).map(Fallback::frame).orElse(null);
    }

    static Scope push(Frame frame) {
        return open(List.of(frame), WALKER.walk(all -> foreign(all).map(Place::new).collect(toList())));
    }

    static Scope adopt(List<Frame> frames) {
        return open(frames, List.of());
    }

    private static Scope open(List<Frame> frames, List<Place> anchor) {
        hasOpened = true;
        Scope scope = new Scope(Native.REFUSED);
        List<Context> contexts = openContexts();
        if (contexts.size() < MAX_OPEN_SCOPES) {
            contexts.add(new Context(scope, frames, anchor));
        }
        return scope;
    }

    static List<Context> openContexts() {
        List<Context> contexts = CONTEXTS.get();
        contexts.removeIf(context -> !context.scope.isOpen());
        return contexts;
    }

    /** Leaves out this class's frames, and the one of {@link Stacks} below them. */
    private static Stream<StackFrame> foreign(Stream<StackFrame> all) {
        return all.dropWhile(frame -> frame.getClassName().equals(Fallback.class.getName())).skip(1);
    }

    private static Frame frame(StackFrame frame) {
        return frame(frame.getClassName(), frame.getMethodName(), frame.getFileName(), frame.getLineNumber());
    }

    private static Frame frame(String type, String method, String file, int line) {
        return new Frame("java", type.concat(".").concat(method), file, line, null, 0);
    }
}
