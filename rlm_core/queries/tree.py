"""What all the runs of one query share, and the host's side of `rlm`, `rlm_batch` and `cite`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from rlm_core import limits
from rlm_core.completion.port import WindowExceeded, user
from rlm_core.completion.tokens import CHARS_PER_TOKEN, likely_request_tokens
from rlm_core.errors import NotConfigured, RlmError
from rlm_core.jobs.budget import BudgetSpent
from rlm_core.jobs.run import JobRun
from rlm_core.kernels.port import Kernel, Launcher, SubCall, SubReply
from rlm_core.queries.prompts import about_text
from rlm_core.queries.replies import plain_answer
from rlm_core.queries.texts import Span, Text, text_of
from rlm_core.queries.trace import Node

_PIECE_CHARS = 200_000
# Code that swallows errors in a loop would otherwise go on asking until the time is up.
_REFUSED_ROUNDS = 1000

# Called with the question, the text, the depth and the parent node.
ChildRun = Callable[["Tree", str, Text, int, Node], str]


class Tree:
    def __init__(self, run: JobRun, launcher: Launcher, max_depth: int, child_run: ChildRun) -> None:
        self.run = run
        self.launcher = launcher
        self.max_depth = max_depth
        # Once a limit has refused one call, the tree makes no more but the one that sums up.
        self.refusal: BudgetSpent | None = None
        self.failures: list[str] = []
        self.looked_at_text = False
        self.citations: dict[Span, None] = {}
        self._child_run = child_run
        # One for each depth, or parents that wait for their children could hold every place.
        self._places = [threading.Semaphore(limits.CHILD_RUNS) for _ in range(max_depth)]

    @property
    def piece_chars(self) -> int:
        """How much text a flat sub-call should be given."""
        calls = self.run.calls
        fits = calls.model(sub=True).input_tokens * CHARS_PER_TOKEN * 0.8
        return int(float(f"{min(fits, calls.limits.tokens / 4, _PIECE_CHARS):.2g}"))

    @contextmanager
    def kernel(self, text: Text) -> Iterator[Kernel]:
        with closing(self.launcher.start(text.source)) as kernel, self.run.stopping(kernel.close):
            yield kernel

    def serve(self, call: SubCall, depth: int, node: Node) -> SubReply:
        """Answer a call made at `depth`. Only what would fail every other call too is raised."""
        if self.refusal:
            return SubReply(error=str(self.refusal))
        node.begin("call", question=call.question, text_chars=len(call.text))
        try:
            answer = self._answer(call, depth + 1, node)
        except RlmError as error:
            node.end(error=str(error))
            if isinstance(error, NotConfigured):
                raise
            if isinstance(error, BudgetSpent):
                self.refusal = self.refusal or error
            else:
                self._note_failure(error)
            return SubReply(error=str(error))
        node.end(answer=answer)
        return SubReply(answer)

    def _note_failure(self, error: RlmError) -> None:
        self.failures.append(str(error))
        # One that fails before it reaches the model is free, so the budget alone wouldn't end a loop of them.
        if len(self.failures) >= (most := self.run.calls.limits.calls):
            self.refusal = self.refusal or BudgetSpent("calls", most)

    def _answer(self, call: SubCall, depth: int, node: Node) -> str:
        if depth >= self.max_depth or not call.text:
            return self._flat(call, node)
        with self._places[depth]:
            self.run.check()
            if self.refusal:
                raise self.refusal
            return self._child_run(self, call.question, text_of(call.text), depth, node)

    def _flat(self, call: SubCall, node: Node) -> str:
        messages = (
            about_text("sub_call", call.question, call.text) if call.text else [user(call.question or "?")]
        )
        # The estimate is cautious, so only a text that is far over is refused without asking.
        if likely_request_tokens(messages) > 2 * self.run.calls.model(sub=True).window_tokens:
            chars = len(call.question) + len(call.text)
            raise WindowExceeded(f"{chars:,} characters is too long. Send {self.piece_chars:,} at most.")
        reply = node.charge(self.run.calls.complete(messages, sub=True))
        answer = plain_answer(reply)
        return f"{answer}\n[cut off: the reply reached its length limit]" if reply.cut_off else answer


class CellHost:
    """Serves one cell."""

    def __init__(self, tree: Tree, depth: int, node: Node) -> None:
        self.answers: list[str] = []
        self.failed = 0
        self._tree = tree
        self._depth = depth
        self._node = node
        self._refused_rounds = 0

    def ask(self, calls: Sequence[SubCall]) -> list[SubReply]:
        tree = self._tree
        tree.run.check()
        if tree.refusal:
            self._refused_rounds += 1
            if self._refused_rounds > _REFUSED_ROUNDS:
                raise tree.refusal
        work = [(call, self._node.child()) for call in calls]
        replies = tree.run.map(lambda item: tree.serve(item[0], self._depth, item[1]), work)
        self.answers += (reply.answer for reply in replies if reply.answer)
        self.failed += sum(reply.answer is None for reply in replies)
        return replies

    def cite(self, start: int, end: int) -> None:
        # A child's offsets are into its own piece, which is not the stored text.
        if self._depth == 0 and len(self._tree.citations) < 10 * limits.CITATIONS:
            self._tree.citations[start, end] = None
