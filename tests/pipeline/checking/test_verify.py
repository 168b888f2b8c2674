import json
import os
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from support import (
    COMMAND,
    ROOT,
    SWEEP,
    assert_same_results,
    cli,
    done,
    finish,
    hurry,
    slow_sweep,
    small,
    snapshot,
    spawn,
    wait_for,
)

import wl1lab
from wl1lab.pipeline.checking.repair import repair
from wl1lab.pipeline.running.session import Session


def edit(store, name, place, change):
    array = zarr.open_array(store / name, mode="r+")
    array[place] = change(array[place])


def test_a_sound_store_is_the_same_and_is_not_touched(run, tmp_path):
    run(small(4))
    before = snapshot(tmp_path)
    result = cli("verify", tmp_path / "store.zarr", "--all", "--backend", "cvxpy", "--workers", 1)
    assert (result.exit_code, result.stdout) == (0, "same: 12 trials compared\n")
    assert snapshot(tmp_path) == before


def test_a_store_records_its_provenance_and_nothing_private(run, tmp_path):
    sweep, _ = slow_sweep(tmp_path, 1, 0)
    sweep.write_text(sweep.read_text().replace("slow.py", str(tmp_path / "slow.py")))
    (entry,) = json.loads(run(sweep).attrs["runs"])
    assert entry["started"] <= entry["ended"]
    assert entry["workers"][0]["numpy"] == np.__version__
    assert all(entry["workers"][0][key] for key in ("python", "blas", "cpu", "wl1lab", "numba"))
    text = b"".join(path.read_bytes() for path in snapshot(tmp_path / "store.zarr"))
    for secret in (
        str(tmp_path),
        f"{Path.home()}/",
        os.environ["PATH"],
        f"on {socket.gethostname()}",
    ):
        assert secret.encode() not in text


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 4
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "lost"),
    [
        (lambda s: flip_a_bit(s / "recovered/c/0/0/0"), 36),
        (lambda s: flip_a_bit(s / "status/c/0/0/0"), 36),
        (lambda s: (s / "eta/c/0/0/0").write_bytes(b""), 36),
        (lambda s: (s / "misses/c/0/0/0").unlink(), 36),
        (lambda s: (s / "status/c/0/0/0").unlink(), 36),
        (lambda s: flip_a_bit(s / "m/c/0"), 0),
        (lambda s: (s / "k/c/0").unlink(), 0),
        (lambda s: (s / "planned/c/0/0").unlink(), 0),
        (lambda s: edit(s, "recovered", (0, 1, 2), lambda v: np.nan), 1),
        (lambda s: edit(s, "status", (0, 1, 2), lambda v: 0), 1),
    ],
)
def test_damage_is_found_and_repaired(run, verify, client, tmp_path, harm, lost):
    sound, store = run(small()), tmp_path / "store.zarr"
    harm(store)
    assert verify().verdict == "damaged store"
    summary = cli("summary", store, "--no-theory")
    assert summary.exit_code == 2 or " 40  6  20 " in summary.stdout
    assert repair(store, [], Session(client, progress=False)) == lost
    assert verify()
    assert_same_results(wl1lab.open_store(store), sound)


def test_a_changed_result_names_the_trial_and_the_versions(run, verify, tmp_path):
    run(small())
    store = tmp_path / "store.zarr"
    edit(store, "recovered", (0, 1, 2), lambda v: 1 - v)
    (store / "zarr.json").write_text(
        (store / "zarr.json").read_text().replace(np.__version__, "1.0")
    )
    result = verify()
    assert result.verdict == "changed results"
    assert "basis_pursuit at n=40, k=6, m=20, seed 2: recovered" in result.changed_results[0]
    assert f"numpy: 1.0 then, {np.__version__} now" in result.notes


def test_a_changed_stream_is_told_apart_and_bars_extending(run, verify, tmp_path):
    run(small())
    edit(tmp_path / "store.zarr", "fingerprint", ..., lambda v: v + 1)
    assert verify().verdict == "changed random stream"
    with pytest.raises(wl1lab.StoreError, match="random stream has changed"):
        run(small(13))


def test_a_users_function_runs_only_from_a_file_that_is_named(run, verify, here):
    code = f"open({str(here / 'ran')!r}, 'w')\ndef recover(A, y): return y @ A"
    (here / "mine.py").write_text(code)
    run(small(algorithm=["omp", "mine.py:recover"]))
    (here / "ran").unlink()
    assert cli("summary", "store.zarr").exit_code == 0
    result = verify()
    assert (result.compared, "36 trials that need mine.py:recover" in result.unchecked[0]) == (
        36,
        True,
    )
    assert not (here / "ran").exists()
    assert verify(files=["mine.py"]).compared == 72
    (here / "mine.py").write_text(code + " / 2")
    assert "the code of mine.py:recover differs" in str(verify(files=["mine.py"]))


