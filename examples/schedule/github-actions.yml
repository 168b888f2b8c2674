# Copy to .github/workflows/ in a repository that holds sweep.toml, a requirements.txt that
# installs wl1lab, and the results to keep, made with:
#     wl1lab run sweep.toml --store baseline/sweep.zarr
name: Rerun the sweep

on:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency: rerun

jobs:
  rerun:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - run: wl1lab rerun sweep.toml --out runs --baseline baseline
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: runs
          path: runs
