import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The workflow's one action: it makes a file in HDFS with the token that Oozie got for its user. */
public class Touch {
    public static void main(String[] path) throws Exception {
        FileSystem.get(new Configuration()).create(new Path(path[0])).close();
    }
}
