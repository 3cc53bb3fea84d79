"""Keeping Java's optimising compiler off the code that only starts Spark.

On its defaults that compiler takes half of the JVMs' processor time in a short job. These options
apply only to a session that a command starts, and a user's own Java options override the
values that they set.
"""

import tempfile
from contextlib import suppress
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext

from id3spark.spark.session.masters import is_local

# A hundred times HotSpot's defaults. A loop over a large table's rows still gets there. Until
# then the quick compiler's code runs, which is made sooner if little is inlined into it.
OPTIMISE_LATER = (
    "-XX:Tier4InvocationThreshold=500000 -XX:Tier4MinInvocationThreshold=60000 "
    "-XX:Tier4CompileThreshold=1500000 -XX:Tier4BackEdgeThreshold=4000000 "
    "-XX:C1MaxInlineSize=6 -XX:C1MaxInlineLevel=2"
)
_EXECUTORS = "spark.executor.defaultJavaOptions"


def tuned(conf: dict[str, str]) -> dict[str, str]:
    """Reach the driver's JVM, or start it, and give the properties with the executors' options."""
    SparkContext._ensure_initialized(conf=SparkConf(loadDefaults=False).setAll(list(conf.items())))
    known = dict(SparkConf().getAll()) | conf  # also spark-submit's, and those of its files
    if is_local(known.get("spark.master", "local")):
        return conf
    with suppress(Py4JError, OSError):  # not every JVM is HotSpot
        _never_optimise(SparkContext._gateway)
    return conf | {_EXECUTORS: f"{OPTIMISE_LATER} {known.get(_EXECUTORS, '')}".strip()}


def _never_optimise(gateway: Any) -> None:
    """For a cluster's driver, which handles no rows, and is too far along to be given options."""
    jvm = gateway.jvm

    def array(kind: Any, *items: Any) -> Any:
        result = gateway.new_array(kind, len(items))
        for place, item in enumerate(items):
            result[place] = item
        return result

    # py4j cannot call the server's own class, which is not public, so this goes by its interface.
    types = ["javax.management.ObjectName", "java.lang.String"]
    types += ["[Ljava.lang.Object;", "[Ljava.lang.String;"]
    signature = array(jvm.Class, *map(jvm.Class.forName, types))
    invoke = jvm.Class.forName("javax.management.MBeanServer").getMethod("invoke", signature)
    with tempfile.NamedTemporaryFile("w") as directives:
        directives.write('[{match: "*.*", c2: {Exclude: true}}]')
        directives.flush()
        arguments = array(
            jvm.Object,
            jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerDirectivesAdd",
            array(jvm.Object, array(jvm.String, directives.name)),
            array(jvm.String, types[-1]),
        )
        server = jvm.java.lang.management.ManagementFactory.getPlatformMBeanServer()
        invoke.invoke(server, arguments)
