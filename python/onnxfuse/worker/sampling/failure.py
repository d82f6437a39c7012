"""The answer that ends a gathering or a search. `server/runtime/failure.c` reads it."""

import errno

from onnxfuse.worker.sampling.session import UnloadableError
from onnxfuse.worker.sampling.sets import MisfitError
from onnxfuse.worker.trial import brief


def failure_of(error: Exception, own: dict[type[Exception], str]) -> dict[str, str]:
    """`own` gives the kinds of the caller's errors, the narrowest first. Others are raised."""
    if isinstance(error, MemoryError):
        return {"failure": "limit", "reason": "The verifier ran out of memory."}
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return {"failure": "disk", "reason": "The verifier's disk is full."}
    for kind, name in (own | {MisfitError: "samples", UnloadableError: "model"}).items():
        if isinstance(error, kind):
            return {"failure": name, "reason": brief(error)}
    raise error
