import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.QueueACL;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.security.YarnAuthorizationProvider;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler;

/** For each allocation file, then each USER:ACL:QUEUE after it, prints whether YARN's Fair Scheduler allows that. */
public class AskFairScheduler {
    public static void main(String[] arguments) throws Exception {
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);  // The scheduler's threads would keep the JVM alive.
        });
        DefaultMetricsSystem.setMiniClusterMode(true);  // Lets one JVM have several ResourceManagers.
        FairScheduler scheduler = null;
        for (String question : arguments) {
            if (question.startsWith("/")) {
                Configuration settings = new YarnConfiguration();
                settings.set("yarn.acl.enable", "true");
                settings.set("yarn.resourcemanager.scheduler.class", FairScheduler.class.getName());
                settings.set("yarn.scheduler.fair.allocation.file", question);
                YarnAuthorizationProvider.destroy();
                QueueMetrics.clearQueueMetrics();
                ResourceManager manager = new ResourceManager();
                manager.init(settings);
                scheduler = (FairScheduler) manager.getResourceScheduler();
                continue;
            }
            String[] parts = question.split(":");
            UserGroupInformation user = UserGroupInformation.createUserForTesting(parts[0], new String[] {parts[0]});
            System.out.println(scheduler.checkAccess(user, QueueACL.valueOf(parts[1]), parts[2]));
        }
        System.exit(0);
    }
}
