"""Get a program from a chat model: SQL or Python, repaired from its errors."""

import re
from typing import Any

from lackpy_cli.call.notices import working
from lackpy_cli.catalog.kits import Kit
from lackpy_cli.errors import PlannerError, ProgramError
from lackpy_cli.planner import pick, prompts, schema
from lackpy_cli.planner.models.remote import Chat
from lackpy_cli.planner.replies import is_undeclared
from lackpy_cli.planner.schema import Mismatch
from lackpy_cli.planner.trial import Trial
from lackpy_cli.planner.words import Request
from lackpy_cli.program.check import MODULES
from lackpy_cli.program.reads import ReadCache
from lackpy_cli.program.signatures import stubs

ATTEMPTS = 3
WHOLE_KIT, PICKED = 60, 40
"""The size up to which a kit is shown whole, and how many tools are picked from a larger one."""
REFUSAL = "CANNOT:"
INSTRUCTIONS = f"""\
You meet the user's request with the Python functions below, which are already defined.
- Give just what was asked for. Change nothing that was not asked for, and invent no value.
- A Python program's answer is the value of its last expression. It has no files and no network, \
and may import: {", ".join(MODULES)}.
- Only if no function has to do with the request, reply "{REFUSAL} " and the reason."""
IN_PYTHON = "Reply with one ```python block and nothing else."
IN_SQL = """\
Reply with one ```sql block and nothing else: one SQLite SELECT over those tables. To change \
something, call its function in the SELECT. Only where SQL cannot do it, reply with a ```python \
block. A LIST column equals each value that it holds. These examples are for other tables:
"""


def converse(request: Request, kit: Kit, model: Chat, reads: ReadCache, share_values: bool) -> str:
    trial = _fitted(request, kit, model, reads)
    messages = [{"role": "user", "content": request.text}]
    allowed = None
    for _ in range(ATTEMPTS):
        # The first answer fixes the action, so it is asked for with no text from a reply in view.
        system = _system(trial, with_values=share_values and allowed is not None)
        with working("Asking the model"):
            answer = model.reply(system, messages)
        code = _code_in(answer)
        changing = {name for name in _words(code) if name in kit and not kit[name].spec.read_only}
        allowed = changing if allowed is None else allowed
        try:
            if changing - allowed:
                raise ProgramError(f"a correction may not add {min(changing - allowed)}")
            return _accepted(code, trial)
        except ProgramError as error:
            failure, reading = error, code
        trial.survey()
        said = (
            failure.without_values
            if isinstance(failure, Mismatch) and not share_values
            else failure
        )
        messages += [
            {"role": "assistant", "content": answer},
            {"role": "user", "content": f"That failed: {said}\nReply with a corrected one."},
        ]
    raise PlannerError(
        f"the model wrote no working program in {ATTEMPTS} tries. Its last reading was\n"
        f"  {reading}\nbut {failure}"
    )


def _words(code: str) -> list[str]:
    return re.findall(r"\w+", code)


def _accepted(code: str, trial: Trial) -> str:
    if not re.match(r"(--.*\n|\s)*SELECT\s", code, re.IGNORECASE):
        return trial.accept_python(code)
    named = [table for name, table in trial.tables.items() if name in _words(code.lower())]
    trial.survey([source.spec.name for table in named for source in table.sources])
    return trial.accept_query(code)


def _fitted(request: Request, kit: Kit, model: Chat, reads: ReadCache) -> Trial:
    """A trial of as many tools as the model has room for. A server may cut a prompt in silence."""
    specs = [tool.spec for tool in kit.values()]
    if len(specs) > WHOLE_KIT:
        specs = pick.for_chat(specs, request, PICKED)
    while specs:
        trial = Trial(request, {spec.name: kit[spec.name] for spec in specs}, reads)
        trial.survey([spec.name for spec in specs if is_undeclared(spec)])
        if len(_system(trial, with_values=False)) + len(request.text) <= model.room:
            return trial
        if len(specs) == 1:
            raise PlannerError(f"{specs[0].name} alone is too large for the model's context")
        specs = pick.for_chat(specs, request, len(specs) * 2 // 3)
    raise PlannerError("no tool has anything to do with this; name some with --kit")


def _system(trial: Trial, *, with_values: bool) -> str:
    specs = [tool.spec for tool in trial.kit.values()]
    parts = [INSTRUCTIONS, stubs(pick.trimmed(spec, trial.request) for spec in specs)]
    parts += [f"# {example['intent']}\n{example['code']}" for example in pick.examples(specs)]
    for spec in specs:
        if spec.name in trial.samples.replies and is_undeclared(spec):
            parts.append(f"# {spec.name} returns {_outline(trial.samples.replies[spec.name])}")
    if not trial.tables:
        return "\n\n".join([*parts, IN_PYTHON])
    tables = schema.describe(trial.tables, trial.request, with_values=with_values)
    if with_values:
        tables += schema.question(trial.request, trial.tables, [])
    examples = [
        f"{request.splitlines()[0]}\n```sql\n{query}\n```"
        for request, query in prompts.QUERY_EXAMPLES
        if query != "SELECT NULL;"
    ]
    parts += [f"The reading functions' records are also these tables:\n{tables}", IN_SQL]
    return "\n\n".join([*parts, *examples])


def _outline(value: Any) -> str:
    """A reply with types in place of its values."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_outline(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{_outline(value[0])}]" if value else "list"
    return "Any" if value is None else type(value).__name__


def _code_in(answer: str) -> str:
    answer = answer.rpartition("</think>")[2].strip()
    if answer.startswith("<think>") or answer.count("```") % 2:
        raise PlannerError("the model's answer was cut off before its end")
    if block := re.search(r"```[\w-]*[ \t]*\r?\n(.*?)```", answer, re.DOTALL):
        answer = block[1].strip()
    if answer.startswith(REFUSAL):
        raise PlannerError(f"the kit cannot do this: {answer.removeprefix(REFUSAL).strip()}")
    return answer
