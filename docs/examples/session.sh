#!/usr/bin/env bash
# Creates a session, follows its turn across disconnects, and answers its approvals.
# It needs grpcurl and jq, and no .proto file: the daemon describes its API by reflection.
#
#   export GRINTA_SOCKET=$(grinta daemon start --json | jq -r .socket)
#   docs/examples/session.sh new "make the tests pass"
#   docs/examples/session.sh join ID FROM_SEQ
set -euo pipefail

# grpcurl exits with 64 plus the status code, or with 1 if it cannot connect.
readonly no_connection=1 failed_precondition=73 unavailable=78

# Becomes grpcurl, so it needs a subshell. The request is on stdin, where other users cannot see its keys.
rpc() {
  exec grpcurl -plaintext -connect-timeout 1 -d @ "unix://$GRINTA_SOCKET" "grinta.v1.Sessions/$1"
}

# Starts a session in this directory, with the configured model, that asks before every change.
create() {
  jq -n --arg workspace "$PWD" --arg prompt "$1" \
    '{$workspace, $prompt, environment: {variables: env}, options: {autonomy: "AUTONOMY_CONSERVATIVE"}}' |
    rpc Create | jq -r .session.id
}

# Allows ordinary work, and denies anything riskier. Another client may have answered first.
answer() {
  jq --arg session "$session" '.approvalRequested | {$session, action,
    answer: (if .level == "LEVEL_ORDINARY" then "ANSWER_ONCE" else "ANSWER_DENY" end)}' <<<"$1" |
    rpc Answer >/dev/null || (($? == failed_precondition))
}

case "${1-}:$#" in
  new:2) session=$(create "$2") next_seq=1 ;;
  join:3) session=$2 next_seq=$3 ;;
  *) echo "usage: session.sh new PROMPT | session.sh join ID FROM_SEQ" >&2 && exit 2 ;;
esac
echo "session $session"

trap 'kill "$watcher" 2>/dev/null || true' EXIT
while true; do
  request=$(jq -n --arg session "$session" --arg fromSeq "$next_seq" '{$session, $fromSeq, follow: true}')
  exec 3< <(rpc Watch <<<"$request")
  watcher=$! event=
  while IFS= read -r -u 3 line; do
    # grpcurl indents each message, so a brace in the first column ends it.
    event+=$line
    [[ $line == "}" ]] || continue
    read -r seq asks outcome < <(jq -r '"\(.seq) \(has("approvalRequested")) \(.turnEnded.outcome)"' <<<"$event")
    if [[ $seq != null ]]; then
      [[ $asks == false ]] || until answer "$event"; do sleep 1; done
      echo "event $seq"
      next_seq=$((seq + 1))
      if [[ $outcome != null ]]; then
        echo "answer $(jq .turnEnded.answer <<<"$event")"
        [[ $outcome == TURN_OUTCOME_FINISHED ]]
        exit
      fi
    fi
    event=
  done
  wait "$watcher" || (($? == unavailable || $? == no_connection))
  sleep 0.2
done
