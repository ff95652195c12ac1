import java.util.List;
import org.apache.zookeeper.*;

/** Prints `reads PATH` for each znode that a client with no login can read, and `writes PATH` if it can add a child. */
public class Stranger {
    public static void main(String[] arguments) throws Exception {
        ZooKeeper client = new ZooKeeper(arguments[0], 40000, event -> {});
        visit(client, "/");
        client.close();
    }

    static void visit(ZooKeeper client, String path) throws Exception {
        String prefix = path.equals("/") ? path : path + "/";
        List<String> children;
        try {
            children = client.getChildren(path, false);
        } catch (KeeperException.NoAuthException | KeeperException.NoNodeException closed) {
            return;
        }
        System.out.println("reads " + path);
        try {
            client.create(prefix + "stranger", new byte[0], ZooDefs.Ids.OPEN_ACL_UNSAFE, CreateMode.EPHEMERAL);
            System.out.println("writes " + path);
        } catch (KeeperException.NoAuthException | KeeperException.NoChildrenForEphemeralsException closed) {
            // As it should be.
        }
        for (String child : children) {
            visit(client, prefix + child);
        }
    }
}
