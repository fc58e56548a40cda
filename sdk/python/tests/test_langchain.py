import asyncio
from datetime import date

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from wasm_exec.adapters.langchain import code_mode

COUNT = {"code": "globalThis.n = (globalThis.n ?? 0) + 1", "session": "main"}
IMAGE = "mcp.emit({type: 'image', mimeType: 'image/png', data: 'AP8='})"


class Model(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def run(tools, name, arguments, user="ann", middleware=(), is_async=False):
    """A model that makes one call."""
    model = Model(messages=iter([AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "1"}]), "done"]))
    agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    given = {"input": {"messages": ["go"]}, "config": {"configurable": {"thread_id": "1"}}, "context": {"user": user}}
    state = asyncio.run(agent.ainvoke(**given)) if is_async else agent.invoke(**given)
    return state.get("__interrupt__") or state["messages"][2].content


def test_a_script_calls_tools_with_the_runs_context():
    @tool
    def orders(since: date, runtime: ToolRuntime[dict], limit: int = 2) -> dict:
        """The user's orders."""
        return {"user": runtime.context["user"], "year": since.year, "limit": limit}

    @tool
    async def stock() -> int:
        """How many are left."""
        raise ToolException("sold out")

    stock.handle_tool_error = True
    tools = code_mode([orders, stock], middleware=[], server="shop")
    code = """
        const found = await servers.shop.orders({since: '2026-01-02'});
        [...Object.values(found), await servers.shop.stock().catch(e => e.message)].join()
    """
    for user, is_async in ("ann", False), ("bo", True):
        assert (
            run(tools, "execute_code", {"code": code}, user, is_async=is_async)
            == f"{user},2026,2,ToolException: sold out"
        )
    assert "orders" in run(tools, "list_mcp_tools", {})
    assert run(tools, "execute_code", {"code": IMAGE})[1]["base64"] == "AP8="


def test_nothing_runs_without_the_approval_that_it_needs():
    ran = []

    @tool
    def refund() -> None:
        """Pays back."""
        ran.append("refund")

    @tool
    def pay() -> None:
        """Pays."""
        interrupt("Pay?")
        ran.append("pay")

    middleware = [HumanInTheLoopMiddleware({"refund": True})]
    tools = code_mode([refund, pay], middleware=middleware)
    assert "no tool" in run(tools, "execute_code", {"code": "await servers.tools.refund()"}, middleware=middleware)
    assert "ask a person" in run(tools, "execute_code", {"code": "await servers.tools.pay()"}, middleware=middleware)
    [asked] = run(tools, "refund", {}, middleware=middleware)
    assert (asked.value["action_requests"][0]["name"], ran) == ("refund", [])


def test_each_thread_or_else_each_run_has_its_own_sessions():
    tools = code_mode([], middleware=[])

    def count_twice(**configurable):
        calls = [AIMessage("", tool_calls=[{"name": "execute_code", "args": COUNT, "id": id}]) for id in "ab"]
        agent = create_agent(Model(messages=iter([*calls, "done"])), tools)
        return agent.invoke({"messages": ["go"]}, {"configurable": configurable})["messages"][-2].content

    assert [count_twice(), count_twice()] == ["2", "2"]
    assert [count_twice(thread_id=thread) for thread in ("ann", "bo", "ann")] == ["2", "2", "4"]
