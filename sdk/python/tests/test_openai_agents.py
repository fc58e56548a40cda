import asyncio
from datetime import date

from agents import Agent, RunConfig, RunContextWrapper, Runner, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from wasm_exec.adapters.openai_agents import code_mode

COUNT = {"code": "globalThis.n = (globalThis.n ?? 0) + 1", "session": "main"}
IMAGE = "mcp.emit({type: 'image', mimeType: 'image/png', data: 'AP8='})"


def run(tools, name, arguments, user="ann"):
    """A model that makes one call."""
    model = ScriptedModel([[function_call(name, arguments, call_id="1")], [assistant_message("done")]])
    agent, config = Agent(name="shop", model=model, tools=tools), RunConfig(tracing_disabled=True)
    result = asyncio.run(Runner.run(agent, "go", context=user, run_config=config))
    return result.interruptions or result.new_items[1].output


def test_a_script_calls_tools_with_the_runs_context():
    @function_tool
    def orders(context: RunContextWrapper[str], since: date, limit: int = 2) -> dict:
        return {"user": context.context, "year": since.year, "limit": limit}

    @function_tool(failure_error_function=lambda _, error: f"sorry: {error}")
    async def stock() -> int:
        raise ValueError("sold out")

    tools = code_mode([orders, stock], server="shop")
    code = """
        const found = await servers.shop.orders({since: '2026-01-02'});
        [...Object.values(found), await servers.shop.stock().catch(e => e.name + ' ' + e.message)].join()
    """
    for user in "ann", "bo":
        assert run(tools, "execute_code", {"code": code}, user) == f"{user},2026,2,ToolError sorry: sold out"
    assert run(tools, "execute_code", {"code": IMAGE})[1].image_url == "data:image/png;base64,AP8="
    assert run([stock], "stock", {}) == "sorry: sold out"


def test_nothing_runs_without_the_approval_that_it_needs():
    ran = []

    @function_tool(needs_approval=True)
    def refund() -> None:
        ran.append("refund")

    @function_tool(is_enabled=lambda *_: False)
    def hidden() -> None:
        ran.append("hidden")

    tools = code_mode([refund, hidden])
    for name in "refund", "hidden":
        assert "no tool" in run(tools, "execute_code", {"code": f"await servers.tools.{name}()"})
    assert ([asked.name for asked in run(tools, "refund", {})], ran) == (["refund"], [])


def test_each_run_has_its_own_sessions():
    tools = code_mode([])
    for _ in range(2):
        calls = [[function_call("execute_code", COUNT, call_id=id)] for id in "ab"]
        agent = Agent(name="shop", model=ScriptedModel([*calls, [assistant_message("done")]]), tools=tools)
        result = asyncio.run(Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True)))
        assert result.new_items[3].output == "2"
