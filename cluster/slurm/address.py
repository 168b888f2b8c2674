"""The address at which the scheduler listens, so that the nodes can reach it."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_address

from distributed.utils import get_ip_interface

from ..specs import ClusterError
from .commands import CommandError, patiently, slurm
from .queue import at

SAMPLE = 20  # nodes whose names are looked up, at most


def _towards(node: str) -> str:
    """Our address on the route to a node. Connecting a datagram socket sends nothing."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((node, 9))
        return str(probe.getsockname()[0])


def _facing_the_nodes(own: str, clusters: list[str]) -> str:
    """In place of a loopback address, which serves only if this machine is the whole cluster."""
    listing, failure = "", None
    with suppress(CommandError):  # Whatever is wrong, the first job will show it.
        command = "sinfo", "--all", "--noheader", "--Node", "--format=node|%o", *at(clusters)
        listing = patiently(lambda: slurm(*command))
    for node in list(dict.fromkeys(re.findall(r"^node\|(\S+)", listing, re.M)))[:SAMPLE]:
        try:
            if not ip_address(address := _towards(node)).is_loopback:
                return address
        except OSError as error:
            failure = f"this host's name points to {own}, and no route leads to {node} ({error})"
    if failure:
        raise ValueError(failure)
    return own


def listening_address(interface: str | None, clusters: list[str]) -> str:
    """That of the interface, or where the host's name points. Debian points it to 127.0.1.1."""
    try:
        if interface:
            return str(get_ip_interface(interface))
        own = socket.gethostbyname(socket.gethostname())
        return _facing_the_nodes(own, clusters) if ip_address(own).is_loopback else own
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"workers could not reach the scheduler: {error}; set interface"
        ) from None
