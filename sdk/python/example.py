"""Offers two functions to a script, and approves its write."""

from dataclasses import dataclass

from wasm_exec import ApprovalRequest, Sandbox, tool


@dataclass
class Order:
    id: int
    days_late: int


@tool(read_only=True)
def orders(customer: str) -> list[Order]:
    """A customer's open orders.

    Args:
        customer: The customer's login.
    """
    return [Order(1, days_late=0), Order(2, days_late=9)]


@tool(needs_approval=True)
async def refund(order: int) -> str:
    """Pays an order back."""
    return f"refunded order {order}"


def approve(request: ApprovalRequest) -> bool:
    print("approving", request.tool, request.arguments)
    return True


SCRIPT = """
const late = (await servers.shop.orders({ customer: "ann" })).filter((order) => order.days_late > 7);
return await Promise.all(late.map((order) => servers.shop.refund({ order: order.id })));
"""

with Sandbox(tools={"shop": [orders, refund]}, approve=approve) as box:
    report = box.run(SCRIPT)
    if report.error:
        raise SystemExit(report.error.message)
    print(report.value)
