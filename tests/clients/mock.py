"""A model server on loopback that speaks four APIs, and answers from a script.

It is also the clients' proxy, and refuses to be one: so a request for any other host ends here, and is listed.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_IN, TOKENS_OUT = 1000, 50
_RESULT = re.compile(
    r'"type": "(tool_result|function_call_output|custom_tool_call_output)"|"role": "tool"|"functionResponse"'
)


def anthropic(request, text, call):
    block = (
        {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        if call
        else {"type": "text", "text": ""}
    )
    delta = {"type": "input_json_delta", "partial_json": call["json"]} if call else {"type": "text_delta", "text": text}
    message = {
        "id": f"msg_{len(request['messages'])}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
    }
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(request, text, call):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if call and isinstance(call["arguments"], str):
        item = {"type": "custom_tool_call", "call_id": call["id"], "name": call["name"], "input": call["arguments"]}
    elif call:
        item = {"type": "function_call", "call_id": call["id"], "name": call["name"], "arguments": call["json"]}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def gemini(request, text, call):
    part = {"functionCall": {"name": call["name"], "args": call["arguments"]}} if call else {"text": text}
    usage = {
        "promptTokenCount": TOKENS_IN,
        "candidatesTokenCount": TOKENS_OUT,
        "totalTokenCount": TOKENS_IN + TOKENS_OUT,
    }
    return [
        {
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
    ]


def chat(request, text, call):
    message = {"role": "assistant", "content": text}
    if call:
        function = {"name": call["name"], "arguments": call["json"]}
        message["tool_calls"] = [{"index": 0, "id": call["id"], "type": "function", "function": function}]
    choice = {"index": 0, "delta" if request.get("stream") else "message": message}
    choice["finish_reason"] = "tool_calls" if call else "stop"
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    kind = "chat.completion.chunk" if request.get("stream") else "chat.completion"
    return [{"id": "c", "object": kind, "created": 1, "model": request["model"], "choices": [choice], "usage": usage}]


APIS = {"/messages": anthropic, "/responses": responses, "enerateContent": gemini, "/chat/completions": chat}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        api = next((api for ending, api in APIS.items() if self.path.partition("?")[0].endswith(ending)), None)
        if api is None or not self.path.startswith("/"):
            return self.do_GET()
        request = json.loads(body)
        self.server.requests.append(request)
        if self.server.limited:
            error = {"type": "rate_limit_error", "code": 429, "message": "Rate limit reached."}
            return self.reply(429, "application/json", json.dumps({"type": "error", "error": error}))
        events = api(request, *self.next_step(request))
        if not (request.get("stream") or "alt=sse" in self.path):
            return self.reply(200, "application/json", json.dumps(events[0]))
        stream = ""
        for event in events:
            stream += (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        return self.reply(200, "text/event-stream", stream + "data: [DONE]\n\n" * (api is chat))

    def next_step(self, request):
        """The text or the tool call that follows from how far the conversation has come."""
        seen = json.dumps(request)
        scratch = re.search(r"(?<![\w.])(/private)?/tmp/hillstep-\w{8}", seen)  # not Gemini's .gemini/tmp/...
        script = self.server.script(scratch[0] if scratch else ".")
        if isinstance(script[0], str):
            return next((text for text in script if json.dumps(text.strip())[1:-1] not in seen), "Done."), None
        done = len(_RESULT.findall(seen))
        if done >= len(script) or script[done][0] not in seen:
            return "Done.", None
        name, arguments = script[done]
        return "", {"id": f"call{done:05}", "name": name, "arguments": arguments, "json": json.dumps(arguments)}

    def do_GET(self):
        if not self.path.startswith("/"):
            self.server.elsewhere.add(self.path)
        self.reply(404, "application/json", "{}")

    do_CONNECT = do_HEAD = do_GET

    def reply(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(script, limited=False):
    """`script(scratch)` gives the model's answers in order: tool calls, or texts."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.limited = script, limited
        server.requests, server.elsewhere, server.url = [], set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
