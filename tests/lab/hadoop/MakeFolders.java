import java.net.InetAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.SecurityUtil;

/** Makes each PATH:OWNER:GROUP:MODE in HDFS, as the NameNode of this host, secured or not. */
public class MakeFolders {
    public static void main(String[] folders) throws Exception {
        Configuration.addDefaultResource("hdfs-site.xml");
        Configuration settings = new Configuration();
        String host = InetAddress.getLocalHost().getCanonicalHostName();
        SecurityUtil.login(settings, "dfs.namenode.keytab.file", "dfs.namenode.kerberos.principal", host);
        FileSystem hdfs = FileSystem.get(settings);
        for (String folder : folders) {
            String[] parts = folder.split(":");
            Path path = new Path(parts[0]);
            hdfs.mkdirs(path);
            hdfs.setOwner(path, parts[1], parts[2]);
            hdfs.setPermission(path, new FsPermission(Short.parseShort(parts[3], 8)));
        }
    }
}
