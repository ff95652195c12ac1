import java.io.*;
import java.net.InetAddress;
import java.security.KeyStore;
import java.security.cert.*;
import java.util.Date;
import java.util.concurrent.*;
import javax.net.ssl.*;

/**
 * Arguments: TRUSTSTORE MILLISECONDS. Reads that store once, and judges certificates as of that time.
 * Each line of input is SERVER_NAME, then a server's and a client's KEYSTORE PASSWORD. The answer is "ok"
 * if the two complete mutual TLS 1.2 and 1.3, each of them with that trust.
 */
public class ReadsTrustOnce {
    static TrustManager[] trust;

    public static void main(String[] args) throws Exception {
        PKIXBuilderParameters rules = new PKIXBuilderParameters(store(args[0], null), new X509CertSelector());
        rules.setRevocationEnabled(false);
        rules.setDate(new Date(Long.parseLong(args[1])));
        TrustManagerFactory factory = TrustManagerFactory.getInstance("PKIX");
        factory.init(new CertPathTrustManagerParameters(rules));
        trust = factory.getTrustManagers();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                shakeHands(line.split("\t"), "TLSv1.2");
                shakeHands(line.split("\t"), "TLSv1.3");
                System.out.println("ok");
            } catch (IOException error) {
                System.out.println(error.toString().replace('\n', ' '));
            }
        }
    }

    static void shakeHands(String[] words, String protocol) throws Exception {
        InetAddress here = InetAddress.getByAddress(words[0], new byte[] {127, 0, 0, 1});
        try (SSLServerSocket server = (SSLServerSocket)
                        context(words[1], words[2]).getServerSocketFactory().createServerSocket(0, 1, here);
                SSLSocket client = (SSLSocket)
                        context(words[3], words[4]).getSocketFactory().createSocket(here, server.getLocalPort())) {
            server.setNeedClientAuth(true);
            new Thread(new FutureTask<Void>(() -> {
                try (java.net.Socket accepted = server.accept()) {
                    accepted.setTcpNoDelay(true);
                    accepted.getOutputStream().write('!');
                }
                return null;
            })).start();
            SSLParameters parameters = client.getSSLParameters();
            parameters.setProtocols(new String[] {protocol});
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            client.setSSLParameters(parameters);
            client.setTcpNoDelay(true);
            if (client.getInputStream().read() != '!') throw new IOException("closed by the server");
        }
    }

    /** A new one each time, since a resumed session would skip the checks. */
    static SSLContext context(String path, String password) throws Exception {
        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(store(path, password.toCharArray()), password.toCharArray());
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust, null);
        return context;
    }

    static KeyStore store(String path, char[] password) throws Exception {
        KeyStore store = KeyStore.getInstance("jks");
        try (InputStream file = new FileInputStream(path)) {
            store.load(file, password);
        }
        return store;
    }
}
