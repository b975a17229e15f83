"""Start or stop a one-machine HTCondor pool on loopback, for trying `backend = "htcondor"`.

    eval "$(python scripts/htcondor_pool.py start pool)"
    polvbs run --backend htcondor --workers 2
    python scripts/htcondor_pool.py stop pool

It needs HTCondor's daemons, which Debian's package `condor` has and conda-forge's lacks. HTCondor
takes no jobs from root. Only the user who starts the pool can use it.
"""

import argparse
import getpass
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

CONFIG = """\
RELEASE_DIR = {release}
LIBEXEC = {release}/libexec/condor
LOCAL_DIR = {folder}
LOG = $(LOCAL_DIR)/log
LOCK = $(LOCAL_DIR)/lock
RUN = $(LOCAL_DIR)/lock
SPOOL = $(LOCAL_DIR)/spool
EXECUTE = $(LOCAL_DIR)/execute
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD

NETWORK_INTERFACE = 127.0.0.1
NETWORK_HOSTNAME = localhost
BIND_ALL_INTERFACES = False
ENABLE_IPV6 = False
CONDOR_HOST = 127.0.0.1
COLLECTOR_HOST = 127.0.0.1:0
COLLECTOR_ADDRESS_FILE = $(LOG)/.collector_address
USE_SHARED_PORT = False
MAIL = /bin/true
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE

SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
ALLOW_READ = *
ALLOW_WRITE = {user}@*, condor@*
ALLOW_DAEMON = $(ALLOW_WRITE)
ALLOW_NEGOTIATOR = $(ALLOW_WRITE)
ALLOW_ADMINISTRATOR = $(ALLOW_WRITE)

use FEATURE : PartitionableSlot
START = True
RUNBENCHMARKS = False
BASE_CGROUP =
MOUNT_UNDER_SCRATCH =
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
UPDATE_INTERVAL = 2
SCHEDD_INTERVAL = 2
"""


def wait_for(condition: Callable[[], object], failure: str) -> None:
    for _ in range(120):
        if condition():
            return
        time.sleep(0.5)
    sys.exit(failure)


def start(folder: Path) -> None:
    submit = shutil.which("condor_submit")
    if submit is None:
        sys.exit("HTCondor is not on PATH. On Debian, install the package condor.")
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty; name a new folder for the pool.")
    release, config = Path(submit).resolve().parents[1], folder / "condor_config"
    if not (release / "sbin" / "condor_master").is_file():
        sys.exit(f"The HTCondor in {release} has no daemons, so it cannot start a pool.")
    for name in ("log", "lock", "spool", "execute"):
        (folder / name).mkdir(parents=True)
    config.write_text(CONFIG.format(release=release, folder=folder, user=getpass.getuser()))
    os.environ["CONDOR_CONFIG"] = str(config)
    master = [release / "sbin" / "condor_master", "-pidfile", folder / "master.pid"]
    subprocess.run(master, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)

    def is_ready() -> bool:
        asks = (["condor_status", "-af", "Name"], ["condor_status", "-schedd", "-af", "Name"])
        return all(subprocess.run(ask, capture_output=True).stdout.strip() for ask in asks)

    wait_for(is_ready, f"The pool did not come up; see {folder / 'log'}, and stop it.")
    print(f"export CONDOR_CONFIG={shlex.quote(str(config))}")


def stop(folder: Path) -> None:
    if not (folder / "master.pid").is_file():
        sys.exit(f"No pool is running in {folder}.")
    os.kill(int((folder / "master.pid").read_text()), signal.SIGQUIT)
    wait_for(lambda: not (folder / "master.pid").exists(), "The pool did not stop.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("folder", type=Path, help="where the pool keeps its files")
    given = parser.parse_args()
    {"start": start, "stop": stop}[given.action](given.folder.absolute())
