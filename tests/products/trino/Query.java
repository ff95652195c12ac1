import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;

/** URL SQL: prints the first column of each row. With a third argument it keeps asking, over one connection. */
public class Query {
    public static void main(String[] arguments) throws Exception {
        Connection trino = DriverManager.getConnection(arguments[0]);
        Repeat.Round ask = () -> {
            try (ResultSet rows = trino.createStatement().executeQuery(arguments[1])) {
                while (rows.next()) {
                    System.out.println(rows.getString(1));
                }
            }
        };
        if (arguments.length > 2) {
            Repeat.rounds(ask);
        }
        ask.run();
        System.exit(0);
    }
}
