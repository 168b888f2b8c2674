"""A real, throw-away SLURM cluster of three nodes, with a user who is not root. It needs root.

It lives in Linux namespaces of its own, so it leaves nothing behind, and its only network is a
loopback device. Each node has its own host name and processes, and so can fail as a whole. As on
Debian, the login node's name points to 127.0.1.1.
"""

import os
import pwd
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support import ROOT, wait_for

SEARCH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
TOOLS = "munged", "slurmctld", "slurmd", "unshare", "nsenter", "setpriv", "ip"
NODES = {"n1", "n2", "n3"}
HOSTS = "127.0.0.1 localhost n1 n2 n3\n127.0.1.1 login\n"
USER = "nobody"
INHERITED = "OPENBLAS_", "NPY_", "LD_LIBRARY_PATH"  # so that the user rounds as we do
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def available():
    return (
        sys.platform == "linux"
        and os.geteuid() == 0
        and all(shutil.which(name, path=SEARCH) for name in TOOLS)
        and subprocess.run(["unshare", "--mount", "--net", "true"]).returncode == 0
    )


def _configuration(folder):
    settings = {
        "ClusterName": "test",
        "SlurmUser": "root",
        "SlurmctldHost": "login",
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "AuthInfo": f"socket={folder}/munge,cred_expire=6",
        **{key: folder / key for key in ("StateSaveLocation", "SlurmctldPidFile")},
        **{key: folder / f"{key}-%n" for key in ("SlurmdSpoolDir", "SlurmdPidFile")},
        "Prolog": folder / "prolog",
        "ProctrackType": "proctrack/pgid",
        "MailProg": "/bin/true",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "DefMemPerCPU": 1000,
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "ReturnToService": 2,
        "KillWait": 3,
        "NodeName": "n[1-3] Port=[6821-6823] CPUs=2 RealMemory=8000",
    }
    lines = [f"{key}={value}" for key, value in settings.items()]
    for partition in ("main Default=YES", "secret Hidden=YES"):
        lines.append(f"PartitionName={partition} Nodes=ALL MaxTime=600")
    return "\n".join(lines) + "\n"


def _revealing(paths, stage):
    """Shell lines that show the user these folders, such as a Python under /root.

    In the sandbox's own view, a closed parent is covered by an empty folder that holds only them.
    """
    covers, before, after = {}, [], []
    for number, path in enumerate(sorted({Path(path).resolve() for path in paths})):
        if closed := [parent for parent in path.parents if not parent.stat().st_mode & 0o001]:
            aside, place = (shlex.quote(str(item)) for item in (stage / str(number), path))
            covers[f"mount -t tmpfs -o mode=755 cover {shlex.quote(str(closed[-1]))}"] = None
            before.append(f"mkdir {aside} && mount --bind -o ro {place} {aside}")
            after.append(f"mkdir -p {place} && mount --bind {aside} {place}")
    return [*before, *covers, *after]


