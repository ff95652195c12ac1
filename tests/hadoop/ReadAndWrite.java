import java.security.PrivilegedExceptionAction;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;

/**
 * PRINCIPAL KEYTAB FILE-URI...: writes and reads each file, on any version of Hadoop. Each round is done by a
 * client that logged in at the start, and by one that logs in, gets tickets and shakes hands afresh.
 */
public class ReadAndWrite {
    public static void main(String[] arguments) throws Exception {
        System.setProperty("http.keepAlive", "false");
        Configuration.addDefaultResource("hdfs-site.xml");
        Configuration settings = new Configuration();
        List<String> places = Arrays.asList(arguments).subList(2, arguments.length);
        UserGroupInformation old = UserGroupInformation.loginUserFromKeytabAndReturnUGI(arguments[0], arguments[1]);
        Repeat.rounds(() -> {
            exercise(old, places, settings);
            UserGroupInformation fresh =
                UserGroupInformation.loginUserFromKeytabAndReturnUGI(arguments[0], arguments[1]);
            exercise(fresh, places, settings);
            FileSystem.closeAllForUGI(fresh);
        });
    }

    static void exercise(UserGroupInformation user, List<String> places, Configuration settings) throws Exception {
        user.doAs((PrivilegedExceptionAction<Void>) () -> {
            for (String place : places) {
                Path path = new Path(place);
                FileSystem files = path.getFileSystem(settings);
                long written = System.nanoTime();
                try (FSDataOutputStream out = files.create(path)) {
                    out.writeLong(written);
                }
                try (FSDataInputStream in = files.open(path)) {
                    if (in.readLong() != written) throw new IllegalStateException("read back something else");
                }
            }
            return null;
        });
    }
}
