"""Runs one script, from its source to its outcome."""

import atexit
import builtins
import linecache
import sys
from asyncio import Future
from types import CoroutineType, ModuleType

from . import api, calls, dataframes, idle_main, loop, outcome, source, survey
from .stdlib import files, scheduler, streams, system

main = sys.modules["__main__"] = ModuleType("__main__")
vars(main)["__builtins__"] = builtins


def run(
    text: str, name: str, input_json: str | None, seed: int | None, keep_globals: bool
) -> outcome.Outcome:
    if seed is not None:
        system.seed_random(seed)
        if source.is_fresh():
            dataframes.seed(seed)
    filename = source.begin(name)
    linecache.cache[filename] = (lambda: text,)
    main.__file__ = sys.argv[0] = name
    try:
        code = source.compile_script(text, filename)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return outcome.not_compiled(error, text)
    if refusal := survey.refusal(text, vars(main)):
        return outcome.refused(*refusal)

    suspect = idle_main.IdleMain() if not keep_globals and idle_main.is_suspected(text) else None
    try:
        api.set_input(input_json)
        if running := eval(code, vars(main)):
            loop.run_to_end(running)
        value, returned = source.take_value(vars(main))
        # `isinstance` with an abstract class would be a fifth of a short script's work.
        while isinstance(value, (CoroutineType, Future)) or type(value) is calls.PendingCall:
            value = loop.run_to_end(value)
        scheduler.finish(keep_globals)
        if isinstance(value, api.Emitted) or dataframes.show_if_picture(value):
            value = None
        result = outcome.finished(value, returned)
    except SystemExit as request:
        result = exit_with(request.code, keep_globals)
    except BaseException as error:
        result = outcome.failed(error)

    if result[0] == "finished" and calls.unawaited:
        result = outcome.forgot_await()
    if suspect and result == ("finished",):
        suspect.warn(vars(main))
    if not keep_globals:
        scheduler.stop_all()
    clean_up(keep_globals)
    return result


def exit_with(code: object, keep_globals: bool) -> outcome.Outcome:
    try:
        scheduler.finish(keep_globals)
    except RuntimeError as error:
        return outcome.failed(error)
    return outcome.exited(code)


def clean_up(keep_globals: bool) -> None:
    loop.cancel_everything()
    calls.unawaited.clear()
    if not keep_globals:
        atexit._run_exitfuncs()
    streams.restore()
    files_left_open = files.flush()
    if keep_globals:
        source.take_value(vars(main))
    elif files_left_open:
        # Wrappers such as `GzipFile` write their last bytes only when they are dropped.
        vars(main).clear()
