from __future__ import annotations

import enum
import io
import sqlite3
import uuid
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, SecretStr
from wasm_exec import Sandbox, tool
from wasm_exec._tools import tools_of

if TYPE_CHECKING:
    from collections import Counter

NAN = float("nan")


class Colour(enum.Enum):
    RED = "red"


class Metres(float):
    pass


class Line(BaseModel):
    model_config = ConfigDict(strict=True)
    due: date
    parts: list[Line] = []


class Account(BaseModel):
    user_id: int = Field(1, serialization_alias="userId")
    password: SecretStr = SecretStr("hunter2")
    anything: Any = None


@dataclass
class Blob:
    data: bytes


@pytest.fixture(scope="module")
def returning():
    values = []
    with Sandbox({"app": [tool(lambda: values.pop(), name="get")]}) as box:
        yield lambda value: values.append(value) or box.run("await servers.app.get()")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, None),
        ("[1]", "[1]"),
        ({"result": 1}, {"result": 1}),
        ((1, {2}, range(2)), [1, [2], [0, 1]]),
        (datetime(2026, 1, 2, 3, tzinfo=timezone.utc), "2026-01-02T03:00:00Z"),
        ([1e300, 0.1, True, HTTPStatus.OK, Metres(2.5)], [1e300, 0.1, True, 200, 2.5]),
        (timedelta(hours=1), "PT1H"),
        (Decimal("0.10"), "0.10"),
        (Blob(b"\xfb\xff"), {"data": "+/8="}),
        ([Colour.RED, PurePosixPath("a/b"), uuid.UUID(int=0)], ["red", "a/b", str(uuid.UUID(int=0))]),
        (Account(), {"userId": 1, "password": "**********", "anything": None}),
        ([iter([1]), {date(2026, 1, 2): 1, Colour.RED: 2, 3: 3}], [[1], {"2026-01-02": 1, "red": 2, "3": 3}]),
    ],
)
def test_results_become_json(returning, value, expected):
    report = returning(value)
    assert (report.error, report.value) == (None, expected)


def row_of(query):
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    row = database.execute(query).fetchone()
    database.close()
    return row


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    "value",
    [
        NAN,
        {"a": [float("inf")]},
        Decimal("NaN"),
        Account(anything={"a": [NAN]}),
        Account(anything=object()),
        object(),
        Blob,
        {(1, 2): 3},
        {1: "a", "1": "b"},
        ["\ud800"],
        CYCLE,
        io.BytesIO(b"a\nb"),
        row_of("select 1 as id, 2 as id"),
    ],
)
def test_what_json_cannot_hold_is_an_error(returning, value):
    report = returning(value)
    assert "its result cannot be JSON" in report.error.message
    assert len(report.unsettled) == 1


def test_arguments_arrive_as_their_declared_types():
    received, shared = [], []

    def take(line: Line, amount: Decimal, colour: Colour, pair: tuple[int, float], data: bytes, log: list = shared):
        received.extend([line, amount, colour, pair, data, log is shared])

    arguments = {"line": {"due": "2026-01-02"}, "amount": 0.1, "colour": "red", "pair": [1, 2], "data": "+/8="}
    with Sandbox({"app": [take]}) as box:
        assert box.run("await servers.app.take(mcp.input)", input=arguments).ok
        misspelt = arguments | {"line": {"due": "2026-01-02", "prats": []}}
        assert "prats" in box.run("await servers.app.take(mcp.input)", input=misspelt).error.message
        refused = box.run("await servers.app.take(mcp.input)", input=arguments | {"line": {"due": "soon"}})
    assert received == [Line(due=date(2026, 1, 2)), Decimal("0.1"), Colour.RED, (1, 2.0), b"\xfb\xff", True]
    assert "line.due" in refused.error.message
    assert (refused.calls[0].error, refused.unsettled) == ("invalid_arguments", [])


def test_parameters_may_have_any_name_and_a_field_as_default():
    def odd(schema: str, _id: int, model_config: int = Field(3, ge=1)) -> Counter[str]:
        return {"all": [schema, _id, model_config]}

    with Sandbox({"app": [odd]}) as box:
        assert box.run("await servers.app.odd({schema: 's', _id: 2})").value == {"all": ["s", 2, 3]}
        assert not box.run("await servers.app.odd({schema: 's', _id: 2, model_config: 0})").ok


@pytest.mark.parametrize(
    "parameters",
    [
        "Args:\n    text: What to find.",
        ":param text: What to find.",
        "Parameters\n----------\ntext : str\n    What to find.",
    ],
    ids=["Google", "Sphinx", "NumPy"],
)
def test_schemas(parameters):
    def find(
        text: str, limit: Annotated[int, Field(description="At most.")] = 5, order: Literal["up", "down"] = "up"
    ) -> Line:
        pass

    find.__doc__ = f"Finds a line.\n\nSlowly.\n\n{parameters}"
    [found] = tools_of([find])
    assert found.description == "Finds a line.\n\nSlowly."
    assert found.input_schema == {
        "type": "object",
        "additionalProperties": False,
        "required": ["text"],
        "properties": {
            "text": {"type": "string", "description": "What to find."},
            "limit": {"type": "integer", "description": "At most.", "default": 5},
            "order": {"type": "string", "enum": ["up", "down"], "default": "up"},
        },
    }
    with Sandbox({"app": [find]}) as box:
        assert "due: string" in box.call_tool("get_tool_info", {"server": "app", "tool": "find"}).text
