"""Lets a thread give a child an order, and wait for the report that answers it."""

from concurrent.futures import Future
from typing import Any

from canthus.stream.processes.children import Child
from canthus.stream.processes.control import Order


class Answers:
    def __init__(self) -> None:
        self._awaited: dict[Order, Future[Any]] = {}

    def ask(self, child: Child, order: Order, timeout_s: float) -> Any:
        """What comes of an order, or None. Callers who give the same order share its answer."""
        answer = self._awaited.setdefault(order, Future())
        child.send(order)
        try:
            return answer.result(timeout_s)
        except TimeoutError:
            self._awaited.pop(order, None)
            return None

    def give(self, order: Order, value: object) -> None:
        """An answer that nobody waits for is dropped."""
        self._awaited.pop(order, Future()).set_result(value)
