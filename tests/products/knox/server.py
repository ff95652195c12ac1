"""Knox 2.0.0 with one topology, which takes tickets and serves WebHDFS."""

from pathlib import Path

from provision.formats.settings import edit
from tests.hadoop.secured import EDGE
from tests.products.harness import Service, jars, java, jdk

SOURCES = Path(__file__).parent
HOME, CONF = "/var/lib/knox", "/etc/knox/conf"
SITE, SECURITY = f"{CONF}/gateway-site.xml", f"{HOME}/data/security"
OWN_SECRETS = (f"{SECURITY}/master", f"{SECURITY}/keystores/gateway.jks")


class Knox:
    def __init__(self, cluster, name):
        self._cluster = cluster
        self.host, self._edge = cluster.lab.host(name), cluster.lab.host(EDGE)
        self.url = f"https://{name}:8443/gateway/lab/webhdfs/v1"
        lib, home = jars(SOURCES / "pom.xml"), jdk(8)
        self._java = f"{java(HOME, lib, home=home)} -DGATEWAY_HOME={HOME} -DKNOX_GATEWAY_CONF_DIR={CONF}"

        # Knox has this line in the jar of its distribution, which would bring in every plug-in.
        services = "org.apache.knox.gateway.services"
        loaded = f"{HOME}/META-INF/services/{services}.GatewayServices"
        self.host.write(loaded, f"{services}.DefaultGatewayServices\n")
        self.host.write(SITE, edit("xml", None, {"gateway.port": "8443"}))
        self.host.write(f"{CONF}/topologies/lab.xml", (SOURCES / "topology.xml").read_text())
        self.host.run(f"install -d -o knox {HOME} {HOME}/data {CONF}/descriptors {CONF}/shared-providers")
        self.host.run(
            f"cd {HOME}/data; {home}/bin/jar xf {lib}/gateway-service-definitions-*.jar services/webhdfs"
        )
        script = f"cd {HOME}; exec {self._java} org.apache.knox.gateway.GatewayServer"
        self.server = Service(self.host, "knox", script, user="knox", ready=8443)

    def command(self, arguments):
        """knoxcli.sh"""
        return self.host.run(f"{self._java} org.apache.knox.gateway.util.KnoxCLI {arguments}", user="knox")

    def call(self, path, *options, who="alice"):
        return self._cluster.web(
            self._edge, self.url + path, who and self._cluster.ticket(self._edge, who), *options
        )
