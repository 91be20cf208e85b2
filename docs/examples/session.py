"""Creates a session, follows its turn across disconnects, and answers its approvals.

pip install grpcio grpcio-tools
python -m grpc_tools.protoc -Iproto --python_out=. --grpc_python_out=. proto/grinta/v1/*.proto
export GRINTA_SOCKET=$(grinta daemon start --json | jq -r .socket)
PYTHONPATH=. python docs/examples/session.py new "make the tests pass"
PYTHONPATH=. python docs/examples/session.py join ID FROM_SEQ
"""

import json
import os
import sys
import uuid
from collections.abc import Iterator

import grpc
from grinta.v1 import events_pb2, sessions_pb2, types_pb2
from grinta.v1.sessions_pb2_grpc import SessionsStub

# Without this, grpcio sends the socket's path as the authority, which HTTP/2 does not allow.
CHANNEL_OPTIONS = [("grpc.default_authority", "localhost")]


def create(sessions: SessionsStub, prompt: str) -> str:
    """Starts a session in this directory, with the configured model, that asks before every change."""
    request = sessions_pb2.CreateRequest(
        workspace=os.getcwd(),
        environment=types_pb2.Environment(variables=dict(os.environ)),
        options=sessions_pb2.SessionOptions(autonomy=types_pb2.AUTONOMY_CONSERVATIVE),
        prompt=prompt,
        idempotency_key=str(uuid.uuid4()),
    )
    response: sessions_pb2.CreateResponse = sessions.Create(request)
    return response.session.id


def follow(sessions: SessionsStub, session: str, from_seq: int) -> Iterator[events_pb2.Event]:
    """Yields each journalled event once, and waits out the daemon's absences."""
    while True:
        request = sessions_pb2.WatchRequest(session=session, from_seq=from_seq, follow=True)
        try:
            for event in sessions.Watch(request, wait_for_ready=True):
                if event.HasField("seq"):
                    from_seq = event.seq + 1
                    yield event
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise


def answer(sessions: SessionsStub, session: str, asked: events_pb2.ApprovalRequested) -> None:
    """Allows ordinary work, and denies anything riskier."""
    allowed = asked.level <= types_pb2.LEVEL_ORDINARY
    verdict = types_pb2.ANSWER_ONCE if allowed else types_pb2.ANSWER_DENY
    request = sessions_pb2.AnswerRequest(session=session, action=asked.action, answer=verdict)
    try:
        sessions.Answer(request, wait_for_ready=True)
    except grpc.RpcError as error:
        # Another client, or an earlier run of this one, answered first.
        if error.code() != grpc.StatusCode.FAILED_PRECONDITION:
            raise


def main() -> int:
    with grpc.insecure_channel(f"unix://{os.environ['GRINTA_SOCKET']}", CHANNEL_OPTIONS) as channel:
        sessions = SessionsStub(channel)
        match sys.argv[1:]:
            case ["new", prompt]:
                session, from_seq = create(sessions, prompt), 1
            case ["join", session, seq]:
                from_seq = int(seq)
            case _:
                sys.exit("usage: session.py new PROMPT | session.py join ID FROM_SEQ")
        print("session", session, flush=True)
        for event in follow(sessions, session, from_seq):
            if event.HasField("approval_requested"):
                answer(sessions, session, event.approval_requested)
            print("event", event.seq, flush=True)
            if event.HasField("turn_ended"):
                print("answer", json.dumps(event.turn_ended.answer))
                return 0 if event.turn_ended.outcome == events_pb2.TURN_OUTCOME_FINISHED else 1
    return 1


if __name__ == "__main__":
    sys.exit(main())
