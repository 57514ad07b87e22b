name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      ARCHIVE: rootstock-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.100 --profile minimal --component clippy,rustfmt && rustup default 1.100
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- -D warnings
      - run: cargo test --locked
      - run: RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps
      - run: cargo build --locked --release
      - name: Check an executable's signature
        if: runner.os == 'macOS'
        run: |
          target/release/rootstock build examples/qbeta/hello.qbeta -o hello
          codesign --verify --verbose hello
          ./hello
      - name: Make the archive
        run: |
          mkdir "$ARCHIVE"
          cp target/release/{rootstock,rootstock-runtime,ovm} README.md CHANGELOG.md LICENSE "$ARCHIVE"
          cp -R docs examples "$ARCHIVE"
          target/release/rootstock manual "$ARCHIVE/man/man1"
          ln -s ovm "$ARCHIVE/havm"
          tar -czf "$ARCHIVE.tar.gz" "$ARCHIVE"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.ARCHIVE }}
          path: ${{ env.ARCHIVE }}.tar.gz
