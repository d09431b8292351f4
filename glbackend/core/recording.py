"""Whether a function is being recorded for export, in this thread or task."""

from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from glbackend.array.backend import Backend

# The backend that records. Its engine stands in for all others', so their tensors can meet.
recording: ContextVar["Backend | None"] = ContextVar("glbackend_recording", default=None)
