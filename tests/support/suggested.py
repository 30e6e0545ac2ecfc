"""Running a file as a new user does: with no options, and then with the first command that a refusal offers."""

import shlex
from dataclasses import dataclass

import pytest


@dataclass
class Followed:
    options: str  # of the command that worked
    baskets: int
    counts: dict  # by the items with "+" between them
    said: str


def commands_in(outcome):
    return [line for line in outcome.err.splitlines() if line.startswith("fifg run ")]


@pytest.fixture
def follow(fifg):
    def call(path, *options):
        arguments = ["run", path, *options]
        outcome = fifg(*arguments)
        if outcome.code:
            commands = commands_in(outcome)
            assert commands, outcome.err
            assert outcome.err.splitlines()[-len(commands) :] == commands
            arguments = shlex.split(commands[0])[1:]
            outcome = fifg.ok(*arguments)
        answer = fifg.json(*arguments, "--min-count", "1", "--max-length", "2")
        counts = {"+".join(itemset["items"]): itemset["count"] for itemset in answer["itemsets"]}
        return Followed(shlex.join(map(str, arguments[2:])), answer["baskets"], counts, outcome.err)

    return call
