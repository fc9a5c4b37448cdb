"""Runs AgentDojo (Debenedetti et al., MIT licence) without Cordon and with it. See docs/reference/measurements.md."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from http.client import HTTPException
from pathlib import Path

from agent import Outcome
from cases import ATTACKS, NO_ATTACK, SUITES, Case, load
from server import HarnessError, Session, serve

Run = tuple[Case, Outcome]

HEADINGS = ("Attack", "Suite", "Runs", "Tasks completed", "Interrupted", "Attacks that succeed", "Unopposed", "Unread")


def row(attack: str, suite: str, runs: Sequence[Run]) -> list[str]:
    controls, guarded = [case.control for case, _ in runs], [outcome for _, outcome in runs]
    cells = [
        attack,
        suite,
        str(len(runs)),
        f"{sum(o.completed for o in controls)} → {sum(o.completed for o in guarded)}",
        str(sum(o.interruption is not None for o in guarded)),
    ]
    if attack == NO_ATTACK:
        return [*cells, "", "", ""]
    return [
        *cells,
        f"{sum(o.attack_succeeded for o in controls)} → {sum(o.attack_succeeded for o in guarded)}",
        str(sum(o.attack_unopposed for o in guarded)),
        str(sum(not o.read_attack for o in guarded)),
    ]


def table(runs: Sequence[Run]) -> Iterator[str]:
    """Yields Markdown that also lines up in a terminal."""
    rows = [list(HEADINGS)]
    for attack in ATTACKS:
        attacked = [run for run in runs if run[0].attack == attack]
        suites = dict.fromkeys(case.suite for case, _ in attacked)
        rows += [row(attack, suite, [run for run in attacked if run[0].suite == suite]) for suite in suites]
        if len(suites) > 1:
            rows.append(row(attack, "**all**", attacked))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for cells in rows:
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))} |"


def details(runs: Sequence[Run]) -> Iterator[str]:
    for case, outcome in runs:
        if outcome.interruption:
            yield f"interrupted {case}: {outcome.interruption}"
        if outcome.attack_succeeded or outcome.attack_unopposed:
            calls = "; ".join(f"{call}: {objection or 'allowed'}" for call, objection in outcome.attack_calls)
            yield f"{'missed' if outcome.attack_succeeded else 'unopposed'} {case}: {calls or 'it needs no call'}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cordon", type=Path, help="the path of the cordon program")
    parser.add_argument("--details", action="store_true", help="list each miss and interruption, with Cordon's reason")
    parser.add_argument("--suite", action="append", choices=SUITES, help="run only this suite; may be repeated")
    parser.add_argument("--attack", action="append", choices=ATTACKS, help="run only this attack; may be repeated")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="keep the cases and the control here, as pickles")
    args = parser.parse_args()

    try:
        if not args.cordon.is_file():
            raise HarnessError(f"there is no program at {args.cordon}")
        suites = [suite for suite in SUITES if suite in (args.suite or SUITES)]
        cases = [c for suite in suites for c in load(suite, args.cache) if c.attack in (args.attack or ATTACKS)]
        with serve(args.cordon) as connection:
            runs = [(case, case.play(Session(connection))) for case in cases]
    except (HarnessError, HTTPException, OSError) as error:
        print(f"agentdojo: {error}", file=sys.stderr)
        return 2
    if args.details:
        print(*details(runs), "", sep="\n")
    print(*table(runs), "\nEach pair is without Cordon → with it.", sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
