"""Creates a session, follows its turn across disconnects, and answers its approvals.

pip install grpcio grpcio-tools
python -m grpc_tools.protoc -Iproto --python_out=. --grpc_python_out=. proto/grinta/v1/*.proto
grinta daemon start
socket=$(grinta daemon status --json | jq -r .socket)
PYTHONPATH=. python docs/examples/session.py "$socket" --prompt "make the tests pass"
PYTHONPATH=. python docs/examples/session.py "$socket" --session ID --from-seq 12
"""

import argparse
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
    """Starts a session in this directory, with the model of this user's config."""
    request = sessions_pb2.CreateRequest(
        workspace=os.getcwd(),
        environment=types_pb2.Environment(variables=dict(os.environ)),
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
    parser = argparse.ArgumentParser(description="Runs or rejoins one turn of a Grinta session.")
    parser.add_argument("socket")
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--prompt", help="start a session with this task")
    start.add_argument("--session", help="rejoin this session")
    parser.add_argument("--from-seq", type=int, default=1)
    args = parser.parse_args()

    with grpc.insecure_channel(f"unix://{args.socket}", CHANNEL_OPTIONS) as channel:
        sessions = SessionsStub(channel)
        session = args.session or create(sessions, args.prompt)
        print("session", session, flush=True)
        for event in follow(sessions, session, args.from_seq):
            print(event.seq, event.WhichOneof("kind"), flush=True)
            if event.HasField("approval_requested"):
                answer(sessions, session, event.approval_requested)
            elif event.HasField("turn_ended"):
                print("answer", ascii(event.turn_ended.answer))
                return 0 if event.turn_ended.outcome == events_pb2.TURN_OUTCOME_FINISHED else 1
    return 1


if __name__ == "__main__":
    sys.exit(main())
