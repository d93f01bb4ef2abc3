import com.sun.jdi.Bootstrap;
import com.sun.jdi.Location;
import com.sun.jdi.VirtualMachine;
import com.sun.jdi.connect.AttachingConnector;
import java.util.Scanner;

/** Is its own debugger, on the port that it reads, and compares a class that is full of breakpoints. */
final class Debugged {
    private Debugged() {}

    public static void main(String[] arguments) throws Throwable {
        Oddities.pick(1, 1);
        AttachingConnector connector = Bootstrap.virtualMachineManager().attachingConnectors().stream()
                .filter(each -> each.name().endsWith("SocketAttach"))
                .findAny()
                .orElseThrow();
        var options = connector.defaultArguments();
        options.get("hostname").setValue("127.0.0.1");
        options.get("port").setValue(new Scanner(System.in).nextLine());
        VirtualMachine self = connector.attach(options);
        var pick = self.classesByName("Oddities").get(0).methodsByName("pick").get(0);
        for (Location line : pick.allLineLocations()) {
            self.eventRequestManager().createBreakpointRequest(line).enable();
        }
        Oddities.compare(Oddities.class);
        System.out.println("compared with " + self.eventRequestManager().breakpointRequests().size());
    }
}