class Sandbox:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.nodes, self.entry = folder, stack, {}, []
        self.account = pwd.getpwnam(USER)
        self.log = stack.enter_context((folder / "log").open("w"))
        self.environment = {
            **{key: value for key, value in os.environ.items() if key.startswith(INHERITED)},
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin:/usr/sbin:/sbin",
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PYTHONPATH": str(folder / "site"),
            "NUMBA_CACHE_DIR": str(self.home("kernels")),
            "TMPDIR": str(self.home("tmp")),
            "LANG": "C.UTF-8",
        }

    def home(self, name):
        """A new folder that belongs to the user."""
        (path := self.folder / name).mkdir()
        os.chown(path, self.account.pw_uid, self.account.pw_gid)
        return path

    def lend_kernels(self):
        """Spare the user compiling what has been compiled here."""
        folder = self.home("kernels/wl1lab")
        found = [*ROOT.glob("solvers/**/"), *ROOT.glob("pipeline/**/")]
        files = {file.name: file for room in found for file in room.glob("__pycache__/*.nbc")}
        for name, file in files.items():
            shutil.copyfile(file, folder / name)

    def _hold(self, namespaces, *lines):
        """Run shell lines in new namespaces, which last until the shell's input is closed."""
        script = "\n".join(["set -e; umask 022", *lines, "echo ready", "cat", "exit"])
        process = subprocess.Popen(
            [*self.entry, "unshare", *namespaces.split(), "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=self.environment,
            cwd="/",
        )
        self.stack.enter_context(process)
        assert process.stdout.readline() == b"ready\n", (self.folder / "log").read_text()
        return process

    def _daemon(self, host, *command):
        line = f"{shlex.join(map(str, command))} >&2 &"
        return self._hold("--uts --pid --fork --mount-proc", f"hostname {host}", line)

    def start(self):
        folder = self.folder
        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        login = self._hold(
            "--mount --net --uts",
            "hostname login",
            "ip link set lo up && ip address add 127.0.1.1/8 dev lo",
            f"mount --bind {folder}/hosts /etc/hosts",
            *_revealing([sys.base_prefix, sys.prefix], folder / "stage"),
        )
        self.entry = ["nsenter", f"--target={login.pid}", "--mount", "--net", "--uts"]
        self._daemon("login", "munged", "-F", *(f"--{k}={folder / v}" for k, v in files.items()))
        wait_for((folder / "munge").exists, 20)
        self._daemon("login", "slurmctld", "-D", "-c")
        self.restore()

    def admin(self, *command):
        """What one of SLURM's commands prints when root runs it."""
        done = subprocess.run([*self.entry, *command], env=self.environment, timeout=60, **PIPES)
        return done.stdout.strip()

    def spawn(self, home, *command, **variables):
        """Start a command on the login node, as the user. Those in ``home/bin`` come first."""
        user = f"--reuid={self.account.pw_uid}", f"--regid={self.account.pw_gid}", "--clear-groups"
        own = {"HOME": str(home), "PATH": f"{home}/bin:{self.environment['PATH']}"}
        return subprocess.Popen(
            [*self.entry, "setpriv", *user, "env", f"--chdir={home}", *map(str, command)],
            env=self.environment | own | variables,
            **PIPES,
        )

    def fail(self, node):
        """Kill all that runs on a node, and spare SLURM the five minutes that it takes to see."""
        self.nodes.pop(node).communicate()
        self.admin("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=failed")

    def fail_next_launch(self):
        (self.folder / "fault").touch()

    def restore(self):
        """An empty queue, and three idle nodes."""
        for node in NODES - self.nodes.keys():
            self.nodes[node] = self._daemon(node, "slurmd", "-D", "-N", node)
        self.admin("scancel", f"--user={USER}")
        self.admin("scontrol", "update", "NodeName=ALL", "State=RESUME")
        wait_for(lambda: self.admin("sinfo", "-h", "-p", "main", "-o", "%t") == "idle", 40)


@contextmanager
def running():
    with ExitStack() as stack:
        stack.callback(os.umask, os.umask(0o022))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm", dir="/tmp")))
        folder.chmod(0o755)
        (folder / "stage").mkdir()
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(64))
        (folder / "slurm.conf").write_text(_configuration(folder))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "hosts").write_text(HOSTS)
        (folder / "prolog").touch(0o755)
        (folder / "prolog").write_text(f"#!/bin/sh\n! /bin/rm {folder}/fault\n")
        install(folder / "site/wl1lab")
        sandbox = Sandbox(folder, stack)
        sandbox.start()
        yield sandbox


def install(target):
    """A copy of the package that the user may read but not write."""
    target.mkdir(parents=True)
    transient = shutil.ignore_patterns("*.nbc*", "*.pyc.*", "probe-*")  # Other tests write these.
    for room in ("analysis", "cluster", "pipeline", "solvers"):
        shutil.copytree(ROOT / room, target / room, ignore=transient)
    for file in ROOT.glob("__*__.py*"):
        shutil.copy(file, target)
    subprocess.run(["chmod", "-R", "a+rX", target], check=True)
