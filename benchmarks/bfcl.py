"""Score the planner on a seeded sample of the Berkeley Function Calling Leaderboard's data.

    python benchmarks/bfcl.py FOLDER [--each 50] [--seed 0] [--model MODEL]

FOLDER holds simple.jsonl, multiple.jsonl and irrelevance.jsonl, and answers/ for the first two.
The data is the Gorilla project's (UC Berkeley, Apache-2.0); the matching follows its AST checker.
"""

import argparse
import contextlib
import json
import random
import re
import tempfile
from pathlib import Path

from lackpy_cli import ArgSpec, LackpyService, ToolSpec

TYPES = {"string": str, "any": str, "integer": int, "float": float, "boolean": bool}
TYPES |= {"array": list, "tuple": list, "dict": dict}


class Echo:
    name = "echo"

    def available(self):
        return True

    def resolve(self, spec):
        return lambda **args: "done"


def type_text(schema):
    name = TYPES[schema.get("type", "any")].__name__
    return f"list[{type_text(schema['items'])}]" if name == "list" and "items" in schema else name


def to_spec(function):
    needed = function["parameters"].get("required", ())
    args = [
        ArgSpec(
            name,
            type_text(each),
            each.get("description", ""),
            name in needed,
            enum=each.get("enum") or each.get("items", {}).get("enum"),
        )
        for name, each in function["parameters"]["properties"].items()
    ]
    name = function["name"].replace(".", "_")
    return ToolSpec(name, "echo", {}, function["description"], args, grade_w=1)


def plain(value):
    return (
        re.sub(r"[ ,./\-_*^]", "", value).lower().replace("'", '"')
        if isinstance(value, str)
        else value
    )


def dict_fits(value, accepted):
    return (
        isinstance(value, dict)
        and isinstance(accepted, dict)
        and all(
            key in accepted and plain(item) in map(plain, accepted[key])
            for key, item in value.items()
        )
        and all(key in value or "" in options for key, options in accepted.items())
    )


def value_fits(value, schema, accepted):
    wanted = TYPES[schema["type"]]
    value = float(value) if wanted is float and type(value) is int else value
    usual = next((type(option) for option in accepted if option != ""), wanted)
    if usual is not wanted:
        return type(value) in (wanted, usual) and value in accepted
    if type(value) is not wanted:
        return False
    if wanted is dict:
        return any(dict_fits(value, option) for option in accepted)
    if wanted is not list:
        return plain(value) in map(plain, accepted)
    item = TYPES[schema.get("items", {}).get("type", "any")]
    lists = [option or [] for option in accepted if len(option) == len(value)]
    if item is dict:
        return any(all(map(dict_fits, value, option)) for option in lists)
    return any(
        all(type(got) in (item, type(option[0])) for got in value)
        and list(map(plain, value)) == list(map(plain, option))
        for option in lists
    )


def is_right(calls, item, answer):
    if answer is None:
        return not calls
    ((name, accepted),) = answer["ground_truth"][0].items()
    if len(calls) != 1 or calls[0].tool != name.replace(".", "_"):
        return False
    schema = next(each for each in item["function"] if each["name"] == name)["parameters"]
    args = calls[0].args
    return (
        all(key in args for key in schema.get("required", ()))
        and all(key in args or "" in options for key, options in accepted.items())
        and all(
            key in accepted and value_fits(value, schema["properties"][key], accepted[key])
            for key, value in args.items()
        )
    )


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--each", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--skip", type=int, default=0, help="start this far into the shuffled items"
    )
    parser.add_argument("--model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty):
        service = LackpyService(model=options.model)
        service.toolbox.register_provider(Echo())
        for category in ("simple", "multiple", "irrelevance"):
            items = read_lines(options.folder / f"{category}.jsonl")
            answers = {
                each["id"]: each
                for each in read_lines(options.folder / "answers" / f"{category}.jsonl")
            }
            random.Random(options.seed).shuffle(items)
            items, right = items[options.skip :][: options.each], 0
            for item in items:
                specs = [to_spec(function) for function in item["function"]]
                for spec in specs:
                    service.toolbox.register_tool(spec)
                intent = item["question"][0][-1]["content"]
                outcome = service.execute_intent(intent, [spec.name for spec in specs], fresh=True)
                verdict = is_right(
                    [step.call for step in outcome.steps], item, answers.get(item["id"])
                )
                right += verdict
                print(
                    "right" if verdict else "wrong", item["id"], repr(outcome.program), flush=True
                )
            print(f"{category}: {right} of {len(items)}", flush=True)


if __name__ == "__main__":
    main()
