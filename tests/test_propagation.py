"""A rehearsal rewrites a program. What is known must come out as in Python, and what is not must
neither fail the rehearsal nor be planned as a value that the real run does not send."""

import copy

import pytest
from support import tool

RECORD = {"id": 7, "name": "a b", "tags": ["x", "y"], "at": "2024-05-06", "pairs": [[1, 2]]}
TOOLS = f"""
def create(): return {RECORD}
def send(value): return value
"""
IMPORTS = "import base64, collections, copy, datetime, functools, itertools, json, math, re\n"
PROGRAMS = [
    "out = r['id'] * 2 + 1 - -r['id'] // 2",
    "out = 1 < r['id'] <= 7 and r['name'] is not None",
    "out = [t.upper() for t in r['tags'] if t != 'x']",
    "out = {k: v for k, v in r.items() if isinstance(v, int)}",
    "out = {r['name']: 1}",
    "out = [a + b for a, b in r['pairs']]",
    "out = [a + b for a, b in [r['pairs'][0]]]",
    "out = sum(x['id'] for x in [r, r])",
    "out = any(t == 'y' for t in r['tags'])",
    "out = all(x['id'] for x in [r])",
    "out = next((x['name'] for x in [r] if x['id'] > 9), 'none')",
    "out = sorted(r['tags'], key=str.upper, reverse=True)",
    "d = {'a': r['id'], 'b': 1}\nout = sorted(d, key=d.get)",
    "d = {'a': r['id'], 'b': 1}\nout = max(d, key=lambda k: d[k])",
    "out = list(map(str.upper, r['tags']))",
    "out = list(map(str.upper, [r['name']]))",
    "out = list(map(int, [r['id']]))",
    "out = list(map(lambda x: x['id'] + 1, [r]))",
    "out = list(filter(lambda x: x['id'] > 9, [r]))",
    "out = list(filter(None, [r.get('none')]))",
    "out = dict(zip('ab', [r['id'], 2]))",
    "out = len(r['tags']) + len([r])",
    "out = len(f\"#{r['id']}\")",
    "out = f\"{r['name']!r} {r['id']:>{4}} {r['tags']}\"",
    "out = '{n} {0:03d}'.format(r['id'], n=r['name'])",
    "out = '%s-%s' % (r['id'], r['name'])",
    "out = '%(id)s' % r",
    "out = r['id'] + r['id']",
    "out = r['tags'] + ['z']",
    "out = 'n=N'.replace('N', r['name'])",
    "out = json.loads(json.dumps(r))['id']",
    "out = json.dumps({'n': r['name'], 't': r['tags']}, indent=1)",
    "out = base64.b64encode(r['name'].encode()).decode()",
    "out = re.sub('a', lambda m: m.group().upper(), r['name'])",
    "m = re.match('(a)', r['name'])\nout = m.group(1) if m else None",
    "out = datetime.date.fromisoformat(r['at']).year",
    "out = math.floor(r['id'] / 2)",
    "out = collections.Counter(r['tags'])['x']",
    "out = functools.reduce(lambda a, b: a + b, [r['id'], 1])",
    "out = list(itertools.chain(r['tags'], 'z'))",
    "out = copy.deepcopy([r])[0]['id']",
    "out = [*r['tags'], 1]",
    "out = dict(r, id=1)['name']",
    "out = {**r, 'id': 1}",
    "out = r | {'id': 1}",
    "out = ['p', 'q'][r['id'] % 2]",
    "out = {7: 'seven'}.get(r['id'], 'other')",
    "out = r['name'].split()[-1][:1]",
    "a, *b = r['tags']\nout = [a, b]",
    "a, b = r['id'], 2\nout = a + b",
    "(a, b), c = r['tags'], 1\nout = a",
    "out = 0\nfor t in r['tags']:\n    if t == 'y': break\n    out += 1",
    "out = 0\nwhile out < r['id']: out += 2",
    "out = 'ids:'\nfor x in [r, r]: out += f\" {x['id']}\"",
    "out = []\nalias = out\nalias += [r['id']]",
    "out = []\nout.extend(r['tags'])\nout.append(1)",
    "out = [r['id'], 1]\nout.sort()",
    "out = {'n': 1}\nout['n'] += r['id']\nout.update(m=r['name'])",
    "out = {}\nout.setdefault('k', []).append(r['id'])",
    "out = {}\nout.update(r)\ndel out['tags']",
    "r['id'] = 1\nout = r",
    "out = r.pop('id')",
    "out = {1, 2}\nout |= {r['id']}\nout = sorted(out)",
    "out = 'small'\nif r['id'] > 9: pass\nelif r['id'] > 5: out = 'middle'",
    "try: out = int(r['name'])\nexcept ValueError: out = -1",
    "match r:\n    case {'id': 7, 'name': out}: pass\n    case _: out = None",
    "out = (n := r['id']) + n",
    "out = [y for x in [r] if (y := x['id'])]",
    "def f(x, *rest, k=1):\n    if x['id'] > 1: return k\n    return 0\nout = f(r, k=5)",
    "def f(id, **rest): return id\nout = f(**r)",
    "n = 0\ndef bump(x):\n    global n\n    n += x['id']\nbump(r)\nout = n",
    "f = lambda x: x['id'] or 0\nout = f(r)",
    "from dataclasses import dataclass\n@dataclass\nclass P:\n    n: int\nout = P(r['id']).n + 1",
    "class P:\n    def __init__(self, n): self.n = n\n    def get(self): return self.n\n"
    "out = P(r['id']).get()",
    "out = [a + c for (a, b), c in [(r['pairs'][0], 1)]]",
    "rows = [r, r]\nout = [i for i, x in enumerate(rows) if x['id']]",
    "out = []\nfor name, x in zip('ab', [r, r]): out.append(f\"{name}{x['id']}\")",
    "out = only([r])['id']",
    "out: list[int] = [r['id']]\nprint(out, end='')",
]


@pytest.mark.parametrize("code", PROGRAMS)
def test_what_is_planned_is_what_is_sent(project, code):
    project.write("m.py", TOOLS)
    project.declare(
        tool("create", "python", {"module": "m", "function": "create"}, grade_w=3),
        tool(
            "send",
            "python",
            {"module": "m", "function": "send"},
            [{"name": "value", "type": "Any"}],
            grade_w=3,
        ),
    )
    service, scope, asked = project.service(), {"r": copy.deepcopy(RECORD), "only": max}, []
    exec(IMPORTS + code, scope)

    known = service.execute(f"{IMPORTS}create()\nr = {RECORD}\n{code}\nsend(out)", dry_run=True)
    assert known.error is None
    assert known.plan.calls[1].args == {"value": scope["out"]}

    outcome = service.execute(
        f"{IMPORTS}r = create()\n{code}\nsend(out)", approve=lambda plan: asked.append(plan) or 1
    )
    assert (outcome.error, outcome.output) == (None, scope["out"])
    assert [plan.partial for plan in asked] == [False]
