"""A forked child that returns from the user's function would go on as a second worker."""

import inspect
import mmap
import os
import struct
import sys
import time
from typing import NoReturn

from qrun.runner.worker.messages import BUILDING_INPUTS, Failure
from qrun.runner.worker.process.exceptions import RUNNER

REASON = "a process that it forked returned into qrun; end such a process with os._exit"
RECORD = struct.Struct("qq")  # the number of the request in which it was forked, and by whom
MONITORING_TOOL = 4  # one that Python assigns to no debugger or profiler
GRACE_S = 0.1


class ForkGuard:
    """Ends such a child before it runs any of qrun's code, and tells the worker who forked it."""

    def __init__(self) -> None:
        self._culprit = BUILDING_INPUTS  # a child has this as it was when it was forked
        self._worker, self._request, self._has_forked = os.getpid(), 0, False
        self._shared = mmap.mmap(-1, RECORD.size)
        if sys.platform != "win32":
            os.register_at_fork(after_in_parent=self._note_fork, after_in_child=self._trap_return)

    def _note_fork(self) -> None:
        self._has_forked = True

    def _trap_return(self) -> None:
        """Only qrun's waiting frames are watched, so a child that stays away runs at full speed."""
        monitoring = sys.monitoring
        if monitoring.get_tool(MONITORING_TOOL):  # in a child's child, the trap is set already
            return
        monitoring.use_tool_id(MONITORING_TOOL, "qrun")
        returned, raised = monitoring.events.LINE, monitoring.events.RAISE
        for event in (returned, raised):
            monitoring.register_callback(MONITORING_TOOL, event, self._end_child)
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:
            if frame.f_code.co_filename.startswith((RUNNER + os.sep, "<timeit")):
                monitoring.set_local_events(MONITORING_TOOL, frame.f_code, returned | raised)

    def _end_child(self, _code: object = None, _where: int = 0, error: object = None) -> NoReturn:
        if isinstance(error, SystemExit):  # a proper way for it to end
            os._exit(error.code if isinstance(error.code, int) else bool(error.code))
        RECORD.pack_into(self._shared, 0, self._request, self._culprit)
        os._exit(1)

    def hand_over(self, culprit: int) -> None:
        """Says whose code runs next. A child that was forked in C, unseen by Python, ends here."""
        if os.getpid() != self._worker:
            self._end_child()
        self._culprit = culprit

    def start_request(self) -> None:
        self._request, self._has_forked = self._request + 1, False

    def failure(self, may_wait: bool) -> Failure | None:
        """If a child that was forked during this request has returned."""
        if self._has_forked and may_wait:
            time.sleep(GRACE_S)  # it may not have had a CPU yet
        request, culprit = RECORD.unpack_from(self._shared)
        return Failure(culprit, "error", REASON) if request == self._request else None
