"""A session on a Neo4j server, whose failures are told in a user's terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import neo4j
from neo4j import exceptions

from atag.errors import AtagError
from atag.kg.store.address import Address

_BOLT_URI = re.compile(r"(bolt|neo4j)(\+s|\+ssc)?://[^/]", re.IGNORECASE)
_OTHERWISE = "or unset NEO4J_URI to use the embedded store"


@contextmanager
def open_session(address: Address) -> Iterator[neo4j.Session]:
    with _explained(address), _driver(address) as driver:
        driver.verify_connectivity()
        session = driver.session(database=address.database)
        # After an interrupt the connection may be amid a message, so only the driver is closed.
        try:
            yield session
        except Exception:
            session.close()
            raise
        session.close()


def _driver(address: Address) -> neo4j.Driver:
    if "@" in address.uri:
        raise AtagError("NEO4J_URI cannot hold a password. Set NEO4J_USERNAME and NEO4J_PASSWORD.")
    malformed = AtagError(
        f"NEO4J_URI is {address.uri!r}, which is not an address like bolt://localhost:7687."
    )
    if not _BOLT_URI.match(address.uri):
        raise malformed
    try:
        return neo4j.GraphDatabase.driver(
            address.uri,
            auth=(address.username, address.password) if address.password else None,
            connection_timeout=10,
            connection_acquisition_timeout=15,
            max_transaction_retry_time=5,
            notifications_min_severity="OFF",
            telemetry_disabled=True,
        )
    except (exceptions.ConfigurationError, ValueError) as error:
        raise malformed from error


@contextmanager
def _explained(address: Address) -> Iterator[None]:
    server = f"The Neo4j server at {address.uri}"
    try:
        yield
    except exceptions.AuthError as error:
        fault = "refused the password" if address.password else "needs a password"
        raise AtagError(
            f"{server} {fault} for user {address.username!r}. "
            "Check NEO4J_USERNAME and NEO4J_PASSWORD."
        ) from error
    except exceptions.ConstraintError as error:
        raise AtagError(
            f"{server} has someone else's constraint on a label that ATAG uses, so the load was "
            f"undone ({error.message}). Use another server, {_OTHERWISE}."
        ) from error
    except exceptions.Neo4jError as error:
        raise AtagError(f"{server} answered: {error.message}") from error
    except exceptions.DriverError as error:
        raise AtagError(
            f"{server} cannot be reached: it is down, or that is not its Bolt address. "
            f"Start it, correct NEO4J_URI, {_OTHERWISE}."
        ) from error
