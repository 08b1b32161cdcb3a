"""The built-in runner: plays the simulated SEM against a session."""

from dwellwise import npy
from dwellwise.instrument import Scan
from dwellwise.wire.instruments import Simulated
from services.acquisition.exchange import Exchange
from services.instruments.simulator import Simulator
from services.instruments.tissue import StackTissue, SyntheticTissue, Tissue
from services.specimens import Specimens


class Runner:
    def __init__(
        self, exchange: Exchange, specimens: Specimens, session_id: str, instrument: Simulated
    ) -> None:
        tissue: Tissue = SyntheticTissue(instrument.seed)
        if instrument.specimen:
            tissue = StackTissue(specimens.images(instrument.specimen))
        self._sem = Simulator(instrument, tissue)
        self._exchange, self._id = exchange, session_id

    def step(self) -> bool:
        """Answer the open questions, and say whether there were any."""
        questions = self._exchange.batch(self._id).questions
        for question in questions:
            body = npy.dumps(self._sem.scan(Scan.of(question, self._sem.capabilities)))
            self._exchange.answer(self._exchange.question(self._id, question.id), body)
        return bool(questions)
