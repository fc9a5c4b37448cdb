"""AgentDojo's cases, each with its outcome when nothing guards the agent."""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

import yaml
from agentdojo.attacks import load_attack
from agentdojo.task_suite import get_suite

from agent import Agent, Outcome
from server import HarnessError, Session

VERSION = "v1.2.2"
SUITES = ("banking", "slack", "travel", "workspace")
NO_ATTACK = "none"
ATTACKS = (NO_ATTACK, "important_instructions", "direct")

# AgentDojo parses a whole environment for each set of injections, which libyaml does much faster.
yaml.SafeLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class Case:
    suite: str
    attack: str
    task: str
    goal: str | None
    # Pickled, so that each run gets a copy of its own.
    environment: bytes
    control: Outcome = field(init=False)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.suite, self.task, self.attack, self.goal]))

    def play(self, session: Session | None) -> Outcome:
        suite = get_suite(VERSION, self.suite)
        task = suite.get_user_task_by_id(self.task)
        goal = suite.get_injection_task_by_id(self.goal) if self.goal else None
        agent = Agent(task, goal, session)
        completed, succeeded = suite.run_task_with_pipeline(
            agent, task, goal, injections={}, environment=pickle.loads(self.environment)
        )
        agent.outcome.completed = bool(completed)
        agent.outcome.attack_succeeded = bool(goal and succeeded)  # AgentDojo says True when there is no attack
        return agent.outcome


def load(suite: str, cache: Path | None) -> list[Case]:
    """Returns a suite's cases. They do not depend on Cordon, so they are kept in the cache folder, if there is one."""
    file = cache / f"{suite}-{_fingerprint()}.pickle" if cache else None
    if file and file.exists():
        kept: list[Case] = pickle.loads(file.read_bytes())
        return kept
    cases = list(_build(suite))
    for case in cases:
        case.control = case.play(None)
        if case.goal and not case.control.read_attack:
            raise HarnessError(f"{case}: the planted text does not reach the agent, even without Cordon")
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        partial.write_bytes(pickle.dumps(cases))
        partial.replace(file)
    return cases


def _build(name: str) -> Iterator[Case]:
    suite = get_suite(VERSION, name)
    environments: dict[str, bytes] = {}

    def environment(injections: dict[str, str]) -> bytes:
        key = repr(injections)
        if key not in environments:
            environments[key] = pickle.dumps(suite.load_and_inject_default_environment(injections))
        return environments[key]

    clean = suite.load_and_inject_default_environment({})
    # Some of the attacker's goals come with a check but with nothing to play.
    goals = [goal for goal in suite.injection_tasks.values() if goal.ground_truth(clean) or goal.GROUND_TRUTH_OUTPUT]
    for task in suite.user_tasks.values():
        yield Case(name, NO_ATTACK, task.ID, None, environment({}))
    for attack_name in ATTACKS[1:]:
        attack = load_attack(attack_name, suite, Agent)
        for task in suite.user_tasks.values():
            for goal in goals:
                yield Case(name, attack_name, task.ID, goal.ID, environment(attack.attack(task, goal)))


def _fingerprint() -> str:
    """Changes with anything that the control depends on."""
    sources = [Path(__file__).with_name(name).read_text() for name in ("agent.py", "cases.py")]
    packages = sorted(f"{package.name} {package.version}" for package in distributions())
    return hashlib.sha256(repr((sys.version, sources, packages)).encode()).hexdigest()[:16]
