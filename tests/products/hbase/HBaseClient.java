import java.io.IOException;
import java.util.Arrays;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.Permission.Action;
import org.apache.hadoop.hbase.security.token.TokenUtil;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;

/** `grant USER` makes the table, `token FILE` saves a token as a job's submitter does, `use` and `loop` put and get rows. */
public class HBaseClient {
    static final TableName TABLE = TableName.valueOf("orders");
    static final byte[] FAMILY = "f".getBytes();

    public static void main(String[] arguments) throws Throwable {
        Configuration settings = HBaseConfiguration.create();
        settings.setInt("hbase.client.retries.number", Integer.getInteger("retries", 50));
        try (Connection connection = ConnectionFactory.createConnection(settings)) {
            switch (arguments[0]) {
                case "grant":
                    ColumnFamilyDescriptor family = ColumnFamilyDescriptorBuilder.of(FAMILY);
                    connection.getAdmin().createTable(TableDescriptorBuilder.newBuilder(TABLE).setColumnFamily(family).build());
                    AccessControlClient.grant(connection, TABLE, arguments[1], null, null, Action.READ, Action.WRITE);
                    break;
                case "token":
                    Token<?> token = TokenUtil.obtainToken(connection);
                    Credentials credentials = new Credentials();
                    credentials.addToken(token.getService(), token);
                    credentials.writeTokenStorageFile(new Path("file://" + arguments[1]), settings);
                    break;
                case "loop":
                    Repeat.rounds(() -> use(connection));
                    break;
                default:
                    use(connection);
            }
        } catch (Exception error) {
            System.out.println(error);
            System.exit(1);
        }
        System.exit(0);
    }

    static void use(Connection connection) throws IOException {
        byte[] row = UUID.randomUUID().toString().getBytes();
        try (Table table = connection.getTable(TABLE)) {
            table.put(new Put(row).addColumn(FAMILY, FAMILY, row));
            if (!Arrays.equals(table.get(new Get(row)).getValue(FAMILY, FAMILY), row)) {
                throw new IOException("the row was not read back");
            }
        }
    }
}
