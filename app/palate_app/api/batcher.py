"""Serve many concurrent requests with one trip to the database."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from palate.errors import Unavailable

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Batcher(Generic[Question, Answer]):
    """While one batch runs on its own thread, the next collects. Nobody waits for a timer.

    A question only joins a batch that has not started, so it sees every earlier commit.
    """

    def __init__(
        self,
        work: Callable[[list[Question]], Sequence[Answer]],
        patience: float,
        most: int,
    ) -> None:
        self._work = work
        self._patience = patience
        self._most = most
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "palate-batch")
        self._waiting: deque[tuple[Question, int, asyncio.Future[Answer]]] = deque()
        self._runner: asyncio.Task[None] | None = None

    def submit(self, question: Question, size: int = 1) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = self._loop.create_future()
        self._waiting.append((question, size, answer))
        if self._runner is None:
            self._runner = self._loop.create_task(self._run())
        return answer

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    async def _run(self) -> None:
        while self._waiting:
            questions, answers, room = [], [], self._most
            while self._waiting and room > 0:
                question, size, answer = self._waiting.popleft()
                questions.append(question)
                answers.append(answer)
                room -= size
            running = self._loop.run_in_executor(self._thread, self._answer, questions)
            while not (await asyncio.wait([running], timeout=self._patience))[0]:
                self._give_up(answers)
            for answer, result in zip(answers, running.result(), strict=True):
                _settle(answer, result)
        self._runner = None

    def _answer(self, questions: list[Question]) -> Sequence[Answer | Exception]:
        """A batch that fails is halved until only the questions at fault do."""
        try:
            return self._work(questions)
        except Exception as error:
            if len(questions) == 1 or isinstance(error, Unavailable):
                return [error] * len(questions)
        half = len(questions) // 2
        return [*self._answer(questions[:half]), *self._answer(questions[half:])]

    def _give_up(self, answers: list[asyncio.Future[Answer]]) -> None:
        for answer in [*answers, *(waiting[2] for waiting in self._waiting)]:
            message = f"The database did not answer within {self._patience:g} seconds. Try again."
            _settle(answer, Unavailable(message))
        self._waiting.clear()


def _settle(answer: asyncio.Future[Answer], result: Answer | Exception) -> None:
    if answer.done():
        return
    if isinstance(result, Exception):
        answer.set_exception(result)
    else:
        answer.set_result(result)
