import java.util.HexFormat;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/** Prints a line for each folder: what Hadoop makes of the keys, once it has loaded one.xml and two.xml there. */
public class Effective {
    public static void main(String[] arguments) {
        new HdfsConfiguration();  // Teaches Configuration its deprecated names.
        for (int at = 1; at < arguments.length; at++) {
            Configuration configuration = new Configuration(false);
            configuration.addResource(new Path(arguments[at] + "/one.xml"));
            configuration.addResource(new Path(arguments[at] + "/two.xml"));
            for (String key : arguments[0].split(",")) {
                try {
                    String value = configuration.get(key);
                    System.out.print(value == null ? "- " : "=" + HexFormat.of().formatHex(value.getBytes()) + " ");
                } catch (RuntimeException refused) {
                    System.out.print("refused ");
                }
            }
            System.out.println();
        }
    }
}