def test_stores_are_compared_trial_by_trial_or_statistically(run, verify, tmp_path):
    run(small(200), "base.zarr")
    run(small(150, m=[28, 20]))
    run(small(200, top={"first_seed": 1000}), "other_seeds.zarr")
    run(
        small(200, {"name": "omp", "label": "basis_pursuit"}, {"first_seed": 1000}), "impostor.zarr"
    )
    against = {"against": tmp_path / "base.zarr"}
    assert (verify(**against).verdict, verify(**against).compared) == ("same", 300)
    assert verify("other_seeds.zarr", **against)
    assert "compared statistically" in str(verify("other_seeds.zarr", **against))
    assert "adjusted p" in verify("impostor.zarr", **against).changed_results[0]
    edit(tmp_path / "store.zarr", "recovered", (0, 0, 149), lambda v: 1 - v)
    result = cli("verify", tmp_path / "store.zarr", "--against", tmp_path / "base.zarr")
    assert (result.exit_code, "m=28, seed 149" in result.stdout) == (1, True)


def test_stores_are_compared_although_their_traces_differ_in_length(run, verify, tmp_path):
    def traced(A, y, rng):
        return {"x": np.zeros(A.shape[1]), "trace": np.ones(rng.integers(1, 500))}

    short, long = run(small(1, traced), "base.zarr"), run(small(20, traced))
    assert short.sizes["trace_step"] < long.sizes["trace_step"]
    assert verify(against=tmp_path / "base.zarr").verdict == "same"


def history(folder):
    return [json.loads(line) for line in (folder / "history.jsonl").read_text().splitlines()]


def test_the_cron_line_keeps_a_history_and_notices_a_change(here):
    (line,) = [
        x for x in (ROOT / "examples/schedule/crontab").read_text().splitlines() if x[:1].isdigit()
    ]
    lab = here / "lab"
    (lab / ".venv/bin").mkdir(parents=True)
    (lab / ".venv/bin/wl1lab").symlink_to(Path(COMMAND[0]).with_name("wl1lab"))
    (lab / "sweep.toml").write_text(SWEEP)

    def cron():
        environment = {"HOME": str(here), "PATH": "/usr/bin:/bin"}
        return subprocess.run(
            ["/bin/sh", "-c", line.split(None, 5)[5]], env=environment, capture_output=True
        ).returncode

    assert (cron(), cron()) == (0, 0)
    edit(
        lab / "runs" / history(lab / "runs")[0]["folder"] / "sweep.zarr",
        "recovered",
        (0, 0, 0),
        lambda v: 1 - v,
    )
    assert cron() == 1
    verdicts = [entry["sweeps"]["sweep"]["verdict"] for entry in history(lab / "runs")]
    assert verdicts == ["new baseline", "same", "changed results"]


def test_a_scheduled_run_is_safe_to_start_twice_and_resumes(here):
    sweep, _ = slow_sweep(here, 100)
    process = spawn("rerun", sweep, "--out", "runs", "--workers", 1)
    (store,) = wait_for(lambda: [path for path in here.glob("runs/*/slow.zarr") if done(path)])
    second = cli("rerun", sweep, "--out", "runs")
    assert (second.exit_code, "Nothing to do" in second.stderr) == (0, True)
    process.kill()
    finish(process)
    hurry(sweep)
    assert cli("rerun", sweep, "--out", "runs").exit_code == 0
    assert [entry["folder"] for entry in history(here / "runs")] == [store.parent.name]
    assert set(wl1lab.open_store(store).run.values.ravel()) == {0, 1}


def test_back_ends_agree_on_tied_trials_to_their_numbers(run, verify):
    data = run(small(4, ["basis_pursuit", "two_stage"], matrix="rademacher", m=[4, 6]))
    assert data.tied.sum() > 4
    assert str(verify(backend="cvxpy")) == "same: 16 trials compared"


def test_options_that_a_comparison_would_ignore_are_refused(verify, tmp_path):
    with pytest.raises(wl1lab.SweepError, match="reruns nothing"):
        verify(against=tmp_path / "other.zarr", backend="cvxpy")


def test_a_users_matrix_is_read_only_from_a_file_that_is_named(run, verify, here):
    rows = np.random.default_rng(0).standard_normal((30, 40))
    np.save("rows.npy", rows)
    np.save("renamed.npy", rows)
    np.save("other.npy", -rows)
    run(small(3, matrix="rows.npy"))
    assert "not checked: 9 trials" in str(verify(files=["other.npy"]))
    result = verify(files=["other.npy", "renamed.npy"])
    assert (result.verdict, result.compared) == ("same", 9)
