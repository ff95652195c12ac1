# Stands in for bin/solr, which Maven does not carry: the properties that it makes of solr.in.sh.
. /etc/default/solr.in.sh
[ "$SOLR_SSL_ENABLED $SOLR_AUTH_TYPE" = "true kerberos" ] || exit 1
flags=(
    -DSTOP.KEY=solrrocks -Dsolr.solr.home=/var/solr/data -Dhost="$SOLR_HOST" -Djetty.port=8983 -Dsolr.jetty.https.port=8983
    -Dsolr.jetty.keystore="$SOLR_SSL_KEY_STORE" -Dsolr.jetty.keystore.type="$SOLR_SSL_KEY_STORE_TYPE"
    -Dsolr.jetty.truststore="$SOLR_SSL_TRUST_STORE" -Dsolr.jetty.truststore.type="$SOLR_SSL_TRUST_STORE_TYPE"
    -Djavax.net.ssl.keyStore="$SOLR_SSL_KEY_STORE" -Djavax.net.ssl.keyStoreType="$SOLR_SSL_KEY_STORE_TYPE"
    -Djavax.net.ssl.trustStore="$SOLR_SSL_TRUST_STORE" -Djavax.net.ssl.trustStoreType="$SOLR_SSL_TRUST_STORE_TYPE"
    -Dsolr.httpclient.builder.factory=org.apache.solr.client.solrj.impl.Krb5HttpClientBuilder
    $SOLR_AUTHENTICATION_OPTS $SOLR_OPTS ${ZK_HOST:+-DzkHost=$ZK_HOST}
)
exec "$@" "${flags[@]}" SolrServer
