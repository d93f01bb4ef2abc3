import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.Random;

/** Does some rounds of one workload, and prints the CPU time of the whole process. Usage: Job NAME ROUNDS */
public final class Job {
    private Job() {}

    public static void main(String[] arguments) throws Exception {
        Witness.enabled = false;
        Workload workload = Soak.workload(arguments[0]);
        Random random = new Random(1);
        for (int round = Integer.parseInt(arguments[1]); round > 0; round--) {
            workload.round(random);
        }
        System.out.println(ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getProcessCpuTime());
        System.exit(0);
    }
}
