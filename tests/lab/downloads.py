"""Jars, JDKs and compiled clients, made on first use. Each is returned as a path that the lab's hosts see."""

from pathlib import Path

from tests.lab.cache import cached
from tests.lab.cluster import Lab
from tests.lab.machine import run

COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
ONLY_CENTRAL = Path(__file__).with_name("only-central.xml")
DOWNLOAD_SECONDS = 1800


def shared(name, sources, build):
    """Like `cached`, but `build` has the machine's network. Needs an open lab."""

    def build_for_everyone(folder):
        build(folder)
        run(["chmod", "a+rx", folder.parent])
        run(["chmod", "-R", "a+rX", folder])

    with Lab.outside():
        return Lab.cache / cached(name, sources, build_for_everyone).name


def jars(pom, prepare=None, **properties):
    """The folder of a pom's runtime jars, with Maven `properties` such as a version.

    `prepare(folder)` runs once, after the download. The pom is the cache's key, so change it with `prepare`.
    """

    def download(folder):
        settings = {"includeScope": "runtime", "outputDirectory": folder, **properties}
        maven = ["mvn", "--batch-mode", "--quiet", "--global-settings", ONLY_CENTRAL, "-f", pom, COPY_JARS]
        maven += [f"-D{name}={value}" for name, value in settings.items()]
        # Two workers that fetch the same jar can get in each other's way.
        if run(maven, check=False, timeout=DOWNLOAD_SECONDS).returncode:
            run(maven, timeout=DOWNLOAD_SECONDS)
        if prepare:
            prepare(folder)

    name = pom.parent.name if pom.name == "pom.xml" else pom.name.removesuffix(".pom.xml")
    return shared("-".join([name, *map(str, properties.values())]), [pom], download)


def jdk(version):
    """JAVA_HOME of conda-forge's JDK of this major version."""

    def download(folder):
        create = ["micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge"]
        run([*create, f"openjdk={version}"], timeout=DOWNLOAD_SECONDS)

    return (shared(f"jdk-{version}", [], download) / "env/bin/java").resolve().parents[1]


def compiled(sources, *libraries, release=8):
    """The folder of the classes of these .java files, compiled against folders of jars."""

    def compile_into(folder):
        classpath = ":".join(f"{folder.with_name(library.name)}/*" for library in libraries) or "."
        options = ["-J-XX:TieredStopAtLevel=1", "-proc:none", "-nowarn", "--release", release]
        run(["javac", *options, "-cp", classpath, "-d", folder, *sources])

    return shared("-".join([sources[0].stem, *(each.name for each in libraries)]), sources, compile_into)
