"""100 instances of a hash table, shared or instantiated, and calls from a host."""

import json
import subprocess

from measure import HERE, Bench, report, run_once

WAYS = ("shared", "instantiated")


def run(bench: Bench) -> None:
    subprocess.check_call(["cargo", "build", "--quiet", "--release", "--example", "bench-embedding"], cwd=HERE.parent)
    pcall = bench.scratch / "pcall"
    subprocess.check_call(["gcc", "-O2", "-o", pcall, HERE / "rasm/pcall.c", "-l:libluajit-5.1.so.2"])
    ours, lua = [], []
    for _ in range(bench.runs):
        ours.append(json.loads(run_once([HERE.parent / "target/release/examples/bench-embedding"]).output))
        lua.append(float(run_once([pcall, str(ours[0]["calls"])]).output))

    sizes, calls = ours[0]["bytes"], ours[0]["calls"]
    for way, (stored, decoded, native) in zip(WAYS, sizes, strict=True):
        print(f"  {way:12} {stored + decoded + native:8} bytes: {stored} stored, {decoded} decoded, {native} native")
    print(f"  memory       {sum(sizes[0]) / sum(sizes[1]):.2f} of instantiated")
    report("the hot one", {way: min(run["hot"][index] for run in ours) for index, way in enumerate(WAYS)})
    report(f"{calls // 10**6}M calls", {"rootstock": min(run["call_seconds"] for run in ours), "lua_pcall": min(lua)})
