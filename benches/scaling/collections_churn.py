import heapq
from collections import OrderedDict, deque

count = 10_000 * mcp.input
recent, queue, heap, seen = OrderedDict.fromkeys(range(count)), deque(range(count)), [], set()
while queue:
    n = queue.popleft()
    recent.move_to_end(n)
    heapq.heappush(heap, n * 7919 % count)
    seen |= {n}
while heap:
    assert heapq.heappop(heap) == recent.popitem(last=False)[0]
    seen.pop()
assert not seen
