"""What the planner's tests share: a vet's practice, and a chat model's replies."""

import json
import shutil

from support import SERVERS

CLINIC = """\
sources:
  - name: clinic
    provider: python
    provider_config: {module: clinic}
    overrides:
      "list_*": {grade_w: 1, effects_ceiling: 0}
      "get_*": {grade_w: 1, effects_ceiling: 0}
kits:
  desk: ["list_*", get_pet, rehome_pet, refund_bill]
"""


def open_clinic(project, more=""):
    shutil.copy(SERVERS / "clinic.py", ".")
    project.write("lackpy.yaml", CLINIC + more)


def says(text):
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return {"choices": [{"finish_reason": "stop", "message": {"content": text}}], "usage": usage}


def writes(code):
    language = "sql" if code.startswith(("SELECT", "WITH")) else "python"
    return says(f"Here it is:\n```{language}\n{code}\n```")


def calls(name, /, **arguments):
    call = {"id": "c1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"choices": [{"finish_reason": "tool_calls", "message": {"tool_calls": [call]}}]}


def use_model_at(web, monkeypatch):
    monkeypatch.setenv("LACKPY_MODEL", "openai:large")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{web.url}/v1/")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-abcdefgh")


def last_told(web):
    return web.seen[-1].json["messages"][-1]["content"]
