# Builds the manylinux wheel, checks it, and keeps it. It publishes nothing.
# actionlint accepts this file, but it has never run.
name: Wheel

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container:
      image: debian:bookworm
      # The check mounts /proc in a chroot.
      options: --privileged
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4

      - name: Install what fetching micromamba needs
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates

      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - run: scripts/build-wheel

      - run: scripts/check-wheel

      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: build-wheel/dist/*.whl
          if-no-files-found: error
