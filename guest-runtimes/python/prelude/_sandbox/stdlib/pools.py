"""`concurrent.futures` on the `scheduler`."""

import concurrent.futures
import threading
from typing import Any

from . import patch, pausing, scheduler
from .scheduler import Steps


def install() -> None:
    pool = concurrent.futures.ThreadPoolExecutor
    patch(pool, _adjust_thread_count=_add_worker)
    patch(concurrent.futures, ProcessPoolExecutor=pool)
    pausing.twins[_work] = _work_in_steps


def _add_worker(pool: Any) -> None:
    """Called for each job. A worker ends when none is left, so an open pool holds nothing up."""
    pool._threads = {thread for thread in pool._threads if thread.is_alive()}
    if len(pool._threads) < pool._max_workers:
        name = f"{pool._thread_name_prefix}_{len(pool._threads)}"
        thread = threading.Thread(target=_work, args=(pool,), name=name, daemon=False)
        pool._threads.add(thread)
        thread.start()


def _work(pool: Any) -> None:
    scheduler.drive(_work_in_steps(pool))


def _work_in_steps(pool: Any) -> Steps[None]:
    context, jobs = pool._create_worker_context(), pool._work_queue
    if context.initializer and not jobs.empty():
        try:
            yield from pausing.call(context.initializer, *context.initargs)
        except Exception:
            pool._initializer_failed()
            raise
    while not jobs.empty():
        job = jobs.get_nowait()
        if job is None or not job.future.set_running_or_notify_cancel():
            continue
        function, args, keywords = job.task
        try:
            result = yield from pausing.call(function, *args, **keywords)
        except scheduler.Stuck:
            raise
        except BaseException as error:
            job.future.set_exception(error)
        else:
            job.future.set_result(result)
        # Whoever waits for this result may want to cancel the rest.
        yield scheduler.NEXT_TURN
