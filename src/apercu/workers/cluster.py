"""The `dask` extra: the workers of a running Dask scheduler."""

import logging
import re
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from apercu.errors import ApercuError, ApercuWarning, InputError, MissingExtraError

CONNECT_SECONDS = 5


@contextmanager
def dask_workers(address: str) -> Iterator[Executor]:
    """Connects to a scheduler. It starts none, and so no dashboard."""
    try:
        import dask
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise MissingExtraError("--scheduler", "dask") from error

    if not re.fullmatch(r"((tcp|tls)://)?[^/]+:\d{1,5}", address):
        raise InputError(f"--scheduler {address}: is not a scheduler's address; give tcp://HOST:PORT")
    for logger in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(logger).setLevel(logging.CRITICAL)  # each fault gets one line below
    # A task may well hold a large locator or cloud, and Dask would warn of each.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError as error:
            raise InputError(
                f"{address}: no Dask scheduler answers; check the address, or run `dask scheduler`"
            ) from error
        except (ValueError, TypeError) as error:  # such as tls:// with no certificates
            raise InputError(f"{address}: Dask cannot use it ({error}); check its settings") from error
        try:
            _check_workers(client, address)
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise ApercuError(
                f"{address}: one task killed several workers, perhaps for want of memory; see their logs"
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise ApercuError(f"{address}: the scheduler has gone; start it, and run this again") from error
        finally:
            client.close()


def _check_workers(client: Any, address: str) -> None:
    theirs, ours = client.run(version, "apercu", on_error="return"), version("apercu")
    for worker, found in theirs.items():
        if found != ours and not isinstance(found, OSError):  # one that has just died is no fault
            has = f"apercu {found}" if isinstance(found, str) else "no apercu"
            raise InputError(f"{address}: the worker {worker} has {has}; install apercu {ours} there")
    if not theirs:
        note = f"{address} has no workers yet; waiting for `dask worker {address}`"
        warnings.warn(note, ApercuWarning, stacklevel=2)
