"""Run the suites and print one Markdown table each."""

import argparse
import itertools
import pkgutil
from pathlib import Path

from benchmarks.harness import cases_of, measure

FOLDER = Path(__file__).parent
SUITES = [m.name for m in pkgutil.iter_modules([FOLDER]) if m.name != "harness" and m.name[0] != "_"]


def main():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    parser.add_argument("--data", type=Path, default=FOLDER.parents[1] / "shared/data", help="reference data")
    parser.add_argument("--only", default="", help="run the jobs whose name holds this text")
    parser.add_argument("--no-peers", action="store_true", help="run ours alone")
    options = parser.parse_args()
    for suite in options.suites:
        print(f"\n## {suite}\n\n| Job | Method | Quality | Warm, s | First, s | Peak, GB | Speed / peer |")
        print("|---" * 7 + "|", flush=True)
        chosen = [
            (index, case)
            for index, case in enumerate(cases_of(suite, options.data))
            if options.only in case.job
            and (options.only or not case.on_request)
            and not (options.no_peers and case.peer)
        ]
        for job, members in itertools.groupby(chosen, key=lambda pair: pair[1].job):
            rows = [(case, measure(suite, options.data, index)) for index, case in members]
            peer = min((row["warm"] for case, row in rows if case.peer), default=None)
            for case, row in rows:
                ratio = f"{peer / row['warm']:.1f}" if peer else ""
                figures = f"{row['warm']:.3g} | {row['first']:.3g} | {row['peak_gb']:.2f} | {ratio}"
                print(f"| {job} | {case.name} | {row['quality']} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
