import java.sql.*;
import java.util.Arrays;

/** Runs statements in one session at a JDBC URL, and prints each row's first column. With `-Dloop=true` it repeats them. */
public class HiveClient {
    public static void main(String[] arguments) throws Exception {
        String[] statements = Arrays.copyOfRange(arguments, 1, arguments.length);
        try (Connection session = DriverManager.getConnection(arguments[0])) {
            if (Boolean.getBoolean("loop")) {
                Repeat.rounds(() -> run(session, statements));
            }
            run(session, statements);
        } catch (SQLException error) {
            System.out.println(error);
            System.exit(1);
        }
        System.exit(0);
    }

    static void run(Connection session, String[] statements) throws SQLException {
        for (String text : statements) {
            try (Statement statement = session.createStatement()) {
                ResultSet rows = statement.execute(text) ? statement.getResultSet() : null;
                while (rows != null && rows.next()) {
                    System.out.println("ROW " + rows.getString(1));
                }
            }
        }
    }
}
