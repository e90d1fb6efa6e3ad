"""The short questions that the local model is asked before and after it writes a program."""

import math
import re
from typing import NamedTuple

from lackpy_cli.call.secrets import mask
from lackpy_cli.catalog.search import split_words, terms
from lackpy_cli.errors import PlannerError
from lackpy_cli.planner import grammars, pick, prompts, schema, scope
from lackpy_cli.planner.models.prompt import Completer, Completion, Prompt
from lackpy_cli.planner.words import TAKING_AWAY, Request, deletes
from lackpy_cli.program.signatures import one_line, stubs
from lackpy_cli.spec.specs import ToolSpec

DOUBT = 0.3
"""It declines when the model gives declining at least this probability."""
FORCED = math.log(0.02)
"""A word this unlikely was written only because the grammar ruled out the model's own."""
MEANT = math.log(0.5)
"""A word this likely is the model's own, whatever was written in its place."""
SAME_CHANGE = 0.2
"""The least probability, by the model, that what was chosen is what was asked for."""


class Action(NamedTuple):
    reads: list[str]
    changes: list[str]


def ask(model: Completer, prefixes: list[str], text: str, grammar: str) -> Completion:
    answer = model.complete(Prompt(tuple(mask(prefixes)), mask(text), grammar))
    if not answer.finished:
        raise PlannerError(f"the model did not finish its answer: {answer.text}")
    return answer


def chance(word: str, answer: Completion) -> float:
    """The probability that the model gave a word at the start of its answer."""
    alternatives = answer.tokens[0].alternatives.items()
    return sum(math.exp(logprob) for text, logprob in alternatives if text.strip() == word)


def wants_other_name(answer: Completion) -> bool:
    """Whether the grammar kept the model from a name, so that it had to take another."""
    for token in answer.tokens:
        meant, logprob = max(token.alternatives.items(), key=lambda pair: pair[1])
        word = meant.strip(" ._")
        is_name = word.isalpha() and not word.isupper() and word not in ("as", "id")
        is_lost = logprob > MEANT and word.lower() not in answer.text.lower()
        if is_name and token.logprob < logprob and (token.logprob < FORCED or is_lost):
            return True
    return False


def keywords(specs: list[ToolSpec], request: Request, model: Completer) -> str:
    """The request in the catalog's own words, which is how synonyms are found."""
    words = pick.vocabulary(specs)
    prefixes = [prompts.KEYWORDS, f" {' '.join(words)}\n\n"]
    text = f"Request: {request.text}\nKeywords:"
    return ask(model, prefixes, text, grammars.keywords(words)).text


def find_scope(spec: ToolSpec, request: Request, model: Completer) -> dict[str, str]:
    """Nothing, unless the request gives a different word for each argument."""
    text = f"# Request: {request.text}\nanswer ="
    grammar = grammars.scope(spec, scope.candidates(request))
    answer = ask(model, [prompts.CALLS, f"{stubs([spec])}\n\n"], text, grammar)
    words = re.findall(r'"(.*?)"', answer.text)
    if len(set(words)) < len(spec.args):
        return {}
    return dict(zip(spec.arg_names, words, strict=True))


def choose_action(
    specs: list[ToolSpec],
    request: Request,
    model: Completer,
    *,
    choose_reads: bool,
    is_shared: bool,
) -> Action:
    """`is_shared` says that other requests will list the same tools, so their state is saved."""
    reads = [spec.name for spec in specs if spec.read_only]
    changing = {spec.name: spec for spec in specs if not spec.read_only}
    listing = "".join(_listed(spec, request) for spec in specs) + "\n"
    prefixes, text = [prompts.ACTIONS, listing], f"Request: {request.without_messages}\nAnswer:"
    if not is_shared:
        text = prefixes.pop() + text
    changes = None if request.is_question else list(changing)
    listers = [spec.name for spec in specs if pick.lists(spec)]
    grammar = grammars.action(reads if choose_reads else [], changes, listers)
    answer = ask(model, prefixes, text, grammar)
    if answer.text.startswith("question") and _is_order(request, changes or [], answer):
        # With a condition in it, an order looks much like a question to a small model.
        answer = ask(model, prefixes, text, grammars.action(None, changes, listers))
    kind, *names = _meant_names(answer)
    if kind == "question":
        return Action([name for name in names if name != "none"], [])
    chosen = [changing[name] for name in names if name in changing]
    if not chosen:
        raise PlannerError("no tool of the kit makes this change")
    _confirm_changes(chosen, request, model)
    return Action([], [spec.name for spec in chosen])


def _is_order(request: Request, changes: list[str], answer: Completion) -> bool:
    """It opens with a changing tool's whole name, or with its verb and the model is torn."""
    names = [split_words(name) for name in changes]
    if any(len(name) > 1 and request.words[: len(name)] == name for name in names):
        return True
    has_verb = any(name[0] in request.words[:2] for name in names)
    return has_verb and chance("change", answer) > DOUBT


def _listed(spec: ToolSpec, request: Request) -> str:
    names = [arg.name for arg in schema.shown_arguments(spec, request)]
    if spec.read_only:
        names = [arg.name for arg in spec.args if arg.required]
    arguments = f"({', '.join(names)})" if names else ""
    return f"{spec.name}{arguments}: {_purpose(spec)}\n"


def _purpose(spec: ToolSpec) -> str:
    return one_line(spec.summary.partition(". ")[0], 100)


def _meant_names(answer: Completion) -> list[str]:
    """After a name the model may want to go on with an argument, and be forced to a second name."""
    names, is_forced = [""], [False]
    for token in answer.tokens:
        if token.text == ",":
            names.append("")
            is_forced.append(False)
        else:
            is_forced[-1] |= not names[-1] and token.logprob < FORCED
            names[-1] += token.text.strip()
    later = [name for name, forced in zip(names[2:], is_forced[2:], strict=True) if not forced]
    return list(dict.fromkeys(names[:2] + later))


def _confirm_changes(chosen: list[ToolSpec], request: Request, model: Completer) -> None:
    for spec in chosen:
        reading = f"its best reading was {spec.name}, but"
        if deletes(spec.name) and not request.asks_to_delete:
            raise PlannerError(f"{reading} the request does not say to delete")
        if opposite := request.opposite_of(spec.name):
            raise PlannerError(f'{reading} the request says "{opposite}"')
        is_guess = not (deletes(spec.name) or _is_named(spec, request))
        if is_guess and _sameness(spec, request, model) < SAME_CHANGE:
            raise PlannerError(f"{reading} that seems to be another change")


def _is_named(spec: ToolSpec, request: Request) -> bool:
    """It says the tool's verb, or two words of its name, and no word that takes them back."""
    said, name = set(terms(request.without_messages)), terms(spec.name)
    if said & TAKING_AWAY - set(terms(f"{spec.name} {spec.summary}")):
        return False
    verbs = {*terms(spec.summary)[:1], *name[:1]}
    return bool(said & verbs) or len(said & set(name)) > 1


def _sameness(spec: ToolSpec, request: Request, model: Completer) -> float:
    text = f"Request: {request.text}\nFunction: {_purpose(spec) or spec.name}\nSame action:"
    answer = ask(model, [prompts.SAME_ACTION], text, grammars.YES_OR_NO)
    yes, no = chance("yes", answer), chance("no", answer)
    return yes / (yes + no) if yes else 0
