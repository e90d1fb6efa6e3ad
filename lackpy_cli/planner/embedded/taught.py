"""Have the local model find the saved program that answers a request, in whatever words."""

import re
from collections.abc import Sequence

from lackpy_cli.planner import saved
from lackpy_cli.planner.embedded import grammars, prompts, relevance, views
from lackpy_cli.planner.embedded.sureness import Asker, NoTool
from lackpy_cli.planner.request import Request
from lackpy_cli.planner.saved import Saved

NEAR, NEAREST, LISTED = 0.45, 2, 16
"""How like the request a program must be to be near, and how many are judged or listed."""
SAME = 0.1
"""The least product of the three probabilities that two requests are the same."""


def find(programs: Sequence[Saved], request: Request, ask: Asker) -> tuple[str, list[Saved]]:
    """The call of the program that does just what is asked, if one does; and those near it."""
    texts = [each.request for each in programs]
    meanings = relevance.similarities(request.text, texts) if texts else []
    scores = [max(m, request.overlap(text)) for m, text in zip(meanings, texts, strict=True)]
    ranked = sorted(zip(scores, programs, strict=True), key=lambda pair: -pair[0])
    near = [each for score, each in ranked[:NEAREST] if score >= NEAR]
    candidates = near or _chosen([each for _, each in ranked[:LISTED]], request, ask)
    judged = [_judged(each, request, ask) for each in candidates if each.tool]
    sameness, call = max(judged, default=(0, ""))
    return call if sameness >= SAME else "", near


def _chosen(programs: Sequence[Saved], request: Request, ask: Asker) -> list[Saved]:
    """The encoder knows only English, and the model knows more."""
    named = {each.tool.spec.name: each for each in programs if each.tool}
    if not named:
        return []
    listing = "".join(f"{name}: {named[name].request}\n" for name in sorted(named))
    text = "\n".join([*views.asked(request), "Function:"])
    name = ask([prompts.READS, f"{listing}\n"], text, grammars.choice(["none", *named])).text
    return [named[name]] if name in named else []


def _judged(program: Saved, request: Request, ask: Asker) -> tuple[float, str]:
    """How likely a program is what was asked for, and its call for the request."""
    call = _call(program, request, ask)
    found = saved.called_by(call, [program])
    its, asked = program.asked_with(found[1]) if found else "", " ".join(request.text.split())
    if not found or not set(request.numbers) <= set(re.findall(r"\d+", its)):
        return 0, call
    # Asked in one way alone, the model overlooks a condition that only the saved request has.
    questions = (
        (prompts.SAME_REQUEST, f"A: {its}\nB: {asked}\nSame:", "yes", "no"),
        (prompts.SAME_REQUEST, f"A: {asked}\nB: {its}\nSame:", "yes", "no"),
        (prompts.DIFFERENCE, f"A: {asked}\nB: {its}\nDifference:", "none", "only"),
    )
    sameness = 1.0
    for question in questions:
        if sameness >= SAME:
            sameness *= ask.weigh(*question)
    return sameness, call


def _call(program: Saved, request: Request, ask: Asker) -> str:
    assert program.tool is not None
    spec = program.tool.spec
    if not spec.args:
        return f"{spec.name}()"
    prefixes = [prompts.CALLS, f"{views.function(spec, None, request)}\n"]
    text = "".join(f"# {line}\n" for line in views.asked(request))
    try:
        return ask(
            prefixes, f"{text}answer =", grammars.python([spec], one_call=True), is_shared=False
        ).text
    except NoTool:
        return ""
