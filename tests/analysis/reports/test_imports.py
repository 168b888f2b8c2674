"""A command loads only the large libraries that it uses."""

import subprocess
import sys

from support import SWEEP

import wl1lab

PROGRAM = """import sys, wl1lab.pipeline.cli
try:
    wl1lab.pipeline.cli.main(sys.argv[1:])
finally:
    print(sorted({"dask", "matplotlib", "numba", "scipy.optimize"} & {*sys.modules}))"""


def printed(*arguments):
    return subprocess.check_output([sys.executable, "-P", "-c", *arguments], text=True)


def test_a_summary_needs_no_dask_and_draws_nothing(run, here):
    (here / "s.toml").write_text(SWEEP)
    run(wl1lab.Sweep.from_file("s.toml"))
    assert printed(PROGRAM, "summary", "store.zarr").endswith("\n[]\n")


def test_the_driver_finishes_a_report_without_xarray():
    program = "import sys, wl1lab.analysis.reports.page; print('xarray' in sys.modules)"
    assert printed(program) == "False\n"
