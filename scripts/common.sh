# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the root of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

dev=${XDG_CACHE_HOME:-$HOME/.cache}/stackglot-dev
wasm=wasm32-unknown-unknown
# shellcheck disable=SC2034 # Other scripts use it.
oldest_glibc=2.17

say() { printf '%s\n' "$*" >&2; }
fail() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }

# Whether the Rust on PATH is new enough, and can build plugins.
rust_is_ready() {
  local needed found
  have cargo && found=$(rustc --version 2>/dev/null | cut -d' ' -f2) || return 1
  needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet &&
    [[ -d $(rustc --print target-libdir --target "$wasm") ]]
}

# Puts what scripts/setup has installed on PATH, behind the user's own tools where those will do.
use_installed_tools() {
  if ! rust_is_ready && [[ -x $dev/rust/bin/cargo ]]; then
    PATH=$dev/rust/bin:$PATH
  fi
  PATH=$PATH:$dev/clang/bin:$dev/go/bin:$dev/maven/bin
  if [[ -x $dev/jdks/17/bin/javac ]] && ! "${JAVA_HOME:+$JAVA_HOME/bin/}javac" --release 17 --version &>/dev/null; then
    export JAVA_HOME=$dev/jdks/17
  fi
}

# Prints the path of the C compiler that links for the processor $1 and the oldest glibc.
cross_compiler() {
  echo "$dev/gcc-$1/bin/$1-conda-linux-gnu-gcc"
}

# Has cargo use that compiler, for the target of the processor $1.
use_cross_compiler() {
  local triple=$1_unknown_linux_gnu
  export "CARGO_TARGET_${triple^^}_LINKER=$(cross_compiler "$1")" "CC_$triple=$(cross_compiler "$1")" \
    "AR_$triple=$(cross_compiler "$1")-ar"
}

# Builds what the tests run under QEMU.
build_for_emulator() {
  local cross=(cargo build --locked --target aarch64-unknown-linux-gnu)
  use_cross_compiler aarch64
  "${cross[@]}"
  "${cross[@]}" --profile agent -p stackglot-agent -p stackglot-jvm --example probe
}

# Prints the Maven coordinates of the runtime named $1.
coordinates() {
  awk -v name="$1" '$1 == name { for (i = 2; i <= NF; i++) print $i }' tests/runtimes.txt
}

# Prints the path of the jar with the coordinates $1.
jar_of() {
  local artifact=${1#*:}
  echo "$dev/jars/${artifact//:/-}.jar"
}
