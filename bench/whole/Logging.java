import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.encoder.PatternLayoutEncoder;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.OutputStreamAppender;
import java.io.OutputStream;
import java.util.zip.CRC32;
import java.util.zip.CheckedOutputStream;
import org.slf4j.LoggerFactory;

/** Logs lines that name their caller, from 20 to 79 calls deep, and prints a checksum of them all. */
public final class Logging {
    private static final LoggerContext CONTEXT = (LoggerContext) LoggerFactory.getILoggerFactory();
    private static final Logger LOG = CONTEXT.getLogger("shop");

    private Logging() {}

    private static void handle(int depth, int order) {
        if (depth > 0) {
            handle(depth - 1, order);
        } else {
            LOG.info("order {} was paid", order);
        }
    }

    public static void main(String[] arguments) {
        CONTEXT.reset();
        PatternLayoutEncoder encoder = new PatternLayoutEncoder();
        encoder.setContext(CONTEXT);
        encoder.setPattern("%level %logger %method:%line %msg%n");
        encoder.start();
        CRC32 checksum = new CRC32();
        OutputStreamAppender<ILoggingEvent> appender = new OutputStreamAppender<>();
        appender.setContext(CONTEXT);
        appender.setEncoder(encoder);
        appender.setOutputStream(new CheckedOutputStream(OutputStream.nullOutputStream(), checksum));
        appender.start();
        LOG.addAppender(appender);
        for (int order = 0; order < 400_000; order++) {
            handle(20 + order % 60, order);
        }
        System.out.println(checksum.getValue());
    }
}
