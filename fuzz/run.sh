#!/usr/bin/env bash
# Fuzzes the config, trace and schema parsers with libFuzzer, on stable Rust. Needs a C++ compiler.
#
#   fuzz/run.sh [SECONDS [TARGET]...]     by default 120 seconds each for config, trace and schema
#
# Only our crate is instrumented, so the dev build of the dependencies is reused. The corpus grows in
# target/fuzz/corpus. An input that fails is saved in target/fuzz: `target/fuzz/TARGET FILE` repeats it.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-120}
targets=("${@:2}")
((${#targets[@]})) || targets=(config trace schema)
built=${CARGO_TARGET_DIR:-target}
out=$built/fuzz

"${CARGO:-cargo}" build --locked --manifest-path fuzz/Cargo.toml --target-dir "$built"
"${CARGO:-cargo}" rustc --locked --lib -- --cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares}

for target in "${targets[@]}"; do
    mkdir -p "$out/corpus/$target"
    rustc --edition 2024 "fuzz/targets/$target.rs" -o "$out/$target" -L "dependency=$built/debug/deps" \
        --extern "wasm_exec=$built/debug/libwasm_exec.rlib" \
        --extern "libfuzzer_sys=$built/debug/libwasm_exec_fuzz.rlib"
done

for target in "${targets[@]}"; do
    seeds=("fuzz/seeds/$target")
    [[ $target == config ]] && seeds+=(fixtures/configs)
    # Configs expand variables, and none of the caller's should end up in a report.
    env -i "$out/$target" -max_total_time="$seconds" -timeout=20 -max_len=8192 -print_funcs=0 -print_final_stats=1 \
        -dict=fuzz/words.dict -artifact_prefix="$out/$target-" "$out/corpus/$target" "${seeds[@]}"
done
