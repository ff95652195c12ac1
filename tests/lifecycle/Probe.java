import java.io.*;
import java.net.*;
import java.nio.file.*;
import java.security.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.regex.*;
import javax.net.ssl.*;
import javax.security.auth.Subject;
import org.ietf.jgss.*;

/**
 * A long-lived JVM that uses hosts' files the way Hadoop's daemons do, and counts what fails.
 * Commands on standard input: "watch HOST ROOT PRINCIPAL=KEYTAB...", "forget HOST", "report".
 */
public class Probe {
    static final long RELOAD_MILLIS = 500;
    static final Map<String, Node> nodes = new ConcurrentHashMap<>();
    static final List<String> failures = new CopyOnWriteArrayList<>();
    static volatile long rounds;
    static boolean retryLogins;

    /** The path and password are fixed at start-up, and the content is reloaded when the mtime differs. */
    static class Reloading {
        final Path path;
        final char[] password;
        long modified = -1, checked;
        KeyStore store;

        Reloading(String root, String name) throws Exception {
            String xml = Files.readString(Path.of(root, "etc/hadoop/conf/ssl-server.xml"));
            path = Path.of(root, setting(xml, name + ".location"));
            password = setting(xml, name + ".password").toCharArray();
            get();
        }

        static String setting(String xml, String key) {
            Matcher value = Pattern.compile("ssl.server." + key + "</name>\\s*<value>([^<]*)").matcher(xml);
            value.find();
            return value.group(1);
        }

        KeyStore get() throws Exception {
            if (System.currentTimeMillis() - checked >= RELOAD_MILLIS) {
                checked = System.currentTimeMillis();
                if (path.toFile().lastModified() != modified) {
                    modified = path.toFile().lastModified();
                    store = KeyStore.getInstance("jks");
                    store.load(new ByteArrayInputStream(Files.readAllBytes(path)), password);
                }
            }
            return store;
        }
    }

    /** The daemon logged in once; so did a client that still uses the service ticket that it got then. */
    record Service(String principal, String keytab, Subject daemon, Subject oldClient) {}

    record Node(String name, Reloading keys, Reloading trust, List<Service> services) {}

    public static void main(String[] args) throws Exception {
        retryLogins = args.length > 0;
        Thread load = new Thread(Probe::load);
        load.setDaemon(true);
        load.start();
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
            String[] words = input.nextLine().split(" ");
            if (words[0].equals("watch")) {
                watch(words);
            } else if (words[0].equals("forget")) {
                nodes.remove(words[1]);
            }
            for (long seen = rounds; rounds < seen + 2; ) {
                Thread.sleep(10);
            }
            System.out.println(rounds + "|" + String.join("|", new LinkedHashSet<>(failures)));
        }
    }

    static void watch(String[] words) throws Exception {
        List<Service> services = new ArrayList<>();
        for (String word : Arrays.copyOfRange(words, 3, words.length)) {
            String principal = word.split("=")[0], keytab = words[2] + word.split("=")[1];
            Subject daemon = KeytabLogin.logIn(keytab, principal), oldClient = KeytabLogin.logIn(keytab, principal);
            Service service = new Service(principal, keytab, daemon, oldClient);
            call(service.oldClient, service);
            services.add(service);
        }
        nodes.put(words[1], new Node(words[1], new Reloading(words[2], "keystore"), new Reloading(words[2], "truststore"), services));
    }

    static void load() {
        for (; ; rounds++) {
            for (Node node : nodes.values()) {
                for (Service service : node.services) {
                    attempt(node.name + " new ticket", () -> call(freshLogin(service), service));
                    attempt(node.name + " old ticket", () -> call(service.oldClient, service));
                }
                for (Node client : nodes.values()) {
                    attempt(client.name + " to " + node.name, () -> handshake(client, node));
                }
            }
            attempt("pause", () -> { Thread.sleep(20); return null; });
        }
    }

    static void attempt(String what, Callable<Void> work) {
        try {
            work.call();
        } catch (Exception error) {
            failures.add((what + ": " + error).replace('\n', ' '));
        }
    }

    static Subject freshLogin(Service service) throws Exception {
        try {
            return KeytabLogin.logIn(service.keytab, service.principal);
        } catch (Exception error) {
            if (!retryLogins) {
                throw error;
            }
            return KeytabLogin.logIn(service.keytab, service.principal);
        }
    }

    static Void call(Subject client, Service service) throws Exception {
        GSSManager manager = GSSManager.getInstance();
        Oid kerberos = new Oid("1.2.840.113554.1.2.2");
        GSSName name = manager.createName(service.principal, new Oid("1.2.840.113554.1.2.2.1"));
        byte[] request = Subject.doAs(client, (PrivilegedExceptionAction<byte[]>) () ->
            manager.createContext(name, kerberos, null, GSSContext.DEFAULT_LIFETIME).initSecContext(new byte[0], 0, 0));
        Subject.doAs(service.daemon, (PrivilegedExceptionAction<byte[]>) () -> manager
            .createContext(manager.createCredential(name, GSSCredential.INDEFINITE_LIFETIME, kerberos, GSSCredential.ACCEPT_ONLY))
            .acceptSecContext(request, 0, request.length));
        return null;
    }

    /** New contexts each time, since a resumed session would skip the checks. */
    static Void handshake(Node client, Node server) throws Exception {
        long start = System.currentTimeMillis();
        KeyManagerFactory keys = KeyManagerFactory.getInstance("SunX509");
        keys.init(server.keys.get(), server.keys.password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("SunX509");
        trust.init(client.trust.get());
        if (System.currentTimeMillis() - start > RELOAD_MILLIS) {
            return null; // This JVM stalled, so the two stores are not of one moment.
        }
        SSLContext serving = SSLContext.getInstance("TLS"), calling = SSLContext.getInstance("TLS");
        serving.init(keys.getKeyManagers(), null, null);
        calling.init(null, trust.getTrustManagers(), null);
        InetAddress here = InetAddress.getLoopbackAddress();
        try (ServerSocket port = serving.getServerSocketFactory().createServerSocket(0, 1, here);
                Socket plain = new Socket(here, port.getLocalPort());
                Socket accepted = port.accept();
                SSLSocket socket = (SSLSocket) calling.getSocketFactory().createSocket(plain, server.name, 443, true)) {
            plain.setTcpNoDelay(true);
            accepted.setTcpNoDelay(true);
            ForkJoinPool.commonPool().submit(() -> { accepted.getOutputStream().write('!'); return null; });
            SSLParameters parameters = socket.getSSLParameters();
            parameters.setEndpointIdentificationAlgorithm("HTTPS");
            socket.setSSLParameters(parameters);
            if (socket.getInputStream().read() != '!') {
                throw new EOFException();
            }
        }
        return null;
    }
}
