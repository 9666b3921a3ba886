# Builds the overlays with AMD's real toolchain, and keeps them. No NPU is needed.
# actionlint accepts this file, but it has never run.
name: Overlays

on:
  workflow_dispatch:
  push:
    branches: [main]
    paths: [.github/workflows/overlays.yml, device/**, npu_kernels/**, overlay/**]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:trixie
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    env:
      XDG_CACHE_HOME: /tmp/cache
    steps:
      - uses: actions/checkout@v4

      - name: Install the build's packages and XRT
        run: |
          sed -i 's/^Suites: trixie trixie-updates$/& trixie-backports/' /etc/apt/sources.list.d/debian.sources
          scripts/setup
          apt-get install -y --no-install-recommends ca-certificates python3-venv
          apt-get install -y --no-install-recommends -t trixie-backports libxrt-utils

      - name: Build npuvae
        run: scripts/build npuvae overlay_text overlay_size_estimate

      - name: Build the overlays
        run: build/bin/npuvae setup-npu --yes --build-only | tee sizes.txt

      # After a failure, this holds the files of the build that failed.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: overlays
          path: /tmp/cache/npuvae/overlays
          if-no-files-found: error

      - name: Show the sizes
        run: sed 's/^/    /' sizes.txt >> "$GITHUB_STEP_SUMMARY"
