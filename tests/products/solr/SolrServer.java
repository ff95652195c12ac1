import java.util.EnumSet;
import javax.servlet.DispatcherType;
import org.apache.solr.servlet.SolrDispatchFilter;
import org.apache.solr.util.configuration.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.servlet.*;
import org.eclipse.jetty.util.ssl.SslContextFactory;

/** Stands in for the Jetty files of Solr's tarball, which Maven does not carry. It reads the same properties. */
public class SolrServer {
    public static void main(String[] arguments) throws Exception {
        SSLConfigurations passwords = SSLConfigurationsFactory.current();
        passwords.init();
        SslContextFactory.Server tls = new SslContextFactory.Server();
        tls.setKeyStorePath(System.getProperty("solr.jetty.keystore"));
        tls.setKeyStoreType(System.getProperty("solr.jetty.keystore.type"));
        tls.setKeyStorePassword(passwords.getKeyStorePassword());
        tls.setTrustStorePath(System.getProperty("solr.jetty.truststore"));
        tls.setTrustStoreType(System.getProperty("solr.jetty.truststore.type"));
        tls.setTrustStorePassword(passwords.getTrustStorePassword());

        Server server = new Server();
        ServerConnector connector = new ServerConnector(server, tls);
        connector.setPort(Integer.getInteger("jetty.port"));
        server.addConnector(connector);
        ServletContextHandler solr = new ServletContextHandler(server, "/solr");
        solr.addFilter(SolrDispatchFilter.class, "/*", EnumSet.of(DispatcherType.REQUEST));
        server.setStopAtShutdown(true);
        server.start();
        System.out.println("Solr is serving");
    }
}
