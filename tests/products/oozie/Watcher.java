import org.apache.oozie.client.AuthOozieClient;
import org.apache.oozie.client.OozieClient;

/** Keeps listing the jobs of the Oozie at a URL. */
public class Watcher {
    public static void main(String[] url) throws Exception {
        OozieClient oozie = new AuthOozieClient(url[0]);
        Repeat.rounds(() -> oozie.getJobsInfo(""));
    }
}
