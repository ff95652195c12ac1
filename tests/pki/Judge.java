import java.io.FileInputStream;
import java.security.KeyStore;
import java.security.cert.*;
import javax.net.ssl.*;

/** For MANAGER, then pairs TRUSTED CHAIN of PEM files: prints "ok", or why a client refuses that server. */
public class Judge {
    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i += 2) {
            KeyStore trusted = KeyStore.getInstance("JKS");
            trusted.load(null, null);
            for (X509Certificate each : read(args[i])) trusted.setCertificateEntry("n" + trusted.size(), each);
            TrustManagerFactory factory = TrustManagerFactory.getInstance(args[0]);
            factory.init(trusted);
            try {
                ((X509TrustManager) factory.getTrustManagers()[0]).checkServerTrusted(read(args[i + 1]), "ECDHE_ECDSA");
                System.out.println("ok");
            } catch (CertificateException refused) {
                System.out.println(refused.toString().replace('\n', ' '));
            }
        }
    }

    static X509Certificate[] read(String path) throws Exception {
        try (FileInputStream file = new FileInputStream(path)) {
            return CertificateFactory.getInstance("X.509").generateCertificates(file).toArray(new X509Certificate[0]);
        }
    }
}
