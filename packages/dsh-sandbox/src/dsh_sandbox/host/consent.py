"""Ask the person, in a way that --yolo, smart approvals and an unattended run can't answer for them."""

from enum import Enum, auto

from . import needs


class Answer(Enum):
    YES = auto()
    NO = auto()
    NOBODY_THERE = auto()


def ask(question: str, detail: str) -> Answer:
    if not (request := needs.ASK_THE_PERSON.find()) or not _can_be_asked():
        return Answer.NOBODY_THERE
    return Answer.YES if request(question, detail) == "accept" else Answer.NO


def _can_be_asked() -> bool:
    if (in_gateway := needs.IN_GATEWAY.find()) and in_gateway():
        return True
    # Hermes 0.19 would put the question to a terminal that its CLI does not read.
    unattended = needs.UNATTENDED.find()
    return bool(unattended and not unattended() and needs.APPROVAL_CALLBACK())
