"""Hadoop's jars from Maven Central, fetched on first use and laid out in the lab."""

import shutil
import zipfile
from pathlib import Path

from tests.lab import downloads
from tests.lab.cluster import Lab
from tests.lab.machine import SYSTEM_PATH, run

SOURCES = Path(__file__).parent
HOME = Lab.dir / "hadoop"
VERSION = "3.4.2"


def major(version):
    return int(version.partition(".")[0])


def java_home(jdk=None):
    """That of a major version, such as 8, or else the machine's own."""
    return downloads.jdk(jdk) if jdk else Path(shutil.which("java", path=SYSTEM_PATH)).resolve().parents[1]


def _keep_web_pages(folder):
    """The rest of the test jar includes site files, which would hide the hosts' own."""
    tests = folder / "hadoop-hdfs-tests.jar"
    with zipfile.ZipFile(tests) as source, zipfile.ZipFile(folder / "hdfs-webapps.jar", "w") as pages:
        for name in source.namelist():
            if name.startswith("webapps/"):
                pages.writestr(name, source.read(name))
    tests.unlink()


def jars(version=VERSION):
    properties = {"hadoop.version": version, "mdep.stripVersion": "true"}
    if major(version) == 1:
        return downloads.jars(SOURCES / "hadoop1.pom.xml", **properties)
    return downloads.jars(SOURCES / "pom.xml", _keep_web_pages, **properties)


def _unpack_libhadoop(folder):
    (jar,) = folder.glob("*.jar")
    with zipfile.ZipFile(jar) as source:
        (folder / "libhadoop.so").write_bytes(source.read("nativelib/Linux-amd64/libhadoop.so"))
    jar.unlink()


def install_libhadoop(version):
    """A secure shuffle needs it. Apache publishes none on Maven Central, but Trino does."""
    native = HOME / "native"
    native.mkdir()
    sources = [SOURCES / "libhadoop1.c"]
    if major(version) > 1:
        library = downloads.jars(SOURCES / "libhadoop.pom.xml", _unpack_libhadoop) / "libhadoop.so"
        (native / "libhadoop.so.1.0.0").symlink_to(library)
        sources = [SOURCES / "libhadoop3.c", f"-Wl,--no-as-needed,-rpath,{native}", library]
        options = shutil.make_archive(
            native / "options", "zip", downloads.compiled([SOURCES / "LibhadoopOptions.java"])
        )
        shutil.move(options, HOME / "lib/libhadoop-options.jar")
    headers = [f"-I{java_home()}/{each}" for each in ("include", "include/linux")]
    run(["gcc", "-shared", "-fPIC", *headers, "-o", native / "libhadoop.so", *sources])


def install(version=VERSION):
    """A copy, to which a test may add jars."""
    shutil.copytree(jars(version), HOME / "lib")
    shutil.copy(SOURCES / "jvm.options", HOME)
    run(["chmod", "-R", "a+rX", HOME])
