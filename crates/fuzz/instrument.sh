#!/bin/sh
# Cargo runs rustc through this for the workspace's own crates, so their dependencies need no second build.
case "${CARGO_CRATE_NAME-}" in
    # They parse nothing that is fuzzed, and are slow to optimize.
    copy | crew) exec "$@" ;;
esac
exec "$@" --cfg fuzzing -Copt-level=1 -Cdebug-assertions -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares
