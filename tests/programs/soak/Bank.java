import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.Statement;
import java.util.Random;

/** Moves money in H2. Overdrafts are rolled back, and the total never changes. */
final class Bank implements Workload {
    private static final int ACCOUNTS = 200;
    private static final int DEPOSIT = 100;

    private final Connection connection = DriverManager.getConnection("jdbc:h2:mem:bank;TRACE_LEVEL_FILE=0");

    Bank() throws SQLException {
        try (Statement sql = connection.createStatement()) {
            sql.execute("create alias witness for 'Witness.compare'");
            sql.execute("create table account(id int primary key, balance int check balance >= 0)");
            sql.execute("insert into account select x, " + DEPOSIT + " from system_range(1, " + ACCOUNTS + ")");
        }
        connection.setAutoCommit(false);
    }

    @Override
    public void round(Random random) throws SQLException {
        try (Statement sql = connection.createStatement()) {
            for (int transfer = 0; transfer < 20; transfer++) {
                int amount = random.nextInt(DEPOSIT);
                try {
                    sql.execute(change(1 + random.nextInt(ACCOUNTS), "+ " + amount));
                    sql.execute(change(1 + random.nextInt(ACCOUNTS), "- witness(" + amount + ")"));
                    connection.commit();
                } catch (SQLIntegrityConstraintViolationException overdraft) {
                    connection.rollback();
                }
            }
            try (ResultSet total = sql.executeQuery("select sum(balance) from account")) {
                total.next();
                Workload.expect(ACCOUNTS * DEPOSIT, total.getInt(1));
            }
        }
    }

    private static String change(int account, String by) {
        return "update account set balance = balance " + by + " where id = " + account;
    }
}
