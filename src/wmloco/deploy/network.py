"""Joining a DDS domain on exactly one network interface."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from xml.sax.saxutils import quoteattr

from cyclonedds.core import DDSException
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from wmloco.errors import WmlocoError, unknown
from wmloco.settings import Settings, Within

LOOPBACK = "lo"
ROBOT_DOMAIN, REHEARSAL_DOMAIN = 0, 1
_FIRST_PORT, _PORTS_PER_DOMAIN = 7400, 250  # as the RTPS standard lays them out

_CONFIG = """<CycloneDDS><Domain id="any">
<General><Interfaces><NetworkInterface name={name}/></Interfaces>{general}</General>{more}
<Tracing><Verbosity>none</Verbosity></Tracing></Domain></CycloneDDS>"""
# Loopback has no multicast, so participants look for each other port by port. Large datagrams suit raw depth frames.
_LOOPBACK_GENERAL = """<AllowMulticast>false</AllowMulticast>
<MaxMessageSize>65000B</MaxMessageSize><FragmentSize>62000B</FragmentSize>"""
_LOOPBACK_MORE = """<Discovery><ParticipantIndex>auto</ParticipantIndex>
<Peers><Peer address="127.0.0.1"/></Peers></Discovery>"""


@dataclass(frozen=True)
class Address(Settings):
    """A real G1 is on domain 0. A simulated one is on loopback and another domain: neither passes for the other."""

    interface: str
    domain: Annotated[int, Within(0, 232)]

    def check(self) -> None:
        names = [name for _, name in socket.if_nameindex()]
        if self.interface not in names:
            raise unknown("network interface", self.interface, names)
        if self.simulated == (self.domain == ROBOT_DOMAIN):
            raise WmlocoError(f"domain {ROBOT_DOMAIN} is the real robot's; the others are for rehearsals on {LOOPBACK}")

    @property
    def simulated(self) -> bool:
        return self.interface == LOOPBACK

    @classmethod
    def on(cls, interface: str, domain: int | None = None) -> "Address":
        usual = REHEARSAL_DOMAIN if interface == LOOPBACK else ROBOT_DOMAIN
        return cls(interface, usual if domain is None else domain)


class Network:
    """A participant. It does not hear its own writers. The `CYCLONEDDS_URI` variable has no effect on it."""

    def __init__(self, address: Address) -> None:
        self.address = address
        general, more = (_LOOPBACK_GENERAL, _LOOPBACK_MORE) if address.simulated else ("", "")
        try:
            self._domain = Domain(
                address.domain, _CONFIG.format(name=quoteattr(address.interface), general=general, more=more)
            )
            self._participant = DomainParticipant(address.domain)
        except DDSException:
            raise WmlocoError(f"cannot start DDS on {address.interface}: is it up, with an IPv4 address?") from None
        if address.simulated:
            _confine_to_loopback(address.domain)

    def reader(self, topic: str, kind: type, depth: int = 1) -> Any:
        """It keeps the latest `depth` messages."""
        qos = Qos(Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        return DataReader(self._participant, Topic(self._participant, topic, kind), qos)

    def writer(self, topic: str, kind: type) -> Any:
        return DataWriter(self._participant, Topic(self._participant, topic, kind))

    def close(self) -> None:
        """Leave the domain, with every reader and writer."""
        self._domain.__del__()  # the library's only way to delete an entity now


def _confine_to_loopback(domain: int) -> None:
    """Cyclone listens on every interface, whichever it is told to use, so bind its sockets to the device."""
    ports = range(_FIRST_PORT + _PORTS_PER_DOMAIN * domain, _FIRST_PORT + _PORTS_PER_DOMAIN * (domain + 1))
    for entry in Path("/proc/self/fd").iterdir():
        if entry.is_socket():
            with socket.socket(fileno=os.dup(int(entry.name))) as copy:
                if (copy.family, copy.type) == (socket.AF_INET, socket.SOCK_DGRAM) and copy.getsockname()[1] in ports:
                    copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, LOOPBACK.encode())


def take(reader: Any, count: int = 1) -> list[Any]:
    """The messages that have come since the last call, without DDS's notices of writers that have left."""
    return [message for message in reader.take(count) if message.sample_info.valid_data]
