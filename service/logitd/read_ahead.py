"""Making the next items on other threads, while this one works on the last."""

import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, TypeVar

Item = TypeVar("Item")
Job = TypeVar("Job")
# Does a job, or as much of it as makes one item. It returns that item, and the job that is left, if any.
Work = Callable[[Job], tuple[Item, Job | None]]


class Barrier:
    """Among jobs: the next is not asked for until all the earlier ones are finished."""


def read_ahead(
    items: Iterable[Item], held: int, idle_seconds: float | None = None
) -> Generator[Item | None, None, None]:
    """The items, and None each time that `idle_seconds` pass without one. An error arrives in its turn.

    No more than `held` items exist at once, counting the one being made and the one being used. So that many
    buffers, taken in turn, are enough. Closing this does not wait for the thread, which may be blocked on a read.
    """
    return work_ahead(items, [lambda item: (item, None)], lambda _: None, held, idle_seconds)


def work_ahead(
    jobs: Iterable[Job | Barrier],
    workers: Sequence[Work[Job, Item]],
    finish: Callable[[Item], None],
    held: int,
    idle_seconds: float | None,
) -> Generator[Item | None, None, None]:
    """As `read_ahead`, with a thread for each worker, which holds `held` items of its own.

    The items come in the order of their jobs, and `finish` is called on each in that order.
    """
    line = _Line(jobs, finish)
    all_permits: list[SimpleQueue[bool]] = [SimpleQueue() for _ in workers]
    for work, permits in zip(workers, all_permits, strict=True):
        for _ in range(held):
            permits.put(True)
        threading.Thread(target=line.serve, args=[work, permits], name="read", daemon=True).start()
    try:
        while True:
            try:
                item, permits = line.ready.get(timeout=idle_seconds)
            except Empty:
                yield None
                continue
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            yield item
            permits.put(True)
    finally:
        line.close()
        for permits in all_permits:
            permits.put(False)


class _Line(Generic[Job, Item]):
    """Each job gets a ticket. Its work may begin at once, but its items are handed on only in its turn."""

    def __init__(self, jobs: Iterable[Job | Barrier], finish: Callable[[Item], None]) -> None:
        self.ready: SimpleQueue[tuple[Item | BaseException, SimpleQueue[bool]]] = SimpleQueue()
        self._jobs = iter(jobs)
        self._finish = finish
        self._taking = threading.Lock()
        self._tickets = 0
        self._turn = 0
        self._turned = threading.Condition()
        self._is_closed = False

    def serve(self, work: Work[Job, Item], permits: SimpleQueue[bool]) -> None:
        ticket = 0
        job: Job | None = None
        try:
            while permits.get() and not self._is_closed:
                if job is None:
                    with self._taking:
                        ticket = self._tickets
                        self._tickets += 1
                        job = self._next_job(ticket)
                item, job = work(job)
                self._wait_for_turn(ticket)
                self._finish(item)
                self.ready.put((item, permits))
                if job is None:
                    with self._turned:
                        self._turn += 1
                        self._turned.notify_all()
        except BaseException as error:  # StopIteration too
            with suppress(StopIteration):
                self._wait_for_turn(ticket)
                self.ready.put((error, permits))

    def close(self) -> None:
        with self._turned:
            self._is_closed = True
            self._turned.notify_all()

    def _next_job(self, ticket: int) -> Job:
        while not self._is_closed:
            if not isinstance(job := next(self._jobs), Barrier):
                return job
            self._wait_for_turn(ticket)
        raise StopIteration

    def _wait_for_turn(self, ticket: int) -> None:
        """Raises StopIteration if nobody wants the items any more."""
        with self._turned:
            self._turned.wait_for(lambda: self._turn == ticket or self._is_closed)
        if self._is_closed:
            raise StopIteration
