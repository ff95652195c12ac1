import java.io.File;
import java.security.KeyStore;
import java.security.cert.*;
import java.util.Arrays;
import javax.net.ssl.*;

/** For TRUSTSTORE PASSWORD KEYSTORE: prints the trust managers that accept the keystore's chain as a server's. */
public class TrustManagers {
    public static void main(String[] args) throws Exception {
        KeyStore keys = KeyStore.getInstance(new File(args[2]), (char[]) null);
        Certificate[] chain = keys.getCertificateChain(keys.aliases().nextElement());
        for (String name : new String[] {"PKIX", "SunX509"}) {
            TrustManagerFactory factory = TrustManagerFactory.getInstance(name);
            factory.init(KeyStore.getInstance(new File(args[0]), args[1].toCharArray()));
            try {
                ((X509TrustManager) factory.getTrustManagers()[0])
                    .checkServerTrusted(Arrays.copyOf(chain, chain.length, X509Certificate[].class), "ECDHE_ECDSA");
                System.out.println(name);
            } catch (CertificateException refused) {
                System.err.println(refused);
            }
        }
    }
}
