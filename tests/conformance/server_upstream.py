"""The tools that the suite's server scenarios call by name. wasm-exec exposes them, so each passes through it."""

import json
import sys
import time

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TEXT = {"type": "text", "text": "Done: state-ok"}
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png", "annotations": {"priority": 0.5}}
AUDIO = {"type": "audio", "data": "UklGRiQAAABXQVZF", "mimeType": "audio/wav"}
RESOURCE = {"type": "resource", "resource": {"uri": "test://note", "mimeType": "text/plain", "text": "A note"}}
PLAIN = {"type": "string", "enum": ["a", "b"]}
TITLED = [{"const": "a", "title": "A"}, {"const": "b", "title": "B"}]
NAME = {"name": {"type": "string"}}

RESULTS = {
    "test_simple_text": {"content": [TEXT]},
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [AUDIO]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [TEXT, IMAGE, RESOURCE]},
    "test_error_handling": {"content": [TEXT], "isError": True},
    "test_tool_with_progress": {"content": [TEXT]},
}
QUESTIONS = {
    "test_elicitation": [{"username": {"type": "string"}, "email": {"type": "string"}}],
    "test_elicitation_sep1034_defaults": [
        {
            "name": {"type": "string", "default": "John Doe"},
            "age": {"type": "integer", "default": 30},
            "score": {"type": "number", "default": 95.5},
            "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
            "verified": {"type": "boolean", "default": True},
        }
    ],
    "test_elicitation_sep1330_enums": [
        {
            "untitledSingle": PLAIN,
            "titledSingle": {"type": "string", "oneOf": TITLED},
            "legacyEnum": PLAIN | {"enumNames": ["A", "B"]},
            "untitledMulti": {"type": "array", "items": PLAIN},
            "titledMulti": {"type": "array", "items": {"anyOf": TITLED}},
        }
    ],
    "test_streaming_elicitation": [NAME],
    "test_input_required_result_elicitation": [NAME],
    "test_input_required_result_request_state": [{"ok": {"type": "boolean"}}],
    "test_input_required_result_multi_round": [NAME, {"color": {"type": "string"}}],
    "test_input_required_result_tampered_state": [NAME],
}
CACHING = {"ttlMs": 60_000, "cacheScope": "private"}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def call(params):
    name, asked = params["name"], int(params.get("requestState", 0))
    if name == "test_tool_with_progress":
        for done in 0, 50, 100:
            progress = {"progressToken": params["_meta"]["progressToken"], "progress": done, "total": 100}
            send(method="notifications/progress", params=progress)
            time.sleep(0.05)
    if asked < len(QUESTIONS.get(name, [])):
        form = {"message": "Who?", "requestedSchema": {"type": "object", "properties": QUESTIONS[name][asked]}}
        requests = {"form": {"method": "elicitation/create", "params": form}}
        return {"resultType": "input_required", "inputRequests": requests, "requestState": str(asked + 1)}
    return RESULTS.get(name, {"content": [TEXT]})


# It speaks only 2026-07-28, where a question names its call: the suite leaves some unanswered.
for line in sys.stdin:
    match json.loads(line):
        case {"method": "server/discover", "id": request_id}:
            result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}} | CACHING
        case {"method": "tools/list", "id": request_id}:
            schema = {"type": "object"}
            tools = [{"name": name, "description": name, "inputSchema": schema} for name in RESULTS | QUESTIONS]
            result = {"tools": tools} | CACHING
        case {"method": "tools/call", "id": request_id, "params": params}:
            result = call(params)
        case {"id": request_id}:
            refusal = {"code": -32022, "message": "Unsupported version", "data": {"supported": ["2026-07-28"]}}
            send(id=request_id, error=refusal)
            continue
        case _:
            continue
    send(id=request_id, result={"resultType": "complete"} | result)
