"""The one thread that works with the model and the photographs, for every client."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from starlette.requests import ClientDisconnect

Result = TypeVar("Result")


class Worker:
    """One job at a time and always on the same thread, so memory does not grow with the clients.

    Requests are never batched: a picture is then exactly what `boxpaint generate` makes of its layout alone.
    """

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)
        self._all_threads = torch.get_num_threads()
        self._draft_threads = max(min(self._all_threads, (os.cpu_count() or 1) - 1), 1)

    async def run(
        self, job: Callable[[], Result], abandoned: Callable[[], Awaitable[bool]], draft: bool = False
    ) -> Result:
        """Wait for the jobs ahead, then run this one.

        Args:
            job: What to run.
            abandoned: Tells whether the client has left. If it has, `ClientDisconnect` is raised instead.
            draft: Leave a core free for the browser.

        Returns:
            What `job` returns.
        """
        async with self._turn:
            if await abandoned():
                raise ClientDisconnect
            return await asyncio.wrap_future(self._thread.submit(self._run, job, draft))

    def _run(self, job: Callable[[], Result], draft: bool) -> Result:
        # During a drag the browser needs a core, and a thread that shares one holds all the others up.
        # Only drafts do with fewer, since the number of threads changes how sums are rounded.
        threads = self._draft_threads if draft else self._all_threads
        if threads != torch.get_num_threads():
            torch.set_num_threads(threads)
        return job()
