from datetime import date

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel
from wasm_exec.adapters.pydantic_ai import code_mode

COUNT = {"code": "globalThis.n = (globalThis.n ?? 0) + 1", "session": "main"}
IMAGE = "mcp.emit({type: 'image', mimeType: 'image/png', data: 'AP8='})"


def run(toolset, name, arguments, user="ann"):
    """A model that makes one call."""
    replies = []

    def model(messages, _):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart(name, arguments)])
        replies.append(messages[-1].parts[0].content)
        return ModelResponse([TextPart("done")])

    agent = Agent(FunctionModel(model), toolsets=[toolset], deps_type=str, output_type=[str, DeferredToolRequests])
    output = agent.run_sync("go", deps=user).output
    return replies[0] if replies else output


def test_a_script_calls_tools_with_the_runs_context():
    def orders(ctx: RunContext[str], since: date, limit: int = 2) -> dict:
        return {"user": ctx.deps, "year": since.year, "limit": limit}

    async def stock() -> int:
        raise ModelRetry("sold out")

    toolset = code_mode([orders, stock], server="shop")
    code = """
        const found = await servers.shop.orders({since: '2026-01-02'});
        [...Object.values(found), await servers.shop.stock().catch(e => e.message)].join()
    """
    for user in "ann", "bo":
        assert run(toolset, "execute_code", {"code": code}, user) == f"{user},2026,2,ModelRetry: sold out"
    assert run(toolset, "execute_code", {"code": IMAGE})[1].data == b"\0\xff"


def test_nothing_runs_without_the_approval_that_it_needs():
    ran = []

    def refund() -> None:
        ran.append("refund")

    def pay(ctx: RunContext[str]) -> None:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        ran.append("pay")

    toolset = code_mode([Tool(refund, requires_approval=True), pay])
    assert "no tool" in run(toolset, "execute_code", {"code": "await servers.tools.refund()"})
    assert "needs approval" in run(toolset, "execute_code", {"code": "await servers.tools.pay()"})
    assert [call.tool_name for call in run(toolset, "refund", {}).approvals] == ["refund"]
    assert ran == []


def test_a_tool_that_is_hidden_from_a_run_is_hidden_from_its_scripts():
    async def for_ann(ctx, definition):
        return definition if ctx.deps == "ann" else None

    toolset = code_mode([Tool(lambda: 7, name="secret", prepare=for_ann)])
    assert run(toolset, "execute_code", {"code": "await servers.tools.secret()"}, "ann") == "7"
    assert "no tool" in run(toolset, "execute_code", {"code": "await servers.tools.secret()"}, "bo")


def test_each_conversation_has_its_own_sessions():
    def model(messages, _):
        last = messages[-1].parts[0]
        return ModelResponse(
            [ToolCallPart("execute_code", COUNT) if last.content == "go" else TextPart(last.content[0])]
        )

    agent = Agent(FunctionModel(model), toolsets=[code_mode([])])
    first = agent.run_sync("go")
    other, followed = agent.run_sync("go"), agent.run_sync("go", message_history=first.all_messages())
    assert (first.output, other.output, followed.output) == ("1", "1", "2")
