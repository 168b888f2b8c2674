import dask.system
import distributed.system
import pytest

from wl1lab.cluster.limits import usable_cores, usable_memory

SESSION = "user.slice/user-7.slice/session-1.scope"
SECOND = f"0::/{SESSION}\n"
FIRST = f"5:memory:/{SESSION}\n3:cpu,cpuacct:/{SESSION}\n1:name=systemd:/\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "memory"),
    [
        (None, {}, 64, 256e9),
        (SECOND, {f"{SESSION}/cpu.max": "max 100000", f"{SESSION}/memory.max": "max"}, 64, 256e9),
        (SECOND, {"user.slice/user-7.slice/cpu.max": "350000 100000"}, 4, 256e9),
        (SECOND, {"user.slice/memory.high": 6 * 10**9, f"{SESSION}/memory.max": 10**10}, 6, 6e9),
        (SECOND, {"user.slice/user-7.slice/pids.max": 100}, 12, 256e9),
        (SECOND, {"memory.max": 5 * 10**8, "user.slice/user-8.slice/memory.max": 1}, 1, 5e8),
        (
            FIRST,
            {
                "cpu,cpuacct/user.slice/cpu.cfs_quota_us": 200000,
                "cpu,cpuacct/user.slice/cpu.cfs_period_us": 100000,
                f"cpu,cpuacct/{SESSION}/cpu.cfs_quota_us": -1,
                f"cpu,cpuacct/{SESSION}/cpu.cfs_period_us": 100000,
                "memory/user.slice/user-7.slice/memory.limit_in_bytes": 8 * 10**9,
            },
            2,
            8e9,
        ),
    ],
)
def test_a_login_node_is_used_within_the_limits_of_every_parent_cgroup(
    tmp_path, monkeypatch, membership, files, cores, memory
):
    monkeypatch.setattr(dask.system, "CPU_COUNT", 64)
    monkeypatch.setattr(distributed.system, "MEMORY_LIMIT", 256 * 10**9)
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (tree | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n" if name in tree else text)
    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (cores, memory)
