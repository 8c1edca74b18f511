"""A model that plays a script, in the two APIs that Claude Code and Codex speak."""

import json
import secrets

from infra.local.servers import Reply


class ScriptedModel:
    """Each step is a text to end a turn with, or a tool's name and its input."""

    def __init__(self, steps):
        self.steps = list(steps)
        # Those of the conversation itself, without a client's side requests for titles and the like.
        self.requests = []

    def __call__(self, request):
        path = request.target.partition("?")[0]
        if request.method != "POST" or not path.endswith(("/messages", "/responses")):
            return Reply(404, b"{}")
        body, step = json.loads(request.body), "OK"
        if body.get("tools"):
            self.requests.append(body)
            step = self.steps.pop(0) if self.steps else "Off script."
        events = _messages(step) if path.endswith("/messages") else _responses(step)
        stream = "".join(
            f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n" for name, data in events
        )
        return Reply(200, stream.encode(), {"content-type": "text/event-stream"})


def _messages(step):
    id, usage = secrets.token_hex(8), {"input_tokens": 1, "output_tokens": 1}
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield "message_start", {"message": message | {"usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def _responses(step):
    id = secrets.token_hex(8)
    if isinstance(step, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
    elif isinstance(step[1], str):
        item = {"type": "custom_tool_call", "call_id": id, "name": step[0], "input": step[1]}
    else:
        namespace, _, name = step[0].rpartition(".")
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(step[1])}
        item |= {"namespace": namespace} if namespace else {}
    yield "response.created", {"response": {"id": f"resp_{id}"}}
    yield "response.output_item.done", {"item": item}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield "response.completed", {"response": {"id": f"resp_{id}", "usage": usage}}
