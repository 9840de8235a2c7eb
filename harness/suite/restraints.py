"""What the harness itself may impose on a run. No suite file holds these."""

from msgspec import Struct


class Confinement(Struct, frozen=True, kw_only=True):
    """The run writes only to its own folders, and signals and reaches nothing but what is listed here."""

    network: bool = False  # all of it
    ports: frozenset[int] = frozenset()
    sockets: tuple[str, ...] = ()  # paths of Unix sockets
    # A JVM ignores HOME and TMPDIR. False gives it throwaway layers over the real home and /tmp, where the
    # system has those. True names the run's own folders to it in properties.
    java_properties: bool = False


class Slowdown(Struct, frozen=True, kw_only=True):
    """Makes timings and thread counts move, so that a recording can tell them from results."""

    pauses: tuple[tuple[float, float], ...] = ()  # in turn, seconds to run and seconds to stand still
    other_cores: bool = False  # one in place of several, or the reverse

    @property
    def seconds(self) -> float:
        return sum(still for _, still in self.pauses)
