import java.io.File;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.security.HadoopKerberosName;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Answers one line for each argument: a principal's user, or a key's value. A path loads that file. */
public class AskHadoop {
    public static void main(String[] arguments) throws Exception {
        new HdfsConfiguration();  // Each of these teaches Configuration its deprecated names.
        new YarnConfiguration();
        new JobConf();
        Configuration configuration = null;
        for (String question : arguments) {
            if (question.equals("deprecated")) {
                Configuration.dumpDeprecatedKeys();
            } else if (question.startsWith("/")) {
                configuration = new Configuration(false);
                configuration.addResource(new File(question).toURI().toURL());
                HadoopKerberosName.setConfiguration(configuration);
            } else {
                System.out.println(question.contains("@") ? userOf(question) : configuration.get(question));
            }
        }
    }

    private static String userOf(String principal) {
        try {
            return new HadoopKerberosName(principal).getShortName();
        } catch (IOException noRule) {
            return "refused";
        }
    }
}
