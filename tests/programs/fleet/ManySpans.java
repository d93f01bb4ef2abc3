import io.opentelemetry.api.trace.Span;
import io.opentelemetry.api.trace.SpanContext;
import io.opentelemetry.api.trace.Tracer;
import io.opentelemetry.context.Context;
import io.opentelemetry.context.ContextKey;
import io.opentelemetry.context.Scope;
import io.opentelemetry.sdk.trace.SdkTracerProvider;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** Changes spans, the shape of their contexts and its thread locals at random, between collections. Each exception's message is its ids. */
@SuppressWarnings("try")
public final class ManySpans {
    private static final Tracer TRACER = SdkTracerProvider.builder().build().get("test");
    private static final List<ContextKey<Object>> KEYS = List.of(
            ContextKey.named("route"), ContextKey.named("opentelemetry-trace-span-kez"), ContextKey.named("größe"));
    private static volatile Object litter;

    private ManySpans() {}

    public static void main(String[] arguments) {
        for (int seed = 0; seed < 4; seed++) {
            Random random = new Random(seed);
            new Thread(() -> serve(random)).start();
        }
    }

    private static Context context(Random random) {
        Span span = TRACER.spanBuilder("request").setNoParent().startSpan();
        Span other = TRACER.spanBuilder("other").setNoParent().startSpan();
        Context context = Context.root();
        int place = random.nextInt(KEYS.size() + 1);
        for (int at = 0; at < KEYS.size(); at++) {
            if (at == place) {
                context = context.with(random.nextInt(4) == 0 ? Span.wrap(span.getSpanContext()) : span);
            } else if (random.nextInt(8) > 0) {
                context = context.with(KEYS.get(at), other);
            }
        }
        return context;
    }

    private static void serve(Random random) {
        List<ThreadLocal<Object>> others = new ArrayList<>();
        for (int request = 0; request < 1_500; request++) {
            if (random.nextInt(30) == 0) {
                others.add(new ThreadLocal<>());
                others.get(others.size() - 1).set(context(random));
            }
            try (Scope scope = context(random).makeCurrent()) {
                for (int left = random.nextInt(3); left >= 0; left--) {
                    SpanContext ids = Span.current().getSpanContext();
                    litter = new UnsupportedOperationException(ids.isValid() ? ids.getTraceId() + " " + ids.getSpanId() : " ");
                    litter = new byte[40_000];
                }
            }
        }
    }
}
