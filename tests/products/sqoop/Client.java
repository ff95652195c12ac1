import org.apache.sqoop.client.SqoopClient;
import org.apache.sqoop.model.MJob;
import org.apache.sqoop.model.MLink;
import org.apache.sqoop.model.MSubmission;

/** URL: keeps listing Sqoop's links. URL NAME FROM TO: has it copy one folder of HDFS to another. */
public class Client {
    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 1) {
            Repeat.rounds(() -> new SqoopClient(arguments[0]).getLinks());
            return;
        }
        SqoopClient sqoop = new SqoopClient(arguments[0]);
        String name = arguments[1];
        MLink link = sqoop.createLink("hdfs-connector");
        link.setName(name);
        link.getConnectorLinkConfig().getStringInput("linkConfig.confDir").setValue("/etc/hadoop/conf");
        System.out.println("link: " + sqoop.saveLink(link));

        MJob job = sqoop.createJob(name, name);
        job.setName(name);
        job.getFromJobConfig().getStringInput("fromJobConfig.inputDirectory").setValue(arguments[2]);
        job.getToJobConfig().getStringInput("toJobConfig.outputDirectory").setValue(arguments[3]);
        job.getToJobConfig().getEnumInput("toJobConfig.outputFormat").setValue("TEXT_FILE");
        job.getDriverConfig().getIntegerInput("throttlingConfig.numExtractors").setValue(1);
        System.out.println("job: " + sqoop.saveJob(job));

        MSubmission submission = sqoop.startJob(name, null, 500);
        System.out.println("ended: " + submission.getStatus() + " " + submission.getError().getErrorDetails());
    }
}
